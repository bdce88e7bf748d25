use serde_json::{Value, json};

use super::*;
use crate::schema::Schema;

fn pod_spec() -> &'static Schema {
    Schema::named("core.v1.PodSpec").unwrap()
}

fn containers(names: &str) -> Value {
    names.chars().map(|name| json!({"name": name})).collect()
}

fn patched(mut target: Value, patch: &Value) -> Value {
    strategic(&mut target, patch, pod_spec()).unwrap();
    target
}

#[test]
fn new_items_come_first_unless_an_order_is_given() {
    for (patch, expected) in [
        (json!({"containers": containers("c")}), "cab"),
        (json!({"containers": containers("bc")}), "abc"),
        (
            json!({"containers": containers("c"), "$setElementOrder/containers": containers("bca")}),
            "bca",
        ),
        (
            json!({"containers": [{"name": "a", "$patch": "delete"}]}),
            "b",
        ),
        (
            json!({"containers": [{"name": "c"}, {"$patch": "replace"}]}),
            "c",
        ),
    ] {
        let result = patched(json!({"containers": containers("ab")}), &patch);
        assert_eq!(result["containers"], containers(expected), "{patch}");
    }
}

#[test]
fn an_item_needs_its_merge_key() {
    let mut target = json!({"containers": containers("a")});
    let error = strategic(
        &mut target,
        &json!({"containers": [{"image": "i"}]}),
        pod_spec(),
    );
    assert_eq!(
        error.unwrap_err().to_string(),
        "map: map[image:i] does not contain declared merge key: name"
    );
}

#[test]
fn a_three_way_patch_spares_what_others_added() {
    let original = json!({"containers": containers("ab"), "nodeSelector": {"old": "x"}});
    let modified = json!({"containers": [{"name": "a", "image": "new"}], "nodeSelector": {}});
    let current =
        json!({"containers": containers("abz"), "nodeSelector": {"old": "x", "theirs": "x"}});
    let patch = three_way_strategic(&original, &modified, &current, pod_spec()).unwrap();
    let expected = json!({"containers": [{"name": "a", "image": "new"}, {"name": "z"}], "nodeSelector": {"theirs": "x"}});
    assert_eq!(patched(current.clone(), &patch), expected);

    let patch = three_way_merge(&original, &modified, &current);
    assert_eq!(
        patch,
        json!({"containers": modified["containers"], "nodeSelector": {"old": null}})
    );
}

#[test]
fn a_volume_that_changes_its_source_loses_the_other_one() {
    let modified = json!({"volumes": [{"name": "v", "secret": {}}]});
    let current = json!({"volumes": [{"name": "v", "emptyDir": {}}]});
    let patch = three_way_strategic(&json!({}), &modified, &current, pod_spec()).unwrap();
    assert_eq!(
        patch["volumes"][0]["$retainKeys"],
        json!(["name", "secret"])
    );
    assert_eq!(patched(current, &patch), modified);
}

#[test]
fn a_two_way_patch_turns_any_object_into_any_other() {
    let schema = Schema::of("v1", "Pod").unwrap();
    let pods = ["a", "ab", "ba", "bc", "cab"].map(|names| {
        let finalizers: Vec<_> = names.chars().rev().collect();
        let labels: Value = names.chars().map(|key| (key, names)).collect();
        json!({"metadata": {"finalizers": finalizers, "labels": labels}, "spec": {"containers": containers(names)}})
    });
    for (from, to) in pods
        .iter()
        .flat_map(|from| pods.iter().map(move |to| (from, to)))
    {
        let (mut by_strategic, mut by_merge) = (from.clone(), from.clone());
        let patch = create_strategic(from, to, schema).unwrap();
        assert_eq!(patch == json!({}), from == to);
        strategic(&mut by_strategic, &patch, schema).unwrap();
        merge(&mut by_merge, &create_merge(from, to));
        assert_eq!([&by_strategic, &by_merge], [to, to], "{patch}");
    }
}

#[test]
fn a_json_patch_may_replace_a_missing_key_but_not_remove_it() {
    let mut target = json!({});
    json(
        &mut target,
        &json!([{"op": "replace", "path": "/a", "value": 1}]),
    )
    .unwrap();
    assert_eq!(target, json!({"a": 1}));
    assert!(matches!(
        json(&mut target, &json!([{"op": "remove", "path": "/b"}])),
        Err(Error::Failed(_))
    ));
    assert!(matches!(
        json(&mut target, &json!({})),
        Err(Error::Malformed(_))
    ));
}

#[test]
fn a_json_patch_cannot_grow_or_nest_its_target_without_bound() {
    let doubling: Value = (0..40)
        .map(|_| json!({"op": "copy", "from": "/a", "path": "/a/-"}))
        .collect();
    let wrap = [
        json!({"op": "add", "path": "/b", "value": []}),
        json!({"op": "move", "from": "/a", "path": "/b/-"}),
        json!({"op": "move", "from": "/b", "path": "/a"}),
    ];
    let nesting: Value = wrap.iter().cycle().take(9000).cloned().collect();
    for (patch, problem) in [(doubling, "size"), (nesting, "depth")] {
        let error = json(&mut json!({"a": ["x".repeat(1000)]}), &patch).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
    let many = Value::from(vec![wrap[0].clone(); 10_001]);
    assert!(matches!(
        json(&mut json!({}), &many),
        Err(Error::TooLarge(_))
    ));
}
