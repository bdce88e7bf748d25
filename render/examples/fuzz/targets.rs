//! What is fuzzed, and what must hold besides the absence of panics.

use std::sync::LazyLock;

use fleetlab_manifest::quantity::Quantity;
use fleetlab_manifest::version::{Range, Version};
use fleetlab_manifest::{Files, yaml};
use fleetlab_render::helm::{self, Capabilities, Chart, Inputs, Outcome, Release};
use fleetlab_render::kustomize;
use fleetlab_render::template::{self, Entropy, Functions, Template};
use serde_json::{Value, json};

pub struct Target {
    pub name: &'static str,
    pub seeds: &'static [&'static str],
    /// Pieces to insert, separated by `¦`.
    pub words: &'static str,
    /// Describes the outcome.
    pub run: fn(&[u8]) -> String,
}

pub static TARGETS: [Target; 6] = [
    Target {
        name: "yaml",
        seeds: &[
            "a: 1\nb:\n  - x # note\n  - y: 0x1F\n    w: [1.5, {a: b}, c: d]\nc: |+2\n   one\n\n  two\n",
            "- &x {a: \"q\\u00e9\n  r\"}\n- <<: [*x]\n  c: >-\n    f\n    g\n- - 'it''s'\n  - two\n    lines\n",
            "%YAML 1.1\n%TAG !e! tag:yaml.org,2002:\n---\n? !e!str k\n: !!binary aGk=\nt: 2001-02-03T04:05:06.7+08:00\n...\n--- b",
        ],
        words: ": ¦:¦- ¦-¦? ¦\n¦\n  ¦\r\n¦\r¦ ¦\t¦\"¦'¦[¦]¦{¦}¦,¦ #¦|¦>¦+¦9¦&x ¦*x¦&y\n¦*y¦<<: ¦!¦!!int ¦!<a> ¦\
                \n---\n¦\n...\n¦%¦\\¦\\x¦\\U¦é¦😀¦\u{85}¦\u{2028}¦\u{feff}¦~¦.inf¦1e308¦_¦0b¦18446744073709551616",
        run: read_and_write_yaml,
    },
    Target {
        name: "version",
        seeds: &[
            ">=1.19-0 <2, !=1.20.x || ^0.2.3@v1.30.2-eks.1+b",
            "1.2 - 1.4.5 || ~>2.*@1.3",
            "*@1.5e3",
        ],
        words: "@¦.¦0¦1¦x¦*¦v¦-¦ - ¦+¦ ¦,¦||¦|¦>¦<¦=¦!=¦~¦^¦rc¦é¦Ki¦e-¦m¦18446744073709551615¦2147483647",
        run: match_version,
    },
    Target {
        name: "template",
        seeds: &[
            r#"{{ define "t" }}{{ .name | upper | quote }}{{ end }}{{ include "t" . | nindent 2 }}"#,
            r#"{{- range $i, $x := .list }}{{ if eq $i 1 }}{{ break }}{{ else }}{{ $x }}{{ end }}{{ end -}}"#,
            r#"{{ with $m := dict "a" .map }}{{ toYaml (merge $m $.map) }}{{ end }}{{/* note */}}"#,
            r#"{{ printf "%-5.2f %q %v %x" .size .name .map 255 }} {{ slice .list 1 2 }} {{ substr 1 3 .name }}"#,
            r#"{{ tpl "{{ .size }}" . }} {{ regexReplaceAll "(a)" .name "$1" }} {{ div 7 2 | repeat 3 | int }}"#,
            r#"{{ $a := 0x1p-2 }}{{ $a = '\n' }}{{ block "b" 1+2i }}{{ print . "\u00e9\101" `r` }}{{ end }}"#,
            r#"{{ printf "%#08.3g|%+q|%[1]*.[3]*x|%#U|%#v|% X|%b" 7 .name 2 233 .list .name .size }}"#,
            r#"{{ $t := toDate "Jan _2 06 3:04:05.000PM Z07:00" "Feb  3 69 1:30:00.120AM +02:00" }}{{ $t.AddDate 1 -2 3 }}"#,
            r#"{{ dateInZone "Monday 002 MST .999 -070000" 1700000000 "Asia/Tokyo" }} {{ durationRound "-2h5m" }}"#,
            r#"{{ urlParse "s://u:p%40@[::1]:80/a%20b?q#f" | urlJoin }} {{ clean "/a/../b/." }} {{ b32dec "MFRGG===" }}"#,
            r#"{{ snakecase "HTTP2xxOK a.b" }} {{ camelcase "_a__é" }} {{ abbrevboth 5 8 "abcdefghijklmn" }} {{ wrapWith 2 "/" .name }}"#,
            r#"{{ fromToml "a = [1, {b = 2020-01-02}]" | toToml }} {{ fromJson "{\"a\":[1e9]}" | toPrettyJson }} {{ b64dec "YQ==" }}"#,
            r#"{{ divf 1 3 | mulf "2e5" | addf 0.1 }} {{ untilStep 9 0 -4 | chunk 2 }} {{ (semver "v1.2-a").IncPatch }}"#,
            r#"{{ regexSplit "a*" .name 3 | uniq | concat .list | rest }} {{ splitn "" 2 .name }} {{ set .map "c" . | deepCopy }}"#,
        ],
        words: "{{¦}}¦{{ end }}¦{{ else }}¦{{ range ¦{{ if ¦ | ¦(¦)¦\"¦`¦'¦ ¦$¦$x¦ := ¦ . ¦ .name ¦ .list ¦ .map ¦\
                nil ¦ -1 ¦ 0 ¦ 1.5 ¦ 9223372036854775807 ¦%¦%*d¦%[2]¦é¦ index ¦ set ¦ list ¦ until ¦ trunc ¦ abbrev ¦\
                 wrap ¦ chunk ¦ seq ¦ mod ¦ round ¦ toJson ¦ fromYaml ¦ toToml ¦ b64dec ¦ date ¦ semver ¦ deepCopy ¦\
                 splitn ¦ camelcase ¦ dig ¦ urlParse ¦ duration ¦ len ",
        run: run_template,
    },
    Target {
        name: "kustomize",
        seeds: &[
            "resources: [o]\nnamespace: x\nnamePrefix: p\nimages: [{name: w, newTag: b}]\n\
             labels: [{pairs: {a: b}, fields: [{path: 'spec/l[]/x', create: true}]}]",
            "resources: [o]\npatches:\n- target: {kind: P.*}\n  patch: |\n    \
             - {op: move, from: /spec/containers/-1, path: /a}",
            "resources: [o]\npatches:\n- patch: '{apiVersion: v1, kind: Pod, metadata: {name: a}, \
             spec: {containers: [{name: c, ports: [{containerPort: 1, $patch: delete}]}]}}'",
            "resources: [o]\nreplacements:\n- source: {fieldPath: 'spec.containers.[name=c].image'}\n  \
             targets: [{select: {}, fieldPaths: [text.a.0], options: {create: true, delimiter: ':'}}]",
            "resources: [o]\npatches:\n- patch: |\n    apiVersion: v1\n    kind: Pod\n    metadata: {name: a}\n    \
             folded: >\n      a\n        b\n\n      c\n",
            "resources: [o]\nsecretGenerator: [{name: s, files: [k=o], envs: [o]}]\n\
             vars: [{name: V, objref: {apiVersion: v1, kind: Pod, name: a}}]\nbuildMetadata: [originAnnotations]",
        ],
        words: "/¦.¦*¦-¦0¦9¦[¦]¦=¦\\¦é¦''¦null¦{}¦[]¦, ¦..¦spec¦metadata¦name¦kind¦$patch: replace¦copy¦remove",
        run: build_kustomization,
    },
    Target {
        name: "output",
        seeds: &[
            "kind: A\nmetadata:\n  name: &x a\n  labels: {a: 'b'}\nspec:\n  c: |+\n    d\n\n  e: [*x]",
            "# a\nkind: A\nmetadata:\n  name: a\nspec:\n- b: \"c\"\n---\nkind: B\nmetadata:\ndata: >\n a",
        ],
        words: "\n¦\nspec:¦\nmetadata:¦\nkind: C¦\n...\n¦\n%¦\n<<: {a: b}¦\n? ¦: ¦- ¦ ¦\t¦\r¦\"¦'¦[¦]¦{¦}¦|¦#¦&x ¦*x¦!a ¦\u{85}",
        run: split_output,
    },
    Target {
        name: "schema",
        seeds: &[
            r##"{"$schema": "draft-07", "properties": {"a": {"format": "uri", "pattern": "\\d"}}, "patternProperties": {"^b": {"$ref": "#"}}}"##,
            r##"{"oneOf": [{"$ref": "https://a.test/b#/c"}, {"$ref": "#/$defs/a"}], "$defs": {"a": {"not": {"required": ["a"]}}}}"##,
        ],
        words: r##""$ref": "#", ¦"$id": "b", ¦"allOf": 1, ¦"if": {}, ¦"format": "date", ¦"items": [{}], ¦{}¦[]¦true¦/¦#¦.¦(¦\\¦urn:¦é"##,
        run: check_values,
    },
];

