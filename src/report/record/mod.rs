//! What the reports need of a scenario beyond its verdict, gathered while its world exists.

mod customizations;
mod trace;

use std::time::{Duration, Instant};

use fleetlab_render::template::coverage;
use jiff::Timestamp;

use super::Mask;
use crate::steps::Bound;
use crate::world::World;
use customizations::Customizations;
pub(super) use customizations::{Matched, OptionsFile};

/// What to record besides the steps' durations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recording {
    /// Every write, and the last state of each bundle on each cluster.
    pub trace: bool,
    /// The customizations that take effect, and the parts of templates that run.
    pub coverage: bool,
}

/// What was recorded of one run.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Hides what Secrets have held.
    pub(super) mask: Mask,
    /// For each step that was reached, the wall time until the fleet had settled after it.
    pub(super) durations: Vec<Duration>,
    /// The trace as gzipped JSON: a thousand of them must fit in memory, and in one page.
    pub(super) trace: Option<Vec<u8>>,
    pub(super) customizations: Matched,
}

/// Follows a scenario as it is played. The default records nothing.
#[derive(Default)]
pub struct Recorder {
    recording: Option<Recording>,
    began: Timestamp,
    marks: Vec<Mark>,
    customizations: Option<Customizations>,
}

/// The moment at which a step was reached.
struct Mark {
    wall: Instant,
    /// By the clusters' clock, since the scenario began.
    time: Duration,
    is_check: bool,
}

impl Recorder {
    /// A recorder for a world that has not started yet.
    pub fn new(world: &World, recording: Option<Recording>) -> Self {
        let covers = recording.is_some_and(|recording| recording.coverage);
        coverage::count_on_this_thread(covers);
        Self {
            recording,
            began: world.backend().now(),
            marks: Vec::new(),
            customizations: covers.then(Customizations::default),
        }
    }

    /// Notes that the next step is about to run.
    pub async fn reach(&mut self, world: &World, step: &Bound<'_>) {
        // Looking lets the controllers run, which would spoil a race.
        if let Some(seen) = self.customizations.as_mut().filter(|_| !step.right_away) {
            // What cannot be listed has deployed nothing.
            seen.look(world).await.ok();
        }
        if self.recording.is_some() {
            self.marks.push(Mark {
                wall: Instant::now(),
                time: (world.backend().now().duration_since(self.began)).unsigned_abs(),
                is_check: step.definition.role().checks(),
            });
        }
    }

    /// The record, if one was asked for.
    pub async fn finish(self, world: &World, show_secrets: bool) -> Option<Record> {
        let recording = self.recording?;
        let starts = || self.marks.iter().map(|mark| mark.wall);
        let ends = starts().skip(1).chain([Instant::now()]);
        let durations = starts().zip(ends).map(|(start, end)| end - start).collect();
        let mask = Mask::new(world, show_secrets);
        let trace = match recording.trace {
            true => Some(trace::packed(world, &self.marks, &mask, show_secrets).await),
            false => None,
        };
        Some(Record {
            mask,
            durations,
            trace,
            customizations: self.customizations.unwrap_or_default().matched,
        })
    }
}
