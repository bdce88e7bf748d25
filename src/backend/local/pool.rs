//! Control planes that wait for their next scenario. Starting one costs far more than wiping it.

use std::sync::Mutex;

use serde_json::Value;

use super::control_plane::ControlPlane;
use super::programs::Programs;
use crate::backend::lock;
use crate::backend::real::progress;

const STARTS: usize = 4;

/// Clusters that all start out with the same objects.
pub(super) struct Pool {
    programs: Programs,
    /// What progress calls one.
    title: &'static str,
    manifests: Vec<Value>,
    idle: Mutex<Vec<ControlPlane>>,
}

impl Pool {
    pub fn new(programs: &Programs, title: &'static str, manifests: Vec<Value>) -> Self {
        Self {
            programs: programs.clone(),
            title,
            manifests,
            idle: Mutex::default(),
        }
    }

    /// A clean cluster. It is wiped only now, when nothing of its last scenario runs any more.
    pub async fn take(&self) -> anyhow::Result<ControlPlane> {
        let used = lock(&self.idle).pop();
        if let Some(mut plane) = used {
            match plane.wipe().await {
                Ok(()) => return Ok(plane),
                Err(error) => progress(format_args!("cannot reuse {}: {error:#}", self.title)),
            }
        }
        progress(format_args!("starting {}", self.title));
        // A port that was free may be taken before the server binds it.
        let start = || ControlPlane::start(&self.programs, &self.manifests);
        for _ in 1..STARTS {
            match start().await {
                Err(error) if format!("{error:#}").contains("address already in use") => {}
                outcome => return outcome,
            }
        }
        start().await
    }

    pub fn give_back(&self, plane: ControlPlane) {
        lock(&self.idle).push(plane);
    }
}
