//! `fleetlab up`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use fleetlab_manifest::yaml;
use fleetlab_sim::{Served, Simulation};
use serde_json::Value;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write the kubeconfig, once the clusters are ready. It is removed on exit
    #[arg(long, value_name = "FILE", default_value = "fleetlab.kubeconfig")]
    kubeconfig: PathBuf,
    /// Serve one empty cluster
    #[arg(long)]
    no_controller: bool,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    check_replaceable(&args.kubeconfig)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        #[expect(
            clippy::disallowed_methods,
            reason = "real programs compare timestamps with the wall clock"
        )]
        let simulation = Simulation::starting_at(0, jiff::Timestamp::now());
        simulation.cluster("fleetlab");
        serve(&simulation, &args.kubeconfig).await
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn serve(simulation: &Simulation, path: &Path) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let served = simulation.serve().await?;
    let kubeconfig = served.kubeconfig();
    write_privately(path, &kubeconfig)
        .with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!(
        "Serving until Ctrl-C. In another terminal:\n  kubectl --kubeconfig {path:?} config get-contexts"
    );
    stop.await;
    // A later `up` may have taken the file over.
    if std::fs::read_to_string(path).is_ok_and(|found| found == kubeconfig) {
        std::fs::remove_file(path)?;
    }
    Ok(())
}

/// Refuses a file that has anything in it that this command did not put there.
fn check_replaceable(path: &Path) -> anyhow::Result<()> {
    let text = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let config = yaml::parse(&text).unwrap_or_default();
    let all = |list: &str, is_ours: fn(&Value) -> bool| {
        config[list]
            .as_array()
            .is_some_and(|items| items.iter().all(is_ours))
    };
    let is_ours = all("users", |user| user["name"] == Served::USER)
        && all("contexts", |context| {
            context["context"]["user"] == Served::USER
        })
        && all("clusters", |cluster| {
            cluster["cluster"]["server"]
                .as_str()
                .is_some_and(|url| url.starts_with("https://127.0.0.1:"))
        });
    if !is_ours && !text.is_empty() {
        bail!(
            "{} exists, and `fleetlab up` did not write it: name another file with --kubeconfig",
            path.display()
        );
    }
    Ok(())
}

/// The file appears whole, and only its owner can read the token in it.
fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

/// Listens from the call on, so that a signal that follows the kubeconfig at once is not fatal.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            biased;
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
