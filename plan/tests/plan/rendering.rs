//! Facts, and when a render is used again.

use std::sync::Arc;

use fleetlab_plan::Profile;
use fleetlab_plan::release::{Content, Facts, Need, Outcome, Request};
use fleetlab_plan::target::Deployment;

use crate::{PAGE, bundle, deployment, facts, rendered, request};

fn prepared(files: &[(&str, &str)], profile: &Profile) -> (Content, Deployment) {
    let bundle = bundle(files, profile);
    (
        Content::new(&bundle.spec.resources, profile).unwrap(),
        deployment(&bundle, "dev", profile).unwrap(),
    )
}

fn showing(action: &str) -> (Content, Deployment) {
    prepared(
        &[(
            "templates/a.yaml",
            &format!("{PAGE}data: {{a: '{{{{ {action} }}}}'}}"),
        )],
        &Profile::fleetlab(),
    )
}

#[test]
fn a_render_is_used_again_only_where_what_it_read_is_equal() {
    for (action, is_shared) in [(".Release.Name", true), (".Release.Revision", false)] {
        let (content, deployment) = showing(action);
        let [first, second] = [1, 2].map(|revision| {
            rendered(
                &content,
                &Request {
                    revision,
                    ..request(&deployment)
                },
                &facts(),
            )
        });
        assert_eq!(Arc::ptr_eq(&first, &second), is_shared, "{action}");
    }
}

#[test]
fn api_versions_are_asked_for_by_a_chart_that_reads_them() {
    let (content, deployment) = showing(r#".Capabilities.APIVersions.Has "a.test/v1""#);
    assert!(matches!(
        content.render(&request(&deployment), &facts()),
        Ok(Outcome::Needs(Need::ApiVersions))
    ));
    for (served, expected) in [("a.test/v1", "true"), ("v1", "false")] {
        let facts = Facts {
            api_versions: Some(Arc::new([served.to_owned()].into())),
            ..facts()
        };
        assert_eq!(
            rendered(&content, &request(&deployment), &facts).objects[0].value["data"]["a"],
            expected
        );
    }
}

#[test]
fn cr_line_ends_lose_documents_only_on_stock_fleet_but_are_always_reported() {
    let text = format!("{PAGE}---\n{}", PAGE.replace("page", "second")).replace('\n', "\r");
    for (profile, objects) in [(Profile::fleetlab(), 2), (Profile::stock(), 1)] {
        let (content, deployment) = prepared(&[("a.yaml", &text)], &profile);
        let release = rendered(&content, &request(&deployment), &facts());
        assert_eq!(
            (release.objects.len(), release.warnings[0].rule),
            (objects, "saved-form")
        );
    }
}

#[test]
fn a_label_that_is_no_string_is_reported_at_its_object() {
    let text = format!(
        "{PAGE}---\n{}",
        PAGE.replace("page", "second, labels: {a: b, version: 1}")
    );
    let (content, deployment) = prepared(&[("a.yaml", &text)], &Profile::fleetlab());
    let release = rendered(&content, &request(&deployment), &facts());
    assert!(
        release.warnings[0]
            .to_string()
            .starts_with("a.yaml:5: `version` is not a string")
    );
    assert!(release.objects[1].value["metadata"].get("labels").is_none());
}
