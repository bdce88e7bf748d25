use fleetlab_manifest::selector::{LabelSelector, Selector};
use serde_json::{Value, json};

fn compile(written: Value) -> Result<Selector, String> {
    let selector: LabelSelector = serde_json::from_value(written).unwrap();
    selector.compile().map_err(|error| error.to_string())
}

#[test]
fn each_operator_matches() {
    let labels = json!({"env": "dev", "size": "3", "blank": ""});
    let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
    for text in [
        "",
        "env",
        "!zone",
        "env==dev,size>2",
        "zone!=a",
        "zone notin (a)",
        "blank=",
        "blank in (a,)",
    ] {
        assert!(matches(text), "{text}");
    }
    for text in [
        "zone",
        "!env",
        "env=dev,size<3",
        "env>1",
        "zone=",
        "env notin (dev, test)",
    ] {
        assert!(!matches(text), "{text}");
    }
}

#[test]
fn malformed_queries_are_refused() {
    for text in [
        "a,", "a b", "a in b", "a in (b", "!a=b", "a>b", "a=b c", "a=-", "A/b", "a/b/c",
    ] {
        assert!(text.parse::<Selector>().is_err(), "{text}");
    }
}

#[test]
fn a_written_selector_compiles_and_names_what_fails() {
    let expressions = json!([{"key": "env", "operator": "In", "values": ["test", "dev"]}]);
    let selector =
        compile(json!({"matchLabels": {"zone": "a"}, "matchExpressions": expressions})).unwrap();
    assert_eq!(selector.to_string(), "env in (dev,test),zone=a");
    assert_eq!(
        selector.first_failing(&json!({"env": "dev"})).unwrap().key,
        "zone"
    );
    assert!(
        compile(json!({"matchLabels": null}))
            .unwrap()
            .matches(&Value::Null)
    );

    for (operator, values, words) in [
        ("in", json!(["a"]), "not a valid"),
        ("In", json!([]), "needs values"),
        ("Exists", json!(["a"]), "no values"),
    ] {
        let written =
            json!({"matchExpressions": [{"key": "a", "operator": operator, "values": values}]});
        assert!(compile(written).unwrap_err().contains(words));
    }
}
