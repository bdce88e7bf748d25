//! Notices a panic in any task of a scenario's thread. Tokio would swallow it.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_WATCHED: Cell<bool> = const { Cell::new(false) };
    static FIRST: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work` with this thread's panics recorded instead of printed.
pub(super) fn watching<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_WATCHED.get() {
                return usual(info);
            }
            let trace = std::backtrace::Backtrace::capture();
            let trace = (trace.status() == std::backtrace::BacktraceStatus::Captured)
                .then(|| format!("\n{trace}"));
            let message = format!("{info}{}", trace.unwrap_or_default());
            FIRST.set(FIRST.take().or(Some(message)));
        }));
    });
    IS_WATCHED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_WATCHED.set(false);
    let first = take();
    outcome.unwrap_or_else(|_| Err(anyhow::anyhow!(first.unwrap_or_default())))
}

/// The first panic since the last call.
pub(super) fn take() -> Option<String> {
    FIRST.take()
}
