//! Reads request bodies in Kubernetes' protobuf encoding. Clients that send it also accept JSON.

mod wire;

use base64::prelude::{BASE64_STANDARD, Engine};
use fleetlab_manifest::schema::{Object, Scalar, Schema};
use jiff::Timestamp;
use serde_json::{Map, Value};

pub(crate) use wire::field;
use wire::{Datum, Message};

const MAGIC: &[u8] = b"k8s\0";
/// Only the schemas in CRDs nest without a bound.
const DEEPEST: usize = 100;

/// The JSON form of a request body.
pub fn decode(body: &[u8]) -> Result<Value, String> {
    let envelope = body
        .strip_prefix(MAGIC)
        .ok_or("provided data does not appear to be a protobuf message")?;
    let envelope = Message::parse(envelope)?;
    let type_meta = Message::parse(envelope.bytes(1))?;
    let (api_version, kind) = (type_meta.text(1), type_meta.text(2));
    let schema = match kind.as_str() {
        "DeleteOptions" => Schema::named("meta.v1.DeleteOptions"),
        "Eviction" => Schema::named("policy.v1.Eviction"),
        "Scale" => Schema::named("autoscaling.v1.Scale"),
        "TokenRequest" => Schema::named("authentication.v1.TokenRequest"),
        _ => Schema::of(&api_version, &kind),
    };
    let schema = schema
        .ok_or_else(|| format!("no kind {kind:?} is registered for version {api_version:?}"))?;
    let mut object = value(Datum::Bytes(envelope.bytes(2)), schema, 0)?;
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    Ok(object)
}

fn value(datum: Datum, schema: &Schema, depth: usize) -> Result<Value, String> {
    if depth > DEEPEST {
        return Err("proto: exceeded max recursion depth".to_owned());
    }
    let bytes = match (datum, schema) {
        (Datum::Number(bits), Schema::Scalar(Scalar::Bool)) => return Ok((bits != 0).into()),
        (Datum::Number(bits), Schema::Scalar(Scalar::Float)) => {
            return Ok(f64::from_bits(bits).into());
        }
        (Datum::Number(bits), _) => return Ok(bits.cast_signed().into()),
        (Datum::Bytes(bytes), Schema::Scalar(Scalar::String)) => {
            return Ok(String::from_utf8_lossy(bytes).into());
        }
        (Datum::Bytes(bytes), Schema::Scalar(Scalar::Bytes)) => {
            return Ok(BASE64_STANDARD.encode(bytes).into());
        }
        (Datum::Bytes(bytes), _) => bytes,
    };
    let message = Message::parse(bytes)?;
    Ok(match schema {
        Schema::Object(object) => fields(&message, object, &[], depth)?.into(),
        // A list that is the value of a map has a message of its own.
        Schema::List(_) => repeated(message.all(1), schema, depth)?,
        Schema::Either(object) => match (message.all(1).next(), message.all(2).next()) {
            (Some(Datum::Bytes(inner)), _) | (_, Some(Datum::Bytes(inner))) => {
                fields(&Message::parse(inner)?, object, &[], depth + 1)?.into()
            }
            _ => (message.int(1) != 0).into(),
        },
        Schema::Scalar(Scalar::Quantity) => message.text(1).into(),
        Schema::Scalar(Scalar::IntOrString) if message.int(1) == 1 => message.text(3).into(),
        Schema::Scalar(Scalar::IntOrString) => message.int(2).into(),
        Schema::Scalar(Scalar::Time | Scalar::MicroTime) if !bytes.is_empty() => {
            let time = Timestamp::new(message.int(1), message.int(2) as i32)
                .map_err(|error| error.to_string())?;
            format!("{time:.6}").into()
        }
        Schema::Raw if !message.bytes(1).is_empty() => {
            serde_json::from_slice(message.bytes(1)).map_err(|error| error.to_string())?
        }
        _ => Value::Null,
    })
}

/// The fields of a struct that are in the message to which the numbers in `embedding` lead.
fn fields(
    message: &Message,
    object: &Object,
    embedding: &[u32],
    depth: usize,
) -> Result<Map<String, Value>, String> {
    let mut map = Map::new();
    let mut embedded = std::collections::BTreeSet::new();
    for field in &object.fields {
        match field.protobuf.strip_prefix(embedding) {
            Some(&[number]) if message.all(number).next().is_some() => {
                map.insert(
                    field.name.to_string(),
                    repeated(message.all(number), &field.schema, depth)?,
                );
            }
            Some(&[number, _, ..]) if embedded.insert(number) => {
                let inner = Message::parse(message.bytes(number))?;
                map.extend(fields(
                    &inner,
                    object,
                    &[embedding, &[number]].concat(),
                    depth,
                )?);
            }
            _ => {}
        }
    }
    Ok(map)
}

/// The value of a field, from all of its occurrences.
fn repeated<'a>(
    data: impl Iterator<Item = Datum<'a>>,
    schema: &Schema,
    depth: usize,
) -> Result<Value, String> {
    if let Schema::List(list) = schema {
        let mut items = Vec::new();
        for datum in data {
            match (datum, &list.items) {
                (Datum::Bytes(mut packed), Schema::Scalar(Scalar::Int32 | Scalar::Int64)) => {
                    while !packed.is_empty() {
                        items.push(wire::varint(&mut packed)?.cast_signed().into());
                    }
                }
                _ => items.push(value(datum, &list.items, depth + 1)?),
            }
        }
        return Ok(Value::Array(items));
    }
    let Some(values) = schema.object().and_then(|map| map.values.as_ref()) else {
        return data
            .last()
            .map_or(Ok(Value::Null), |datum| value(datum, schema, depth + 1));
    };
    let entries = data.map(|datum| {
        let Datum::Bytes(entry) = datum else {
            return Err("proto: wrong wireType for a map".to_owned());
        };
        let entry = Message::parse(entry)?;
        let content = entry.all(2).last().unwrap_or(Datum::Bytes(&[]));
        Ok((entry.text(1), value(content, values, depth + 1)?))
    });
    entries.collect()
}
