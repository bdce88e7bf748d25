use fleetlab_manifest::yaml::{self, Dialect, Style};
use serde_json::{Value, json};

#[track_caller]
fn check(text: &str, expected: Value) {
    assert_eq!(yaml::parse(text).as_ref(), Ok(&expected), "{text:?}");
    assert_eq!(
        yaml::parse_node(text).unwrap().to_value(),
        expected,
        "{text:?}"
    );
}

#[track_caller]
fn refused(text: impl AsRef<[u8]>, place: (usize, usize), words: &str) {
    let error = yaml::parse(text).unwrap_err();
    assert!(error.message.contains(words), "{error}");
    assert_eq!((error.line, error.column), place, "{error}");
}

#[test]
fn scalars_mean_what_they_mean_to_helm() {
    check(
        "[yes, off, y, N, True, tRUE, ~, Null, nULL]",
        json!([true, false, true, false, true, "tRUE", null, null, "nULL"]),
    );
    check(
        "[0644, 08, 0x1F, 0o17, -0b11, 1_000, +1]",
        json!([420, 8, 31, 15, -3, 1000, 1]),
    );
    check(
        "[1.0, 1e3, .5, 1.10, 1e, 1.2.3, 1:30, 1e999]",
        json!([1, 1000, 0.5, 1.1, "1e", "1.2.3", "1:30", "1e999"]),
    );
    check(
        "[18446744073709551615, 2001-01-01]",
        json!([u64::MAX, "2001-01-01"]),
    );
    check(
        "[!!str 1, !!int '2', !!binary aGk=, !own 3, ! 4]",
        json!(["1", 2, "hi", "3", "4"]),
    );
    check(
        "{on: a, 0x10: b, 1.50: c, 'on': d}",
        json!({"true": "a", "16": "b", "1.5": "c", "on": "d"}),
    );
}

#[test]
fn scalars_fold_and_chomp() {
    check(
        "a: one\n  two\n\n  three # c",
        json!({"a": "one two\nthree"}),
    );
    check("'it''s  \n  so'", json!("it's so"));
    check("\"a\\\n  b \\x41\\u00e9\\t\"", json!("ab Aé\t"));
    check(
        "- |\n  a\n\n- |-\n  a\n- |+\n  a\n\n- |1\n  a\n- |\n  end",
        json!(["a\n", "a", "a\n\n", " a\n", "end"]),
    );
    check(">\n a\n b\n\n c\n  d\n e\n", json!("a b\nc\n d\ne\n"));
}

#[test]
fn it_takes_what_go_yaml_takes_and_the_standard_does_not() {
    check(
        "a:\n  b: [1,\n2]\n  c: \"x\ny\"#note\n",
        json!({"a": {"b": [1, 2], "c": "x y"}}),
    );
    check("a:\n|\n text\n", json!({"a": "text\n"}));
    check("  a: 1\nb: 2\n", json!({"a": 1}));
}

#[test]
fn collections_nest() {
    check(
        "a:\n- b: 1\n  c:\n  - - 2\n-\n? d\n: e\n",
        json!({"a": [{"b": 1, "c": [[2]]}, null], "d": "e"}),
    );
    check(
        "{\"a\":1, b, c:d, e: [f: g,], }",
        json!({"a": 1, "b": null, "c:d": null, "e": [{"f": "g"}]}),
    );
}

#[test]
fn the_last_key_wins_and_so_does_a_later_merge() {
    let text = "a: &a {x: 1}\nb: {x: 2, <<: *a}\nc: {<<: [{x: 3}, *a]}\nd: {<<: *a, x: 4}\na: 5";
    check(
        text,
        json!({"a": 5, "b": {"x": 1}, "c": {"x": 3}, "d": {"x": 4}}),
    );
}

#[test]
fn kustomize_reads_another_dialect() {
    let read = |text: &str| Dialect::Kustomize.parse_all(text.as_bytes());
    let expected = json!({"on": "yes", "at": "2001-02-03T00:00:00Z", "x": 2});
    assert_eq!(
        read("{on: yes, at: 2001-2-3, x: 2, <<: {x: 1}}"),
        Ok(vec![expected])
    );
    assert_eq!(read("a: 1\nb: 2\na: 3").unwrap_err().line, 3);
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let text = "a: |\n  Zürich\n  two\nb:\tx\t# note\n";
    let expected = json!({"a": "Zürich\ntwo\n", "b": "x"});
    check(&text.replace('\n', "\r\n"), expected.clone());
    check(
        &format!("\u{feff}%YAML 1.1\n---  \n{text}...\n"),
        expected.clone(),
    );
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<u8> = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(order)
            .collect();
        assert_eq!(yaml::parse(utf16).as_ref(), Ok(&expected));
    }
}

