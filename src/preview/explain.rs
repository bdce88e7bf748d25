//! `fleetlab explain`: why a cluster gets a bundle, and where each option and value came from.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use fleetlab_manifest::object::{Path, Step};
use fleetlab_plan::explain::{Explanation, Origin, Verdict};
use fleetlab_plan::origin::{Layer, Source};
use fleetlab_plan::target::Choice;
use fleetlab_plan::{path, values};
use serde_json::{Map, Value, json};

use super::findings::{self, Finding, caveats, grouped};
use super::fleet::{Deployed, Fleet, Member, Planned, Problem, Setback};
use super::secrets::Secrets;
use super::session::{Caution, Inputs, Session};
use super::words::{self, listed, short};
use crate::report::MASKED;

/// A longer value is cut short, unless it is the one asked about.
const LONGEST_VALUE: usize = 100;

/// The arguments of `fleetlab explain`.
#[derive(clap::Args)]
pub struct Args {
    /// A cluster's name or display name
    cluster: String,
    /// A bundle's name or folder [default: a line for each bundle]
    bundle: Option<String>,
    /// A value such as `image.tag`, or an option such as `namespaceLabels.tier`
    path: Option<String>,
    /// The repository's folder
    #[arg(short = 'C', long, value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    caution: Caution,
    #[command(flatten)]
    inputs: Inputs,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let fleet = Session::open(&args.folder, &args.inputs, args.caution)?.fleet()?;
    let index = match fleet.choose_members(std::slice::from_ref(&args.cluster))?[..] {
        [index] => index,
        ref several => bail!(
            "`{}` may be {}",
            args.cluster,
            listed(several.iter().map(|&index| &fleet.members[index].key))
        ),
    };
    let member = &fleet.members[index];
    let bundles = fleet
        .choose_bundles(args.bundle.as_slice())?
        .into_iter()
        .map(|index| &fleet.bundles[index]);
    let mut bundles: Vec<&Planned> = bundles.collect();
    if bundles.iter().any(|planned| planned.reaches(member)) {
        bundles.retain(|planned| planned.reaches(member));
    }
    let is_asked = |problem: &Problem| {
        args.bundle
            .as_ref()
            .is_none_or(|name| problem.is_about(name))
    };
    let mut errors: Vec<Problem> = fleet.errors().filter(is_asked).collect();
    let mut unknown: Vec<Problem> = fleet
        .unknown
        .iter()
        .filter(|problem| is_asked(problem))
        .cloned()
        .collect();

    let mut text = String::new();
    for planned in bundles {
        let explanation = Explanation::new(&planned.bundle, &member.cluster, &fleet.profile);
        let subject = Subject {
            fleet: &fleet,
            planned,
            member,
            explanation,
        };
        let outcome = fleet.deploy(planned, member, &fleet.targets(planned)[index]);
        text += &subject.verdict(outcome.as_ref());
        if args.bundle.is_some() && args.path.is_none() {
            text += &subject.targets();
        }
        match (outcome, &args.path) {
            (Some(Ok(deployed)), Some(path)) => text += &subject.one(&deployed, path)?,
            (Some(Ok(deployed)), None) if args.bundle.is_some() => text += &subject.all(&deployed),
            (Some(Err(Setback::Failed(error))), _) => {
                errors.push(Problem::of(planned, Some(member), error))
            }
            (Some(Err(Setback::Unknown(reason))), _) => {
                unknown.push(Problem::of(planned, Some(member), reason))
            }
            _ => {}
        }
    }
    let (errors, unknown) = (grouped(errors), grouped(unknown));
    text += "\n";
    text.extend(errors.iter().map(Finding::text));
    findings::print(&format!(
        "{text}{}As {}\n",
        caveats(&unknown, &fleet.assumptions, false),
        fleet.profile
    ))?;
    Ok(findings::exit_code(
        !errors.is_empty(),
        !unknown.is_empty(),
        args.caution,
    ))
}

struct Subject<'a> {
    fleet: &'a Fleet,
    planned: &'a Planned,
    member: &'a Member,
    explanation: Explanation<'a>,
}

