use fleetlab_sim::{Crds, Simulation};
use serde_json::{Value, json};

use crate::support::*;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";

fn definition(plural: &str, spec_schema: Value) -> Value {
    let schema =
        json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec_schema}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": plural},
            "versions": [
                {"name": "v1beta1", "served": true, "storage": false, "schema": schema},
                {"name": "v1", "served": true, "storage": true, "schema": schema},
            ],
        },
    })
}

fn open() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn widget(metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec})
}

#[tokio::test(start_paused = true)]
async fn prepared_definitions_serve_every_cluster_that_installs_them() {
    let crds = Crds::new([definition("widgets", open())]).unwrap();
    let simulation = Simulation::new(0);
    for name in ["one", "two"] {
        let cluster = simulation.cluster(name);
        cluster.install(&crds);
        assert_eq!(cluster.find_kinds("Widget")[0].version, "v1");
        let api = Api::new(cluster.client());
        api.post(WIDGETS, widget(json!({"name": name}), json!({})))
            .await
            .ok();
        let list = api.get("/apis/example.com/v1beta1/widgets").await.ok();
        assert_eq!(names(&list), [name]);
        assert_eq!(list["items"][0]["apiVersion"], "example.com/v1beta1");
    }
    let error = Crds::new([definition("widgets", json!({}))]).err().unwrap();
    assert!(
        error.to_string().contains("type: Required value"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_definition_waits_for_its_names() {
    let (_, api) = start();
    api.post(CRDS, definition("widgets", open())).await.ok();
    api.post(CRDS, definition("gadgets", open())).await.ok();
    assert!(!api.exists("/apis/example.com/v1/gadgets").await);
    api.delete(&format!("{CRDS}/widgets.example.com"))
        .await
        .ok();
    assert!(api.exists("/apis/example.com/v1/gadgets").await);
}

#[tokio::test(start_paused = true)]
async fn deleting_a_definition_deletes_its_objects_and_their_dependents() {
    let (_, api) = start();
    api.post(CRDS, definition("widgets", open())).await.ok();
    let owner = api
        .post(
            WIDGETS,
            widget(
                json!({"name": "a", "finalizers": ["example.com/hold"]}),
                json!({}),
            ),
        )
        .await
        .ok();
    let reference = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "a", "uid": owner["metadata"]["uid"]});
    api.post(
        MAPS,
        json!({"metadata": {"name": "a", "ownerReferences": [reference]}}),
    )
    .await
    .ok();
    let mut watch = api.watch(WIDGETS, "").await;

    api.delete(&format!("{CRDS}/widgets.example.com"))
        .await
        .ok();
    api.post(WIDGETS, widget(json!({"name": "b"}), json!({})))
        .await
        .fails(403, "terminating");
    api.patch(
        &format!("{WIDGETS}/a"),
        json!({"metadata": {"finalizers": null}}),
    )
    .await
    .ok();
    assert_eq!(
        watch.events().await,
        ["ADDED a", "MODIFIED a", "DELETED a", "end"]
    );
    assert!(!api.exists(WIDGETS).await && !api.exists(MAP).await);
}

#[tokio::test(start_paused = true)]
async fn an_object_cannot_grow_past_the_limits_patch_by_patch() {
    let (_, api) = start();
    api.post(CRDS, definition("widgets", open())).await.ok();
    let nested = (0..100).fold(json!({}), |inner, _| json!({"a": inner}));
    api.post(WIDGETS, widget(json!({"name": "a"}), nested.clone()))
        .await
        .ok();
    let path = format!("{WIDGETS}/a");
    let deeper =
        json!([{"op": "add", "path": format!("/spec{}", "/a".repeat(100)), "value": nested}]);
    api.send("PATCH", &path, "application/json-patch+json", deeper)
        .await
        .fails(400, "depth");
    api.patch(&path, json!({"spec": {"b": "x".repeat(1 << 20)}}))
        .await
        .ok();
    api.patch(&path, json!({"spec": {"c": "x".repeat(1 << 20)}}))
        .await
        .fails(500, "request is too large");
}

fn with_rule(mut schema: Value, rule: Value) -> Value {
    schema["x-kubernetes-validations"] = json!([rule]);
    definition("widgets", schema)
}

#[tokio::test(start_paused = true)]
async fn a_rule_is_bounded_when_its_definition_is_written() {
    let (_, api) = start();
    let sum = |terms| format!("1{}>0", "+1".repeat(terms));
    let nested = |levels| format!("{}true{}", "(".repeat(levels), ")".repeat(levels));
    for (rule, message) in [
        (json!({"rule": sum(20_000)}), "limit of 10000 bytes"),
        (json!({"rule": sum(4_000)}), "deeper than the limit of 100"),
        (
            json!({"rule": "true", "messageExpression": sum(200)}),
            "deeper than the limit of 100",
        ),
        (json!({"rule": nested(200)}), "compilation failed"),
        (
            json!({"rule": "Thing{a: 1} == self"}),
            "undeclared reference to 'Thing'",
        ),
    ] {
        api.post(CRDS, with_rule(open(), rule))
            .await
            .fails(422, message);
    }
    api.post(CRDS, with_rule(open(), json!({"rule": sum(98)})))
        .await
        .ok();
    api.post(WIDGETS, widget(json!({"name": "a"}), json!({})))
        .await
        .ok();
}

#[tokio::test(start_paused = true)]
async fn rules_are_run_only_within_the_budget() {
    let numbers = json!({"type": "array", "items": {"type": "integer"}});
    let schema = json!({"type": "object", "properties": {"few": numbers, "many": numbers}});
    let spec = json!({"few": [1, 2, 3], "many": Vec::from_iter(0..1000)});
    for (rule, fits) in [
        (
            "self.few.all(a, self.few.all(b, self.few.all(c, a+b+c >= 0)))",
            true,
        ),
        (
            "self.many.map(a, a + 1).filter(a, a in self.few).size() == 3",
            true,
        ),
        (
            "self.many.all(a, self.many.all(b, self.many.all(c, a+b+c >= 0)))",
            false,
        ),
        (
            "[self].all(s, s.many.all(a, s['many'].all(b, (s.many + [1]).all(c, true))))",
            false,
        ),
        ("lists.range(1000000000).size() > 0", false),
    ] {
        let (_, api) = start();
        api.post(CRDS, with_rule(schema.clone(), json!({"rule": rule})))
            .await
            .ok();
        let reply = api
            .post(WIDGETS, widget(json!({"name": "a"}), spec.clone()))
            .await;
        if fits {
            reply.ok();
        } else {
            reply.fails(422, "running out of cost budget");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_member_among_many_is_the_only_one_reported() {
    let (cluster, api) = start();
    let mut crd = definition("widgets", open());
    for version in crd["spec"]["versions"].as_array_mut().unwrap() {
        version["schema"]["openAPIV3Schema"] = open();
    }
    api.post(CRDS, crd).await.ok();
    let mut wide = widget(json!({"name": "wide"}), json!({}));
    for member in 'b'..='m' {
        wide[member.to_string()] = 1.into();
    }
    api.post(WIDGETS, wide).await.ok();
    let path = format!("{WIDGETS}/wide");
    api.patch(&path, json!({"a": 1})).await.ok();
    let changes = cluster.simulation().journal().last().unwrap().changes();
    let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
    assert_eq!(paths, ["a", "metadata.generation"]);
}
