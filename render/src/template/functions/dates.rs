//! Dates and durations. The local zone is always UTC, so that no result depends on the machine.

use fleetlab_manifest::object::parse_duration;
use jiff::Timestamp;

use super::numbers::decimal_integer;
use super::prelude::*;
use crate::template::value::Time;

pub(crate) const TIME: Parameter = Parameter::Named("time.Time");
const SECOND: i64 = 1_000_000_000;

pub(super) static FUNCTIONS: &[Function] = &[
    function("now", &[], |m, _| Ok(m.now().into_value(m.heap))).not_hermetic(),
    function("date", &[Str, Any], |m, a| {
        written(m, a[0].bytes(), a[1], "UTC")
    })
    .not_hermetic(),
    function("dateInZone", &[Str, Any, Str], |m, a| {
        written(m, a[0].bytes(), a[1], &a[2].text())
    })
    .not_hermetic(),
    function("htmlDate", &[Any], |m, a| {
        written(m, b"2006-01-02", a[0], "UTC")
    })
    .not_hermetic(),
    function("htmlDateInZone", &[Any, Str], |m, a| {
        written(m, b"2006-01-02", a[0], &a[1].text())
    })
    .not_hermetic(),
    function("dateModify", &[Str, TIME], |m, a| {
        Ok(modified(m, a).unwrap_or(a[1]))
    })
    .not_hermetic(),
    function("mustDateModify", &[Str, TIME], modified),
    function("toDate", &[Str, Str], |m, a| {
        Ok(Time::parse(a[0].bytes(), a[1].bytes())
            .unwrap_or(Time::zero())
            .into_value(m.heap))
    }),
    function("mustToDate", &[Str, Str], |m, a| {
        match Time::parse(a[0].bytes(), a[1].bytes()) {
            Some(time) => Ok(time.into_value(m.heap)),
            None => fail!(
                "parsing time {:?} as {:?}: it does not fit",
                a[1].text(),
                a[0].text()
            ),
        }
    }),
    function("unixEpoch", &[TIME], |m, a| {
        let time = time_of(m, a[0]);
        m.string(time.seconds().to_string())
    }),
    function("ago", &[Any], |m, a| {
        let elapsed = m.now().since(time_of(m, a[0]));
        let rounded = elapsed
            .checked_add(elapsed.signum() * SECOND / 2)
            .map(|half| half / SECOND * SECOND);
        m.string(format::duration(rounded.unwrap_or(elapsed)))
    }),
    function("duration", &[Any], |m, a| {
        let seconds = match a[0] {
            Value::Int(seconds, IntKind::Int64) => seconds,
            Value::Str(_) => decimal_integer(&a[0].text()),
            _ => 0,
        };
        m.string(format::duration(seconds.wrapping_mul(SECOND)))
    }),
    function("durationRound", &[Any], round_duration),
];

/// A time, or seconds since 1970. Anything else means now.
pub(crate) fn time_of<'a>(m: &mut Machine<'a>, value: Value<'a>) -> Time<'a> {
    match value {
        Value::Time(time) => *time,
        Value::Int(seconds, IntKind::Int | IntKind::Int64) => {
            let extreme = if seconds < 0 {
                Timestamp::MIN
            } else {
                Timestamp::MAX
            };
            Time::utc(Timestamp::from_second(seconds).unwrap_or(extreme))
        }
        _ => m.now(),
    }
}

fn written<'a>(
    m: &mut Machine<'a>,
    layout: &[u8],
    time: Value<'a>,
    zone: &str,
) -> Result<Value<'a>> {
    m.heap.spend(20 + layout.len() * 4)?;
    let time = Time::utc(time_of(m, time).instant);
    match (zone != "UTC").then(|| time.zone_at(zone)).flatten() {
        Some((offset, zone)) => m.string(
            Time {
                instant: time.instant,
                offset,
                zone: zone.as_bytes(),
            }
            .format(layout),
        ),
        None => m.string(time.format(layout)),
    }
}

fn nanoseconds(text: &str) -> Result<i64> {
    let (sign, length) = text
        .strip_prefix('-')
        .map_or((1, text), |length| (-1, length));
    let parsed = parse_duration(length)
        .ok()
        .filter(|_| !length.starts_with('-'));
    let parsed = parsed.ok_or_else(|| format!("time: invalid duration {text:?}"))?;
    Ok(sign * parsed.as_nanos() as i64)
}

fn modified<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    Ok(time_of(m, a[1])
        .plus(nanoseconds(&a[0].text())?)
        .into_value(m.heap))
}

fn round_duration<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    const DAY: u64 = 86_400;
    let length = match a[0] {
        Value::Str(_) => nanoseconds(&a[0].text()).unwrap_or(0),
        Value::Int(length, IntKind::Int64) => length,
        Value::Time(time) => m.now().since(*time),
        _ => 0,
    };
    let units = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (3600, "h"),
        (60, "m"),
        (1, "s"),
    ];
    let units = units.map(|(seconds, name)| (seconds * SECOND as u64, name));
    match units
        .into_iter()
        .find(|&(unit, _)| length.unsigned_abs() > unit)
    {
        Some((unit, name)) => m.string(format!("{}{name}", length.unsigned_abs() / unit)),
        None => Ok(Value::str("0s")),
    }
}
