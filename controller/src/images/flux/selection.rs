//! The rule by which an ImagePolicy selects a tag.

use std::collections::BTreeMap;

use fleetlab_manifest::go_regex;
use fleetlab_manifest::version::{Range, Version};
use regex::Regex;

use super::api::{Choice, ImagePolicySpec, Order};

pub(super) struct Rule<'a> {
    filter: Option<(Regex, &'a str)>,
    ranking: Ranking<'a>,
}

enum Ranking<'a> {
    Version(Range, &'a str),
    Alphabetical { greatest: bool },
    Numerical { greatest: bool },
}

impl<'a> Rule<'a> {
    pub fn of(spec: &'a ImagePolicySpec) -> Result<Self, String> {
        let greatest = |Order { order }: &Order| match &**order {
            "" | "asc" => Ok(true),
            "desc" => Ok(false),
            other => Err(format!(
                "the order must be \"asc\" or \"desc\", not {other:?}"
            )),
        };
        let ranking = match &spec.policy {
            Choice {
                semver: Some(semver),
                ..
            } => Ranking::Version(
                Range::parse(&semver.range).map_err(|error| format!("semver.range: {error}"))?,
                &semver.range,
            ),
            Choice {
                alphabetical: Some(order),
                ..
            } => Ranking::Alphabetical {
                greatest: greatest(order)?,
            },
            Choice {
                numerical: Some(order),
                ..
            } => Ranking::Numerical {
                greatest: greatest(order)?,
            },
            _ => return Err("spec.policy needs one of semver, alphabetical and numerical".into()),
        };
        let filter =
            spec.filter_tags
                .as_ref()
                .map(|filter| match go_regex::compile(&filter.pattern) {
                    Ok(pattern) => Ok((pattern, &*filter.extract)),
                    Err(error) => Err(format!("filterTags.pattern: {error}")),
                });
        Ok(Self {
            filter: filter.transpose()?,
            ranking,
        })
    }

    /// The best tag, or why there is none.
    pub fn select<'t>(
        &self,
        tags: impl IntoIterator<Item = &'t String>,
    ) -> Result<&'t String, String> {
        let by_key: BTreeMap<String, &String> = tags
            .into_iter()
            .filter_map(|tag| Some((self.key(tag)?, tag)))
            .collect();
        let best = match &self.ranking {
            Ranking::Version(range, _) => {
                highest_version(range, by_key.iter().map(|(key, tag)| (key.as_str(), *tag)))
            }
            Ranking::Alphabetical { greatest: true } => by_key.values().next_back().copied(),
            Ranking::Alphabetical { greatest: false } => by_key.values().next().copied(),
            Ranking::Numerical { greatest } => {
                let sign = if *greatest { 1.0 } else { -1.0 };
                let numbered = by_key.iter().map(|(key, tag)| match key.parse::<f64>() {
                    Ok(number) => Ok((sign * number, *tag)),
                    Err(_) => Err(format!("failed to parse invalid numeric value '{key}' of tag {tag:?}: leave it out with filterTags")),
                });
                let numbered = numbered.collect::<Result<Vec<_>, _>>()?;
                numbered
                    .into_iter()
                    .max_by(|one, other| one.0.total_cmp(&other.0))
                    .map(|(_, tag)| tag)
            }
        };
        best.ok_or_else(|| match (&self.ranking, &self.filter) {
            (_, Some((pattern, _))) if by_key.is_empty() => {
                format!("no tag matches the pattern '{pattern}'")
            }
            (Ranking::Version(_, range), _) => {
                format!("unable to determine latest version: no tag is in the range {range:?}")
            }
            _ => "there are no tags".into(),
        })
    }

    /// What a tag is ranked by, if it passes the filter.
    fn key(&self, tag: &str) -> Option<String> {
        match &self.filter {
            None => Some(tag.to_owned()),
            Some((pattern, "")) => pattern.is_match(tag).then(|| tag.to_owned()),
            Some((pattern, extract)) => {
                let mut key = String::new();
                pattern.captures(tag)?.expand(extract, &mut key);
                Some(key)
            }
        }
    }
}

/// What goes with the highest version in a range. As in Flux, a version needs all three numbers.
pub(super) fn highest_version<'a, T>(
    range: &Range,
    candidates: impl Iterator<Item = (&'a str, T)>,
) -> Option<T> {
    let complete = candidates.filter(|(text, _)| {
        text.split(['-', '+'])
            .next()
            .is_some_and(|core| core.split('.').count() == 3)
    });
    let versions = complete.filter_map(|(text, item)| Some((Version::parse(text).ok()?, item)));
    versions
        .filter(|(version, _)| range.matches(version))
        .max_by(|one, other| one.0.cmp(&other.0))
        .map(|(_, item)| item)
}
