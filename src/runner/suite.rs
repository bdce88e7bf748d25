//! Finds the scenarios to run, and binds their steps.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use cucumber::gherkin::tagexpr::TagOperation;
use cucumber::tag::Ext;
use regex::Regex;

use crate::feature::{self, Mistake, Scenario};
use crate::project::Project;
use crate::steps::{Bound, Steps};

/// Which scenarios to run. The default is all of the project's.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Feature files or folders; FILE:LINE picks the scenario there [default: the project's features]
    #[arg(value_name = "PATH[:LINE]")]
    pub paths: Vec<String>,
    /// Only scenarios whose tags match, such as '@smoke and not @slow'
    #[arg(long, value_name = "EXPR", value_parser = parse_tags)]
    pub tags: Option<TagOperation>,
    /// Only scenarios whose name matches
    #[arg(long, value_name = "REGEX")]
    pub name: Option<Regex>,
    /// Only every Nth scenario, starting with the Ith
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

fn parse_tags(text: &str) -> Result<TagOperation, &'static str> {
    text.trim()
        .parse()
        .map_err(|_| "write tags with their @, joined by and, or, not and parentheses")
}

/// One of several equal parts of a run.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: NonZeroUsize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard
            .filter(|shard| (1..=shard.count.get()).contains(&shard.index))
            .ok_or("write I/N, with I from 1 to N")
    }
}

/// A scenario that is ready to run.
pub struct Case<'a> {
    /// The scenario as it is written.
    pub scenario: Scenario,
    /// Its steps, in the same order.
    pub steps: Vec<Bound<'a>>,
    /// Its project's root, where its fixtures are.
    pub root: PathBuf,
    /// Its project's profile, if that names one.
    pub default_profile: Option<String>,
}

/// The scenarios of a selection.
#[derive(Default)]
pub struct Suite<'a> {
    /// Those that can run, in the order of their files.
    pub cases: Vec<Case<'a>>,
    /// What is wrong with the others.
    pub mistakes: BTreeSet<Mistake>,
}

impl<'a> Suite<'a> {
    /// Reads the selected feature files. Fails if a path or a project file cannot be read.
    pub fn load(selection: &Selection, steps: &'a Steps) -> anyhow::Result<Self> {
        let mut suite = Self::default();
        let mut selected = 0;
        for (file, lines) in files(&selection.paths)? {
            let project = Project::find(std::path::absolute(&file)?.parent().unwrap_or(&file))?;
            let scenarios = feature::read(&file).unwrap_or_else(|mistake| {
                suite.mistakes.insert(mistake);
                Vec::new()
            });
            let is_stray = |line: &&usize| {
                !scenarios.is_empty() && !scenarios.iter().any(|each| each.is_at(**line))
            };
            let stray = lines.iter().flatten().filter(is_stray);
            suite.mistakes.extend(
                stray.map(|line| Mistake::new(&file, *line, "there is no scenario at this line")),
            );
            for scenario in scenarios {
                let is_named = lines
                    .iter()
                    .any(|line| line.is_none_or(|line| scenario.is_at(line)));
                if !is_named || !selection.admits(&scenario) {
                    continue;
                }
                selected += 1;
                if selection
                    .shard
                    .is_none_or(|shard| (selected - 1) % shard.count == shard.index - 1)
                {
                    suite.add(scenario, &project, steps);
                }
            }
        }
        Ok(suite)
    }

    fn add(&mut self, scenario: Scenario, project: &Project, steps: &'a Steps) {
        match steps.bind(&scenario) {
            Ok(steps) => self.cases.push(Case {
                scenario,
                steps,
                root: project.root.clone(),
                default_profile: project.profile.clone(),
            }),
            Err(mistakes) => self.mistakes.extend(mistakes),
        }
    }
}

impl Selection {
    fn admits(&self, scenario: &Scenario) -> bool {
        self.tags
            .as_ref()
            .is_none_or(|tags| tags.eval(&scenario.tags))
            && self
                .name
                .as_ref()
                .is_none_or(|name| name.is_match(&scenario.name))
    }
}

/// Each feature file, with the lines asked for. `None` asks for all of it.
type Files = BTreeMap<PathBuf, Vec<Option<usize>>>;

fn files(paths: &[String]) -> anyhow::Result<Files> {
    let mut files = Files::new();
    if paths.is_empty() {
        let here = std::env::current_dir()?;
        for folder in Project::find(&here)?.features() {
            let folder = folder.strip_prefix(&here).unwrap_or(&folder);
            ensure!(
                folder.exists(),
                "there is no folder {}: put .feature files in one, name them in the command, \
                 or let `fleetlab init` write a first one",
                folder.display()
            );
            gather(folder, None, &mut files)?;
        }
    }
    for text in paths {
        let at_line = text
            .rsplit_once(':')
            .and_then(|(path, line)| Some((path, Some(line.parse().ok()?))));
        let (path, line) = at_line
            .filter(|_| !Path::new(text).exists())
            .unwrap_or((text, None));
        gather(Path::new(path), line, &mut files)?;
    }
    Ok(files)
}

fn gather(path: &Path, line: Option<usize>, files: &mut Files) -> anyhow::Result<()> {
    let cannot_read = || format!("cannot read {}", path.display());
    if !path.metadata().with_context(cannot_read)?.is_dir() {
        files.entry(path.to_owned()).or_default().push(line);
        return Ok(());
    }
    if line.is_some() {
        bail!("{} is a folder, which has no lines", path.display());
    }
    for entry in path.read_dir().with_context(cannot_read)? {
        let entry = entry.with_context(cannot_read)?;
        let is_feature = entry
            .path()
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("feature"));
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (is_feature || entry.file_type()?.is_dir()) {
            gather(&entry.path(), None, files)?;
        }
    }
    Ok(())
}
