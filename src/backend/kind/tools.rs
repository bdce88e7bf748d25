//! Runs `docker` and `kind`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, ensure};

use crate::backend::local::programs::find;

/// The programs of the host that the backend drives.
#[derive(Clone)]
pub(super) struct Tools {
    pub docker: PathBuf,
    pub kind: PathBuf,
}

impl Tools {
    pub fn find() -> anyhow::Result<Self> {
        ensure!(
            cfg!(target_os = "linux"),
            "--on kind puts this very program in its image, so it needs Linux: use --on local, or a Linux VM"
        );
        let docker = find(
            "docker",
            None,
            "install it from https://docs.docker.com/engine/install",
        )?;
        let kind = find("kind", None, "install it from https://kind.sigs.k8s.io")?;
        run_now(&docker, ["version"])
            .ok()
            .context("no Docker engine answers: start it, or set DOCKER_HOST")?;
        Ok(Self { docker, kind })
    }
}

/// Runs a program to its end and returns its output. Dropping the future kills it.
pub(super) async fn run(
    program: &Path,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> anyhow::Result<String> {
    let mut command = tokio::process::Command::from(command(program, arguments));
    outcome(program, command.kill_on_drop(true).output().await)
}

/// The same, for where nothing can be awaited.
pub(super) fn run_now(
    program: &Path,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> anyhow::Result<String> {
    outcome(program, command(program, arguments).output())
}

fn command(program: &Path, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_remove("KUBECONFIG")
        .stdin(Stdio::null());
    command
}

fn outcome(program: &Path, output: std::io::Result<Output>) -> anyhow::Result<String> {
    let name = program.file_name().unwrap_or_default().display();
    let Output {
        status,
        stdout,
        stderr,
    } = output.with_context(|| format!("cannot run {name}"))?;
    ensure!(
        status.success(),
        "{name} failed: {}",
        String::from_utf8_lossy(&stderr).trim()
    );
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}
