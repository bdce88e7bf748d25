//! `helm install`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fleetlab_plan::release::Release;

use super::method::Purpose;
use super::record::ApplyMethod;
use super::revision::{Action, Step};
use super::wait::Goal;
use super::write::Writer;
use super::{Helm, History, Record, Status, ownership};
use crate::agent::cluster::{Declared, Manifest};
use crate::agent::namespace;
use crate::runtime::is_conflict;

const CRD_TIMEOUT: Duration = Duration::from_mins(1);

impl Helm<'_> {
    /// Installs a chart's `crds/`, which no later revision touches.
    pub async fn install_crds(&self, release: &Release) -> Result<()> {
        let manifests = release
            .crds
            .iter()
            .map(|crd| Manifest::new(crd.value.clone()));
        let definitions = self.place_all(&Vec::from_iter(manifests)).await?;
        let writer = Writer::new(self, self.install_purpose(), self.forces());
        for (definition, crd) in definitions.iter().zip(&release.crds) {
            match writer.create(definition).await {
                Err(error)
                    if is_conflict(&error)
                        && writer.method.recorded() == ApplyMethod::ClientSide => {}
                created => {
                    drop(created.with_context(|| format!("failed to install CRD {}", crd.source))?)
                }
            }
        }
        self.wait(
            &definitions,
            Goal::Ready {
                jobs_finished: false,
            },
            CRD_TIMEOUT,
        )
        .await?;
        self.cluster().discovery.forget_api_versions();
        Ok(())
    }

    /// Installs the first revision that is to succeed, and returns its objects.
    pub async fn install(&self, history: &mut History, record: Record) -> Result<Vec<Declared>> {
        let targets = self
            .prepare(&record)
            .await
            .context("unable to build kubernetes objects from release manifest")?;
        let mut adopted = Vec::new();
        if self.options.helm().take_ownership {
            adopted = self.adopted(&targets, history).await?;
        } else {
            ownership::check(&self.kube, &targets, &self.release)
                .await
                .context("unable to continue with install")?;
        }
        if self.options.create_namespace != Some(false) {
            let is_declared = targets.iter().any(|target| {
                target.kind.is("", "Namespace") && target.key.name == self.release.namespace
            });
            namespace::create_for(self.pass, self, is_declared).await?;
        }
        self.clear_attempts(history, &targets).await?;
        let failed = history.last().filter(|it| it.info.status == Status::Failed);
        let previous = self.objects_of(failed).await?;
        let writer = Writer::new(self, self.install_purpose(), self.forces());
        let step = Step::new(Action::Install, &targets, &previous, &writer, self);
        match self.make_revision(history, record, &step).await? {
            Err(error) if self.options.helm().atomic => {
                let undone = async {
                    self.uninstall(history, self.to_spare(&adopted)).await?;
                    history.purge(&self.kube).await
                };
                undone.await.map_err(|second| {
                    anyhow!("an error occurred while uninstalling the release. original install error: {error:#}: {second:#}")
                })?;
                let name = &self.release.name;
                Err(anyhow!(
                    "release {name} failed, and has been uninstalled due to rollback-on-failure being set: {error:#}"
                ))
            }
            outcome => outcome.map(|()| targets.clone()),
        }
    }

    fn install_purpose(&self) -> Purpose {
        if self.options.helm().take_ownership {
            Purpose::Adopt
        } else {
            Purpose::Install
        }
    }
}
