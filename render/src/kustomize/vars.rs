//! The deprecated `vars`: `$(NAME)` in chosen fields stands for a field of some object.

use std::collections::BTreeMap;

use fleetlab_manifest::object::split_api_version;
use serde::Deserialize;

use super::fields::{self, FieldSpec};
use super::loader::Context;
use super::replace::FieldPath;
use super::resource::{Id, Resource, or_default};
use super::tree::{Scalar, Tree, Type};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Var {
    name: String,
    objref: ObjectReference,
    fieldref: FieldReference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectReference {
    api_version: String,
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FieldReference {
    field_path: String,
}

/// The field paths of the vars declared so far, by name.
#[derive(Default)]
pub struct Vars(BTreeMap<String, String>);

impl Vars {
    /// Ties a var to its object, which later layers may rename.
    pub fn declare(&mut self, var: &Var, resources: &mut [Resource]) -> Result<(), String> {
        let ObjectReference {
            api_version,
            group,
            version,
            kind,
            name,
            namespace,
        } = &var.objref;
        let (group, version) = match split_api_version(api_version) {
            ("", "") => (group.as_str(), version.as_str()),
            ("", version) => (group.as_str(), version),
            both => both,
        };
        let answers = |id: Id| {
            (id.name, id.kind, id.group, id.version) == (name, kind, group, version)
                && (namespace.is_empty() || id.namespace == or_default(namespace))
        };
        let mut found = resources
            .iter_mut()
            .filter(|resource| resource.ids().any(answers));
        if let Some(resource) = found.next() {
            resource.vars.push(var.name.clone());
        }
        if found.next().is_some() {
            return Err(format!(
                "several objects match var {}: give a namespace",
                var.name
            ));
        }
        self.merge(Self(
            [(var.name.clone(), var.fieldref.field_path.clone())].into(),
        ))
    }

    pub fn merge(&mut self, other: Self) -> Result<(), String> {
        other
            .0
            .into_iter()
            .try_for_each(|(name, path)| match self.0.insert(name.clone(), path) {
                Some(_) => Err(format!("var {name} is declared twice")),
                None => Ok(()),
            })
    }

    pub fn resolve(
        &self,
        resources: &mut [Resource],
        specs: &[FieldSpec],
        context: &Context,
    ) -> Result<(), String> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut values = BTreeMap::new();
        for (name, path) in &self.0 {
            let source = resources
                .iter()
                .find(|resource| resource.vars.contains(name));
            let source =
                source.ok_or_else(|| format!("the `objref` of var {name} matches no object"))?;
            match FieldPath::of_var(path)?.get(&source.tree) {
                Some(Tree::Scalar(scalar)) => drop(values.insert(name.as_str(), scalar.clone())),
                Some(_) => {}
                None => return Err(format!("var {name}: {} has no field {path}", source.id())),
            }
        }
        let substitute = |field: &mut Tree| {
            if let Tree::Scalar(scalar) = field
                && matches!(scalar.kind, Type::String | Type::Inferred)
                && scalar.text.contains('$')
            {
                *field = expand(&scalar.text, &values, context)?;
            }
            Ok(())
        };
        let mut edit = |field: &mut Tree| match field {
            Tree::Scalar(_) => substitute(field),
            Tree::Map(map) => map.values_mut().try_for_each(substitute),
            Tree::List(items) => items.iter_mut().try_for_each(|item| match item {
                Tree::Scalar(Scalar {
                    kind: Type::String, ..
                }) => substitute(item),
                _ => Err("with `vars`, every item here must be a string: quote it".to_owned()),
            }),
        };
        resources
            .iter_mut()
            .try_for_each(|resource| fields::visit(specs, resource, None, &mut edit))
    }
}

/// `$$` is a dollar, and an unknown name stays as it is. A var that stands alone keeps its type.
fn expand(text: &str, values: &BTreeMap<&str, Scalar>, context: &Context) -> Result<Tree, String> {
    let mut expanded = String::new();
    let unclosed = text.rsplit(')').next().map_or(0, str::len);
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let inner = after
            .strip_prefix('(')
            .filter(|inner| inner.len() > unclosed);
        let Some((name, after)) = inner.and_then(|inner| inner.split_once(')')) else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        match values.get(name) {
            Some(Scalar {
                text: value, kind, ..
            }) => {
                context.spend(value.len())?;
                if name.len() + 3 == text.len() && matches!(kind, Type::Number | Type::Boolean) {
                    return Ok(Tree::scalar(value.clone(), *kind));
                }
                expanded.push_str(value);
            }
            None => expanded.extend(["$(", name, ")"]),
        }
        rest = after;
    }
    Ok(Tree::string(&(expanded + rest)))
}
