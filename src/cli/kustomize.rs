//! `fleetlab kustomize`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use bytes::Bytes;
use fleetlab_manifest::{object, schema, yaml};
use fleetlab_render::kustomize::{self, Options, Source};
use serde_json::Value;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the objects of a kustomization, as `kustomize build` does
    Build {
        /// The folder with the kustomization
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Write to this file, or if it is a folder to one file for each object
        #[arg(short, long)]
        output: Option<PathBuf>,
        /// Whether a kustomization may load files outside its own folder
        #[arg(long, value_enum, default_value_t = Restrictor::RootOnly)]
        load_restrictor: Restrictor,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Restrictor {
    #[value(name = "LoadRestrictionsRootOnly")]
    RootOnly,
    #[value(name = "LoadRestrictionsNone")]
    None,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Command::Build {
        dir,
        output,
        load_restrictor,
    } = args.command;
    let folder = dir
        .canonicalize()
        .with_context(|| format!("cannot open {}", dir.display()))?;
    let options = Options {
        unrestricted: load_restrictor == Restrictor::None,
        printed: true,
    };
    let objects = match kustomize::build(&Disk, &folder.to_string_lossy(), options) {
        // Never freed: the process is about to end.
        Ok(objects) => &*objects.leak(),
        Err(error) => {
            let here = format!("{}/", std::env::current_dir()?.display());
            eprintln!("error: {}", error.to_string().replace(&here, ""));
            return Ok(ExitCode::FAILURE);
        }
    };
    let stream = || {
        objects
            .iter()
            .map(yaml::to_string)
            .collect::<Vec<_>>()
            .join("---\n")
    };
    match output {
        Some(folder) if folder.is_dir() => write_each(objects, &folder)?,
        Some(file) => write(&file, &stream())?,
        None => std::io::stdout().write_all(stream().as_bytes())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Names the files as Kustomize does: the namespace leads only where there are several.
fn write_each(objects: &[Value], folder: &Path) -> anyhow::Result<()> {
    let namespaces = || objects.iter().filter_map(namespace);
    let several = namespaces().any(|namespace| Some(namespace) != namespaces().next());
    objects.iter().try_for_each(|object| {
        let namespace = namespace(object).filter(|_| several).unwrap_or_default();
        let parts = [
            namespace,
            object::api_version(object),
            object::kind(object),
            object::name(object),
        ];
        let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        let name = parts.join("_").replace(['/', '\\'], "_").to_lowercase();
        write(&folder.join(name + ".yaml"), &yaml::to_string(object))
    })
}

fn namespace(object: &Value) -> Option<&str> {
    let kind = schema::resource(object::api_version(object), object::kind(object));
    let written = Some(object::namespace(object)).filter(|namespace| !namespace.is_empty());
    kind.is_none_or(|kind| kind.namespaced)
        .then(|| written.unwrap_or("default"))
}

fn write(file: &Path, text: &str) -> anyhow::Result<()> {
    std::fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}

struct Disk;

impl Source for Disk {
    fn read(&self, path: &str) -> std::io::Result<Option<Bytes>> {
        match std::fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => Ok(Some(std::fs::read(path)?.into())),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(error),
            _ => Ok(None),
        }
    }

    fn resolve(&self, path: String) -> String {
        std::fs::canonicalize(&path).map_or(path, |real| real.to_string_lossy().into_owned())
    }
}
