//! `time.Time` and `time.Duration`.

use jiff::civil::DateTime;

use crate::template::functions::prelude::*;
use crate::template::functions::{TIME, time_of};
use crate::template::value::Time;

const DURATION: Parameter = Parameter::Named("time.Duration");

const STRING: Function = function("String", &[], |m, a| {
    format::to_text(m.heap, a[0]).map(Value::Str)
});

pub(super) static OF_TIME: &[Function] = &[
    STRING,
    function("Format", &[Str], |m, a| {
        m.heap.spend(20 + a[1].bytes().len() * 4)?;
        let text = time_of(m, a[0]).format(a[1].bytes());
        m.string(text)
    }),
    function("Year", &[], |m, a| {
        part(m, a[0], IntKind::Int, |civil| civil.year().into())
    }),
    function("Month", &[], |m, a| {
        part(m, a[0], IntKind::Month, |civil| civil.month().into())
    }),
    function("Day", &[], |m, a| {
        part(m, a[0], IntKind::Int, |civil| civil.day().into())
    }),
    function("Hour", &[], |m, a| {
        part(m, a[0], IntKind::Int, |civil| civil.hour().into())
    }),
    function("Minute", &[], |m, a| {
        part(m, a[0], IntKind::Int, |civil| civil.minute().into())
    }),
    function("Second", &[], |m, a| {
        part(m, a[0], IntKind::Int, |civil| civil.second().into())
    }),
    function("Nanosecond", &[], |m, a| {
        part(m, a[0], IntKind::Int, |civil| {
            civil.subsec_nanosecond().into()
        })
    }),
    function("YearDay", &[], |m, a| {
        part(m, a[0], IntKind::Int, |civil| civil.day_of_year().into())
    }),
    function("Weekday", &[], |m, a| {
        part(m, a[0], IntKind::Weekday, |civil| {
            civil.weekday().to_sunday_zero_offset().into()
        })
    }),
    function("Unix", &[], |m, a| {
        Ok(Value::int64(time_of(m, a[0]).seconds()))
    }),
    function("UnixMilli", &[], |m, a| {
        Ok(Value::int64(time_of(m, a[0]).instant.as_millisecond()))
    }),
    function("UnixMicro", &[], |m, a| {
        Ok(Value::int64(time_of(m, a[0]).instant.as_microsecond()))
    }),
    function("UnixNano", &[], |m, a| {
        Ok(Value::int64(time_of(m, a[0]).instant.as_nanosecond() as i64))
    }),
    function("UTC", &[], in_utc),
    function("Local", &[], in_utc),
    function("IsZero", &[], |m, a| {
        Ok(Value::Bool(
            time_of(m, a[0]).instant == Time::zero().instant,
        ))
    }),
    function("Before", &[TIME], |m, a| {
        Ok(Value::Bool(difference(m, a) < 0))
    }),
    function("After", &[TIME], |m, a| {
        Ok(Value::Bool(difference(m, a) > 0))
    }),
    function("Equal", &[TIME], |m, a| {
        Ok(Value::Bool(difference(m, a) == 0))
    }),
    function("Compare", &[TIME], |m, a| {
        Ok(Value::int(difference(m, a).signum()))
    }),
    function("Sub", &[TIME], |m, a| {
        Ok(Value::Int(difference(m, a), IntKind::Duration))
    }),
    function("Add", &[DURATION], |m, a| {
        Ok(time_of(m, a[0]).plus(a[1].integer()).into_value(m.heap))
    }),
    function("AddDate", &[Int, Int, Int], |m, a| {
        let moved = add_date(time_of(m, a[0]), [a[1], a[2], a[3]].map(Value::integer));
        Ok(moved.map_err(|error| error.to_string())?.into_value(m.heap))
    }),
];

/// Months and weekdays.
pub(super) static OF_NAMED_NUMBER: &[Function] = &[STRING];

pub(super) static OF_DURATION: &[Function] = &[
    STRING,
    function("Hours", &[], |_, a| {
        Ok(Value::Float(a[0].integer() as f64 / 3.6e12))
    }),
    function("Minutes", &[], |_, a| {
        Ok(Value::Float(a[0].integer() as f64 / 6e10))
    }),
    function("Seconds", &[], |_, a| {
        Ok(Value::Float(a[0].integer() as f64 / 1e9))
    }),
    function("Milliseconds", &[], |_, a| {
        Ok(Value::int64(a[0].integer() / 1_000_000))
    }),
    function("Microseconds", &[], |_, a| {
        Ok(Value::int64(a[0].integer() / 1_000))
    }),
    function("Nanoseconds", &[], |_, a| Ok(Value::int64(a[0].integer()))),
];

fn part<'a>(
    m: &mut Machine<'a>,
    time: Value<'a>,
    kind: IntKind,
    read: fn(DateTime) -> i64,
) -> Result<Value<'a>> {
    Ok(Value::Int(read(time_of(m, time).civil()), kind))
}

fn in_utc<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    Ok(Time::utc(time_of(m, a[0]).instant).into_value(m.heap))
}

fn difference<'a>(m: &mut Machine<'a>, pair: &[Value<'a>]) -> i64 {
    time_of(m, pair[0]).since(time_of(m, pair[1]))
}

/// A day that the new month lacks spills into the next.
fn add_date(
    time: Time<'_>,
    [years, months, days]: [i64; 3],
) -> std::result::Result<Time<'_>, jiff::Error> {
    let civil = time.civil();
    let months = jiff::Span::new().try_months(years.saturating_mul(12).saturating_add(months))?;
    let days = jiff::Span::new().try_days(days.saturating_add(i64::from(civil.day()) - 1))?;
    let moved = civil
        .first_of_month()
        .checked_add(months)?
        .checked_add(days)?;
    Ok(Time {
        instant: time.offset.to_timestamp(moved)?,
        ..time
    })
}
