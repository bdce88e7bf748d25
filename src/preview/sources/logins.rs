//! The user's own credentials, from Helm's and Docker's files.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Context;
use fleetlab_controller::sources::{Credentials, Login};
use fleetlab_manifest::yaml;
use serde::Deserialize;
use url::Url;

/// Logins by registry and by chart repository.
#[derive(Default)]
pub struct Logins {
    registries: Credentials,
    repositories: Vec<Repository>,
}

/// An entry of what `helm repo add` writes.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    url: String,
    username: String,
    password: String,
    #[serde(rename = "caFile")]
    ca_file: PathBuf,
    insecure_skip_tls_verify: bool,
}

#[derive(Deserialize)]
struct Repositories {
    repositories: Option<Vec<Repository>>,
}

/// The folder that an environment variable names, or else one below the user's home.
pub fn user_folder(variable: &str, below_home: &str) -> Option<PathBuf> {
    named(variable).or_else(|| Some(env::home_dir()?.join(below_home)))
}

fn named(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

impl Logins {
    /// Reads the files that exist.
    pub fn of_user() -> anyhow::Result<Self> {
        let helm = named("HELM_CONFIG_HOME").or_else(|| match cfg!(target_os = "macos") {
            true => Some(user_folder("XDG_CONFIG_HOME", "Library/Preferences")?.join("helm")),
            false => Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("helm")),
        });
        let of_helm = |variable, name| named(variable).or_else(|| Some(helm.as_ref()?.join(name)));
        let read =
            |file: Option<PathBuf>| file.and_then(|file| Some((fs::read(&file).ok()?, file)));
        let mut logins = Self::default();
        let docker =
            user_folder("DOCKER_CONFIG", ".docker").map(|folder| folder.join("config.json"));
        let registries = [
            docker,
            of_helm("HELM_REGISTRY_CONFIG", "registry/config.json"),
        ];
        for (content, file) in registries
            .into_iter()
            .filter_map(read)
            .filter(|(content, _)| !content.is_empty())
        {
            logins
                .registries
                .add_docker_config(&content)
                .with_context(|| format!("cannot read {}", file.display()))?;
        }
        if let Some((content, file)) = read(of_helm("HELM_REPOSITORY_CONFIG", "repositories.yaml"))
        {
            // The parser's own words could quote a password.
            let listed: Repositories = yaml::from_slice(content).ok().with_context(|| {
                format!("{} is not a list of Helm repositories", file.display())
            })?;
            logins.repositories = listed.repositories.unwrap_or_default();
        }
        Ok(logins)
    }

    /// What may be sent to a URL: a repository's login goes only to that repository's host.
    pub fn for_url(&self, url: &str) -> Credentials {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let on_host = self
            .repositories
            .iter()
            .filter(|known| origin(url).is_some() && origin(&known.url) == origin(url));
        let shared = |known: &&Repository| {
            known
                .url
                .bytes()
                .zip(url.bytes())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let Some(repository) = on_host.max_by_key(shared) else {
            return self.registries.clone();
        };
        let Repository {
            username, password, ..
        } = repository;
        Credentials {
            login: (!username.is_empty()).then(|| Login {
                username: username.clone(),
                password: password.clone(),
            }),
            ca_bundle: fs::read(&repository.ca_file).ok(),
            insecure_skip_verify: repository.insecure_skip_tls_verify,
            ..Credentials::default()
        }
    }
}
