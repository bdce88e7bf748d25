//! Durations as Go writes them, such as `1h30m` and `250ms`.

use std::time::Duration;

/// Why a text is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid duration {0:?}: write it like `90s` or `1h30m`, in ns, us, ms, s, m or h")]
pub struct DurationError(String);

const SECOND: u128 = 1_000_000_000;

/// Reads a duration. A negative one counts as zero, as it does for a timer.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    Ok(Duration::from_nanos(
        parse_nanoseconds(text)?.max(0).unsigned_abs(),
    ))
}

/// Reads a duration that may be negative.
pub fn parse_nanoseconds(text: &str) -> Result<i64, DurationError> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    magnitude(text.strip_prefix(['+', '-']).unwrap_or(text))
        .and_then(|nanoseconds| i64::try_from(sign * i128::from(nanoseconds)).ok())
        .ok_or_else(|| DurationError(text.to_owned()))
}

fn magnitude(mut rest: &str) -> Option<u64> {
    if rest == "0" {
        return Some(0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_u64;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, after) = after.split_at(after.find(in_number).unwrap_or(after.len()));
        let unit: u64 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let whole = format!("0{whole}").parse::<u64>().ok()?.checked_mul(unit)?;
        let part = (fraction.bytes().rev()).fold(0, |part, digit| {
            (part + u64::from(digit - b'0') * unit) / 10
        });
        total = total.checked_add(whole)?.checked_add(part)?;
        rest = after;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

/// Writes a duration as Go does: `1h0m0s`, `1.5s`, `250ms`, `0s`.
pub fn format_duration(duration: Duration) -> String {
    let decimal = |amount: u128, places: u32| {
        let (whole, fraction) = (amount / 10_u128.pow(places), amount % 10_u128.pow(places));
        let text = format!("{whole}.{fraction:0width$}", width = places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let nanoseconds = duration.as_nanos();
    let seconds = decimal(nanoseconds % (60 * SECOND), 9);
    match (nanoseconds, duration.as_secs() / 60) {
        (1..1_000, _) => format!("{nanoseconds}ns"),
        (1_000..1_000_000, _) => format!("{}\u{b5}s", decimal(nanoseconds, 3)),
        (1_000_000..SECOND, _) => format!("{}ms", decimal(nanoseconds, 6)),
        (_, 0) => format!("{seconds}s"),
        (_, minutes @ ..60) => format!("{minutes}m{seconds}s"),
        (_, minutes) => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}
