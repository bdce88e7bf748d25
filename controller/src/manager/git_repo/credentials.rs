//! Which credentials a GitRepo uses for its repository, and for each of its charts.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetlab_manifest::yaml;
use fleetlab_plan::glob;
use fleetlab_plan::read::ChartRequest;
use fleetlab_plan::spec::GitRepoSpec;
use serde::Deserialize;

use crate::api::{GitRepo, Secret};
use crate::manager::Manager;
use crate::runtime::{Key, Kind};
use crate::sources::{Credentials, Login};

/// The Secret of a GitRepo that names none, if it exists.
const DEFAULT_SECRET: &str = "gitcredential";
const SECRET_TYPES: [&str; 2] = ["kubernetes.io/basic-auth", "kubernetes.io/ssh-auth"];
const PATHS_KEY: &str = "secrets-path.yaml";

/// An entry of `helmSecretNameForPaths`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PathCredentials {
    username: String,
    password: String,
    ca_bundle: String,
    ssh_private_key: String,
    insecure_skip_verify: bool,
    #[serde(rename = "basicHTTP")]
    basic_http: bool,
}

/// The Secrets whose change makes a GitRepo be read again.
pub fn secret_names(spec: &GitRepoSpec) -> [&str; 3] {
    let client = if spec.client_secret_name.is_empty() {
        DEFAULT_SECRET
    } else {
        &spec.client_secret_name
    };
    [
        client,
        &spec.helm_secret_name,
        &spec.helm_secret_name_for_paths,
    ]
}

impl Manager {
    pub(super) fn git_repo_secrets(&self, repo: &GitRepo) -> [Option<Rc<Secret>>; 3] {
        secret_names(&repo.spec).map(|name| {
            self.store
                .secrets
                .get(&Key::new(&repo.metadata.namespace, name))
        })
    }

    pub(super) fn git_credentials(&self, repo: &GitRepo) -> anyhow::Result<Credentials> {
        let [name, ..] = secret_names(&repo.spec);
        let secret = self.store.secrets.get(&repo.key().sibling(name));
        let optional = repo.spec.client_secret_name.is_empty() && secret.is_none();
        let mut credentials =
            self.credentials(&repo.metadata.namespace, if optional { "" } else { name })?;
        // Fleet takes a Secret of any other type for the keys of a GitHub App.
        ensure!(
            secret.is_none_or(|secret| SECRET_TYPES.contains(&&*secret.fields.r#type)),
            "Secret {name:?} must be of type {}",
            SECRET_TYPES.join(" or "),
        );
        credentials.insecure_skip_verify |= repo.spec.insecure_skip_tls_verify;
        if let Some(bundle) = decoded(&repo.spec.ca_bundle).context("caBundle is not base64")? {
            credentials.ca_bundle = Some(bundle);
        }
        Ok(credentials)
    }

    pub(super) fn chart_credentials(
        &self,
        repo: &GitRepo,
        request: &ChartRequest,
    ) -> anyhow::Result<Credentials> {
        let mut credentials = match &*repo.spec.helm_secret_name_for_paths {
            "" => self
                .credentials(&repo.metadata.namespace, &repo.spec.helm_secret_name)
                .context("failed to look up helmSecretName")?,
            name => self
                .path_credentials(&repo.key().sibling(name), &request.folder)
                .context("failed to look up helmSecretNameForPaths")?,
        };
        if !request.authenticate {
            credentials = credentials.anonymous();
        }
        credentials.insecure_skip_verify |= repo.spec.insecure_skip_tls_verify;
        Ok(credentials)
    }

    fn path_credentials(&self, key: &Key, folder: &str) -> anyhow::Result<Credentials> {
        let secret = self
            .store
            .secrets
            .get(key)
            .with_context(|| format!("Secret {key} not found"))?;
        let file = secret
            .fields
            .data
            .get(PATHS_KEY)
            .with_context(|| format!("Secret {key} has no key {PATHS_KEY}"))?;
        // The parser's own message could quote a password.
        let mut entries: BTreeMap<String, PathCredentials> =
            yaml::from_slice(&BASE64_STANDARD.decode(file)?).map_err(|_| {
                anyhow::anyhow!(
                    "{PATHS_KEY} of Secret {key} is not a YAML map of paths to credentials"
                )
            })?;
        let entry = entries.remove(folder).or_else(|| {
            entries
                .into_iter()
                .find(|(pattern, _)| glob::matches(pattern, folder))
                .map(|(_, entry)| entry)
        });
        let PathCredentials {
            username,
            password,
            ca_bundle,
            ssh_private_key,
            insecure_skip_verify,
            basic_http,
        } = entry.unwrap_or_default();
        Ok(Credentials {
            login: (!username.is_empty() || !password.is_empty())
                .then_some(Login { username, password }),
            ca_bundle: decoded(&ca_bundle).context("caBundle is not base64")?,
            ssh_key: decoded(&ssh_private_key)
                .ok()
                .context("sshPrivateKey is not base64")?,
            insecure_skip_verify,
            plain_http: basic_http,
            ..Credentials::default()
        })
    }
}

fn decoded(base64: &str) -> Result<Option<Vec<u8>>, base64::DecodeError> {
    (!base64.is_empty())
        .then(|| BASE64_STANDARD.decode(base64))
        .transpose()
}