fn read_and_write_yaml(input: &[u8]) -> String {
    let _ = yaml::Dialect::Kustomize.parse_all(input);
    let _ = yaml::parse_manifests(input);
    if let Ok(text) = str::from_utf8(input) {
        for comment in yaml::trailing_comments(text).unwrap_or_default() {
            assert!(
                text.get(comment.scalar).is_some(),
                "a comment's scalar is not in the text"
            );
        }
    }
    let value = yaml::parse(input);
    assert_eq!(
        value,
        yaml::parse_node(input).map(|node| node.to_value()),
        "values and nodes differ"
    );
    let value = match value {
        Ok(value) => value,
        Err(error) => return error.message,
    };
    let json = value.to_string();
    // Go writes the key `<<` without quotes, so it reads back as a merge.
    if !json.contains("\"<<\":") {
        for written in [yaml::to_string(&value), yaml::to_string_indented(&value)] {
            // Nor can it read back a block that version 3 starts with a tab.
            if !written.contains('\t') {
                assert_eq!(
                    yaml::parse(&written).as_ref(),
                    Ok(&value),
                    "written as {written:?}"
                );
            }
        }
    }
    json
}

/// The input is a range, `@`, and a version, which is also tried as a quantity.
fn match_version(input: &[u8]) -> String {
    let text = String::from_utf8_lossy(input);
    let (range, version) = text.split_once('@').unwrap_or((&text, &text));
    if let Ok(quantity) = Quantity::parse(version) {
        let again = Quantity::parse(&quantity.to_string());
        assert!(
            again.is_err() || again == Ok(quantity),
            "a quantity changed in printing"
        );
    }
    let (parsed, version) = (Range::parse(range), Version::parse(version));
    if let Ok(version) = &version
        && let Ok(exact) = Range::parse(&version.original)
    {
        assert!(exact.matches(version), "a version is outside its own range");
    }
    match (parsed, version) {
        (Ok(parsed), Ok(version)) => format!("{range} {}", parsed.matches(&version)),
        (parsed, version) => format!("{} {}", parsed.is_ok(), version.is_ok()),
    }
}

