//! Faults: one chosen request at a time, or at random from the seed.

use std::time::Duration;

use fleetlab_manifest::object::ObjectId;
use rand::{Rng, RngExt};
use tokio::sync::oneshot;

use crate::{
    Simulation, calls,
    server::{ClusterState, Request, Server},
};

/// Describes the requests that a fault applies to. Discovery and dry runs never match.
///
/// ```
/// use fleetlab_sim::{ObjectId, Requests};
///
/// let web = ObjectId::new("apps", "Deployment", "shop", "web");
/// let by_the_operator = Requests::writes().to(web).by("operator");
/// let any_watch_of_secrets = Requests::verb("watch").of_kind("Secret");
/// ```
#[derive(Debug, Clone, Default)]
pub struct Requests {
    verbs: Vec<String>,
    kind: Option<String>,
    object: Option<ObjectId>,
    actor: Option<String>,
    spared_actors: Vec<String>,
    /// How many matching requests are yet to arrive before one is struck, that one included.
    countdown: u32,
}

impl Requests {
    /// Requests of any verb.
    pub fn all() -> Self {
        Self::default()
    }

    /// Those that create, update, patch or delete, also through a subresource.
    pub fn writes() -> Self {
        let verbs = ["create", "update", "patch", "delete", "deletecollection"];
        Self {
            verbs: verbs.map(String::from).into(),
            ..Self::default()
        }
    }

    /// Those that get, list or watch.
    pub fn reads() -> Self {
        Self {
            verbs: ["get", "list", "watch"].map(String::from).into(),
            ..Self::default()
        }
    }

    /// Those with one verb, as RBAC spells it: `get`, `list`, `watch`, `create`, `patch` and so on.
    pub fn verb(verb: &str) -> Self {
        Self {
            verbs: vec![verb.to_owned()],
            ..Self::default()
        }
    }

    /// Only those about a kind, such as `Deployment`.
    pub fn of_kind(self, kind: &str) -> Self {
        Self {
            kind: Some(kind.to_owned()),
            ..self
        }
    }

    /// Only those about one object.
    pub fn to(self, object: ObjectId) -> Self {
        Self {
            object: Some(object),
            ..self
        }
    }

    /// Only those of one actor.
    pub fn by(self, actor: &str) -> Self {
        Self {
            actor: Some(actor.to_owned()),
            ..self
        }
    }

    /// Not those of this actor.
    pub fn not_by(mut self, actor: &str) -> Self {
        self.spared_actors.push(actor.to_owned());
        self
    }

    /// Only from the `nth` of them on, counted from 1.
    pub fn nth(self, nth: u32) -> Self {
        Self {
            countdown: nth,
            ..self
        }
    }

    fn include(&self, cluster: &ClusterState, actor: &str, request: &Request) -> bool {
        let Some(target) = calls::target_of(request) else {
            return false;
        };
        let Some(kind) = cluster
            .catalog
            .find(target.group, target.version, target.plural)
        else {
            return false;
        };
        (self.verbs.is_empty() || self.verbs.iter().any(|verb| verb == target.verb))
            && self.actor.as_ref().is_none_or(|only| only == actor)
            && !self.spared_actors.iter().any(|spared| spared == actor)
            && self.kind.as_ref().is_none_or(|only| *only == kind.kind)
            && self.object.as_ref().is_none_or(|id| {
                (&id.group, &id.kind) == (&kind.group, &kind.kind)
                    && (!kind.namespaced || id.namespace == target.namespace)
                    && id.name == calls::name_in(request, target)
            })
    }
}

/// A request, or its reply, that is stopped on its way. Dropping this releases it.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// use fleetlab_sim::{Cluster, ObjectId, Requests};
/// use k8s_openapi::api::core::v1::Namespace;
///
/// let cluster = Cluster::new();
/// let namespaces = kube::Api::<Namespace>::all(cluster.client());
/// let mut hold = cluster.hold_next(Requests::verb("delete"));
/// let request = tokio::spawn(async move { namespaces.delete("kube-node-lease", &Default::default()).await });
///
/// hold.reached().await;
/// assert!(cluster.simulation().journal().is_empty());
/// hold.release();
/// assert!(request.await.unwrap().is_ok());
/// # }
/// ```
#[must_use = "dropping a hold releases it"]
pub struct Hold {
    reached: Option<oneshot::Receiver<()>>,
    _release: oneshot::Sender<()>,
}

/// The request's side of a [`Hold`].
pub(crate) struct Gate {
    reached: oneshot::Sender<()>,
    release: oneshot::Receiver<()>,
}

