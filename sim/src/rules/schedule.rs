//! The schedules of CronJobs.

use fleetlab_manifest::object::parse_duration;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// The bit of a field that says it was written as `*`.
const STAR: u64 = 1 << 63;

/// When something recurs.
pub(crate) enum Schedule {
    /// A bit for each minute, hour, day, month and weekday.
    Calendar([u64; 5]),
    Every(SignedDuration),
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if text.starts_with('@') => {
                let period = text
                    .strip_prefix("@every ")
                    .and_then(|period| parse_duration(period).ok());
                let period = period.ok_or_else(|| format!("unrecognized descriptor: {text}"))?;
                let seconds = period.as_secs().max(1).cast_signed();
                return Ok(Self::Every(SignedDuration::from_secs(seconds)));
            }
            _ => text,
        };
        let words: Vec<_> = text.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = words[..] else {
            return Err(format!(
                "expected exactly 5 fields, found {}: [{}]",
                words.len(),
                words.join(" ")
            ));
        };
        Ok(Self::Calendar([
            field(minute, 0, 59, &[])?,
            field(hour, 0, 23, &[])?,
            field(day, 1, 31, &[])?,
            field(month, 1, 12, &MONTHS)?,
            field(weekday, 0, 6, &WEEKDAYS)?,
        ]))
    }

    /// The first occurrence after `time`, if there is one within five years.
    pub fn next_after(&self, time: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let [minutes, hours, days, months, weekdays] = match self {
            Self::Every(period) => return time.checked_add(*period).ok(),
            Self::Calendar(fields) => *fields,
        };
        let has = |bits: u64, number: i8| bits >> number & 1 == 1;
        let start = zone.to_datetime(time);
        let dates = std::iter::successors(Some(start.date()), |date| date.tomorrow().ok());
        let dates = dates.take(5 * 366).filter(|date| {
            let by_day = has(days, date.day());
            let by_weekday = has(weekdays, date.weekday().to_sunday_zero_offset());
            let both_needed = (days | weekdays) & STAR != 0;
            has(months, date.month())
                && if both_needed {
                    by_day && by_weekday
                } else {
                    by_day || by_weekday
                }
        });
        let hours = dates.flat_map(|date| {
            (0..24)
                .filter(move |&hour| has(hours, hour))
                .map(move |hour| (date, hour))
        });
        let times = hours.flat_map(|(date, hour)| {
            (0..60)
                .filter(move |&minute| has(minutes, minute))
                .map(move |minute| date.at(hour, minute, 0, 0))
        });
        let later = times.filter(|civil: &DateTime| *civil > start);
        later
            .filter_map(|civil| zone.to_timestamp(civil).ok())
            .find(|next| *next > time)
    }
}

fn field(text: &str, lowest: usize, highest: usize, names: &[&str]) -> Result<u64, String> {
    let number = |word: &str| match names
        .iter()
        .position(|name| name.eq_ignore_ascii_case(word))
    {
        Some(index) => Ok(lowest + index),
        None => word.parse().map_err(|_| {
            format!(
                "failed to parse int from {word}: strconv.Atoi: parsing {word:?}: invalid syntax"
            )
        }),
    };
    let mut bits = 0;
    for part in text.split(',') {
        let (range, step) = part
            .split_once('/')
            .map_or((part, None), |(range, step)| (range, Some(step)));
        let step = step.map(number).transpose()?;
        let (first, last) = match range.split_once('-') {
            _ if range == "*" || range == "?" => {
                bits |= if step > Some(1) { 0 } else { STAR };
                (lowest, highest)
            }
            Some((first, last)) => (number(first)?, number(last)?),
            None if step.is_some() => (number(range)?, highest),
            None => (number(range)?, number(range)?),
        };
        if first < lowest {
            return Err(format!(
                "beginning of range ({first}) below minimum ({lowest}): {part}"
            ));
        } else if last > highest {
            return Err(format!(
                "end of range ({last}) above maximum ({highest}): {part}"
            ));
        } else if first > last {
            return Err(format!(
                "beginning of range ({first}) beyond end of range ({last}): {part}"
            ));
        } else if step == Some(0) {
            return Err(format!("step of range should be a positive number: {part}"));
        }
        (first..=last)
            .step_by(step.unwrap_or(1))
            .for_each(|each| bits |= 1 << each);
    }
    Ok(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_a_duration_as_go_writes_it() {
        let period = |text| match Schedule::parse(text) {
            Ok(Schedule::Every(period)) => Some(period.as_secs()),
            _ => None,
        };
        assert_eq!(period("@every 1.5h30m"), Some(7200));
        assert_eq!(period("@every 1ms"), Some(1));
        assert_eq!(period("@every 1 hour"), None);
        assert_eq!(period("@every PT1H"), None);
    }
}
