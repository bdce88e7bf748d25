//! Leader election on a Lease, compatible with client-go's.
//!
//! A Lease counts as expired once it has been *seen* unchanged for its duration, so the clocks of
//! the replicas need not agree.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::api::names::SYSTEM_NAMESPACE;
use crate::runtime::{ApiError, Clock, Key, Kube, Metadata, Object, Resource, Spec};

const LEASE_SECONDS: u32 = 15;
/// A leader that cannot renew stops this long after it last did, well before another takes over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

type Lease = Object<LeaseSpec>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LeaseSpec {
    holder_identity: String,
    lease_duration_seconds: u32,
    acquire_time: Option<String>,
    renew_time: Option<String>,
    lease_transitions: u32,
}

impl Spec for LeaseSpec {
    const RESOURCE: &Resource = &Resource::namespaced("coordination.k8s.io/v1", "Lease", "leases");
    type Status = ();
}

#[derive(Debug, thiserror::Error)]
#[error("lost the Lease {0}, so another replica may be working")]
pub(super) struct Lost(Key);

pub(super) struct Election {
    kube: Kube,
    key: Key,
    identity: String,
    clock: Rc<dyn Clock>,
}

/// A version of somebody else's Lease, and when it was first seen.
type Sighting = Option<(String, Instant)>;

impl Election {
    pub fn new(kube: Kube, name: &str, identity: String, clock: Rc<dyn Clock>) -> Self {
        Self {
            kube,
            key: Key::new(SYSTEM_NAMESPACE, name),
            identity,
            clock,
        }
    }

    /// Waits for the Lease, then runs `work` for as long as it is held.
    pub async fn while_leading(&self, work: impl Future<Output = Infallible>) -> Lost {
        tracing::info!(lease = %self.key, "waiting to lead");
        let mut sighting = None;
        let acquired = loop {
            let asked = Instant::now();
            if self.attempt(&mut sighting).await == Some(true) {
                break asked;
            }
            sleep(RETRY).await;
        };
        tokio::select! {
            biased;
            () = self.hold(acquired) => Lost(self.key.clone()),
            never = work => match never {},
        }
    }

    /// Frees the Lease if it is ours, so that the next leader need not wait for it to expire.
    pub async fn resign(&self) {
        let free = async {
            match self.kube.get::<Lease>(&self.key).await? {
                Some(lease) if lease.spec.holder_identity == self.identity => {
                    self.write(
                        Some(&lease),
                        LeaseSpec {
                            holder_identity: String::new(),
                            ..lease.spec.clone()
                        },
                    )
                    .await
                }
                _ => Ok(()),
            }
        };
        self.ask(free).await;
    }

    /// Returns when the Lease is lost.
    async fn hold(&self, mut renewed: Instant) {
        loop {
            let renewal = async {
                sleep(RETRY).await;
                (Instant::now(), self.attempt(&mut None).await)
            };
            match timeout_at(renewed + RENEW_DEADLINE, renewal).await {
                Ok((asked, Some(true))) => renewed = asked,
                Ok((_, None)) => {}
                Ok((_, Some(false))) | Err(_) => return,
            }
        }
    }

    /// Whether the Lease is ours now, if the API server could tell.
    async fn attempt(&self, sighting: &mut Sighting) -> Option<bool> {
        self.ask(async {
            let lease = self.kube.get::<Lease>(&self.key).await?;
            let mut spec = lease
                .as_ref()
                .map(|lease| lease.spec.clone())
                .unwrap_or_default();
            // A MicroTime has exactly six decimals.
            let now = Some(format!("{:.6}", self.clock.now()));
            if spec.holder_identity != self.identity {
                if lease.as_ref().is_some_and(|lease| is_held(lease, sighting)) {
                    return Ok(false);
                }
                spec.holder_identity.clone_from(&self.identity);
                spec.acquire_time.clone_from(&now);
                spec.lease_transitions += u32::from(lease.is_some());
            }
            self.write(
                lease.as_ref(),
                LeaseSpec {
                    renew_time: now,
                    lease_duration_seconds: LEASE_SECONDS,
                    ..spec
                },
            )
            .await?;
            Ok(true)
        })
        .await
    }

    /// Fails if another replica has written since `old` was read.
    async fn write(&self, old: Option<&Lease>, spec: LeaseSpec) -> Result<(), ApiError> {
        let request = self.kube.of::<Lease>(&self.key);
        let metadata = old.map_or_else(|| Metadata::named(&self.key), |old| old.metadata.clone());
        let lease = json!({"apiVersion": LeaseSpec::RESOURCE.api_version, "kind": "Lease", "metadata": metadata, "spec": spec});
        match old {
            Some(_) => request.replace(&lease).await,
            None => request.create(&lease).await,
        }
        .map(drop)
    }

