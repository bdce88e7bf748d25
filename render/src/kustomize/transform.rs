//! The transformers that set one thing in many places: namespace, names, labels and replicas.

use serde::Deserialize;

use super::fields::{self, Config, FieldSpec, add_specs};
use super::kustomization::{Labels, Pairs};
use super::resource::{Resource, refuse_duplicates};
use super::tree::{Tree, Type};

/// Which subjects of role bindings move along with a change of namespace.
#[derive(Clone, Copy, Default)]
pub enum Subjects {
    #[default]
    NamedDefault,
    ServiceAccounts,
    None,
}

#[derive(Default)]
pub struct Namespace<'a> {
    pub name: &'a str,
    pub specs: &'a [FieldSpec],
    pub unset_only: bool,
    pub subjects: Subjects,
}

impl Namespace<'_> {
    pub fn apply(&self, resources: &mut [Resource]) -> Result<(), String> {
        if self.name.is_empty() {
            return Ok(());
        }
        for resource in resources.iter_mut() {
            resource.remember_id();
            self.apply_to(resource)?;
        }
        refuse_duplicates(resources)
    }

    pub fn apply_to(&self, resource: &mut Resource) -> Result<(), String> {
        let blank = Tree::string("");
        let mut edit = |field: &mut Tree| match self.unset_only && !field.text().is_empty() {
            true => Ok(()),
            false => field.set(self.name, Type::String),
        };
        if !resource.cluster_scoped {
            FieldSpec::everywhere("metadata/namespace").visit(resource, Some(&blank), &mut edit)?;
        }
        let is_binding = |kind: &str| matches!(kind, "RoleBinding" | "ClusterRoleBinding");
        if is_binding(resource.kind())
            && let Some(Tree::List(subjects)) = resource.tree.get_mut("subjects")
        {
            for subject in subjects.iter_mut().filter(|subject| self.moves(subject)) {
                edit(
                    subject
                        .map_at(&[])
                        .entry("namespace".into())
                        .or_insert_with(|| blank.clone()),
                )?;
            }
        }
        let is_core = resource.tree["apiVersion"].text() == "v1";
        let specs = self.specs.iter().filter(|spec| match spec.path.as_str() {
            "metadata/namespace" => false,
            "metadata/name" => is_core,
            "subjects/namespace" => !is_binding(&spec.kind),
            _ => true,
        });
        fields::visit(specs, resource, Some(&blank), &mut edit)
    }

    fn moves(&self, subject: &Tree) -> bool {
        match self.subjects {
            Subjects::NamedDefault => subject["name"].text() == "default",
            Subjects::ServiceAccounts => subject["kind"].text() == "ServiceAccount",
            Subjects::None => false,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Affix<'a> {
    Prefix(&'a str),
    Suffix(&'a str),
}

impl Affix<'_> {
    pub fn apply(self, resources: &mut [Resource], specs: &[FieldSpec]) -> Result<(), String> {
        let (prefix, suffix) = match self {
            Self::Prefix("") | Self::Suffix("") => return Ok(()),
            Self::Prefix(prefix) => (prefix, ""),
            Self::Suffix(suffix) => ("", suffix),
        };
        let mut edit =
            |field: &mut Tree| field.set(&[prefix, field.text(), suffix].concat(), Type::Inferred);
        for resource in resources {
            let id = resource.original_id();
            if matches!(
                (id.group, id.kind),
                (_, "CustomResourceDefinition" | "Namespace")
                    | ("apiregistration.k8s.io", "APIService")
            ) {
                continue;
            }
            let gvk = id.into();
            for spec in specs
                .iter()
                .filter(|spec| spec.gvk().covers(gvk))
                .collect::<Vec<_>>()
            {
                if spec.path == "metadata/name" {
                    resource.remember_id();
                    match self {
                        Self::Prefix(prefix) => resource.prefixes.push(prefix.to_owned()),
                        Self::Suffix(suffix) => resource.suffixes.push(suffix.to_owned()),
                    }
                }
                fields::visit([spec], resource, Some(&Tree::string("")), &mut edit)?;
            }
        }
        Ok(())
    }
}

/// Adds labels or annotations to the maps that `specs` name.
pub fn add_pairs(
    resources: &mut [Resource],
    pairs: &Pairs,
    specs: &[FieldSpec],
) -> Result<(), String> {
    if pairs.is_empty() {
        return Ok(());
    }
    let mut edit = |field: &mut Tree| match field {
        Tree::Map(map) => {
            map.extend(
                pairs
                    .iter()
                    .map(|(key, value)| (key.clone(), Tree::string(value))),
            );
            Ok(())
        }
        _ if field.is_null() => Ok(()),
        _ => Err(format!("expected a map, found {}", field.shape())),
    };
    let blank = Tree::empty_map();
    resources
        .iter_mut()
        .try_for_each(|resource| fields::visit(specs, resource, Some(&blank), &mut edit))
}

impl Labels {
    pub fn apply(&self, resources: &mut [Resource], config: &Config) -> Result<(), String> {
        let mut specs = self.fields.clone();
        add_specs(&mut specs, &config.labels)?;
        if self.include_selectors {
            add_specs(&mut specs, &config.common_labels)?;
        } else {
            if self.include_templates {
                add_specs(&mut specs, &config.template_labels)?;
            }
            add_specs(&mut specs, &[FieldSpec::everywhere("metadata/labels")])?;
        }
        add_pairs(resources, &self.pairs, &specs)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Replicas {
    name: String,
    count: i64,
}

impl Replicas {
    pub fn apply(&self, resources: &mut [Resource], specs: &[FieldSpec]) -> Result<(), String> {
        let mut edit = |field: &mut Tree| field.set(&self.count.to_string(), Type::Number);
        let mut found = false;
        for resource in resources {
            for spec in specs {
                if resource
                    .ids()
                    .any(|id| id.name == self.name && spec.gvk().covers(id.into()))
                {
                    found = true;
                    fields::visit([spec], resource, Some(&Tree::string("")), &mut edit)?;
                }
            }
        }
        if !found {
            let kinds: Vec<&str> = specs.iter().map(|spec| spec.kind.as_str()).collect();
            return Err(format!(
                "nothing named `{}` is one of: {}",
                self.name,
                kinds.join(", ")
            ));
        }
        Ok(())
    }
}
