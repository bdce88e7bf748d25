//! The coverage of one file, and its record in lcov's format.

use std::collections::BTreeMap;
use std::fmt;

/// What has run of one file, by line.
#[derive(Default)]
pub(super) struct File {
    lines: BTreeMap<usize, u64>,
    /// Each `if`, `with` and `range`: how often it found something, and how often not.
    pub forks: Vec<(usize, [u64; 2])>,
    /// Each `define`, by name.
    pub definitions: Vec<(usize, String, u64)>,
    /// Each customization, by name.
    pub customizations: Vec<(usize, String, u64)>,
}

impl File {
    /// Notes that something on a line has run so often.
    pub fn line(&mut self, number: usize, runs: u64) {
        let most = self.lines.entry(number).or_default();
        *most = runs.max(*most);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Each line with something that never ran, and what that is.
    pub fn gaps(&self) -> Vec<(usize, String)> {
        let forks = self.forks.iter().filter_map(|(line, runs)| match runs {
            [0, 0] => Some((*line, "never reached".to_owned())),
            [0, _] => Some((*line, "never true".to_owned())),
            [_, 0] => Some((*line, "never false".to_owned())),
            _ => None,
        });
        let unmatched = self.customizations.iter().filter(|(.., runs)| *runs == 0);
        let unmatched =
            unmatched.map(|(line, name, _)| (*line, format!("{name} applies to no cluster")));
        let mut gaps: Vec<_> = forks.chain(unmatched).collect();
        gaps.sort();
        gaps.dedup();
        gaps
    }
}

/// How many of some counts are not zero, and how many there are.
pub(super) fn tally(runs: impl Iterator<Item = u64>) -> (usize, usize) {
    runs.fold((0, 0), |(hit, all), runs| {
        (hit + usize::from(runs > 0), all + 1)
    })
}

/// The record, after the line that names the file.
impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let functions = || self.definitions.iter().chain(&self.customizations);
        for (line, name, runs) in functions() {
            // A name ends at a comma or with its line, and must be the only one in its file.
            let name = name.replace([',', '\n', '\r'], " ");
            writeln!(
                f,
                "FN:{line},{name} at {line}\nFNDA:{runs},{name} at {line}"
            )?;
        }
        let (hit, all) = tally(functions().map(|(.., runs)| *runs));
        writeln!(f, "FNF:{all}\nFNH:{hit}")?;
        for (block, (line, runs)) in self.forks.iter().enumerate() {
            for (branch, taken) in runs.iter().enumerate() {
                match runs {
                    [0, 0] => writeln!(f, "BRDA:{line},{block},{branch},-")?,
                    _ => writeln!(f, "BRDA:{line},{block},{branch},{taken}")?,
                }
            }
        }
        let (hit, all) = tally(self.forks.iter().flat_map(|(_, runs)| *runs));
        writeln!(f, "BRF:{all}\nBRH:{hit}")?;
        for (line, runs) in &self.lines {
            writeln!(f, "DA:{line},{runs}")?;
        }
        let (hit, all) = tally(self.lines.values().copied());
        writeln!(f, "LF:{all}\nLH:{hit}\nend_of_record")
    }
}