#[test]
fn documents_are_read_first_only_all_or_cut_apart() {
    check("", Value::Null);
    check("---\n# empty\n---\na: 1", Value::Null);
    assert_eq!(
        yaml::parse_all("a\n---\n--- b\n...\n"),
        Ok(vec![json!("a"), json!("b")])
    );
    assert_eq!(yaml::parse_all("  a: 1\nb: 2").unwrap_err().line, 2);

    let manifests = "a: 1\n...\nlost: 1\n--- # note\n---\nb: |\n  end";
    assert_eq!(
        yaml::parse_manifests(manifests),
        Ok(vec![json!({"a": 1}), json!({"b": "end\n"})])
    );
    assert_eq!(
        yaml::parse_manifests(r#"{"a": "\/"} {}"#),
        Ok(vec![json!({"a": "/"}), json!({})])
    );
    assert_eq!(
        yaml::parse_manifests("a: 1\n--- {b: 2}\n")
            .unwrap_err()
            .line,
        2
    );
    assert_eq!(
        yaml::parse_manifests("a: 1\n---\nb: 1\n c: 2\n")
            .unwrap_err()
            .line,
        4
    );
}

#[test]
fn errors_point_at_their_cause() {
    refused("a:\n\tb: 1", (2, 1), "tab");
    refused("é: b: c", (1, 5), "mapping values are not allowed");
    refused("a: 1\r\nb\r\n", (2, 1), "could not find expected `:`");
    refused("a:\n  - b\n c: 1", (3, 2), "check the indentation");
    refused("a: \"b\nc: d", (1, 4), "never closed");
    refused("a: [b,\n", (1, 4), "never closed");
    refused("a: {{ .Values.b }}", (1, 5), "quote a value");
    refused("a: *b", (1, 4), "unknown anchor");
    refused("&a [*a]", (1, 5), "contains itself");
    refused("a: \"\\d\"", (1, 5), "unknown escape");
    refused("a: .inf", (1, 4), "quote it");
    refused("a: @b", (1, 4), "quote it");
    refused("<<: 1", (1, 1), "needs a mapping");
    refused("a: \0", (1, 4), "control characters");
    refused(b"a:\n  \xE9", (2, 3), "UTF-8");
}

#[test]
fn alias_bombs_are_refused_and_many_aliases_are_not() {
    let bomb = |seed: &str| {
        let level = |n: usize| format!("- &a{} [*a{n}, *a{n}, *a{n}]\n", n + 1);
        format!("- &a0 {seed}\n{}", (0..40).map(level).collect::<String>())
    };
    for seed in ["x".to_owned(), "x".repeat(100_000)] {
        assert!(
            yaml::parse(bomb(&seed))
                .unwrap_err()
                .message
                .contains("limit of 250000")
        );
    }
    let many = format!("- &a {{b: [c, d]}}\n{}", "- *a\n".repeat(2000));
    assert_eq!(yaml::parse(many).unwrap()[2000], json!({"b": ["c", "d"]}));
}

#[test]
fn nesting_is_limited_however_it_is_reached() {
    assert!(yaml::parse("- ".repeat(yaml::MAX_DEPTH)).is_ok());
    let through_aliases = format!("- &a {0}{1}\n- {0}*a{1}", "[".repeat(100), "]".repeat(100));
    for text in [
        "- ".repeat(100_000),
        "[".repeat(100_000),
        "[a: ".repeat(100_000),
        "{a: ".repeat(100_000),
        through_aliases,
    ] {
        assert!(
            yaml::parse(text)
                .unwrap_err()
                .message
                .contains("limit of 128")
        );
    }
}

#[test]
fn nodes_know_their_place_and_spelling() {
    let text = "# top\nhelm:\n  version: &v 1.10\n  list:\n    - 'a'\n";
    let root = yaml::parse_node(text).unwrap();
    let helm = root.get("helm").unwrap();
    let (key, version) = helm.entry("version").unwrap();
    assert_eq!((key.line, key.column, version.column), (3, 3, 15));
    assert_eq!(
        (version.text(), version.to_value()),
        (Some("1.10"), json!(1.1))
    );
    let list = helm.get("list").unwrap();
    assert_eq!((list.line, &text[list.span.clone()]), (5, "- 'a'"));
    assert_eq!(list.deserialize::<Vec<u8>>().unwrap_err().line, 5);
}

#[test]
fn trailing_comments_come_with_their_scalar() {
    let text = "\u{feff}é: &a \"web:1\" # one\r\nb: *a # alias\r\nc: # empty\r\n---\r\n- x#y # two\r\n- |\r\n  z # text\r\n";
    let comments = yaml::trailing_comments(text).unwrap();
    let found: Vec<_> = comments
        .iter()
        .map(|c| {
            (
                &*c.text,
                &text[c.scalar.clone()],
                &*c.value,
                c.style,
                c.line,
            )
        })
        .collect();
    assert_eq!(
        found,
        [
            ("one", "\"web:1\"", "web:1", Style::DoubleQuoted, 1),
            ("two", "x#y", "x#y", Style::Plain, 5)
        ]
    );
}

#[test]
fn a_budget_counts_the_nodes_of_all_its_texts() {
    let mut budget = yaml::Budget::new(18);
    budget.parse(b"a: [{b: 1}, 2]").unwrap();
    assert_eq!(budget.spent(), 13);
    let error = budget.parse(b"- 1\n- 2\n- 3\n- 4\n- 5\n- 6\n").unwrap_err();
    assert_eq!(error.message, "past the limit of 18 nodes in all");
    assert!(
        yaml::Budget::new(12)
            .parse(b"[&a [1, 2, 3], *a, *a]")
            .is_err()
    );
}

#[test]
fn too_many_nodes_are_refused_in_json_too() {
    let text = format!(r#"{{"a": [{}[]]}}"#, "[],".repeat(yaml::MAX_NODES));
    let error = yaml::parse_manifests(text).map(drop).unwrap_err();
    assert!(error.message.contains("limit of 1000000 nodes"), "{error}");
}

#[test]
fn an_error_points_out_a_no_break_space_near_it() {
    for (text, line) in [("a:\u{a0}1\nb: 2", 1), ("a: 1\nb:\u{a0}2\n", 2)] {
        let message = yaml::parse(text).unwrap_err().message;
        assert!(
            message.contains(&format!("line {line} has a no-break space")),
            "{message}"
        );
    }
}
