//! What can be asked of an entry without parsing its object, for observers of every write.

use fleetlab_manifest::selector::Labels;
use serde::de::DeserializeOwned;

use super::Entry;

impl Entry {
    /// The object's namespace, or nothing.
    pub fn namespace(&self) -> &str {
        self.revision.object().namespace()
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        self.revision.object().name()
    }

    /// A label as the write left it, or as it was last if the object is gone.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.revision.object().content.label(key)
    }

    /// A label as it was before the write.
    pub fn label_before(&self, key: &str) -> Option<&str> {
        self.revision.before.as_ref()?.content.label(key)
    }

    /// The object's finalizers before the write, and after it.
    pub fn finalizers(&self) -> [&[Box<str>]; 2] {
        [&self.revision.before, &self.revision.after]
            .map(|object| object.as_ref().map_or(&[][..], |it| &it.content.finalizers))
    }

    /// Whether the object is still there, though it has been deleted.
    pub fn is_terminating(&self) -> bool {
        let after = self.revision.after.as_ref();
        after.is_some_and(|after| after.content.is_being_deleted)
    }

    /// Whether this is the write that deleted the object, even if finalizers hold it back.
    pub fn deletes(&self) -> bool {
        let before = self.revision.before.as_ref();
        before.is_some_and(|before| !before.content.is_being_deleted)
            && (self.revision.after.is_none() || self.is_terminating())
    }

    /// Parses one top-level member of the object, such as `spec`. The default if it does not fit.
    pub fn member<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        self.revision.object().member(name)
    }
}
