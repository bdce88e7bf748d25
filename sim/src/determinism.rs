//! Finds where code under test does different things under the same seed.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard},
};

use crate::{Entry, Simulation};

/// Where two runs with one seed part ways.
#[derive(Debug, thiserror::Error)]
pub struct Divergence {
    /// The first write of the first run that the second does not repeat, if there is one.
    pub first: Option<Box<Entry>>,
    /// The write of the second run in its place, if there is one.
    pub second: Option<Box<Entry>>,
    /// The first request that differs, as each run sent it, unless a write differs before.
    pub requests: Option<Box<[String; 2]>>,
}

/// What happened in one run.
#[derive(Default)]
struct Events {
    writes: Vec<Entry>,
    /// Each with the number of writes by the time of its answer.
    requests: Vec<(usize, String)>,
}

/// Runs `story` twice, each time on a paused runtime and a simulation of its own, and compares every
/// request and write. Call it from a plain `#[test]`, outside any runtime.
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
    let runs = [(); 2].map(|()| events(seed, &mut story));
    let [a, b] = &runs;
    let write = first_difference(&a.writes, &b.writes, Entry::repeats);
    let request = first_difference(&a.requests, &b.requests, |a, b| a.1 == b.1);
    let request = request.filter(|&index| {
        let writes_by_then = |run: &Events| Some(run.requests.get(index)?.0);
        let earliest = runs.iter().filter_map(writes_by_then).min();
        write.is_none_or(|write| earliest <= Some(write))
    });
    if write.is_none() && request.is_none() {
        return Ok(());
    }
    let [first, second] = [a, b].map(|run| run.writes.get(write?).cloned().map(Box::new));
    let text = |run: &Events, index: usize| match run.requests.get(index) {
        Some((_, request)) => request.clone(),
        None => "no further request".to_owned(),
    };
    Err(Divergence {
        first,
        second,
        requests: request.map(|index| Box::new([text(a, index), text(b, index)])),
    })
}

fn first_difference<T>(a: &[T], b: &[T], is_same: impl Fn(&T, &T) -> bool) -> Option<usize> {
    let common = a.iter().zip(b).take_while(|(a, b)| is_same(a, b)).count();
    (common < a.len().max(b.len())).then_some(common)
}

fn events(seed: u64, story: &mut impl AsyncFnMut(Simulation)) -> Events {
    fn lock(events: &Mutex<Events>) -> MutexGuard<'_, Events> {
        events.lock().expect("pushing does not panic")
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    let events = Arc::new(Mutex::new(Events::default()));
    let (of_writes, of_calls) = (events.clone(), events.clone());
    tokio::task::LocalSet::new().block_on(&runtime.expect("a runtime without I/O starts"), async {
        let simulation = Simulation::new(seed);
        simulation.observe(move |entry| lock(&of_writes).writes.push(entry.clone()));
        simulation.observe_calls(move |call| {
            let Events { writes, requests } = &mut *lock(&of_calls);
            requests.push((writes.len(), call.to_string()));
        });
        story(simulation).await;
    });
    std::mem::take(&mut lock(&events))
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("two runs with one seed differ")?;
        if let Some([first, second]) = self.requests.as_deref() {
            write!(f, "\n  first run: {first}\n  second run: {second}")?;
            if self.first.is_none() && self.second.is_none() {
                return Ok(());
            }
            f.write_str("\nand then in a write")?;
        }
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