fn run_template(input: &[u8]) -> String {
    let options = template::Options {
        functions: Functions::Helm,
        ..Default::default()
    };
    let data =
        json!({"name": "banané", "size": 1.5, "list": [1, "a", null], "map": {"a": {"b": true}}});
    Template::parse("fuzz", &String::from_utf8_lossy(input), options)
        .and_then(|template| {
            template.execute(&data, &Entropy::seeded(0, jiff::Timestamp::UNIX_EPOCH))
        })
        .map_or_else(|error| error.to_string(), |output| output.text)
}

fn build_kustomization(input: &[u8]) -> String {
    let object = "{apiVersion: v1, kind: Pod, metadata: {name: a}, text: 'a: [x] # y', spec: {containers: \
                  [{name: c, image: 'w:1', args: [$(V)], ports: [{containerPort: 1, protocol: TCP}]}]}}";
    let files = Files::from([
        ("kustomization.yaml".into(), input.to_vec().into()),
        ("o".into(), object.into()),
    ]);
    let options = kustomize::Options {
        printed: true,
        ..Default::default()
    };
    kustomize::build(&files, ".", options)
        .map_or_else(|error| error.message, |objects| json!(objects).to_string())
}

fn chart(path: &str, content: &[u8]) -> Result<Chart, helm::Error> {
    Chart::load(&Files::from([
        ("Chart.yaml".into(), "{name: a, version: 1.0.0}".into()),
        (path.into(), content.to_vec().into()),
    ]))
}

fn render(chart: &Chart, values: &Value) -> Result<Outcome, helm::Error> {
    static CAPABILITIES: LazyLock<Capabilities> = LazyLock::new(Capabilities::default);
    chart.render(&Inputs::new(
        &Release::install("a", "a"),
        values,
        &CAPABILITIES,
    ))
}

/// One chart takes all inputs, so that each meets what the last one left.
fn split_output(input: &[u8]) -> String {
    static CHART: LazyLock<Chart> =
        LazyLock::new(|| chart("templates/a", b"{{ .Values.text }}").expect("a valid chart"));
    let text = format!(
        "{}\nlong: {}",
        String::from_utf8_lossy(input),
        "x".repeat(2048)
    );
    let rendered = match render(&CHART, &json!({"text": text})) {
        Ok(Outcome::Rendered(rendered)) => rendered,
        other => return format!("{other:?}"),
    };
    let described = rendered.manifests.iter().map(|document| {
        let whole = yaml::parse(&*document.text);
        assert_eq!(whole.as_ref(), Ok(&*document.object), "read in parts");
        document.object.to_string()
    });
    described.collect()
}

fn check_values(input: &[u8]) -> String {
    let values = json!({"a": "s://a/1", "b": {"a": "", "b": [1]}});
    match chart("values.schema.json", input).and_then(|chart| render(&chart, &values)) {
        Ok(Outcome::Rendered(rendered)) => rendered.warnings.concat(),
        other => format!("{other:?}"),
    }
}
