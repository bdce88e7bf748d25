//! The label and annotations by which Helm knows which release an object belongs to.

use anyhow::{Context, Result, bail};
use fleetlab_manifest::object;
use serde_json::Value;

use crate::agent::cluster::Declared;
use crate::runtime::{Key, Kube};

/// The label of an object that a release has written.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The annotation that names the release.
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

fn marks(release: &Key) -> [(&'static str, &'static str, &str); 3] {
    [
        ("labels", MANAGED_BY, "Helm"),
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

/// Whether a refusal by [`check`], of the release `refused`, is about an object of `owner`.
pub fn blames(message: &str, refused: &Key, owner: &Key) -> bool {
    let mut pairs = marks(refused).into_iter().zip(marks(owner));
    pairs.all(|((_, key, wanted), (.., found))| match wanted == found {
        true => !message.contains(key),
        false => message.contains(&mismatch(key, wanted, found)),
    })
}

fn mismatch(key: &str, wanted: &str, found: &str) -> String {
    format!("key {key:?} must equal {wanted:?}: current value is {found:?}")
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
                    Some(found) => mismatch(key, wanted, found),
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
