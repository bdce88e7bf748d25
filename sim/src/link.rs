//! The way from a client to a cluster, with everything that can happen on it.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::Duration,
};

use http::{Response, request::Parts};
use percent_encoding::percent_decode_str;
use rand::RngExt;
use tower::BoxError;

use crate::{
    Chaos, Cluster,
    auth::User,
    calls,
    faults::{self, Effect, Luck},
    server::{Body, Caller, Request},
    status::Status,
    storage::Subscription,
};

/// One actor's connection to a cluster. Clones are the same connection.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let link = fleetlab_sim::Cluster::new().link("agent");
/// let client = link.client();
/// link.cut();
/// assert!(client.apiserver_version().await.is_err());
/// link.restore();
/// assert!(client.apiserver_version().await.is_ok());
/// # }
/// ```
#[derive(Clone)]
pub struct Link {
    cluster: Cluster,
    actor: Arc<str>,
    condition: Arc<Mutex<Condition>>,
}

#[derive(Default)]
struct Condition {
    is_cut: bool,
    chaos: Chaos,
    watches: Vec<Weak<Subscription>>,
}

impl Link {
    pub(crate) fn new(cluster: Cluster, actor: &str) -> Self {
        Self {
            cluster,
            actor: actor.into(),
            condition: Arc::default(),
        }
    }

    /// A client that may do anything. Its default namespace is `default`.
    pub fn client(&self) -> kube::Client {
        self.connect(User::admin(), "default")
    }

    /// A client with the rights that RBAC gives a service account, as a pod of it would have.
    pub fn service_account_client(&self, namespace: &str, name: &str) -> kube::Client {
        self.connect(User::service_account(namespace, name), namespace)
    }

    /// Breaks this link's watches, and fails its requests with a connection error.
    pub fn cut(&self) {
        self.condition().is_cut = true;
        self.break_watches();
    }

    /// Undoes [`cut`](Self::cut).
    pub fn restore(&self) {
        self.condition().is_cut = false;
    }

    /// Breaks the watches that are open, and nothing else.
    pub fn break_watches(&self) {
        self.watches().iter().for_each(|watch| watch.break_off());
    }

    /// Ends the watches that are open with `410 Expired`, after which a client must list again.
    pub fn expire_watches(&self) {
        for watch in self.watches() {
            watch.fail(Status::new(410, "too old resource version"));
        }
    }

    /// Troubles every later request and watch event. `Chaos::default()` ends that.
    pub fn set_chaos(&self, chaos: Chaos) {
        self.condition().chaos = chaos;
        self.watches().iter().for_each(|watch| self.draw_lag(watch));
    }

    fn watches(&self) -> Vec<Arc<Subscription>> {
        self.condition()
            .watches
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    fn draw_lag(&self, watch: &Subscription) {
        let longest = self.condition().chaos.watch_delay;
        watch.set_lag(match longest {
            Duration::ZERO => longest,
            _ => longest.mul_f64(
                self.cluster
                    .with_server(|server| server.shared.rng.random()),
            ),
        });
    }

    fn connect(&self, user: User, namespace: &str) -> kube::Client {
        let connection = Arc::new((self.clone(), user));
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let connection = connection.clone();
            async move {
                let (link, user) = &*connection;
                let (parts, body) = request.into_parts();
                let body = body.collect_bytes().await?;
                Ok::<_, BoxError>(link.exchange(Some(user), &parts, &body).await?)
            }
        });
        kube::Client::new(service, namespace)
    }

    /// Carries one request to the server. Without a `user`, it must have a token.
    pub(crate) async fn exchange(
        &self,
        user: Option<&User>,
        parts: &Parts,
        body: &[u8],
    ) -> io::Result<Response<Body>> {
        let path = percent_decode_str(parts.uri.path()).decode_utf8_lossy();
        let request = Request::new(parts, &path, body);
        let luck = self.depart(&request)?;
        if !luck.delay.is_zero() {
            tokio::time::sleep(luck.delay).await;
            self.check()?;
        }
        let fault = self
            .cluster
            .with_server(|server| faults::take(server, &self.actor, &request, false));
        match fault.or(luck.refusal.map(Effect::Fail)) {
            Some(Effect::Fail(code)) => {
                return Ok(
                    Status::new(code, "the simulation failed this request on purpose").into(),
                );
            }
            Some(Effect::HoldRequest(gate)) => {
                gate.pass().await;
                self.check()?;
            }
            _ => {}
        }
        let caller = Caller {
            cluster: &self.cluster,
            actor: &self.actor,
            user,
        };
        let (response, fault) = self.cluster.with_server(|server| {
            let response = server.handle(&caller, &request);
            calls::announce(server, &self.actor, &request, response.status().as_u16());
            let has_succeeded = response.status().is_success();
            (
                response,
                has_succeeded
                    .then(|| faults::take(server, &self.actor, &request, true))
                    .flatten(),
            )
        });
        if let Some(subscription) = response.body().subscription() {
            subscription.join(&mut self.condition().watches);
            self.draw_lag(subscription);
        }
        let loses_reply = luck.loses_reply || matches!(fault, Some(Effect::LoseReply));
        if let Some(Effect::HoldReply(gate)) = fault {
            gate.pass().await;
            self.check()?;
        }
        if loses_reply {
            Err(io::ErrorKind::ConnectionReset.into())
        } else {
            Ok(response)
        }
    }

    fn depart(&self, request: &Request) -> io::Result<Luck> {
        self.check()?;
        let chaos = self.condition().chaos;
        if chaos == Chaos::default() {
            return Ok(Luck::default());
        }
        let luck = self
            .cluster
            .with_server(|server| chaos.draw(request, &mut server.shared.rng));
        if luck.breaks_watches {
            self.break_watches();
        } else if luck.expires_watches {
            self.expire_watches();
        }
        Ok(luck)
    }

    fn check(&self) -> io::Result<()> {
        if self.condition().is_cut {
            let message = format!("the link to cluster {} is cut", self.cluster.name());
            return Err(io::Error::new(io::ErrorKind::ConnectionRefused, message));
        }
        Ok(())
    }

    fn condition(&self) -> MutexGuard<'_, Condition> {
        self.condition
            .lock()
            .expect("nothing panics while it holds a link")
    }
}
