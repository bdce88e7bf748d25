//! What is wrong with one rendered deployment.

use std::collections::BTreeSet;

use fleetlab_manifest::object;
use fleetlab_plan::explain::{Explanation, Origin};
use fleetlab_plan::release::is_pod_security_label;
use fleetlab_plan::spec::ComparePatch;
use fleetlab_plan::{Diagnostic, Place, Quirk, Severity};
use serde_json::Value;

use super::patches::{self, applies, ignores};
use crate::preview::fleet::{Deployed, Fleet, Member, Planned, Problem, Setback};
use crate::preview::secrets::Secrets;
use crate::preview::shape::{self, Shape};

/// What is kept of a deployment once it has been looked at.
pub struct Inspection {
    pub findings: Vec<Diagnostic>,
    pub shape: Shape,
    pub flux: Vec<(Value, Option<Place>)>,
    is_empty: bool,
    /// Its `comparePatches` entries, each with whether an object matches it.
    patches: Vec<(ComparePatch, bool)>,
}

struct Inspector<'a> {
    fleet: &'a Fleet,
    planned: &'a Planned,
    member: &'a Member,
    deployed: &'a Deployed,
    explanation: Explanation<'a>,
    findings: Vec<Diagnostic>,
}

impl Inspection {
    pub fn of(fleet: &Fleet, planned: &Planned, member: &Member, deployed: &Deployed) -> Self {
        let release = &deployed.release;
        let explanation = Explanation::new(&planned.bundle, &member.cluster, &fleet.profile);
        let findings = release
            .warnings
            .iter()
            .map(|warning| planned.located(warning.clone()))
            .collect();
        let mut inspector = Inspector {
            fleet,
            planned,
            member,
            deployed,
            explanation,
            findings,
        };
        inspector.namespace_keys();
        inspector.options();
        inspector.values();
        inspector.finished_jobs();
        if !inspector.findings.is_empty() {
            let secrets = Secrets::of([deployed], fleet.show_secrets);
            inspector.findings = inspector
                .findings
                .into_iter()
                .map(|finding| secrets.diagnostic(finding))
                .collect();
        }

        let ids = || {
            deployed.all_objects().map(|object| {
                (
                    fleet.id(member, release, object),
                    object::api_version(object),
                )
            })
        };
        let patches = deployed
            .options
            .diff
            .iter()
            .flat_map(|diff| &diff.compare_patches);
        let outline: Vec<u64> = ids().map(|(id, _)| shape::anonymous(&id, member)).collect();
        let flux = release
            .objects
            .iter()
            .filter(|object| object::group(&object.value).ends_with(".toolkit.fluxcd.io"));
        Self {
            findings: inspector.findings,
            is_empty: outline.is_empty(),
            shape: Shape {
                outline: shape::hash((&planned.key, outline)),
                exact: shape::hash((
                    deployed.all_objects().collect::<Vec<_>>(),
                    &deployed.options.namespace_labels,
                )),
            },
            flux: flux
                .map(|object| {
                    (
                        fleet.stated(member, release, &object.value),
                        planned.place_of(object),
                    )
                })
                .collect(),
            patches: patches
                .map(|patch| {
                    (
                        patch.clone(),
                        ids().any(|(id, api_version)| applies(patch, &id, api_version)),
                    )
                })
                .collect(),
        }
    }
}

/// What can only be told from all of a bundle's deployments.
pub fn of_all(planned: &Planned, outcomes: &[Option<Result<Inspection, Setback>>]) -> Vec<Problem> {
    let Some(inspections) = outcomes
        .iter()
        .flatten()
        .map(|outcome| outcome.as_ref().ok())
        .collect::<Option<Vec<_>>>()
    else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    if !inspections.is_empty()
        && inspections.iter().all(|inspection| inspection.is_empty)
        && !planned.is_guess
    {
        let warning = Diagnostic::warning(
            "renders-nothing",
            "this bundle renders no object on any cluster",
        );
        findings.push(warning.at(planned.place()).hint("Fleet installs an empty release: give it manifests, or leave it out of the GitRepo's paths"));
    }
    let used = inspections
        .iter()
        .flat_map(|inspection| &inspection.patches);
    findings.extend(patches::unmatched(planned, used));
    findings
        .into_iter()
        .map(|finding| Problem::of(planned, None, finding))
        .collect()
}

