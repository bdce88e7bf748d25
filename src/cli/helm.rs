//! `fleetlab helm`: the built-in renderer, with Helm's flags and output.

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use fleetlab_manifest::Files;
use fleetlab_render::helm::{
    self, Assignment, Capabilities, Chart, Event, Glob, Ignore, Inputs, KubeVersion, Outcome,
    Release, Rendered,
};
use fleetlab_render::template::Entropy;
use serde_json::Value;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Render a chart and print its manifests
    #[command(override_usage = "fleetlab helm template [OPTIONS] [NAME] <CHART>")]
    Template(Template),
}

#[derive(clap::Args)]
struct Template {
    /// The release's name, or the chart if nothing follows
    #[arg(value_name = "NAME")]
    first: PathBuf,
    /// A chart's folder or .tgz
    chart: Option<PathBuf>,
    /// The release's namespace
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    values: Values,
    /// The version of Kubernetes in .Capabilities
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More API versions for .Capabilities
    #[arg(short, long, value_delimiter = ',', value_name = "VERSION")]
    api_versions: Vec<String>,
    /// Set .Release.IsUpgrade instead of .Release.IsInstall
    #[arg(long)]
    is_upgrade: bool,
    /// Do not check the values against values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    /// Print the files of crds/ too
    #[arg(long)]
    include_crds: bool,
    /// Leave out hooks
    #[arg(long)]
    no_hooks: bool,
    /// Leave out tests
    #[arg(long)]
    skip_tests: bool,
    /// Print only what these templates wrote, such as templates/service.yaml
    #[arg(short, long, value_name = "PATTERN")]
    show_only: Vec<String>,
    #[command(flatten)]
    _ignored: Ignored,
}

// Helm's flags that do not change the manifests of a local chart.
#[derive(clap::Args)]
struct Ignored {
    #[arg(long, hide = true)]
    debug: bool,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, value_parser = ["client", "true"])]
    dry_run: Option<String>,
    #[arg(long, hide = true)]
    skip_crds: bool,
    #[arg(long, hide = true)]
    create_namespace: bool,
    #[arg(long, hide = true)]
    version: Option<String>,
}

#[derive(clap::Args)]
struct Values {
    /// Files of values, or - for standard input; later ones win
    #[arg(
        short = 'f',
        long = "values",
        value_delimiter = ',',
        value_name = "FILE"
    )]
    files: Vec<PathBuf>,
    /// Set values: a.b=1,c[0]=x
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Set values as strings
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// Set values from JSON
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Set values to the contents of files
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// Set one value to a string, commas and all
    #[arg(long, value_name = "KEY=VALUE")]
    set_literal: Vec<String>,
}

/// Runs the command. A chart that fails exits with 1, as in Helm.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Command::Template(template) = args.command;
    match template
        .render()
        .and_then(|rendered| template.print(rendered))
    {
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_none_or(|e| e.kind() != io::ErrorKind::BrokenPipe) =>
        {
            eprintln!("error: {error:#}");
            Ok(ExitCode::FAILURE)
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

impl Template {
    /// The chart and its output are never freed: the process is about to end.
    fn render(&self) -> anyhow::Result<&'static Rendered> {
        let (name, path) = match &self.chart {
            Some(chart) => (self.first.to_string_lossy(), chart),
            None => ("release-name".into(), &self.first),
        };
        let is_label = |label: &str| {
            let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            !label.is_empty() && label.chars().all(allowed) && label.trim_matches('-') == label
        };
        ensure!(
            name.len() <= 53 && name.split('.').all(is_label),
            "invalid release name {name:?}: use at most 53 small letters, digits, dashes and dots"
        );
        let chart = load(path).with_context(|| format!("cannot load {}", path.display()))?;
        let chart = Box::leak(Box::new(chart));
        let api_version = &*chart.metadata().api_version;
        ensure!(
            matches!(api_version, "v1" | "v2"),
            "Chart.yaml: invalid chart apiVersion {api_version:?}: write v2"
        );
        ensure!(
            chart.metadata().chart_type != "library",
            "library charts are not installable"
        );
        let missing: Vec<_> = chart
            .missing_dependencies()
            .into_iter()
            .map(|missing| missing.name)
            .collect();
        ensure!(
            missing.is_empty(),
            "found in Chart.yaml, but missing in charts/ directory: {}",
            missing.join(", ")
        );

        let mut capabilities = Capabilities::default();
        if let Some(version) = &self.kube_version {
            capabilities.kube_version = KubeVersion::parse(version)?;
        }
        for version in &self.api_versions {
            Arc::make_mut(&mut capabilities.api_versions).insert(version.clone());
        }
        let release = Release {
            is_upgrade: self.is_upgrade,
            ..Release::install(name, &self.namespace)
        };
        let values = self.values.merged()?;
        let inputs = Inputs {
            #[expect(
                clippy::disallowed_methods,
                reason = "its passwords and certificates may be deployed"
            )]
            entropy: Entropy {
                seed: rand::random(),
                now: jiff::Timestamp::now(),
            },
            skip_schema_validation: self.skip_schema_validation,
            keep_integers: true,
            ..Inputs::new(&release, &values, &capabilities)
        };
        match chart.render(&inputs)? {
            Outcome::Rendered(rendered) => Ok(Box::leak(rendered)),
            Outcome::Needs(_) => unreachable!("offline, every lookup finds nothing"),
        }
    }

    fn print(&self, rendered: &Rendered) -> anyhow::Result<()> {
        for warning in &rendered.warnings {
            eprintln!("warning: {warning}");
        }
        let crds = rendered
            .crds
            .iter()
            .filter(|_| self.include_crds)
            .map(|crd| (&*crd.source, &*crd.text));
        let manifests = rendered
            .manifests
            .iter()
            .map(|document| (&*document.source, document.text.as_bytes()));
        let mut parts: Vec<_> = crds.chain(manifests).collect();
        let starts_blank = parts.is_empty() && self.show_only.is_empty();
        if let Some((_, last)) = parts.last_mut() {
            *last = last.trim_ascii_end();
        }
        let skipped = |hook: &&helm::Hook| {
            self.no_hooks || self.skip_tests && hook.events.contains(&Event::Test)
        };
        let hooks = rendered.hooks.iter().filter(|hook| !skipped(hook));
        parts.extend(hooks.map(|hook| (&*hook.document.source, hook.document.text.as_bytes())));

        let mut shown = Vec::new();
        for pattern in &self.show_only {
            let (glob, before) = (Glob::plain(pattern), shown.len());
            let fits = |source: &str| {
                source
                    .split_once('/')
                    .zip(glob.as_ref())
                    .is_some_and(|((_, path), glob)| glob.matches(path))
            };
            shown.extend(parts.iter().filter(|(source, _)| fits(source)));
            ensure!(
                shown.len() > before,
                "could not find template {pattern} in chart"
            );
        }
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        if starts_blank {
            writeln!(out)?;
        }
        for (source, text) in if shown.is_empty() { parts } else { shown } {
            writeln!(out, "---\n# Source: {source}")?;
            out.write_all(text)?;
            writeln!(out)?;
        }
        Ok(out.flush()?)
    }
}

