//! How to prove who we are to a source, and how to trust it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Error, Result};

/// The credentials and TLS settings for one source. The default is anonymous.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    /// For HTTP basic authentication and for a registry's token service.
    pub login: Option<Login>,
    /// Sent as `Authorization: Bearer`.
    pub bearer_token: Option<String>,
    /// Logins by registry host, from a Docker configuration.
    pub registries: BTreeMap<String, Login>,
    /// A private key, for SSH.
    pub ssh_key: Option<Vec<u8>>,
    /// The SSH host keys to accept, in OpenSSH's format.
    pub known_hosts: Option<Vec<u8>>,
    /// PEM certificates to trust besides the system's.
    pub ca_bundle: Option<Vec<u8>>,
    /// A client certificate and its key, as PEM.
    pub client_certificate: Option<Vec<u8>>,
    /// The URL of a proxy to use in place of the environment's.
    pub proxy: Option<String>,
    /// Accepts any TLS certificate.
    pub insecure_skip_verify: bool,
    /// Talks to an OCI registry over HTTP.
    pub plain_http: bool,
}

/// A user name and its password or token.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Login {
    /// The user name.
    pub username: String,
    /// The password or token.
    pub password: String,
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Credentials")
            .finish_non_exhaustive()
    }
}

impl Credentials {
    /// Reads a Secret that uses Fleet's, Flux's or Kubernetes' key names.
    pub fn from_secret(secret: &Value) -> Result<Self> {
        let mut credentials = Self::default();
        credentials.add_secret(secret)?;
        Ok(credentials)
    }

    /// Adds what a Secret holds, keeping whatever it does not mention.
    pub fn add_secret(&mut self, secret: &Value) -> Result<()> {
        let secret = Secret(secret);
        match (secret.text("username")?, secret.text("password")?) {
            (Some(username), Some(password)) => self.login = Some(Login { username, password }),
            // A token alone stands as the user name, which is how git hosts take it.
            (None, Some(username)) | (Some(username), None) => {
                self.login = Some(Login {
                    username,
                    password: String::new(),
                });
            }
            (None, None) => {}
        }
        set(&mut self.bearer_token, secret.text("bearerToken")?);
        set(
            &mut self.ssh_key,
            secret.first(&["ssh-privatekey", "identity"])?,
        );
        set(&mut self.known_hosts, secret.bytes("known_hosts")?);
        set(
            &mut self.ca_bundle,
            secret.first(&["cacerts", "ca.crt", "caFile"])?,
        );
        match (
            secret.first(&["tls.crt", "certFile"])?,
            secret.first(&["tls.key", "keyFile"])?,
        ) {
            (Some(certificate), Some(key)) => {
                self.client_certificate = Some([certificate, key].join(&b'\n'));
            }
            (None, None) => {}
            _ => return Err(secret.invalid("needs both tls.crt and tls.key, or neither")),
        }
        self.insecure_skip_verify |= secret.flag("insecureSkipVerify")?;
        self.plain_http |= secret.flag("basicHTTP")?;
        if let Some(config) = secret.bytes(".dockerconfigjson")? {
            self.add_docker_config(&config).map_err(|error| {
                secret.invalid(&format!("has a bad .dockerconfigjson: {error}"))
            })?;
        }
        if secret
            .bytes("github_app_id")?
            .or(secret.bytes("githubAppID")?)
            .is_some()
        {
            return Err(secret.invalid(
                "holds a GitHub App's key, which is not supported: use a token or an SSH key",
            ));
        }
        Ok(())
    }

    /// Adds the proxy that a Secret names with `address`, `username` and `password`.
    pub fn add_proxy_secret(&mut self, secret: &Value) -> Result<()> {
        let secret = Secret(secret);
        let address = secret
            .text("address")?
            .and_then(|address| url::Url::parse(&address).ok());
        let mut address = address.ok_or_else(|| secret.invalid("needs a URL under address"))?;
        if let Some(username) = secret.text("username")? {
            let password = secret.text("password")?;
            address
                .set_username(&username)
                .and_then(|()| address.set_password(password.as_deref()))
                .map_err(|()| secret.invalid("has an address with no host"))?;
        }
        self.proxy = Some(address.into());
        Ok(())
    }

