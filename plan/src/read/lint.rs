//! Warnings about options and files that Fleet accepts and then passes over.

use std::collections::BTreeMap;

use fleetlab_manifest::Files;

use super::ChartRef;
use super::repository::{Found, Repository};
use crate::origin::Layer;
use crate::release::{Layout, raw};
use crate::spec::{
    BundleDeploymentOptions, ClusterCriteria, LabelSelector, TargetCustomizationMode,
};
use crate::target::{ROOT_ONLY, has_action};
use crate::{Bundle, Diagnostic, Place, Profile, Quirk, path};

/// What can be told from a bundle's options alone. It needs their origins.
pub fn lint_options(bundle: &Bundle, profile: &Profile) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (layer, options) in bundle.spec.layers() {
        let written = |path: &[&str]| {
            bundle
                .origins
                .option(layer, path)
                .filter(|(_, node)| !node.is_null())
        };
        let ignored = |path: &[&str], why: &str, hint: &str| {
            let message = format!("`{}` {why}", path::dotted(path));
            Some(
                Diagnostic::warning("ignored-option", message)
                    .at(written(path)?.0)
                    .hint(hint),
            )
        };
        for option in ROOT_ONLY.iter().filter(|_| layer != Layer::Root) {
            warnings.extend(ignored(
                option,
                "has no effect in a customization",
                "set it at the root",
            ));
        }
        for option in [
            &["namespaceProject"][..],
            &["ignore", "labels"],
            &["ignore", "annotations"],
        ] {
            let warning = ignored(
                option,
                "is unknown to stock Fleet",
                "remove it, or run fleetlab's controller",
            );
            let warning = warning.filter(|_| profile.includes(Quirk::NoExtensions));
            warnings.extend(warning.map(|warning| warning.caused_by(Quirk::NoExtensions)));
        }
        if options.helm().disable_pre_process {
            let hint = "remove one of the two";
            warnings.extend(ignored(
                &["helm", "templateValues"],
                "has no effect under `disablePreProcess`",
                hint,
            ));
        }
        for option in [
            &["namespace"][..],
            &["defaultNamespace"],
            &["serviceAccount"],
            &["kustomize", "dir"],
            &["helm", "version"],
            &["helm", "chart"],
        ] {
            if written(option)
                .and_then(|(_, node)| node.text())
                .is_some_and(has_action)
            {
                let hint = "only `helm.values` and `helm.templateValues` are; use a customization for each value";
                warnings.extend(ignored(option, "is not templated", hint));
            }
        }
    }
    warnings.extend(shadowed_customizations(bundle));
    warnings
}

fn shadowed_customizations(bundle: &Bundle) -> Vec<Diagnostic> {
    let spec = &bundle.spec;
    let first_match = spec.target_customization_mode == TargetCustomizationMode::FirstMatch;
    let entries = match spec.customizations() {
        0 if spec.target_restrictions.is_empty() => &spec.targets[..],
        count => &spec.targets[..count],
    };
    let warnings = entries.iter().enumerate().filter_map(|(index, entry)| {
        let (name, place) = (&entry.name, bundle.origins.near(Layer::Target(index), &[]));
        if entry.clusters == ClusterCriteria::default() {
            let warning = Diagnostic::warning("customization-without-criteria", format!("the customization `{name}` has no criteria, so it matches no cluster"));
            return Some(warning.at(place).hint("add `clusterSelector`, `clusterGroup` or `clusterName`; `name` selects nothing"));
        }
        let earlier = entries[..index].iter().find(|earlier| covers(&earlier.clusters, &entry.clusters));
        let earlier = &earlier.filter(|_| first_match || spec.target_restrictions.is_empty())?.name;
        let message = format!("the customization `{name}` can never apply: `{earlier}` comes first and matches all of its clusters");
        let hint = "move it up, or set `targetCustomizationMode: AllMatches`";
        Some(Diagnostic::warning("shadowed-customization", message).at(place).hint(hint))
    });
    warnings.collect()
}

