//! What Fleet does to every object before Helm applies it.

use std::sync::Arc;

use fleetlab_manifest::{object, schema};
use fleetlab_render::helm::{self, Document, Hook};
use serde_json::Value;

use super::{Facts, Need, Object, Request, SET_HASH, SET_ID, Stop, set_hash, set_id};
use crate::{Diagnostic, Place};

impl Object {
    /// Where it is written, unless that is in a chart that was fetched.
    pub fn place(&self) -> Option<Place> {
        (!self.source.starts_with(".chart/")).then(|| Place {
            file: self.source.to_string(),
            line: self.line,
        })
    }

    fn title(&self) -> String {
        format!(
            "{} {:?}",
            object::kind(&self.value),
            object::name(&self.value)
        )
    }
}

/// Adds Fleet's metadata and namespace, sets the hooks apart, and sorts both for installing.
pub fn finish(
    mut objects: Vec<Object>,
    crds: &[Object],
    request: &Request<'_>,
    facts: &Facts,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(Vec<Object>, Vec<Hook>), Stop> {
    let options = request.options;
    let id = request.owned.then(|| set_id(request.bundle));
    let owner = id.as_deref().map(|id| (id, set_hash(id)));
    for object in &mut objects {
        if object::kind(&object.value).is_empty() {
            let error = Diagnostic::error(
                "not-a-manifest",
                format!("`{}` yields an object with no `kind`", object.source),
            );
            return Err(error.at(object.place()).into());
        }
        for sort in ["labels", "annotations"] {
            warnings.extend(keep_only_strings(object, sort));
        }
        if let Some((id, hash)) = &owner {
            let value = Arc::make_mut(&mut object.value);
            object::set_annotation(value, SET_ID, id);
            object::set_label(value, SET_HASH, hash);
        }
        if object::kind(&object.value) == "CustomResourceDefinition"
            && !options.delete_crd_resources
        {
            object::set_annotation(
                Arc::make_mut(&mut object.value),
                "helm.sh/resource-policy",
                "keep",
            );
        }
        if !options.namespace.is_empty() {
            require_namespaced(object, crds, facts)?;
            if object::namespace(&object.value) != options.namespace {
                object::set_namespace(Arc::make_mut(&mut object.value), &options.namespace);
            }
        }
    }
    let hooks = objects.extract_if(.., |object| {
        object::annotation(&object.value, "helm.sh/hook").is_some()
    });
    let hooks =
        hooks.map(|hook| Document::from_object(&hook.source, Arc::unwrap_or_clone(hook.value)));
    let hooks = helm::sort(hooks).hooks;
    objects.sort_by(|a, b| {
        helm::install_rank(object::kind(&a.value)).cmp(&helm::install_rank(object::kind(&b.value)))
    });
    Ok((objects, hooks))
}

/// Fleet reads these maps as strings: a null becomes empty, and anything else loses the whole map.
fn keep_only_strings(object: &mut Object, sort: &str) -> Option<Diagnostic> {
    let map = object.value["metadata"].get(sort)?;
    if map
        .as_object()
        .is_some_and(|map| map.values().all(Value::is_string))
    {
        return None;
    }
    let odd = map.as_object().and_then(|map| {
        map.iter()
            .find(|(_, value)| !value.is_string() && !value.is_null())
    });
    let warning = odd.map(|(key, value)| {
        let message = format!(
            "`{key}` is not a string, so {} loses all of its {sort}",
            object.title()
        );
        let hint = match value {
            Value::Bool(_) | Value::Number(_) => format!("write \"{value}\", with the quotes"),
            _ => "make it a string".to_owned(),
        };
        Diagnostic::warning("metadata-not-a-string", message)
            .at(object.place())
            .hint(hint)
    });
    let metadata = object::map_at(Arc::make_mut(&mut object.value), &["metadata"]);
    match metadata[sort].as_object_mut().filter(|_| warning.is_none()) {
        Some(map) => map
            .values_mut()
            .filter(|value| value.is_null())
            .for_each(|value| *value = "".into()),
        None => drop(metadata.remove(sort)),
    }
    warning
}

fn require_namespaced(object: &Object, crds: &[Object], facts: &Facts) -> Result<(), Stop> {
    let (api_version, kind) = (
        object::api_version(&object.value),
        object::kind(&object.value),
    );
    let own_crd = || {
        let mut specs = crds.iter().map(|crd| &crd.value["spec"]);
        specs.find(|spec| {
            spec["names"]["kind"] == kind && spec["group"] == object::group(&object.value)
        })
    };
    let known = schema::resource(api_version, kind).map(|resource| resource.namespaced);
    let namespaced = match known.or_else(|| Some(own_crd()?["scope"] == "Namespaced")) {
        Some(namespaced) => Some(namespaced),
        None => *facts
            .scopes
            .get(&(api_version.into(), kind.into()))
            .ok_or_else(|| {
                Stop::Needs(Need::Scope {
                    api_version: api_version.into(),
                    kind: kind.into(),
                })
            })?,
    };
    let name = object::name(&object.value);
    let error = match namespaced {
        Some(true) => return Ok(()),
        Some(false) => Diagnostic::error(
            "cluster-scoped-object",
            format!("invalid cluster scoped object [name={name} kind={kind} apiVersion={api_version}] found"),
        )
        .hint("`namespace` and a GitRepo's `targetNamespace` forbid them: use `defaultNamespace`"),
        None => Diagnostic::error("unknown-kind", format!("no matches for kind {kind:?} in version {api_version:?}")),
    };
    Err(error.at(object.place()).into())
}
