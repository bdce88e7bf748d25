//! Go's `time.Time`, and its layouts, which show how 15:04:05 on 2 January 2006 would be written.

mod parse;

use bstr::{ByteSlice, ByteVec};
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Value;
use crate::template::heap::Heap;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Time<'a> {
    pub instant: Timestamp,
    pub offset: Offset,
    /// Such as `CET`. Empty if only the offset is known.
    pub zone: &'a [u8],
}

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy)]
enum Part<'l> {
    /// With the width, and the byte that pads to it.
    Number(Unit, usize, u8),
    /// With the most letters to write.
    MonthName(usize),
    DayName(usize),
    Noon([&'static str; 2]),
    ZoneName,
    /// Such as `Z07:00`.
    Offset(&'l [u8]),
    /// Such as `.000` or `,999`.
    Fraction(&'l [u8]),
    Literal(u8),
}

/// Takes the next part from the front of a layout.
fn next_part<'l>(layout: &mut &'l [u8]) -> Option<Part<'l>> {
    use {Part::Number, Unit::*};
    let text = *layout;
    let ends_word = |rest: &[u8]| !rest.first().is_some_and(u8::is_ascii_lowercase);
    let (part, length) = match text {
        [] => return None,
        _ if text.starts_with(b"January") => (Part::MonthName(9), 7),
        [b'J', b'a', b'n', rest @ ..] if ends_word(rest) => (Part::MonthName(3), 3),
        _ if text.starts_with(b"Monday") => (Part::DayName(9), 6),
        [b'M', b'o', b'n', rest @ ..] if ends_word(rest) => (Part::DayName(3), 3),
        [b'M', b'S', b'T', ..] => (Part::ZoneName, 3),
        [b'0', b'0', b'2', ..] => (Number(DayOfYear, 3, b'0'), 3),
        [b'0', digit @ b'1'..=b'6', ..] => (
            Number(
                [Month, Day, Hour12, Minute, Second, ShortYear][usize::from(digit - b'1')],
                2,
                b'0',
            ),
            2,
        ),
        [b'1', b'5', ..] => (Number(Hour, 2, b'0'), 2),
        [b'2', b'0', b'0', b'6', ..] => (Number(Year, 4, b'0'), 4),
        [digit @ b'1'..=b'5', ..] => (
            Number(
                [Month, Day, Hour12, Minute, Second][usize::from(digit - b'1')],
                1,
                b'0',
            ),
            1,
        ),
        [b'_', b'2', ..] if !text.starts_with(b"_2006") => (Number(Day, 2, b' '), 2),
        [b'_', b'_', b'2', ..] => (Number(DayOfYear, 3, b' '), 3),
        [b'P', b'M', ..] => (Part::Noon(["AM", "PM"]), 2),
        [b'p', b'm', ..] => (Part::Noon(["am", "pm"]), 2),
        [b'-' | b'Z', b'0', b'7', rest @ ..] => {
            let tails = ["0000", ":00:00", "00", ":00"].into_iter();
            let length = 3 + tails
                .filter(|tail| rest.starts_with_str(tail))
                .map(str::len)
                .max()
                .unwrap_or(0);
            (Part::Offset(&text[..length]), length)
        }
        [mark @ (b'.' | b','), digit @ (b'0' | b'9'), ..] => {
            let length = 1 + text[1..].iter().take_while(|byte| *byte == digit).count();
            match text.get(length) {
                Some(b'0'..=b'9') => (Part::Literal(*mark), 1),
                _ => (Part::Fraction(&text[..length]), length),
            }
        }
        [other, ..] => (Part::Literal(*other), 1),
    };
    *layout = &text[length..];
    Some(part)
}

impl<'a> Time<'a> {
    pub fn utc(instant: Timestamp) -> Self {
        Self {
            instant,
            offset: Offset::UTC,
            zone: b"UTC",
        }
    }

    pub fn into_value(self, heap: &'a Heap) -> Value<'a> {
        Value::Time(heap.put(self))
    }

    /// The first moment of year 1.
    pub fn zero() -> Self {
        Self::utc(Timestamp::constant(-62_135_596_800, 0))
    }

    pub fn month_name(month: usize) -> &'static str {
        MONTHS[(month + 11) % 12]
    }

    pub fn day_name(from_sunday: usize) -> &'static str {
        DAYS[from_sunday % 7]
    }

    pub fn civil(self) -> DateTime {
        self.offset.to_datetime(self.instant)
    }

    pub fn seconds(self) -> i64 {
        self.instant.as_nanosecond().div_euclid(1_000_000_000) as i64
    }

    pub fn plus(self, nanoseconds: i64) -> Self {
        let instant = self
            .instant
            .saturating_add(SignedDuration::from_nanos(nanoseconds));
        Self {
            instant: instant.unwrap_or(self.instant),
            ..self
        }
    }

    /// Nanoseconds since `earlier`, as far as Go's durations reach.
    pub fn since(self, earlier: Self) -> i64 {
        let nanoseconds = self.instant.as_nanosecond() - earlier.instant.as_nanosecond();
        nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// The offset and the abbreviation that a named zone has at this time.
    pub fn zone_at(self, name: &str) -> Option<(Offset, String)> {
        let zone = TimeZone::get(name)
            .ok()
            .filter(|zone| zone.iana_name() == Some(name))?;
        let info = zone.to_offset_info(self.instant);
        Some((info.offset(), info.abbreviation().into()))
    }

    pub fn format(self, mut layout: &[u8]) -> Vec<u8> {
        let civil = self.civil();
        let mut out = Vec::new();
        let shortened = |name: &'static str, most: usize| &name[..most.min(name.len())];
        while let Some(part) = next_part(&mut layout) {
            match part {
                Part::Number(unit, width, pad) => {
                    let number = number_of(civil, unit);
                    let digits = number.unsigned_abs().to_string();
                    out.extend((number < 0).then_some(b'-'));
                    out.extend(std::iter::repeat_n(pad, width.saturating_sub(digits.len())));
                    out.push_str(digits);
                }
                Part::MonthName(most) => {
                    out.push_str(shortened(MONTHS[civil.month() as usize - 1], most))
                }
                Part::DayName(most) => {
                    out.push_str(shortened(
                        DAYS[civil.weekday().to_sunday_zero_offset() as usize],
                        most,
                    ));
                }
                Part::Noon(words) => out.push_str(words[usize::from(civil.hour() >= 12)]),
                Part::ZoneName if self.zone.is_empty() => self.write_offset(&mut out, b"-0700"),
                Part::ZoneName => out.push_str(self.zone),
                Part::Offset(shape) => self.write_offset(&mut out, shape),
                Part::Fraction(shape) => {
                    let digits = format!("{:09}", civil.subsec_nanosecond());
                    let digits = shortened_fraction(&digits[..(shape.len() - 1).min(9)], shape);
                    out.extend((!digits.is_empty()).then_some(shape[0]));
                    out.push_str(digits);
                }
                Part::Literal(byte) => out.push(byte),
            }
        }
        out
    }

    fn write_offset(self, out: &mut Vec<u8>, shape: &[u8]) {
        let seconds = self.offset.seconds();
        if seconds == 0 && shape[0] == b'Z' {
            return out.push(b'Z');
        }
        out.push(if seconds < 0 { b'-' } else { b'+' });
        let seconds = seconds.abs();
        let mut digits = format!(
            "{:02}{:02}{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
        .into_bytes()
        .into_iter();
        out.extend(shape[1..].iter().filter_map(|&byte| {
            if byte == b':' {
                Some(byte)
            } else {
                digits.next()
            }
        }));
    }
}

fn shortened_fraction<'d>(digits: &'d str, shape: &[u8]) -> &'d str {
    if shape[1] == b'9' {
        digits.trim_end_matches('0')
    } else {
        digits
    }
}

fn number_of(civil: DateTime, unit: Unit) -> i16 {
    match unit {
        Unit::Year => civil.year(),
        Unit::ShortYear => civil.year().max(0) % 100,
        Unit::Month => civil.month().into(),
        Unit::Day => civil.day().into(),
        Unit::DayOfYear => civil.day_of_year(),
        Unit::Hour => civil.hour().into(),
        Unit::Hour12 => ((civil.hour() + 11) % 12 + 1).into(),
        Unit::Minute => civil.minute().into(),
        Unit::Second => civil.second().into(),
    }
}