/// Whether every cluster that meets `narrow` is sure to meet `wide`.
fn covers(wide: &ClusterCriteria, narrow: &ClusterCriteria) -> bool {
    let implied = |wide: &Option<LabelSelector>, narrow: &Option<LabelSelector>| {
        let (wide, narrow) = (
            wide.clone().unwrap_or_default(),
            narrow.clone().unwrap_or_default(),
        );
        wide.match_labels
            .iter()
            .all(|(key, value)| narrow.match_labels.get(key) == Some(value))
            && wide
                .match_expressions
                .iter()
                .all(|term| narrow.match_expressions.contains(term))
    };
    *wide != ClusterCriteria::default()
        && (wide.cluster_name.is_empty() || wide.cluster_name == narrow.cluster_name)
        && (wide.cluster_group.is_empty() || wide.cluster_group == narrow.cluster_group)
        && implied(&wide.cluster_selector, &narrow.cluster_selector)
        && implied(&wide.cluster_group_selector, &narrow.cluster_group_selector)
}

/// Stock Fleet lets a chart ask its cluster's DNS, which no prediction can.
fn name_lookups(files: &Files, folder: &str) -> impl Iterator<Item = Diagnostic> {
    let templates = files.iter().filter(|(name, _)| name.contains("templates/"));
    templates.filter_map(move |(name, content)| {
        let text = str::from_utf8(content).ok()?;
        let line = text[..text.find("getHostByName")?].matches('\n').count() + 1;
        let message = "`getHostByName` gives an empty string here, and an address on stock Fleet";
        let place = Place {
            file: path::join(folder, name),
            line: Some(line),
        };
        Some(
            Diagnostic::warning("name-lookup", message)
                .at(place)
                .hint("pass the address as a value, or set `helm.disableDNS`"),
        )
    })
}