impl Subject<'_> {
    fn target_name(&self, index: usize) -> String {
        match self.planned.bundle.spec.targets[index].name.as_str() {
            "" => format!(
                "target {}",
                index + 1 - self.planned.bundle.spec.customizations()
            ),
            name => name.to_owned(),
        }
    }

    fn verdict(&self, outcome: Option<&Result<Deployed, Setback>>) -> String {
        let (spec, cluster) = (&self.planned.bundle.spec, short(&self.member.key));
        let verdicts = self.explanation.verdicts();
        let applied = verdicts
            .iter()
            .enumerate()
            .filter(|(_, verdict)| **verdict == Verdict::Applies);
        let with = Some(listed(applied.map(|(index, _)| self.target_name(index))))
            .filter(|names| !names.is_empty());
        let with = with
            .map(|names| format!(", with the customization {names}"))
            .unwrap_or_default();
        let words = match (outcome, self.explanation.choice()) {
            (Some(Ok(Deployed { release, .. })), _) => {
                let paused = if spec.paused || self.member.paused {
                    ", once it is no longer paused"
                } else {
                    ""
                };
                format!(
                    "goes to {cluster} as the release {}/{}{with}{paused}",
                    release.namespace, release.name
                )
            }
            (Some(Err(Setback::Failed(_))), _) => format!("targets {cluster}{with}, and fails"),
            (Some(Err(Setback::Unknown(_))), _) => {
                format!("targets {cluster}{with}, and could not be evaluated")
            }
            (Some(Err(Setback::HeldBack)), _) => format!(
                "targets {cluster}{with}, but another cluster's template error holds it back"
            ),
            (Some(Err(Setback::Unpartitioned)), _) => {
                format!("targets {cluster}, which is in none of its partitions and gets nothing")
            }
            (None, _) if !self.planned.reaches(self.member) => {
                format!("does not see {cluster}, which is in another namespace")
            }
            (None, _) if self.planned.targeting.is_err() => {
                "goes nowhere, because of an error".to_owned()
            }
            (None, Choice::Excluded(index)) => format!(
                "skips {cluster}: {} has doNotDeploy",
                self.target_name(*index)
            ),
            (None, _) => {
                let reasons = verdicts[spec.customizations()..]
                    .iter()
                    .filter_map(|verdict| match verdict {
                        Verdict::Misses(reason) => Some(reason),
                        _ => None,
                    });
                format!("does not target {cluster}: {}", listed(reasons))
            }
        };
        format!("{} {words}\n", short(&self.planned.key))
    }

    fn targets(&self) -> String {
        let lines = self
            .explanation
            .verdicts()
            .into_iter()
            .enumerate()
            .map(|(index, verdict)| {
                let words = match verdict {
                    Verdict::Selects => "selects the cluster".to_owned(),
                    Verdict::Applies => "applies".to_owned(),
                    Verdict::Excludes => "matches, and has doNotDeploy".to_owned(),
                    Verdict::Shadowed(by) => {
                        format!("matches, but is shadowed by {}", self.target_name(by))
                    }
                    Verdict::Moot => "matches, but has no effect".to_owned(),
                    Verdict::Misses(reason) => format!("does not match: {reason}"),
                };
                let place = self.planned.bundle.origins.near(Layer::Target(index), &[]);
                let place =
                    place.map_or_else(|| self.planned.owner.title(), |place| place.to_string());
                format!("  {} ({place}) {words}\n", self.target_name(index))
            });
        format!("\nTargets:\n{}", lines.collect::<String>())
    }

    fn all(&self, deployed: &Deployed) -> String {
        let secrets = Secrets::of([deployed], self.fleet.show_secrets);
        let options = leaves(&options(deployed), &[])
            .into_iter()
            .map(|(path, value)| self.option(&path, &value, &secrets, LONGEST_VALUE));
        let paths = leaves(&deployed.release.values, &[]);
        let sections = [
            ("Options", options.collect::<String>()),
            (
                "Values",
                self.values(deployed, &paths, &secrets, LONGEST_VALUE),
            ),
        ];
        sections
            .into_iter()
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(title, lines)| format!("\n{title}:\n{lines}"))
            .collect()
    }

    fn one(&self, deployed: &Deployed, written: &str) -> anyhow::Result<String> {
        let secrets = Secrets::of([deployed], self.fleet.show_secrets);
        let parsed = Path::parse(written.trim_start_matches('.'))
            .with_context(|| format!("`{written}` is not a path such as image.tag"))?;
        let keys = parsed.0.iter().map_while(|step| match step {
            Step::Field(key) => Some(key.as_str()),
            Step::Index(_) => None,
        });
        let keys: Vec<&str> = keys.collect();
        let value_keys = [&["helm", "values"][..], &["Values"]]
            .iter()
            .find_map(|start| keys.strip_prefix(*start))
            .unwrap_or(&keys);
        let mut in_force =
            self.defaults(deployed)
                .into_iter()
                .fold(Map::new(), |mut all, (below, source)| {
                    let own = below
                        .iter()
                        .rev()
                        .fold(source.node.to_value(), |inner, key| json!({key: inner}));
                    values::merge(&mut all, &own.as_object().cloned().unwrap_or_default());
                    all
                });
        values::merge(&mut in_force, &deployed.release.values);
        let paths = leaves(&in_force, value_keys);
        let mut text = self.values(deployed, &paths, &secrets, usize::MAX);
        text.extend(
            leaves(&options(deployed), &keys)
                .iter()
                .map(|(path, value)| self.option(path, value, &secrets, usize::MAX)),
        );
        if text.is_empty() {
            bail!(
                "nothing sets `{written}`: it is neither a value, nor a default of the chart, nor an option"
            );
        }
        Ok(format!("\n{text}"))
    }

    fn option(&self, path: &[String], value: &Value, secrets: &Secrets, longest: usize) -> String {
        let origins = match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["namespaceLabels", key] => self.explanation.namespace_label(key),
            ["namespaceAnnotations", key] => self.explanation.namespace_annotation(key),
            ref keys => self.explanation.option(keys),
        };
        let mut shown = value.clone();
        secrets.value(&mut shown);
        entry(path, &shown, shown != *value, &origins, secrets, longest)
    }

    fn values(
        &self,
        deployed: &Deployed,
        leaves: &[(Vec<String>, Value)],
        secrets: &Secrets,
        longest: usize,
    ) -> String {
        let (supplied, defaults) = (&deployed.release.values, self.defaults(deployed));
        let all_shown = secrets.values(supplied);
        let entries = leaves.iter().map(|(path, _)| {
            let keys: Vec<&str> = path.iter().map(String::as_str).collect();
            let origins = self.origins(deployed, &defaults, &keys);
            let value = values::get(supplied, &keys)
                .or(origins.first().map(|origin| &origin.value))
                .cloned()
                .unwrap_or_default();
            let mut shown = all_shown
                .as_object()
                .and_then(|all| values::get(all, &keys))
                .unwrap_or(&value)
                .clone();
            secrets.helm_value(&mut shown);
            entry(path, &shown, shown != value, &origins, secrets, longest)
        });
        entries.collect()
    }

    /// Each place that sets a value, the one that counts first.
    fn origins(
        &self,
        deployed: &Deployed,
        defaults: &[(Vec<String>, Source)],
        keys: &[&str],
    ) -> Vec<Origin> {
        let origin = |place, part: String, value: &Value| Origin {
            place,
            part,
            value: value.clone(),
            quirk: None,
        };
        let mut origins = Vec::new();
        for (object, own) in deployed.values_from.iter().rev() {
            let part = format!(
                "valuesFrom {} {}/{}",
                object.kind, object.namespace, object.name
            );
            origins.extend(values::get(own, keys).map(|value| origin(None, part, value)));
        }
        origins.extend(self.explanation.value(keys));
        for (below, source) in defaults.iter().rev() {
            let below: Vec<&str> = below.iter().map(String::as_str).collect();
            let found = keys
                .strip_prefix(&below[..])
                .and_then(|rest| source.value(rest));
            origins.extend(found.map(|(place, value)| {
                origin(
                    self.planned.in_repository(place),
                    "the chart's defaults".into(),
                    &value,
                )
            }));
        }
        origins
    }

    /// The `values.yaml` files of the chart and its subcharts, each with the key that it lies below.
    fn defaults(&self, deployed: &Deployed) -> Vec<(Vec<String>, Source)> {
        self.planned
            .content()
            .map(|content| content.defaults(&deployed.options))
            .unwrap_or_default()
    }
}