    async fn ask<T>(&self, requests: impl Future<Output = Result<T, ApiError>>) -> Option<T> {
        let answer = timeout(REQUEST_TIMEOUT, requests)
            .await
            .unwrap_or_else(|late| Err(ApiError::Unreachable(late.to_string())));
        answer
            .inspect_err(
                |error| tracing::warn!(lease = %self.key, %error, "could not update the Lease"),
            )
            .ok()
    }
}

fn is_held(lease: &Lease, sighting: &mut Sighting) -> bool {
    let version = &lease.metadata.resource_version;
    sighting.take_if(|(seen, _)| seen != version);
    let (_, since) = sighting.get_or_insert_with(|| (version.clone(), Instant::now()));
    !lease.spec.holder_identity.is_empty()
        && since.elapsed() < Duration::from_secs(lease.spec.lease_duration_seconds.into())
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use fleetlab_sim::{Cluster, Link};
    use futures::future::{join, join3};

    use super::*;
    use crate::api::Namespace;

    /// Replicas of one controller, and who worked in each second.
    struct Replicas {
        cluster: Cluster,
        work: RefCell<Vec<(u64, &'static str)>>,
    }

    impl Replicas {
        async fn new() -> Self {
            let cluster = Cluster::new();
            let namespace = json!({"metadata": {"name": SYSTEM_NAMESPACE}});
            Kube::new(cluster.client(), "test")
                .of::<Namespace>(&Key::global(SYSTEM_NAMESPACE))
                .create(&namespace)
                .await
                .unwrap();
            Self {
                cluster,
                work: RefCell::default(),
            }
        }

        fn election(&self, name: &str) -> (Election, Link) {
            let (link, simulation) = (self.cluster.link(name), self.cluster.simulation().clone());
            (
                Election::new(
                    Kube::new(link.client(), "test"),
                    "test",
                    name.into(),
                    Rc::new(move || simulation.now()),
                ),
                link,
            )
        }

        /// Runs a replica for some seconds, and says whether it lost the Lease before that.
        async fn run(&self, election: &Election, name: &'static str, seconds: u64) -> bool {
            let work = async {
                loop {
                    self.work
                        .borrow_mut()
                        .push((self.cluster.simulation().elapsed().as_secs(), name));
                    sleep(Duration::from_secs(1)).await;
                }
            };
            timeout(Duration::from_secs(seconds), election.while_leading(work))
                .await
                .is_ok()
        }

        /// The last second in which `a` worked, and the first in which `b` did.
        fn handover(&self) -> (u64, u64) {
            let work = self.work.borrow();
            let terms: Vec<_> = work.chunk_by(|one, other| one.1 == other.1).collect();
            let [[.., (last, "a")], [(first, "b"), ..]] = terms[..] else {
                panic!("not one handover: {work:?}")
            };
            (*last, *first)
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_takes_over_when_a_killed_leaders_lease_expires() {
        let replicas = Replicas::new().await;
        let ((a, _), (b, _)) = (replicas.election("a"), replicas.election("b"));
        assert_eq!(
            join(replicas.run(&a, "a", 61), replicas.run(&b, "b", 120)).await,
            (false, false)
        );
        let (_, first) = replicas.handover();
        assert!((75..=79).contains(&first), "{first}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_resigns_is_replaced_at_once() {
        let replicas = Replicas::new().await;
        let ((a, _), (b, _)) = (replicas.election("a"), replicas.election("b"));
        let lead = async {
            replicas.run(&a, "a", 61).await;
            a.resign().await;
        };
        join(lead, replicas.run(&b, "b", 120)).await;
        assert_eq!(replicas.handover().1, 62);
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_is_cut_off_stops_before_the_next_starts() {
        let replicas = Replicas::new().await;
        let ((a, link), (b, _)) = (replicas.election("a"), replicas.election("b"));
        let outages = async {
            for (after, lasting) in [(21, 4), (36, 30)] {
                sleep(Duration::from_secs(after)).await;
                link.cut();
                sleep(Duration::from_secs(lasting)).await;
                link.restore();
            }
        };
        assert_eq!(
            join3(
                replicas.run(&a, "a", 120),
                replicas.run(&b, "b", 120),
                outages
            )
            .await,
            (true, false, ())
        );
        let (last, first) = replicas.handover();
        assert!(
            (61..=70).contains(&last) && first >= last + 5,
            "{last} {first}"
        );
    }
}
