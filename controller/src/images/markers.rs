//! Comments such as `# {"$imagepolicy": "apps:web"}`, and the values that they mark.
//!
//! An update replaces the bytes of those values and no others.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use fleetlab_manifest::yaml::{self, Dialect, Style};
use fleetlab_plan::tree::{EntryKind, Tree};
use fleetlab_plan::{Diagnostic, Place, path};
use serde_json::Value;

use crate::sources::{Blob, Changes};

/// The key of Flux's markers.
pub const POLICY_KEY: &str = "$imagepolicy";
/// The key of Fleet's markers.
pub const SCAN_KEY: &str = "$imagescan";

const LONGEST_QUOTE: usize = 200;

/// The markers in part of a repository.
#[derive(Debug, Default)]
pub struct Marked {
    /// The files that have usable markers, by path from the repository's root.
    pub files: BTreeMap<String, MarkedFile>,
    /// What was meant as a marker and cannot work as one.
    pub problems: Vec<Diagnostic>,
}

/// A file and its markers.
#[derive(Debug)]
pub struct MarkedFile {
    /// Its content.
    pub text: String,
    /// Its markers, from first to last.
    pub markers: Vec<Marker>,
}

/// A well-formed marker that follows a value.
#[derive(Debug)]
pub struct Marker {
    /// What it asks for, such as `apps:web:tag`.
    pub setter: String,
    /// The value as it is now.
    pub value: String,
    /// Its line, counted from 1.
    pub line: usize,
    span: Range<usize>,
    style: Style,
}

/// A marked value that changes.
#[derive(Debug)]
pub struct Edit<'a> {
    /// The file's path from the repository's root.
    pub path: &'a str,
    /// The marker, with the old value.
    pub marker: &'a Marker,
    /// The new value.
    pub value: String,
}

/// Finds the markers with `key` in the files at or below `roots`, each of which must exist.
pub fn find(tree: &dyn Tree, roots: &[&str], key: &str) -> io::Result<Marked> {
    let mut paths = BTreeSet::new();
    for root in roots {
        list(tree, root, &mut paths)?;
    }
    let mut marked = Marked::default();
    for path in paths {
        let content = tree.read(&path)?;
        marked.add(path, &content, key);
    }
    Ok(marked)
}

/// A warning about a marker.
pub fn problem(path: &str, line: usize, message: impl Into<String>) -> Diagnostic {
    Diagnostic::warning("image-marker", message).at(Place::line(path, line))
}

impl Marker {
    /// The value in the marked one's style, with quotes if it would not read as text without.
    fn spell(&self, value: &str) -> String {
        let is_simple = value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/:@+".contains(c));
        let reads_back = |dialect: Dialect| {
            dialect
                .parse_all(value.as_bytes())
                .is_ok_and(|read| read == [value])
        };
        match self.style {
            Style::Plain
                if is_simple && reads_back(Dialect::Helm) && reads_back(Dialect::Kustomize) =>
            {
                value.into()
            }
            Style::SingleQuoted if is_simple => format!("'{value}'"),
            _ => Value::from(value).to_string(),
        }
    }
}

impl Marked {
    /// Gives each marker the value that `resolve` has for it, if any. Returns the values that
    /// differ, and the new contents of their files.
    pub fn update(
        &self,
        mut resolve: impl FnMut(&str, &Marker) -> Option<String>,
    ) -> (Vec<Edit<'_>>, Changes) {
        let (mut edits, mut changes) = (Vec::new(), Changes::new());
        for (path, file) in &self.files {
            let (mut text, mut copied) = (String::new(), 0);
            for marker in &file.markers {
                if let Some(value) = resolve(path, marker).filter(|value| *value != marker.value) {
                    text.push_str(&file.text[copied..marker.span.start]);
                    text.push_str(&marker.spell(&value));
                    copied = marker.span.end;
                    edits.push(Edit {
                        path,
                        marker,
                        value,
                    });
                }
            }
            if copied > 0 {
                text.push_str(&file.text[copied..]);
                changes.insert(path.clone(), Some(Blob::File(text.into())));
            }
        }
        (edits, changes)
    }

