//! The JSON that goes to an API server and comes from it, handled no more than it must be.

use std::fmt;

use bytes::Bytes;
use serde::de::{DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{ApiError, Key};

/// The body of a request.
pub trait Payload {
    /// Its JSON.
    fn into_json(self) -> serde_json::Result<Bytes>;
}

impl<T: Serialize> Payload for &T {
    fn into_json(self) -> serde_json::Result<Bytes> {
        serde_json::to_vec(self).map(Bytes::from)
    }
}

/// JSON that has been written already.
impl Payload for Bytes {
    fn into_json(self) -> serde_json::Result<Bytes> {
        Ok(self)
    }
}

/// JSON from the server, parsed only if somebody needs it.
#[derive(Clone, Debug)]
pub struct Reply(pub Bytes);

impl Reply {
    /// Reads the JSON.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        // Checking the text once is quicker than checking each string in it.
        Ok(match str::from_utf8(&self.0) {
            Ok(text) => serde_json::from_str(text),
            Err(_) => serde_json::from_slice(&self.0),
        }?)
    }

    /// The object's key and resource version. Reads no further than those.
    pub fn header(&self) -> Option<(Key, u64)> {
        let mut header = Header::default();
        // Stopping early is an error to the parser.
        let _ = Scan::Object(&mut header)
            .deserialize(&mut serde_json::Deserializer::from_slice(&self.0));
        let key = Key {
            namespace: header.namespace.unwrap_or_default(),
            name: header.name?,
        };
        Some((key, header.version?))
    }

    pub(super) fn part(&self, part: &RawValue) -> Self {
        Self(self.0.slice_ref(part.get().as_bytes()))
    }
}

#[derive(Default)]
struct Header {
    namespace: Option<String>,
    name: Option<String>,
    version: Option<u64>,
}

enum Scan<'a> {
    Object(&'a mut Header),
    Metadata(&'a mut Header),
}

#[derive(serde::Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Member {
    Metadata,
    Namespace,
    Name,
    ResourceVersion,
    #[serde(other)]
    Other,
}

impl<'de> DeserializeSeed<'de> for Scan<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Scan<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some(member) = members.next_key()? {
            match (&mut self, member) {
                (Self::Object(header), Member::Metadata) => {
                    return members.next_value_seed(Scan::Metadata(header));
                }
                (Self::Metadata(header), Member::Namespace) => {
                    header.namespace = members.next_value()?;
                }
                (Self::Metadata(header), Member::Name) => header.name = members.next_value()?,
                (Self::Metadata(header), Member::ResourceVersion) => {
                    header.version = members.next_value::<&str>()?.parse().ok();
                    if header.namespace.is_some() && header.name.is_some() {
                        break;
                    }
                }
                _ => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_found_whatever_the_order_of_members() {
        let header = |json: &'static str| {
            let (key, version) = Reply(json.into()).header()?;
            Some(format!("{key} {version}"))
        };
        for json in [
            r#"{"metadata": {"name": "a", "namespace": "b", "resourceVersion": "7", "uid": ""}, "x": 1}"#,
            r#"{"name": "c", "spec": {"metadata": {}}, "metadata": {"resourceVersion": "7", "labels": {"name": "d"}, "namespace": "b", "name": "a"}}"#,
        ] {
            assert_eq!(header(json).unwrap(), "b/a 7");
        }
        let global = r#"{"metadata": {"name": "a", "resourceVersion": "7"}}"#;
        assert_eq!(header(global).unwrap(), "a 7");
        assert_eq!(header(r#"{"metadata": {"resourceVersion": "7"}}"#), None);
    }
}
