//! Follows one kustomization's fields, in Kustomize's fixed order.

use std::borrow::Cow;

use super::builder::{Accumulation, choose_schemas};
use super::decode::{self, Lined};
use super::fields::Config;
use super::kustomization::Kustomization;
use super::loader::{Folder, is_inline, is_within, join, refuse_remote};
use super::origin::Origin;
use super::resource::{Resource, refuse_duplicates};
use super::transform::{Affix, Namespace, add_pairs};
use super::{Outcome, Problem, generate, patch, plugins};

const MOST_NESTED: usize = 64;
/// What following one kustomization costs of the build's bytes, so that a few small files that
/// include each other many times over are refused.
const LAYER_BYTES: usize = 32 << 10;

pub struct Layer<'a> {
    folder: Folder<'a>,
    settings: &'a Kustomization,
    parent: Option<&'a Layer<'a>>,
    /// The way here from the top, if `buildMetadata` is asked for.
    origin: Option<String>,
}

impl<'a> Layer<'a> {
    pub fn top(folder: Folder<'a>, settings: &'a Kustomization) -> Self {
        let origin = (!settings.build_metadata.is_empty()).then(String::new);
        Self {
            folder,
            settings,
            parent: None,
            origin,
        }
    }

    pub fn accumulate(&self, made: &mut Accumulation) -> Outcome {
        let (settings, folder) = (self.settings, &self.folder);
        settings.at(settings.openapi.line, choose_schemas(settings, folder))?;
        settings.each(&settings.resources, |name| self.add_entry(name, made))?;
        let unique = refuse_duplicates(&made.resources);
        unique.map_err(|problem| Problem::from(problem).at(&settings.file, None))?;
        self.configure(made)?;
        self.generate(&mut made.resources)?;
        settings.each(&settings.components, |name| {
            let mut shared = std::mem::take(made);
            self.descend(name, true, &mut shared)?;
            Ok(made.merge(shared)?)
        })?;
        let (resources, config) = made.configured();
        self.transform(resources, config)?;
        self.validate(&made.resources)?;
        settings.each(&settings.vars, |var| {
            Ok(made.vars.declare(var, &mut made.resources)?)
        })
    }

    fn configure(&self, made: &mut Accumulation) -> Outcome {
        let (settings, folder) = (self.settings, &self.folder);
        let mut own = Cow::Borrowed(Config::built_in());
        settings.each(&settings.configurations, |name| {
            let file = folder.read(name)?;
            Ok(own
                .to_mut()
                .merge(decode::strict(&file.settings()?, &file.path)?)?)
        })?;
        made.configure(own)?;
        settings.each(&settings.crds, |name| {
            let types = folder.read(name)?.settings()?.to_value();
            Ok(made.configure(Cow::Owned(Config::of_types(&types)?))?)
        })
    }

    /// Adds the objects of a file, or of a folder's kustomization.
    fn add_entry(&self, name: &str, made: &mut Accumulation) -> Outcome {
        let Some(file) = self.folder.find(name)? else {
            let mut base = Accumulation::default();
            self.descend(name, false, &mut base)?;
            return Ok(made.merge(base)?);
        };
        let origin = self
            .origin
            .as_ref()
            .map(|way| Origin::file(&join(way, name)));
        for mut resource in self.folder.resources(&file)? {
            origin
                .iter()
                .for_each(|origin| origin.mark_source(&mut resource));
            made.resources.push(resource);
        }
        Ok(())
    }

