//! Brings an object into the form in which the server would write it back.
//!
//! A built-in kind goes through its Go struct: unknown fields and empty values vanish, zero values
//! appear, and scalars take their canonical form. A custom kind is pruned by its schema.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use fleetlab_manifest::quantity::Quantity;
use fleetlab_manifest::schema::{Object, Presence, Scalar, Schema};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{defaults, type_name};

/// One pass over an object.
#[derive(Default)]
pub(super) struct Decoder {
    /// The paths of the fields that were dropped for being unknown.
    pub unknown: Vec<String>,
    /// Whether to make null of empty lists and maps that are always written, as storage does.
    pub as_stored: bool,
    /// Whether nulls stay in a custom kind, to be refused by validation. They do in an apply.
    pub keeps_nulls: bool,
    /// Whether there are any empty lists or maps that are always written.
    pub found_empty: bool,
}

/// A value that its Go type cannot hold.
enum Mismatch {
    /// The wrong JSON type, with the innermost struct and the fields that lead to the value.
    Type {
        found: String,
        wanted: String,
        owner: &'static str,
        fields: Vec<String>,
    },
    /// The right JSON type, but not a valid time, quantity or the like.
    Syntax(String),
}

impl From<Mismatch> for String {
    fn from(mismatch: Mismatch) -> Self {
        match mismatch {
            Mismatch::Syntax(message) => message,
            Mismatch::Type {
                found,
                wanted,
                owner,
                mut fields,
            } => {
                fields.push(owner.to_owned());
                fields.reverse();
                let place = fields.join(".");
                format!(
                    "json: cannot unmarshal {found} into Go struct field {place} of type {wanted}"
                )
            }
        }
    }
}

impl Decoder {
    pub fn as_stored() -> Self {
        Self {
            as_stored: true,
            ..Self::default()
        }
    }

    /// Decodes a value of a built-in type, and gives it its defaults.
    pub fn decode(&mut self, value: &mut Value, schema: &Schema) -> Result<(), String> {
        Ok(self.typed(value, schema)?)
    }

    fn typed(&mut self, value: &mut Value, schema: &Schema) -> Result<(), Mismatch> {
        if value.is_null() {
            *value = schema.zero();
        }
        match (schema, &mut *value) {
            (_, Value::Null) => {}
            (Schema::Scalar(scalar), _) => canonical(value, *scalar)?,
            (Schema::List(list), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let known = self.unknown.len();
                    self.typed(item, &list.items)?;
                    self.prefix(known, || format!("[{index}]"));
                }
            }
            (Schema::Object(object) | Schema::Either(object), Value::Object(map)) => {
                if let Some(values) = &object.values {
                    for (key, value) in map {
                        let known = self.unknown.len();
                        self.typed(value, values)?;
                        match values {
                            Schema::Scalar(Scalar::Quantity) => round_up_to_milli(value),
                            Schema::Scalar(Scalar::Bytes) if value.is_null() => *value = "".into(),
                            _ => {}
                        }
                        self.prefix(known, || key.clone());
                    }
                } else {
                    self.fields(map, object)?;
                    defaults::fill(value, object.name);
                }
            }
            (Schema::Any | Schema::Raw | Schema::Either(_), _) => {}
            _ => return Err(wrong_type(value, schema)),
        }
        Ok(())
    }

    fn fields(&mut self, map: &mut Map<String, Value>, object: &Object) -> Result<(), Mismatch> {
        for field in &object.fields {
            if matches!(field.presence, Presence::Always | Presence::Nullable)
                && !map.contains_key(&*field.name)
            {
                map.insert(field.name.to_string(), Value::Null);
            }
        }
        let mut outcome = Ok(());
        map.retain(|name, value| {
            let Some(field) = object.field(name) else {
                self.unknown.push(name.clone());
                return false;
            };
            if value.is_null() && field.presence != Presence::Always {
                return field.presence == Presence::Nullable;
            }
            let known = self.unknown.len();
            if let (Err(mismatch), Ok(())) = (self.typed(value, &field.schema), &outcome) {
                outcome = Err(mismatch.within(object, name));
            }
            self.prefix(known, || name.clone());
            match field.presence {
                Presence::OmitEmpty => !is_empty(value),
                Presence::Always
                    if field.schema.is_collection() && !value.is_null() && is_empty(value) =>
                {
                    self.found_empty = true;
                    if self.as_stored {
                        *value = Value::Null;
                    }
                    true
                }
                _ => true,
            }
        });
        for field in &object.fields {
            if let Some(default) = &field.default {
                map.entry(&*field.name).or_insert_with(|| default.clone());
            }
        }
        outcome
    }

    /// Prunes a value of a custom kind, and gives it its defaults.
    pub fn prune(&mut self, value: &mut Value, schema: &Schema) -> Result<(), String> {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let known = self.unknown.len();
                    self.prune(item, schema.items())?;
                    self.prefix(known, || format!("[{index}]"));
                }
            }
            Value::Object(map) => match schema.object() {
                Some(object) => self.prune_fields(map, object)?,
                None => map
                    .values_mut()
                    .try_for_each(|value| self.prune(value, &Schema::Any))?,
            },
            Value::Number(_) => drop_zero_fraction(value),
            _ => {}
        }
        Ok(())
    }

    fn prune_fields(
        &mut self,
        map: &mut Map<String, Value>,
        object: &Object,
    ) -> Result<(), String> {
        for field in &object.fields {
            if let Some(default) = &field.default {
                let value = map.entry(&*field.name).or_insert_with(|| default.clone());
                if value.is_null() && field.presence != Presence::Nullable {
                    value.clone_from(default);
                }
            }
        }
        let mut outcome = Ok(());
        map.retain(|name, value| {
            let field = object.field(name);
            let Some(schema) = field.map(|field| &field.schema).or(object.values.as_ref()) else {
                self.unknown.push(name.clone());
                return false;
            };
            if value.is_null() {
                return self.keeps_nulls
                    || field.map_or(object.keeps_null_values, |f| {
                        f.presence == Presence::Nullable
                    });
            }
            let known = self.unknown.len();
            let pruned = if object.embedded && name == "metadata" {
                self.decode(value, schema)
            } else {
                self.prune(value, schema)
            };
            self.prefix(known, || name.clone());
            outcome = std::mem::replace(&mut outcome, Ok(())).and(pruned);
            true
        });
        outcome
    }

    /// Puts a step in front of the unknown paths found since there were `known` of them.
    fn prefix(&mut self, known: usize, step: impl Fn() -> String) {
        for path in &mut self.unknown[known..] {
            let dot = if path.starts_with('[') { "" } else { "." };
            *path = format!("{}{dot}{path}", step());
        }
    }
}

