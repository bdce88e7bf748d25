//! Turns changes into git objects.

use bytes::Bytes;
use gix::ObjectId;
use gix::objs::tree::{Editor, EntryKind};
use gix::objs::{Kind, TreeRef, WriteTo};
use gix::validate::path::component;

use super::objects::{Batch, Objects, SHA1};
use super::snapshot::Snapshot;
use super::{Blob, Commit};
use crate::sources::{Error, Result};

/// A commit's id, and the objects that it adds to its parent's.
pub(in crate::sources) fn build(
    objects: &Objects,
    parent: Option<ObjectId>,
    commit: &Commit,
) -> Result<(ObjectId, Batch)> {
    let base = parent
        .map(|parent| Snapshot::of(objects, parent))
        .transpose()?;
    let root = match &base {
        Some(base) => {
            let root = objects.read(&base.root, Kind::Tree)?;
            TreeRef::from_bytes(&root, SHA1)
                .map_err(Error::storage)?
                .into()
        }
        None => gix::objs::Tree::empty(),
    };
    let mut batch = Batch::new();
    let mut editor = Editor::new(root, objects, SHA1);
    for (path, _) in commit.changes.iter().filter(|(_, blob)| blob.is_none()) {
        editor.remove(components(path)?).map_err(Error::storage)?;
    }
    for (path, blob) in &commit.changes {
        let (kind, content) = match blob {
            Some(Blob::Link(target)) => (EntryKind::Link, target),
            Some(Blob::File(content)) => (file_kind(base.as_ref(), path)?, content),
            None => continue,
        };
        let id = add(&mut batch, Kind::Blob, content.clone())?;
        editor
            .upsert(components(path)?, kind, id)
            .map_err(Error::storage)?;
    }
    let tree = editor.write(|tree| encode(&mut batch, tree))?;

    let signature = gix::actor::Signature {
        name: commit.author.name.as_str().into(),
        email: commit.author.email.as_str().into(),
        time: gix::date::Time::new(commit.time.as_second(), 0),
    };
    let object = gix::objs::Commit {
        tree,
        parents: parent.into_iter().collect(),
        author: signature.clone(),
        committer: signature,
        encoding: None,
        message: format!("{}\n", commit.message.trim_end()).into(),
        extra_headers: Vec::new(),
    };
    Ok((encode(&mut batch, &object)?, batch))
}

fn file_kind(base: Option<&Snapshot>, path: &str) -> Result<EntryKind> {
    let old = base.map(|base| base.find(path)).transpose()?.flatten();
    Ok(match old {
        Some((EntryKind::BlobExecutable, _)) => EntryKind::BlobExecutable,
        _ => EntryKind::Blob,
    })
}

fn components(path: &str) -> Result<std::str::Split<'_, char>> {
    let options = component::Options {
        protect_windows: false,
        protect_hfs: false,
        protect_ntfs: false,
    };
    for name in path.split('/') {
        component(name.into(), None, options)
            .map_err(|error| Error::Invalid(format!("cannot commit {path:?}: {error}")))?;
    }
    Ok(path.split('/'))
}

fn encode(batch: &mut Batch, object: &dyn WriteTo) -> Result<ObjectId> {
    let mut content = Vec::new();
    object
        .write_to(&mut content)
        .map_err(|error| Error::Invalid(format!("cannot write the {}: {error}", object.kind())))?;
    add(batch, object.kind(), content.into())
}

fn add(batch: &mut Batch, kind: Kind, content: Bytes) -> Result<ObjectId> {
    let id = gix::objs::compute_hash(SHA1, kind, &content).map_err(Error::storage)?;
    batch.insert(id, (kind, content));
    Ok(id)
}
