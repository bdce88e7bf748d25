//! What a render tells its caller, beyond the text.

use std::collections::BTreeMap;

use fleetlab_render::helm::{
    self, Assignment, Capabilities, Chart, DeletePolicy, Document, Event, Inputs, Lookup, Lookups,
    Outcome, Reads, Release,
};
use serde_json::{Value, json};

use crate::{chart_with_notes, files, finished, render};

fn error_of(listing: &str) -> String {
    Chart::load(&files(listing))
        .and_then(|chart| render(&chart, &Value::Null))
        .unwrap_err()
        .to_string()
}

#[test]
fn an_error_shows_the_chain_of_includes() {
    let listing = r#"-- templates/_helpers.tpl
{{ define "image" }}
{{ required "set image.tag" .Values.tag }}
{{ end }}
-- templates/pod.yaml
kind: Pod
image: {{ tpl `{{ include "image" . }}` . }}"#;
    let expected = r#"template: top/templates/_helpers.tpl:2:3: executing "image" at <required "set image.tag" .Values.tag>: error calling required: set image.tag
  from tpl:1:3: include "image" .
  from top/templates/pod.yaml:2:10: tpl `{{ include "image" . }}` ."#;
    assert_eq!(error_of(listing), expected);
}

#[test]
fn errors_name_the_file_and_line() {
    let output = error_of("-- templates/a.yaml\nkind: A\n---\nkind: B\nname: a: b");
    assert!(
        output.starts_with("YAML parse error on top/templates/a.yaml: line 4 of its output"),
        "{output}"
    );
    assert!(output.ends_with("\n  name: a: b"), "{output}");
    let values = error_of(
        "-- charts/sub/Chart.yaml\n{name: sub, version: 1.0.0}\n-- charts/sub/values.yaml\na: 1\n---\nb: c: d",
    );
    assert!(values.starts_with("charts/sub/values.yaml:3: "), "{values}");
    assert!(
        error_of("-- Chart.yaml\nname: a\nversion: 1.0.0\ntype: lib").starts_with("Chart.yaml:3: ")
    );
}

