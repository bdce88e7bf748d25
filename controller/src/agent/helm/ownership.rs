//! The label and annotations by which Helm knows which release an object belongs to.

use anyhow::{Context, Result, bail};
use fleetlab_manifest::object;
use serde_json::Value;

use crate::agent::cluster::Declared;
use crate::runtime::{Key, Kube};

const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

fn marks(release: &Key) -> [(&'static str, &'static str, &str); 3] {
    [
        ("labels", "app.kubernetes.io/managed-by", "Helm"),
        ("annotations", RELEASE_NAME, &release.name),
        ("annotations", RELEASE_NAMESPACE, &release.namespace),
    ]
}

/// Marks an object's metadata as the release's.
pub fn mark(metadata: &mut Value, release: &Key) {
    for (sort, key, value) in marks(release) {
        if !metadata[sort].is_object() {
            metadata[sort] = Value::Null;
        }
        metadata[sort][key] = value.into();
    }
}

/// Whether the object is the release's: it has been written, and nobody has taken it over.
pub fn is_marked(live: &Value, release: &Key) -> bool {
    object::annotation(live, RELEASE_NAME) == Some(&release.name)
        && object::annotation(live, RELEASE_NAMESPACE) == Some(&release.namespace)
}

/// Fails if one of the objects exists, and is not marked as the release's.
pub async fn check(kube: &Kube, objects: &[Declared], release: &Key) -> Result<()> {
    for Declared { kind, key, .. } in objects {
        let subject = || {
            format!(
                "{} {:?} in namespace {:?}",
                kind.resource.kind, key.name, key.namespace
            )
        };
        let live = kind.get(kube, key).await;
        let Some(live) = live.with_context(|| {
            format!("could not get information about the resource {}", subject())
        })?
        else {
            continue;
        };
        let faults = marks(release)
            .into_iter()
            .filter_map(|(sort, key, wanted)| {
                let fault = match live["metadata"][sort][key].as_str() {
                    Some(found) if found == wanted => return None,
                    Some(found) => {
                        format!("key {key:?} must equal {wanted:?}: current value is {found:?}")
                    }
                    None => format!("missing key {key:?}: must be set to {wanted:?}"),
                };
                Some(format!(
                    "{} validation error: {fault}",
                    sort.trim_end_matches('s')
                ))
            });
        let faults = faults.collect::<Vec<_>>().join("; ");
        if !faults.is_empty() {
            bail!(
                "{} exists and cannot be imported into the current release: invalid ownership metadata; {faults}",
                subject()
            );
        }
    }
    Ok(())
}