    /// Adds the logins in Docker's `config.json`, whose format Helm's registry file shares.
    pub fn add_docker_config(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(default)]
            auths: BTreeMap<String, Entry>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Entry {
            auth: String,
            username: String,
            password: String,
        }

        // The parser's own message may quote a value.
        let config: Config = serde_json::from_slice(json).map_err(|error| {
            Error::Invalid(format!(
                "unexpected JSON at line {}, column {}",
                error.line(),
                error.column()
            ))
        })?;
        for (
            server,
            Entry {
                auth,
                username,
                password,
            },
        ) in config.auths
        {
            let login = if auth.is_empty() {
                Login { username, password }
            } else {
                let pair = BASE64_STANDARD
                    .decode(auth)
                    .ok()
                    .and_then(|pair| String::from_utf8(pair).ok());
                let (username, password) = pair
                    .as_deref()
                    .and_then(|pair| pair.split_once(':'))
                    .ok_or_else(|| {
                        Error::Invalid(format!("auth for {server} is not USER:PASSWORD in base64"))
                    })?;
                Login {
                    username: username.into(),
                    password: password.into(),
                }
            };
            if !login.username.is_empty() {
                let address = server.split_once("://").map_or(&*server, |(_, rest)| rest);
                let host = address.split_once('/').map_or(address, |(host, _)| host);
                self.registries
                    .insert(super::registry::canonical_host(host), login);
            }
        }
        Ok(())
    }

    /// Equal for credentials that a git host would take for the same party.
    pub(super) fn fingerprint(&self) -> [u8; 32] {
        let login = self
            .login
            .as_ref()
            .map(|login| (&login.username, &login.password));
        let party = (
            login,
            &self.bearer_token,
            &self.ssh_key,
            &self.client_certificate,
            &self.proxy,
        );
        Sha256::digest(format!("{party:?}")).into()
    }

    /// The same trust and route, with nothing that identifies us: for a host other than the one
    /// that these credentials were configured for.
    #[must_use]
    pub fn anonymous(&self) -> Self {
        Self {
            known_hosts: self.known_hosts.clone(),
            ca_bundle: self.ca_bundle.clone(),
            proxy: self.proxy.clone(),
            insecure_skip_verify: self.insecure_skip_verify,
            plain_http: self.plain_http,
            ..Self::default()
        }
    }
}

fn set<T>(field: &mut Option<T>, value: Option<T>) {
    if value.is_some() {
        *field = value;
    }
}

struct Secret<'a>(&'a Value);

impl Secret<'_> {
    fn bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let encoded = self.0["data"][key]
            .as_str()
            .filter(|encoded| !encoded.is_empty());
        let decoded = encoded
            .map(|encoded| BASE64_STANDARD.decode(encoded))
            .transpose();
        decoded.map_err(|_| self.invalid(&format!("has a {key} that is not base64")))
    }

    fn first(&self, keys: &[&str]) -> Result<Option<Vec<u8>>> {
        keys.iter()
            .find_map(|key| self.bytes(key).transpose())
            .transpose()
    }

    /// A one-line value, without the line end that `echo` or an editor leaves after it.
    fn text(&self, key: &str) -> Result<Option<String>> {
        let text = self.bytes(key)?.map(String::from_utf8).transpose();
        let text = text.map_err(|_| self.invalid(&format!("has a {key} that is not UTF-8")))?;
        Ok(text.map(|text| text.trim_end_matches(['\r', '\n']).to_owned()))
    }

    fn flag(&self, key: &str) -> Result<bool> {
        let text = self.text(key)?;
        Ok(matches!(
            text.as_deref(),
            Some("1" | "t" | "T" | "true" | "True" | "TRUE")
        ))
    }

    fn invalid(&self, problem: &str) -> Error {
        let name = self.0["metadata"]["name"].as_str().unwrap_or_default();
        Error::Invalid(format!("Secret {name:?} {problem}"))
    }
}
