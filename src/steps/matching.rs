//! Comparing what a step expects with what is there.

use fleetlab_manifest::object::{Path, Step};
use serde_json::Value;

/// One place where an expectation is not met.
#[derive(Debug, PartialEq)]
pub struct Difference {
    /// Where it is.
    pub path: Path,
    /// What was expected there; null for absent.
    pub expected: Value,
    /// What is there; null for absent.
    pub found: Value,
}

/// Where `found` departs from `expected`, by the rules of "Matching" in the step reference.
pub fn differences(expected: &Value, found: &Value) -> Vec<Difference> {
    let mut all = Vec::new();
    compare(expected, found, &mut Vec::new(), &mut all);
    all
}

fn compare(expected: &Value, found: &Value, path: &mut Vec<Step>, all: &mut Vec<Difference>) {
    let agree = match (expected, found) {
        (Value::Object(keys), Value::Object(_) | Value::Null) if !keys.is_empty() => {
            for (key, value) in keys {
                path.push(Step::Field(key.clone()));
                compare(value, &found[key], path, all);
                path.pop();
            }
            return;
        }
        (Value::Array(wanted), Value::Array(items)) if is_list_of_maps(wanted) => {
            return compare_items(wanted, items, path, all);
        }
        (Value::Array(wanted), Value::Null) => wanted.is_empty(),
        (Value::Object(_), Value::Null) => true,
        _ => equal(expected, found),
    };
    if !agree {
        all.push(Difference {
            path: Path(path.clone()),
            expected: expected.clone(),
            found: found.clone(),
        });
    }
}

fn is_list_of_maps(items: &[Value]) -> bool {
    !items.is_empty() && items.iter().all(Value::is_object)
}

/// Equality, but for the spelling of numbers: Helm stores 3 as 3.0.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        _ => a == b,
    }
}

/// Pairs each wanted item with an item of its own, and compares any left over with its nearest.
fn compare_items(
    wanted: &[Value],
    items: &[Value],
    path: &mut Vec<Step>,
    all: &mut Vec<Difference>,
) {
    let distances: Vec<Vec<usize>> = wanted
        .iter()
        .map(|want| {
            items
                .iter()
                .map(|item| differences(want, item).len())
                .collect()
        })
        .collect();
    let mut partners = vec![None; items.len()];
    let unpaired: Vec<usize> = (0..wanted.len())
        .filter(|want| {
            !pair(
                *want,
                &distances,
                &mut partners,
                &mut vec![false; items.len()],
            )
        })
        .collect();
    for want in unpaired {
        let free = (0..items.len()).filter(|item| partners[*item].is_none());
        match free.min_by_key(|item| distances[want][*item]) {
            Some(nearest) => {
                path.push(Step::Index(nearest));
                compare(&wanted[want], &items[nearest], path, all);
                path.pop();
            }
            None => all.push(Difference {
                path: Path([&path[..], &[Step::Index(items.len())]].concat()),
                expected: wanted[want].clone(),
                found: Value::Null,
            }),
        }
    }
}

/// Looks for an augmenting path, so that a loose expectation never takes a strict one's only item.
fn pair(
    want: usize,
    distances: &[Vec<usize>],
    partners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    for item in (0..partners.len()).filter(|item| distances[want][*item] == 0) {
        if !std::mem::replace(&mut tried[item], true)
            && partners[item].is_none_or(|other| pair(other, distances, partners, tried))
        {
            partners[item] = Some(want);
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn follows_the_rules_of_matching() {
        let cases = [
            (json!({"a": 1}), json!({"a": 1.0, "b": 2}), true),
            (json!({"a": 1}), json!({"a": "1"}), false),
            (json!({"a": true}), json!({"a": "true"}), false),
            (json!({"a": null}), json!({"b": 1}), true),
            (json!({"a": null}), json!({"a": ""}), false),
            (json!({"a": {"b": null}}), json!({}), true),
            (json!({"a": {"b": null}}), json!({"a": 3}), false),
            (json!({"a": {"b": 1}}), json!({}), false),
            (json!({"a": {}, "b": []}), json!({"a": {}}), true),
            (json!({"a": {}}), json!({"a": {"b": 1}}), false),
            (json!({"a": []}), json!({"a": [1]}), false),
            (json!([1, 2]), json!([2, 1]), false),
            (json!([1]), json!([1, 2]), false),
            (
                json!([{"a": 1}, {"a": 1, "b": 2}]),
                json!([{"a": 1, "b": 2}, {"a": 1}]),
                true,
            ),
            (
                json!([{"a": 1}, {"a": 1}]),
                json!([{"a": 1}, {"a": 2}]),
                false,
            ),
            (json!([{"a": 1}, {"a": 1}]), json!([{"a": 1}]), false),
        ];
        for (expected, found, matches) in cases {
            let all = differences(&expected, &found);
            assert_eq!(
                all.is_empty(),
                matches,
                "{expected} against {found}: {all:?}"
            );
        }
    }

    #[test]
    fn an_unmatched_item_is_compared_with_its_nearest() {
        let expected = json!({"ports": [{"name": "web", "port": 80}]});
        let found = json!({"ports": [{"name": "dns", "port": 53}, {"name": "web", "port": 81}]});
        assert_eq!(
            differences(&expected, &found)[0].path.to_string(),
            "ports[1].port"
        );
    }
}
