//! What one bundle comes to on each cluster.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use fleetlab_manifest::object;
use fleetlab_plan::explain::{Explanation, Verdict};
use fleetlab_plan::release::{self, Facts, Need, Outcome, Release, Request};
use fleetlab_plan::rollout::Rollout;
use fleetlab_plan::spec::{BundleDeploymentOptions, Values};
use fleetlab_plan::target::{Chance, Deployment, TEMPLATE_ERROR};
use fleetlab_plan::{Diagnostic, Quirk};
use fleetlab_render::helm::{Event, Lookup};
use jiff::Timestamp;
use serde_json::Value;

use super::facts::Sight;
use super::{Fleet, Member, Planned};
use crate::preview::parallel;
use crate::preview::secrets::Secrets;
use crate::preview::words::count;

/// What `now` gives, so that a preview is the same every day: 2026-01-01.
const NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// A chart that looks up ever new objects is stopped after this many.
const MAX_FACTS: usize = 1_000;

/// A cluster's options, unless the bundle does not target it.
pub type Targeted = Option<Result<Deployment, Setback>>;

/// Why a targeted cluster has no deployment to show.
#[derive(Clone, Debug, PartialEq)]
pub enum Setback {
    /// Fleet would fail.
    Failed(Diagnostic),
    /// It failed here, but perhaps only because of what was assumed.
    Unknown(Diagnostic),
    /// Another cluster's template error holds it back.
    HeldBack,
    /// It is in none of the rollout's partitions.
    Unpartitioned,
}

/// A bundle, rendered for a cluster.
pub struct Deployed {
    pub options: BundleDeploymentOptions,
    /// Whether stock Fleet would redeploy it at every reconcile.
    pub is_unstable: bool,
    pub release: Arc<Release>,
    /// The `valuesFrom` objects that nothing supplies, which count as empty.
    pub missing: Vec<Lookup>,
    /// The Secrets that it read.
    pub secrets_read: Vec<Value>,
    /// What each object of `valuesFrom` gave, the one that wins last.
    pub values_from: Vec<(Lookup, Values)>,
}

impl Deployed {
    /// The chart's `crds/`, the release's objects, and the hooks that are not tests.
    pub fn all_objects(&self) -> impl Iterator<Item = &Value> + Clone {
        let objects = self.release.crds.iter().chain(&self.release.objects);
        objects.map(|object| &*object.value).chain(self.hooks())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Value> + Clone {
        let hooks = self
            .release
            .hooks
            .iter()
            .filter(|hook| hook.events.iter().any(|event| *event != Event::Test));
        hooks.map(|hook| &*hook.document.object)
    }
}

impl Fleet {
    /// Each cluster's options, in the order of [`Fleet::members`].
    pub fn targets(&self, planned: &Planned) -> Vec<Targeted> {
        let mut targets = parallel::map(&self.members, |member| self.target(planned, member));
        let targeted: Vec<usize> = (0..targets.len())
            .filter(|&index| targets[index].is_some())
            .collect();
        let fails = |target: &Targeted| matches!(target, Some(Err(Setback::Failed(error))) if error.rule == TEMPLATE_ERROR);
        let held = targets
            .iter()
            .flatten()
            .filter(|target| target.is_ok())
            .count();
        if held > 0
            && self.profile.includes(Quirk::TemplateErrorBlocksBundle)
            && targets.iter().any(fails)
        {
            for target in targets.iter_mut().flatten() {
                match target {
                    Ok(_) => *target = Err(Setback::HeldBack),
                    Err(Setback::Failed(error)) => {
                        error.message += &format!(
                            ", so Fleet holds the bundle back on {} too",
                            count(held, "other cluster")
                        );
                        error.quirk = Some(Quirk::TemplateErrorBlocksBundle);
                    }
                    Err(_) => {}
                }
            }
        }
        if let Some(strategy) = &planned.bundle.spec.rollout_strategy {
            let clusters: Vec<_> = targeted
                .iter()
                .map(|&index| &self.members[index].cluster)
                .collect();
            let mut setbacks = vec![Some(Setback::Unpartitioned); targeted.len()];
            match Rollout::new(Some(strategy), &clusters) {
                Ok(rollout) => rollout
                    .partitions
                    .iter()
                    .flat_map(|partition| &partition.members)
                    .for_each(|&member| setbacks[member] = None),
                Err(error) => setbacks.fill(Some(Setback::Failed(
                    error.at(planned.option_place(&["rolloutStrategy"])),
                ))),
            }
            for (index, setback) in targeted.into_iter().zip(setbacks) {
                targets[index] = setback.map(Err).or(targets[index].take());
            }
        }
        targets
    }

