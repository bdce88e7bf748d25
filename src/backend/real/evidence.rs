//! Saves what a failed scenario's controllers logged, and the objects involved.

use std::fs;
use std::path::PathBuf;

use fleetlab_controller::agent::RELEASE_NAME;
use fleetlab_manifest::{object, yaml};
use serde_json::Value;

use super::timers::is_gitops;
use crate::report::Mask;

/// Whether an object is Fleet's, or was deployed by it. Secrets never are.
pub(super) fn is_involved(object: &Value) -> bool {
    let is_deployed = object::annotation(object, RELEASE_NAME).is_some();
    (is_gitops(object) || is_deployed || object::kind(object) == "Namespace")
        && object::kind(object) != "Secret"
}

/// Objects as one YAML stream. A Bundle's files are left out: they may declare Secrets.
pub(super) fn stream<'a>(objects: impl Iterator<Item = &'a Value>) -> String {
    let document = |mut object: Value| {
        if object::kind(&object) == "Bundle" {
            object::map_at(&mut object, &["spec"]).remove("resources");
        }
        format!("---\n{}", yaml::to_string(&object))
    };
    objects.cloned().map(document).collect()
}

/// Writes files into a new temporary folder that only this user can read, and that stays.
pub(super) fn save(files: &[(String, String)], mask: &Mask) -> std::io::Result<PathBuf> {
    let folder = crate::backend::private_folder("fleetlab-failure-")?.keep();
    for (name, text) in files {
        fs::write(folder.join(name.replace('/', "_")), mask.apply(text))?;
    }
    Ok(folder)
}
