use fleetlab_manifest::object::{self, ObjectId, Path};
use serde_json::json;

#[test]
fn metadata_is_read_and_written_through_whatever_is_there() {
    let mut web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "labels": null}});
    object::set_namespace(&mut web, "shop");
    object::set_label(&mut web, "a", "b");
    assert_eq!(
        ObjectId::of(&web),
        ObjectId::new("apps", "Deployment", "shop", "web")
    );
    assert_eq!(ObjectId::of(&web).to_string(), "Deployment shop/web");
    assert_eq!(
        (object::label(&web, "a"), object::annotation(&web, "a")),
        (Some("b"), None)
    );
}

#[test]
fn paths_get_set_and_remove() {
    let path = Path::parse(r#"spec.ports[0]["a.b"]"#).unwrap();
    assert_eq!(Path::parse(r".spec.ports[0].a\.b").as_ref(), Ok(&path));
    assert_eq!(path.to_string(), r#"spec.ports[0]["a.b"]"#);
    let mut value = json!({});
    assert!(path.set(&mut value, 1.into()));
    assert_eq!(value, json!({"spec": {"ports": [{"a.b": 1}]}}));
    assert!(
        !Path::parse("spec.ports.name")
            .unwrap()
            .set(&mut value, 1.into())
    );
    assert_eq!(
        (path.remove(&mut value), path.get(&value)),
        (Some(1.into()), None)
    );
    for text in ["", "a..b", "a[", "a[b]", "a[0]b"] {
        assert!(Path::parse(text).is_err(), "{text}");
    }
}

#[test]
fn durations_are_read_and_written_as_in_go() {
    for (written, printed) in [
        ("0", "0s"),
        ("90s", "1m30s"),
        ("1.5h", "1h30m0s"),
        (".25s", "250ms"),
        ("1500ns", "1.5µs"),
        ("1m1ms", "1m0.001s"),
    ] {
        assert_eq!(
            object::format_duration(object::parse_duration(written).unwrap()),
            printed
        );
    }
    assert_eq!(object::parse_nanoseconds("-2us"), Ok(-2000));
    for text in ["", "5", "1d", "s", "1 s", "1.2.3s", "3000000h"] {
        assert!(object::parse_duration(text).is_err(), "{text}");
    }
}
