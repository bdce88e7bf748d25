//! Flux's image automation: references that cross namespaces, and markers that resolve to nothing.

use std::collections::{BTreeMap, BTreeSet};

use fleetlab_controller::images::markers::{self, POLICY_KEY};
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_plan::{Diagnostic, Place, Quirk, Severity, path};
use serde_json::Value;

use super::Holdings;
use crate::preview::fleet::documents::{self, is_manifest};
use crate::preview::fleet::{Fleet, Problem, Side};
use crate::preview::sources::paths_below;
use crate::preview::words::listed;

const FLUX: &str = ".toolkit.fluxcd.io";

/// Flux's objects, on whichever cluster, with their places.
#[derive(Default)]
struct Objects(BTreeMap<ObjectId, (Value, Option<Place>)>);

pub fn check(
    fleet: &Fleet,
    side: &Side,
    holdings: &[Holdings<'_>],
) -> anyhow::Result<Vec<Problem>> {
    let tree = side.library.folder(&side.library.root)?;
    let mut objects = Objects::default();
    let mut marked = Vec::new();
    for file in paths_below(&*tree, "")?
        .into_iter()
        .filter(|file| is_manifest(file))
    {
        let content = tree.read(&file)?;
        let text = String::from_utf8_lossy(&content);
        if text.contains(FLUX) {
            // Flux is often set up by hand or by itself, from files that no bundle deploys.
            let written = documents::parse(&file, &content)
                .unwrap_or_default()
                .into_iter()
                .filter(|own| !own.namespace().is_empty());
            written.for_each(|document| objects.add(&document.value, document.place.clone()));
        }
        if text.contains(POLICY_KEY) {
            marked.push(file);
        }
    }
    let deployed = holdings.iter().flat_map(|holdings| &holdings.flux);
    let deployed_places: BTreeSet<_> = deployed
        .clone()
        .filter_map(|(_, place)| place.as_ref())
        .collect();
    objects.0.retain(|_, (_, place)| {
        place
            .as_ref()
            .is_none_or(|place| !deployed_places.contains(place))
    });
    deployed.for_each(|(object, place)| objects.add(object, place.clone()));
    fleet
        .management
        .all()
        .for_each(|document| objects.add(&document.value, document.place.clone()));
    fleet
        .members
        .iter()
        .flat_map(|member| member.objects())
        .for_each(|object| objects.add(object, None));

    let found = markers::find(
        &*tree,
        &marked.iter().map(String::as_str).collect::<Vec<_>>(),
        POLICY_KEY,
    )?;
    let mut findings = found.problems;
    for (file, marked) in &found.files {
        let unresolved = marked.markers.iter().filter_map(|marker| {
            Some(
                objects
                    .marker(&marker.setter)?
                    .at(Place::line(file, marker.line)),
            )
        });
        findings.extend(unresolved);
    }
    for (id, (object, place)) in &objects.0 {
        let finding = match id.kind.as_str() {
            "ImageUpdateAutomation" => objects.source(fleet, id, &object["spec"]["sourceRef"]),
            "ImagePolicy" => objects.repository(id, &object["spec"]["imageRepositoryRef"]),
            _ => None,
        };
        findings.extend(finding.map(|finding| finding.at(place.clone())));
    }
    Ok(findings.into_iter().map(Problem::new).collect())
}

impl Objects {
    fn add(&mut self, object: &Value, place: Option<Place>) {
        if object::group(object).ends_with(FLUX) {
            self.0
                .entry(ObjectId::of(object))
                .or_insert_with(|| (object.clone(), place));
        }
    }

    fn of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a ObjectId, &'a Value)> {
        self.0
            .iter()
            .filter(move |(id, _)| id.kind == kind)
            .map(|(id, (object, _))| (id, object))
    }

    fn namespaces_of<'a>(&'a self, kind: &'a str, name: &str) -> Vec<&'a str> {
        self.of(kind)
            .filter(|(id, _)| id.name == name)
            .map(|(id, _)| id.namespace.as_str())
            .collect()
    }

    fn marker(&self, setter: &str) -> Option<Diagnostic> {
        let warning = |message: String| {
            Diagnostic::warning("image-marker", format!("the marker `{setter}` {message}"))
        };
        let (namespace, name) = match setter.split(':').collect::<Vec<_>>()[..] {
            [namespace, name] | [namespace, name, "tag" | "name" | "digest"] => (namespace, name),
            _ => {
                return Some(
                    warning("is malformed, so it updates nothing".into())
                        .hint("write NAMESPACE:POLICY, with `:tag`, `:name` or `:digest` after it"),
                );
            }
        };
        let homes = self.namespaces_of("ImagePolicy", name);
        let automations: BTreeSet<&str> = self
            .of("ImageUpdateAutomation")
            .map(|(id, _)| id.namespace.as_str())
            .collect();
        let finding = match homes[..] {
            [] if self.of("ImagePolicy").next().is_none() => {
                Diagnostic { severity: Severity::Note, ..warning("cannot be checked: no ImagePolicy is in sight".into()) }.hint("give them with -f")
            }
            [] => warning(format!("updates nothing: there is no ImagePolicy {name}")).hint("correct the name, or add the policy"),
            _ if !homes.contains(&namespace) => {
                warning(format!("updates nothing: ImagePolicy {name} is in namespace {}, not in {namespace}", listed(&homes)))
                    .hint(format!("write `{}:{name}`, and keep the automation in that namespace", homes[0]))
            }
            _ if !automations.is_empty() && !automations.contains(namespace) => {
                warning(format!("updates nothing: an automation uses only its own namespace's policies, and they are in {}", listed(&automations)))
                    .hint(format!("move the policy there, or add an ImageUpdateAutomation to {namespace}"))
            }
            _ => return None,
        };
        Some(finding)
    }

    fn source(
        &self,
        fleet: &Fleet,
        automation: &ObjectId,
        reference: &Value,
    ) -> Option<Diagnostic> {
        let (name, stated) = (
            reference["name"].as_str()?,
            reference["namespace"]
                .as_str()
                .unwrap_or(&automation.namespace),
        );
        let is_dropped =
            stated != automation.namespace && fleet.profile.includes(Quirk::SourceRefSameNamespace);
        let searched = if is_dropped {
            &automation.namespace
        } else {
            stated
        };
        let homes = self.namespaces_of("GitRepository", name);
        let subject = format!(
            "ImageUpdateAutomation {}",
            path::join(&automation.namespace, &automation.name)
        );
        if !homes.is_empty() && !homes.contains(&searched) {
            let error = Diagnostic::error(
                "image-source",
                format!(
                    "{subject} looks for GitRepository {name} in {searched}, but it is in {}",
                    listed(&homes)
                ),
            );
            return Some(match is_dropped {
                true => error
                    .hint("move the automation and its policies there")
                    .caused_by(Quirk::SourceRefSameNamespace),
                false => error.hint(format!(
                    "set `sourceRef.namespace: {}`, or move the automation and its policies there",
                    homes[0]
                )),
            });
        }
        (searched != automation.namespace).then(|| {
            Diagnostic::new(
                Severity::Note,
                "cross-namespace-reference",
                format!("{subject} uses a GitRepository in {searched}"),
            )
            .hint("Flux refuses that under --no-cross-namespace-refs")
        })
    }

    fn repository(&self, policy: &ObjectId, reference: &Value) -> Option<Diagnostic> {
        let (name, searched) = (
            reference["name"].as_str()?,
            reference["namespace"].as_str().unwrap_or(&policy.namespace),
        );
        let subject = format!(
            "ImagePolicy {}",
            path::join(&policy.namespace, &policy.name)
        );
        let homes = self.namespaces_of("ImageRepository", name);
        let Some((_, repository)) = self
            .of("ImageRepository")
            .find(|(id, _)| id.name == name && id.namespace == searched)
        else {
            let error = Diagnostic::error(
                "image-source",
                format!(
                    "{subject} looks for ImageRepository {name} in {searched}, but it is in {}",
                    listed(&homes)
                ),
            );
            return Some(error.hint(format!(
                "set `imageRepositoryRef.namespace: {}`",
                homes.first()?
            )));
        };
        (searched != policy.namespace && repository["spec"]["accessFrom"].is_null()).then(|| {
            Diagnostic::error(
                "cross-namespace-reference",
                format!("{subject} is denied access to ImageRepository {searched}/{name}"),
            )
            .hint("add `accessFrom.namespaceSelectors` to the ImageRepository")
        })
    }
}
