//! Which template branches and customizations of a project its scenarios exercise.
//!
//! Scenarios run copies, in repositories and archives. A copy counts for the project's file that
//! has the same content, and among several for those whose path ends most alike.

mod file;
mod options;
mod templates;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fleetlab_render::template::coverage;

use super::Record;
use super::record::OptionsFile;
use crate::walk;
use file::{File, tally};

const OPTIONS_FILES: [&str; 2] = ["fleet.yaml", "fleet.yml"];
const MOST_GAPS: usize = 10;

/// What the scenarios of a run have exercised so far.
pub struct Coverage {
    roots: BTreeSet<PathBuf>,
    /// In how many scenarios each customization took effect.
    matched: BTreeMap<OptionsFile, BTreeMap<usize, u64>>,
}

/// The coverage of each file, by the path that it is shown under.
pub struct Covered(BTreeMap<String, File>);

impl Coverage {
    /// Starts counting. Templates are counted for the whole process, so this is done only once.
    pub fn start() -> Self {
        coverage::start();
        Self {
            roots: BTreeSet::new(),
            matched: BTreeMap::new(),
        }
    }

    /// Adds a scenario of the project at `root`.
    pub fn add(&mut self, root: &Path, record: Option<&Record>) {
        self.roots.insert(root.to_owned());
        for (file, indices) in record.iter().flat_map(|record| &record.customizations) {
            let counts = self.matched.entry(file.clone()).or_default();
            indices
                .iter()
                .for_each(|index| *counts.entry(*index).or_default() += 1);
        }
    }

    /// Sets the counts against the projects' files.
    pub fn finish(self) -> std::io::Result<Covered> {
        let paths: BTreeSet<_> = self
            .roots
            .iter()
            .flat_map(|root| walk::files(root))
            .collect();
        let counted = coverage::counted();
        let charts = Candidates::read(paths.iter().filter(|path| templates::is_template(path)));
        let mut files = templates::cover(&charts, &counted);

        // A GitRepo may give its bundles' options files any name.
        let deployed = self
            .matched
            .keys()
            .map(|file| fleetlab_plan::path::split(&file.path).1);
        let names: BTreeSet<_> = deployed.chain(OPTIONS_FILES).collect();
        let is_options = |path: &&PathBuf| names.iter().any(|name| path.ends_with(name));
        let options = Candidates::read(paths.iter().filter(is_options));
        let mut matched = BTreeMap::<&Path, BTreeMap<usize, u64>>::new();
        for (file, counts) in &self.matched {
            for path in options.meant_by(&file.path, &file.text) {
                let sums = matched.entry(path).or_default();
                counts
                    .iter()
                    .for_each(|(index, count)| *sums.entry(*index).or_default() += count);
            }
        }
        let branches = options::Branches::of(&counted);
        for (path, text) in options.iter() {
            options::cover(&mut files, (path, text), matched.get(path), &branches);
        }

        let here = std::env::current_dir()?;
        let shown = |path: &Path| {
            path.strip_prefix(&here)
                .unwrap_or(path)
                .display()
                .to_string()
        };
        let files = files.into_iter().filter(|(_, file)| !file.is_empty());
        Ok(Covered(
            files.map(|(path, file)| (shown(&path), file)).collect(),
        ))
    }
}

impl Covered {
    /// As an lcov tracefile.
    pub fn lcov(&self) -> String {
        let records = self.0.iter().filter(|(path, _)| !path.contains('\n'));
        records
            .map(|(path, file)| format!("SF:{path}\n{file}"))
            .collect()
    }

    /// The totals, and the first of what never ran.
    pub fn summary(&self) -> String {
        let files = || self.0.values();
        let (taken, branches) = tally(
            files()
                .flat_map(|file| &file.forks)
                .flat_map(|(_, runs)| *runs),
        );
        let (matched, customizations) = tally(
            files()
                .flat_map(|file| &file.customizations)
                .map(|(.., runs)| *runs),
        );
        let gaps = self.0.iter().flat_map(|(path, file)| {
            let gaps = file.gaps().into_iter();
            gaps.map(move |(line, gap)| format!("  {path}:{line}  {gap}\n"))
        });
        let mut gaps: Vec<_> = gaps.collect();
        if gaps.len() > MOST_GAPS {
            let more = gaps.drain(MOST_GAPS..).count();
            gaps.push(format!("  and {more} more\n"));
        }
        format!(
            "covered: {taken} of {branches} template branches, {matched} of {customizations} customizations\n{}",
            gaps.concat()
        )
    }
}

/// Files of one sort, by their content.
struct Candidates(BTreeMap<Vec<u8>, Vec<PathBuf>>);

impl Candidates {
    fn read<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut by_text = BTreeMap::<_, Vec<_>>::new();
        for (path, text) in paths.filter_map(|path| Some((path, std::fs::read(path).ok()?))) {
            by_text
                .entry(without_mark(&text).to_owned())
                .or_default()
                .push(path.clone());
        }
        Self(by_text)
    }

    fn iter(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let all = self.0.iter();
        all.flat_map(|(text, paths)| paths.iter().map(move |path| (&**path, &**text)))
    }

    /// The files that a copy of this name and content counts for.
    fn meant_by(&self, name: &str, text: &[u8]) -> impl Iterator<Item = &Path> {
        let likeness = move |path: &Path| {
            let steps = path.iter().rev().zip(name.rsplit('/'));
            steps.take_while(|(own, named)| own == named).count()
        };
        let same = self.0.get(without_mark(text)).into_iter().flatten();
        let same = same.map(PathBuf::as_path);
        let best = same.clone().map(likeness).max();
        same.filter(move |path| Some(likeness(path)) == best)
    }
}

/// Helm drops a byte order mark as it loads a chart.
fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
