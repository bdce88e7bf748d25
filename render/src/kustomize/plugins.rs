//! Entries of `generators`, `transformers` and `validators`: the built-in ones, configured as objects.

use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::{FieldSpec, first_name};
use super::generate::{self, Generator, GeneratorOptions};
use super::images::Image;
use super::kustomization::Pairs;
use super::loader::Folder;
use super::patch::{self, Patch};
use super::replace::{FieldPath, Replacement};
use super::resource::Resource;
use super::select::Target;
use super::transform::{Affix, Namespace, Replicas, Subjects, add_pairs};
use super::tree::{Tree, Type};
use super::{Outcome, decode};

/// The settings of all transformers. Each reads its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    field_specs: Option<Vec<FieldSpec>>,
    labels: Pairs,
    annotations: Pairs,
    prefix: String,
    suffix: String,
    unset_only: bool,
    set_role_binding_subjects: String,
    image_tag: Image,
    replica: Replicas,
    replacements: Vec<Replacement>,
    paths: Vec<String>,
    patches: String,
    json_op: String,
    value: String,
    targets: Vec<ValueTarget>,
    target_file_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ValueTarget {
    selector: Target,
    field_path: String,
    file_path_position: usize,
}

fn settings(plugin: &Resource) -> Outcome<Value> {
    if plugin.tree["apiVersion"].text() != "builtin"
        || plugin.kind() == "HelmChartInflationGenerator"
    {
        let kind = plugin.kind();
        return Err(format!("the plugin {kind} runs a program, which is refused").into());
    }
    Ok(plugin.tree.clone().into_value(true)?)
}

/// The generated object, and its `behavior`.
pub fn generate(plugin: &Resource, folder: &Folder) -> Outcome<(Resource, String)> {
    let settings = settings(plugin)?;
    let kind = match plugin.kind() {
        "ConfigMapGenerator" => "ConfigMap",
        "SecretGenerator" => "Secret",
        "IAMPolicyGenerator" => return Ok((service_account(plugin, folder)?, String::new())),
        other => return Err(format!("there is no built-in generator {other}").into()),
    };
    let mut generator: Generator = decode::generated(&settings)?;
    for (field, default) in [
        (&mut generator.name, plugin.name()),
        (&mut generator.namespace, plugin.namespace()),
    ] {
        if field.is_empty() {
            default.clone_into(field);
        }
    }
    let resource = generator.generate(kind, &GeneratorOptions::default(), folder, &plugin.file)?;
    Ok((resource, generator.behavior))
}

fn service_account(plugin: &Resource, folder: &Folder) -> Outcome<Resource> {
    let settings = &plugin.tree;
    if settings["cloud"].text() != "gke" {
        return Err("`cloud` must be gke".into());
    }
    let (local, google) = (&settings["kubernetesService"], &settings["serviceAccount"]);
    let (name, project) = (google["name"].text(), google["projectId"].text());
    let mut object = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {
        "name": local["name"].text(),
        "annotations": {"iam.gke.io/gcp-service-account": format!("{name}@{project}.iam.gserviceaccount.com")},
    }});
    if !local["namespace"].text().is_empty() {
        object["metadata"]["namespace"] = local["namespace"].text().into();
    }
    Ok(Resource::new(
        object.into(),
        &folder.context.kinds,
        plugin.file.clone(),
        plugin.line,
    ))
}

