//! Reads settings into structs as Go does: field names in any letter case, and null as absent.

use std::fmt::Display;

use fleetlab_manifest::yaml::{self, Kind, Node};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};
use serde_json::Value;

use super::{Outcome, Problem};

/// Reads a kustomization, in which an unknown field or a number for a string is an error.
pub fn strict<T: DeserializeOwned>(node: &Node, file: &str) -> Outcome<T> {
    decode(Decoder { node, strict: true }, file)
}

/// Reads any other settings, where both are allowed.
pub fn lenient<T: DeserializeOwned>(node: &Node, file: &str) -> Outcome<T> {
    decode(
        Decoder {
            node,
            strict: false,
        },
        file,
    )
}

/// Reads a plugin's settings, which have been through a build and have no lines of their own.
pub fn generated<T: DeserializeOwned>(settings: &Value) -> Outcome<T> {
    let node = yaml::parse_node(yaml::to_string(settings)).map_err(|error| error.message)?;
    Ok(T::deserialize(Decoder {
        node: &node,
        strict: false,
    })
    .map_err(|error| error.message)?)
}

fn decode<T: DeserializeOwned>(decoder: Decoder, file: &str) -> Outcome<T> {
    T::deserialize(decoder)
        .map_err(|error| Problem::from(error.message).at(file, error.line).into())
}

/// A setting and the line on which it starts.
#[derive(Default)]
pub struct Lined<T> {
    pub line: usize,
    pub value: T,
}

impl<'de, T: de::Deserialize<'de>> de::Deserialize<'de> for Lined<T> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Settings hold no other tuples, so the decoder answers each with a line and a value.
        <(usize, T)>::deserialize(deserializer).map(|(line, value)| Self { line, value })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Error {
    line: Option<usize>,
    message: String,
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self {
            line: None,
            message: message.to_string(),
        }
    }
}

#[derive(Clone, Copy)]
struct Decoder<'a> {
    node: &'a Node,
    strict: bool,
}

impl<'a> Decoder<'a> {
    fn inner(self, node: &'a Node) -> Self {
        Self { node, ..self }
    }

    fn place<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| Error {
            line: error.line.or(Some(self.node.line)),
            ..error
        })
    }
}

impl<'de> de::Deserializer<'de> for Decoder<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.place(match &self.node.kind {
            Kind::Scalar { value, .. } => value.deserialize_any(visitor).map_err(de::Error::custom),
            Kind::Sequence(items) => visitor.visit_seq(SeqDeserializer::new(
                items.iter().map(|item| self.inner(item)),
            )),
            Kind::Mapping(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, node)| (key.name.as_str(), self.inner(node)));
                visitor.visit_map(MapDeserializer::new(entries))
            }
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.kind {
            Kind::Scalar {
                value: Value::Null, ..
            } => visitor.visit_str(""),
            Kind::Scalar { value, .. } if !value.is_string() && self.strict => {
                self.place(Err(de::Error::custom("expected a string: quote the value")))
            }
            Kind::Scalar { value, .. } if !value.is_string() => {
                visitor.visit_string(value.to_string())
            }
            _ => self.deserialize_any(visitor),
        }
    }

    // Serde's own message would quote a misplaced scalar, which may be a secret.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.kind {
            Kind::Sequence(_) => self.deserialize_any(visitor),
            _ => self.place(Err(de::Error::custom(
                "expected a list: start each item with `- `",
            ))),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(LineThenValue {
            line: Some(self.node.line),
            value: self,
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if !matches!(self.node.kind, Kind::Mapping(_)) && !self.node.is_null() {
            let message = format!("expected a map with some of: {}", names.join(", "));
            return self.place(Err(de::Error::custom(message)));
        }
        let mut fields = std::collections::BTreeMap::new();
        for (key, node) in self.node.entries() {
            match names
                .iter()
                .find(|name| name.eq_ignore_ascii_case(&key.name))
            {
                Some(name) => drop(fields.insert(*name, self.inner(node))),
                None if self.strict => {
                    let message = format!(
                        "unknown field `{}`: expected one of {}",
                        key.name,
                        names.join(", ")
                    );
                    return Err(Error {
                        line: Some(key.line),
                        message,
                    });
                }
                None => {}
            }
        }
        fields.retain(|_, field| !field.node.is_null());
        self.place(visitor.visit_map(MapDeserializer::new(fields.into_iter())))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct
        newtype_struct tuple_struct map enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Decoder<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct LineThenValue<'a> {
    line: Option<usize>,
    value: Decoder<'a>,
}

impl<'de> de::SeqAccess<'de> for LineThenValue<'de> {
    type Error = Error;

    fn next_element_seed<S: de::DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.line.take() {
            Some(line) => seed.deserialize(line.into_deserializer()).map(Some),
            None => seed.deserialize(self.value).map(Some),
        }
    }
}