    /// Renders a bundle for each cluster that it targets, in parallel, and keeps what `keep` makes of it.
    pub fn deployments<R: Send>(
        &self,
        planned: &Planned,
        keep: impl Fn(&Member, Result<Deployed, Setback>) -> R + Sync,
    ) -> Vec<Option<R>> {
        self.deployments_on(planned, &(0..self.members.len()).collect::<Vec<_>>(), keep)
    }

    /// The same for some of the clusters, by index.
    pub fn deployments_on<R: Send>(
        &self,
        planned: &Planned,
        members: &[usize],
        keep: impl Fn(&Member, Result<Deployed, Setback>) -> R + Sync,
    ) -> Vec<Option<R>> {
        let targets = self.targets(planned);
        parallel::map(members, |&index| {
            let member = &self.members[index];
            Some(keep(member, self.deploy(planned, member, &targets[index])?))
        })
    }

    /// Renders one of [`Fleet::targets`].
    pub fn deploy(
        &self,
        planned: &Planned,
        member: &Member,
        target: &Targeted,
    ) -> Option<Result<Deployed, Setback>> {
        Some(
            target
                .clone()?
                .and_then(|deployment| self.render(planned, member, deployment, Sight::WithOthers)),
        )
    }

    /// One cluster's deployment if it renders, whatever becomes of the other clusters.
    pub fn deployed(&self, planned: &Planned, member: &Member) -> Option<Deployed> {
        self.deploy(planned, member, &self.target(planned, member))?
            .ok()
    }

    /// Takes the bundles in order, as many at a time as keeps all cores busy.
    pub fn each_bundle<'a, R: Send + 'a>(
        &'a self,
        bundles: &'a [&'a Planned],
        work: impl Fn(&Planned) -> R + Sync + 'a,
    ) -> impl Iterator<Item = R> + 'a {
        let at_once = if self.members.len() < 64 { 64 } else { 1 };
        bundles
            .chunks(at_once)
            .flat_map(move |chunk| parallel::map(chunk, |planned| work(planned)))
    }

    /// One cluster's options, whatever becomes of the other clusters.
    pub fn target(&self, planned: &Planned, member: &Member) -> Targeted {
        if !planned.reaches(member) {
            return None;
        }
        let deployment = planned
            .targeting
            .as_ref()
            .ok()?
            .deployment(&member.cluster, &chance())?;
        Some(deployment.map_err(|error| {
            let secrets = Secrets::read(planned.values_secret.as_slice(), self.show_secrets);
            let error = secrets.diagnostic(error.or_at(planned.place()));
            setback(planned, member, error, None)
        }))
    }

    pub(super) fn render(
        &self,
        planned: &Planned,
        member: &Member,
        deployment: Deployment,
        sight: Sight,
    ) -> Result<Deployed, Setback> {
        let options = deployment.options;
        let mut facts = Facts::new(member.kube_version.clone());
        facts.downloads.clone_from(&planned.downloads);
        if planned.asked_for_apis.load(Ordering::Relaxed) {
            facts.api_versions = Some(self.api_versions(planned, member, sight));
        }
        let (missing, values_from) =
            self.supply_values(planned, member, &options, sight, &mut facts);
        let request = Request {
            bundle: &planned.bundle.name,
            commit: "",
            options: &options,
            revision: 1,
            is_upgrade: false,
            previous_values: None,
            entropy: chance().entropy(&[&member.key, &planned.key]),
            owned: false,
        };
        let outcome = self.answer(planned, member, &request, sight, &mut facts);
        let found = facts
            .objects
            .iter()
            .filter_map(|(lookup, found)| Some((lookup, found.as_ref().ok()?)));
        let secrets = found
            .clone()
            .filter(|(lookup, _)| lookup.kind == "Secret" && !missing.contains(lookup));
        let secrets = secrets.map(|(_, secret)| secret);
        let secrets_read: Vec<Value> = secrets.chain(&planned.values_secret).cloned().collect();
        match outcome {
            Ok(release) => Ok(Deployed {
                is_unstable: deployment.unstable,
                options,
                release,
                missing,
                secrets_read,
                values_from,
            }),
            Err(error) => {
                let absent = found
                    .filter(|(_, found)| found.is_null())
                    .map(|(lookup, _)| lookup);
                let unsupplied = missing.iter().chain(absent).next();
                let error = Secrets::read(&secrets_read, self.show_secrets)
                    .diagnostic(planned.located(error));
                Err(setback(planned, member, error, unsupplied))
            }
        }
    }

    /// Adds the objects of `valuesFrom`. Returns those that had to be made up, and what the others hold.
    fn supply_values(
        &self,
        planned: &Planned,
        member: &Member,
        options: &BundleDeploymentOptions,
        sight: Sight,
        facts: &mut Facts,
    ) -> (Vec<Lookup>, Vec<(Lookup, Values)>) {
        let (mut missing, mut values_from) = (Vec::new(), Vec::new());
        for source in release::values_sources(options, &self.profile) {
            let is_secret = source.object.kind == "Secret";
            let look_up = || Ok(self.look_up(planned, member, options, &source.object, sight));
            let Ok(found) = facts
                .objects
                .entry(source.object.clone())
                .or_insert_with(look_up)
            else {
                continue;
            };
            let looks_past_its_copy =
                source.copied && source.object.namespace != options.release_namespace();
            if missing.contains(&source.object) || found.is_null() && !looks_past_its_copy {
                let empty = if is_secret { "e30=" } else { "{}" };
                object::map_at(found, &["data"]).insert(source.key, empty.into());
                missing.push(source.object);
            } else {
                values_from.push((
                    source.object.clone(),
                    source.read(found).unwrap_or_default().into(),
                ));
            }
        }
        missing.dedup();
        (missing, values_from)
    }

    fn answer(
        &self,
        planned: &Planned,
        member: &Member,
        request: &Request<'_>,
        sight: Sight,
        facts: &mut Facts,
    ) -> Result<Arc<Release>, Diagnostic> {
        for _ in 0..MAX_FACTS {
            match planned.content()?.render(request, facts)? {
                Outcome::Rendered(release) => return Ok(release),
                Outcome::Needs(Need::ApiVersions) => {
                    planned.asked_for_apis.store(true, Ordering::Relaxed);
                    facts.api_versions = Some(self.api_versions(planned, member, sight));
                }
                Outcome::Needs(Need::Object(lookup)) => {
                    let found = self.look_up(planned, member, request.options, &lookup, sight);
                    facts.objects.insert(lookup, Ok(found));
                }
                Outcome::Needs(Need::Download(url)) => {
                    let cause = "only the URLs in a kustomization itself are fetched".to_owned();
                    Arc::make_mut(&mut facts.downloads).insert(url, Err(cause));
                }
                Outcome::Needs(Need::Scope { api_version, kind }) => {
                    let namespaced = self.scope(member, &api_version, &kind, sight);
                    facts.scopes.insert((api_version, kind), Some(namespaced));
                }
            }
        }
        Err(Diagnostic::error(
            "chart-error",
            format!("the chart looks up more than {MAX_FACTS} objects"),
        ))
    }
}

