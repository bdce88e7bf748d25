//! Counts reconciles, for Prometheus and for a shutdown that waits for them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::runtime::Attempts;

/// The upper bounds of the histogram, in seconds.
const BUCKETS: [f64; 9] = [
    0.001,
    0.005,
    0.025,
    0.1,
    0.5,
    2.5,
    10.0,
    60.0,
    f64::INFINITY,
];

/// Prints in Prometheus' text format.
#[derive(Default)]
pub(super) struct Metrics {
    leading: Cell<bool>,
    running: RefCell<BTreeMap<String, Vec<Instant>>>,
    /// By kind, since there is no bound on the number of objects.
    kinds: RefCell<BTreeMap<String, Tally>>,
    became_idle: Notify,
}

#[derive(Default)]
struct Tally {
    successes: u64,
    errors: u64,
    seconds: f64,
    within: [u64; BUCKETS.len()],
}

impl Metrics {
    pub fn set_leading(&self) {
        self.leading.set(true);
    }

    /// Waits for a moment at which nothing is being reconciled.
    pub async fn idle(&self) {
        while !self.running.borrow().is_empty() {
            self.became_idle.notified().await;
        }
    }
}

impl Attempts for Metrics {
    fn started(&self, cause: &str) {
        self.running
            .borrow_mut()
            .entry(cause.to_owned())
            .or_default()
            .push(Instant::now());
    }

    fn finished(&self, cause: &str, error: Option<&str>) {
        let mut running = self.running.borrow_mut();
        let Some(started) = running.get_mut(cause).and_then(Vec::pop) else {
            return;
        };
        if running[cause].is_empty() {
            running.remove(cause);
        }
        if running.is_empty() {
            self.became_idle.notify_one();
        }
        let kind = cause
            .split(|c: char| !c.is_ascii_alphabetic())
            .next()
            .unwrap_or_default();
        let mut kinds = self.kinds.borrow_mut();
        let tally = kinds.entry(kind.to_owned()).or_default();
        *if error.is_some() {
            &mut tally.errors
        } else {
            &mut tally.successes
        } += 1;
        let seconds = started.elapsed().as_secs_f64();
        tally.seconds += seconds;
        for (count, bound) in tally.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |out: &mut fmt::Formatter<'_>, name, r#type, help| {
            writeln!(
                out,
                "# HELP fleetlab_{name} {help}\n# TYPE fleetlab_{name} {type}"
            )
        };
        describe(
            out,
            "leader",
            "gauge",
            "Whether this replica is the one at work.",
        )?;
        writeln!(out, "fleetlab_leader {}", u8::from(self.leading.get()))?;
        describe(
            out,
            "reconciles_running",
            "gauge",
            "Objects being reconciled now.",
        )?;
        writeln!(
            out,
            "fleetlab_reconciles_running {}",
            self.running.borrow().len()
        )?;

        let kinds = self.kinds.borrow();
        describe(out, "reconciles_total", "counter", "Finished reconciles.")?;
        for (kind, tally) in kinds.iter() {
            for (result, count) in [("success", tally.successes), ("error", tally.errors)] {
                writeln!(
                    out,
                    "fleetlab_reconciles_total{{kind=\"{kind}\",result=\"{result}\"}} {count}"
                )?;
            }
        }
        describe(
            out,
            "reconcile_seconds",
            "histogram",
            "How long reconciles took.",
        )?;
        for (kind, tally) in kinds.iter() {
            for (count, bound) in tally.within.iter().zip(BUCKETS) {
                let bound = if bound.is_finite() {
                    bound.to_string()
                } else {
                    "+Inf".into()
                };
                writeln!(
                    out,
                    "fleetlab_reconcile_seconds_bucket{{kind=\"{kind}\",le=\"{bound}\"}} {count}"
                )?;
            }
            writeln!(
                out,
                "fleetlab_reconcile_seconds_sum{{kind=\"{kind}\"}} {}",
                tally.seconds
            )?;
            writeln!(
                out,
                "fleetlab_reconcile_seconds_count{{kind=\"{kind}\"}} {}",
                tally.successes + tally.errors
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_reconcile_is_counted_under_its_kind_and_holds_up_a_shutdown() {
        let metrics = Metrics::default();
        metrics.started("Bundle fleet-default/shop");
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert_eq!(metrics.idle().now_or_never(), None);
        metrics.finished("Bundle fleet-default/shop", Some("no chart"));
        assert_eq!(metrics.idle().now_or_never(), Some(()));
        let text = metrics.to_string();
        for line in [
            r#"fleetlab_reconciles_total{kind="Bundle",result="error"} 1"#,
            r#"fleetlab_reconcile_seconds_bucket{kind="Bundle",le="0.5"} 0"#,
            r#"fleetlab_reconcile_seconds_bucket{kind="Bundle",le="2.5"} 1"#,
            r#"fleetlab_reconcile_seconds_bucket{kind="Bundle",le="+Inf"} 1"#,
            r#"fleetlab_reconcile_seconds_sum{kind="Bundle"} 2"#,
        ] {
            assert!(
                text.lines().any(|each| each == line),
                "{line} is not in:\n{text}"
            );
        }
    }
}
