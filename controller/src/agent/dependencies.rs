//! `dependsOn`: a bundle waits for other bundles on the same cluster.

use std::rc::Rc;

use anyhow::{Result, ensure};
use fleetlab_plan::spec::BundleState;

use crate::api::BundleDeployment;
use crate::api::names::label;

/// Fails unless every dependency is among `neighbours`, and in a state that is accepted.
pub fn check(deployment: &BundleDeployment, neighbours: &[Rc<BundleDeployment>]) -> Result<()> {
    let workspace = deployment
        .metadata
        .label(label::BUNDLE_NAMESPACE)
        .unwrap_or_default();
    let mut pending = Vec::new();
    for dependency in &deployment.spec.depends_on {
        if dependency.name.is_empty() && dependency.selector.is_none() {
            continue;
        }
        let mut selector = dependency.selector.clone().unwrap_or_default();
        if !dependency.name.is_empty() {
            selector
                .match_labels
                .insert(label::BUNDLE_NAME.to_owned(), dependency.name.clone());
            selector
                .match_labels
                .insert(label::BUNDLE_NAMESPACE.to_owned(), workspace.to_owned());
        }
        let selector = selector.compile()?;
        let mut matches = neighbours
            .iter()
            .filter(|other| selector.matches(&other.metadata.labels))
            .peekable();
        ensure!(
            matches.peek().is_some(),
            "list bundledeployments: no bundles matching labels {selector} in namespace {workspace}"
        );
        let accepted = match dependency.accepted_states.as_slice() {
            [] => &[BundleState::Ready],
            states => states,
        };
        pending.extend(
            matches
                .filter(|other| !accepted.contains(&other.state()))
                .map(|other| &*other.metadata.name),
        );
    }
    ensure!(
        pending.is_empty(),
        "dependent bundle(s) are not ready: [{}]",
        pending.join(" ")
    );
    Ok(())
}
