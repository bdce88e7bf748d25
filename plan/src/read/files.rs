//! The files that go into a bundle.

use std::rc::Rc;

use fleetlab_manifest::Files;

use super::ignore::{self, Ignore};
use super::repository::{Found, Repository};
use crate::content::MAX_SIZE;
use crate::tree::EntryKind;
use crate::{Diagnostic, Place, Profile, Quirk, path};

/// Walks one folder.
pub struct Collector<'a> {
    repository: &'a Repository<'a>,
    root: &'a str,
    left_out: &'a [String],
    profile: &'a Profile,
    warnings: &'a mut Vec<Diagnostic>,
    files: Files,
    size: usize,
}

/// A `.fleetignore` in force.
#[derive(Clone)]
struct Scope {
    folder: String,
    rules: Rc<Ignore>,
    /// It lies in a sibling whose name is the start of the current folder's or file's.
    stray: bool,
}

impl<'a> Collector<'a> {
    /// All below `root` but for dot files, ignored ones and the paths in `left_out`.
    pub fn collect(
        repository: &'a Repository<'a>,
        root: &'a str,
        left_out: &'a [String],
        profile: &'a Profile,
        warnings: &'a mut Vec<Diagnostic>,
    ) -> Result<Files, Diagnostic> {
        let mut collector = Self {
            repository,
            root,
            left_out,
            profile,
            warnings,
            files: Files::new(),
            size: 0,
        };
        collector.folder(root, Vec::new())?;
        Ok(collector.files)
    }

    /// Returns the folder's own `.fleetignore`.
    fn folder(
        &mut self,
        folder: &str,
        mut scopes: Vec<Scope>,
    ) -> Result<Option<Scope>, Diagnostic> {
        let own = self
            .repository
            .open(folder, ignore::FILE_NAME)?
            .map(|content| {
                let file = path::join(folder, ignore::FILE_NAME);
                let rules = Ignore::parse(&file, &content, self.profile, self.warnings)?;
                Ok::<_, Diagnostic>(Scope {
                    folder: folder.to_owned(),
                    rules: Rc::new(rules),
                    stray: false,
                })
            });
        let own = own.transpose()?;
        scopes.extend(own.clone());
        let mut siblings: Vec<Scope> = Vec::new();
        for (name, kind) in self.repository.list(folder)?.iter() {
            if name.starts_with('.') {
                continue;
            }
            let path = path::join(folder, name);
            let strays = siblings
                .iter()
                .filter(|sibling| path.starts_with(&sibling.folder));
            let scopes: Vec<Scope> = scopes.iter().chain(strays).cloned().collect();
            if self.is_ignored(&scopes, &path, *kind == EntryKind::Folder) {
                continue;
            }
            match kind {
                EntryKind::Folder => {
                    let scope = self.folder(&path, scopes)?;
                    siblings.extend(scope.map(|scope| Scope {
                        stray: true,
                        ..scope
                    }));
                }
                EntryKind::File | EntryKind::Link => self.file(&path, *kind)?,
            }
        }
        Ok(own)
    }

    fn is_ignored(&mut self, scopes: &[Scope], path: &str, is_folder: bool) -> bool {
        let name = path::split(path).1;
        let matching = scopes
            .iter()
            .filter(|scope| scope.rules.matches(name, is_folder));
        match matching.min_by_key(|scope| scope.stray) {
            Some(Scope { stray: false, .. }) => true,
            Some(scope) if self.profile.has(Quirk::IgnoreFileReachesSiblings) => {
                let file = path::join(&scope.folder, ignore::FILE_NAME);
                let warning = Diagnostic::warning(
                    "ignored-by-sibling",
                    format!("`{file}` also leaves this out"),
                )
                .at(Place::file(path))
                .hint(format!(
                    "Fleet applies it to every path that starts with `{}`: rename one of them",
                    scope.folder
                ));
                self.warnings
                    .push(warning.caused_by(Quirk::IgnoreFileReachesSiblings));
                true
            }
            _ => false,
        }
    }

    fn file(&mut self, path: &str, kind: EntryKind) -> Result<(), Diagnostic> {
        let name = path::strip_folder(path, self.root).unwrap_or(path);
        if self.left_out.iter().any(|left_out| left_out == name) {
            return Ok(());
        }
        let content = match kind {
            EntryKind::Link => self.repository.read(&self.link_target(path)?)?,
            _ => self.repository.read(path)?,
        };
        self.size += content.len();
        if self.size > MAX_SIZE {
            let message = format!(
                "with this file, the bundle holds more than {} MiB",
                MAX_SIZE >> 20
            );
            let error = Diagnostic::error("bundle-too-large", message).at(Place::file(path));
            return Err(error.hint(format!(
                "list what is not deployed in a `{}`",
                ignore::FILE_NAME
            )));
        }
        self.files.insert(name.to_owned(), content);
        Ok(())
    }

    fn link_target(&self, link: &str) -> Result<String, Diagnostic> {
        let flaw = match self.repository.find("", link)? {
            Found::File(file) if path::strip_folder(&file, self.root).is_some() => return Ok(file),
            Found::File(_) | Found::Outside => {
                "the target of this symlink escapes the bundle's folder"
            }
            Found::Folder(_) => "this symlink leads to a folder",
            Found::Nothing => "this symlink leads nowhere",
        };
        let error = Diagnostic::error("bad-link", flaw).at(Place::file(link));
        Err(error.hint(format!(
            "replace it with a copy, or list it in a `{}`",
            ignore::FILE_NAME
        )))
    }
}
