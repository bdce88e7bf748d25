//! Templates outside charts.

use fleetlab_render::template::{
    Data, Entropy, Functions, Impurity, MissingKey, Options, Template,
};
use serde_json::json;

const FLEET: Options = Options {
    delimiters: ("${", "}"),
    functions: Functions::Sprig,
    missing_key: MissingKey::Error,
};

fn run(text: &str, options: Options) -> Result<String, String> {
    let data = json!({"Labels": {"env": "dev"}, "Id": 123_456_789_012u64, "Null": null});
    let output = Template::parse("values", text, options)
        .and_then(|it| it.execute(&data, &Entropy::default()));
    output
        .map(|output| output.text)
        .map_err(|error| error.to_string())
}

#[test]
fn other_delimiters_leave_braces_alone() {
    let text = r#"{{ a }} ${ .Labels.env -}  ${/* note */}id-${.Id} ${ dict "k" "}" | toJson }}"#;
    assert_eq!(
        run(text, FLEET).unwrap(),
        r#"{{ a }} devid-1.23456789012e+11 {"k":"}"}}"#
    );
}

#[test]
fn a_missing_key_can_be_an_error_even_before_default() {
    assert_eq!(
        run("a: 1\nb: ${ .Labels.zone | default 1 }", FLEET).unwrap_err(),
        r#"template: values:2:13: executing "values" at <.Labels.zone>: map has no entry for key "zone""#
    );
    assert_eq!(
        run(
            r#"[${ get .Labels "zone" }] ${ index .Labels "zone" } ${ .Null }"#,
            FLEET
        )
        .unwrap(),
        "[] <no value> <no value>"
    );
    assert_eq!(
        run("{{ .Labels.zone.deeper }}", Options::default()).unwrap(),
        "<no value>"
    );
}

#[test]
fn each_set_has_its_own_functions() {
    let has = |functions, name: &str| {
        Template::parse(
            "t",
            &format!("{{{{ {name} }}}}"),
            Options {
                functions,
                ..Options::default()
            },
        )
        .is_ok()
    };
    let sets =
        |name| [Functions::Hermetic, Functions::Sprig, Functions::Helm].map(|set| has(set, name));
    assert_eq!(sets("upper"), [true, true, true]);
    assert_eq!(
        ["now", "uuidv4", "date_in_zone"].map(sets),
        [[false, true, true]; 3]
    );
    assert_eq!(
        ["toYaml", "include", "required", "getHostByName"].map(sets),
        [[false, false, true]; 4]
    );
    assert_eq!(["env", "expandenv"].map(sets), [[false; 3]; 2]);
    assert_eq!(
        run(r#"${ fromJson "[1]" } ${ fromJson "nonsense" }"#, FLEET).unwrap(),
        "[1] <no value>"
    );
}

#[test]
fn randomness_and_time_come_from_the_caller() {
    let run = |text, seed| {
        let entropy = Entropy::seeded(seed, "2030-05-06T07:08:09Z".parse().unwrap());
        Template::parse("t", text, Options::default())
            .unwrap()
            .execute(&json!(null), &entropy)
            .unwrap()
    };
    let random = "{{ randAlphaNum 16 }}{{ uuidv4 }}";
    assert_eq!(run(random, 1), run(random, 1));
    assert_ne!(run(random, 1).text, run(random, 2).text);
    assert_eq!(
        run(random, 1).impurity,
        Impurity {
            random: Some("randAlphaNum"),
            time: None
        }
    );
    assert_eq!(run("{{ now }}", 1).text, "2030-05-06 07:08:09 +0000 UTC");
    assert_eq!(
        run(r#"{{ date "2006" "not a time" }}"#, 1).impurity.time,
        Some("date")
    );
    assert!(
        run(r#"{{ if false }}{{ now }}{{ end }}{{ date "2006" 0 }}"#, 1)
            .impurity
            .is_pure()
    );
}

#[test]
fn structs_can_be_keys_and_print_themselves() {
    let name = vec![("Name", Data::Json(json!("web")))];
    let key = Data::Struct {
        name: "update.Object",
        fields: name,
        text: Some("Deployment/web".into()),
    };
    let data = Data::Map(vec![(
        key,
        Data::List(vec![Data::Json(json!("a")), Data::Json(json!("b"))]),
    )]);
    let run = |text| {
        Template::parse("t", text, Options::default())?.execute_data(&data, &Entropy::default())
    };
    let output = run(
        r#"{{ range $key, $tags := . }}{{ $key }} {{ $key.Name }} {{ join "," $tags }}{{ end }}"#,
    );
    assert_eq!(output.unwrap().text, "Deployment/web web a,b");
    let error = run("{{ range $key, $_ := . }}{{ $key.Kind }}{{ end }}").unwrap_err();
    assert_eq!(
        error.message,
        "can't evaluate field Kind in type update.Object"
    );
}
