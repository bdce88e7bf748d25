//! `ignore.labels` and `ignore.annotations`: keys that git sets once and then leaves to others.

use fleetlab_plan::glob;
use fleetlab_plan::spec::{BundleDeploymentOptions, IgnoreOptions};

/// The two maps of keys in an object's metadata.
pub const SORTS: [&str; 2] = ["labels", "annotations"];

/// Keys by which a release knows its objects. No glob covers them.
const BOOKKEEPING: [&str; 3] = [
    "objectset.rio.cattle.io/",
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
];

/// The keys that a bundle ignores.
#[derive(Clone, Copy, Default)]
pub struct Ignored<'a> {
    labels: &'a [String],
    annotations: &'a [String],
}

impl<'a> Ignored<'a> {
    pub fn by(options: &'a BundleDeploymentOptions) -> Self {
        options.ignore.as_ref().map(Self::new).unwrap_or_default()
    }

    fn new(options: &'a IgnoreOptions) -> Self {
        Self {
            labels: &options.labels,
            annotations: &options.annotations,
        }
    }

    pub fn is_empty(self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }

    /// Whether `key` of one of the [`SORTS`] is ignored.
    pub fn covers(self, sort: &str, key: &str) -> bool {
        // In a path's glob `*` stops at a slash, which in a key is a character like any other.
        let flat = |text: &str| text.replace('/', "\0");
        let globs = if sort == "labels" {
            self.labels
        } else {
            self.annotations
        };
        globs
            .iter()
            .any(|pattern| glob::matches(&flat(pattern), &flat(key)))
            && !BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_covers_any_key_of_its_sort_but_those_that_mark_ownership() {
        let options = IgnoreOptions {
            labels: vec!["*".into()],
            ..IgnoreOptions::default()
        };
        let ignored = Ignored::new(&options);
        assert!(ignored.covers("labels", "field.cattle.io/projectId"));
        assert!(!ignored.covers("annotations", "field.cattle.io/projectId"));
        assert!(!ignored.covers("labels", "objectset.rio.cattle.io/hash"));
    }
}
