//! Writes that got no clear answer.
//!
//! Such a write may have been made, and a watch that lags will not show it for a while. Whoever
//! went on from the cache would patch a status that is no longer there, or overlook a new object.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{ApiError, Key, Kube, Reply, Resource};

/// The objects that may differ from what the caches of one connection hold.
#[derive(Default)]
pub(super) struct Doubts {
    /// Nothing is noted for a connection that never catches up.
    objects: Mutex<Option<BTreeSet<(Resource, Key)>>>,
    /// Held while they are read, so that nobody gets ahead of that.
    reading: tokio::sync::Mutex<()>,
}

impl Doubts {
    pub fn add(&self, resource: Resource, key: Key) {
        if let Some(objects) = &mut *self.objects() {
            objects.insert((resource, key));
        }
    }

    fn take_one(&self) -> Option<(Resource, Key)> {
        self.objects().get_or_insert_default().pop_first()
    }

    fn objects(&self) -> MutexGuard<'_, Option<BTreeSet<(Resource, Key)>>> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kube {
    /// Reads the objects whose writes got no clear answer. `cache_of` gives what takes in an object
    /// of a kind, unless nothing keeps that kind.
    pub(crate) async fn catch_up<Take: FnOnce(Reply)>(
        &self,
        cache_of: impl Fn(&Resource) -> Option<Take>,
    ) -> Result<(), ApiError> {
        let _turn = self.doubts.reading.lock().await;
        while let Some((resource, key)) = self.doubts.take_one() {
            let Some(take) = cache_of(&resource) else {
                continue;
            };
            match self.at(&resource, &key).read().await {
                Ok(object) => take(object),
                Err(error) if error.is_outage() => {
                    self.doubts.add(resource, key);
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok(())
    }
}
