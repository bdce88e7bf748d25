//! Why a cluster gets a bundle or does not, and where each option and value came from.

use std::fmt;

use serde_json::Value;

use crate::origin::Layer;
use crate::spec::{BundleDeploymentOptions, Labels};
use crate::target::{Choice, Selection, has_action, visible_labels};
use crate::{Bundle, Cluster, Place, Profile, Quirk, values};

/// What became of one of a bundle's `targets` for a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It selects the cluster.
    Selects,
    /// It is a customization, and its options are used.
    Applies,
    /// It matches and has `doNotDeploy`.
    Excludes,
    /// It matches, but this earlier entry counts instead.
    Shadowed(usize),
    /// It matches, but the cluster does not get the bundle.
    Moot,
    /// It does not match, for this reason.
    Misses(String),
}

/// One place that sets an option or value.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// Where it is written, if that is known.
    pub place: Option<Place>,
    /// The part of the bundle that it is in, in words.
    pub part: String,
    /// What is written there, before templating.
    pub value: Value,
    /// The quirk that changes what becomes of it.
    pub quirk: Option<Quirk>,
}

/// A bundle as one cluster sees it. Asking records no quirk as consulted.
#[derive(Debug)]
pub struct Explanation<'a> {
    bundle: &'a Bundle,
    cluster: &'a Cluster,
    profile: &'a Profile,
    selection: Option<Selection>,
    choice: Choice,
}

impl<'a> Explanation<'a> {
    /// A bundle with an invalid selector selects nothing.
    pub fn new(bundle: &'a Bundle, cluster: &'a Cluster, profile: &'a Profile) -> Self {
        let selection = Selection::new(bundle).ok();
        let choice = selection
            .as_ref()
            .map_or(Choice::Unselected, |selection| selection.choose(cluster));
        Self {
            bundle,
            cluster,
            profile,
            selection,
            choice,
        }
    }

    /// Whether the cluster gets the bundle.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// What became of each of the bundle's `targets`.
    pub fn verdicts(&self) -> Vec<Verdict> {
        let Some(selection) = &self.selection else {
            return Vec::new();
        };
        let selecting = selection.selecting(self.cluster);
        let is_customization = |index| index < self.bundle.spec.customizations();
        let verdicts = (0..self.bundle.spec.targets.len()).map(|index| {
            match (
                selection.matcher(index).objection(self.cluster),
                &self.choice,
                selecting,
            ) {
                (Some(reason), ..) => Verdict::Misses(reason),
                (_, Choice::Excluded(by), _) if *by == index => Verdict::Excludes,
                (_, _, Some(first)) if first == index => Verdict::Selects,
                (_, _, Some(first)) if !is_customization(index) => Verdict::Shadowed(first),
                (_, Choice::Deployed(applied), _) if applied.contains(&index) => Verdict::Applies,
                (_, Choice::Deployed(applied), _) => Verdict::Shadowed(applied[0]),
                _ => Verdict::Moot,
            }
        });
        verdicts.collect()
    }

    /// Where a label of the release namespace is set, the place that counts first.
    pub fn namespace_label(&self, key: &str) -> Vec<Origin> {
        self.namespace_key("namespaceLabels", key, |options| &options.namespace_labels)
    }

    /// Where an annotation of the release namespace is set, the place that counts first.
    pub fn namespace_annotation(&self, key: &str) -> Vec<Origin> {
        self.namespace_key("namespaceAnnotations", key, |options| {
            &options.namespace_annotations
        })
    }

    /// Where a Helm value is set in the bundle, the place that counts first.
    pub fn value(&self, path: &[&str]) -> Vec<Origin> {
        let origins = &self.bundle.origins;
        let mut found = Vec::new();
        for layer in self.layers() {
            let templates = &self.bundle.spec.layer(layer).helm().template_values;
            if let Some((key, text)) = path.first().and_then(|key| templates.get_key_value(*key)) {
                let place = origins
                    .option(layer, &["helm", "templateValues", key])
                    .map(|found| found.0);
                let quirk = self.untemplated_values();
                found.push(Origin {
                    quirk,
                    ..self.origin(layer, place, text.as_str().into())
                });
            }
        }
        for layer in self.layers() {
            let mut places: Vec<_> = origins
                .values(layer, path)
                .into_iter()
                .map(|(place, value)| (Some(place), value))
                .collect();
            if places.is_empty() {
                let merged = values::get(&self.bundle.spec.layer(layer).helm().values, path);
                places.extend(merged.map(|value| (None, value.clone())));
            }
            found.extend(places.into_iter().map(|(place, value)| {
                Origin {
                    quirk: self
                        .untemplated_values()
                        .filter(|_| values::any_text(&value, &has_action)),
                    ..self.origin(layer, place, value)
                }
            }));
        }
        found
    }

