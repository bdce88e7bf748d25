//! Turns Ctrl-C into an orderly end, so that a run leaves nothing behind.

use std::sync::LazyLock;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

static INTERRUPTED: LazyLock<watch::Sender<bool>> = LazyLock::new(|| watch::Sender::new(false));

/// From now on SIGINT, SIGTERM and SIGHUP end the run instead of the process.
pub fn catch() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let mut signals =
        runtime.block_on(async { kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>() })?;
    std::thread::spawn(move || {
        runtime.block_on(futures::future::select_all(
            signals.iter_mut().map(|signal| Box::pin(signal.recv())),
        ));
        INTERRUPTED.send_replace(true);
    });
    Ok(())
}

/// Whether the run has been interrupted.
pub fn has_come() -> bool {
    *INTERRUPTED.borrow()
}

/// Returns once it has.
pub async fn comes() {
    // The sender is a static, so the channel never closes.
    let _ = INTERRUPTED
        .subscribe()
        .wait_for(|interrupted| *interrupted)
        .await;
}
