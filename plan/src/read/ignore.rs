//! `.fleetignore` files.

use fleetlab_manifest::yaml;

use crate::glob::Glob;
use crate::{Diagnostic, Place, Profile, Quirk};

pub const FILE_NAME: &str = ".fleetignore";

/// The lines of one file.
#[derive(Debug, Default)]
pub struct Ignore {
    names: Vec<Glob>,
    folders: Vec<String>,
}

impl Ignore {
    pub fn parse(
        file: &str,
        content: &[u8],
        profile: &Profile,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let mut ignore = Self::default();
        for (index, line) in text(file, content, profile, warnings).lines().enumerate() {
            let pattern = without_trailing_blanks(line);
            if pattern.trim().is_empty() || pattern.starts_with('#') {
                continue;
            }
            let place = || Place::line(file, index + 1);
            if let Some(hint) = flaw(pattern) {
                let warning =
                    Diagnostic::warning("ignore-pattern", format!("`{pattern}` can never match"));
                warnings.push(warning.at(place()).hint(hint));
            }
            match pattern.get(1..).is_none_or(|rest| !rest.contains("/*")) {
                true => ignore.names.push(Glob::new(pattern).map_err(|error| {
                    Diagnostic::error("ignore-pattern", format!("`{pattern}`: {error}")).at(place())
                })?),
                false => ignore
                    .folders
                    .extend(pattern.strip_suffix("/*").map(str::to_owned)),
            }
        }
        Ok(ignore)
    }

    pub fn matches(&self, name: &str, is_folder: bool) -> bool {
        self.names.iter().any(|glob| glob.matches(name))
            || is_folder && self.folders.iter().any(|folder| folder == name)
    }
}

fn text(file: &str, content: &[u8], profile: &Profile, warnings: &mut Vec<Diagnostic>) -> String {
    let as_fleet_reads = String::from_utf8_lossy(content);
    let decoded = yaml::decode(content).unwrap_or(as_fleet_reads.clone());
    let clean = decoded
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    if clean.lines().eq(as_fleet_reads.lines()) {
        return clean;
    }
    let loss = match as_fleet_reads.starts_with('\u{feff}') {
        true => "starts with a byte order mark, so stock Fleet loses its first line",
        false => "is in UTF-16 or has CR line ends, so stock Fleet loses its lines",
    };
    let warning =
        Diagnostic::warning("saved-form", format!("this file {loss}")).at(Place::line(file, 1));
    warnings.push(
        warning
            .hint("save it as UTF-8 with no mark and with LF line ends")
            .caused_by(Quirk::MisreadsSavedForms),
    );
    match (
        profile.has(Quirk::MisreadsSavedForms),
        as_fleet_reads.strip_prefix('\u{feff}'),
    ) {
        (false, _) => clean,
        (true, Some(rest)) => format!("#{rest}"),
        (true, None) => String::new(),
    }
}

fn without_trailing_blanks(line: &str) -> &str {
    let trimmed = line.trim_end();
    match trimmed.ends_with('\\') {
        true => &line[..line.ceil_char_boundary(trimmed.len() + 1)],
        false => trimmed,
    }
}

/// How to mend a line that matches no name.
fn flaw(pattern: &str) -> Option<String> {
    if pattern.starts_with('!') {
        return Some("`!` does not bring a file back; narrow the other patterns instead".into());
    }
    if pattern.starts_with(char::is_whitespace) {
        return Some("remove the blank before it".into());
    }
    let (folder, name) = pattern.rsplit_once('/')?;
    let folder_name = folder
        .rsplit('/')
        .find(|step| !step.starts_with('*'))
        .unwrap_or(folder);
    if name == "*"
        && folder == folder_name
        && !folder.is_empty()
        && !folder.contains(['*', '?', '['])
    {
        return None;
    }
    Some(match name {
        "" | "*" | "**" => {
            format!("patterns match single names, at any depth: write `{folder_name}`")
        }
        _ => format!(
            "patterns match single names, at any depth: write `{name}`, in the `{FILE_NAME}` of that folder"
        ),
    })
}
