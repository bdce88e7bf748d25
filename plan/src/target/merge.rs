//! How a customization's options are laid over the root's.

use crate::spec::{BundleDeploymentOptions, HelmOptions, KeyRef, ValuesFrom};
use crate::values;

/// The options that a customization accepts but that only count at the root.
pub const ROOT_ONLY: &[&[&str]] = &[
    &["createNamespace"],
    &["deleteNamespace"],
    &["deleteCRDResources"],
    &["ignore", "conditions"],
    &["helm", "maxHistory"],
    &["helm", "skipSchemaValidation"],
    &["helm", "disableDependencyUpdate"],
];

/// Merges all but the namespace's labels and annotations, whose rule depends on the profile.
pub fn merge(base: &mut BundleDeploymentOptions, over: &BundleDeploymentOptions) {
    replace_unless_empty(&mut base.default_namespace, &over.default_namespace);
    replace_unless_empty(&mut base.namespace, &over.namespace);
    replace_unless_empty(&mut base.service_account, &over.service_account);
    if let Some(helm) = &over.helm {
        merge_helm(base.helm.get_or_insert_default(), helm);
    }
    if let Some(kustomize) = &over.kustomize {
        replace_unless_empty(
            &mut base.kustomize.get_or_insert_default().dir,
            &kustomize.dir,
        );
    }
    if let Some(yaml) = &over.yaml {
        base.yaml
            .get_or_insert_default()
            .overlays
            .extend_from_slice(&yaml.overlays);
    }
    if let Some(diff) = &over.diff {
        let patches = &mut base.diff.get_or_insert_default().compare_patches;
        append_or_replace(patches, &diff.compare_patches, |a, b| {
            (&a.api_version, &a.kind, &a.namespace, &a.name)
                == (&b.api_version, &b.kind, &b.namespace, &b.name)
        });
    }
    if let Some(ignore) = &over.ignore {
        let base = base.ignore.get_or_insert_default();
        append_or_replace(&mut base.labels, &ignore.labels, String::eq);
        append_or_replace(&mut base.annotations, &ignore.annotations, String::eq);
    }
    append_or_replace(
        &mut base.downstream_resources,
        &over.downstream_resources,
        |a, b| a.kind.eq_ignore_ascii_case(&b.kind) && a.name == b.name,
    );
    if over.force_sync_generation > 0 {
        base.force_sync_generation = over.force_sync_generation;
    }
    base.keep_resources |= over.keep_resources;
    if over.correct_drift.is_some() {
        base.correct_drift.clone_from(&over.correct_drift);
    }
    if over.namespace_project.is_some() {
        base.namespace_project.clone_from(&over.namespace_project);
    }
}

fn merge_helm(base: &mut HelmOptions, over: &HelmOptions) {
    replace_unless_empty(&mut base.repo, &over.repo);
    replace_unless_empty(&mut base.chart, &over.chart);
    replace_unless_empty(&mut base.version, &over.version);
    replace_unless_empty(&mut base.release_name, &over.release_name);
    if over.timeout_seconds != 0 {
        base.timeout_seconds = over.timeout_seconds.max(0);
    }
    if !over.values.is_empty() {
        values::merge(base.values.to_mut(), &over.values);
    }
    base.template_values.extend(over.template_values.clone());
    append_or_replace(&mut base.values_from, &over.values_from, |a, b| {
        identity(a).is_some() && identity(a) == identity(b)
    });
    base.force |= over.force;
    base.atomic |= over.atomic;
    base.take_ownership |= over.take_ownership;
    base.disable_pre_process |= over.disable_pre_process;
    base.wait_for_jobs |= over.wait_for_jobs;
    base.disable_dns |= over.disable_dns;
}

fn identity(entry: &ValuesFrom) -> Option<(&'static str, &KeyRef)> {
    let config_map = entry
        .config_map_key_ref
        .as_ref()
        .map(|key| ("ConfigMap", key));
    config_map.or(entry.secret_key_ref.as_ref().map(|key| ("Secret", key)))
}

fn replace_unless_empty(base: &mut String, over: &String) {
    if !over.is_empty() {
        base.clone_from(over);
    }
}

/// Of several equal entries in `over`, the first counts.
fn append_or_replace<T: Clone>(base: &mut Vec<T>, over: &[T], same: impl Fn(&T, &T) -> bool) {
    for (index, entry) in over.iter().enumerate() {
        if over[..index].iter().any(|earlier| same(earlier, entry)) {
            continue;
        }
        match base.iter_mut().rfind(|existing| same(existing, entry)) {
            Some(existing) => existing.clone_from(entry),
            None => base.push(entry.clone()),
        }
    }
}
