//! Raw requests, so that a test reads like a conversation with the API server.

use std::{pin::Pin, time::Duration};

use fleetlab_sim::Cluster;
use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::HeaderName;
use http_body_util::BodyExt;
use serde_json::{Value, json};

pub const NAMESPACES: &str = "/api/v1/namespaces";
pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub const MAP: &str = "/api/v1/namespaces/default/configmaps/a";

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    headers: Vec<(HeaderName, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
}

pub struct Watch(Pin<Box<dyn Stream<Item = std::io::Result<String>>>>);

pub fn start() -> (Cluster, Api) {
    let cluster = Cluster::new();
    let api = Api::new(cluster.client());
    (cluster, api)
}

pub fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

pub fn names(list: &Value) -> Vec<&str> {
    let items = list["items"].as_array().into_iter().flatten();
    items.map(|item| text(&item["metadata"]["name"])).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            headers: Vec::new(),
        }
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers
            .push((HeaderName::from_static(header), value.to_owned()));
        api
    }

    fn request(
        &self,
        method: &str,
        path: &str,
        media: &str,
        body: String,
    ) -> http::Request<Vec<u8>> {
        let mut request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", media);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        request.body(body.into_bytes()).unwrap()
    }

    pub async fn try_send(
        &self,
        method: &str,
        path: &str,
        media: &str,
        body: String,
    ) -> kube::Result<Reply> {
        let response = self
            .client
            .send(self.request(method, path, media, body).map(Into::into))
            .await?;
        let code = response.status().as_u16();
        let body = response.into_body().collect().await?.to_bytes();
        Ok(Reply {
            code,
            body: serde_json::from_slice(&body).unwrap(),
        })
    }

    pub async fn send(&self, method: &str, path: &str, media: &str, body: impl ToString) -> Reply {
        self.try_send(method, path, media, body.to_string())
            .await
            .unwrap()
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "", "").await
    }

    pub async fn post(&self, path: &str, object: Value) -> Reply {
        self.send("POST", path, "application/json", object).await
    }

    pub async fn put(&self, path: &str, object: &Value) -> Reply {
        self.send("PUT", path, "application/json", object).await
    }

    pub async fn patch(&self, path: &str, patch: Value) -> Reply {
        self.send("PATCH", path, "application/merge-patch+json", patch)
            .await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "", "").await
    }

    pub async fn exists(&self, path: &str) -> bool {
        self.get(path).await.code != 404
    }

    pub async fn watch(&self, path: &str, options: &str) -> Watch {
        let request = self.request(
            "GET",
            &format!("{path}?watch=true&{options}"),
            "",
            String::new(),
        );
        Watch(Box::pin(
            self.client.request_stream(request).await.unwrap().lines(),
        ))
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.code < 300, "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn fails(self, code: u16, message: &str) {
        assert!(
            self.code == code && text(&self.body["message"]).contains(message),
            "{self:?}"
        );
    }
}

impl Watch {
    /// What comes within a second: `TYPE name` for each event, then `end` or `broken` if it closes.
    pub async fn events(&mut self) -> Vec<String> {
        let mut events = Vec::new();
        while let Ok(line) = tokio::time::timeout(Duration::from_secs(1), self.0.next()).await {
            let Some(Ok(line)) = line else {
                events.push(if line.is_some() { "broken" } else { "end" }.to_owned());
                break;
            };
            let event: Value = serde_json::from_str(&line).unwrap();
            let (object, event_type) = (&event["object"], text(&event["type"]));
            events.push(match event_type {
                "ERROR" => format!("ERROR {}", object["code"]),
                "BOOKMARK" => format!("BOOKMARK {}", text(&object["metadata"]["resourceVersion"])),
                _ => format!("{event_type} {}", text(&object["metadata"]["name"])),
            });
        }
        events
    }
}
