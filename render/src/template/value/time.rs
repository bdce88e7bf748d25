//! Go's `time.Time`, and its layouts, which show how 15:04:05 on 2 January 2006 would be written.

use bstr::{ByteSlice, ByteVec};
use jiff::civil::{Date, DateTime};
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

    /// Reads a time, in UTC unless it says otherwise.
    pub fn parse(mut layout: &[u8], text: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(text);
        let mut numbers = [None; 9];
        let (mut afternoon, mut nanoseconds, mut offset, mut zone) = (None, 0, None, None);
        while let Some(part) = next_part(&mut layout) {
            match part {
                Part::Number(unit, width, pad) => {
                    numbers[unit as usize] = Some(reader.field(unit, width, pad)?);
                    let spelt_out = matches!(next_part(&mut { layout }), Some(Part::Fraction(_)));
                    if unit == Unit::Second && !spelt_out {
                        nanoseconds = reader.fraction(None).unwrap_or(0);
                    }
                }
                Part::MonthName(most) => {
                    numbers[Unit::Month as usize] = Some(reader.name(&MONTHS, most)? + 1)
                }
                Part::DayName(most) => drop(reader.name(&DAYS, most)?),
                Part::Noon(words) => afternoon = Some(reader.name(&words, 2)? == 1),
                Part::ZoneName => zone = Some(reader.take(3..=5, u8::is_ascii_uppercase)?),
                Part::Offset(shape) => offset = Some(reader.offset(shape)?),
                Part::Fraction([_, b'9', ..]) => nanoseconds = reader.fraction(None).unwrap_or(0),
                Part::Fraction(shape) => nanoseconds = reader.fraction(Some(shape.len() - 1))?,
                Part::Literal(b' ') => {
                    layout = layout.trim_start_with(|c| c == ' ');
                    reader.take(usize::from(!reader.0.is_empty())..=usize::MAX, |&byte| {
                        byte == b' '
                    })?;
                }
                Part::Literal(byte) => reader.0 = reader.0.strip_prefix(&[byte])?,
            }
        }
        let number = |unit: Unit| numbers[unit as usize];
        let short_year =
            number(Unit::ShortYear).map(|year| year + if year >= 69 { 1900 } else { 2000 });
        let year = number(Unit::Year).or(short_year).unwrap_or(0) as i16;
        let date = Date::new(
            year,
            number(Unit::Month).unwrap_or(1) as i8,
            number(Unit::Day).unwrap_or(1) as i8,
        )
        .ok()?;
        let date = number(Unit::DayOfYear)
            .map_or(Ok(date), |day| date.with().day_of_year(day as i16).build());
        let hour = match (
            number(Unit::Hour).or(number(Unit::Hour12)).unwrap_or(0),
            afternoon,
        ) {
            (13.., _) if number(Unit::Hour).is_none() => return None,
            (hour @ ..12, Some(true)) => hour + 12,
            (12, Some(false)) => 0,
            (hour, _) => hour,
        };
        let [minute, second] =
            [Unit::Minute, Unit::Second].map(|unit| number(unit).unwrap_or(0) as i8);
        let clock = jiff::civil::Time::new(hour as i8, minute, second, nanoseconds).ok()?;
        let offset = Offset::from_seconds(offset.unwrap_or(0)).ok()?;
        let instant = offset.to_timestamp(date.ok()?.to_datetime(clock)).ok()?;
        let zone = zone.unwrap_or(if offset.is_zero() { b"UTC" } else { b"" });
        reader.0.is_empty().then_some(Self {
            instant,
            offset,
            zone,
        })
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

/// The rest of a text that is being read as a time.
struct Reader<'t>(&'t [u8]);

impl<'t> Reader<'t> {
    fn take(
        &mut self,
        count: std::ops::RangeInclusive<usize>,
        fits: fn(&u8) -> bool,
    ) -> Option<&'t [u8]> {
        let length = self
            .0
            .iter()
            .take(*count.end())
            .take_while(|byte| fits(byte))
            .count();
        let taken;
        (taken, self.0) = self.0.split_at(length);
        count.contains(&length).then_some(taken)
    }

    fn digits(&mut self, count: std::ops::RangeInclusive<usize>) -> Option<i32> {
        self.take(count, u8::is_ascii_digit)?
            .to_str()
            .ok()?
            .parse()
            .ok()
    }

    fn field(&mut self, unit: Unit, width: usize, pad: u8) -> Option<i32> {
        if pad == b' ' {
            self.take(0..=width - 1, |&byte| byte == b' ');
        }
        let least = if pad == b' ' || unit == Unit::Hour {
            1
        } else {
            width
        };
        self.digits(least..=width.max(2))
    }

    fn name(&mut self, names: &[&str], most: usize) -> Option<i32> {
        (0..).zip(names).find_map(|(index, name)| {
            let (start, rest) = self.0.split_at_checked(most.min(name.len()))?;
            start
                .eq_ignore_ascii_case(&name.as_bytes()[..start.len()])
                .then(|| self.0 = rest)?;
            Some(index)
        })
    }

    fn fraction(&mut self, length: Option<usize>) -> Option<i32> {
        let [b'.' | b',', b'0'..=b'9', ..] = self.0 else {
            return None;
        };
        self.0 = &self.0[1..];
        let digits = self.take(
            length.unwrap_or(1)..=length.unwrap_or(usize::MAX),
            u8::is_ascii_digit,
        )?;
        format!("{:0<9.9}", digits.to_str().ok()?).parse().ok()
    }

    fn offset(&mut self, shape: &[u8]) -> Option<i32> {
        let (&sign, rest) = self.0.split_first()?;
        self.0 = rest;
        let sign = match sign {
            b'Z' if shape[0] == b'Z' => return Some(0),
            b'+' => 1,
            b'-' => -1,
            _ => return None,
        };
        let (mut shape, mut seconds) = (&shape[1..], 0);
        for scale in [3600, 60, 1] {
            if let Some(rest) = shape.strip_prefix(b":") {
                (shape, self.0) = (rest, self.0.strip_prefix(b":")?);
            }
            if let Some(rest) = shape.get(2..) {
                (shape, seconds) = (rest, seconds + scale * self.digits(2..=2)?);
            }
        }
        Some(sign * seconds)
    }
}