impl Planned {
    /// Where a root option is set, or else where the bundle is.
    pub fn option_place(&self, path: &[&str]) -> Option<fleetlab_plan::Place> {
        let written = self
            .bundle
            .origins
            .option(fleetlab_plan::origin::Layer::Root, path);
        written.map(|(place, _)| place).or_else(|| self.place())
    }

    /// The assumption that any failure of this bundle on this cluster rests on.
    pub fn doubt(&self, member: &Member) -> Option<&'static str> {
        let is_uncustomized = || {
            let profile = fleetlab_plan::Profile::fleetlab();
            let verdicts = Explanation::new(&self.bundle, &member.cluster, &profile).verdicts();
            self.bundle.spec.customizations() > 0 && !verdicts.contains(&Verdict::Applies)
        };
        if self.is_guess {
            Some("if a GitRepo deploys the files that lie outside all bundles")
        } else if member.is_made_up && !member.is_local() && is_uncustomized() {
            Some("if it goes to a cluster that matches none of its customizations")
        } else {
            None
        }
    }
}

fn chance() -> Chance {
    Chance {
        since: NOW,
        now: NOW,
        ..Chance::default()
    }
}

/// An error is a failure only if no assumption can have caused it.
fn setback(
    planned: &Planned,
    member: &Member,
    mut error: Diagnostic,
    unsupplied: Option<&Lookup>,
) -> Setback {
    let depends_on_values = error.rule == "chart-error";
    let depends_on_cluster = error.rule == "namespace-project"
        || error.rule == TEMPLATE_ERROR
            && !error.message.starts_with("failed to parse")
            && error.message.contains("Cluster")
        || (depends_on_values || error.message.starts_with("failed to interpret"))
            && planned.reads_cluster;
    let doubt = match unsupplied {
        _ if error.rule == release::FILE_UNAVAILABLE => return Setback::Unknown(error),
        _ if error.message.contains("kubeVersion") && member.version_is_assumed => {
            "if the version of Kubernetes is as assumed".to_owned()
        }
        Some(Lookup {
            kind,
            namespace,
            name,
            ..
        }) if depends_on_values => {
            format!("without {kind} {namespace}/{name}, which nothing supplies")
        }
        _ if depends_on_values && member.is_made_up && planned.mentions().host_names => {
            "since no host name is resolved here".to_owned()
        }
        _ if member.is_made_up && depends_on_cluster => {
            "with a made-up cluster's placeholders".to_owned()
        }
        _ => match planned.doubt(member) {
            Some(doubt) => doubt.to_owned(),
            None => return Setback::Failed(error),
        },
    };
    error.message = format!("fails {doubt}: {}", error.message);
    Setback::Unknown(error)
}
