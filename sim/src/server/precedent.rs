//! Writes that a whole fleet gets alike are worked out twice, and then only repeated.
//!
//! What a request makes of an object depends on the request, the object's content and the second
//! in which it comes. The exceptions are in [`Question::of`] and [`Change::singles_out_object`].
//!
//! [`Change::singles_out_object`]: crate::rules::Change::singles_out_object

#![expect(clippy::disallowed_types, reason = "nothing depends on their order")]

use std::{
    collections::{HashMap, HashSet},
    hash::BuildHasher,
    sync::Arc,
};

use foldhash::fast::FixedState;

use super::{Request, Server, Write, write::Written};
use crate::{
    catalog::{Kind, PODS, SERVICES},
    storage::{Content, Object},
};

const MOST_BYTES: usize = 64 << 20;
const MOST_SIGHTINGS: usize = 1 << 16;

/// The writes of one second.
#[derive(Default)]
pub(crate) struct Precedents {
    second: i64,
    /// Most writes that come once never come again, so at first only a hash is kept.
    sightings: HashSet<u64, FixedState>,
    settled: HashMap<u64, Precedent, FixedState>,
    bytes: usize,
}

struct Precedent {
    kind: Arc<Kind>,
    heading: String,
    body: Box<[u8]>,
    before: Option<Arc<Content>>,
    after: Arc<Content>,
}

/// All that decides the outcome of a write.
pub(super) struct Question<'a> {
    kind: &'a Arc<Kind>,
    /// The request but for its body.
    heading: String,
    body: &'a [u8],
    stored: Option<Object>,
    hash: u64,
}

impl<'a> Question<'a> {
    /// `None` if the outcome may depend on more: on rights, free addresses, priority classes or the
    /// object's uid.
    pub fn of(server: &Server, request: &'a Request, write: &Write<'a>) -> Option<Self> {
        let kind = write.kind;
        if write.is_dry_run
            || !write.subresource.is_empty()
            || !write.user?.is_master()
            || [PODS, SERVICES, "jobs.batch"].contains(&&*kind.store)
        {
            return None;
        }
        let stored = server
            .cluster
            .find(&kind.store, write.namespace, write.name);
        if stored.is_some_and(|it| it.content.is_being_deleted || !Arc::ptr_eq(it.kind(), kind)) {
            return None;
        }
        let heading = [
            request.method.as_str(),
            request.content_type(),
            write.manager,
            request.query,
            request.path,
        ]
        .join("\n");
        let content = stored.map(|stored| Arc::as_ptr(&stored.content));
        Some(Self {
            hash: FixedState::default().hash_one((&heading, request.body, content)),
            kind,
            heading,
            body: request.body,
            stored: stored.cloned(),
        })
    }

    fn before(&self) -> Option<&Arc<Content>> {
        self.stored.as_ref().map(|stored| &stored.content)
    }

    fn is_settled_by(&self, precedent: &Precedent) -> bool {
        Arc::ptr_eq(self.kind, &precedent.kind)
            && self.before().map(Arc::as_ptr) == precedent.before.as_ref().map(Arc::as_ptr)
            && self.heading == precedent.heading
            && *self.body == *precedent.body
    }
}

impl Server<'_> {
    /// Makes the write as it was made before, if it was.
    pub(super) fn repeat(&mut self, question: &Question, write: &Write) -> Option<Written> {
        let precedent = self.precedents().settled.get(&question.hash);
        let content = precedent
            .filter(|it| question.is_settled_by(it))?
            .after
            .clone();
        let object = match &question.stored {
            Some(stored) if Arc::ptr_eq(&stored.content, &content) => stored.clone(),
            Some(stored) => self.commit(Some(stored.clone()), Some(Object { content, ..*stored })),
            None => {
                let store = self.cluster.stores.get(&write.kind.store);
                let is_taken = store.is_some_and(|store| store.get(&content.key).is_some());
                if is_taken || self.check_room(write, "").is_err() {
                    return None;
                }
                let object = self.stamp(content);
                self.commit(None, Some(object))
            }
        };
        Some(Written {
            object,
            is_new: question.stored.is_none(),
            warnings: Vec::new(),
        })
    }

    /// Notes how a write ended.
    pub(super) fn set_precedent(&mut self, question: Question, written: &Written) {
        let precedents = self.precedents();
        if precedents.sightings.len() >= MOST_SIGHTINGS {
            precedents.sightings.clear();
        }
        if !written.warnings.is_empty() || precedents.sightings.insert(question.hash) {
            return;
        }
        if precedents.bytes > MOST_BYTES {
            (precedents.settled, precedents.bytes) = Default::default();
        }
        precedents.bytes += question.body.len() + written.object.size();
        let precedent = Precedent {
            kind: question.kind.clone(),
            before: question.before().cloned(),
            heading: question.heading,
            body: question.body.into(),
            after: written.object.content.clone(),
        };
        precedents.settled.insert(question.hash, precedent);
    }

    fn precedents(&mut self) -> &mut Precedents {
        let second = self.now().as_second();
        if self.shared.precedents.second != second {
            self.shared.precedents = Precedents {
                second,
                ..Precedents::default()
            };
        }
        &mut self.shared.precedents
    }
}