    fn descend(&self, name: &str, is_component: bool, made: &mut Accumulation) -> Outcome {
        if name.is_empty() || name.starts_with('/') {
            return Err(
                format!("`{name}` is not a file, and a folder's path must be relative").into(),
            );
        }
        let folder = Folder {
            path: self.folder.locate(name),
            context: self.folder.context,
        };
        let Some(settings) = Kustomization::find(&folder)? else {
            refuse_remote(name)?;
            let wanted = if is_component {
                "not"
            } else {
                "neither a file nor"
            };
            return Err(format!("`{name}` is {wanted} a folder with a kustomization.yaml").into());
        };
        let ancestors = || std::iter::successors(Some(self), |layer| layer.parent);
        if ancestors().any(|layer| is_within(&layer.folder.path, &folder.path)) {
            return Err(
                format!("cycle detected: `{name}` contains a folder that is being built").into(),
            );
        }
        if ancestors().count() >= MOST_NESTED {
            return Err(
                format!("kustomizations nest deeper than the limit of {MOST_NESTED}").into(),
            );
        }
        folder.context.spend(LAYER_BYTES)?;
        match (is_component, settings.is_component()) {
            (true, false) => return Err(format!("`{name}` needs `kind: Component`").into()),
            (false, true) => return Err(format!("`{name}` belongs under `components`").into()),
            _ => {}
        }
        let origin = self.origin.as_ref().map(|way| join(way, name));
        Layer {
            folder,
            settings: &settings,
            parent: Some(self),
            origin,
        }
        .accumulate(made)
    }

    /// Runs `step` for each plugin that the entries configure, inline or in files and folders.
    fn each_plugin(
        &self,
        entries: &[Lined<String>],
        mut step: impl FnMut(&Resource, Option<Origin>) -> Outcome,
    ) -> Outcome {
        for inline in [true, false] {
            for entry in entries
                .iter()
                .filter(|entry| is_inline(&entry.value) == inline)
            {
                let mut made = Accumulation::default();
                let loaded = match inline {
                    true => self
                        .folder
                        .inline_resources(&entry.value)
                        .map(|found| made.resources = found),
                    false => self.add_entry(&entry.value, &mut made),
                };
                self.settings.at(entry.line, loaded)?;
                for plugin in &made.resources {
                    let path = self
                        .own_origin()
                        .map(|own| Origin::path_of(plugin).unwrap_or(own));
                    let origin = path.map(|path| {
                        Origin::plugin(&path, plugin.kind(), plugin.name(), plugin.namespace())
                    });
                    step(plugin, origin).map_err(|problem| match inline {
                        true => problem.at(&self.settings.file, Some(entry.line)),
                        false => problem.at(&plugin.file, plugin.line),
                    })?;
                }
            }
        }
        Ok(())
    }

    fn own_origin(&self) -> Option<String> {
        Some(join(
            self.origin.as_ref()?,
            self.settings.file.rsplit('/').next()?,
        ))
    }

    /// The origin of what one of this kustomization's own fields does.
    fn field_origin(&self, plugin_kind: &str) -> Option<Origin> {
        Some(Origin::plugin(&self.own_origin()?, plugin_kind, "", ""))
    }

    fn generate(&self, resources: &mut Vec<Resource>) -> Outcome {
        let (settings, folder) = (self.settings, &self.folder);
        let mut absorb = |mut resource, behavior: &str, origin: Option<Origin>| {
            origin
                .iter()
                .for_each(|origin| origin.mark_source(&mut resource));
            generate::absorb(resources, resource, behavior)
        };
        for (kind, entries) in [
            ("ConfigMap", &settings.config_map_generator),
            ("Secret", &settings.secret_generator),
        ] {
            settings.each(entries, |entry| {
                let resource =
                    entry.generate(kind, &settings.generator_options, folder, &settings.file)?;
                absorb(
                    resource,
                    &entry.behavior,
                    self.field_origin(&format!("{kind}Generator")),
                )
            })?;
        }
        self.each_plugin(&settings.generators, |plugin, origin| {
            let (resource, behavior) = plugins::generate(plugin, folder)?;
            absorb(resource, &behavior, origin)
        })
    }

