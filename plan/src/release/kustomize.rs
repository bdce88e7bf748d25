//! Kustomize, alone or over a chart's output.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use fleetlab_manifest::{Files, object, yaml};
use fleetlab_render::kustomize::{self, Options, Source};
use serde_json::Value;

use super::downloads::{Downloads, is_file_url, is_kustomization};
use super::{FILE_UNAVAILABLE, Need, Object, Stop, base_edits};
use crate::decode::syntax_error;
use crate::read::without_secrets;
use crate::{Diagnostic, Place, Profile, Quirk, path};

const RENDERED: &str = "fleet-manifests.yaml";

/// Carries each object's template through the build, as in Helm.
const SOURCE: &str = "postrenderer.helm.sh/postrender-filename";

/// A bundle's files as Fleet shows them to Kustomize.
struct View<'a> {
    files: &'a Files,
    replaced: Files,
    at_root: bool,
    profile: &'a Profile,
    /// Every kustomization that has been read.
    kustomizations: RefCell<BTreeSet<String>>,
    refused: RefCell<Option<String>>,
    downloads: &'a Downloads,
    /// The URL that the build stopped at.
    lacking: RefCell<Option<String>>,
}

/// Builds the kustomization in `folder`, which `fleet.yaml` spells `dir`.
pub fn build(
    files: &Files,
    folder: &str,
    dir: &str,
    rendered: Vec<Object>,
    downloads: &Downloads,
    profile: &Profile,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Object>, Stop> {
    let file = path::join(folder, "kustomization.yaml");
    let mut view = View {
        files,
        replaced: Files::from([(path::join(folder, RENDERED), stream(rendered.iter()))]),
        at_root: folder.is_empty(),
        profile,
        kustomizations: RefCell::default(),
        refused: RefCell::default(),
        downloads,
        lacking: RefCell::default(),
    };
    if !rendered.is_empty() {
        view.replaced
            .insert(file.clone(), with_rendered(&file, &files[&file])?);
    }
    let at_root = |message: String, hint: &str| -> Stop {
        Diagnostic::error("kustomize-error", message)
            .at(Place::file(&file))
            .hint(hint)
            .caused_by(Quirk::RootKustomizationNoSubfolders)
            .into()
    };
    if view.at_root && !["", "."].contains(&dir) && view.refuses() {
        return Err(at_root(
            format!("Fleet cannot build `kustomize.dir: {dir}`"),
            "write `.`, or leave it out",
        ));
    }
    let built = kustomize::build(&view, folder, Options::default());
    if let Some(refused) = view.refused.take() {
        let message = format!(
            "a kustomization at the bundle's root cannot read `{refused}`: it is not in or below ''"
        );
        return Err(at_root(
            message,
            "give that folder a kustomization of its own, or move the whole into a folder and set `kustomize.dir`",
        ));
    }
    if let Some(url) = view
        .lacking
        .get_mut()
        .take_if(|url| !downloads.contains_key(url))
    {
        return Err(Stop::Needs(Need::Download(url)));
    }
    let built = built.map_err(|error| view.diagnostic(error, &file))?;
    for base in view.kustomizations.take() {
        if base != file && !rendered.is_empty() {
            warnings.extend(base_edits::missed(&base, &files[&base], &rendered));
        }
    }
    let own: Arc<str> = file.into();
    let objects = built.into_iter().map(|mut value| {
        let source = take_source(&mut value).unwrap_or_else(|| own.clone());
        Object {
            source,
            line: None,
            value: Arc::new(value),
        }
    });
    Ok(objects.collect())
}

impl View<'_> {
    fn refuses(&self) -> bool {
        self.profile.has(Quirk::RootKustomizationNoSubfolders)
    }

    fn diagnostic(&self, error: kustomize::Error, top: &str) -> Diagnostic {
        if self.downloads.contains_key(&error.file) {
            let file = without_secrets(&error.file);
            let message = kustomize::Error { file, ..error }.to_string();
            return Diagnostic::error("kustomize-error", message).at(Place::file(top));
        }
        let diagnostic = match error.message.split_once(" is remote") {
            _ if self.lacking.borrow().is_some() => {
                Diagnostic::error(FILE_UNAVAILABLE, error.message)
            }
            Some((entry, _)) => Diagnostic::error(
                "remote-kustomization",
                format!("{entry} is in a git repository, and Fleet cannot build on such a base"),
            )
            .hint("name its files by their own URLs, or copy it here with `kustomize localize`"),
            None => Diagnostic::error("kustomize-error", error.message),
        };
        diagnostic.at(Place {
            line: error
                .line
                .filter(|_| !self.replaced.contains_key(&error.file)),
            file: error.file,
        })
    }
}

impl Source for View<'_> {
    fn read(&self, file: &str) -> io::Result<Option<Bytes>> {
        let content = self.replaced.get(file).or(self.files.get(file)).cloned();
        let folder = path::split(file).0;
        if is_kustomization(file) && content.is_some() {
            self.kustomizations.borrow_mut().insert(file.to_owned());
        }
        if content.is_none() || !self.at_root || folder.is_empty() {
            return Ok(content);
        }
        let is_in_base = self.kustomizations.borrow().iter().any(|kustomization| {
            let (base, _) = path::split(kustomization);
            !base.is_empty() && path::strip_folder(file, base).is_some()
        });
        if !is_in_base && self.refuses() {
            self.refused.replace(Some(file.to_owned()));
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(content)
    }

    fn download(&self, url: &str) -> io::Result<Option<Bytes>> {
        let cause = match self.downloads.get(url) {
            _ if !is_file_url(url) => return Ok(None),
            Some(Ok(content)) => return Ok(Some(content.clone())),
            Some(Err(cause)) => cause,
            None => "it has not been asked for",
        };
        self.lacking.replace(Some(url.to_owned()));
        let url = without_secrets(url);
        Err(io::Error::other(format!("cannot fetch {url}: {cause}")))
    }
}

fn stream<'a>(objects: impl Iterator<Item = &'a Object>) -> Bytes {
    let documents = objects.map(|object| {
        let mut value = Value::clone(&object.value);
        object::set_annotation(&mut value, SOURCE, &object.source);
        yaml::to_string(&value)
    });
    documents.collect::<Vec<_>>().join("---\n").into()
}

fn take_source(value: &mut Value) -> Option<Arc<str>> {
    let metadata = value.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let source = annotations.remove(SOURCE)?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    Some(source.as_str()?.into())
}

/// The kustomization with the chart's output first among its resources, unless it lists it itself.
fn with_rendered(file: &str, content: &Bytes) -> Result<Bytes, Diagnostic> {
    let mut kustomization = yaml::parse(content).map_err(|error| syntax_error(file, &error))?;
    let fields = object::map_at(&mut kustomization, &[]);
    let mut resources = fields
        .get("resources")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    if !resources.contains(&RENDERED.into()) {
        resources.insert(0, RENDERED.into());
    }
    fields.insert("resources".into(), resources.into());
    Ok(yaml::to_string(&kustomization).into())
}
