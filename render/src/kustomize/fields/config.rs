//! The field specs in force: the defaults, `configurations` and `crds`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::{FieldSpec, Gvk, defaults};
use crate::kustomize::order::kind_order;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub name_prefix: Vec<FieldSpec>,
    pub name_suffix: Vec<FieldSpec>,
    pub namespace: Vec<FieldSpec>,
    pub common_labels: Vec<FieldSpec>,
    pub labels: Vec<FieldSpec>,
    pub template_labels: Vec<FieldSpec>,
    pub common_annotations: Vec<FieldSpec>,
    pub var_reference: Vec<FieldSpec>,
    pub images: Vec<FieldSpec>,
    pub replicas: Vec<FieldSpec>,
    pub name_reference: Vec<Reference>,
}

/// A kind, and the fields that name objects of it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub field_specs: Vec<FieldSpec>,
}

impl Reference {
    pub fn gvk(&self) -> Gvk<'_> {
        Gvk {
            group: &self.group,
            version: &self.version,
            kind: &self.kind,
        }
    }
}

/// Adds specs. One is left out if it covers a known spec of the same path, even a narrower one.
pub fn add_specs(known: &mut Vec<FieldSpec>, more: &[FieldSpec]) -> Result<(), String> {
    for spec in more {
        match known
            .iter()
            .find(|known| known.path == spec.path && spec.gvk().covers(known.gvk()))
        {
            Some(known) if known.create != spec.create => {
                return Err(format!(
                    "conflicting field specs: `create` differs for {}",
                    spec.path
                ));
            }
            Some(_) => {}
            None => known.push(spec.clone()),
        }
    }
    Ok(())
}

impl Config {
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Config> = LazyLock::new(defaults::config);
        &BUILT_IN
    }

    fn sections(&mut self) -> [&mut Vec<FieldSpec>; 10] {
        [
            &mut self.name_prefix,
            &mut self.name_suffix,
            &mut self.namespace,
            &mut self.common_labels,
            &mut self.labels,
            &mut self.template_labels,
            &mut self.common_annotations,
            &mut self.var_reference,
            &mut self.images,
            &mut self.replicas,
        ]
    }

    pub fn merge(&mut self, mut other: Self) -> Result<(), String> {
        for (known, more) in self.sections().into_iter().zip(other.sections()) {
            more.sort_by_cached_key(|spec| kind_order(spec.gvk()));
            add_specs(known, more)?;
        }
        for reference in other.name_reference {
            match self
                .name_reference
                .iter_mut()
                .find(|known| known.gvk() == reference.gvk())
            {
                Some(known) => add_specs(&mut known.field_specs, &reference.field_specs)?,
                None => self.name_reference.push(reference),
            }
        }
        // A field that may name several kinds is tried against them in this order.
        self.name_reference
            .sort_by_cached_key(|reference| kind_order(reference.gvk()));
        Ok(())
    }

    /// The specs that a `crds` file marks. It holds OpenAPI schemas by the names of Go types.
    pub fn of_types(types: &Value) -> Result<Self, String> {
        const MOST_FIELDS: usize = 100_000;
        let properties = |name: &str| {
            let entry = types[name]
                .as_object()?
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case("schema"));
            entry?.1["properties"].as_object()
        };
        if types
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, entry)| !entry.is_object())
        {
            return Err(
                "`crds` takes OpenAPI schemas by type name, not CustomResourceDefinitions".into(),
            );
        }
        let mut pending = Vec::new();
        for name in types.as_object().into_iter().flat_map(|types| types.keys()) {
            let has = |field| properties(name).is_some_and(|fields| fields.contains_key(field));
            if has("apiVersion") && has("kind") && has("metadata") {
                pending.push((
                    name.rsplit('.').next().unwrap_or(name),
                    name.as_str(),
                    String::new(),
                ));
            }
        }
        let mut config = Self::default();
        let mut fields = 0;
        while let Some((kind, type_name, prefix)) = pending.pop() {
            for (name, property) in properties(type_name).into_iter().flatten() {
                let path = format!("{prefix}{name}");
                fields += 1 + path.len() / 256;
                if fields > MOST_FIELDS {
                    return Err(format!(
                        "{type_name} has more than the limit of {MOST_FIELDS} fields"
                    ));
                }
                config.add_marked(kind, &path, property);
                pending.extend(
                    property["$ref"]
                        .as_str()
                        .map(|name| (kind, name, path + "/")),
                );
            }
        }
        Ok(config)
    }

    fn add_marked(&mut self, kind: &str, path: &str, property: &Value) {
        let mark = |name: &str| property[format!("x-kubernetes-{name}")].as_str();
        let spec = |path| FieldSpec {
            kind: kind.to_owned(),
            path,
            ..FieldSpec::default()
        };
        for (name, specs) in [
            ("annotation", &mut self.common_annotations),
            ("label-selector", &mut self.common_labels),
            ("identity", &mut self.name_prefix),
        ] {
            specs.extend(mark(name).map(|_| spec(path.to_owned())));
        }
        if let (Some(version), Some(kind)) =
            (mark("object-ref-api-version"), mark("object-ref-kind"))
        {
            let name = mark("object-ref-name-key").unwrap_or("name");
            self.name_reference.push(Reference {
                group: String::new(),
                version: version.to_owned(),
                kind: kind.to_owned(),
                field_specs: vec![spec(format!("{path}/{name}"))],
            });
        }
    }
}
