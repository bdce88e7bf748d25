//! Reads `fleet.yaml` and the values files that it names.

use std::sync::{Arc, LazyLock};

use fleetlab_manifest::selector::{is_label_key, is_label_value};
use fleetlab_manifest::yaml::{self, Node};
use serde_json::Value;

use super::Reader;
use crate::decode::{Shape, syntax_error};
use crate::origin::{Layer, Origins, Source};
use crate::spec::{BundleSpec, FleetYaml, HelmOptions};
use crate::{Bundle, Diagnostic, Place, Quirk, names, path, values};

static SHAPE: LazyLock<Shape> =
    LazyLock::new(|| Shape::of::<FleetYaml>().stringifying(is_stringified));

/// Go's YAML library turns bare scalars into strings only where no embedded struct is on the way.
fn is_stringified(path: &[String]) -> bool {
    match path {
        [list, _, field, ..] if list == "targetCustomizations" => {
            field.starts_with("cluster")
                || ["name", "namespaceLabels", "namespaceAnnotations"].contains(&field.as_str())
        }
        [list, ..] => list == "overrideTargets",
        [] => false,
    }
}

impl Reader<'_> {
    /// The bundle's options file, or the defaults if it has none.
    pub(super) fn options(&mut self) -> Result<(FleetYaml, Origins), Diagnostic> {
        let mut origins = Origins {
            folder: self.site.folder.clone(),
            ..Origins::default()
        };
        let name = match self.site.options.as_str() {
            "" => self.repository.options_file(&self.site.folder)?,
            name => Some(name),
        };
        let Some(name) = name else {
            return Ok((FleetYaml::default(), origins));
        };
        let source = self.document(name)?.ok_or_else(|| {
            let file = path::join(&self.site.path, name);
            Diagnostic::error(
                "file-not-found",
                format!("the options file `{file}` does not exist"),
            )
        })?;
        let options = SHAPE.decode(&source.file, &source.node, &mut self.warnings)?;
        origins.options = Some(source);
        Ok((options, origins))
    }

    /// Merges each layer's values files over its inline values.
    pub(super) fn merge_values_files(
        &mut self,
        spec: &mut BundleSpec,
        origins: &mut Origins,
    ) -> Result<(), Diagnostic> {
        let targets = spec.targets.iter_mut().enumerate();
        let targets = targets.map(|(index, target)| (Layer::Target(index), &mut target.options));
        for (layer, options) in [(Layer::Root, &mut spec.options)]
            .into_iter()
            .chain(targets)
        {
            let Some(helm) = options
                .helm
                .as_mut()
                .filter(|helm| !helm.values_files.is_empty())
            else {
                continue;
            };
            if layer == Layer::Root && self.skips_root_files(helm, origins) {
                continue;
            }
            for (index, name) in helm.values_files.iter().enumerate() {
                let source = self.document(name)?.ok_or_else(|| {
                    Diagnostic::error(
                        "file-not-found",
                        format!("the values file `{name}` does not exist"),
                    )
                    .at(origins.near(layer, &["helm", "valuesFiles", &index.to_string()]))
                    .hint("its path is relative to the bundle's folder")
                })?;
                match source.node.to_value() {
                    Value::Object(more) => values::merge(helm.values.to_mut(), &more),
                    Value::Null => {}
                    _ => {
                        let error =
                            Diagnostic::error("wrong-type", "a values file must hold a map");
                        return Err(error.at(Place::line(source.file, source.node.line)));
                    }
                }
                origins.values_files.entry(layer).or_default().push(source);
            }
        }
        Ok(())
    }

    fn skips_root_files(&mut self, helm: &HelmOptions, origins: &Origins) -> bool {
        let skips = helm.chart.is_empty()
            && helm.repo.is_empty()
            && self.profile.has(Quirk::RootValuesFilesNeedChart);
        if skips {
            let message = "these `valuesFiles` are not read, because `helm.chart` is not set";
            let warning = Diagnostic::warning("ignored-option", message)
                .at(origins.near(Layer::Root, &["helm", "valuesFiles"]))
                .hint("add `chart: .`");
            self.warnings
                .push(warning.caused_by(Quirk::RootValuesFilesNeedChart));
        }
        skips
    }

    /// Drops the `dependsOn` entries that name nothing, or fails on them.
    pub(super) fn check_dependencies(
        &mut self,
        spec: &mut BundleSpec,
        origins: &Origins,
    ) -> Result<(), Diagnostic> {
        for (index, entry) in std::mem::take(&mut spec.depends_on).into_iter().enumerate() {
            if !entry.name.is_empty() || entry.selector.is_some() {
                spec.depends_on.push(entry);
                continue;
            }
            let message = format!("dependsOn[{index}]: must specify either 'name' or 'selector'");
            let place = origins.near(Layer::Root, &["dependsOn", &index.to_string()]);
            if self.profile.has(Quirk::EmptyDependencyFails) {
                return Err(Diagnostic::error("empty-dependency", message)
                    .at(place)
                    .hint("give the entry one of them, or remove it")
                    .caused_by(Quirk::EmptyDependencyFails));
            }
            self.warnings.push(
                Diagnostic::warning("empty-dependency", message)
                    .at(place)
                    .hint("it is skipped: remove it"),
            );
        }
        Ok(())
    }

    /// The first document of a file of the bundle, if the file exists.
    fn document(&mut self, name: &str) -> Result<Option<Source>, Diagnostic> {
        let Some(content) = self.repository.open(&self.site.folder, name)? else {
            return Ok(None);
        };
        let file = path::join(&self.site.folder, name);
        // A later document is never read, so it may be broken.
        let mut documents = yaml::parse_nodes(&content).unwrap_or_default().into_iter();
        let node = match documents.next() {
            Some(node) => node,
            None => yaml::parse_node(&content).map_err(|error| syntax_error(&file, &error))?,
        };
        if let Some(later) = documents.find(|later| !later.is_null()) {
            let warning = Diagnostic::warning(
                "later-document",
                "only the first document of this file is read",
            );
            self.warnings.push(
                warning
                    .at(Place::line(&file, later.line))
                    .hint("remove the `---` above this line"),
            );
        }
        overridden_keys(&file, &node, &mut self.warnings);
        Ok(Some(Source {
            file,
            node: Arc::new(node),
        }))
    }
}

