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

/// An object and its managers.
#[derive(Clone, Debug, Default, PartialEq)]
struct Tracked(Option<Value>, Managers);

impl Tracked {
    fn applied(&self, manager: &str, config: &Value, force: bool) -> Result<Self, ApplyError> {
        let mut managers = Managers::from_json(&self.1.to_json());
        let object = writer(manager).apply(self.0.as_ref(), config, force, &mut managers)?;
        Ok(Self(Some(object), Managers::from_json(&managers.to_json())))
    }

    fn updated(mut self, writer: Writer, edit: impl FnOnce(&mut Value)) -> Self {
        let mut new = self.0.clone().unwrap_or(json!({}));
        edit(&mut new);
        writer.update(self.0.as_ref(), &mut new, &mut self.1);
        Self(Some(new), Managers::from_json(&self.1.to_json()))
    }

    fn containers(&self) -> &Value {
        &self.0.as_ref().unwrap()["spec"]["containers"]
    }
}

fn first(config: &Value) -> Result<Tracked, ApplyError> {
    Tracked::default().applied("one", config, false)
}

#[test]
fn foreign_items_keep_their_places_and_dropped_ones_go() {
    let live = first(&pod("abc")).unwrap();
    let live = live.applied("two", &pod("xb"), false).unwrap();
    assert_eq!(*live.containers(), pod("axbc")["spec"]["containers"]);
    let live = live.applied("one", &pod("c"), false).unwrap();
    assert_eq!(*live.containers(), pod("xbc")["spec"]["containers"]);
}

#[test]
fn an_update_takes_a_field_and_force_takes_it_back() {
    let config = json!({"spec": {"containers": [{"name": "a", "image": "one"}]}});
    let live = first(&config).unwrap();
    let edited = live.clone().updated(writer("editor"), |pod| {
        pod["spec"]["containers"][0]["image"] = "other".into();
    });
    assert_eq!(
        edited
            .applied("one", &config, false)
            .unwrap_err()
            .to_string(),
        r#"Apply failed with 1 conflict: conflict with "editor" using v1: .spec.containers[name="a"].image"#
    );
    assert_eq!(edited.applied("one", &config, true).unwrap(), live);
}

#[test]
fn ignored_paths_have_no_owner() {
    let live = first(&json!({"status": {"phase": "Running"}})).unwrap();
    assert_eq!(live.1, Managers::default());
}

#[test]
fn entries_read_back_from_an_object_as_they_were_written() {
    let Tracked(_, managers) = first(&pod("ab")).unwrap();
    let mut object = json!({"metadata": {}});
    managers.write(&mut object);
    assert_eq!(
        object["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:containers"][r#"k:{"name":"a"}"#],
        json!({".": {}, "f:name": {}})
    );
    assert_eq!(Managers::of(&object), managers);
}

#[test]
fn the_oldest_of_more_than_ten_updaters_are_folded() {
    let mut live = Tracked::default();
    for index in 10..23 {
        let (manager, time) = (format!("m{index}"), format!("2025-01-01T00:00:{index}Z"));
        let writer = Writer {
            time: &time,
            ..writer(&manager)
        };
        live = live.updated(writer, |new| {
            new["metadata"]["labels"][index.to_string()] = "x".into();
        });
    }
    let managers = live.1.0;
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
        assert_eq!(
            first(&config),
            Err(ApplyError::Malformed(problem.to_owned()))
        );
    }
}