#[test]
fn a_schema_error_leaves_the_value_out() {
    let error = error_of(
        "-- values.schema.json\n{\"properties\": {\"pin\": {\"maxLength\": 2}}}\n-- values.yaml\npin: hunter2",
    );
    assert!(
        error.contains("at '/pin'") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn a_schema_s_patterns_are_go_s() {
    for dialect in ["http://json-schema.org/draft-07/schema#", ""] {
        let schema =
            json!({"$schema": dialect, "properties": {"a": {"pattern": r"^[[:alpha:]]+\z"}}});
        let chart = Chart::load(&files(&format!("-- values.schema.json\n{schema}"))).unwrap();
        render(&chart, &json!({"a": "x"})).unwrap();
        let error = render(&chart, &json!({"a": "hunter2"}))
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("at '/a': value does not match pattern") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn a_schema_that_needs_a_download_is_checked_as_far_as_is_safe() {
    let remote = |name: &str| json!({"$ref": format!("https://charts.test/schema.json#/{name}")});
    let schema = json!({"properties": {
        "either": {"oneOf": [remote("a"), remote("b")]},
        "neither": {"not": remote("a")},
        "not": {"type": "string"},
    }});
    let chart = Chart::load(&files(&format!("-- values.schema.json\n{schema}"))).unwrap();
    let rendered = render(&chart, &json!({"either": 1, "neither": 1})).unwrap();
    let warning = "the values of top were only partly checked: its values.schema.json refers to https://charts.test/schema.json";
    assert_eq!(rendered.warnings, [warning]);
    let error = render(&chart, &json!({"not": 1})).unwrap_err().to_string();
    assert!(error.contains("at '/not'"), "{error}");
}

#[test]
fn a_large_document_is_read_alike_whatever_came_before() {
    let chart = Chart::load(&files("-- templates/a.yaml\n{{ .Values.text }}")).unwrap();
    let starts = [
        "kind: A\nmetadata: {name: a}\nspec: 1",
        "kind: A\nmetadata: {name: b}\nspec: 1",
        "metadata: {name: b}\nspec: 1",
        "kind: A\nmetadata: {name: b}\nspec: 2",
        "kind: A\nmetadata: &m {name: a}\nspec: *m",
        "kind: A\nmetadata: &m {name: b}\nspec: *m",
        "kind: A\nmetadata: {name: 'a\nspec: b'}\nc: 1",
        "kind: A\nmetadata: {name: a}\nkind: B",
        "kind: C\nmetadata: {name: a}\nkind: B",
        "kind: A\nmetadata: {name: a}\n...\nspec: 1",
        "# indented\n kind: A\nmetadata: {name: a}\nspec: 1",
    ];
    for holds_renders in [false, true] {
        let mut held = Vec::new();
        for start in starts {
            let text = format!("{start}\npadding: {}", "x".repeat(4000));
            let whole = fleetlab_manifest::yaml::parse(&text).unwrap();
            let document = render(&chart, &json!({"text": text}))
                .unwrap()
                .manifests
                .remove(0);
            assert_eq!(*document.object, whole, "{start}");
            held.extend(holds_renders.then_some((document, whole)));
        }
        assert!(
            held.iter()
                .all(|(document, whole)| *document.object == *whole)
        );
    }
}

#[test]
fn a_lookup_comes_back_as_a_request() {
    let chart =
        chart_with_notes(r#"{{ (lookup "v1" "Service" "demo" "db").port | default "none" }}"#);
    let (release, capabilities) = (Release::install("rel", "demo"), Capabilities::default());
    let inputs = Inputs::new(&release, &Value::Null, &capabilities);
    let with = |answers: &BTreeMap<_, _>| {
        chart.render(&Inputs {
            lookups: Lookups::Known(answers),
            ..inputs
        })
    };
    let wanted = Lookup {
        api_version: "v1".into(),
        kind: "Service".into(),
        namespace: "demo".into(),
        name: "db".into(),
    };
    assert!(matches!(with(&BTreeMap::new()), Ok(Outcome::Needs(lookup)) if lookup == wanted));

    let answered = |answer| with(&[(wanted.clone(), answer)].into()).map(finished);
    let found = answered(Ok(json!({"port": 10_000_000}))).unwrap();
    assert_eq!(
        (&*found.notes, found.reads.lookups),
        ("10000000", [wanted.clone()].into())
    );
    assert_eq!(answered(Ok(Value::Null)).unwrap().notes, "none");
    assert!(
        answered(Err("forbidden".into()))
            .unwrap_err()
            .to_string()
            .ends_with("error calling lookup: forbidden")
    );
}

#[test]
fn a_render_says_which_inputs_it_read() {
    let reads = |template| {
        render(&chart_with_notes(template), &Value::Null)
            .unwrap()
            .reads
    };
    let nothing = Reads::default;
    assert_eq!(
        reads("{{ .Release.Name }}{{ (merge dict (deepCopy .)).Release.Namespace }}"),
        nothing()
    );
    assert_eq!(
        reads("{{ (deepCopy .).Release.Revision }}"),
        Reads {
            revision: true,
            ..nothing()
        }
    );
    assert_eq!(
        reads(r#"{{ get .Release "IsInstall" }}"#),
        Reads {
            is_upgrade: true,
            ..nothing()
        }
    );
    assert_eq!(
        reads("{{ toYaml .Release }}"),
        Reads {
            revision: true,
            is_upgrade: true,
            ..nothing()
        }
    );
    assert_eq!(
        reads("{{ .Capabilities.KubeVersion.Minor }}"),
        Reads {
            kube_version: true,
            ..nothing()
        }
    );
    assert_eq!(
        reads(r#"{{ .Capabilities.APIVersions.Has "a/v1" }}"#),
        Reads {
            api_versions: ["a/v1".into()].into(),
            ..nothing()
        }
    );
    assert_eq!(
        reads("{{ len .Capabilities.APIVersions }}"),
        Reads {
            all_api_versions: true,
            ..nothing()
        }
    );
    assert_eq!(
        reads("{{ .Capabilities }}"),
        Reads {
            kube_version: true,
            all_api_versions: true,
            ..nothing()
        }
    );
}

#[test]
fn renders_on_many_threads_do_not_see_each_other() {
    let listing = r#"-- values.yaml
seen: {}
-- templates/a.yaml
seen: {{ set .Values.seen .Values.name 1 | toJson }}"#;
    let chart = &Chart::load(&files(listing)).unwrap();
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            scope.spawn(move || {
                for _ in 0..20 {
                    let rendered = render(chart, &json!({"name": name})).unwrap();
                    assert_eq!(*rendered.manifests[0].object, json!({"seen": {name: 1}}));
                }
            });
        }
    });
}

#[test]
fn objects_changed_after_rendering_can_be_sorted_again() {
    let annotations = json!({
        "helm.sh/hook": "pre-install, POST-upgrade",
        "helm.sh/hook-weight": "-5",
        "helm.sh/hook-delete-policy": "hook-succeeded,sometimes",
    });
    let objects = [
        json!({"kind": "Pod"}),
        json!({"kind": "Job", "metadata": {"annotations": annotations}}),
        json!({"kind": "Secret"}),
    ];
    let sorted =
        helm::sort(objects.map(|object| Document::from_object("top/templates/a.yaml", object)));
    assert_eq!(
        sorted
            .manifests
            .iter()
            .map(|it| &*it.text)
            .collect::<Vec<_>>(),
        ["kind: Secret\n", "kind: Pod\n"]
    );
    let hook = &sorted.hooks[0];
    assert_eq!(
        (&*hook.events, hook.weight),
        (&[Event::PreInstall, Event::PostUpgrade][..], -5)
    );
    assert_eq!(
        hook.delete_policies,
        [DeletePolicy::HookSucceeded, DeletePolicy::Unknown]
    );

    let mut kinds = [
        "Widget",
        "Namespace",
        "CronJob",
        "Service",
        "Ingress",
        "Deployment",
    ];
    kinds.sort_by_key(|kind| helm::uninstall_rank(kind));
    assert_eq!(
        kinds,
        [
            "Ingress",
            "Service",
            "CronJob",
            "Deployment",
            "Namespace",
            "Widget"
        ]
    );
}

#[test]
fn files_saved_on_windows_give_the_same_objects() {
    let clean = files(
        "-- values.yaml\na: 1\n-- templates/a.yaml\nkind: A\n{{- with .Values.a }}\na: {{ . }}\n{{- end }}\n---\nkind: B",
    );
    let saved = |text| {
        format!(
            "\u{feff}{}",
            String::from_utf8_lossy(text).replace('\n', "\r\n")
        )
        .into()
    };
    let saved = clean
        .iter()
        .map(|(path, text)| (path.clone(), saved(text)))
        .collect();
    let rendered = render(&Chart::load(&saved).unwrap(), &Value::Null).unwrap();
    let objects: Vec<_> = rendered.manifests.iter().map(|it| &*it.object).collect();
    assert_eq!(
        objects,
        [&json!({"kind": "A", "a": 1}), &json!({"kind": "B"})]
    );
}

#[test]
fn assignments_follow_helm() {
    let assigned = |argument, how| {
        let mut values = json!({"keep": [1, 2]});
        helm::assign(&mut values, argument, how)
            .map(|()| values)
            .map_err(|error| error.to_string())
    };
    assert_eq!(
        assigned(
            r"a.b=1,c=TRUE,d=null,e=01,f=1.5,g\.h=x\,y,l={1,a},keep[1]=x,m[1].n[0][1]=z,o=",
            Assignment::Typed
        )
        .unwrap(),
        json!({"a": {"b": 1}, "c": true, "d": null, "e": "01", "f": "1.5", "g.h": "x,y", "l": [1, "a"],
               "keep": [1, "x"], "m": [null, {"n": [[null, "z"]]}], "o": ""})
    );
    assert_eq!(
        assigned("keep=1", Assignment::Text).unwrap(),
        json!({"keep": "1"})
    );
    assert_eq!(
        assigned(r#"keep={"a":[1]},b=2"#, Assignment::Json).unwrap(),
        json!({"keep": {"a": [1]}, "b": 2})
    );
    assert_eq!(
        assigned(r"keep=a,b=\c", Assignment::Literal).unwrap(),
        json!({"keep": r"a,b=\c"})
    );
    for wrong in ["a", "a,b=1", "a[x]=1", "a[999999999]=1", "a={1", "keep.a=1"] {
        assert!(assigned(wrong, Assignment::Typed).is_err(), "{wrong}");
    }
}
