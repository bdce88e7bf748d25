//! Work on all cores, with results in order.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::runner::STACK_SIZE;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Maps the items. A call from inside another stays on its thread.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if items.len() < 2 || IS_WORKER.get() {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_turns = || {
        IS_WORKER.set(true);
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let own = indices.map_while(|index| Some((index, work(items.get(index)?))));
        own.collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut results: Vec<(usize, R)> = thread::scope(|scope| {
        let spawn = |_| {
            thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, take_turns)
        };
        let workers: Vec<_> = (0..cores.min(items.len())).map(spawn).collect();
        let finished = workers
            .into_iter()
            .map(|worker| worker.expect("a thread can be started").join());
        finished
            .flat_map(|own| own.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
