//! Helm 4's install, upgrade, rollback and uninstall, and its storage.

mod chart;
mod gzip;
mod history;
mod hooks;
mod install;
mod method;
mod objects;
mod origin;
mod ownership;
mod record;
mod revision;
mod uninstall;
mod upgrade;
mod wait;
mod write;

use std::time::Duration;

use anyhow::{Result, ensure};
use fleetlab_plan::quirk::{Profile, Quirk};
use fleetlab_plan::spec::BundleDeploymentOptions;
use jiff::Timestamp;

pub use chart::{Charts, StoredChart};
pub use history::{History, has_neighbours, survey};
pub use origin::{Origin, Stamp};
pub use ownership::{MANAGED_BY, RELEASE_NAME, blames, mark};
pub use record::{Record, Status, release_values};

use super::cluster::{Cluster, Declared};
use super::pass::Pass;
use crate::runtime::{Key, Kube};

/// If this account exists, it deploys the bundles that name none.
const DEFAULT_ACCOUNT: &str = "fleet-default";
const DEFAULT_HISTORY: usize = 2;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24 * 365);

/// Acts on one release, with the rights of the bundle's service account.
pub struct Helm<'a> {
    pub release: Key,
    pub kube: Kube,
    pub impersonates: bool,
    pass: &'a Pass<'a>,
    options: &'a BundleDeploymentOptions,
}

impl<'a> Helm<'a> {
    pub async fn new(
        pass: &'a Pass<'a>,
        release: Key,
        options: &'a BundleDeploymentOptions,
    ) -> Result<Self> {
        let account = service_account(pass, &options.service_account).await?;
        let kube = match &account {
            Some(Key { namespace, name }) => pass
                .downstream
                .impersonating(format!("system:serviceaccount:{namespace}:{name}")),
            None => pass.downstream.clone(),
        };
        Ok(Self {
            release,
            kube,
            impersonates: account.is_some(),
            pass,
            options,
        })
    }

    /// The release's history. As in Fleet, reading it takes no rights of the account's.
    pub async fn history(&self) -> Result<History> {
        let charts = self.pass.agent.env.shared();
        History::read(&self.pass.downstream, self.release.clone(), &charts).await
    }

    /// Ends what an agent that died left half-done, and says whether the next revision is an upgrade.
    pub async fn recover(&self, history: &mut History) -> Result<bool> {
        let Some(last) = history.last() else {
            return Ok(false);
        };
        match last.info.status {
            Status::Uninstalling => {
                // It may be the undoing of an `atomic` install.
                let objects = self.objects_of([last]).await?;
                let adopted = self.adopted(&objects, history).await?;
                self.uninstall(history, self.to_spare(&adopted)).await?;
                history.purge(&self.kube).await?;
                return Ok(false);
            }
            Status::Uninstalled => return Ok(false),
            status if status.is_pending() => {
                let interrupt = |record: &mut Record| {
                    record.info.status = Status::Failed;
                    record.info.description = "Interrupted before it was complete".to_owned();
                };
                history
                    .update(&self.kube, last.revision, self.now(), interrupt)
                    .await?;
            }
            _ => {}
        }
        Ok(history.last_success().is_some()
            || self.profile().has(Quirk::FailedInstallRetriedAsUpgrade))
    }

    /// Places a revision's objects, and makes sure that their kinds are watched.
    async fn prepare(&self, record: &Record) -> Result<Vec<Declared>> {
        let targets = self.place_all(record.contents.objects()?).await?;
        for target in &targets {
            self.cluster().follow(&target.kind).await;
        }
        Ok(targets)
    }

    fn forces(&self) -> bool {
        self.options.helm().force
            || self
                .options
                .correct_drift
                .as_ref()
                .is_some_and(|correction| correction.force)
    }

    fn waits(&self) -> bool {
        self.options.helm().timeout_seconds > 0 || self.options.helm().atomic
    }

    fn timeout(&self) -> Duration {
        match u64::try_from(self.options.helm().timeout_seconds) {
            Ok(seconds @ 1..) => LONGEST_TIMEOUT.min(Duration::from_secs(seconds)),
            _ => DEFAULT_TIMEOUT,
        }
    }

    fn history_limit(&self) -> usize {
        match self.options.helm().max_history {
            0 => DEFAULT_HISTORY,
            limit => usize::try_from(limit).unwrap_or(usize::MAX),
        }
    }

    fn cluster(&self) -> &Cluster {
        &self.pass.agent.cluster
    }

    fn profile(&self) -> &Profile {
        &self.pass.agent.env.profile
    }

    fn now(&self) -> Timestamp {
        self.pass.agent.env.now()
    }
}

/// The account to impersonate. With none, the agent acts as itself.
async fn service_account(pass: &Pass<'_>, named: &str) -> Result<Option<Key>> {
    let key = Key::new(
        &*pass.agent.config.agent_namespace,
        if named.is_empty() {
            DEFAULT_ACCOUNT
        } else {
            named
        },
    );
    let accounts = pass.agent.cluster.followed("ServiceAccount").await?;
    let exists =
        accounts.is_known_to_exist(&key) || accounts.get(&pass.downstream, &key).await?.is_some();
    ensure!(
        exists || named.is_empty(),
        "looking up service account {key}: ServiceAccount {named:?} not found"
    );
    Ok(exists.then_some(key))
}
