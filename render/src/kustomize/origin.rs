//! The annotations of `buildMetadata`, which tell where an object came from and what changed it.

use fleetlab_manifest::yaml;

use super::resource::Resource;
use super::tree::Tree;

pub const ORIGIN: &str = "config.kubernetes.io/origin";
pub const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";

/// A piece of YAML that names a file, or a generator or transformer and where it is configured.
pub struct Origin(String);

impl Origin {
    pub fn file(path: &str) -> Self {
        Self(line("path", path))
    }

    pub fn plugin(path: &str, kind: &str, name: &str, namespace: &str) -> Self {
        let mut text = line("configuredIn", path) + "configuredBy:\n  apiVersion: builtin\n";
        for (key, value) in [
            ("  kind", kind),
            ("  name", name),
            ("  namespace", namespace),
        ] {
            if !value.is_empty() {
                text += &line(key, value);
            }
        }
        Self(text)
    }

    /// The path in the origin of an object that was read from a file.
    pub fn path_of(resource: &Resource) -> Option<String> {
        let origin = yaml::parse(resource.tree["metadata"]["annotations"][ORIGIN].text()).ok()?;
        origin["path"].as_str().map(str::to_owned)
    }

    pub fn mark_source(&self, resource: &mut Resource) {
        resource
            .tree
            .map_at(&["metadata", "annotations"])
            .insert(ORIGIN.into(), Tree::string(&self.0));
    }

    /// Kustomize lists a transformer on every object, changed by it or not.
    pub fn mark_transformed(&self, resources: &mut [Resource]) {
        let item = format!("- {}\n", self.0.trim_end().replace('\n', "\n  "));
        for resource in resources {
            let annotations = resource.tree.map_at(&["metadata", "annotations"]);
            if annotations.contains_key(ORIGIN) {
                let list = annotations
                    .get(TRANSFORMATIONS)
                    .map_or("", Tree::text)
                    .to_owned()
                    + &item;
                annotations.insert(TRANSFORMATIONS.into(), Tree::string(&list));
            } else {
                self.mark_source(resource);
            }
        }
    }
}

fn line(key: &str, value: &str) -> String {
    format!("{key}: {}", yaml::to_string(&value.into()))
}