    fn transform(&self, resources: &mut Vec<Resource>, config: &Config) -> Outcome {
        let (settings, folder) = (self.settings, &self.folder);
        let mut run = |kind: &str, line, step: &dyn Fn(&mut Vec<Resource>) -> Outcome| {
            settings.at(line, step(resources))?;
            self.field_origin(kind)
                .iter()
                .for_each(|origin| origin.mark_transformed(resources));
            Ok::<(), Problem>(())
        };
        if let [first, ..] = &settings.patches_strategic_merge[..] {
            run("PatchStrategicMergeTransformer", first.line, &|resources| {
                let mut count = 0;
                settings.each(&settings.patches_strategic_merge, |entry| {
                    patch::apply_strategic(entry, resources, folder).map(|patches| count += patches)
                })?;
                if count == 0 {
                    Err("the patch is empty".into())
                } else {
                    Ok(())
                }
            })?;
        }
        for Lined { line, value } in &settings.patches {
            run("PatchTransformer", *line, &|resources| {
                value.apply(resources, folder)
            })?;
        }
        if let Some(Lined { line, value }) = given(&settings.namespace) {
            let namespace = Namespace {
                name: value,
                specs: &config.namespace,
                ..Namespace::default()
            };
            run("NamespaceTransformer", *line, &|resources| {
                Ok(namespace.apply(resources)?)
            })?;
        }
        if let Some(Lined { line, value }) = given(&settings.name_prefix) {
            let specs = &config.name_prefix;
            run("PrefixTransformer", *line, &|resources| {
                Ok(Affix::Prefix(value).apply(resources, specs)?)
            })?;
        }
        if let Some(Lined { line, value }) = given(&settings.name_suffix) {
            let specs = &config.name_suffix;
            run("SuffixTransformer", *line, &|resources| {
                Ok(Affix::Suffix(value).apply(resources, specs)?)
            })?;
        }
        for Lined { line, value } in &settings.labels {
            run("LabelTransformer", *line, &|resources| {
                Ok(value.apply(resources, config)?)
            })?;
        }
        let Lined { line, value } = &settings.common_labels;
        if !value.is_empty() || !settings.labels.is_empty() {
            let specs = &config.common_labels;
            run("LabelTransformer", *line, &|resources| {
                Ok(add_pairs(resources, value, specs)?)
            })?;
        }
        let Lined { line, value } = &settings.common_annotations;
        if !value.is_empty() {
            let specs = &config.common_annotations;
            run("AnnotationsTransformer", *line, &|resources| {
                Ok(add_pairs(resources, value, specs)?)
            })?;
        }
        for Lined { line, value } in &settings.patches_json6902 {
            run("PatchJson6902Transformer", *line, &|resources| {
                value.apply_json6902(resources, folder)
            })?;
        }
        for Lined { line, value } in &settings.replicas {
            let specs = &config.replicas;
            run("ReplicaCountTransformer", *line, &|resources| {
                Ok(value.apply(resources, specs)?)
            })?;
        }
        for Lined { line, value } in &settings.images {
            run("ImageTagTransformer", *line, &|resources| {
                Ok(value.apply(resources, &config.images)?)
            })?;
        }
        if let [first, ..] = &settings.replacements[..] {
            run("ReplacementTransformer", first.line, &|resources| {
                settings.each(&settings.replacements, |entry| {
                    entry.apply(resources, folder)
                })
            })?;
        }
        self.each_plugin(&settings.transformers, |plugin, origin| {
            plugins::transform(plugin, resources, folder)?;
            origin
                .iter()
                .for_each(|origin| origin.mark_transformed(resources));
            Ok(())
        })
    }

    /// A validator is a transformer that must change nothing.
    fn validate(&self, resources: &[Resource]) -> Outcome {
        self.each_plugin(&self.settings.validators, |plugin, _| {
            let mut copies = resources.to_vec();
            plugins::transform(plugin, &mut copies, &self.folder)?;
            let unchanged = copies
                .iter()
                .map(|copy| &copy.tree)
                .eq(resources.iter().map(|old| &old.tree));
            if unchanged {
                Ok(())
            } else {
                Err("a validator must not change the objects".into())
            }
        })
    }
}

fn given(setting: &Lined<String>) -> Option<&Lined<String>> {
    Some(setting).filter(|setting| !setting.value.is_empty())
}
