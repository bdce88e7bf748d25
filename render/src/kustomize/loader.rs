//! Reads the files that a kustomization names, within its folder and within the build's limits.

use std::cell::Cell;

use bytes::Bytes;
use fleetlab_manifest::yaml::{self, Dialect, MAX_DEPTH, MAX_NODES, Node};

use super::kinds::Kinds;
use super::resource::Resource;
use super::tree::Tree;
use super::{Outcome, Problem, Source};

/// How much one build may read and copy, in all.
const MOST_BYTES: usize = 128 << 20;

/// What all folders of a build share.
pub struct Context<'a> {
    pub source: &'a dyn Source,
    pub unrestricted: bool,
    pub kinds: Kinds,
    pub spent: Cell<usize>,
}

impl Context<'_> {
    pub fn spend(&self, bytes: usize) -> Result<(), String> {
        self.spent.update(|spent| spent.saturating_add(bytes));
        if self.spent.get() > MOST_BYTES {
            let limit = MOST_BYTES >> 20;
            return Err(format!(
                "the build reads and copies more than the limit of {limit} MiB"
            ));
        }
        Ok(())
    }

    /// Accounts for a copy of `tree` that goes `depth` levels into an object.
    pub fn afford(&self, tree: &Tree, depth: usize) -> Result<(), String> {
        let (size, height) = tree.measure();
        refuse_depth(depth + height)?;
        self.spend(size)
    }

    pub fn copy(&self, tree: &Tree, depth: usize) -> Result<Tree, String> {
        self.afford(tree, depth).map(|()| tree.clone())
    }
}

pub fn refuse_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("nested deeper than the limit of {MAX_DEPTH}"));
    }
    Ok(())
}

/// The folder of one kustomization.
pub struct Folder<'a> {
    pub context: &'a Context<'a>,
    /// Empty at the top of a relative source.
    pub path: String,
}

pub struct File {
    pub path: String,
    pub bytes: Bytes,
}

impl File {
    /// A text that is written in place of a file's name.
    pub fn inline(text: &str) -> Self {
        Self {
            path: String::new(),
            bytes: Bytes::copy_from_slice(text.as_bytes()),
        }
    }

    pub fn documents(&self) -> Outcome<Vec<Node>> {
        parse_documents(&self.bytes).map_err(|error| Problem::syntax(&self.path, error))
    }

    /// The first document, read as settings are and not as resources: `yes` is a boolean.
    pub fn settings(&self) -> Outcome<Node> {
        let syntax = |error| Problem::syntax(&self.path, error);
        if is_crowded(&self.bytes) {
            yaml::parse(&self.bytes).map_err(syntax)?;
        }
        yaml::parse_node(&self.bytes).map_err(syntax)
    }
}

/// Every document of a text, read as resources are.
pub fn parse_documents(text: &[u8]) -> Result<Vec<Node>, yaml::Error> {
    if is_crowded(text) {
        Dialect::Kustomize.parse_all(text)?;
    }
    Dialect::Kustomize.parse_nodes(text)
}

/// Whether a text may be past the limit of nodes. Such a one is first read as bare values, which
/// meet the same limit, and whose scalars take a third of the memory of those with positions.
fn is_crowded(text: &[u8]) -> bool {
    // One indicator can bring a key and a value.
    const MOST_INDICATORS: usize = MAX_NODES / 2;
    let count = |&indicator: &u8| memchr::memchr_iter(indicator, text).count();
    text.len() > MOST_INDICATORS && b",-:?[{".iter().map(count).sum::<usize>() > MOST_INDICATORS
}

impl Folder<'_> {
    pub fn locate(&self, name: &str) -> String {
        self.context.source.resolve(join(&self.path, name))
    }

    /// The file of that name, or `None` if there is nothing or a folder.
    pub fn find(&self, name: &str) -> Outcome<Option<File>> {
        if name.starts_with("https://") || name.starts_with("http://") {
            return self.download(name);
        }
        let path = self.locate(name);
        let read = self.context.source.read(&path);
        let Some(bytes) = read.map_err(|error| format!("cannot read `{name}`: {error}"))? else {
            return Ok(None);
        };
        if !self.context.unrestricted && !is_within(&path, &self.path) {
            return Err(Problem::from(format!(
                "`{name}` is outside this kustomization's folder: \
                 move it here, or list a folder that has a kustomization of its own"
            )));
        }
        self.context.spend(bytes.len())?;
        Ok(Some(File { path, bytes }))
    }

    fn download(&self, url: &str) -> Outcome<Option<File>> {
        let downloaded = self.context.source.download(url);
        let Some(bytes) = downloaded.map_err(|error| error.to_string())? else {
            return Ok(None);
        };
        self.context.spend(bytes.len())?;
        let path = url.to_owned();
        Ok(Some(File { path, bytes }))
    }

    pub fn read(&self, name: &str) -> Outcome<File> {
        let Some(file) = self.find(name)? else {
            refuse_remote(name)?;
            return Err(format!("there is no file `{name}`").into());
        };
        Ok(file)
    }

    pub fn resources(&self, file: &File) -> Outcome<Vec<Resource>> {
        Resource::of_documents(file.documents()?, &self.context.kinds, &file.path)
    }

    pub fn inline_resources(&self, text: &str) -> Outcome<Vec<Resource>> {
        self.resources(&File::inline(text)).map_err(inside_text)
    }
}

/// Makes a problem at a line of an inline text one of the entry that holds the text.
pub fn inside_text(problem: Problem) -> Problem {
    let error = problem.at("", None);
    format!(
        "line {} of the inline text: {}",
        error.line.unwrap_or(1),
        error.message
    )
    .into()
}

/// Whether an entry is YAML and not a file's name.
pub fn is_inline(entry: &str) -> bool {
    entry.trim().contains('\n') || entry.trim_start().starts_with('{')
}

pub fn refuse_remote(name: &str) -> Outcome {
    let hosted = ["git@", "git::", "github.com/", "github.com:"];
    if name.contains("://") || hosted.iter().any(|prefix| name.starts_with(prefix)) {
        // A URL may carry a password, and that an `@` of its own.
        let place = name.rsplit_once('@').map_or(name, |(_, place)| place);
        return Err(Problem::from(format!(
            "`{place}` is remote, and nothing is fetched: copy it into the repository, \
             for instance with `kustomize localize`"
        )));
    }
    Ok(())
}

/// Joins two paths and resolves `.` and `..` in the text.
pub fn join(folder: &str, name: &str) -> String {
    let folder = if name.starts_with('/') { "/" } else { folder };
    let mut parts = Vec::new();
    for part in folder.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if folder.starts_with('/') { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

pub fn is_within(path: &str, folder: &str) -> bool {
    let escapes =
        folder.is_empty() && (path.starts_with('/') || path.split('/').next() == Some(".."));
    std::path::Path::new(path).starts_with(folder) && !escapes
}
