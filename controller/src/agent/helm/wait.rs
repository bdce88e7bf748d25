//! Waiting for objects to become ready, to finish or to go.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::Helm;
use crate::agent::cluster::{Declared, Live};
use crate::agent::health::kstatus::{self, Phase, Progress};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// What is waited for.
#[derive(Clone, Copy)]
pub enum Goal {
    Ready { jobs_finished: bool },
    Finished,
    Gone,
}

/// Why an object has not reached the goal.
struct Shortfall {
    message: String,
    is_final: bool,
}

impl Goal {
    fn shortfall(self, target: &Declared, live: Option<&Value>) -> Option<Shortfall> {
        let progress = match (self, live) {
            (Self::Gone, None) => return None,
            (Self::Ready { .. }, Some(live))
                if target.kind.is("apps", "Deployment") && live["spec"]["paused"] == true =>
            {
                return None;
            }
            (
                Self::Ready {
                    jobs_finished: true,
                },
                Some(live),
            ) if target.kind.is("batch", "Job") => Some(kstatus::completion(live)),
            (Self::Finished, Some(live)) => Some(kstatus::completion(live)),
            (_, live) => live.map(kstatus::progress),
        };
        let (status, message) = match &progress {
            Some(Progress {
                phase: Phase::Current,
                ..
            }) if !matches!(self, Self::Gone) => return None,
            Some(Progress { phase, message }) => (format!("{phase:?}"), message.as_str()),
            None => ("NotFound".to_owned(), "Resource not found"),
        };
        let verdict = if matches!(self, Self::Gone) {
            "still exists"
        } else {
            "not ready"
        };
        let Declared { kind, key, .. } = target;
        let subject = format!("{}/{}/{}", kind.resource.kind, key.namespace, key.name);
        Some(Shortfall {
            message: format!("resource {subject} {verdict}. status: {status}, message: {message}"),
            is_final: status == "Failed" && !matches!(self, Self::Gone),
        })
    }
}

impl Helm<'_> {
    /// Waits until each object has reached the goal or failed. Other bundles go on meanwhile.
    pub(super) async fn wait(
        &self,
        objects: &[Declared],
        goal: Goal,
        timeout: Duration,
    ) -> Result<()> {
        let deadline = Instant::now() + timeout;
        let mut pause = FIRST_PAUSE;
        let mut open: Vec<&Declared> = objects.iter().collect();
        loop {
            let mut behind = Vec::new();
            for target in open {
                let live: Option<Live> = self
                    .kube
                    .at(&target.kind.resource, &target.key)
                    .get()
                    .await?;
                behind.extend(
                    goal.shortfall(target, live.as_ref().map(|live| &live.0))
                        .map(|shortfall| (target, shortfall)),
                );
            }
            if behind.is_empty() {
                return Ok(());
            }
            let all_failed = behind.iter().all(|(_, shortfall)| shortfall.is_final);
            if all_failed || Instant::now() >= deadline {
                let reasons = behind.iter().map(|(_, shortfall)| &*shortfall.message);
                let lines: Vec<_> = reasons
                    .chain((!all_failed).then_some("context deadline exceeded"))
                    .collect();
                bail!("{}", lines.join("\n"));
            }
            open = behind.into_iter().map(|(target, _)| target).collect();
            self.pass
                .aside(sleep_until(deadline.min(Instant::now() + pause)))
                .await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
