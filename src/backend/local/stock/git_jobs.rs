//! Runs the containers of stock Fleet's git Jobs as processes, with folders for their volumes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use base64::prelude::*;
use fleetlab_controller::api::{ConfigMap, Secret};
use fleetlab_controller::runtime::{Key, Kube, Resource};
use fleetlab_manifest::object;
use serde_json::Value;
use tempfile::TempDir;

use crate::backend::local::processes::isolated;

const JOBS: Resource = Resource::namespaced("batch/v1", "Job", "jobs");
/// As much of a container's output as a kubelet keeps for its termination message.
const MESSAGE_BYTES: usize = 4096;

pub struct GitJobs {
    pub kube: Kube,
    /// The `fleet` program.
    pub program: PathBuf,
    pub env: Vec<(String, String)>,
    /// Where each Job gets a folder.
    pub folder: PathBuf,
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl GitJobs {
    /// Whether a pod looks like one of those Jobs'.
    pub fn runs(pod: &Value) -> bool {
        pod["spec"]["initContainers"][0]["name"] == "gitcloner-initializer"
    }

    /// Fails with the output of the container that fails.
    pub async fn run(&self, pod: &Value) -> anyhow::Result<()> {
        let namespace = object::namespace(pod);
        let key = Key::new(
            namespace,
            object::label(pod, "job-name").unwrap_or_default(),
        );
        let job: Value = self.kube.at(&JOBS, &key).get().await?.unwrap_or_default();
        ensure!(
            job["metadata"]["ownerReferences"][0]["kind"] == "GitRepo",
            "only a GitRepo's Job is really run"
        );

        let volumes = TempDir::new_in(&self.folder)?;
        for volume in list(&pod["spec"]["volumes"]) {
            let folder = volumes.path().join(text(&volume["name"]));
            fs::create_dir(&folder)?;
            for (name, content) in self.files(volume, namespace).await? {
                fs::write(folder.join(name), content)?;
            }
        }
        for container in
            list(&pod["spec"]["initContainers"]).chain(list(&pod["spec"]["containers"]))
        {
            self.run_container(container, namespace, volumes.path())
                .await?;
        }
        Ok(())
    }

    async fn files(
        &self,
        volume: &Value,
        namespace: &str,
    ) -> anyhow::Result<BTreeMap<String, Vec<u8>>> {
        let encoded = if let Some(name) = volume["configMap"]["name"].as_str() {
            self.kube
                .get::<ConfigMap>(&Key::new(namespace, name))
                .await?
                .map(|found| found.fields.binary_data)
        } else if let Some(name) = volume["secret"]["secretName"].as_str() {
            self.kube
                .get::<Secret>(&Key::new(namespace, name))
                .await?
                .map(|found| found.fields.data)
        } else {
            None
        };
        encoded
            .into_iter()
            .flatten()
            .map(|(name, content)| Ok((name, BASE64_STANDARD.decode(content)?)))
            .collect()
    }

    async fn run_container(
        &self,
        container: &Value,
        namespace: &str,
        volumes: &Path,
    ) -> anyhow::Result<()> {
        let local = |word: &str| localized(word, container, volumes);
        let mut command = tokio::process::Command::from(isolated(&self.program, volumes));
        command
            .envs(self.env.clone())
            .args(list(&container["args"]).map(|arg| local(text(arg))))
            .kill_on_drop(true);
        if let Some(folder) = container["workingDir"].as_str() {
            command.current_dir(local(folder));
        }
        for variable in list(&container["env"]) {
            let from = &variable["valueFrom"]["secretKeyRef"];
            let value = match from["name"].as_str() {
                None => local(text(&variable["value"])),
                Some(name) => {
                    let mut files = self
                        .files(
                            &serde_json::json!({"secret": {"secretName": name}}),
                            namespace,
                        )
                        .await?;
                    String::from_utf8(files.remove(text(&from["key"])).unwrap_or_default())?
                }
            };
            command.env(text(&variable["name"]), value);
        }
        let output = command.output().await.context("cannot run fleet")?;
        let all = [output.stdout, output.stderr].concat();
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&all[all.len().saturating_sub(MESSAGE_BYTES)..])
        );
        Ok(())
    }
}

/// An argument or value, with a path below one of the container's mounts moved into that volume's folder.
fn localized(word: &str, container: &Value, volumes: &Path) -> String {
    let start = if word.starts_with('/') {
        0
    } else {
        word.find("=/").map_or(0, |equals| equals + 1)
    };
    let (flag, path) = word.split_at(start);
    let moved = list(&container["volumeMounts"]).find_map(|mount| {
        let rest = Path::new(path)
            .strip_prefix(text(&mount["mountPath"]))
            .ok()?;
        Some(
            volumes
                .join(text(&mount["name"]))
                .components()
                .chain(rest.components())
                .collect::<PathBuf>(),
        )
    });
    moved.map_or_else(
        || word.to_owned(),
        |path| format!("{flag}{}", path.display()),
    )
}
