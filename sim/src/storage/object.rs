//! A stored object: JSON that is encoded once, in pieces that versions and clusters share.

use std::{io::Write, sync::Arc};

use fleetlab_manifest::{object::ObjectId, selector::Labels};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Pool, Uid};
use crate::catalog::Kind;

/// Metadata that is kept outside the encoded piece, since it differs between equal objects.
const STAMPS: [&str; 4] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "managedFields",
];

/// One version of an object. A clone costs a reference count.
#[derive(Clone)]
pub(crate) struct Object {
    pub content: Arc<Content>,
    pub uid: Uid,
    /// Zero in the reply to a dry run of a creation.
    pub version: u64,
    /// In seconds since 1970.
    pub created: i64,
}

/// All of an object but its uid, resourceVersion and creation time. Each piece is one or more
/// members of a JSON object, without the braces.
pub(crate) struct Content {
    /// The version of the API in which it was written.
    pub kind: Arc<Kind>,
    pub key: Arc<str>,
    pub owners: Box<[Owner]>,
    pub finalizers: Box<[Box<str>]>,
    pub is_being_deleted: bool,
    /// As `key=value,key=value,`: neither separator is valid in a label.
    labels: Box<str>,
    metadata: Arc<[u8]>,
    managed_fields: Option<Arc<[u8]>>,
    members: Box<[Arc<[u8]>]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Owner {
    pub uid: Uid,
    pub blocks_deletion: bool,
}

/// Where an object is kept in a cluster.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub store: Arc<str>,
    pub key: Arc<str>,
}

/// An object's key in its store. Lists come in the order of these, as they do from etcd.
pub(crate) fn key(namespace: &str, name: &str) -> String {
    [namespace, name].join("/")
}

impl Content {
    /// Encodes `object`, taking over those pieces of its `previous` version that did not change.
    pub fn encode(
        kind: &Arc<Kind>,
        object: &Value,
        previous: Option<&Self>,
        pool: &mut Pool,
    ) -> Arc<Self> {
        let metadata = &object["metadata"];
        let mut buffer = Vec::with_capacity(512);
        let mut piece = |members: &mut dyn Iterator<Item = (&str, &Value)>| {
            buffer.clear();
            for (name, value) in members {
                if !buffer.is_empty() {
                    buffer.push(b',');
                }
                write_json(&mut buffer, name);
                buffer.push(b':');
                write_json(&mut buffer, value);
            }
            let unchanged = previous.and_then(|old| old.pieces().find(|old| ***old == *buffer));
            unchanged.cloned().unwrap_or_else(|| pool.share(&buffer))
        };
        let text = |name: &str| metadata[name].as_str().unwrap_or_default();
        let list = |name: &str| metadata[name].as_array().into_iter().flatten();
        Arc::new(Self {
            kind: kind.clone(),
            key: previous.map_or_else(
                || key(text("namespace"), text("name")).into(),
                |old| old.key.clone(),
            ),
            owners: list("ownerReferences")
                .map(|owner| Owner {
                    uid: Uid::parse(owner["uid"].as_str().unwrap_or_default()),
                    blocks_deletion: owner["blockOwnerDeletion"] == true,
                })
                .collect(),
            finalizers: list("finalizers")
                .filter_map(Value::as_str)
                .map(Box::from)
                .collect(),
            is_being_deleted: metadata["deletionTimestamp"].is_string(),
            labels: members(&metadata["labels"])
                .flat_map(|(key, value)| [key, "=", value.as_str().unwrap_or_default(), ","])
                .collect(),
            metadata: piece(&mut members(metadata).filter(|(name, _)| !STAMPS.contains(name))),
            managed_fields: metadata
                .get("managedFields")
                .map(|fields| piece(&mut [("managedFields", fields)].into_iter())),
            members: members(object)
                .filter(|(name, _)| !matches!(*name, "apiVersion" | "kind" | "metadata"))
                .map(|member| piece(&mut [member].into_iter()))
                .collect(),
        })
    }

    fn pieces(&self) -> impl Iterator<Item = &Arc<[u8]>> {
        // The bound keeps an object with thousands of top-level members from costing their square.
        self.members
            .iter()
            .take(8)
            .chain([&self.metadata])
            .chain(&self.managed_fields)
    }

    fn split_key(&self) -> (&str, &str) {
        self.key.split_once('/').unwrap_or_default()
    }
}

