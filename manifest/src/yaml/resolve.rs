//! What a scalar's text means: null, boolean, number, timestamp or string.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Dialect;

/// The tags that change a scalar's meaning. Any other makes it a string.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    Merge,
    Other,
}

impl Tag {
    pub fn named(name: &str) -> Self {
        match name.strip_prefix("tag:yaml.org,2002:") {
            Some("null") => Self::Null,
            Some("bool") => Self::Bool,
            Some("int") => Self::Int,
            Some("float") => Self::Float,
            Some("timestamp") => Self::Timestamp,
            Some("binary") => Self::Binary,
            Some("merge") => Self::Merge,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    Null,
    Bool(bool),
    Int(i64),
    Unsigned(u64),
    Float(f64),
    /// In RFC 3339 form.
    Timestamp(String),
    Decoded(String),
    Text,
}

impl Meaning {
    pub fn of_plain(text: &str, dialect: Dialect) -> Self {
        match text.as_bytes() {
            [] | [b'~'] => Self::Null,
            [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => number(text)
                .or_else(|| timestamp(text).map(Self::Timestamp))
                .unwrap_or(Self::Text),
            [_, _, _, _, _, _, ..] => Self::Text,
            _ => match text {
                "true" | "True" | "TRUE" => Self::Bool(true),
                "false" | "False" | "FALSE" => Self::Bool(false),
                "null" | "Null" | "NULL" => Self::Null,
                _ if dialect == Dialect::Kustomize => Self::Text,
                "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Self::Bool(true),
                "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Self::Bool(false),
                _ => Self::Text,
            },
        }
    }

    pub fn of_tagged(text: &str, tag: Tag, dialect: Dialect) -> Result<Self, String> {
        match (tag, Self::of_plain(text, dialect)) {
            (Tag::Other | Tag::Merge, _) => Ok(Self::Text),
            (Tag::Binary, _) => match BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) {
                Ok(bytes) => Ok(Self::Decoded(String::from_utf8_lossy(&bytes).into_owned())),
                Err(_) => Err("!!binary value contains invalid base64 data".into()),
            },
            (Tag::Float, Self::Int(int)) => Ok(Self::Float(int as f64)),
            (Tag::Null, meaning @ Self::Null)
            | (Tag::Bool, meaning @ Self::Bool(_))
            | (Tag::Int, meaning @ (Self::Int(_) | Self::Unsigned(_)))
            | (Tag::Float, meaning @ Self::Float(_))
            | (Tag::Timestamp, meaning @ Self::Timestamp(_)) => Ok(meaning),
            _ => Err("the value is not of the type that its tag names".to_owned()),
        }
    }

    pub fn into_value(self, text: Cow<str>, dialect: Dialect) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(boolean) => Value::Bool(boolean),
            Self::Int(int) => int.into(),
            Self::Unsigned(int) => int.into(),
            Self::Float(float) if float.is_finite() => through_json(float),
            Self::Float(_) => return Err(format!("JSON has no number `{text}`: quote it")),
            Self::Timestamp(time) if dialect == Dialect::Kustomize => Value::String(time),
            Self::Decoded(text) => Value::String(text),
            Self::Timestamp(_) | Self::Text => Value::String(text.into_owned()),
        })
    }

    pub fn into_key(self, text: Cow<str>) -> Result<String, String> {
        Ok(match self {
            Self::Null | Self::Unsigned(_) => {
                return Err(format!("`{text}` cannot be a key: quote it"));
            }
            Self::Bool(boolean) => boolean.to_string(),
            Self::Int(int) => int.to_string(),
            // Float keys pass through single precision.
            Self::Float(float) => match float as f32 {
                f32::INFINITY => ".inf".into(),
                f32::NEG_INFINITY => "-.inf".into(),
                float if float.is_nan() => ".nan".into(),
                float => general_format(format!("{float:e}"), float.to_string()),
            },
            Self::Decoded(text) => text,
            Self::Timestamp(_) | Self::Text => text.into_owned(),
        })
    }
}

/// Go writes a whole float to JSON without a point, so it comes back as an integer.
pub(super) fn through_json(float: f64) -> Value {
    if float.fract() != 0.0 {
        return float.into();
    }
    let digits = float.to_string();
    (digits.parse::<i64>().map(Value::from))
        .or_else(|_| digits.parse::<u64>().map(Value::from))
        .unwrap_or_else(|_| float.into())
}