impl Values {
    /// Only `--set` makes integers: numbers from files and JSON are floats.
    fn merged(&self) -> anyhow::Result<Value> {
        let mut values = serde_json::json!({});
        for path in &self.files {
            let mut source = Vec::new();
            let read = match path.to_str() {
                Some("-") => io::stdin().read_to_end(&mut source),
                _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut source)),
            };
            let parsed = read
                .map_err(anyhow::Error::from)
                .and_then(|_| Ok(helm::parse_values(&source)?));
            helm::merge_values(
                &mut values,
                parsed.with_context(|| path.display().to_string())?,
            );
        }
        for argument in &self.set_json {
            if argument.trim_start().starts_with('{') {
                helm::merge_values(
                    &mut values,
                    serde_json::from_str(argument).context("--set-json")?,
                );
            } else {
                helm::assign(&mut values, argument, Assignment::Json)?;
            }
        }
        make_floats(&mut values);
        for (arguments, how) in [
            (&self.set, Assignment::Typed),
            (&self.set_string, Assignment::Text),
            (
                &self.set_file,
                Assignment::File(&|path| std::fs::read_to_string(path)),
            ),
            (&self.set_literal, Assignment::Literal),
        ] {
            arguments
                .iter()
                .try_for_each(|argument| helm::assign(&mut values, argument, how))?;
        }
        Ok(values)
    }
}

fn make_floats(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(make_floats),
        Value::Object(map) => map.values_mut().for_each(make_floats),
        _ => {}
    }
}

fn load(path: &Path) -> anyhow::Result<Chart> {
    if !path.is_dir() {
        return Ok(Chart::from_archive(&std::fs::read(path)?)?);
    }
    let root = path.canonicalize()?;
    let mut folder = Folder {
        ignore: Ignore::parse(b"")?,
        files: Files::new(),
        bytes: 0,
        root,
    };
    let rules = folder.root.join(Ignore::FILE);
    if rules.exists() {
        folder.ignore = Ignore::parse(&std::fs::read(folder.follow(&rules)?)?)?;
    }
    folder.read(&folder.root.clone(), "")?;
    Ok(Chart::load(&folder.files)?)
}

/// A chart's folder, while it is being read.
struct Folder {
    root: PathBuf,
    ignore: Ignore,
    files: Files,
    bytes: u64,
}

impl Folder {
    fn follow(&self, link: &Path) -> anyhow::Result<PathBuf> {
        let target = link
            .canonicalize()
            .with_context(|| link.display().to_string())?;
        ensure!(
            target.starts_with(&self.root),
            "{} is a link to outside the chart",
            link.display()
        );
        ensure!(
            !link.starts_with(&target) || link == target,
            "{} is a link to a folder above it",
            link.display()
        );
        Ok(target)
    }

    fn read(&mut self, folder: &Path, prefix: &str) -> anyhow::Result<()> {
        for entry in folder.read_dir()? {
            let entry = entry?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let (path, kind) = (entry.path(), entry.file_type()?);
            let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
            if self.ignore.ignores(&name, is_folder) {
                continue;
            }
            if kind.is_symlink() {
                self.follow(&path)?;
            }
            // As in an archive, an entry counts for a block however small it is.
            self.bytes += 512;
            if is_folder {
                self.read(&path, &format!("{name}/"))?;
            } else if kind.is_file() || path.is_file() {
                let content = read_file(&path).with_context(|| name.clone())?;
                self.bytes += content.len() as u64;
                self.files.insert(name, content.into());
            } else {
                bail!("{name} is not a regular file");
            }
            ensure!(
                self.bytes <= helm::MAX_CHART_BYTES,
                "it is larger than the limit of {} MiB",
                helm::MAX_CHART_BYTES >> 20
            );
        }
        Ok(())
    }
}

fn read_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    ensure!(
        size <= helm::MAX_FILE_BYTES,
        "it is larger than the limit of {} MiB",
        helm::MAX_FILE_BYTES >> 20
    );
    let mut content = vec![0; size as usize];
    file.read_exact(&mut content)?;
    Ok(content)
}