impl Labels for Content {
    fn label(&self, key: &str) -> Option<&str> {
        self.labels
            .split(',')
            .find_map(|label| label.strip_prefix(key)?.strip_prefix('='))
    }
}

impl Object {
    pub fn kind(&self) -> &Arc<Kind> {
        &self.content.kind
    }

    pub fn namespace(&self) -> &str {
        self.content.split_key().0
    }

    pub fn name(&self) -> &str {
        self.content.split_key().1
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(
            &self.kind().group,
            &self.kind().kind,
            self.namespace(),
            self.name(),
        )
    }

    pub fn address(&self) -> Address {
        Address {
            store: self.kind().store.clone(),
            key: self.content.key.clone(),
        }
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.content
            .finalizers
            .iter()
            .any(|held| **held == *finalizer)
    }

    pub fn at_version(&self, version: u64) -> Self {
        Self {
            version,
            ..self.clone()
        }
    }

    /// At least the length of its JSON.
    pub fn size(&self) -> usize {
        let Content {
            kind,
            metadata,
            managed_fields,
            members,
            ..
        } = &*self.content;
        let pieces = members.iter().chain([metadata]).chain(managed_fields);
        kind.type_members.len() + 160 + pieces.map(|piece| piece.len() + 1).sum::<usize>()
    }

    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.size());
        self.write(&self.kind().type_members, &mut json);
        json
    }

    pub fn to_value(&self) -> Value {
        parse(&self.to_json())
    }

    /// Appends the object's JSON, with `type_members` for its `kind` and `apiVersion`.
    pub fn write(&self, type_members: &str, out: &mut Vec<u8>) {
        self.write_members(type_members, &self.content.members, out);
    }

    /// Appends the JSON of an object that has nothing but this one's metadata.
    pub fn write_metadata(&self, type_members: &str, out: &mut Vec<u8>) {
        self.write_members(type_members, &[], out);
    }

    fn write_members(&self, type_members: &str, members: &[Arc<[u8]>], out: &mut Vec<u8>) {
        out.push(b'{');
        out.extend(type_members.as_bytes());
        out.extend(b"\"metadata\":{");
        out.extend(&*self.content.metadata);
        out.extend(b",\"uid\":\"");
        out.extend(self.uid.text());
        if self.version != 0 {
            out.extend(b"\",\"resourceVersion\":\"");
            write_json(out, &self.version);
        }
        let created = Timestamp::from_second(self.created).unwrap_or_default();
        write!(out, "\",\"creationTimestamp\":\"{created}\"").expect("a Vec takes any write");
        if let Some(managed_fields) = &self.content.managed_fields {
            out.push(b',');
            out.extend(&**managed_fields);
        }
        out.push(b'}');
        for member in members {
            out.push(b',');
            out.extend(&**member);
        }
        out.push(b'}');
    }

    /// The encoding of one top-level member, such as `spec`.
    pub fn piece(&self, name: &str) -> Option<&Arc<[u8]>> {
        let is_named = |piece: &&Arc<[u8]>| {
            piece[1..]
                .strip_prefix(name.as_bytes())
                .is_some_and(|rest| rest.starts_with(b"\":"))
        };
        self.content.members.iter().find(is_named)
    }

    /// Parses one top-level member and nothing else.
    pub fn member<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        let json = self
            .piece(name)
            .map(|piece| &piece[name.len() + "\"\":".len()..]);
        json.and_then(|json| serde_json::from_slice(json).ok())
            .unwrap_or_default()
    }

    /// The metadata without uid, resourceVersion, creationTimestamp and managedFields.
    pub fn metadata(&self) -> Value {
        parse_piece(&self.content.metadata).into()
    }

    /// The top-level members whose encoding is not the same in `other`.
    pub fn members_unlike(&self, other: &Self) -> Map<String, Value> {
        let (own, other) = (&self.content, &other.content);
        let differing = own
            .members
            .iter()
            .filter(|own| !other.pieces().any(|other| other == *own));
        let mut members: Map<_, _> = differing.flat_map(|member| parse_piece(member)).collect();
        if own.metadata != other.metadata {
            members.insert("metadata".into(), self.metadata());
        }
        members
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value))
}

fn write_json(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("a Vec takes any write");
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> T {
    serde_json::from_slice(json).expect("stored JSON is valid and within the nesting limit")
}

fn parse_piece(piece: &[u8]) -> Map<String, Value> {
    parse(&[b"{", piece, b"}"].concat())
}
