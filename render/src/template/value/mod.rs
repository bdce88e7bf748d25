//! Go's values, as far as a template can tell them apart.

mod json;
mod list;
mod map;
mod record;
mod time;
mod watch;

use std::borrow::Cow;

use bstr::ByteSlice;

pub(crate) use json::Numbers;
pub(crate) use list::{List, ListKind};
pub(crate) use map::{Key, Map, MapKind};
pub(crate) use record::{Field, Record};
pub(crate) use time::Time;
pub(crate) use watch::Watch;

use super::error::Result;
use super::heap::Heap;

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// What a pipeline makes of nil. It prints as `<no value>`, and its fields are absent too.
    /// Lists, maps and functions never see it.
    Absent,
    /// A nil interface, whose fields are an error.
    Nil,
    Bool(bool),
    Int(i64, IntKind),
    Float(f64),
    Complex(f64, f64),
    /// Any bytes, as in Go.
    Str(&'a [u8]),
    Bytes(&'a [u8]),
    List(List<'a>),
    Map(Map<'a>),
    /// A map whose keys are not strings.
    Pairs(&'a [(Value<'a>, Value<'a>)]),
    Record(&'a Record<'a>),
    Time(&'a Time<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IntKind {
    Int,
    Int64,
    Uint8,
    Uint64,
    Duration,
    Month,
    Weekday,
}

impl<'a> Value<'a> {
    pub fn int(number: i64) -> Self {
        Self::Int(number, IntKind::Int)
    }

    pub fn int64(number: i64) -> Self {
        Self::Int(number, IntKind::Int64)
    }

    pub fn str(text: &'a str) -> Self {
        Self::Str(text.as_bytes())
    }

    /// A string that holds a copy of `text`.
    pub fn copied(heap: &'a Heap, text: impl AsRef<[u8]>) -> Self {
        Self::Str(heap.bytes(text.as_ref()))
    }

    pub fn is_nil(self) -> bool {
        matches!(self, Self::Absent | Self::Nil)
    }

    /// Whether it is nil, or a list or a map that is.
    pub fn holds_nil(self) -> bool {
        match self {
            Self::List(list) => list.is_nil(),
            Self::Map(map) => map.is_nil(),
            other => other.is_nil(),
        }
    }

    /// Whether `if` takes it for true, which is also whether Sprig takes it for not empty.
    pub fn is_true(self) -> bool {
        match self {
            Self::Absent | Self::Nil => false,
            Self::Bool(value) => value,
            Self::Int(number, _) => number != 0,
            Self::Float(number) => number != 0.0,
            Self::Complex(real, imaginary) => real != 0.0 || imaginary != 0.0,
            Self::Str(bytes) | Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => list.len() > 0,
            Self::Map(map) => map.len() > 0,
            Self::Pairs(pairs) => !pairs.is_empty(),
            Self::Record(_) | Self::Time(_) => true,
        }
    }

    /// The bytes of an argument that was declared a string.
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Str(bytes) | Self::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    /// The text of an argument that was declared a string.
    pub fn text(self) -> Cow<'a, str> {
        self.bytes().to_str_lossy()
    }

    /// The number of an argument that was declared an integer.
    pub fn integer(self) -> i64 {
        match self {
            Self::Int(number, _) => number,
            _ => 0,
        }
    }

    pub fn as_map(self) -> Option<Map<'a>> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// What `%T` prints.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Absent | Self::Nil => "<nil>",
            Self::Int(_, IntKind::Duration) => "time.Duration",
            Self::Int(_, IntKind::Month) => "time.Month",
            Self::Int(_, IntKind::Weekday) => "time.Weekday",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.kind.type_name(),
            Self::Map(map) => map.kind.type_name(),
            Self::Pairs(_) => "map[interface {}]interface {}",
            Self::Record(record) => record.name,
            Self::Time(_) => "time.Time",
            _ => self.kind_name(),
        }
    }

    /// What `kindOf` prints.
    pub fn kind_name(self) -> &'static str {
        match self {
            Self::Absent | Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_, IntKind::Int | IntKind::Month | IntKind::Weekday) => "int",
            Self::Int(_, IntKind::Int64 | IntKind::Duration) => "int64",
            Self::Int(_, IntKind::Uint8) => "uint8",
            Self::Int(_, IntKind::Uint64) => "uint64",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::Str(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) | Self::Pairs(_) => "map",
            Self::Record(record) if record.name.starts_with('*') => "ptr",
            Self::Record(_) | Self::Time(_) => "struct",
        }
    }

    /// Go's `reflect.DeepEqual`: values of different types differ.
    pub fn deep_equal(self, other: Self, heap: &Heap, depth: usize) -> Result<bool> {
        heap.visit(depth)?;
        let all = |pairs: &mut dyn Iterator<Item = (Self, Self)>| -> Result<bool> {
            for (a, b) in pairs {
                if !a.deep_equal(b, heap, depth + 1)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        Ok(match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, a_kind), Self::Int(b, b_kind)) => (a, a_kind) == (b, b_kind),
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Complex(a, b), Self::Complex(c, d)) => (a, b) == (c, d),
            (Self::Str(a), Self::Str(b)) | (Self::Bytes(a), Self::Bytes(b)) => {
                heap.spend(a.len().min(b.len()) / 256)?;
                a == b
            }
            (Self::List(a), Self::List(b)) if (a.kind, a.len()) == (b.kind, b.len()) => {
                a.is_nil() == b.is_nil() && all(&mut a.iter().zip(b.iter()))?
            }
            (Self::Map(a), Self::Map(b)) if (a.kind, a.len()) == (b.kind, b.len()) => {
                let keys = a
                    .keys()
                    .zip(b.keys())
                    .map(|(a, b)| (Self::Str(a), Self::Str(b)));
                a.is(b) || all(&mut keys.chain(a.values().zip(b.values())))?
            }
            (Self::Record(a), Self::Record(b)) if a.name == b.name => all(&mut a
                .fields()?
                .iter()
                .zip(b.fields()?)
                .map(|(a, b)| (a.value, b.value)))?,
            (Self::Time(a), Self::Time(b)) => a == b,
            _ => false,
        })
    }

    /// A copy that shares no map with the original.
    pub fn deep_copy(self, heap: &'a Heap, depth: usize) -> Result<Self> {
        heap.visit(depth)?;
        Ok(match self {
            Self::Map(map) => Self::Map(map.deep_copy(depth)?),
            Self::List(list) if list.len() > 0 => {
                let items = list.iter().map(|item| item.deep_copy(heap, depth + 1));
                Self::List(List::new(
                    heap,
                    list.kind,
                    &items.collect::<Result<Vec<_>>>()?,
                ))
            }
            other => other,
        })
    }
}