    fn add(&mut self, path: String, content: &[u8], key: &str) {
        let decoded = yaml::decode(content);
        let readable = decoded
            .clone()
            .unwrap_or_else(|_| String::from_utf8_lossy(content));
        let attempts = attempts(&readable, key);
        let Some(&first) = attempts.values().next() else {
            return;
        };
        let unusable = |line, why: &str| {
            problem(
                &path,
                line,
                format!("marker {} updates nothing: {why}", quoted(first)),
            )
        };
        let first_line = attempts.keys().next().copied().unwrap_or(1);
        if !is_read(&path) {
            let why = "only files named *.yaml, *.yml or Kustomization are updated";
            return self
                .problems
                .push(unusable(first_line, why).hint("write the name in that letter case"));
        }
        if matches!(decoded, Ok(Cow::Owned(_))) {
            return self
                .problems
                .push(unusable(first_line, "the file is in UTF-16").hint("save it as UTF-8"));
        }
        let comments = match decoded.and_then(|text| yaml::trailing_comments(&text)) {
            Ok(comments) => comments,
            Err(error) => {
                return self.problems.push(unusable(
                    error.line,
                    &format!("the file is not valid YAML: {}", error.message),
                ));
            }
        };

        let lines = line_starts(&readable);
        let mut comments: BTreeMap<_, _> = comments
            .into_iter()
            .map(|comment| {
                (
                    lines.partition_point(|start| *start <= comment.scalar.end),
                    comment,
                )
            })
            .collect();
        let mut markers = Vec::new();
        for (line, attempt) in attempts {
            let comment = comments.remove(&line);
            let text = comment
                .as_ref()
                .map_or(attempt, |comment| comment.text.trim_start_matches('#'));
            let fields = serde_json::from_str::<BTreeMap<String, String>>(text);
            let Some(setter) = fields.ok().and_then(|mut fields| fields.remove(key)) else {
                let malformed =
                    problem(&path, line, format!("marker {} is malformed", quoted(text)));
                self.problems.push(malformed.hint(format!(
                    "the whole comment must be JSON such as {{\"{key}\": \"…\"}}"
                )));
                continue;
            };
            let Some(comment) = comment else {
                let misplaced = problem(
                    &path,
                    line,
                    format!("marker {} does not follow a scalar value", quoted(attempt)),
                );
                self.problems.push(misplaced.hint(
                    "put it right after the value, on its line and outside any block scalar",
                ));
                continue;
            };
            markers.push(Marker {
                setter,
                value: comment.value,
                line,
                span: comment.scalar,
                style: comment.style,
            });
        }
        if !markers.is_empty() {
            self.files.insert(
                path,
                MarkedFile {
                    text: readable.into_owned(),
                    markers,
                },
            );
        }
    }
}

/// By line, each comment that names `key`, except in prose and in lines that are commented out.
fn attempts<'a>(text: &'a str, key: &str) -> BTreeMap<usize, &'a str> {
    let word = key.trim_start_matches('$');
    if !text.to_ascii_lowercase().contains(word) {
        return BTreeMap::new();
    }
    let lines = line_starts(text)
        .into_iter()
        .map(|start| text[start..].split(['\r', '\n']).next().unwrap_or_default());
    let attempt = |line: &'a str| {
        let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
        let lower = line.to_ascii_lowercase();
        let named = lower
            .find(key)
            .or_else(|| lower.find(&format!("\"{word}\"")))?;
        let start = line[..named].rfind('#')?;
        let comment = line[start + 1..].trim();
        let is_alone = line[..start].trim_start_matches('#').is_empty() && comment.starts_with('{');
        (!line.starts_with('#') || is_alone).then_some(comment)
    };
    (1..)
        .zip(lines)
        .filter_map(|(number, line)| Some((number, attempt(line)?)))
        .collect()
}

/// The offset of each line. YAML ends one at LF, CRLF or CR.
fn line_starts(text: &str) -> Vec<usize> {
    let breaks = text
        .match_indices(['\r', '\n'])
        .filter(|(at, _)| !text[*at..].starts_with("\r\n"));
    std::iter::once(0)
        .chain(breaks.map(|(at, _)| at + 1))
        .collect()
}

fn quoted(comment: &str) -> &str {
    comment[..comment.floor_char_boundary(LONGEST_QUOTE)].trim()
}

fn is_read(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml") || path::split(path).1 == "Kustomization"
}

