//! Bundles of plain manifests, and their overlays.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use fleetlab_manifest::schema::Schema;
use fleetlab_manifest::{Files, object, patch, yaml};
use serde_json::Value;

use super::Object;
use crate::decode::syntax_error;
use crate::{Diagnostic, Place, Profile, Quirk, path};

pub fn is_manifest(file: &str) -> bool {
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|extension| file.ends_with(extension))
}

/// The files that belong to no nested bundle, chart or overlay.
pub fn own_files(files: &Files) -> impl Iterator<Item = (&String, &Bytes)> {
    let is_marker = |name: &str| ["fleet.yaml", "fleet.yml", "Chart.yaml"].contains(&name);
    let nested = files
        .keys()
        .map(|file| path::split(file))
        .filter(|(_, name)| is_marker(name));
    let nested: BTreeSet<&str> = nested
        .map(|(folder, _)| folder)
        .chain(["overlays"])
        .collect();
    files.iter().filter(move |(file, _)| {
        !is_marker(file)
            && !file
                .match_indices('/')
                .any(|(end, _)| nested.contains(&file[..end]))
    })
}

/// The files after each overlay has replaced, added and patched its share.
pub fn with_overlays(
    files: &Files,
    overlays: &[String],
    warnings: &mut Vec<Diagnostic>,
) -> Result<Files, Diagnostic> {
    let mut result = files.clone();
    for overlay in overlays {
        let folder = format!("overlays/{overlay}");
        let (patches, whole): (Vec<_>, Vec<_>) = path::below(files, &folder)
            .partition(|(file, _)| path::split(file).1.contains("_patch."));
        result.extend(
            whole
                .into_iter()
                .map(|(file, content)| (file.to_owned(), content.clone())),
        );
        for (file, content) in patches {
            let (within, name) = path::split(file);
            let target = path::join(within, &name.replacen("_patch.", ".", 1));
            let file = format!("{folder}/{file}");
            let fail = |message| Diagnostic::error("overlay", message).at(Place::file(&file));
            let Some(base) = result.get_mut(&target) else {
                let error = fail(format!("failed to find base file {target} to patch"));
                return Err(error.hint("a patch is named after its file, extension included"));
            };
            let mut object = yaml::parse(&*base).map_err(|error| syntax_error(&target, &error))?;
            if yaml::parse_all(&*base).is_ok_and(|documents| documents.len() > 1) {
                let warning = Diagnostic::warning(
                    "later-document",
                    format!("patching `{target}` drops all of its documents but the first"),
                );
                warnings.push(
                    warning
                        .at(Place::line(&file, 1))
                        .hint("give each object a file of its own"),
                );
            }
            let change = yaml::parse(content).map_err(|error| syntax_error(&file, &error))?;
            apply_patch(&mut object, &change)
                .map_err(|error| fail(format!("failed to patch {target}: {error}")))?;
            *base = object.to_string().into();
        }
    }
    Ok(result)
}

fn apply_patch(target: &mut Value, change: &Value) -> Result<(), patch::Error> {
    let is_registered = !["CustomResourceDefinition", "APIService"].contains(&object::kind(target));
    match (
        change,
        Schema::of(object::api_version(target), object::kind(target)),
    ) {
        (Value::Array(_), _) => patch::json(target, change),
        (Value::Null, _) => Ok(()),
        (_, Some(schema)) if is_registered => patch::strategic(target, change, schema),
        _ => {
            patch::merge(target, change);
            Ok(())
        }
    }
}