impl Inspector<'_> {
    /// Warns of a quirk, if the profile has it.
    fn quirk(
        &mut self,
        quirk: Quirk,
        place: Option<Place>,
        message: impl Into<String>,
        hint: &str,
    ) {
        if self.fleet.profile.includes(quirk) {
            let warning = Diagnostic::warning(quirk.name(), message)
                .at(place.or_else(|| self.planned.place()));
            self.findings.push(warning.hint(hint).caused_by(quirk));
        }
    }

    fn place(&self, option: &[&str]) -> Option<Place> {
        self.explanation.option(option).into_iter().next()?.place
    }

    fn namespace_keys(&mut self) {
        let spec = &self.planned.bundle.spec;
        let labels: BTreeSet<_> = spec
            .layers()
            .flat_map(|(_, options)| options.namespace_labels.keys())
            .collect();
        let annotations: BTreeSet<_> = spec
            .layers()
            .flat_map(|(_, options)| options.namespace_annotations.keys())
            .collect();
        for (sort, keys) in [("label", labels), ("annotation", annotations)] {
            let mut first = None;
            for key in keys {
                let origins = match sort {
                    "label" => self.explanation.namespace_label(key),
                    _ => self.explanation.namespace_annotation(key),
                };
                first = first.or(origins
                    .first()
                    .filter(|origin| origin.quirk != Some(Quirk::NamespaceMetadataRootOnly))
                    .map(|origin| origin.place.clone()));
                self.namespace_key(sort, key, &origins);
            }
            if let Some(place) = first {
                let message = format!(
                    "declaring namespace {sort}s makes Fleet delete all other {sort}s of the namespace, such as Rancher's `field.cattle.io/projectId`"
                );
                let hint =
                    "list the other parties' keys here too, or deploy a Namespace manifest instead";
                self.quirk(Quirk::NamespaceMetadataExclusive, place, message, hint);
            }
        }
    }

    fn namespace_key(&mut self, sort: &str, key: &str, origins: &[Origin]) {
        let own_manifest = "deploy a Namespace manifest from a chart or an overlay instead";
        for (
            rank,
            Origin {
                quirk,
                place,
                value,
                ..
            },
        ) in origins.iter().enumerate()
        {
            if *quirk == Some(Quirk::NamespaceMetadataRootOnly) {
                let message = format!("a customization's namespace {sort} `{key}` is ignored");
                self.quirk(
                    Quirk::NamespaceMetadataRootOnly,
                    place.clone(),
                    message,
                    own_manifest,
                );
            } else if rank == 0 {
                if *quirk == Some(Quirk::NamespaceMetadataLeaks) {
                    let message = format!(
                        "the namespace {sort} `{key}: {}` reaches clusters that this customization does not apply to",
                        value.as_str().unwrap_or_default()
                    );
                    self.quirk(
                        Quirk::NamespaceMetadataLeaks,
                        place.clone(),
                        message,
                        own_manifest,
                    );
                }
                if value.as_str().is_some_and(|text| text.contains("${")) {
                    let outcome = if sort == "label" {
                        "so the API server refuses it"
                    } else {
                        "so it is set as it is written"
                    };
                    let message = format!(
                        "`${{ }}` is not filled in in the namespace {sort} `{key}`, {outcome}"
                    );
                    self.quirk(
                        Quirk::NamespaceMetadataNotTemplated,
                        place.clone(),
                        message,
                        "pass it as a Helm value to a Namespace manifest in `templates/`",
                    );
                }
                if sort == "label" && is_pod_security_label(key) {
                    self.quirk(
                        Quirk::PodSecurityLabelsDropped,
                        place.clone(),
                        format!("the namespace label `{key}` is never set"),
                        own_manifest,
                    );
                }
            }
        }
    }

    fn options(&mut self) {
        let options = &self.deployed.options;
        let forces_drift = options
            .correct_drift
            .as_ref()
            .is_some_and(|drift| drift.force);
        for (is_set, option) in [
            (options.helm().force, ["helm", "force"]),
            (forces_drift, ["correctDrift", "force"]),
        ] {
            if is_set {
                let place = self
                    .place(&option)
                    .or_else(|| self.planned.owner.document.place.clone());
                let message = format!(
                    "`{}` replaces objects whole, which wipes other parties' labels, annotations and finalizers",
                    option.join(".")
                );
                self.quirk(
                    Quirk::ForceDropsForeignMetadata,
                    place,
                    message,
                    "remove it unless nothing else writes to these objects",
                );
            }
        }
        if options.delete_namespace && !self.member.is_local() {
            let message = "`deleteNamespace` acts on the management cluster, not on the cluster that is deployed to";
            let place = self
                .place(&["deleteNamespace"])
                .or_else(|| self.planned.owner.document.place.clone());
            self.quirk(
                Quirk::DeleteNamespaceOnManagement,
                place,
                message,
                "remove it, or deploy a Namespace manifest",
            );
        }
    }

    fn values(&mut self) {
        let helm = self.deployed.options.helm();
        if self.deployed.is_unstable {
            let message =
                "a random or time function in these values redeploys the bundle at every reconcile";
            self.quirk(
                Quirk::RandomValuesRedeploy,
                self.place(&["helm", "values"]),
                message,
                "generate it in the chart, and keep it with `lookup`",
            );
        }
        if let Some(quirk) = self
            .explanation
            .untemplated_values()
            .filter(|_| !helm.disable_pre_process)
        {
            let written = serde_json::to_string(&helm.values).unwrap_or_default();
            if written.contains("${")
                || written.contains("global.fleet.clusterLabels.")
                    && quirk != Quirk::ValuesNotTemplated
                || !helm.template_values.is_empty()
            {
                let (message, hint) = match quirk {
                    Quirk::ValuesNotTemplated => (
                        "`${ }` stays as it is written in these values",
                        "upgrade Fleet, or use a customization for each value",
                    ),
                    _ => (
                        "a cluster with no labels gets no templating, so `${ }` stays as it is written",
                        "give the cluster any label",
                    ),
                };
                self.quirk(quirk, self.place(&["helm", "values"]), message, hint);
            }
        }
        for missing in &self.deployed.missing {
            let (kind, name, place) = (
                &missing.kind,
                &missing.name,
                self.place(&["helm", "valuesFrom"])
                    .or_else(|| self.planned.place()),
            );
            let finding = if missing.namespace == self.planned.bundle.namespace
                && !self.member.is_local()
            {
                let message = format!(
                    "`valuesFrom` reads {kind} {}/{name} on the cluster that is deployed to, not on the management cluster",
                    missing.namespace
                );
                Diagnostic::warning("values-from-management", message).hint(format!(
                    "add `downstreamResources: [{{kind: {kind}, name: {name}}}]` to have it copied"
                ))
            } else {
                let message = format!(
                    "nothing supplies {kind} {}/{name} for `valuesFrom`, so it is taken to be empty",
                    missing.namespace
                );
                Diagnostic::new(Severity::Note, "values-from-unsupplied", message)
                    .hint("list it under `downstream.files` in fleetlab.yaml")
            };
            self.findings.push(finding.at(place));
        }
    }

    fn finished_jobs(&mut self) {
        let release = &self.deployed.release;
        let jobs = release.objects.iter().filter(|object| {
            object::kind(&object.value) == "Job"
                && object.value["spec"]["ttlSecondsAfterFinished"].is_number()
        });
        for job in jobs {
            let id = self.fleet.id(self.member, release, &job.value);
            let mut patches = self
                .deployed
                .options
                .diff
                .iter()
                .flat_map(|diff| &diff.compare_patches);
            if !patches.any(|patch| ignores(patch) && applies(patch, &id, "batch/v1")) {
                let message = format!(
                    "once Job {} has finished and its TTL has removed it, the bundle is Modified for good",
                    id.name
                );
                let hint = format!(
                    "add to `diff.comparePatches`: {{apiVersion: batch/v1, kind: Job, namespace: {}, name: {}, operations: [{{op: ignore}}]}}",
                    id.namespace, id.name
                );
                self.findings.push(
                    Diagnostic::warning("job-with-ttl", message)
                        .at(self.planned.place_of(job))
                        .hint(hint),
                );
            }
        }
    }
}