/// Warns of each key that a later one in the same map silently replaces with something else.
fn overridden_keys(file: &str, node: &Node, warnings: &mut Vec<Diagnostic>) {
    let mut written = std::collections::BTreeMap::new();
    for (key, value) in node.entries() {
        if let Some((line, earlier)) = written.remove(key.name.as_str())
            && Node::to_value(earlier) != value.to_value()
        {
            let name = &key.name;
            let warning = match key.merged {
                true => Diagnostic::warning(
                    "overridden-key",
                    format!("the `<<` below overrides `{name}`"),
                )
                .hint("move the `<<` to the top of the map"),
                false => Diagnostic::warning(
                    "overridden-key",
                    format!(
                        "`{name}` is set again on line {}, which replaces this whole",
                        key.line
                    ),
                )
                .hint("keep one of the two"),
            };
            warnings.push(warning.at(Place::line(file, line)));
        }
        if !key.merged {
            written.insert(key.name.as_str(), (key.line, value));
            overridden_keys(file, value, warnings);
        }
    }
    node.items()
        .iter()
        .for_each(|item| overridden_keys(file, item, warnings));
}

/// Refuses what the API server would refuse of the Bundle.
pub fn check_storable(bundle: &Bundle) -> Result<(), Diagnostic> {
    let invalid = |layer, path: &[&str], message: String, hint: &str| {
        Err(Diagnostic::error("invalid-value", message)
            .at(bundle.origins.near(layer, path))
            .hint(hint))
    };
    let spelling = "use lower-case letters, digits, `-` and `.`";
    if !names::is_subdomain(&bundle.name) {
        return invalid(
            Layer::Root,
            &["name"],
            format!("`{}` cannot be a bundle's name", bundle.name),
            spelling,
        );
    }
    if let Some((key, value)) = bundle
        .labels
        .iter()
        .find(|(key, value)| !is_label_key(key) || !is_label_value(value))
    {
        let hint = "use at most 63 letters, digits, `-`, `_` and `.`";
        return invalid(
            Layer::Root,
            &["labels", key],
            format!("`{key}: {value}` cannot be a label"),
            hint,
        );
    }
    for (layer, options) in bundle.spec.layers() {
        let name = &options.helm().release_name;
        if !name.is_empty() && !names::is_release_name(name) {
            let hint = format!("{spelling}, at most {} of them", names::MAX_RELEASE_NAME);
            return invalid(
                layer,
                &["helm", "releaseName"],
                format!("`{name}` cannot be a release's name"),
                &hint,
            );
        }
    }
    Ok(())
}
