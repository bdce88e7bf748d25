//! Sends steps to a server.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetlab_manifest::schema;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer;

const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";

/// `VERB KIND[.VERSION]/NAME[/SUBRESOURCE] [MANAGER]`, and a body.
///
/// A body that is an object gets its type and name filled in. In it, `$uid:NAME` and `$version` stand
/// for what the server last said of an object.
#[derive(Serialize, Deserialize)]
pub struct Step(pub String, pub Value);

pub struct Target<'a> {
    pub verb: &'a str,
    pub kind: &'a str,
    version: &'a str,
    name: &'a str,
    subresource: &'a str,
    manager: &'a str,
}

impl Step {
    pub fn target(&self) -> Target<'_> {
        let mut words = self.0.split(' ');
        let verb = words.next().unwrap();
        let mut path = words.next().unwrap().split('/');
        let kind = path.next().unwrap();
        let (kind, version) = kind.split_once('.').unwrap_or((kind, ""));
        let (name, subresource) = (path.next().unwrap(), path.next().unwrap_or_default());
        Target {
            verb,
            kind,
            version,
            name,
            subresource,
            manager: words.next().unwrap_or("test"),
        }
    }
}

/// A client in one namespace, and the objects as it last saw them.
#[derive(Clone)]
pub struct Player {
    client: kube::Client,
    namespace: String,
    seen: BTreeMap<String, Value>,
}

impl Player {
    pub async fn enter(client: kube::Client, namespace: &str) -> Self {
        let body = json!({"metadata": {"name": namespace}}).to_string();
        let (code, reply) = send(&client, "POST", "/api/v1/namespaces", JSON, body).await;
        assert_eq!(code, 201, "{reply}");
        await_path(
            &client,
            &format!("/api/v1/namespaces/{namespace}/serviceaccounts/default"),
        )
        .await;
        Self {
            client,
            namespace: namespace.to_owned(),
            seen: BTreeMap::new(),
        }
    }

    /// The answer to a step, without what differs from server to server.
    pub async fn play(&mut self, step: &Step) -> Value {
        let target = step.target();
        let (api_version, collection) = self.locate(&target);
        let path = format!("{collection}/{}/{}", target.name, target.subresource);
        let path = path.trim_end_matches('/');
        let (method, path, media_type, option) = match target.verb {
            "create" => ("POST", &*collection, JSON, ""),
            "try" => ("POST", &*collection, JSON, "&dryRun=All"),
            "replace" => ("PUT", path, JSON, ""),
            "apply" => ("PATCH", path, APPLY, ""),
            "force" => ("PATCH", path, APPLY, "&force=true"),
            "merge" => ("PATCH", path, "application/merge-patch+json", ""),
            "strategic" => ("PATCH", path, "application/strategic-merge-patch+json", ""),
            "json" => ("PATCH", path, "application/json-patch+json", ""),
            "delete" => ("DELETE", path, JSON, ""),
            "get" | "await" => ("GET", path, JSON, ""),
            other => panic!("unknown verb {other}"),
        };
        let mut body = step.1.clone();
        if matches!(method, "POST" | "PUT") || media_type == APPLY {
            let is_scale = target.subresource == "scale";
            body["apiVersion"] = if is_scale {
                "autoscaling/v1"
            } else {
                api_version
            }
            .into();
            body["kind"] = if is_scale { "Scale" } else { target.kind }.into();
            body["metadata"]["name"] = target.name.into();
        }
        let body = if method == "GET" {
            String::new()
        } else {
            self.fill_in(body.to_string(), target.name)
        };
        let url = format!("{path}?fieldManager={}{option}", target.manager);
        let (code, reply) = send(&self.client, method, &url, media_type, body).await;
        let before = self
            .seen
            .get(target.name)
            .filter(|_| method != "GET" && option != "&dryRun=All");
        let answer = answer::normalise(code, &reply, before, &self.namespace);
        if code < 300 && reply["kind"] != "Status" {
            self.seen.insert(target.name.to_owned(), reply);
        }
        answer
    }

    fn locate(&self, target: &Target) -> (&'static str, String) {
        let mut builtin = schema::resources().iter();
        let found = builtin
            .find(|each| each.kind == target.kind && [each.version, ""].contains(&target.version));
        let (api_version, plural, namespaced) = found
            .map_or(("differential.test/v1", "widgets", true), |it| {
                (it.api_version, it.plural, it.namespaced)
            });
        let root = if api_version == "v1" { "api" } else { "apis" };
        let scope = if namespaced {
            format!("/namespaces/{}", self.namespace)
        } else {
            String::new()
        };
        (
            api_version,
            format!("/{root}/{api_version}{scope}/{plural}"),
        )
    }

    fn fill_in(&self, mut body: String, own_name: &str) -> String {
        for (name, object) in &self.seen {
            body = body.replace(
                &format!("\"$uid:{name}\""),
                &object["metadata"]["uid"].to_string(),
            );
        }
        let version = self
            .seen
            .get(own_name)
            .map(|object| &object["metadata"]["resourceVersion"]);
        body.replace("\"$version\"", &version.unwrap_or(&Value::Null).to_string())
    }
}

/// Installs the CRD of Widgets on a real cluster.
pub async fn define(client: &kube::Client, crd: &Value) {
    let name = crd["metadata"]["name"].as_str().unwrap();
    let url =
        format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}?fieldManager=test");
    let (code, reply) = send(client, "PATCH", &url, APPLY, crd.to_string()).await;
    assert!(code < 300, "{reply}");
    await_path(client, "/apis/differential.test/v1/widgets?limit=1").await;
}

async fn await_path(client: &kube::Client, path: &str) {
    for _ in 0..300 {
        if send(client, "GET", path, JSON, String::new()).await.0 == 200 {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("{path} is not served");
}

async fn send(
    client: &kube::Client,
    method: &str,
    url: &str,
    media_type: &str,
    body: String,
) -> (u16, Value) {
    let request = http::Request::builder()
        .method(method)
        .uri(url)
        .header("content-type", media_type);
    let response = client
        .send(request.body(body.into_bytes().into()).unwrap())
        .await
        .unwrap();
    let code = response.status().as_u16();
    let bytes = response.into_body().collect().await.unwrap().to_bytes();
    (code, serde_json::from_slice(&bytes).unwrap_or_default())
}