impl Hold {
    pub(crate) fn new() -> (Self, Gate) {
        let (reached, on_reached) = oneshot::channel();
        let (release, on_release) = oneshot::channel();
        (
            Self {
                reached: Some(on_reached),
                _release: release,
            },
            Gate {
                reached,
                release: on_release,
            },
        )
    }

    /// Waits until a request is being held.
    pub async fn reached(&mut self) {
        if let Some(reached) = &mut self.reached {
            reached.await.ok();
            self.reached = None;
        }
    }

    /// Lets the request go on. If none has come yet, none will be held.
    pub fn release(self) {}
}

impl Gate {
    pub async fn pass(self) {
        self.reached.send(()).ok();
        self.release.await.ok();
    }
}

pub(crate) struct Fault {
    pub requests: Requests,
    pub effect: Effect,
}

pub(crate) enum Effect {
    Fail(u16),
    LoseReply,
    HoldRequest(Gate),
    HoldReply(Gate),
}

/// Uses up the oldest fault that applies to `request`, before it is served or after it succeeded.
pub(crate) fn take(
    server: &mut Server,
    actor: &str,
    request: &Request,
    is_served: bool,
) -> Option<Effect> {
    if server.cluster.faults.is_empty() || server.shared.faults_are_paused {
        return None;
    }
    let mut faults = std::mem::take(&mut server.cluster.faults);
    faults.retain(|fault| match &fault.effect {
        Effect::Fail(_) | Effect::LoseReply => true,
        Effect::HoldRequest(gate) | Effect::HoldReply(gate) => !gate.reached.is_closed(),
    });
    let mut due = None;
    for (index, Fault { requests, effect }) in faults.iter_mut().enumerate() {
        if requests.include(server.cluster, actor, request) {
            requests.countdown = requests.countdown.saturating_sub((!is_served).into());
            let strikes_reply = matches!(effect, Effect::HoldReply(_) | Effect::LoseReply);
            if requests.countdown == 0 && strikes_reply == is_served {
                due.get_or_insert(index);
            }
        }
    }
    let effect = due.map(|index| faults.remove(index).effect);
    server.cluster.faults = faults;
    if effect.is_some() {
        server.shared.last_fault = Some(server.time);
    }
    effect
}

impl Simulation {
    /// When a fault that waited for a request last struck.
    pub fn last_fault(&self) -> Option<Duration> {
        self.world.lock().shared.last_fault
    }

    /// While paused, the faults that wait for a request neither strike nor count.
    pub fn pause_faults(&self, paused: bool) {
        self.world.lock().shared.faults_are_paused = paused;
    }
}

/// Random trouble on a [`Link`](crate::Link), drawn from the simulation's seed. The default is none.
///
/// Each chance is per request, from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Chaos {
    /// Each request takes up to this long to arrive, which changes the order of events.
    pub delay: Duration,
    /// Each watch hands on its events up to this late, so that the client's caches are stale.
    pub watch_delay: Duration,
    /// The chance that an update or a patch is refused with 409.
    pub conflicts: f64,
    /// The chance that the server refuses it with 429, 500, 503 or 504.
    pub refusals: f64,
    /// The chance that it is carried out, but the connection breaks before the reply.
    pub lost_replies: f64,
    /// The chance that the link's watches break as it is sent.
    pub broken_watches: f64,
    /// The chance that they end with 410 instead, so that the client must list again.
    pub expired_watches: f64,
}

/// What [`Chaos`] has in store for one request.
#[derive(Default)]
pub(crate) struct Luck {
    pub delay: Duration,
    pub refusal: Option<u16>,
    pub loses_reply: bool,
    pub breaks_watches: bool,
    pub expires_watches: bool,
}

impl Chaos {
    pub(crate) fn draw(self, request: &Request, rng: &mut impl Rng) -> Luck {
        let can_conflict = request
            .target
            .is_some_and(|target| matches!(target.verb, "update" | "patch"));
        let delay = self.delay.mul_f64(rng.random());
        let code = [429, 500, 503, 504][rng.random_range(0..4)];
        let mut happens = |chance| rng.random::<f64>() < chance;
        Luck {
            delay,
            refusal: happens(self.refusals)
                .then_some(code)
                .or((happens(self.conflicts) && can_conflict).then_some(409)),
            loses_reply: happens(self.lost_replies),
            breaks_watches: happens(self.broken_watches),
            expires_watches: happens(self.expired_watches),
        }
    }
}
