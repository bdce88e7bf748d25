//! Which objects the entries of `diff.comparePatches` are about.

use std::collections::BTreeSet;

use fleetlab_manifest::go_regex;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_plan::Diagnostic;
use fleetlab_plan::spec::ComparePatch;

use crate::preview::fleet::Planned;

/// A warning for each entry that is in force somewhere and matches nowhere. `in_force` has each
/// deployment's entries, with whether they match there.
pub fn unmatched<'a>(
    planned: &Planned,
    in_force: impl Iterator<Item = &'a (ComparePatch, bool)> + Clone,
) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for (layer, options) in planned.bundle.spec.layers() {
        for (index, patch) in options
            .diff
            .iter()
            .flat_map(|diff| &diff.compare_patches)
            .enumerate()
        {
            let outcomes: BTreeSet<bool> = in_force
                .clone()
                .filter(|(used, _)| used == patch)
                .map(|(_, matches)| *matches)
                .collect();
            if outcomes == BTreeSet::from([false]) {
                let ComparePatch {
                    api_version,
                    kind,
                    namespace,
                    name,
                    ..
                } = patch;
                let subject = [
                    api_version,
                    kind,
                    &fleetlab_plan::path::join(namespace, name),
                ]
                .map(String::as_str)
                .join(" ");
                let warning = Diagnostic::warning(
                    "unmatched-compare-patch",
                    format!(
                        "this `comparePatches` entry matches no object of the bundle: {}",
                        subject.trim()
                    ),
                );
                let place = planned
                    .bundle
                    .origins
                    .near(layer, &["diff", "comparePatches", &index.to_string()]);
                findings.push(warning.at(place).hint("`operations` need the `apiVersion`, `kind`, `namespace` and `name` to be exact"));
            }
        }
    }
    findings
}

/// Whether an entry is about this object.
pub fn applies(patch: &ComparePatch, id: &ObjectId, api_version: &str) -> bool {
    let covers = |pattern: &str, name: &str| pattern.is_empty() || pattern == name;
    let loosely = !patch.json_pointers.is_empty()
        && covers(&patch.namespace, &id.namespace)
        && covers(&patch.name, &id.name);
    let named = patch.name == id.name
        || ignores(patch)
            && go_regex::compile(&patch.name).is_ok_and(|name| name.is_match(&id.name));
    let exactly = patch.api_version == api_version && patch.namespace == id.namespace && named;
    patch.kind == id.kind
        && object::split_api_version(&patch.api_version).0 == id.group
        && (loosely || exactly)
}

/// Whether an entry ignores its objects whole.
pub fn ignores(patch: &ComparePatch) -> bool {
    patch
        .operations
        .iter()
        .any(|operation| operation.op == "ignore")
}
