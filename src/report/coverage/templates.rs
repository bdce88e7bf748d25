//! The coverage of a chart's templates.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fleetlab_render::template::coverage::{self, Counted, Part, Role};
use fleetlab_render::template::{Functions, Options};

use super::file::File;
use super::{Candidates, OPTIONS_FILES};

/// Whether a file is below the `templates/` of a chart, or of a bundle that has no chart.
pub(super) fn is_template(path: &Path) -> bool {
    let is_home = |folder: &Path| {
        let mut marks = OPTIONS_FILES.iter().chain(&["Chart.yaml"]);
        marks.any(|mark| folder.with_file_name(mark).is_file())
    };
    (path.ancestors().skip(1)).any(|folder| folder.ends_with("templates") && is_home(folder))
}

/// The coverage of each template that can be parsed.
pub(super) fn cover(templates: &Candidates, counted: &[Counted]) -> BTreeMap<PathBuf, File> {
    let options = Options {
        functions: Functions::Helm,
        ..Options::default()
    };
    let parsed = (templates.iter())
        .filter_map(|(path, text)| Some((path, (text, coverage::parts(text, &options).ok()?))));
    let mut parsed: BTreeMap<_, _> = parsed.collect();
    for counted in counted {
        for path in templates.meant_by(&counted.name, &counted.text) {
            let own = parsed
                .get_mut(path)
                .into_iter()
                .flat_map(|(_, parts)| parts);
            own.zip(&counted.parts)
                .for_each(|(own, part)| own.runs += part.runs);
        }
    }
    let files = parsed.into_iter().map(|(path, (text, parts))| {
        let is_partial =
            (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"));
        (path.to_owned(), file(text, &parts, is_partial))
    });
    files.collect()
}

/// Each `if`, `with` and `range`: its pipeline's place, and its two parts.
pub(super) fn forks(parts: &[Part]) -> impl Iterator<Item = (&Range<usize>, &[Part; 2])> {
    parts
        .array_windows()
        .filter_map(|pair| match &pair[0].role {
            Role::Then(test) => Some((test, pair)),
            _ => None,
        })
}

fn file(text: &[u8], parts: &[Part], is_partial: bool) -> File {
    let breaks: Vec<_> = (0..text.len()).filter(|at| text[*at] == b'\n').collect();
    let line_at = |offset: usize| breaks.partition_point(|at| *at < offset) + 1;
    let mut file = File::default();
    // What a partial has outside its definitions is never rendered.
    for part in parts
        .iter()
        .filter(|part| !(is_partial && part.role == Role::Root))
    {
        let written = part.pieces.iter().flat_map(|piece| {
            let lines =
                (line_at(piece.start)..).zip(text[piece.clone()].split(|byte| *byte == b'\n'));
            lines.filter_map(|(number, line)| (!line.trim_ascii().is_empty()).then_some(number))
        });
        let written: Vec<_> = written.collect();
        written.iter().for_each(|line| file.line(*line, part.runs));
        if let (Role::Definition(name), Some(line)) = (&part.role, written.first()) {
            file.definitions.push((*line, name.clone(), part.runs));
        }
    }
    let forks = forks(parts)
        .map(|(test, [then, otherwise])| (line_at(test.start), [then.runs, otherwise.runs]));
    file.forks = forks.collect();
    file.forks.sort_by_key(|(line, _)| *line);
    file
}
