//! What each cluster should get from a bundle, planned again only for what has changed.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use fleetlab_plan::content::Packed;
use fleetlab_plan::policy::Rules;
use fleetlab_plan::spec::Labels;
use fleetlab_plan::target::{Chance, Deployment, TEMPLATE_ERROR, Targeting};
use fleetlab_plan::{Diagnostic, Quirk};
use tokio::time::Instant;

use crate::api::names::label;
use crate::api::{Bundle, Secret};
use crate::manager::Manager;
use crate::manager::members::Member;
use crate::manager::timers::{earliest, is_due, timer};
use crate::runtime::{Key, Kind, Next};

/// How often values that differ each time are rendered anew, which is about Fleet's own pace.
const REROLL: Duration = Duration::from_secs(5);

/// A bundle, prepared once for all clusters, and the outcome for each.
pub struct Plan {
    inputs: Inputs,
    prepared: Rc<Prepared>,
    /// Nothing for a cluster that is not targeted.
    outcomes: BTreeMap<Key, (Rc<Member>, Option<Rc<Outcome>>)>,
    attempt: u64,
    reroll: Option<Instant>,
}

/// What a plan was made from. The commit is left out: one that does not touch a bundle costs nothing.
#[derive(PartialEq)]
struct Inputs {
    uid: String,
    generation: i64,
    labels: Labels,
    rules: Rules,
    values_version: Option<String>,
}

pub struct Prepared {
    pub targeting: Targeting,
    /// Nothing if agents download the chart themselves.
    pub content: Option<Packed>,
}

pub type Outcome = Result<Deployment, Diagnostic>;

/// The clusters that a bundle targets, by name.
pub struct Targets {
    pub prepared: Rc<Prepared>,
    pub clusters: Vec<(Rc<Member>, Rc<Outcome>)>,
    pub next: Next,
}

impl Plan {
    pub fn content_name(&self) -> &str {
        self.prepared
            .content
            .as_ref()
            .map_or("", |content| &content.name)
    }
}

impl Targets {
    /// The first cluster's error, and how many others have one.
    pub fn complaint(&self) -> Option<String> {
        let mut errors = self
            .clusters
            .iter()
            .filter_map(|(member, outcome)| Some((&member.key, outcome.as_ref().as_ref().err()?)));
        let (cluster, error) = errors.next()?;
        let others: Vec<&str> = errors.map(|(cluster, _)| &*cluster.name).collect();
        let others = match others.len() {
            0 => String::new(),
            1..=5 => format!(" (also failing: {})", others.join(", ")),
            count => format!(
                " (also failing: {} and {} more)",
                others[..5].join(", "),
                count - 5
            ),
        };
        Some(format!(
            "targeting error: cluster {} in namespace {}: {error}{others}",
            cluster.name, cluster.namespace
        ))
    }
}

impl Manager {
    /// An error leaves every deployment as it is.
    pub(super) async fn plan(&self, bundle: &Bundle) -> anyhow::Result<Targets> {
        let mut layers = bundle.spec.layers();
        if layers.any(|(_, options)| options.namespace_project.is_some()) {
            self.store.projects_wanted.notify_one();
            self.store.projects.synced().await;
        }
        let key = bundle.key();
        let values = self
            .store
            .secrets
            .get(&key)
            .filter(|_| !bundle.spec.values_hash.is_empty());
        let mut labels = bundle.metadata.labels.clone();
        labels.remove(label::COMMIT);
        let inputs = Inputs {
            uid: bundle.metadata.uid.clone(),
            generation: bundle.metadata.generation,
            labels,
            rules: self.store.rules(&key.namespace),
            values_version: values
                .as_ref()
                .map(|secret| secret.metadata.resource_version.clone()),
        };
        let known = self
            .plans
            .borrow_mut()
            .remove(&key)
            .filter(|plan| plan.inputs == inputs);
        let mut plan = match known {
            Some(plan) => plan,
            None => {
                let prepared = Rc::new(self.prepare(bundle, &inputs.rules, values.as_deref())?);
                Plan {
                    inputs,
                    prepared,
                    outcomes: BTreeMap::new(),
                    attempt: 0,
                    reroll: None,
                }
            }
        };
        let targets = self.target(bundle, &mut plan);
        self.plans.borrow_mut().insert(key, plan);

        let mut errors = targets
            .clusters
            .iter()
            .filter_map(|(_, outcome)| outcome.as_ref().as_ref().err());
        if errors.any(|error| error.rule == TEMPLATE_ERROR)
            && self.env.profile.has(Quirk::TemplateErrorBlocksBundle)
        {
            bail!("{}", targets.complaint().unwrap_or_default());
        }
        Ok(targets)
    }

    fn prepare(
        &self,
        bundle: &Bundle,
        rules: &Rules,
        values: Option<&Secret>,
    ) -> anyhow::Result<Prepared> {
        ensure!(
            bundle.spec.contents_id.is_empty(),
            "contentsId is set, but content stored in an OCI registry is not supported"
        );
        rules.admit_bundle(&bundle.spec)?;
        let content = bundle
            .spec
            .helm_op_options
            .is_none()
            .then(|| Packed::new(&bundle.spec.resources));
        let mut planned = fleetlab_plan::Bundle {
            namespace: bundle.metadata.namespace.clone(),
            name: bundle.metadata.name.clone(),
            labels: bundle.metadata.labels.clone(),
            spec: bundle.spec.clone(),
            ..Default::default()
        };
        if !bundle.spec.values_hash.is_empty() {
            let secret =
                values.context("valuesHash is set, but there is no Secret of the bundle's name")?;
            planned.load_values(&secret.fields.data)?;
        }
        let name = content.as_ref().map_or("", |content| &content.name);
        let targeting =
            Targeting::new(&planned, name, rules, &self.env.profile).context("targeting error")?;
        Ok(Prepared { targeting, content })
    }

    fn target(&self, bundle: &Bundle, plan: &mut Plan) -> Targets {
        let mut known = std::mem::take(&mut plan.outcomes);
        if is_due(plan.reroll) {
            known.clear();
            (plan.attempt, plan.reroll) = (plan.attempt + 1, None);
        }
        let now = self.env.now();
        let since = bundle.metadata.creation_timestamp.unwrap_or(now);
        let chance = Chance {
            secret: self.env.random_key,
            since,
            now,
            attempt: plan.attempt,
        };
        let mut clusters = Vec::new();
        let mut outcomes = Vec::new();
        for member in self.members.visible_to(bundle, &self.store) {
            let (key, outcome) = match known.remove_entry(&member.key) {
                Some((key, (planned_for, outcome))) if Rc::ptr_eq(&planned_for, &member) => {
                    (key, outcome)
                }
                _ => (
                    member.key.clone(),
                    plan.prepared
                        .targeting
                        .deployment(&member.facts, &chance)
                        .map(Rc::new),
                ),
            };
            if let Some(outcome) = &outcome {
                if outcome
                    .as_ref()
                    .as_ref()
                    .is_ok_and(|deployment| deployment.unstable)
                {
                    plan.reroll = plan.reroll.or_else(|| timer(REROLL));
                }
                clusters.push((member.clone(), outcome.clone()));
            }
            outcomes.push((key, (member, outcome)));
        }
        plan.outcomes = outcomes.into_iter().collect();
        Targets {
            prepared: plan.prepared.clone(),
            clusters,
            next: earliest([plan.reroll]),
        }
    }
}
