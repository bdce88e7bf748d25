//! Reads a time by a layout.

use bstr::ByteSlice;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::{DAYS, MONTHS, Part, Time, Unit, next_part};

impl<'a> Time<'a> {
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