pub fn transform(plugin: &Resource, resources: &mut Vec<Resource>, folder: &Folder) -> Outcome {
    let written = settings(plugin)?;
    let settings: Settings = decode::generated(&written)?;
    let specs = settings.field_specs.as_deref().unwrap_or_default();
    match plugin.kind() {
        "LabelTransformer" => add_pairs(resources, &settings.labels, specs)?,
        "AnnotationsTransformer" => add_pairs(resources, &settings.annotations, specs)?,
        kind @ ("PrefixTransformer" | "SuffixTransformer" | "PrefixSuffixTransformer") => {
            let specs = settings
                .field_specs
                .as_deref()
                .ok_or("`fieldSpecs` is missing")?;
            if kind.contains("Prefix") {
                Affix::Prefix(&settings.prefix).apply(resources, specs)?;
            }
            if kind.contains("Suffix") {
                Affix::Suffix(&settings.suffix).apply(resources, specs)?;
            }
        }
        "NamespaceTransformer" => {
            let (name, unset_only) = (plugin.namespace(), settings.unset_only);
            Namespace {
                name,
                specs,
                unset_only,
                subjects: settings.subjects()?,
            }
            .apply(resources)?;
        }
        "ImageTagTransformer" => settings.image_tag.apply(resources, specs)?,
        "ReplicaCountTransformer" => settings.replica.apply(resources, specs)?,
        "ReplacementTransformer" => {
            settings
                .replacements
                .iter()
                .try_for_each(|entry| entry.apply(resources, folder))?;
        }
        "PatchTransformer" => decode::generated::<Patch>(&written)?.apply(resources, folder)?,
        "PatchJson6902Transformer" => {
            let patch = Patch {
                patch: settings.json_op,
                ..decode::generated(&written)?
            };
            patch.apply_json6902(resources, folder)?;
        }
        "PatchStrategicMergeTransformer" => {
            let entries = settings
                .paths
                .iter()
                .chain([&settings.patches])
                .filter(|entry| !entry.is_empty());
            let counts = entries.map(|entry| patch::apply_strategic(entry, resources, folder));
            if counts.sum::<Outcome<usize>>()? == 0 {
                return Err("the patch is empty".into());
            }
        }
        "HashTransformer" => generate::add_hashes(resources)?,
        "ValueAddTransformer" => settings.add_value(resources, folder)?,
        other => return Err(format!("there is no built-in transformer {other}").into()),
    }
    Ok(())
}

impl Settings {
    fn subjects(&self) -> Outcome<Subjects> {
        match self.set_role_binding_subjects.as_str() {
            "" | "defaultOnly" => Ok(Subjects::NamedDefault),
            "allServiceAccounts" => Ok(Subjects::ServiceAccounts),
            "none" => Ok(Subjects::None),
            _ => Err(
                "`setRoleBindingSubjects` must be defaultOnly, allServiceAccounts or none".into(),
            ),
        }
    }

    fn add_value(mut self, resources: &mut [Resource], folder: &Folder) -> Outcome {
        if !self.target_file_path.is_empty() {
            let file = folder.read(&self.target_file_path)?;
            self.targets
                .extend(decode::lenient::<Self>(&file.settings()?, &file.path)?.targets);
        }
        if self.targets.is_empty()
            || self
                .targets
                .iter()
                .any(|target| target.field_path.is_empty())
        {
            return Err("there must be `targets`, each with a `fieldPath`".into());
        }
        let value = match self.value.trim() {
            "" => folder.path.rsplit('/').next().unwrap_or_default(),
            value => value,
        };
        for target in &self.targets {
            let matcher = target.selector.compile()?;
            for resource in resources
                .iter_mut()
                .filter(|resource| matcher.matches(resource))
            {
                target.add(value, resource)?;
            }
        }
        Ok(())
    }
}

impl ValueTarget {
    /// Sets the field, or with a position makes the value one more folder in the field's path.
    fn add(&self, value: &str, resource: &mut Resource) -> Result<(), String> {
        if self.field_path == "metadata/namespace" {
            return Namespace {
                name: value,
                ..Namespace::default()
            }
            .apply_to(resource);
        }
        let first = first_name(&self.field_path, '/');
        let names = std::iter::successors(Some(first), |(_, rest)| Some(first_name((*rest)?, '/')));
        let path = FieldPath::new(names.map(|(name, _)| name.into_owned()).collect())?;
        let mut edit = |field: &mut Tree| {
            let Some(position) = self.file_path_position.checked_sub(1) else {
                return field.set(value, Type::Inferred);
            };
            let root = if field.text().starts_with('/') {
                "/"
            } else {
                ""
            };
            let mut parts: Vec<&str> = field
                .text()
                .split('/')
                .filter(|part| !part.is_empty())
                .collect();
            parts.insert(position.min(parts.len()), value);
            field.set(&format!("{root}{}", parts.join("/")), Type::Inferred)
        };
        path.edit(&mut resource.tree, Some(&Tree::inferred("")), &mut edit)
            .map(drop)
    }
}
