//! HTTP requests whose credentials stay with one origin.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{HeaderMap, LOCATION};
use http::{Method, StatusCode};
use reqwest::blocking::{Client, Response};
use reqwest::{Certificate, Identity, Proxy};
use url::{Origin, Url};

use crate::sources::{Credentials, Error, Login, Result, lock, without_login};

const MAX_REDIRECTS: usize = 10;
/// Rotated certificates would otherwise leave their clients, each with a thread, for ever.
const MAX_CLIENTS: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// For the answer's start, and then for each read of it.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// A pool of connections for each way of connecting.
#[derive(Default)]
pub(super) struct Clients(Mutex<BTreeMap<Connector, Client>>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Connector {
    tls: bool,
    loopback: bool,
    ca_bundle: Option<Vec<u8>>,
    client_certificate: Option<Vec<u8>>,
    proxy: Option<String>,
    insecure: bool,
}

impl Clients {
    fn get(&self, connector: Connector) -> Result<Client> {
        let mut clients = lock(&self.0);
        if let Some(client) = clients.get(&connector) {
            return Ok(client.clone());
        }
        if clients.len() == MAX_CLIENTS {
            clients.clear();
        }
        let client = connector.build().map_err(|error| {
            Error::Invalid(format!("bad TLS or proxy settings: {}", causes(&error)))
        })?;
        Ok(clients.entry(connector).or_insert(client).clone())
    }
}

impl Connector {
    fn build(&self) -> reqwest::Result<Client> {
        // It fails only if a provider is installed already.
        #[expect(
            deprecated,
            reason = "ring is kube's provider, and two providers make rustls panic"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("fleetlab/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(SILENCE_TIMEOUT)
            .tls_danger_accept_invalid_certs(self.insecure);
        let trusted = Certificate::from_pem_bundle(self.ca_bundle.as_deref().unwrap_or_default())?;
        // Plain HTTP must work in an image that has no system certificates to load.
        builder = if self.tls {
            builder.tls_certs_merge(trusted)
        } else {
            builder.tls_certs_only(trusted)
        };
        if let Some(pem) = &self.client_certificate {
            builder = builder.identity(Identity::from_pem(pem)?);
        }
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(Proxy::all(proxy)?);
        } else if self.loopback {
            builder = builder.no_proxy();
        }
        builder.build()
    }
}

/// Requests on behalf of one configured URL. Any other origin is asked anonymously, whether a
/// redirect or a link leads there.
#[derive(Clone)]
pub(super) struct Session {
    clients: Arc<Clients>,
    origin: Origin,
    pub credentials: Credentials,
}

impl Session {
    /// A session, and the URL without the login that it may hold.
    pub fn open(
        clients: &Arc<Clients>,
        address: &str,
        credentials: &Credentials,
    ) -> Result<(Self, Url)> {
        let url = Url::parse(address)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Error::Invalid(format!(
                "{:?} is not an HTTP or HTTPS URL",
                without_login(address)
            ))
        })?;
        let mut credentials = credentials.clone();
        if let Ok(gix::Url {
            user: Some(username),
            password,
            ..
        }) = gix::url::parse(address)
        {
            credentials.login.get_or_insert(Login {
                username,
                password: password.unwrap_or_default(),
            });
            // An HTTP URL has a host, so it can take these changes.
            let _ = url.set_password(None).and(url.set_username(""));
        }
        Ok((
            Self {
                clients: clients.clone(),
                origin: url.origin(),
                credentials,
            },
            url,
        ))
    }

    pub fn is_home(&self, url: &Url) -> bool {
        url.origin() == self.origin
    }

    /// A successful `GET`.
    pub fn get(&self, url: Url, headers: &HeaderMap) -> Result<Response> {
        succeeded(self.send(&Method::GET, url, headers, None)?)
    }

    /// The answer, whatever its status. A request without a body follows redirects.
    pub fn send(
        &self,
        method: &Method,
        mut url: Url,
        headers: &HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response> {
        if body.is_some() {
            return self.send_once(method, url, headers, body);
        }
        for _ in 0..MAX_REDIRECTS {
            let response = self.send_once(method, url.clone(), headers, None)?;
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok())
            else {
                return Ok(response);
            };
            if url.scheme() == "https" && next.scheme() != "https" {
                return Err(Error::Invalid(format!(
                    "{} redirects away from HTTPS",
                    shown(&url)
                )));
            }
            url = next;
        }
        Err(Error::Invalid(format!(
            "{} redirects over {MAX_REDIRECTS} times",
            shown(&url)
        )))
    }

    fn send_once(
        &self,
        method: &Method,
        url: Url,
        headers: &HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response> {
        let credentials = if self.is_home(&url) {
            self.credentials.clone()
        } else {
            self.credentials.anonymous()
        };
        let client = self.clients.get(Connector {
            tls: url.scheme() == "https",
            loopback: matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")),
            ca_bundle: credentials.ca_bundle,
            client_certificate: credentials.client_certificate,
            proxy: credentials.proxy,
            insecure: credentials.insecure_skip_verify,
        })?;
        let address = shown(&url);
        let mut request = client.request(method.clone(), url).headers(headers.clone());
        if let Some(token) = credentials.bearer_token {
            request = request.bearer_auth(token);
        } else if let Some(Login { username, password }) = credentials.login {
            request = request.basic_auth(username, Some(password));
        }
        if let Some(body) = body {
            request = request.body(body);
        }
        request.send().map_err(|error| {
            Error::Unavailable(format!(
                "{address} is unreachable: {}",
                causes(&error.without_url())
            ))
        })
    }
}

pub(super) fn succeeded(response: Response) -> Result<Response> {
    let status = response.status();
    let error = match status {
        _ if status.is_success() => return Ok(response),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Error::Denied,
        StatusCode::NOT_FOUND => Error::NotFound,
        _ => Error::Unavailable,
    };
    Err(error(format!(
        "failed to read {}, error code: {status}",
        shown(response.url())
    )))
}

/// A body of at most `limit` bytes.
pub(super) fn read(response: Response, limit: u64) -> Result<Bytes> {
    let address = shown(response.url());
    let too_large = || Error::Invalid(format!("{address} is larger than {} MiB", limit >> 20));
    if response
        .content_length()
        .is_some_and(|length| length > limit)
    {
        return Err(too_large());
    }
    let mut body = Vec::new();
    let length = response
        .take(limit + 1)
        .read_to_end(&mut body)
        .map_err(|error| {
            Error::Unavailable(format!("failed to read {address}: {}", causes(&error)))
        })?;
    if length as u64 > limit {
        return Err(too_large());
    }
    Ok(body.into())
}

/// A query may hold a signature or a token.
fn shown(url: &Url) -> String {
    without_login(&url[..url::Position::AfterPath])
}

/// An error and its causes, on one line.
pub(super) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    causes.dedup();
    causes.join(": ")
}
