//! Finds the programs that the local backend runs.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Context;

const FROM_JUST: &str = "run `just tools`, or point KUBEBUILDER_ASSETS at a folder that has it";

/// Where each program is.
#[derive(Clone)]
pub(super) struct Programs {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    pub git: PathBuf,
}

impl Programs {
    pub fn find() -> anyhow::Result<Self> {
        let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
        Ok(Self {
            etcd: find("etcd", assets.as_deref(), FROM_JUST)?,
            api_server: find("kube-apiserver", assets.as_deref(), FROM_JUST)?,
            controller_manager: find("kube-controller-manager", assets.as_deref(), FROM_JUST)?,
            git: find("git", None, "install it with your system's package manager")?,
        })
    }
}

/// A program in `first`, or else on PATH. `remedy` says how to get it.
pub fn find(name: &str, first: Option<&Path>, remedy: &str) -> anyhow::Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = first
        .map(Path::to_owned)
        .into_iter()
        .chain(env::split_paths(&path));
    let found = folders
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    Ok(std::path::absolute(found.with_context(|| {
        format!("{name} is not on PATH: {remedy}")
    })?)?)
}
