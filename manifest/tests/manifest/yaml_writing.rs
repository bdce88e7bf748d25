use fleetlab_manifest::yaml::{to_string, to_string_indented};
use serde_json::json;

#[test]
fn strings_are_quoted_only_where_they_must_be() {
    for (text, written) in [
        ("a:b#c", "a:b#c"),
        ("é", "é"),
        ("", "\"\""),
        ("yes", "\"yes\""),
        ("1e3", "\"1e3\""),
        ("1:30", "\"1:30\""),
        ("2001-01-01", "\"2001-01-01\""),
        ("a: b", "'a: b'"),
        ("*it's", "'*it''s'"),
        ("- a", "'- a'"),
        ("a\tb", "\"a\\tb\""),
        ("😀", "\"\\U0001F600\""),
        ("a\n", "|\n  a"),
        ("a\n\nb", "|-\n  a\n\n  b"),
        (" a\n\n", "|2+\n   a\n"),
        ("a \nb", "\"a \\nb\""),
    ] {
        assert_eq!(to_string(&text.into()), format!("{written}\n"));
    }
}

#[test]
fn collections_are_laid_out_in_natural_key_order() {
    let value = json!({"a10": [[1], {"b": {}, "c": []}], "a2": {"d": null}, "B": 1e6, "_x": 1234567.5, "1a": 0, "1-": 0});
    assert_eq!(
        to_string(&value),
        "_x: 1.2345675e+06\n1-: 0\n1a: 0\nB: 1000000\na2:\n  d: null\na10:\n- - 1\n- b: {}\n  c: []\n"
    );
    assert_eq!(
        to_string_indented(&value),
        "_x: 1.2345675e+06\n1a: 0\n1-: 0\nB: 1e+06\na2:\n  d: null\na10:\n  - - 1\n  - b: {}\n    c: []\n"
    );
}

#[test]
fn long_lines_fold_past_column_80_and_long_keys_are_explicit() {
    let (words, line) = ("word ".repeat(20) + "end", "word ".repeat(15) + "word");
    assert_eq!(
        to_string(&json!({"k": words})),
        format!("k: {line}\n  word word word word end\n")
    );
    assert_eq!(
        to_string_indented(&json!({"k": words})),
        format!("k: {words}\n")
    );
    let key = "k".repeat(129);
    assert_eq!(to_string(&json!({&key: [1]})), format!("? {key}\n: - 1\n"));
}
