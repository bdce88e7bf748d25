use fleetlab_manifest::quantity::{Error, Quantity};

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn quantities_print_as_the_api_server_stores_them() {
    for (written, stored) in [
        ("0.5", "500m"),
        ("1000m", "1"),
        ("1.500", "1.500"),
        ("-1000", "-1k"),
        ("1024Mi", "1Gi"),
        ("1.5Gi", "1536Mi"),
        ("0.1Ki", "102400m"),
        ("12e2", "1200"),
        ("10e5", "1e6"),
        ("0.1n", "1n"),
        ("0Gi", "0"),
        ("9Ei", "9223372036854775807"),
    ] {
        assert_eq!(quantity(written).to_string(), stored, "{written}");
    }
}

#[test]
fn quantities_compare_by_amount() {
    let ascending = [
        "-1k",
        "-2",
        "0",
        "1n",
        "999m",
        "1",
        "1k",
        "1Ki",
        "1e2000000000",
    ];
    assert!(ascending.map(quantity).is_sorted_by(|a, b| a < b));
    assert_eq!(Quantity::from_value(&1024.into()), Ok(quantity("1Ki")));
    assert_eq!(quantity("-250m").to_f64(), -0.25);
}

#[test]
fn a_wrong_suffix_is_told_from_a_wrong_shape() {
    assert_eq!(Quantity::parse("1K"), Err(Error::Suffix));
    for text in ["", "1GB", "1 Gi", "1.2.3"] {
        assert_eq!(Quantity::parse(text), Err(Error::Format), "{text}");
    }
}
