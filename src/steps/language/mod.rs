//! fleetlab's own steps: each file has its rows of the table, then their code.

mod bundles;
mod clusters;
mod faults;
mod files;
mod history;
mod mishaps;
mod objects;
mod properties;
mod sources;
mod status;

use std::collections::BTreeMap;

use anyhow::{bail, ensure};

use super::{Args, Definition};

pub(super) fn sections() -> Vec<(&'static str, Vec<Definition>)> {
    vec![
        ("Clusters", clusters::steps()),
        ("Repositories", files::steps()),
        ("Your own project", crate::preview::scenario::steps()),
        ("Charts and images", sources::steps()),
        ("Changing objects", objects::steps()),
        ("Checking objects", properties::steps()),
        ("Checking status", status::steps()),
        ("Bundles and releases", bundles::steps()),
        ("Time and history", history::steps()),
        ("Faults", faults::steps()),
        ("Faults that pass", mishaps::steps()),
    ]
}

/// The text that a check looks for. Empty text would be found anywhere.
fn expectation<'a>(args: &'a Args, name: &str) -> anyhow::Result<&'a str> {
    let text = args.text(name);
    ensure!(
        !text.is_empty(),
        "the expected text is empty, so this check could not fail"
    );
    Ok(text)
}

/// Reads `k=v, old-`, in which `old-` has no value. A value may itself hold commas.
fn pairs(text: &str) -> anyhow::Result<BTreeMap<String, Option<String>>> {
    let is_key = |key: &str| {
        !key.is_empty()
            && key
                .chars()
                .all(|c| c.is_alphanumeric() || "-_./".contains(c))
    };
    let mut pairs: Vec<(String, Option<String>)> = Vec::new();
    for item in text.split(',').filter(|item| !item.trim().is_empty()) {
        let assigned = item.split_once('=').filter(|(key, _)| is_key(key.trim()));
        let removed = item.trim().strip_suffix('-').filter(|key| is_key(key));
        match (assigned, removed, pairs.last_mut()) {
            (Some((key, value)), ..) => pairs.push((key.trim().into(), Some(value.trim().into()))),
            (None, Some(key), _) => pairs.push((key.into(), None)),
            (None, None, Some((_, Some(value)))) => value.extend([",", item.trim_end()]),
            _ => bail!(
                "cannot read \"{}\": write key=value, or key- to remove one",
                item.trim()
            ),
        }
    }
    Ok(pairs.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn pairs_assign_remove_and_keep_commas() {
        let read = super::pairs(r#"a=1, old-, b=, list=x,y, json={"k": 1, "l": "m=n"}"#).unwrap();
        let expected = json!({"a": "1", "old": null, "b": "", "list": "x,y", "json": r#"{"k": 1, "l": "m=n"}"#});
        assert_eq!(json!(read), expected);
        assert!(super::pairs("env").is_err());
    }
}
