//! The `images` field.

use serde::Deserialize;

use super::fields::{self, Edit, FieldSpec};
use super::resource::Resource;
use super::select::{Pattern, after_name};
use super::tree::{Tree, Type};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Image {
    name: String,
    new_name: String,
    new_tag: String,
    tag_suffix: String,
    digest: String,
}

impl Image {
    /// Edits every list of containers, wherever it is, and then the fields of `specs`. As in
    /// Kustomize, an image that both reach gets its `tagSuffix` twice.
    pub fn apply(&self, resources: &mut [Resource], specs: &[FieldSpec]) -> Result<(), String> {
        let pattern = Pattern::new(&self.name, "^", r"(:[\w.{}-]*)?(@sha256:[\w.{}-]*)?$")?;
        let mut edit = |field: &mut Tree| match field {
            Tree::Scalar(scalar) if is_named(&scalar.text, &pattern) => {
                field.set(&self.rewrite(field.text()), Type::Inferred)
            }
            Tree::Scalar(_) => Ok(()),
            _ => Err(format!("expected an image's name, found {}", field.shape())),
        };
        for resource in resources {
            if resource.kind() != "CustomResourceDefinition" {
                visit_containers(&mut resource.tree, &mut edit)
                    .map_err(|problem| format!("{}: {problem}", resource.id()))?;
                fields::visit(specs, resource, None, &mut edit)?;
            }
        }
        Ok(())
    }

    fn rewrite(&self, image: &str) -> String {
        let (tagged, digest) = image.split_once('@').unwrap_or((image, ""));
        let after_host = tagged.find('/').unwrap_or(0);
        let colon = tagged[after_host..]
            .find(':')
            .map_or(tagged.len(), |colon| after_host + colon);
        let (name, tag) = (
            &tagged[..colon],
            tagged.get(colon + 1..).unwrap_or_default(),
        );
        let (tag, digest) = if !self.new_tag.is_empty() || !self.digest.is_empty() {
            (self.new_tag.clone(), self.digest.as_str())
        } else if !self.tag_suffix.is_empty() {
            (format!("{tag}{}", self.tag_suffix), "")
        } else {
            (tag.to_owned(), digest)
        };
        let mut image = if self.new_name.is_empty() {
            name
        } else {
            &self.new_name
        }
        .to_owned();
        for (separator, part) in [(":", tag.as_str()), ("@", digest)] {
            if !part.is_empty() {
                image.extend([separator, part]);
            }
        }
        image
    }
}

fn is_named(image: &str, pattern: &Pattern) -> bool {
    let is_label = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.{}-".contains(c))
    };
    match pattern {
        Pattern::Regex(regex) => regex.is_match(image),
        Pattern::Name(name) => after_name(name, image).is_some_and(|rest| {
            let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
            is_label(digest) && (tag.is_empty() || tag.strip_prefix(':').is_some_and(is_label))
        }),
    }
}

fn visit_containers(tree: &mut Tree, edit: &mut Edit) -> Result<(), String> {
    match tree {
        Tree::Scalar(_) => Ok(()),
        Tree::List(items) => items
            .iter_mut()
            .try_for_each(|item| visit_containers(item, edit)),
        Tree::Map(map) => map.iter_mut().try_for_each(|(key, child)| {
            visit_containers(child, edit)?;
            match (key.as_str(), child) {
                ("containers" | "initContainers", Tree::List(containers)) => containers
                    .iter_mut()
                    .filter_map(|item| item.get_mut("image"))
                    .try_for_each(&mut *edit),
                _ => Ok(()),
            }
        }),
    }
}
