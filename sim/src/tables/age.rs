//! Ages, as kubectl prints them.

use jiff::Timestamp;
use serde_json::Value;

use crate::rules::json::Json;

/// How long ago a time was, in two units at most.
pub(super) fn age(time: &Value, now: Timestamp) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;
    const YEAR: i64 = 365 * DAY;
    let Ok(time) = time.text().parse::<Timestamp>() else {
        return if time.is_null() {
            "<unknown>"
        } else {
            "<invalid>"
        }
        .to_owned();
    };
    let seconds = now.duration_since(time).as_secs();
    let ((unit, size), finer) = match seconds {
        ..-1 => return "<invalid>".to_owned(),
        -1..120 => (('s', 1), None),
        _ if seconds < 10 * MINUTE => (('m', MINUTE), Some(('s', 1))),
        _ if seconds < 3 * HOUR => (('m', MINUTE), None),
        _ if seconds < 8 * HOUR => (('h', HOUR), Some(('m', MINUTE))),
        _ if seconds < 2 * DAY => (('h', HOUR), None),
        _ if seconds < 8 * DAY => (('d', DAY), Some(('h', HOUR))),
        _ if seconds < 2 * YEAR => (('d', DAY), None),
        _ if seconds < 8 * YEAR => (('y', YEAR), Some(('d', DAY))),
        _ => (('y', YEAR), None),
    };
    let rest = finer
        .map(|(unit, finer)| (seconds % size / finer, unit))
        .filter(|(count, _)| *count > 0);
    let rest = rest
        .map(|(count, unit)| format!("{count}{unit}"))
        .unwrap_or_default();
    format!("{}{unit}{rest}", seconds.max(0) / size)
}
