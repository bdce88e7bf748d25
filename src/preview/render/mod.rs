//! `fleetlab render`: what each cluster gets.

mod folder;

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use fleetlab_manifest::yaml;
use fleetlab_plan::release;
use serde::Serialize;
use serde_json::Value;

use super::findings::{self, Finding, caveats, grouped, problem_json, unknown_count};
use super::fleet::{Deployed, Fleet, Member, Planned, Problem, Setback};
use super::secrets::Secrets;
use super::session::{Caution, Inputs, Session};
use super::words::{count, inert, listed, short};
use folder::Folder;

/// How many bundles and errors a summary lists.
const ROWS_SHOWN: usize = 20;
const ERRORS_SHOWN: usize = 5;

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
pub struct View<'a> {
    pub cluster: &'a str,
    pub bundle: &'a str,
    pub namespace: &'a str,
    pub release: &'a str,
    pub values: Value,
    pub namespace_labels: Value,
    pub namespace_annotations: Value,
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    pub partial: bool,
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
    pub fn new(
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

struct Report<'a> {
    fleet: &'a Fleet,
    rows: Vec<(&'a str, Row<'a>)>,
    deployments: usize,
    errors: Vec<Problem>,
    unknown: Vec<Problem>,
}

#[derive(Default)]
struct Row<'a> {
    clusters: Vec<&'a str>,
    namespaces: BTreeSet<String>,
    objects: BTreeSet<usize>,
    is_partial: bool,
}

impl<'a> Report<'a> {
    fn new(fleet: &'a Fleet, names: &[String], bundles: &[&Planned]) -> Self {
        let is_asked = |problem: &Problem| {
            names.is_empty()
                || problem.bundle.is_none()
                || names.iter().any(|name| problem.is_about(name))
        };
        let refuses_asked = |problem: &Problem| {
            bundles
                .iter()
                .any(|planned| problem.git_repo == Some(planned.owner.document.key()))
        };
        let errors = fleet.problems.iter().filter(|problem| {
            problem.diagnostic.is_error() && (is_asked(problem) || refuses_asked(problem))
        });
        Self {
            errors: errors
                .cloned()
                .chain(bundles.iter().filter_map(|planned| planned.failure()))
                .collect(),
            unknown: fleet
                .unknown
                .iter()
                .filter(|problem| is_asked(problem))
                .cloned()
                .collect(),
            rows: Vec::new(),
            deployments: 0,
            fleet,
        }
    }

    fn keep(
        &mut self,
        planned: &Planned,
        member: &Member,
        outcome: Result<Printed, Setback>,
    ) -> Option<Printed> {
        let problem = |diagnostic| Problem::of(planned, Some(member), diagnostic);
        match outcome {
            Ok(printed) => {
                self.deployments += 1;
                return Some(printed);
            }
            Err(Setback::Failed(error)) => self.errors.push(problem(error)),
            Err(Setback::Unknown(reason)) => self.unknown.push(problem(reason)),
            Err(Setback::HeldBack | Setback::Unpartitioned) => {}
        }
        None
    }

    fn json(&self) -> String {
        let list = |problems: &[Problem], field| {
            problems
                .iter()
                .map(|problem| format!("\n{}", problem_json(problem, field)))
                .collect::<Vec<_>>()
                .join(",")
        };
        format!(
            "],\n\"errors\": [{}],\n\"notEvaluated\": [{}],\n\"assumptions\": {},\n\"profile\": {}}}\n",
            list(&self.errors, "message"),
            list(&self.unknown, "reason"),
            Value::from(self.fleet.assumptions.clone()),
            Value::from(self.fleet.profile.name()),
        )
    }

    fn table(&self) -> String {
        let rows = self.rows.iter().filter(|(_, row)| !row.clusters.is_empty());
        let mut lines = vec![["BUNDLE", "NAMESPACE", "OBJECTS", "CLUSTERS"].map(str::to_owned)];
        lines.extend(rows.clone().take(ROWS_SHOWN).map(|(bundle, row)| {
            let ends: BTreeSet<_> = row
                .objects
                .first()
                .into_iter()
                .chain(row.objects.last())
                .collect();
            let objects = ends
                .into_iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join("-");
            let objects = objects + if row.is_partial { " (partial)" } else { "" };
            let first = row.namespaces.first().cloned().unwrap_or_default();
            let namespace = if row.namespaces.len() > 1 {
                format!("{first}, …")
            } else {
                first
            };
            [
                (*bundle).to_owned(),
                namespace,
                objects,
                listed(&row.clusters),
            ]
        }));
        let width = |column: usize| {
            lines
                .iter()
                .map(|line| line[column].chars().count())
                .max()
                .unwrap_or_default()
        };
        let (bundles, namespaces, objects) = (width(0), width(1), width(2));
        let lines = lines
            .iter()
            .map(|[a, b, c, d]| format!("{a:bundles$}  {b:namespaces$}  {c:objects$}  {d}\n"));
        match rows.count() {
            0 => String::new(),
            1..=ROWS_SHOWN => lines.chain(["\n".to_owned()]).collect(),
            all => lines
                .chain([format!(
                    "and {} more; --bundle chooses among them\n\n",
                    all - ROWS_SHOWN
                )])
                .collect(),
        }
    }

    fn ending(&self) -> String {
        let (errors, unknown) = (
            grouped(self.errors.iter().cloned()),
            grouped(self.unknown.iter().cloned()),
        );
        let mut text: String = errors
            .iter()
            .take(ERRORS_SHOWN)
            .map(Finding::text)
            .collect();
        if errors.len() > ERRORS_SHOWN {
            text += &format!(
                "and {} more, which `fleetlab check` lists\n",
                errors.len() - ERRORS_SHOWN
            );
        }
        let rows = self
            .rows
            .iter()
            .map(|(_, row)| row)
            .filter(|row| !row.clusters.is_empty());
        let clusters: BTreeSet<_> = rows.clone().flat_map(|row| &row.clusters).collect();
        let mut assumptions = self.fleet.assumptions.clone();
        if rows.clone().any(|row| row.is_partial) {
            assumptions
                .push("a `valuesFrom` object that nothing supplies is empty (partial)".to_owned());
        }
        format!(
            "{text}{}{} of {} on {}, {}{}, as {}\n",
            caveats(&unknown, &assumptions, false),
            count(self.deployments, "deployment"),
            count(rows.count(), "bundle"),
            count(clusters.len(), "cluster"),
            count(errors.len(), "error"),
            unknown_count(&unknown),
            self.fleet.profile,
        )
    }
}
