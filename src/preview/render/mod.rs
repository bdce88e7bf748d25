//! `fleetlab render`: what each cluster gets.

mod folder;
mod report;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use fleetlab_manifest::yaml;
use fleetlab_plan::release;
use serde::Serialize;
use serde_json::Value;

use super::findings;
use super::fleet::{Deployed, Fleet, Member, Planned};
use super::secrets::Secrets;
use super::session::{Caution, Inputs, Session};
use super::words::{inert, short};
use folder::Folder;
use report::{Report, Row};

/// The arguments of `fleetlab render`.
#[derive(clap::Args)]
pub struct Args {
    /// The repository's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Only this cluster: a name, a display name or a glob
    #[arg(long = "cluster", value_name = "NAME")]
    clusters: Vec<String>,
    /// Only this bundle: a name, a folder or a glob
    #[arg(long = "bundle", value_name = "NAME")]
    bundles: Vec<String>,
    /// Also write each deployment as plain YAML, to DIR/WORKSPACE/CLUSTER/BUNDLE.yaml
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    caution: Caution,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A line for each bundle
    #[default]
    Summary,
    /// Every object, as one stream
    Yaml,
    /// Every deployment, with its values
    Json,
}

/// A deployment as it is shown.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    cluster: &'a str,
    bundle: &'a str,
    namespace: &'a str,
    release: &'a str,
    values: Value,
    namespace_labels: Value,
    namespace_annotations: Value,
    objects: Vec<Value>,
    hooks: Vec<Value>,
    partial: bool,
}

/// What is kept of one deployment until its turn to be printed.
struct Printed {
    output: Vec<u8>,
    namespace: String,
    objects: usize,
    is_partial: bool,
    file: Option<String>,
}

impl<'a> View<'a> {
    fn new(
        fleet: &Fleet,
        planned: &'a Planned,
        member: &'a Member,
        deployed: &'a Deployed,
        secrets: &Secrets,
    ) -> Self {
        let release = &*deployed.release;
        let shown = |object: &Value| {
            let mut object = fleet.stated(member, release, object);
            secrets.object(&mut object);
            object
        };
        let keys = |keys: fleetlab_plan::spec::Labels| {
            let mut keys = Value::from_iter(keys);
            secrets.value(&mut keys);
            keys
        };
        Self {
            cluster: &member.key,
            bundle: &planned.key,
            namespace: &release.namespace,
            release: &release.name,
            values: secrets.values(&release.values),
            namespace_labels: keys(release::namespace_labels(&deployed.options, &fleet.profile)),
            namespace_annotations: keys(deployed.options.namespace_annotations.clone()),
            objects: release
                .crds
                .iter()
                .chain(&release.objects)
                .map(|object| shown(&object.value))
                .collect(),
            hooks: deployed.hooks().map(shown).collect(),
            partial: !deployed.missing.is_empty(),
        }
    }

    fn yaml(&self) -> String {
        let heading = format!("---\n# {} on {}\n", self.bundle, self.cluster);
        self.objects
            .iter()
            .chain(&self.hooks)
            .flat_map(|object| [heading.clone(), yaml::to_string(object)])
            .collect()
    }
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let fleet = Session::open(&args.folder, &args.inputs, args.caution)?.fleet()?;
    let members = fleet.choose_members(&args.clusters)?;
    let bundles: Vec<&Planned> = fleet
        .choose_bundles(&args.bundles)?
        .into_iter()
        .map(|index| &fleet.bundles[index])
        .collect();
    let mut folder = args.out.as_deref().map(Folder::open).transpose()?;
    let mut report = Report::new(&fleet, &args.bundles, &bundles);
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    let mut write = |bytes: &[u8]| findings::unless_reader_left(out.write_all(bytes));

    if args.format == Format::Json {
        write(b"{\"deployments\": [")?;
    }
    let printed = |planned: &Planned| {
        fleet.deployments_on(planned, &members, |member, outcome| {
            outcome.map(|deployed| print(&fleet, planned, member, &deployed, &args))
        })
    };
    for (planned, outcomes) in bundles.iter().zip(fleet.each_bundle(&bundles, printed)) {
        let mut row = Row::default();
        for (member, outcome) in members
            .iter()
            .map(|&index| &fleet.members[index])
            .zip(outcomes)
        {
            let Some(printed) = outcome.and_then(|outcome| report.keep(planned, member, outcome))
            else {
                continue;
            };
            if args.format == Format::Json {
                write(if report.deployments == 1 {
                    b"\n"
                } else {
                    b",\n"
                })?;
            }
            write(&printed.output)?;
            if let Some((folder, text)) = folder.as_mut().zip(printed.file) {
                folder.write(
                    &format!("{}/{}.yaml", member.key, planned.bundle.name),
                    &text,
                )?;
            }
            row.clusters.push(short(&member.key));
            row.namespaces.insert(printed.namespace);
            row.objects.insert(printed.objects);
            row.is_partial |= printed.is_partial;
        }
        report.rows.push((short(&planned.key), row));
    }
    if let Some(folder) = folder {
        folder.close(args.clusters.is_empty() && args.bundles.is_empty())?;
    }
    report.errors.sort();
    report.unknown.sort();
    match args.format {
        Format::Json => write(report.json().as_bytes())?,
        Format::Summary => write(inert(&(report.table() + &report.ending())).as_bytes())?,
        Format::Yaml => eprint!("{}", inert(&report.ending())),
    }
    findings::unless_reader_left(out.flush())?;
    Ok(findings::exit_code(
        !report.errors.is_empty(),
        !report.unknown.is_empty(),
        args.caution,
    ))
}

fn print(
    fleet: &Fleet,
    planned: &Planned,
    member: &Member,
    deployed: &Deployed,
    args: &Args,
) -> Printed {
    let release = &deployed.release;
    let view = (args.format != Format::Summary || args.out.is_some()).then(|| {
        View::new(
            fleet,
            planned,
            member,
            deployed,
            &Secrets::of([deployed], fleet.show_secrets),
        )
    });
    Printed {
        output: match (&view, args.format) {
            (Some(view), Format::Json) => serde_json::to_vec(view).expect("JSON values serialize"),
            (Some(view), Format::Yaml) => view.yaml().into_bytes(),
            _ => Vec::new(),
        },
        file: view.filter(|_| args.out.is_some()).map(|view| view.yaml()),
        namespace: release.namespace.clone(),
        objects: release.crds.len() + release.objects.len(),
        is_partial: !deployed.missing.is_empty(),
    }
}
