//! Whether a live object still has what was declared. What others added is not drift.

use fleetlab_manifest::patch;
use fleetlab_manifest::quantity::Quantity;
use fleetlab_manifest::schema::{Presence, Scalar, Schema};
use serde_json::{Map, Value};

const COMPARED_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];
/// A line break in base64, which charts write where a controller is to inject a certificate.
const CA_PLACEHOLDER: &str = "Cg==";

/// The merge patch that would bring `live` back to `declared`, if it needs one.
pub fn restoring_patch(declared: &Value, live: &Value, schema: &Schema) -> Option<Value> {
    let mut patch = Map::new();
    for (key, wanted) in declared.as_object()? {
        let change = match key.as_str() {
            "apiVersion" | "kind" | "status" => None,
            "metadata" => {
                let compared = COMPARED_METADATA
                    .iter()
                    .filter_map(|field| Some((*field, wanted.get(field)?)));
                members(compared, &live[key], schema.child(key))
            }
            "rules" if declared["aggregationRule"].is_object() => None,
            _ => member(key, wanted, live, schema),
        };
        patch.extend(change.map(|change| (key.clone(), change)));
    }
    (!patch.is_empty()).then(|| patch.into())
}

fn members<'a>(
    declared: impl Iterator<Item = (&'a str, &'a Value)>,
    live: &Value,
    schema: &Schema,
) -> Option<Value> {
    let mut patch = Map::new();
    for (key, wanted) in declared {
        if let Some(change) = member(key, wanted, live, schema) {
            patch.insert(key.to_owned(), change);
        }
    }
    (!patch.is_empty()).then(|| patch.into())
}

fn member(key: &str, wanted: &Value, live: &Value, schema: &Schema) -> Option<Value> {
    let found = &live[key];
    if !wanted.is_object() && !wanted.is_array() && wanted == found {
        return None;
    }
    let change = difference(wanted, found, schema.child(key))?;
    let is_dropped = is_zero(wanted)
        && schema
            .field(key)
            .is_some_and(|field| field.presence == Presence::OmitEmpty);
    let is_placeholder = key == "caBundle" && wanted == CA_PLACEHOLDER;
    (!is_dropped && !is_placeholder).then_some(change)
}

fn difference(wanted: &Value, live: &Value, schema: &Schema) -> Option<Value> {
    match (wanted, live) {
        (Value::Null, _) => None,
        (Value::Object(wanted), Value::Object(_) | Value::Null) => members(
            wanted.iter().map(|(key, value)| (key.as_str(), value)),
            live,
            schema,
        ),
        (Value::Array(wanted), Value::Null) if wanted.is_empty() => None,
        (Value::Array(wanted), Value::Array(live)) => list_difference(wanted, live, schema),
        _ => (!is_same_scalar(wanted, live, schema)).then(|| wanted.clone()),
    }
}

fn list_difference(wanted: &[Value], live: &[Value], schema: &Schema) -> Option<Value> {
    let fits = |wanted, live| difference(wanted, live, schema.items()).is_none();
    let Some(list) = schema.list().filter(|list| list.merges) else {
        let same = wanted.len() == live.len()
            && wanted
                .iter()
                .zip(live)
                .all(|(wanted, live)| fits(wanted, live));
        return (!same).then(|| wanted.into());
    };
    let Some(key) = list.merge_key else {
        let missing: Vec<_> = wanted.iter().filter(|item| !live.contains(item)).collect();
        return (!missing.is_empty()).then(|| missing.into_iter().chain(live).cloned().collect());
    };
    // Others may put items in between, but the declared ones must keep their order.
    let mut rest = live.iter();
    if wanted
        .iter()
        .all(|wanted| rest.any(|live| fits(wanted, live)))
    {
        return None;
    }
    let restored =
        wanted.iter().map(
            |wanted| match live.iter().find(|live| live[key] == wanted[key]) {
                Some(live) => {
                    let mut item = live.clone();
                    if let Some(change) = difference(wanted, live, schema.items()) {
                        patch::merge(&mut item, &change);
                    }
                    item
                }
                None => wanted.clone(),
            },
        );
    let added = live
        .iter()
        .filter(|live| wanted.iter().all(|wanted| wanted[key] != live[key]));
    Some(restored.chain(added.cloned()).collect())
}

fn is_same_scalar(wanted: &Value, live: &Value, schema: &Schema) -> bool {
    let quantity = |value: &Value| match value {
        Value::String(text) => text.parse::<Quantity>().ok(),
        other => other.to_string().parse().ok(),
    };
    match (wanted, live, schema) {
        _ if wanted == live => true,
        (Value::Number(a), Value::Number(b), _) => {
            (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64()
        }
        (_, _, Schema::Scalar(Scalar::Quantity)) => quantity(wanted)
            .zip(quantity(live))
            .is_some_and(|(a, b)| a.cmp(&b).is_eq()),
        (Value::String(a), Value::String(b), Schema::Scalar(Scalar::Bytes)) => {
            a.replace(['\r', '\n'], "") == *b
        }
        _ => false,
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use fleetlab_manifest::yaml;

    use super::*;

    /// Compares two pod specs, written as YAML.
    fn drift(declared: &str, live: &str) -> Option<String> {
        let pod = |spec| yaml::parse(format!("{{spec: {spec}}}")).unwrap();
        restoring_patch(&pod(declared), &pod(live), Schema::of("v1", "Pod").unwrap())
            .map(|patch| patch["spec"].to_string())
    }

    #[test]
    fn a_zero_is_drift_only_where_the_server_would_have_kept_it() {
        assert_eq!(
            drift("{hostNetwork: false, nodeSelector: {}, volumes: []}", "{}"),
            None
        );
        assert_eq!(
            drift("{enableServiceLinks: false}", "{}").unwrap(),
            r#"{"enableServiceLinks":false}"#
        );
        assert_eq!(
            drift("{nodeSelector: {spot: ''}}", "{}").unwrap(),
            r#"{"nodeSelector":{"spot":""}}"#
        );
    }

    #[test]
    fn quantities_are_compared_by_amount_and_other_text_is_not() {
        assert_eq!(
            drift(
                "{overhead: {cpu: 0.5, memory: 1024Mi}}",
                "{overhead: {cpu: 500m, memory: 1Gi}}"
            ),
            None
        );
        assert!(drift("{overhead: {memory: 1G}}", "{overhead: {memory: 1Gi}}").is_some());
        assert!(
            drift(
                "{nodeSelector: {size: 1024Mi}}",
                "{nodeSelector: {size: 1Gi}}"
            )
            .is_some()
        );
    }

    #[test]
    fn a_keyed_list_may_gain_items_but_not_change_its_order() {
        let declared = "{initContainers: [{name: a}, {name: b}]}";
        assert_eq!(
            drift(
                declared,
                "{initContainers: [{name: a}, {name: mesh}, {name: b, image: x}]}"
            ),
            None
        );
        assert_eq!(
            drift(
                declared,
                "{initContainers: [{name: b}, {name: mesh}, {name: a}]}"
            )
            .unwrap(),
            r#"{"initContainers":[{"name":"a"},{"name":"b"},{"name":"mesh"}]}"#
        );
    }

    #[test]
    fn one_port_number_may_stand_twice_in_a_list() {
        let declared = "{containers: [{name: dns, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]}]}";
        let live = "{containers: [{name: dns, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53, protocol: TCP}]}]}";
        assert_eq!(drift(declared, live), None);
    }
}
