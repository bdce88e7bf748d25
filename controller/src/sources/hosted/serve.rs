//! `charts.test` and `registry.test` as HTTP, for controllers in other processes.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{Response, StatusCode};
use serde_json::json;

use super::{ChartHost, Hosts, RegistryHost};
use crate::sources::{Error, Image, Result, oci};

impl Hosts {
    /// Answers a `GET` or `HEAD` for a chart repository's files or a registry's pull endpoints.
    pub fn respond(&self, host: &str, path: &str) -> Response<Bytes> {
        let answer = match host {
            ChartHost::NAME => self
                .charts
                .file(path)
                .map(|file| reply("application/octet-stream", file)),
            RegistryHost::NAME => self.pull(path),
            _ => Err(super::not_hosted(host)),
        };
        answer.unwrap_or_else(|error| {
            let (status, code) = match error {
                Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE"),
                _ => (StatusCode::NOT_FOUND, "NAME_UNKNOWN"),
            };
            let body = json!({"errors": [{"code": code, "message": error.to_string()}]});
            let mut response = reply("application/json", body.to_string().into());
            *response.status_mut() = status;
            response
        })
    }

    fn pull(&self, path: &str) -> Result<Response<Bytes>> {
        self.outages.check(RegistryHost::NAME)?;
        if path.trim_end_matches('/') == "/v2" {
            return Ok(reply("application/json", "{}".into()));
        }
        let unknown = || Error::NotFound(format!("nothing is served at {path}"));
        let mut parts = path
            .strip_prefix("/v2/")
            .ok_or_else(unknown)?
            .rsplitn(3, '/');
        let (Some(reference), Some(endpoint), Some(name)) =
            (parts.next(), parts.next(), parts.next())
        else {
            return Err(unknown());
        };
        let image = Image {
            host: RegistryHost::NAME.into(),
            path: name.into(),
        };
        match (endpoint, reference) {
            ("tags", "list") => self.registry.read(&image, |tags| {
                let list = json!({"name": name, "tags": tags.keys().collect::<Vec<_>>()});
                reply("application/json", list.to_string().into())
            }),
            ("manifests", _) => {
                let artifact = self.registry.artifact(&image, reference)?;
                let mut response = reply(oci::MANIFEST, artifact.manifest);
                let digest = artifact.digest.try_into().map_err(Error::storage)?;
                response
                    .headers_mut()
                    .insert("docker-content-digest", digest);
                Ok(response)
            }
            ("blobs", _) => {
                let found = self.registry.read(&image, |tags| {
                    let mut blobs = tags.values().flat_map(|artifact| &artifact.blobs);
                    blobs
                        .find(|(digest, _)| digest == reference)
                        .map(|(_, blob)| blob.clone())
                });
                Ok(reply(
                    "application/octet-stream",
                    found?.ok_or_else(unknown)?,
                ))
            }
            _ => Err(unknown()),
        }
    }
}

fn reply(content_type: &'static str, body: Bytes) -> Response<Bytes> {
    let length = body.len();
    let mut response = Response::new(body);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, http::HeaderValue::from_static(content_type));
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response
}