impl Mismatch {
    fn within(mut self, object: &Object, field: &str) -> Self {
        if let Self::Type { owner, fields, .. } = &mut self {
            if fields.is_empty() {
                *owner = type_name(object.name).1;
            }
            fields.push(field.to_owned());
        }
        self
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

/// Go writes 2.0 as 2.
fn drop_zero_fraction(value: &mut Value) {
    if let Some(float) = value.as_f64().filter(|_| value.is_f64())
        && float.fract() == 0.0
        && float.abs() < 2f64.powi(63)
    {
        *value = (float as i64).into();
    }
}

fn canonical(value: &mut Value, scalar: Scalar) -> Result<(), Mismatch> {
    drop_zero_fraction(value);
    let fits_int32 = || value.as_i64().is_some_and(|int| i32::try_from(int).is_ok());
    let rewritten = match (scalar, &*value) {
        (Scalar::String | Scalar::IntOrString, Value::String(_))
        | (Scalar::Bool, Value::Bool(_))
        | (Scalar::Float, Value::Number(_)) => return Ok(()),
        (Scalar::Int32 | Scalar::IntOrString, _) if fits_int32() => return Ok(()),
        (Scalar::Int64, _) if value.is_i64() => return Ok(()),
        (Scalar::Bytes, Value::String(text)) if is_canonical_base64(text.as_bytes()) => {
            return Ok(());
        }
        (Scalar::Bytes, Value::String(text)) => base64(text),
        (Scalar::Quantity, Value::String(text)) => quantity(text),
        (Scalar::Quantity, other) => quantity(&other.to_string()),
        (Scalar::Time | Scalar::MicroTime, Value::String(text)) => time(text, scalar),
        _ => return Err(wrong_type(value, &Schema::Scalar(scalar))),
    };
    *value = rewritten.map_err(Mismatch::Syntax)?;
    Ok(())
}

fn is_canonical_base64(text: &[u8]) -> bool {
    let (body, last) = text.split_at(text.len().saturating_sub(4));
    // With no early exit, this compiles to vector instructions.
    let is_plain = body.iter().fold(true, |is_plain, byte| {
        let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
        let is_digit_or_slash = byte.wrapping_sub(b'/') < 11;
        is_plain & (is_letter | is_digit_or_slash | (*byte == b'+'))
    });
    is_plain && body.len().is_multiple_of(4) && BASE64_STANDARD.decode(last).is_ok()
}

/// Go skips line breaks and ignores the bits that padding leaves over.
fn base64(text: &str) -> Result<Value, String> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let text = text.replace(['\r', '\n'], "");
    let offset = match GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(&text) {
        Ok(bytes) => return Ok(BASE64_STANDARD.encode(bytes).into()),
        Err(base64::DecodeError::InvalidByte(offset, _)) => offset,
        Err(_) => text.len() / 4 * 4,
    };
    Err(format!("illegal base64 data at input byte {offset}"))
}

fn quantity(text: &str) -> Result<Value, String> {
    let quantity = text.trim().parse::<Quantity>();
    Ok(quantity
        .map_err(|error| error.to_string())?
        .to_string()
        .into())
}

/// Lists of resources hold no finer amounts than thousandths.
fn round_up_to_milli(amount: &mut Value) {
    let fine = amount.as_str().filter(|text| text.ends_with(['u', 'n']));
    if let Some(Ok(exact)) = fine.map(Quantity::parse)
        && let Ok(rounded) = quantity(&format!("{}m", (exact.to_f64() * 1000.0).ceil()))
    {
        *amount = rounded;
    }
}

fn time(text: &str, scalar: Scalar) -> Result<Value, String> {
    let micro = scalar == Scalar::MicroTime;
    let fraction = text.get(19..).and_then(|rest| rest.strip_prefix('.'));
    let digits = fraction.map(|rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    let shaped = text.get(10..11) == Some("T") && text.get(16..17) == Some(":");
    match text.parse::<Timestamp>() {
        Ok(_) if text.starts_with("0001-01-01T00:00:00") => Ok(Value::Null),
        Ok(time) if shaped && !micro => Ok(format!("{time:.0}").into()),
        Ok(time) if shaped && digits == Some(6) => Ok(format!("{time:.6}").into()),
        _ => {
            let fraction = if micro { ".000000" } else { "" };
            Err(format!(
                "parsing time {text:?} as \"2006-01-02T15:04:05{fraction}Z07:00\": cannot parse {text:?}"
            ))
        }
    }
}

fn wrong_type(value: &Value, schema: &Schema) -> Mismatch {
    let wants_integer = matches!(
        schema,
        Schema::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::IntOrString)
    );
    let found = match value {
        Value::Number(number) if wants_integer => format!("number {number}"),
        Value::Number(_) => "number".to_owned(),
        Value::Bool(_) => "bool".to_owned(),
        Value::String(_) => "string".to_owned(),
        Value::Array(_) => "array".to_owned(),
        _ => "object".to_owned(),
    };
    Mismatch::Type {
        found,
        wanted: go_type(schema),
        owner: "",
        fields: Vec::new(),
    }
}

fn go_type(schema: &Schema) -> String {
    match schema {
        Schema::List(list) => format!("[]{}", go_type(&list.items)),
        Schema::Object(object) => match &object.values {
            Some(values) => format!("map[string]{}", go_type(values)),
            None => object.name.split_once('.').unwrap_or_default().1.to_owned(),
        },
        Schema::Scalar(Scalar::Bool) => "bool".to_owned(),
        Schema::Scalar(Scalar::Int32 | Scalar::IntOrString) => "int32".to_owned(),
        Schema::Scalar(Scalar::Int64) => "int64".to_owned(),
        Schema::Scalar(Scalar::Float) => "float64".to_owned(),
        Schema::Scalar(Scalar::Bytes) => "[]uint8".to_owned(),
        _ => "string".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_is_canonical_if_a_strict_decoder_takes_it() {
        let odd_ones = (0..=u8::MAX).flat_map(|byte| {
            [0, 3, 6, 7].map(|place| {
                let mut text = b"QUJDREU=".to_vec();
                text[place] = byte;
                text
            })
        });
        let cut_ones = (0..8).map(|length| b"QUJDREVG"[..length].to_vec());
        for text in odd_ones.chain(cut_ones) {
            let expected = BASE64_STANDARD.decode(&text).is_ok();
            assert_eq!(is_canonical_base64(&text), expected, "{text:?}");
        }
    }
}
