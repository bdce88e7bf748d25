//! Brings a bundle's release, copies and namespace in line with its BundleDeployment.

use anyhow::{Result, ensure};
use fleetlab_plan::{names, release};

use super::helm::{Helm, Stamp};
use super::memory::{Memory, State};
use super::namespace::keys::{self, Keys, Unfinished};
use super::pass::Pass;
use super::releasing::Releasing;
use super::setback::Setback;
use super::values_from::ValuesFrom;
use super::{copies, dependencies, namespace};
use crate::api::BundleDeployment;
use crate::runtime::Key;

/// The release that a BundleDeployment asks for.
pub fn release_of(deployment: &BundleDeployment) -> Key {
    let options = &deployment.spec.options;
    Key::new(
        options.release_namespace(),
        release::name(&deployment.metadata.name, options),
    )
}

/// Deploys what has changed. A failure that is not to be retried is left in `memory` instead.
pub async fn deploy(
    pass: &Pass<'_>,
    deployment: &BundleDeployment,
    memory: &mut Memory,
) -> Result<()> {
    let (spec, status, profile) = (
        &deployment.spec,
        &deployment.status,
        &pass.agent.env.profile,
    );
    if status.applied_deployment_id != spec.deployment_id {
        await_dependencies(pass, deployment)?;
    }
    namespace::check_allowed(pass, &spec.options).await?;
    memory.has_copies |= !spec.options.downstream_resources.is_empty();
    memory.values_from = ValuesFrom::read(pass, &spec.options).await?;
    let stamp = Stamp {
        deployment_id: spec.deployment_id.clone(),
        copies: copies::sync(pass, deployment).await?,
        values_from: memory.values_from.digest.clone(),
    };

    let is_new = match &memory.state {
        State::Halted(halted, _) if halted.meets(&stamp, pass) => return Ok(()),
        State::Installed(installed) if installed.stamp.meets(&stamp, pass) => false,
        State::Installed(_) => await_dependencies(pass, deployment).map(|()| true)?,
        State::Unknown => {
            let refusal = Setback::refusal_in(status, &spec.deployment_id);
            if let Some(setback) = refusal.filter(|setback| !setback.is_retried(profile)) {
                memory.state = State::Halted(stamp, setback);
                return Ok(());
            }
            true
        }
        State::Halted(..) | State::Failing | State::Unfinished => true,
    };
    let Err(error) = converge(pass, deployment, memory, &stamp, is_new).await else {
        return Ok(());
    };
    let setback = Setback::of(&error);
    if setback.is_retried(profile) {
        return Err(error);
    }
    memory.state = State::Halted(stamp, setback);
    Ok(())
}

/// Fails while a dependency is not ready, and has the bundle woken when that may have changed.
pub fn await_dependencies(pass: &Pass<'_>, deployment: &BundleDeployment) -> Result<()> {
    if deployment.spec.depends_on.is_empty() {
        return Ok(());
    }
    dependencies::check(deployment, &pass.agent.deployments.all()).inspect_err(|_| {
        pass.agent.blocked.borrow_mut().insert(pass.bundle.clone());
    })
}

async fn converge(
    pass: &Pass<'_>,
    deployment: &BundleDeployment,
    memory: &mut Memory,
    stamp: &Stamp,
    is_new: bool,
) -> Result<()> {
    let options = &deployment.spec.options;
    let must_look = is_new
        || matches!(&memory.state, State::Installed(installed) if installed.monitor.misses_objects());
    memory.has_namespace_keys |= keys::are_declared(options);
    if must_look || memory.has_namespace_keys {
        let release = release_of(deployment);
        // The name goes into label selectors and Secrets' names.
        ensure!(
            names::is_release_name(&release.name),
            "release name {:?}: invalid release name",
            release.name
        );
        let helm = Helm::new(pass, release, options).await?;
        if must_look {
            Releasing {
                pass,
                helm: &helm,
                deployment,
                stamp,
            }
            .ensure(memory)
            .await?;
        }
        if memory.has_namespace_keys
            && let Some(keys) = Keys::read(pass, &helm).await?
        {
            let set = keys
                .set(options, deployment.status.release.is_empty())
                .await;
            if set.as_ref().is_err_and(|error| error.is::<Unfinished>())
                && deployment.status.applied_deployment_id != stamp.deployment_id
            {
                memory.state = State::Unfinished;
            }
            set?;
        }
        memory.has_namespace_keys = keys::are_declared(options);
    }
    if memory.has_copies {
        copies::release(pass, Some(deployment)).await?;
        memory.has_copies = !options.downstream_resources.is_empty();
    }
    Ok(())
}