    /// Where any other option is set, the place that counts first.
    pub fn option(&self, path: &[&str]) -> Vec<Origin> {
        let root_only = crate::target::ROOT_ONLY
            .iter()
            .any(|option| path.starts_with(option));
        let layers = self
            .layers()
            .filter(|layer| *layer == Layer::Root || !root_only);
        let found = layers.filter_map(|layer| {
            let options = serde_json::to_value(self.bundle.spec.layer(layer)).ok()?;
            let value = values::get(options.as_object()?, path)?.clone();
            match self.bundle.origins.option(layer, path) {
                Some((place, node)) if node.text().is_none() || node.to_value() == value => {
                    Some(self.origin(layer, Some(place), value))
                }
                // Inherited from the root, which tells of it.
                _ if layer != Layer::Root && self.bundle.origins.options.is_some() => None,
                _ if self
                    .bundle
                    .labels
                    .contains_key(crate::spec::label::REPO_NAME) =>
                {
                    (layer == Layer::Root).then(|| Origin {
                        place: None,
                        part: "the GitRepo".into(),
                        value,
                        quirk: None,
                    })
                }
                _ => Some(self.origin(layer, None, value)),
            }
        });
        found.collect()
    }

    fn namespace_key(
        &self,
        option: &str,
        key: &str,
        map: fn(&BundleDeploymentOptions) -> &Labels,
    ) -> Vec<Origin> {
        let spec = &self.bundle.spec;
        let applied: Vec<Layer> = self.layers().collect();
        let leaks = self.profile.includes(Quirk::NamespaceMetadataLeaks);
        let root_only = !leaks && self.profile.includes(Quirk::NamespaceMetadataRootOnly);
        let mut layers = applied.clone();
        if leaks {
            layers = spec.layers().map(|(layer, _)| layer).collect();
            layers.reverse();
        } else if root_only {
            layers.rotate_right(1);
        }
        let found = layers.into_iter().filter_map(|layer| {
            let text = map(spec.layer(layer)).get(key)?;
            let place = self
                .bundle
                .origins
                .option(layer, &[option, key])
                .map(|found| found.0);
            let quirk = if !applied.contains(&layer) {
                Some(Quirk::NamespaceMetadataLeaks)
            } else if root_only && layer != Layer::Root {
                Some(Quirk::NamespaceMetadataRootOnly)
            } else {
                Some(Quirk::NamespaceMetadataNotTemplated)
                    .filter(|quirk| has_action(text) && self.profile.includes(*quirk))
            };
            Some(Origin {
                quirk,
                ..self.origin(layer, place, text.as_str().into())
            })
        });
        found.collect()
    }

    /// The quirk that keeps templates in this cluster's values from being run.
    pub fn untemplated_values(&self) -> Option<Quirk> {
        let unlabelled = visible_labels(self.cluster).next().is_none();
        let quirks = [
            Some(Quirk::ValuesNotTemplated),
            unlabelled.then_some(Quirk::NoTemplatingWithoutLabels),
        ];
        quirks
            .into_iter()
            .flatten()
            .find(|quirk| self.profile.includes(*quirk))
    }

    /// The layers that are merged, the one that wins first.
    fn layers(&self) -> impl Iterator<Item = Layer> {
        let applied = match &self.choice {
            Choice::Deployed(applied) => &applied[..],
            Choice::Unselected | Choice::Excluded(_) => &[],
        };
        Layer::by_precedence(applied)
    }

    fn origin(&self, layer: Layer, place: Option<Place>, value: Value) -> Origin {
        let cluster = &self.cluster.name;
        let part = match (layer, &self.selection) {
            (Layer::Target(index), Some(selection))
                if !self.layers().any(|applied| applied == layer) =>
            {
                match selection.matcher(index).matches(self.cluster) {
                    true => format!("a customization that is shadowed for {cluster}"),
                    false => format!("a customization that does not match {cluster}"),
                }
            }
            (Layer::Target(index), _) => {
                format!("the customization {}", self.bundle.spec.targets[index].name)
            }
            (Layer::Root, _) => "the bundle's root".to_owned(),
        };
        Origin {
            place,
            part,
            value,
            quirk: None,
        }
    }
}

/// As `shop/fleet.yaml:5, a customization that does not match dev (quirk namespace-metadata-leaks)`.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}, ")?;
        }
        f.write_str(&self.part)?;
        self.quirk
            .map_or(Ok(()), |quirk| write!(f, " (quirk {quirk})"))
    }
}
