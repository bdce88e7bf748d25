//! One repository's object database.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use gix::objs::{CommitRefIter, Data, Find, Kind, TagRefIter};
use gix::odb::store::init::{Options, Slots};
use gix::{ObjectId, oid};

use super::pack::Pack;
use crate::sources::{Error, Result, lock};

pub(in crate::sources) const SHA1: gix::hash::Kind = gix::hash::Kind::Sha1;

/// The largest object that is read. A pack can claim any size in a few bytes.
pub(in crate::sources) const MAX_OBJECT_BYTES: usize = 256 << 20;

/// Objects by id, each with its kind and content.
pub(in crate::sources) type Batch = BTreeMap<ObjectId, (Kind, Bytes)>;

/// The `objects` folder of a repository. What was written through it is read back from memory.
#[derive(Clone)]
pub(in crate::sources) struct Objects(Arc<Mutex<State>>);

struct State {
    folder: PathBuf,
    written: Batch,
    disk: Option<gix::odb::Handle>,
}

impl State {
    fn disk(&mut self) -> Result<&gix::odb::Handle> {
        let disk = match self.disk.take() {
            Some(disk) => disk,
            None => {
                let options = Options {
                    slots: Slots::AsNeededByDiskState {
                        multiplier: 2.0,
                        minimum: 256,
                    },
                    alloc_limit_bytes: Some(MAX_OBJECT_BYTES),
                    ..Options::default()
                };
                gix::odb::at_opts(&self.folder, SHA1, None, options).map_err(Error::storage)?
            }
        };
        Ok(self.disk.insert(disk))
    }
}

impl Objects {
    pub fn at(folder: PathBuf) -> Self {
        Self(Arc::new(Mutex::new(State {
            folder,
            written: Batch::new(),
            disk: None,
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    pub fn get(&self, id: &oid) -> Result<Option<(Kind, Bytes)>> {
        let mut state = self.state();
        if let Some(object) = state.written.get(id) {
            return Ok(Some(object.clone()));
        }
        let mut buffer = Vec::new();
        let found = state
            .disk()?
            .try_find(id, &mut buffer)
            .map_err(Error::storage)?;
        Ok(found.map(|object| (object.kind, Bytes::copy_from_slice(object.data))))
    }

    pub fn read(&self, id: &oid, kind: Kind) -> Result<Bytes> {
        match self.get(id)? {
            Some((found, content)) if found == kind => Ok(content),
            _ => Err(Error::NotFound(format!("{kind} {id} not found"))),
        }
    }

    /// Stores objects as one pack, which takes two files however many objects there are.
    pub fn write(&self, batch: Batch) -> Result<()> {
        let pack = Pack::encode(&batch)?;
        let mut state = self.state();
        let path = state.folder.join(format!("pack/pack-{}", pack.checksum));
        std::fs::write(path.with_extension("pack"), &pack.data).map_err(Error::storage)?;
        std::fs::write(path.with_extension("idx"), pack.index()?).map_err(Error::storage)?;
        state.written.extend(batch);
        Ok(())
    }

    /// The commit that an id leads to, through any annotated tags.
    pub fn peel(&self, mut id: ObjectId) -> Result<Option<ObjectId>> {
        loop {
            match self.get(&id)? {
                Some((Kind::Commit, _)) => return Ok(Some(id)),
                Some((Kind::Tag, tag)) => {
                    id = TagRefIter::from_bytes(&tag, SHA1)
                        .target_id()
                        .map_err(Error::storage)?;
                }
                _ => return Ok(None),
            }
        }
    }

    /// The commit whose id starts with a prefix, if only one object's does.
    pub fn expand(&self, prefix: gix::hash::Prefix) -> Result<Option<ObjectId>> {
        if prefix.hex_len() == SHA1.len_in_hex() {
            return self.peel(prefix.as_oid().to_owned());
        }
        let found = self
            .state()
            .disk()?
            .lookup_prefix(prefix, None)
            .map_err(Error::storage)?;
        match found {
            Some(Ok(id)) => self.peel(id),
            Some(Err(_)) => Err(Error::Invalid(format!("revision {prefix} is ambiguous"))),
            None => Ok(None),
        }
    }

    /// Whether `ancestor` is `commit` or in its history.
    pub fn descends_from(&self, commit: ObjectId, ancestor: ObjectId) -> Result<bool> {
        let mut seen = BTreeSet::new();
        let mut pending = vec![commit];
        while let Some(id) = pending.pop() {
            if id == ancestor {
                return Ok(true);
            }
            if seen.insert(id) {
                let commit = self.read(&id, Kind::Commit)?;
                pending.extend(CommitRefIter::from_bytes(&commit, SHA1).parent_ids());
            }
        }
        Ok(false)
    }
}

impl Find for Objects {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
        let Some((kind, content)) = self.get(id).map_err(gix::Error::from_error)? else {
            return Ok(None);
        };
        buffer.clear();
        buffer.extend_from_slice(&content);
        Ok(Some(Data::new(buffer, kind, SHA1)))
    }
}
