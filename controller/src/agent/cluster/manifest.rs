//! An object as a release declares it.

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use fleetlab_manifest::{json, yaml};
use serde_json::Value;

use crate::runtime::Key;

/// An object, and the texts that are made of it. Clusters that get the same object share them.
pub struct Manifest {
    object: Arc<Value>,
    yaml: OnceCell<String>,
    json: OnceCell<Rc<[u8]>>,
    marked: OnceCell<(Key, Bytes)>,
}

impl Manifest {
    pub fn new(object: Arc<Value>) -> Rc<Self> {
        Rc::new(Self {
            object,
            yaml: OnceCell::new(),
            json: OnceCell::new(),
            marked: OnceCell::new(),
        })
    }

    pub fn is(&self, object: &Arc<Value>) -> bool {
        Arc::ptr_eq(&self.object, object) || self.object == *object
    }

    pub fn yaml(&self) -> &str {
        self.yaml.get_or_init(|| yaml::to_string(&self.object))
    }

    pub fn json(&self) -> &Rc<[u8]> {
        self.json.get_or_init(|| json::to_vec(&self.object).into())
    }

    /// The object's JSON with other metadata.
    pub fn with_metadata(&self, metadata: &Value) -> Bytes {
        let members = self.object.as_object().into_iter().flatten();
        let members = members.map(|(name, value)| (name.as_str(), value));
        let others = members.filter(|(name, _)| *name != "metadata");
        let mut text = Vec::with_capacity(2048);
        text.push(b'{');
        json::write_members(&mut text, others.chain([("metadata", metadata)]));
        text.push(b'}');
        text.into()
    }

    /// The object's JSON as `release` writes it, with the metadata that `mark` gives it for that.
    pub fn marked(&self, release: &Key, mark: impl Fn() -> Value) -> Bytes {
        let write = || self.with_metadata(&mark());
        match self.marked.get_or_init(|| (release.clone(), write())) {
            (marked_for, text) if marked_for == release => text.clone(),
            _ => write(),
        }
    }
}

impl Deref for Manifest {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.object
    }
}
