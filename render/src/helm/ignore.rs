//! `.helmignore`.

use fleetlab_manifest::Files;

use super::{Error, Glob};

/// The rules that leave files out of a chart's folder.
#[derive(Clone, Debug)]
pub struct Ignore(Vec<Rule>);

#[derive(Clone, Debug)]
struct Rule {
    glob: Glob,
    whole_path: bool,
    folders_only: bool,
    /// Helm's `!` does not bring files back: it leaves out everything else.
    negated: bool,
}

impl Ignore {
    /// The file's name.
    pub const FILE: &str = ".helmignore";

    /// Reads the rules, and adds Helm's own against hidden files in `templates/`.
    pub fn parse(source: &[u8]) -> Result<Self, Error> {
        let text = String::from_utf8_lossy(source);
        let lines = text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .chain(["templates/.?*"]);
        let rules = (1..)
            .zip(lines)
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let rules = rules.map(|(number, line)| {
            let wrong = |message| Error::file(Self::FILE, Some(number), message);
            if line.contains("**") {
                return Err(wrong("double-star (**) syntax is not supported"));
            }
            let pattern = line.strip_prefix('!').unwrap_or(line);
            let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
            Ok(Rule {
                glob: Glob::plain(pattern.strip_prefix('/').unwrap_or(pattern))
                    .ok_or_else(|| wrong("syntax error in pattern"))?,
                whole_path: pattern.contains('/'),
                folders_only: line.ends_with('/'),
                negated: line.starts_with('!'),
            })
        });
        rules.collect::<Result<_, _>>().map(Self)
    }

    /// Whether a rule leaves out this file or folder itself. All that is in a folder goes with it.
    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|rule| {
            let fits = (is_folder || !rule.folders_only)
                && rule.glob.matches(if rule.whole_path { path } else { name });
            fits != rule.negated
        })
    }
}

/// The files that `.helmignore` and Helm's default rule leave.
pub fn without_ignored(files: &Files) -> Result<Files, Error> {
    let ignore = Ignore::parse(files.get(Ignore::FILE).map_or(&[][..], |rules| rules))?;
    let kept = files.iter().filter(|(path, _)| {
        !ignore.ignores(path, false)
            && !path
                .match_indices('/')
                .any(|(end, _)| ignore.ignores(&path[..end], true))
    });
    Ok(kept
        .map(|(path, content)| (path.clone(), content.clone()))
        .collect())
}