/// The objects of one file. None at all, if one of its documents has no `kind`.
pub fn objects(
    file: &str,
    content: &[u8],
    profile: &Profile,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Object>, Diagnostic> {
    let text = text(file, content, profile, warnings)?;
    let source: Arc<str> = file.into();
    let mut objects = Vec::new();
    let mut kindless = None;
    for (lines_before, document) in
        yaml::split_documents(&text).map_err(|error| syntax_error(file, &error))?
    {
        let is_blank = |line: &&str| line.trim().is_empty() || line.starts_with('#');
        let line = lines_before + 1 + document.lines().take_while(is_blank).count();
        let place = || Place::line(file, line);
        let value = match parse(file, lines_before, document) {
            Ok(value) => value,
            // Fleet has stopped reading by now.
            Err(_) if kindless.is_some() => continue,
            Err(error) => return Err(error),
        };
        match &value {
            Value::Null => continue,
            Value::Object(map) if map.is_empty() => continue,
            _ if object::kind(&value).is_empty() && (value.is_object() || kindless.is_some()) => {
                kindless.get_or_insert(line);
                continue;
            }
            Value::Object(_) => {}
            _ => {
                let error =
                    Diagnostic::error("not-a-manifest", "this document is not a Kubernetes object")
                        .at(place());
                return Err(error.hint("every YAML and JSON file of a bundle is deployed: list this one in a `.fleetignore`"));
            }
        }
        for value in flattened(Arc::new(value)) {
            if object::api_version(&value).is_empty() || object::kind(&value).is_empty() {
                let warning = Diagnostic::warning(
                    "skipped-document",
                    "this object has no `apiVersion`, so it is not deployed",
                );
                warnings.push(
                    warning
                        .at(place())
                        .hint("add one, or list the file in a `.fleetignore`"),
                );
            } else {
                objects.push(Object {
                    source: source.clone(),
                    line: Some(line),
                    value,
                });
            }
        }
    }
    if let Some(line) = kindless.filter(|_| !objects.is_empty()) {
        let message = format!(
            "this document has no `kind`, so none of the file's {} other objects is deployed",
            objects.len()
        );
        warnings.push(
            Diagnostic::warning("skipped-document", message)
                .at(Place::line(file, line))
                .hint("complete it, or move it out"),
        );
        objects.clear();
    }
    Ok(objects)
}

/// A list's items, or else the object itself.
pub fn flattened(object: Arc<Value>) -> Vec<Arc<Value>> {
    let Some(items) = object.get("items") else {
        return vec![object];
    };
    let items = items
        .as_array()
        .into_iter()
        .flatten()
        .filter(|item| item.is_object())
        .map(|item| {
            let mut item = item.clone();
            if item.get("kind").is_none() && item.get("apiVersion").is_none() {
                item["kind"] = object::kind(&object).trim_end_matches("List").into();
                item["apiVersion"] = object::api_version(&object).into();
            }
            Arc::new(item)
        });
    items.collect()
}

fn parse(file: &str, lines_before: usize, document: &str) -> Result<Value, Diagnostic> {
    // Fleet sees a file's opening `---` as part of its first document.
    if document.trim_start().starts_with('{') && lines_before != 1 {
        return serde_json::from_str(document)
            .map(whole_floats_as_integers)
            .map_err(|error| {
                Diagnostic::error(
                    "invalid-yaml",
                    format!("a document that starts with `{{` must be JSON: {error}"),
                )
                .at(Place::line(file, lines_before + error.line()))
                .hint("put a comment on the line above it, if it is YAML")
            });
    }
    let ended: Cow<'_, str> = if document.ends_with('\n') {
        document.into()
    } else {
        format!("{document}\n").into()
    };
    yaml::parse(&*ended).map_err(|error| {
        syntax_error(
            file,
            &yaml::Error {
                line: error.line + lines_before,
                ..error
            },
        )
    })
}

fn whole_floats_as_integers(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(whole_floats_as_integers).collect(),
        Value::Object(map) => map
            .into_iter()
            .map(|(key, value)| (key, whole_floats_as_integers(value)))
            .collect(),
        mut value => {
            if value.is_f64() {
                crate::values::round_numbers(&mut value);
            }
            value
        }
    }
}

/// The text that documents are cut from.
fn text<'a>(
    file: &str,
    content: &'a [u8],
    profile: &Profile,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Cow<'a, str>, Diagnostic> {
    let text = yaml::decode(content).map_err(|error| syntax_error(file, &error))?;
    let is_little_endian = content.starts_with(&[0xFF, 0xFE]);
    let flaw = match text {
        _ if is_little_endian => "is in UTF-16, which stock Fleet cannot read",
        Cow::Owned(_) => "is in UTF-16, so stock Fleet reads only its first document",
        Cow::Borrowed(text) if text.contains("\r---") => {
            "has CR line ends, so stock Fleet reads only its first document"
        }
        Cow::Borrowed(_) => return Ok(text),
    };
    let warning = Diagnostic::warning("saved-form", format!("this file {flaw}"))
        .at(Place::line(file, 1))
        .hint("save it as UTF-8 with LF line ends")
        .caused_by(Quirk::MisreadsSavedForms);
    let misreads = profile.has(Quirk::MisreadsSavedForms);
    if misreads && is_little_endian {
        return Err(Diagnostic {
            severity: crate::Severity::Error,
            ..warning
        });
    }
    warnings.push(warning);
    let clean = text.replace("\r\n", "\n").replace('\r', "\n");
    Ok(match misreads {
        true => yaml::parse(&clean)
            .map_err(|error| syntax_error(file, &error))?
            .to_string()
            .into(),
        false => clean.into(),
    })
}
