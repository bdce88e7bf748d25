//! Hostile templates are refused by name, on a thread with an ordinary stack.

use std::collections::BTreeSet;

use fleetlab_render::helm::Chart;
use fleetlab_render::template::{Entropy, Functions, Options, Template};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::{chart_with_notes, files, render};

fn outcome(template: &str) -> Result<String, String> {
    let chart = chart_with_notes(template);
    let run = move || {
        render(&chart, &Value::Null)
            .map(|rendered| rendered.notes)
            .map_err(|error| error.to_string())
    };
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(run)
        .unwrap()
        .join()
        .unwrap()
}

#[track_caller]
fn assert_refused(limit: &str, templates: &[&str]) {
    for template in templates {
        let error = outcome(template).map(|notes| notes.len()).unwrap_err();
        assert!(
            error.contains(&format!("exceeded the {limit} limit")),
            "{template}: {error}"
        );
        assert!(
            error.contains("top/templates/NOTES.txt:1") && error.lines().count() < 20,
            "{error}"
        );
    }
}

#[test]
fn endless_recursion() {
    let deep = format!(
        r#"{{{{ define "a" }}}}{{{{ {}include "a" .{} }}}}{{{{ end }}}}{{{{ include "a" . }}}}"#,
        "print (".repeat(190),
        ")".repeat(190)
    );
    assert_refused(
        "recursion",
        &[
            r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#,
            r#"{{ define "a" }}{{ range until 1 }}{{ template "a" }}{{ end }}{{ end }}{{ template "a" }}"#,
            r#"{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}"#,
            &deep,
        ],
    );
}

#[test]
fn deep_nesting() {
    let parentheses = format!("{{{{ {}1 }}}}", "(".repeat(100_000));
    let stages = format!("{{{{ 1{} }}}}", " | not".repeat(100_000));
    assert_refused(
        "nesting",
        &[
            &parentheses,
            &stages,
            &"{{ if 1 }}".repeat(100_000),
            &r#"{{ block "a" 1 }}"#.repeat(100_000),
        ],
    );
    let chain = format!(
        "{{{{ if 0 }}}}{}{{{{ else }}}}last{{{{ end }}}} word",
        "{{ else if 0 }}".repeat(10_000)
    );
    assert_eq!(outcome(&chain).unwrap(), "last word");
}

#[test]
fn a_map_that_contains_itself() {
    for function in [
        "print",
        "toYaml",
        "toJson",
        "toToml",
        "deepCopy",
        "deepEqual $b",
        "merge $b",
    ] {
        let cycles =
            r#"{{ $a := dict }}{{ $_ := set $a "k" $a }}{{ $b := dict }}{{ $_ := set $b "k" $b }}"#;
        assert_refused(
            "value depth",
            &[&format!("{cycles}{{{{ {function} $a }}}}")],
        );
    }
}

#[test]
fn huge_lists_and_strings() {
    assert_refused(
        "memory",
        &[
            "{{ until 1000000000 }}",
            "{{ seq 9223372036854775806 }}",
            r#"{{ $s := "a" }}{{ range 9 }}{{ $s = repeat 15000000 "a" }}{{ end }}"#,
        ],
    );
    assert_refused(
        "text",
        &[
            r#"{{ repeat 9000000000 "ab" }}"#,
            r#"{{ indent 9000000000 "a" }}"#,
            "{{ randAlpha 9000000000 }}",
            r#"{{ $s := repeat 100000 "a" }}{{ replace "a" $s $s }}"#,
            r#"{{ $s := repeat 100000 "a" }}{{ regexReplaceAll "a" $s $s }}"#,
            r#"{{ $s := repeat 1000000 "a" }}{{ range 1000 }}{{ $s }}{{ end }}"#,
        ],
    );
}

#[test]
fn endless_work() {
    assert_refused(
        "work",
        &[
            r#"{{ $s := repeat 9000000 "a" }}{{ range 1000000000000 }}{{ hasPrefix "b" $s }}{{ end }}"#,
        ],
    );
}

#[test]
fn appending_in_a_loop_is_linear() {
    let template =
        "{{ $list := list }}{{ range 20000 }}{{ $list = append $list . }}{{ end }}{{ len $list }}";
    assert_eq!(outcome(template).unwrap(), "20000");
}

