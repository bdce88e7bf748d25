//! Finds where code under test does different things under the same seed.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use crate::{Entry, Simulation};

/// The first write at which two runs with one seed part ways. A run that had ended has none.
#[derive(Debug, thiserror::Error)]
pub struct Divergence {
    /// The write of the first run.
    pub first: Option<Box<Entry>>,
    /// The write of the second.
    pub second: Option<Box<Entry>>,
}

/// Runs `story` twice, each time on a paused runtime and a simulation of its own, and compares every
/// write. Call it from a plain `#[test]`, outside any runtime.
///
/// The usual causes of a [`Divergence`] are the order of a `HashMap`, the wall clock, unseeded
/// randomness and a `select!` that is not `biased`. Two runs can also agree by chance.
///
/// ```
/// use k8s_openapi::api::core::v1::Namespace;
///
/// let outcome = fleetlab_sim::run_twice(0, async |simulation| {
///     let namespaces = kube::Api::<Namespace>::all(simulation.cluster("a").client());
///     namespaces.delete("kube-node-lease", &Default::default()).await.unwrap();
/// });
/// assert!(outcome.is_ok());
/// ```
pub fn run_twice(seed: u64, mut story: impl AsyncFnMut(Simulation)) -> Result<(), Divergence> {
    let [mut first, mut second] =
        [(); 2].map(|()| writes(seed, &mut story).into_iter().map(Box::new));
    loop {
        match (first.next(), second.next()) {
            (None, None) => return Ok(()),
            (Some(first), Some(second)) if first.repeats(&second) => {}
            (first, second) => return Err(Divergence { first, second }),
        }
    }
}

fn writes(seed: u64, story: &mut impl AsyncFnMut(Simulation)) -> Vec<Entry> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    let writes = Arc::new(Mutex::new(Vec::new()));
    let recorded = writes.clone();
    tokio::task::LocalSet::new().block_on(&runtime.expect("a runtime without I/O starts"), async {
        let simulation = Simulation::new(seed);
        simulation.observe(move |entry| {
            recorded
                .lock()
                .expect("pushing does not panic")
                .push(entry.clone())
        });
        story(simulation).await;
    });
    std::mem::take(&mut writes.lock().expect("pushing does not panic"))
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("two runs with one seed differ")?;
        for (run, entry) in [("first", &self.first), ("second", &self.second)] {
            match entry {
                Some(entry) => write!(f, "\n  {run} run: {entry}")?,
                None => write!(f, "\n  {run} run: no further write")?,
            }
        }
        if let (Some(first), Some(second)) = (&self.first, &self.second)
            && first.id() == second.id()
        {
            for change in Entry::differences(first.revision.object(), second.revision.object()) {
                write!(f, "\n  between them: {change}")?;
            }
        }
        Ok(())
    }
}
