//! The hosts that scenarios use, in process: `git.test`, `charts.test` and `registry.test`.

mod charts;
mod git;
mod registry;
mod repository;
mod serve;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

pub use charts::ChartHost;
pub use git::{GitHost, LogEntry};
pub use registry::{Artifact, RegistryHost};

use super::{Error, Result, Sources, lock, without_login};

/// The three hosts. They accept any credentials. Clones share their state, across threads too.
#[derive(Clone)]
pub struct Hosts {
    /// `git.test`.
    pub git: GitHost,
    /// `charts.test`, and the charts in `registry.test`.
    pub charts: ChartHost,
    /// `registry.test`.
    pub registry: RegistryHost,
    outages: Outages,
}

impl Hosts {
    /// Empty hosts. Git repositories go in `folder`, which is made when the first one is.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let outages = Outages::default();
        let registry = RegistryHost::new(outages.clone());
        Self {
            git: GitHost::new(folder.into(), outages.clone()),
            charts: ChartHost::new(registry.clone(), outages.clone()),
            registry,
            outages,
        }
    }

    /// The hosts as the controller sees them. Any other host is an error that says so.
    pub fn sources(&self) -> Sources {
        Sources {
            git: Rc::new(self.git.clone()),
            charts: Rc::new(self.charts.clone()),
            registry: Rc::new(self.registry.clone()),
        }
    }

    /// Makes a whole host answer, or stop answering.
    pub fn set_reachable(&self, host: &str, reachable: bool) -> Result<()> {
        self.set_outage(host, "", !reachable)
    }

    /// Begins or ends a host's outage for one reason. It answers while there is none.
    pub fn set_outage(&self, host: &str, reason: &'static str, is_down: bool) -> Result<()> {
        if ![GitHost::NAME, ChartHost::NAME, RegistryHost::NAME].contains(&host) {
            return Err(not_hosted(host));
        }
        let (mut down, outage) = (lock(&self.outages.0), (host.to_owned(), reason));
        if is_down {
            down.insert(outage);
        } else {
            down.remove(&outage);
        }
        Ok(())
    }
}

/// The hosts that do not answer, and why.
#[derive(Clone, Default)]
struct Outages(Arc<Mutex<BTreeSet<(String, &'static str)>>>);

impl Outages {
    fn check(&self, host: &str) -> Result<()> {
        if lock(&self.0).iter().any(|(down, _)| down == host) {
            return Err(Error::Unavailable(format!("{host} is unreachable")));
        }
        Ok(())
    }
}

fn not_hosted(address: &str) -> Error {
    Error::NotFound(format!(
        "{} is not served here: the hosts are {}, {} and {}",
        without_login(address),
        GitHost::NAME,
        ChartHost::NAME,
        RegistryHost::NAME
    ))
}