#[test]
fn no_function_panics_on_odd_arguments() {
    let recordings = [
        include_str!("recorded/strings.txt"),
        include_str!("recorded/collections.txt"),
        include_str!("recorded/numbers.txt"),
        include_str!("recorded/formats.txt"),
    ];
    let options = Options {
        functions: Functions::Helm,
        ..Options::default()
    };
    let parse = |action: &str| Template::parse("t", &format!("{{{{ {action} }}}}"), options);
    let words = recordings
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_slow = |name: &str| {
        name.starts_with("gen") || ["bcrypt", "htpasswd", "derivePassword"].contains(&name)
    };
    let mut names: BTreeSet<_> = words
        .filter(|word| word.starts_with(char::is_lowercase) && !is_slow(word))
        .collect();
    names.retain(|name| parse(name).is_ok());
    assert!(names.len() > 150, "{names:?}");

    let kinds: [&[&str]; 3] = [
        &[
            r#""""#,
            r#""aé b""#,
            r#""\xff""#,
            r#""%[1]*.*x""#,
            r#""-1e9""#,
            r#"",.999_2Z07""#,
        ],
        &[
            "0",
            "-1",
            "5",
            "9223372036854775807",
            "-9223372036854775808",
        ],
        &[
            "nil",
            "list",
            "(list 1 nil)",
            "dict",
            "(dict `a` dict)",
            "1e308",
            "(float64 `nan`)",
            "now",
        ],
    ];
    let random = &mut StdRng::seed_from_u64(0);
    for name in names {
        for _ in 0..60 {
            let arguments = (0..random.random_range(1..=3))
                .map(|_| *kinds.choose(random).unwrap().choose(random).unwrap());
            let action = format!("{name} {}", arguments.collect::<Vec<_>>().join(" "));
            let template = parse(&action).unwrap();
            let run =
                std::panic::catch_unwind(|| template.execute(&Value::Null, &Entropy::default()));
            assert!(run.is_ok(), "{action}");
        }
    }
}

#[test]
fn nodes_count_over_all_documents() {
    let tenfold = |name: &str| format!("[{}]", [name; 10].join(","));
    let [a, b, c, d] = ["1", "*a", "*b", "*c"].map(tenfold);
    let documents = format!("---\n{{a: &a {a}, b: &b {b}, c: &c {c}, d: {d}}}\n").repeat(100);
    for path in ["values.yaml", "templates/a.yaml"] {
        let chart = Chart::load(&files(&format!("-- {path}\n{documents}")));
        let error = chart
            .and_then(|chart| render(&chart, &Value::Null))
            .map(drop)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(path) && error.contains("limit of 1000000 nodes"),
            "{error}"
        );
    }
}

#[test]
fn hashes_and_keys_are_paid_for_before_they_are_made() {
    // A certificate that is never read costs 10,000 steps and no time.
    let after = |unread: u32, action: &str| {
        format!(
            r#"{{{{ range {unread} }}}}{{{{ $_ := genCA "a" 1 }}}}{{{{ end }}}}{{{{ {action} }}}}"#
        )
    };
    assert!(outcome(&after(1960, "1")).is_ok());
    assert_refused(
        "work",
        &[
            &after(1960, r#"bcrypt "a""#),
            &after(1960, r#"(genCA "a" 1).Cert"#),
            &after(1610, r#"genPrivateKey "rsa""#),
        ],
    );
}

#[test]
fn a_loop_of_hashes_or_keys_is_refused() {
    assert_refused(
        "work",
        &[
            r#"{{ range 1000 }}{{ bcrypt "a" }}{{ end }}"#,
            r#"{{ range 1000 }}{{ genPrivateKey "rsa" }}{{ end }}"#,
        ],
    );
}

#[test]
fn hashes_past_the_first_few_are_as_strong() {
    let hashes = outcome(r#"{{ range 5 }}{{ bcrypt "a" | trunc 7 }}{{ end }}"#);
    assert_eq!(hashes.unwrap(), "$2a$10$".repeat(5));
}

fn validate(schema: &Value, values: &Value) -> Result<(), String> {
    let chart = Chart::load(&files(&format!("-- values.schema.json\n{schema}"))).unwrap();
    render(&chart, values)
        .map(drop)
        .map_err(|error| error.to_string())
}

#[test]
fn a_schema_s_references_cannot_multiply_without_end() {
    let chain = |keyword: &str, links: usize, width: usize| {
        let mut schema =
            json!({"$ref": "#/$defs/a0", "$defs": {format!("a{links}"): {"type": "string"}}});
        for link in 0..links {
            let next = json!({"$ref": format!("#/$defs/a{}", link + 1)});
            schema["$defs"][format!("a{link}")] = json!({keyword: vec![next; width]});
        }
        validate(&schema, &json!({})).unwrap_err()
    };
    for keyword in ["allOf", "anyOf", "oneOf"] {
        assert!(chain(keyword, 30, 2).contains("limit of 200000 checks"));
    }
    assert!(chain("allOf", 300, 1).contains("limit of 500 subschemas"));
    assert!(chain("allOf", 3, 2).contains("is not of type"));

    let branch = json!({"properties": {"a": {"$ref": "#"}}});
    let schema = json!({"allOf": [branch, branch]});
    let nested = |levels| (0..levels).fold(json!({}), |inner, _| json!({"a": inner}));
    assert_eq!(validate(&schema, &nested(5)), Ok(()));
    assert!(
        validate(&schema, &nested(40))
            .unwrap_err()
            .contains("limit of 200000 checks")
    );
    assert_eq!(validate(&json!({"$ref": "#"}), &json!({})), Ok(()));
}
