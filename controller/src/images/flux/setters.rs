//! What a marker such as `apps:web:tag` stands for, and if nothing, why.

use std::collections::BTreeMap;

use fleetlab_manifest::selector::Selector;
use fleetlab_plan::diagnostic::closest;
use fleetlab_plan::{Diagnostic, path};

use super::api::{
    Automation, AutomationSpec, GitRepositorySpec, ImagePolicy, ImagePolicySpec, ImageRef,
};
use super::outcome::Failure;
use super::{Role, Run, Topic};
use crate::images::markers::{Marker, POLICY_KEY, problem};
use crate::runtime::{Key, Kind};

/// Resolves markers for one run of an automation.
pub(super) struct Setters<'a> {
    run: &'a Run<'a, AutomationSpec>,
    url: &'a str,
    selector: Selector,
    /// What the policies in use have selected, by their names.
    pub images: BTreeMap<String, ImageRef>,
    pub problems: Vec<Diagnostic>,
}

impl<'a> Setters<'a> {
    /// For the automation's repository, which is at `url`.
    pub fn new(run: &'a Run<'a, AutomationSpec>, url: &'a str) -> Result<Self, Failure> {
        let selector = selector(run.object)?;
        run.depend_on(Topic::Namespace(
            Role::ImagePolicy,
            run.key.namespace.clone(),
        ));
        let policies = run.flux.policies.in_namespace(&run.key.namespace);
        let selected = policies
            .iter()
            .filter(|policy| selector.matches(&policy.metadata.labels));
        let images = selected
            .filter_map(|policy| {
                Some((
                    policy.metadata.name.clone(),
                    policy.status.own.latest_ref.clone()?,
                ))
            })
            .collect();
        Ok(Self {
            run,
            url,
            selector,
            images,
            problems: Vec::new(),
        })
    }

    /// The value for a marker in a file. If there is none, `problems` says why.
    pub fn resolve(&mut self, file: &str, marker: &Marker) -> Option<String> {
        let (value, complaint) = self.explain(file, &marker.setter);
        let named = format!("marker {{\"{POLICY_KEY}\": {:?}}}", marker.setter);
        self.problems.extend(
            complaint.map(|complaint| problem(file, marker.line, format!("{named} {complaint}"))),
        );
        value
    }

    fn explain(&self, file: &str, setter: &str) -> (Option<String>, Option<String>) {
        let unresolved =
            |why: Option<String>| (None, why.map(|why| format!("updates nothing: {why}")));
        let (namespace, name, suffix) = match setter.split(':').collect::<Vec<_>>()[..] {
            [namespace, name] => (namespace, name, None),
            [namespace, name, suffix @ ("tag" | "name" | "digest")] => {
                (namespace, name, Some(suffix))
            }
            [_, _, suffix] => {
                return unresolved(Some(format!(
                    "the suffix {suffix:?} is unknown; use tag, name or digest"
                )));
            }
            _ => return unresolved(Some(self.lacks_namespace(setter))),
        };
        let Some(image) = self
            .images
            .get(name)
            .filter(|_| namespace == self.run.key.namespace)
        else {
            return unresolved(self.why_absent(file, &Key::new(namespace, name)));
        };
        let value = match suffix {
            None => image.to_string(),
            Some("tag") => image.tag.clone(),
            Some("name") => image.name.clone(),
            Some(_) => image.digest.clone(),
        };
        let complaint = value.is_empty().then(|| {
            format!("writes an empty digest: set digestReflectionPolicy on ImagePolicy {name:?}")
        });
        (Some(value), complaint)
    }

    fn lacks_namespace(&self, name: &str) -> String {
        let place = self.run.whereabouts::<ImagePolicySpec>(name);
        let place = place
            .map(|place| format!("; ImagePolicy {name:?} is in {place}"))
            .unwrap_or_default();
        format!("write it as \"NAMESPACE:POLICY\"{place}")
    }

    /// Nothing if it is no mistake: the policy has yet to run, or another automation serves it.
    fn why_absent(&self, file: &str, key: &Key) -> Option<String> {
        let (name, home) = (&key.name, &self.run.key.namespace);
        let own_only =
            format!("this automation uses only the policies of its own namespace {home:?}");
        let policy = self
            .run
            .check_reach::<ImagePolicySpec>(key)
            .ok()
            .and_then(|()| self.run.read::<ImagePolicySpec>(key));
        let Some(policy) = policy else {
            return Some(self.why_missing(key, &own_only));
        };
        let failing = self.selector.first_failing(&policy.metadata.labels);
        if key.namespace == *home && failing.is_none() {
            let why = match policy.status.common.ready() {
                _ if policy.spec.suspend => "it is suspended",
                ready => &ready?.message,
            };
            return Some(format!("ImagePolicy {name:?} has selected no image: {why}"));
        }
        if self.is_served_by_another(file, &policy) {
            return None;
        }
        Some(match failing.filter(|_| key.namespace == *home) {
            Some(term) => format!(
                "ImagePolicy {name:?} is left out by the policySelector, which wants {term}"
            ),
            None => format!(
                "ImagePolicy {name:?} is in namespace {:?}, and {own_only}; move one of them beside the other",
                key.namespace
            ),
        })
    }

    fn why_missing(&self, Key { namespace, name }: &Key, own_only: &str) -> String {
        let home = &self.run.key.namespace;
        let mut why = if self.run.is_isolated() && namespace != home {
            own_only.to_owned()
        } else {
            format!("there is no ImagePolicy {name:?} in namespace {namespace:?}")
        };
        if self.run.flux.policies.get(&Key::new(home, name)).is_some() {
            why += &format!("; it is in namespace {home:?}, so write \"{home}:{name}\"");
        } else if let Some(place) = self.run.whereabouts::<ImagePolicySpec>(name) {
            why += &format!("; it is in {place}, and {own_only}");
        } else if let Some(similar) = closest(name, self.images.keys().map(String::as_str)) {
            why += &format!("; did you mean \"{home}:{similar}\"?");
        }
        why
    }

    /// Teams that share a repository each see the others' markers.
    fn is_served_by_another(&self, file: &str, policy: &ImagePolicy) -> bool {
        let namespace = &policy.metadata.namespace;
        self.run.depend_on(Topic::Namespace(
            Role::ImageUpdateAutomation,
            namespace.clone(),
        ));
        self.run
            .flux
            .automations
            .in_namespace(namespace)
            .iter()
            .any(|other| {
                let root = path::join("", &other.spec.update.path);
                other.key() != *self.run.key
                    && (root == file || path::strip_folder(file, &root).is_some())
                    && selector(other)
                        .is_ok_and(|selector| selector.matches(&policy.metadata.labels))
                    && self
                        .run
                        .read::<GitRepositorySpec>(&other.spec.source_ref.key(&other.key()))
                        .is_some_and(|source| source.spec.url == self.url)
            })
    }
}

fn selector(automation: &Automation) -> Result<Selector, Failure> {
    let selector = automation
        .spec
        .policy_selector
        .clone()
        .unwrap_or_default()
        .compile();
    selector.map_err(|error| {
        Failure::stalled(
            "InvalidPolicySelector",
            format_args!("failed to parse policy selector: {error}"),
        )
    })
}
