//! Builds the images of `kind-config/Dockerfile` from programs of the host.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::tools::{Tools, run, run_now};
use crate::backend::local::programs::find;

const DOCKERFILE: &str = include_str!("../../../kind-config/Dockerfile");
/// Overrides the Dockerfile's base image. `scratch` works, and needs no registry.
const BASE_IMAGE: &str = "KIND_BASE_IMAGE";
/// The registry's image, where the host does not have its program.
const PUBLIC_REGISTRY: &str = "registry:2";

/// The stages that run in the clusters.
pub(super) const FOR_NODES: [&str; 4] = ["controller", "runs", "completes", "crashes"];

/// The images of one run.
pub(super) struct Images {
    /// Tags the images, and labels the containers.
    pub run_id: String,
    git: PathBuf,
    registry: Option<PathBuf>,
}

impl Images {
    pub fn new(run_id: String) -> anyhow::Result<Self> {
        let git = find("git", None, "install it with your system's package manager")?;
        Ok(Self {
            run_id,
            git,
            registry: find("docker-registry", None, "").ok(),
        })
    }

    /// The image of one of the Dockerfile's stages.
    pub fn name(&self, stage: &str) -> String {
        match (stage, &self.registry) {
            ("registry", None) => PUBLIC_REGISTRY.to_owned(),
            _ => format!("fleetlab-{stage}:{}", self.run_id),
        }
    }

    /// The stages that are built here.
    pub fn stages(&self) -> impl Iterator<Item = &'static str> {
        FOR_NODES
            .into_iter()
            .chain(["git"])
            .chain(self.registry.is_some().then_some("registry"))
    }

    /// Builds them all, in a `context` folder that is removed afterwards.
    pub async fn build(&self, tools: &Tools, context: &Path) -> anyhow::Result<()> {
        self.fill(context)
            .context("cannot gather the programs for the images")?;
        let base = std::env::var(BASE_IMAGE)
            .ok()
            .map(|image| format!("--build-arg=BASE_IMAGE={image}"));
        for stage in self.stages() {
            let flags = [
                format!("--target={stage}"),
                format!("--tag={}", self.name(stage)),
                context.display().to_string(),
            ];
            let arguments = ["build", "--quiet", "--force-rm"]
                .map(String::from)
                .into_iter()
                .chain(base.clone())
                .chain(flags);
            run(&tools.docker, arguments).await.with_context(|| {
                format!("cannot build the {stage} image ({BASE_IMAGE} sets its base)")
            })?;
        }
        Ok(fs::remove_dir_all(context)?)
    }

    fn fill(&self, context: &Path) -> anyhow::Result<()> {
        let helpers = PathBuf::from(run_now(&self.git, ["--exec-path"])?.trim());
        let shell = PathBuf::from("/bin/sh");
        let programs = [
            (
                "controller",
                Some(std::env::current_exe()?),
                "/fleetlab".into(),
            ),
            ("git", Some(self.git.clone()), "/bin/git".into()),
            ("git", Some(self.git.clone()), helpers.join("git")),
            (
                "git",
                Some(helpers.join("git-http-backend")),
                helpers.join("git-http-backend"),
            ),
            ("registry", self.registry.clone(), "/docker-registry".into()),
            ("workload", Some(shell.clone()), shell),
            (
                "workload",
                Some(find("sleep", None, "install coreutils")?),
                "/bin/sleep".into(),
            ),
        ];
        for (folder, program, path) in programs {
            let root = context.join(folder);
            fs::create_dir_all(&root)?;
            if let Some(program) = program {
                copy(&program, &root, &path)?;
                libraries(&program)
                    .iter()
                    .try_for_each(|library| copy(library, &root, library))?;
            }
        }
        Ok(fs::write(context.join("Dockerfile"), DOCKERFILE)?)
    }
}

fn copy(file: &Path, root: &Path, path: &Path) -> anyhow::Result<()> {
    let target = root.join(path.strip_prefix("/")?);
    if !target.exists() {
        fs::create_dir_all(target.parent().unwrap_or(root))?;
        fs::copy(file, &target).with_context(|| format!("cannot copy {}", file.display()))?;
    }
    Ok(())
}

/// `ldd` fails for a static program, which has none.
fn libraries(program: &Path) -> Vec<PathBuf> {
    let listing = run_now(Path::new("ldd"), [program]).unwrap_or_default();
    listing
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
        .map(PathBuf::from)
        .collect()
}