/// What can be told from how the options and the files fit together.
pub fn lint_files(
    bundle: &Bundle,
    files: &Files,
    repository: &Repository<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    let (origins, root) = (&bundle.origins, &bundle.spec.options);
    if !root.helm().disable_dns {
        warnings.extend(name_lookups(files, &origins.folder));
    }
    let mut deploys_raw_files = false;
    for (layer, own) in bundle.spec.layers() {
        let options = BundleDeploymentOptions {
            helm: own.helm.clone().or(root.helm.clone()),
            kustomize: own.kustomize.clone().or(root.kustomize.clone()),
            ..BundleDeploymentOptions::default()
        };
        let layout = Layout::of(files, &options);
        deploys_raw_files |= layout.is_raw();
        let written = |path: &[&str]| origins.option(layer, path).map(|(place, _)| place);
        let instead = if layout.is_raw() {
            "the bundle's files are deployed as they are"
        } else {
            "it is ignored"
        };

        let helm = own.helm();
        if let Some(place) =
            written(&["helm", "chart"]).filter(|_| layout.chart.is_none() && !helm.chart.is_empty())
        {
            let message = format!(
                "the bundle has no `Chart.yaml` at `{}`, so {instead}",
                ChartRef::of(helm)
            );
            let hint = "a local chart must be an unpacked folder inside the bundle's own";
            warnings.push(
                Diagnostic::warning("chart-not-found", message)
                    .at(place)
                    .hint(hint),
            );
        }
        let dir = own.kustomize_dir();
        let misnamed = ["kustomization.yml", "Kustomization"].map(|name| path::join(dir, name));
        let misnamed = misnamed.iter().find(|file| files.contains_key(*file));
        match (
            &layout.kustomization,
            misnamed,
            written(&["kustomize", "dir"]),
        ) {
            (None, Some(file), _) if layer == Layer::Root || !dir.is_empty() => {
                let warning = Diagnostic::warning(
                    "file-name",
                    format!("Fleet does not run a kustomization of this name, so {instead}"),
                );
                warnings.push(
                    warning
                        .at(Place::file(path::join(&origins.folder, file)))
                        .hint("rename it to `kustomization.yaml`"),
                );
            }
            (None, None, Some(place)) if !dir.is_empty() => {
                let warning = Diagnostic::warning(
                    "kustomization-not-found",
                    format!("`{dir}` has no `kustomization.yaml`, so {instead}"),
                );
                warnings.push(warning.at(place).hint(
                    "`kustomize.dir` is relative to the bundle's folder, and must lie inside it",
                ));
            }
            _ => {}
        }
        for (index, overlay) in own.yaml.iter().flat_map(|yaml| &yaml.overlays).enumerate() {
            let (message, hint) = if !layout.is_raw() {
                (
                    format!("the overlay `{overlay}` has no effect on a chart or kustomization"),
                    "use values or `kustomize.dir`",
                )
            } else if path::below(files, &format!("overlays/{overlay}"))
                .next()
                .is_none()
            {
                (
                    format!("there are no files in `overlays/{overlay}`"),
                    "correct the name, or remove it",
                )
            } else {
                continue;
            };
            let place = written(&["yaml", "overlays", &index.to_string()]);
            warnings.push(
                Diagnostic::warning("ignored-overlay", message)
                    .at(place)
                    .hint(hint),
            );
        }
        for (index, file) in helm.values_files.iter().enumerate() {
            let was_read = origins.values_files.contains_key(&Layer::Root)
                && root
                    .helm()
                    .values_files
                    .iter()
                    .any(|file| path::join("", file) == "values.yaml");
            if path::split(file).1 == "values.yaml"
                && !was_read
                && layout.chart.as_deref() == Some("")
                && matches!(
                    repository.find(&origins.folder, "values.yaml")?,
                    Found::File(_)
                )
            {
                let message = format!(
                    "listing `{file}` leaves the chart's own `values.yaml` out of the bundle, so the chart loses its defaults"
                );
                let place = written(&["helm", "valuesFiles", &index.to_string()]);
                warnings.push(
                    Diagnostic::warning("chart-defaults-lost", message)
                        .at(place)
                        .hint("give the values file another name"),
                );
            }
        }
    }
    if deploys_raw_files {
        let misnamed = raw::own_files(files)
            .filter(|(file, _)| !raw::is_manifest(file) && raw::is_manifest(&file.to_lowercase()));
        warnings.extend(misnamed.map(|(file, _)| {
            Diagnostic::warning(
                "file-name",
                "this file is not deployed, because its extension is not in lower case",
            )
            .at(Place::file(path::join(&origins.folder, file)))
            .hint("rename it")
        }));
    }
    Ok(())
}

pub fn too_large(bundle: &Bundle, size: usize, limit: usize) -> Diagnostic {
    let charts: BTreeMap<String, ChartRef> = (bundle.spec.layers())
        .map(|(_, options)| ChartRef::of(options.helm()))
        .map(|chart| (chart.folder(), chart))
        .collect();
    let mut parts: BTreeMap<String, usize> = BTreeMap::new();
    for file in &bundle.spec.resources {
        let chart = charts
            .iter()
            .find(|(folder, _)| file.name.starts_with(*folder));
        let top = || file.name.split('/').next().unwrap_or_default().to_owned();
        *parts
            .entry(chart.map_or_else(top, |(_, chart)| format!("the chart {chart}")))
            .or_default() += file.content.len();
    }
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    let largest: Vec<_> = parts
        .iter()
        .take(3)
        .map(|(name, size)| format!("{name} ({} KiB)", size >> 10))
        .collect();
    let message = format!(
        "the bundle is {} KiB compressed, and etcd stores {} KiB by default; the largest parts are {}",
        size >> 10,
        limit >> 10,
        largest.join(", ")
    );
    let place = bundle
        .origins
        .options
        .as_ref()
        .map_or(&bundle.origins.folder, |options| &options.file);
    Diagnostic::warning("bundle-too-large", message)
        .at(Place::file(place))
        .hint("list what is not deployed in a `.fleetignore`, or use a HelmOp for a large chart")
}
