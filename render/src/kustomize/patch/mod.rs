//! The three fields that patch: `patches`, `patchesStrategicMerge` and `patchesJson6902`.

mod json;
mod strategic;

use fleetlab_manifest::yaml::{Budget, Kind, Node};
use serde::Deserialize;

use super::loader::{Context, File, Folder, inside_text, is_inline};
use super::resource::{self, Resource, refuse_duplicates};
use super::select::Target;
use super::tree::Tree;
use super::{Outcome, Problem};
use json::Operations;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Patch {
    pub path: String,
    pub patch: String,
    pub target: Option<Target>,
    pub options: Options,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    allow_name_change: bool,
    allow_kind_change: bool,
}

enum Content {
    Strategic(Vec<Resource>),
    Json(Operations),
}

impl Patch {
    /// Follows an entry of `patches`, which may be of either kind.
    pub fn apply(&self, resources: &mut Vec<Resource>, folder: &Folder) -> Outcome {
        match (self.load(self.patch.trim(), folder)?, &self.target) {
            (Content::Json(_), None) => Err("a JSON patch needs a `target`".into()),
            (Content::Json(operations), Some(target)) => {
                let matcher = target.compile()?;
                for resource in resources
                    .iter_mut()
                    .filter(|resource| matcher.matches(resource))
                {
                    resource.remember_id();
                    operations.apply(resource, folder.context)?;
                }
                Ok(())
            }
            (Content::Strategic(patches), None) => patches
                .into_iter()
                .try_for_each(|patch| self.options.merge_by_id(resources, patch, folder)),
            (Content::Strategic(mut patches), Some(target)) => {
                let Some(mut patch) = patches.pop() else {
                    return Ok(());
                };
                if !patches.is_empty() {
                    return Err("with a `target`, a patch must be a single document".into());
                }
                spell_metadata(&mut patch);
                let matcher = target.compile()?;
                for resource in resources
                    .iter_mut()
                    .filter(|resource| matcher.matches(resource))
                {
                    self.options.merge(resource, &patch.tree, folder.context)?;
                }
                resources.retain(|resource| !resource.tree.is_empty());
                match self.options.changes_identity() {
                    true => Ok(refuse_duplicates(resources)?),
                    false => Ok(()),
                }
            }
        }
    }

    /// Follows an entry of `patchesJson6902`, after which the old name no longer finds the object.
    pub fn apply_json6902(&self, resources: &mut [Resource], folder: &Folder) -> Outcome {
        let target = self
            .target
            .as_ref()
            .filter(|target| !target.name.is_empty());
        let matcher = target
            .ok_or("the patch needs a `target` with a `name`")?
            .compile()?;
        match self.load(&self.patch, folder)? {
            Content::Json(operations) if !operations.is_empty() => (resources.iter_mut())
                .filter(|resource| matcher.matches(resource))
                .try_for_each(|resource| operations.apply(resource, folder.context)),
            _ => Err("the patch must be a list of operations".into()),
        }
    }

    fn load(&self, inline: &str, folder: &Folder) -> Outcome<Content> {
        match (inline, self.path.as_str()) {
            ("", "") => Err("a patch needs `patch` or `path`".into()),
            ("", path) => Content::of(&folder.read(path)?, folder),
            (text, "") => Content::of(&File::inline(text), folder).map_err(inside_text),
            _ => Err("a patch takes `patch` or `path`, not both".into()),
        }
    }
}

impl Content {
    fn of(file: &File, folder: &Folder) -> Outcome<Self> {
        if file.bytes.starts_with(b"[") {
            let counted = Budget::default().spend_on_json(&file.bytes);
            counted.map_err(|message| Problem::from(message).at(&file.path, None))?;
            let operations = serde_json::from_slice(&file.bytes).map_err(|error| {
                let message = format!("a patch that starts with `[` must be JSON: {error}");
                Problem::from(message).at(&file.path, Some(error.line()))
            })?;
            return Ok(Self::Json(Operations(operations)));
        }
        // The two kinds are read in different dialects, and only a list of operations is a list.
        let is_list = |node: &Node| matches!(node.kind, Kind::Sequence(_));
        let documents = file.documents();
        if documents
            .as_ref()
            .map_or(true, |documents| documents.first().is_some_and(is_list))
            && let Ok(list) = file.settings()
            && is_list(&list)
        {
            return Ok(Self::Json(Operations(
                list.items().iter().map(Node::to_value).collect(),
            )));
        }
        Resource::of_documents(documents?, &folder.context.kinds, &file.path).map(Self::Strategic)
    }
}

/// Follows an entry of `patchesStrategicMerge`, and tells how many patches it held.
pub fn apply_strategic(
    entry: &str,
    resources: &mut Vec<Resource>,
    folder: &Folder,
) -> Outcome<usize> {
    let patches = match is_inline(entry) {
        true => folder.inline_resources(entry)?,
        false => folder.resources(&folder.read(entry)?)?,
    };
    let count = patches.len();
    for mut patch in patches {
        spell_metadata(&mut patch);
        Options::default().merge_by_id(resources, patch, folder)?;
    }
    Ok(count)
}

/// On this way Kustomize turns a patch's labels and annotations into strings, even a `null`.
fn spell_metadata(patch: &mut Resource) {
    patch.stringify("labels");
    patch.stringify("annotations");
}

impl Options {
    fn changes_identity(self) -> bool {
        self.allow_name_change || self.allow_kind_change
    }

    fn merge_by_id(
        self,
        resources: &mut Vec<Resource>,
        patch: Resource,
        folder: &Folder,
    ) -> Outcome {
        let id = patch.id();
        let index = resource::find(resources, id)?.ok_or_else(|| {
            format!(
                "no matches for {id}: the patch's apiVersion, kind, name and namespace must agree"
            )
        })?;
        self.merge(&mut resources[index], &patch.tree, folder.context)?;
        if resources[index].tree.is_empty() {
            resources.remove(index);
        }
        Ok(())
    }

    /// Leaves the object empty if the patch deletes it.
    fn merge(self, resource: &mut Resource, patch: &Tree, context: &Context) -> Outcome {
        if self.changes_identity() {
            resource.remember_id();
        }
        // At the top of an object, Kustomize builds the replacement and then forgets to use it.
        if patch["$patch"].text() == "replace" {
            return Ok(());
        }
        let mut before = resource.identity();
        let mut patch = context.copy(patch, 0)?;
        patch.remove("apiVersion");
        if !self.allow_kind_change {
            patch.remove("kind");
        }
        let object = std::mem::replace(&mut resource.tree, Tree::empty_map());
        let merged = strategic::merge(object, patch, &context.kinds);
        let Some(merged) = merged.map_err(|problem| format!("{}: {problem}", before.id()))? else {
            return Ok(());
        };
        resource.tree = merged;
        let (old, new) = (
            before.tree.map_at(&["metadata"]),
            resource.tree.map_at(&["metadata"]),
        );
        new.remove("namespace");
        new.extend(
            old.remove_entry("namespace")
                .filter(|(_, namespace)| !namespace.text().is_empty()),
        );
        new.extend(old.remove_entry("name").filter(|_| !self.allow_name_change));
        resource.cluster_scoped = context.kinds.is_cluster_scoped(&resource.tree);
        Ok(())
    }
}
