use serde_json::{Value, json};

use super::*;

fn writer(manager: &str) -> Writer<'_> {
    Writer {
        schema: Schema::of("v1", "Pod").unwrap(),
        manager,
        api_version: "v1",
        subresource: "",
        time: "2025-01-01T00:00:00Z",
        ignored: &[&["status"]],
    }
}

fn pod(containers: &str) -> Value {
    let containers: Vec<_> = containers
        .chars()
        .map(|name| json!({"name": name}))
        .collect();
    json!({"spec": {"containers": containers}})
}

fn names(object: &Value) -> Vec<String> {
    Managers::of(object)
        .0
        .into_iter()
        .map(|entry| entry.manager)
        .collect()
}

#[test]
fn foreign_items_keep_their_places_and_dropped_ones_go() {
    let live = writer("one").apply(None, &pod("abc"), false).unwrap();
    let live = writer("two").apply(Some(&live), &pod("xb"), false).unwrap();
    assert_eq!(
        live["spec"]["containers"],
        pod("axbc")["spec"]["containers"]
    );
    let live = writer("one").apply(Some(&live), &pod("c"), false).unwrap();
    assert_eq!(live["spec"]["containers"], pod("xbc")["spec"]["containers"]);
}

#[test]
fn an_update_takes_a_field_and_force_takes_it_back() {
    let config = json!({"spec": {"containers": [{"name": "a", "image": "one"}]}});
    let live = writer("one").apply(None, &config, false).unwrap();
    let mut edited = live.clone();
    edited["spec"]["containers"][0]["image"] = "other".into();
    writer("editor").update(Some(&live), &mut edited);
    assert_eq!(
        writer("one")
            .apply(Some(&edited), &config, false)
            .unwrap_err()
            .to_string(),
        r#"Apply failed with 1 conflict: conflict with "editor" using v1: .spec.containers[name="a"].image"#
    );
    assert_eq!(
        writer("one").apply(Some(&edited), &config, true).unwrap(),
        live
    );
}

#[test]
fn ignored_paths_have_no_owner() {
    let live = writer("one")
        .apply(None, &json!({"status": {"phase": "Running"}}), false)
        .unwrap();
    assert!(names(&live).is_empty());
}

#[test]
fn the_oldest_of_more_than_ten_updaters_are_folded() {
    let mut live = None;
    for index in 10..23 {
        let mut new = live.clone().unwrap_or(json!({}));
        new["metadata"]["labels"][index.to_string()] = "x".into();
        let (manager, time) = (format!("m{index}"), format!("2025-01-01T00:00:{index}Z"));
        Writer {
            time: &time,
            ..writer(&manager)
        }
        .update(live.as_ref(), &mut new);
        live = Some(new);
    }
    let managers = Managers::of(&live.unwrap()).0;
    assert_eq!(managers.len(), 10);
    assert_eq!(managers[0].manager, "ancient-changes");
    let owns = |label| managers[0].fields.contains(&["metadata", "labels", label]);
    assert!(owns("10") && owns("13") && !owns("14"));
}

#[test]
fn a_configuration_must_fit_the_schema() {
    for (config, problem) in [
        (
            json!({"spec": {"extra": 1}}),
            ".spec.extra: field not declared in schema",
        ),
        (
            pod("aa"),
            r#".spec.containers: duplicate entries for key [name="a"]"#,
        ),
    ] {
        let refused = writer("one").apply(None, &config, false);
        assert_eq!(refused, Err(ApplyError::Malformed(problem.to_owned())));
    }
}
