//! What must hold in every scenario, whatever its steps check.
//!
//! Each write is noted from its header alone. Objects are parsed when the fleet has come to rest,
//! and only those that have changed since it last did.

mod deployments;
mod foreign;
mod hub;
mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use fleetlab_controller::runtime::Key;
use fleetlab_manifest::object::ObjectId;
use fleetlab_sim::{Call, Cluster, Entry, Verb};

use super::activity::{Activity, BUILT_IN_ACTOR};
use super::processes::agent_of;
use super::{HUB, Member, SimBackend};
use crate::backend::{ClusterId, STEPS_ACTOR};
use deployments::Site;
use hub::Hub;

const FLEET: &str = "fleet.cattle.io";
/// One cause tends to break an invariant on every cluster.
const MOST_VIOLATIONS: usize = 5;

/// A promise of the controller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// A settled fleet makes no writes.
    Quiet,
    /// Nothing wanted is deleted or recreated.
    Wanted,
    /// No foreign field is removed.
    Foreign,
    /// A Ready bundle's objects equal its plan.
    Planned,
    /// Nothing is left behind or stuck.
    Tidy,
    /// History stays bounded.
    Bounded,
    /// No agent reads another cluster's secrets.
    Isolated,
}

impl fmt::Display for Invariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quiet => "a settled fleet makes no writes",
            Self::Wanted => "nothing wanted is deleted or recreated",
            Self::Foreign => "no foreign field is removed",
            Self::Planned => "a Ready bundle's objects equal its plan",
            Self::Tidy => "nothing is left behind or stuck",
            Self::Bounded => "history stays bounded",
            Self::Isolated => "no agent reads another cluster's secrets",
        })
    }
}

/// One breach of an invariant.
#[derive(Clone, Debug)]
pub struct Violation {
    /// Which.
    pub invariant: Invariant,
    what: String,
    cause: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            invariant,
            what,
            cause,
        } = self;
        write!(
            f,
            "broken invariant: {invariant}\n  {what}\n  caused by: {cause}"
        )
    }
}

#[derive(Default)]
pub(super) struct Violations(pub Vec<Violation>);

impl Violations {
    fn is_full(&self) -> bool {
        self.0.len() >= MOST_VIOLATIONS
    }

    fn add(&mut self, invariant: Invariant, what: String, write: &Entry) {
        self.add_with_cause(invariant, what, SimBackend::headline(write));
    }

    fn add_with_cause(&mut self, invariant: Invariant, what: String, cause: String) {
        let is_new = || self.0.iter().all(|known| known.what != what);
        if !self.is_full() && is_new() {
            self.0.push(Violation {
                invariant,
                what,
                cause,
            });
        }
    }
}

/// Who made a write.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    Kubernetes,
    Controller,
}

/// The fleet, while it is at rest.
pub(super) struct Rest<'a> {
    pub members: &'a BTreeMap<ClusterId, Member>,
    pub activity: &'a Activity,
}

impl Rest<'_> {
    fn hub(&self) -> &Cluster {
        &self.members[&ClusterId::management()].cluster
    }

    /// A cluster, if its agent is online and has no work under way.
    fn idle(&self, id: &ClusterId) -> Option<&Cluster> {
        let member = self.members.get(id).filter(|member| !member.is_offline)?;
        (!self.activity.is_busy(&agent_of(id))).then_some(&member.cluster)
    }
}

/// The last write to an object, while the journal has it.
fn last_write(cluster: &Cluster, id: &ObjectId) -> Option<Entry> {
    let mut journal = cluster.simulation().journal().into_iter();
    journal.rfind(|entry| {
        &*entry.cluster == cluster.name() && entry.name() == id.name && entry.id() == *id
    })
}

/// Follows a fleet, and gathers the violations.
#[derive(Default)]
pub(super) struct Invariants {
    pub violations: Violations,
    hub: Hub,
    /// By the label of the cluster.
    sites: BTreeMap<Arc<str>, Site>,
    /// The label of the cluster whose BundleDeployments a namespace holds.
    homes: BTreeMap<String, Arc<str>>,
    /// The sites with something that has not been judged.
    unjudged: BTreeSet<Arc<str>>,
    /// The objects' names, which most clusters have in common.
    ids: BTreeSet<Arc<ObjectId>>,
}

impl Invariants {
    pub fn wrote(&mut self, entry: &Entry) {
        if self.violations.is_full() {
            return;
        }
        let author = match &*entry.actor {
            STEPS_ACTOR => Author::User,
            BUILT_IN_ACTOR => Author::Kubernetes,
            _ => Author::Controller,
        };
        if author == Author::User {
            self.hub.user_wrote(entry);
        }
        if &*entry.cluster == HUB {
            self.hub.wrote(entry, author, &mut self.violations);
            if entry.group() == FLEET {
                self.fleet_object_written(entry);
            }
        }
        let site = self.sites.entry(entry.cluster.clone()).or_default();
        if site.wrote(entry, author, &mut self.ids, &mut self.violations) {
            self.unjudged.insert(entry.cluster.clone());
        }
    }

    fn fleet_object_written(&mut self, entry: &Entry) {
        match entry.kind() {
            "Cluster" if entry.verb == Verb::Create || entry.deletes() => {
                let id = ClusterId(Key::new(entry.namespace(), entry.name()));
                let label = Arc::<str>::from(id.label());
                self.homes.insert(id.namespace(), label.clone());
                self.sites.entry(label).or_default().registered = (!entry.deletes()).then_some(id);
            }
            "BundleDeployment" => {
                if let Some(label) = self.homes.get(entry.namespace()) {
                    let site = self.sites.entry(label.clone()).or_default();
                    site.deployment_written(entry);
                    self.unjudged.insert(label.clone());
                }
            }
            _ => {}
        }
    }

    pub fn called(&mut self, call: &Call) {
        let reads_secrets = call.resource() == ("", "secrets") && call.is_read() && call.code < 300;
        // The management cluster's own agent administers it.
        let Some(own) =
            SimBackend::cluster_of_agent(call.actor).filter(|own| reads_secrets && *own != HUB)
        else {
            return;
        };
        let owner = match call.cluster() {
            HUB => self.homes.get(call.namespace()).map(|label| &**label),
            cluster => Some(cluster),
        };
        if owner != Some(own) {
            let what = format!("the agent of cluster {own} read Secrets that are not its own");
            (self.violations).add_with_cause(Invariant::Isolated, what, call.to_string());
        }
    }

    /// A step has acted.
    pub fn disturb(&mut self) {
        self.hub.actions += 1;
    }

    /// Notes a write that woke a settled fleet for no reason.
    pub fn woke(&mut self, entry: &Entry) {
        let what = format!(
            "with nothing asked of it, {}",
            super::activity::describe(entry)
        );
        self.violations.add(Invariant::Quiet, what, entry);
    }

    pub fn judge(&mut self, rest: &Rest) {
        self.hub.judge(rest, &mut self.violations);
        let mut plans = plan::Plans::default();
        self.unjudged.retain(|label| {
            let site = self.sites.get_mut(label).expect("it has been written to");
            !self.violations.is_full() && !site.judge(rest, &mut plans, &mut self.violations)
        });
    }
}