/// A value, where it came from, and what it overrode. What a secret overrides may be one too.
fn entry(
    path: &[String],
    shown: &Value,
    is_secret: bool,
    origins: &[Origin],
    secrets: &Secrets,
    longest: usize,
) -> String {
    let cut = |value: &Value| words::cut(&value.to_string(), longest);
    let mut text = format!("  {} = {}\n", path::dotted(path), cut(shown));
    for (rank, origin) in origins.iter().enumerate() {
        let hides =
            is_secret || origin.part.starts_with("valuesFrom Secret") && !secrets.are_shown();
        let mut written = if hides {
            MASKED.into()
        } else {
            origin.value.clone()
        };
        secrets.value(&mut written);
        text += &match rank {
            0 if written == *shown => format!("      from {origin}\n"),
            0 => format!("      from {} at {origin}\n", cut(&written)),
            _ => format!("      over {} from {origin}\n", cut(&written)),
        };
    }
    text
}

fn options(deployed: &Deployed) -> Map<String, Value> {
    let mut options = deployed.options.clone();
    options
        .helm
        .iter_mut()
        .for_each(|helm| (helm.values, helm.template_values) = Default::default());
    json!(options).as_object().cloned().unwrap_or_default()
}

/// The paths at or below `start` that hold anything but a map with entries.
fn leaves(map: &Map<String, Value>, start: &[&str]) -> Vec<(Vec<String>, Value)> {
    let entries = map
        .iter()
        .filter(|(key, _)| start.first().is_none_or(|first| first == key));
    let found = entries.flat_map(|(key, value)| {
        let below = match value {
            Value::Object(inner) if !inner.is_empty() || key == "helm" => {
                leaves(inner, start.get(1..).unwrap_or_default())
            }
            _ if start.len() > 1 => Vec::new(),
            _ => vec![(Vec::new(), value.clone())],
        };
        below
            .into_iter()
            .map(move |(rest, value)| ([vec![key.clone()], rest].concat(), value))
    });
    found.collect()
}
