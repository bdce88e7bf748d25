use fleetlab_manifest::version::{Error, Range, Version};

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

#[test]
fn versions_are_read_loosely_or_strictly() {
    assert_eq!(version("v01.2-rc.1+b-7").to_string(), "1.2.0-rc.1+b-7");
    for text in [
        "", "1.", "1.2.3.4", "1.x", "V1", "1-01", "1-a..b", "1+", " 1",
    ] {
        assert!(Version::parse(text).is_err(), "{text}");
    }
    assert!(Version::parse_strict("1.2.3-rc.1").is_ok());
    assert!(
        ["v1.2.3", "1.2", "1.02.3"]
            .iter()
            .all(|text| Version::parse_strict(text).is_err())
    );
}

#[test]
fn versions_sort_by_precedence() {
    let ascending = [
        "1.0.0-2",
        "1.0.0-10",
        "1.0.0-a",
        "1.0.0-a.1",
        "1.0.0-a.b",
        "1.0.0",
        "1.2",
        "1.10",
    ];
    assert!(ascending.map(version).is_sorted_by(|a, b| a < b));
    assert_eq!(version("v1+a"), version("1.0.0+b"));
}

#[test]
fn ranges_hold_what_they_hold_for_helm() {
    for (range, inside, outside) in [
        ("1.2.3", "1.2.3+b", "1.2.4"),
        ("1.2", "1.2.9", "1.3.0"),
        ("*", "9.0.0", "1.0.0-rc"),
        (">=1.19-0", "1.30.2-eks.1", "1.18.9"),
        (">= 1, <2 || 3.x", "3.5.0", "2.0.0"),
        (">1.2", "1.3.0", "1.2.9"),
        ("<=1.2", "1.2.9", "1.3.0"),
        ("!=1.x", "2.0.0", "1.5.0"),
        ("1.2 - 1.4", "1.4.9", "1.5.0"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("~1", "1.9.0", "2.0.0"),
        ("^1.2.3", "1.9.0", "1.2.2"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        (">=1.0.0-0 <2 || >3", "1.5.0-rc", "4.0.0-rc"),
    ] {
        let parsed = Range::parse(range).unwrap();
        assert!(
            parsed.matches(&version(inside)) && !parsed.matches(&version(outside)),
            "{range}"
        );
    }
}

#[test]
fn malformed_and_oversized_ranges_are_refused() {
    for text in ["", "latest", ">=", "1,", "1 ||", ">=1<2", "==1", "1 -"] {
        assert!(matches!(Range::parse(text), Err(Error::Range(_))), "{text}");
    }
    assert!(matches!(
        Range::parse(&"1 ".repeat(300)),
        Err(Error::Limit(512, _))
    ));
}