/// Chooses between a float's two shortest forms as Go's `%g` does.
pub(super) fn general_format(scientific: String, positional: String) -> String {
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i32>() {
        Ok(exponent @ (..-4 | 6..)) => format!("{digits}e{exponent:+03}"),
        _ => positional,
    }
}

fn number(text: &str) -> Option<Meaning> {
    match text {
        ".nan" | ".NaN" | ".NAN" => return Some(Meaning::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => {
            return Some(Meaning::Float(f64::INFINITY));
        }
        "-.inf" | "-.Inf" | "-.INF" => return Some(Meaning::Float(f64::NEG_INFINITY)),
        _ => {}
    }
    let text = if text.contains('_') {
        let is_digit = |c: char| c.is_ascii_digit();
        let mut parts = text.split('_').zip(text.split('_').skip(1));
        let between_digits = parts.all(|(a, b)| a.ends_with(is_digit) && b.starts_with(is_digit));
        if text.starts_with('.') && !between_digits {
            return None;
        }
        Cow::Owned(text.replace('_', ""))
    } else {
        Cow::Borrowed(text)
    };
    integer(&text).or_else(|| {
        // Rust reads the same decimal forms as go-yaml, and words such as `inf`, which are not finite.
        let float = text.parse().ok().filter(|float: &f64| float.is_finite());
        float.map(Meaning::Float)
    })
}

fn integer(text: &str) -> Option<Meaning> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let signed = unsigned.len() < text.len();
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'b', b'+' | b'-', ..] if !signed => {
            return i64::from_str_radix(&text[2..], 2).ok().map(Meaning::Int);
        }
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    match i64::try_from(sign * i128::from(magnitude)) {
        Ok(int) => Some(Meaning::Int(int)),
        Err(_) => (!signed).then_some(Meaning::Unsigned(magnitude)),
    }
}

fn timestamp(text: &str) -> Option<String> {
    let mut rest = text;
    let year = field(&mut rest, &[], 4..=4, 9999)?;
    let month = field(&mut rest, &['-'], 1..=2, 12).filter(|month| *month > 0)?;
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = [
        31,
        28 + u32::from(leap),
        31,
        30,
        31,
        30,
        31,
        31,
        30,
        31,
        30,
        31,
    ];
    let day = field(&mut rest, &['-'], 1..=2, days[month as usize - 1]).filter(|day| *day > 0)?;
    let date = format!("{year:04}-{month:02}-{day:02}");
    if rest.is_empty() {
        return Some(date + "T00:00:00Z");
    }
    let zoned = !rest.starts_with(' ');
    if !zoned {
        rest = &rest[rest.len() - rest.trim_start_matches(' ').len() - 1..];
    }
    let hour = field(&mut rest, &['T', 't', ' '], 1..=2, 23)?;
    let minute = field(&mut rest, &[':'], 1..=2, 59)?;
    let second = field(&mut rest, &[':'], 1..=2, 59)?;
    let mut fraction = String::new();
    if let Some(digits) = rest.strip_prefix(['.', ',']) {
        rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = Some(digits.len() - rest.len()).filter(|length| *length > 0)?;
        fraction = format!(".{}", &digits[..length.min(9)]);
    }
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    let zone = match (zoned, rest) {
        (false, "") | (true, "Z" | "+00:00" | "-00:00") => "Z",
        (false, _) => return None,
        (true, zone) => {
            field(&mut rest, &['+', '-'], 2..=2, 24)?;
            field(&mut rest, &[':'], 2..=2, 60)?;
            rest.is_empty().then_some(zone)?
        }
    };
    Some(format!(
        "{date}T{hour:02}:{minute:02}:{second:02}{fraction}{zone}"
    ))
}

/// Takes one of `separators`, if any are given, and a number of at most `largest`.
fn field(
    rest: &mut &str,
    separators: &[char],
    width: std::ops::RangeInclusive<usize>,
    largest: u32,
) -> Option<u32> {
    let text = if separators.is_empty() {
        *rest
    } else {
        rest.strip_prefix(separators)?
    };
    *rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &text[..text.len() - rest.len()];
    let number = digits.parse().ok()?;
    (width.contains(&digits.len()) && number <= largest).then_some(number)
}