/// Adds the files at or below `root` that are read, or would be in another letter case.
fn list(tree: &dyn Tree, root: &str, files: &mut BTreeSet<String>) -> io::Result<()> {
    let (written, root) = (root, path::join("", root));
    let mut exists = root.is_empty();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let entries = match tree.list(&folder) {
            // A submodule's files cannot be committed to from here.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => continue,
            entries => entries?,
        };
        for entry in entries {
            let path = path::join(&folder, &entry.name);
            let is_inside = path == root || path::strip_folder(&path, &root).is_some();
            exists |= is_inside && entry.kind != EntryKind::Link;
            match entry.kind {
                EntryKind::Folder if is_inside || path::strip_folder(&root, &path).is_some() => {
                    folders.push(path)
                }
                EntryKind::File
                    if is_inside && (is_read(&path) || is_read(&path.to_ascii_lowercase())) =>
                {
                    files.insert(path);
                }
                _ => {}
            }
        }
    }
    if !exists {
        return Err(io::Error::new(
            io::ErrorKind::NotFound,
            format!("the path {written:?} is not a file or folder of the repository"),
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use fleetlab_manifest::Files;

    use super::*;

    const MARKER: &str = r#"# {"$imagepolicy": "apps:web"}"#;

    fn marked(name: &str, content: impl AsRef<[u8]>) -> Marked {
        let files = Files::from([(name.to_owned(), content.as_ref().to_vec().into())]);
        find(&files, &["."], POLICY_KEY).unwrap()
    }

    fn updated(text: &str, value: &str) -> String {
        let marked = marked("a.yaml", text.replace('%', MARKER));
        assert_eq!(marked.problems, []);
        let (_, changes) = marked.update(|_, _| Some(value.into()));
        let Some(Blob::File(content)) = &changes["a.yaml"] else {
            panic!("no file")
        };
        String::from_utf8_lossy(content).replace(MARKER, "%")
    }

    fn problems(name: &str, content: impl AsRef<[u8]>) -> String {
        marked(name, content)
            .problems
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn a_value_keeps_its_quotes_and_gains_them_when_it_must() {
        for (old, value, new) in [
            ("a", "1.2.3", "1.2.3"),
            ("'a'", "1.20", "'1.20'"),
            ("\"a\"", "v1", "\"v1\""),
            ("a", "1.20", "\"1.20\""),
            ("a", "0755", "\"0755\""),
            ("a", "1e3", "\"1e3\""),
            ("a", "on", "\"on\""),
            ("a", "null", "\"null\""),
            ("a", "2024-01-31", "\"2024-01-31\""),
            ("a", "", "\"\""),
            ("'a'", "b'\nc: d", "\"b'\\nc: d\""),
            ("&tag a", "b", "&tag b"),
        ] {
            assert_eq!(
                updated(&format!("tag: {old}  %\n"), value),
                format!("tag: {new}  %\n")
            );
        }
    }

    #[test]
    fn line_ends_and_a_byte_order_mark_are_kept() {
        for end in ["\n", "\r\n", "\r"] {
            let file = |value| format!("\u{feff}é: {value} %{end}{end}---{end}- {value} %");
            assert_eq!(updated(&file("old"), "new"), file("new"));
        }
    }

    #[test]
    fn a_file_that_cannot_be_updated_says_why() {
        let text = format!("a: b {MARKER}\n");
        let utf16: Vec<u8> = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert!(problems("a.yaml", utf16).contains("UTF-16"));
        assert!(
            problems("a.yaml", [b"# caf\xe9\n", text.as_bytes()].concat())
                .contains("save the file as UTF-8")
        );
        assert!(problems("a.YAML", &text).contains("letter case"));
        assert!(
            problems("a.yaml", text.replace("imagepolicy", "imagePolicy")).contains("malformed")
        );
    }

    #[test]
    fn prose_and_lines_that_are_commented_out_are_not_markers() {
        let text = format!(
            "# Mark a value with $imagepolicy.\n# image: a {MARKER}\nkey: '$imagepolicy'\n"
        );
        let marked = marked("a.yaml", text);
        assert!(
            marked.files.is_empty() && marked.problems.is_empty(),
            "{marked:?}"
        );
    }
}
