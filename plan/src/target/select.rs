//! Which of a bundle's targets count for a cluster.

use crate::cluster::Matcher;
use crate::origin::Layer;
use crate::spec::TargetCustomizationMode;
use crate::{Bundle, Cluster, Diagnostic};

/// What a bundle's targets say about a cluster. Numbers are indices into `targets`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// No target selects it.
    Unselected,
    /// This entry has `doNotDeploy`.
    Excluded(usize),
    /// It is deployed to, with the options of these entries over the root's.
    Deployed(Vec<usize>),
}

/// A bundle's targets, compiled.
#[derive(Clone, Debug)]
pub struct Selection {
    entries: Vec<Entry>,
    customizations: usize,
    restrictions: Vec<Matcher>,
    mode: TargetCustomizationMode,
}

#[derive(Clone, Debug)]
struct Entry {
    matcher: Matcher,
    excludes: bool,
}

impl Selection {
    /// Fails if a selector is invalid.
    pub fn new(bundle: &Bundle) -> Result<Self, Diagnostic> {
        let spec = &bundle.spec;
        let entries = spec.targets.iter().enumerate().map(|(index, target)| {
            let place = || {
                bundle
                    .origins
                    .near(Layer::Target(index), &["clusterSelector"])
            };
            let matcher = Matcher::new(&target.clusters).map_err(|error| error.at(place()))?;
            Ok(Entry {
                matcher,
                excludes: target.do_not_deploy,
            })
        });
        let restrictions = spec
            .target_restrictions
            .iter()
            .map(|target| Matcher::new(&target.clusters));
        Ok(Self {
            entries: entries.collect::<Result<_, Diagnostic>>()?,
            customizations: spec.customizations(),
            restrictions: restrictions.collect::<Result<_, _>>()?,
            mode: spec.target_customization_mode,
        })
    }

    /// The criteria of one of the bundle's `targets`.
    pub fn matcher(&self, index: usize) -> &Matcher {
        &self.entries[index].matcher
    }

    /// The first target that selects the cluster, within the restrictions.
    pub fn selecting(&self, cluster: &Cluster) -> Option<usize> {
        (self.customizations..self.entries.len()).find(|&index| {
            cluster.groups_or_blank().iter().any(|group| {
                let holds = |matcher: &Matcher| matcher.matches_through(cluster, group);
                holds(self.matcher(index))
                    && (self.restrictions.is_empty() || self.restrictions.iter().any(holds))
            })
        })
    }

    /// Whether the cluster gets the bundle, and with which options.
    pub fn choose(&self, cluster: &Cluster) -> Choice {
        let Some(selecting) = self.selecting(cluster) else {
            return Choice::Unselected;
        };
        let mut matching =
            (0..self.customizations).filter(|&index| self.matcher(index).matches(cluster));
        let applied: Vec<usize> = match self.mode {
            TargetCustomizationMode::FirstMatch => vec![matching.next().unwrap_or(selecting)],
            TargetCustomizationMode::AllMatches => {
                [selecting].into_iter().chain(matching).collect()
            }
        };
        let mut counting = [selecting].into_iter().chain(applied.iter().copied());
        match counting.find(|&index| self.entries[index].excludes) {
            Some(index) => Choice::Excluded(index),
            None => Choice::Deployed(applied),
        }
    }
}
