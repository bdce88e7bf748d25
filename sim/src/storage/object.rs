//! A stored object: JSON that is encoded once, in pieces that versions and clusters share.

use std::{borrow::Cow, collections::BTreeMap, io::Write, sync::Arc};

use fleetlab_manifest::{json, object::ObjectId, selector::Labels};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, value::RawValue};

use super::{Pool, Text, Uid};
use crate::catalog::Kind;

/// Metadata that is kept outside the encoded piece, since it differs between equal objects.
const STAMPS: [&str; 3] = ["uid", "resourceVersion", "creationTimestamp"];
/// How many top-level members are searched for an equal piece, lest thousands cost their square.
const SEARCHED_MEMBERS: usize = 8;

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
    labels: Arc<str>,
    metadata: Text,
    /// The JSON of the list alone.
    managers: Option<Text>,
    members: Box<[Text]>,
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
    /// Encodes `object`, which has no `managedFields` but the JSON in `managers`. Takes over those
    /// pieces of its `previous` version that did not change.
    pub fn encode<'a>(
        kind: &Arc<Kind>,
        object: &'a Value,
        managers: &[u8],
        previous: Option<&Self>,
        pool: &mut Pool,
    ) -> Arc<Self> {
        let metadata = &object["metadata"];
        let mut share = |text: &[u8]| {
            let unchanged = previous.and_then(|old| old.pieces().find(|old| old.is(text)));
            unchanged.cloned().unwrap_or_else(|| pool.share(text))
        };
        let managers = (!managers.is_empty()).then(|| share(managers));
        let mut buffer = Vec::with_capacity(4096);
        let mut piece = |members: &mut dyn Iterator<Item = (&'a str, &'a Value)>| {
            buffer.clear();
            json::write_members(&mut buffer, members);
            share(&buffer)
        };
        let labels: String = members(&metadata["labels"])
            .flat_map(|(key, value)| [key, "=", value.as_str().unwrap_or_default(), ","])
            .collect();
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
            labels: match previous {
                Some(old) if *old.labels == labels => old.labels.clone(),
                _ => labels.into(),
            },
            metadata: piece(&mut members(metadata).filter(|(name, _)| !STAMPS.contains(name))),
            managers,
            members: members(object)
                .filter(|(name, _)| !matches!(*name, "apiVersion" | "kind" | "metadata"))
                .map(|member| piece(&mut [member].into_iter()))
                .collect(),
        })
    }

    fn pieces(&self) -> impl Iterator<Item = &Text> {
        self.members
            .iter()
            .take(SEARCHED_MEMBERS)
            .chain([&self.metadata])
            .chain(&self.managers)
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
            managers,
            members,
            ..
        } = &*self.content;
        let pieces = members.iter().chain([metadata]).chain(managers);
        kind.type_members.len() + 176 + pieces.map(|piece| piece.len() + 1).sum::<usize>()
    }

    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.size());
        self.write(&self.kind().type_members, &mut json);
        json
    }

    pub fn to_value(&self) -> Value {
        parse(&self.to_json())
    }

    /// The object without its `managedFields`, which would cost more to parse than all the rest.
    pub fn without_managers(&self) -> Value {
        let mut json = Vec::with_capacity(self.size());
        let members = &self.content.members;
        self.write_parts(&self.kind().type_members, None, members, &mut json);
        parse(&json)
    }

    /// The JSON of its `managedFields`, or no bytes.
    pub fn managers(&self) -> Cow<'_, [u8]> {
        let managers = self.content.managers.as_ref();
        managers.map(Text::bytes).unwrap_or_default()
    }

    /// Appends the object's JSON, with `type_members` for its `kind` and `apiVersion`.
    pub fn write(&self, type_members: &str, out: &mut Vec<u8>) {
        let Content {
            managers, members, ..
        } = &*self.content;
        self.write_parts(type_members, managers.as_ref(), members, out);
    }

    /// Appends the JSON of an object that has nothing but this one's metadata.
    pub fn write_metadata(&self, type_members: &str, out: &mut Vec<u8>) {
        self.write_parts(type_members, self.content.managers.as_ref(), &[], out);
    }

    fn write_parts(
        &self,
        type_members: &str,
        managers: Option<&Text>,
        members: &[Text],
        out: &mut Vec<u8>,
    ) {
        out.push(b'{');
        out.extend(type_members.as_bytes());
        out.extend(b"\"metadata\":{");
        self.content.metadata.write(out);
        out.extend(b",\"uid\":\"");
        out.extend(self.uid.text());
        if self.version != 0 {
            out.extend(b"\",\"resourceVersion\":\"");
            json::write(out, &self.version.into());
        }
        let created = Timestamp::from_second(self.created).unwrap_or_default();
        write!(out, "\",\"creationTimestamp\":\"{created}\"").expect("a Vec takes any write");
        if let Some(managers) = managers {
            out.extend(b",\"managedFields\":");
            managers.write(out);
        }
        out.push(b'}');
        for member in members {
            out.push(b',');
            member.write(out);
        }
        out.push(b'}');
    }

    /// The encoding of one top-level member, such as `spec`.
    pub fn piece(&self, name: &str) -> Option<&Text> {
        let is_named = |piece: &&Text| {
            piece.start()[1..]
                .strip_prefix(name.as_bytes())
                .is_some_and(|rest| rest.starts_with(b"\":"))
        };
        self.content.members.iter().find(is_named)
    }

    /// Parses one top-level member and nothing else.
    pub fn member<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        let json = self.piece(name).map(Text::bytes);
        json.and_then(|json| serde_json::from_slice(&json[name.len() + "\"\":".len()..]).ok())
            .unwrap_or_default()
    }

    /// The metadata without uid, resourceVersion, creationTimestamp and managedFields.
    pub fn metadata(&self) -> Value {
        parse_piece(&self.content.metadata).into()
    }

    /// Whether `other` differs in nothing but the text at a dotted path below a top-level member.
    /// Reads far less than a comparison does, and may miss such a case but never invents one.
    pub fn differs_only_at(&self, other: &Self, path: &str) -> bool {
        let (own, theirs) = (&self.content, &other.content);
        let name = path.split('.').next().unwrap_or_default();
        let (Some(before), Some(after)) = (self.piece(name), other.piece(name)) else {
            return false;
        };
        let mut pairs = own.members.iter().zip(&theirs.members);
        own.metadata == theirs.metadata
            && own.members.len() == theirs.members.len()
            && pairs.all(|(a, b)| std::ptr::eq(a, before) && std::ptr::eq(b, after) || a == b)
            && differ_only_at(&braced(before), &braced(after), path).is_some()
    }

    /// The top-level members that may differ in `other`. One that is left out is also left out of
    /// `other.members_unlike(self)`, so the two results can be compared.
    pub fn members_unlike(&self, other: &Self) -> Map<String, Value> {
        let (own, other) = (&self.content, &other.content);
        let (searched, rest) = own
            .members
            .split_at(own.members.len().min(SEARCHED_MEMBERS));
        let differing = searched
            .iter()
            .filter(|own| !other.pieces().any(|other| other == *own));
        let mut members: Map<_, _> = differing.chain(rest).flat_map(parse_piece).collect();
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

fn parse<T: DeserializeOwned>(json: &[u8]) -> T {
    serde_json::from_slice(json).expect("stored JSON is valid and within the nesting limit")
}

fn parse_piece(piece: &Text) -> Map<String, Value> {
    parse(&braced(piece))
}

fn braced(piece: &Text) -> Vec<u8> {
    let mut json = Vec::with_capacity(piece.len() + 2);
    json.push(b'{');
    piece.write(&mut json);
    json.push(b'}');
    json
}

fn differ_only_at(before: &[u8], after: &[u8], path: &str) -> Option<()> {
    let whole = str::from_utf8(before).ok()?;
    let old = path.split('.').try_fold(whole, |json, key| {
        let members: BTreeMap<&str, &RawValue> = serde_json::from_str(json).ok()?;
        Some(members.get(key).copied()?.get())
    })?;
    let start = old.as_ptr().addr() - whole.as_ptr().addr();
    let rest = after.strip_prefix(&before[..start])?;
    let new = rest.strip_suffix(&before[start + old.len()..])?;
    serde_json::from_slice::<&str>(new).ok().map(drop)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_changed_text_is_told_from_any_other_change() {
        let before = br#"{"a":{"b":"1","c":"1"},"b":"1"}"#;
        let only = |after: &str| super::differ_only_at(before, after.as_bytes(), "a.b").is_some();
        assert!(only(r#"{"a":{"b":"22","c":"1"},"b":"1"}"#));
        assert!(!only(r#"{"a":{"b":"2","bb":"2","c":"1"},"b":"1"}"#));
        assert!(!only(r#"{"a":{"b":"2","c":"2"},"b":"1"}"#));
        assert!(!only(r#"{"a":{"b":"1","c":"1"},"b":"2"}"#));
    }
}
