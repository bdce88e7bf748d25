//! `--html`, `--junit` and `--json`.

use std::io::Read;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::{SHOP, Sandbox};

const ALL: [&str; 7] = [
    "test",
    "--html",
    "out/a.html",
    "--junit",
    "out/a.xml",
    "--json",
    "out/a.json",
];

const SCENARIOS: &str = r#"
  @smoke
  Scenario Outline: The title
    When I deploy repository "shop" to every cluster
    And on cluster "dev", I label ConfigMap "shop/page" with "a=b"
    And on cluster "dev", I patch ConfigMap "shop/page" with:
      """
      data: {title: Bar}
      """
    Then ConfigMap "shop/page" has, by cluster:
      | cluster | data.title |
      | prod    | <title>    |
    And GitRepo "shop" exists

    Examples:
      | title |
      | Café  |
      | Tea   |
"#;

/// Each scenario's trace, unpacked as the page's script does it.
fn traces(page: &str) -> Vec<Value> {
    let unpack = |rest: &str| {
        let packed = BASE64_STANDARD
            .decode(rest.split('"').next().unwrap())
            .unwrap();
        let mut text = String::new();
        flate2::read::GzDecoder::new(&*packed)
            .read_to_string(&mut text)
            .unwrap();
        serde_json::from_str(&text).unwrap()
    };
    page.split("data-trace=\"").skip(1).map(unpack).collect()
}

fn statuses(scenario: &Value) -> Vec<&str> {
    let steps = scenario["steps"].as_array().unwrap().iter();
    steps
        .map(|step| step["result"]["status"].as_str().unwrap())
        .collect()
}

#[test]
fn each_report_tells_what_passed_and_what_failed() {
    let sandbox = Sandbox::with_feature(format!("{SHOP}{SCENARIOS}"));
    sandbox.run(&ALL).expect(1, &["1 passed, 1 failed"]);
    let difference = "on cluster prod, data.title: expected \"Tea\", found \"Café\"";

    let junit = sandbox.read("out/a.xml");
    for part in [
        r#"name="Shop" package="features/a.feature""#,
        r#"tests="2" failures="1" errors="0" skipped="0""#,
        r#"<testcase name="The title (line 34)" classname="features.a""#,
        &format!(
            "message=\"{}\">features/a.feature:27",
            difference.replace('"', "&quot;")
        ),
    ] {
        assert!(junit.contains(part), "`{part}` is not in:\n{junit}");
    }

    let json: Value = serde_json::from_str(&sandbox.read("out/a.json")).unwrap();
    let [passed, failed] = [0, 1].map(|index| &json[0]["elements"][index]);
    assert_eq!(statuses(passed), ["passed"; 8]);
    assert_eq!(statuses(failed)[5..], ["passed", "failed", "skipped"]);
    assert_eq!(failed["tags"], json!([{"name": "@smoke"}]));
    let step = &failed["steps"][6];
    assert_eq!(step["rows"][1], json!({"cells": ["prod", "Tea"]}));
    assert!(
        step["result"]["error_message"]
            .as_str()
            .unwrap()
            .contains(difference)
    );

    let page = sandbox.read("out/a.html");
    let place = |part| page.find(part).unwrap_or_else(|| panic!("no `{part}`"));
    assert!(place("<ins>&quot;Tea&quot;</ins>, found <del>&quot;Café") < place("<h3>Shop</h3>"));
    let trace = &traces(&page)[0];
    let writes = trace["writes"].as_array().unwrap().iter();
    let writes = writes
        .filter(|write| write["object"] == "ConfigMap shop/page" && write["cluster"] == "dev");
    let writes: Vec<_> = writes.collect();
    let told = writes
        .iter()
        .map(|write| json!([write["step"], write["verb"], write["actor"]]));
    assert_eq!(
        Value::from_iter(told),
        json!([
            [3, "create", "the agent"],
            [4, "update", "a step"],
            [5, "update", "a step"]
        ])
    );
    assert_eq!(
        writes[2]["fields"],
        json!([["data.title", "\"Café\"", "\"Bar\""]])
    );
    let states = trace["states"].as_array().unwrap().iter();
    let states = states.map(|state| json!([state["bundle"], state["cluster"], state["state"]]));
    assert_eq!(
        Value::from_iter(states),
        json!([["shop", "dev", "Modified"], ["shop", "prod", "Ready"]])
    );
}

#[test]
fn secrets_are_masked_unless_they_are_asked_for() {
    let scenarios = r#"
  Scenario: Deployed
    Given repository "shop" has the file "login.yaml":
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: login}
      stringData: {password: hunter-22}
      """
    And I replace "Café" with "pg://hunter-22@db" in the file "page.yaml" of repository "shop"
    When I deploy repository "shop" to every cluster
    Then on cluster "dev", ConfigMap "shop/page" has:
      """
      data: {title: other}
      """
  Scenario: Never deployed
    Given repository "shop" has the file "login.yaml":
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: login}
      stringData: {password: hunter-22}
      """
    When I deploy repository "shop" to cluster "dev"
    Then right away, GitRepo "shop" exists
"#;
    let sandbox = Sandbox::with_feature(format!("{SHOP}{scenarios}"));
    let leaks = |flags: &[&str]| {
        sandbox
            .run(&[&ALL, flags].concat())
            .expect(1, &["1 passed, 1 failed"]);
        let page = sandbox.read("out/a.html");
        let traces = Value::from(traces(&page)).to_string();
        [
            page,
            traces,
            sandbox.read("out/a.xml"),
            sandbox.read("out/a.json"),
        ]
        .map(|text| {
            text.contains("hunter-22") || text.contains(&BASE64_STANDARD.encode("hunter-22"))
        })
    };
    assert_eq!(leaks(&[]), [false; 4]);
    assert_eq!(leaks(&["--show-secrets"]), [true; 4]);
}

#[test]
fn what_users_write_stays_text() {
    let text = "</pre><i>&\"\u{1}";
    let sandbox = Sandbox::new().file(
        "features/<i>\".feature",
        format!(
            "Feature: {text}\n{text}\nRule: {text}\n`{text}`\n@<i>\nScenario: {text}\n{text}\n\
             Given repository \"a\" has the file '{text}':\n```\n{text}\n```\n\
             Then Namespace \"default\" has, by cluster:\n| cluster | label a |\n| local | {text} |\n"
        ),
    );
    sandbox
        .run(&ALL)
        .expect(1, &["0 passed, 1 failed", "found nothing"]);
    for file in ["out/a.html", "out/a.xml"] {
        let report = sandbox.read(file);
        assert!(report.contains(r"&lt;/pre&gt;&lt;i&gt;&amp;&quot;\u{1}"));
        assert!(
            !report.contains("<i>") && !report.contains('\u{1}'),
            "{report}"
        );
    }
}

#[test]
fn a_run_that_is_refused_leaves_no_report_that_looks_green() {
    let sandbox =
        Sandbox::with_feature("Feature: f\nScenario: s\nThen Namespace \"default\" exists\n").file(
            "features/b.feature",
            "Feature: g\nScenario: t\nThen pigs fly\n",
        );
    sandbox
        .run(&ALL)
        .expect(1, &["0 passed, 1 failed, 1 skipped"]);
    let junit = sandbox.read("out/a.xml");
    assert!(junit.contains(r#"<error type="mistake" message="unknown step: Then pigs fly">"#));
    let json: Value = serde_json::from_str(&sandbox.read("out/a.json")).unwrap();
    let found = [0, 1].map(|index| statuses(&json[index]["elements"][0]));
    assert_eq!(found, [["skipped"], ["failed"]]);

    sandbox
        .run(&[&ALL[..], &["missing"]].concat())
        .expect(2, &["cannot read missing"]);
    assert_eq!(sandbox.read("out/a.xml"), "");
}

#[test]
fn a_report_replaces_no_feature_and_no_other_report() {
    let sandbox = Sandbox::with_feature(SHOP);
    for path in ["features/a.feature", "features"] {
        sandbox
            .run(&["test", "--json", path])
            .expect(2, &["a report would replace"]);
    }
    assert_eq!(sandbox.read("features/a.feature"), SHOP);
    sandbox
        .run(&["test", "--json", "a", "--junit", "a"])
        .expect(2, &["two reports"]);
}

#[test]
fn a_declared_secret_is_masked_in_a_name_and_in_a_message() {
    let feature = r#"Feature: f
  Scenario Outline: With <password>
    Then ConfigMap "<password>" exists
    And I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: login}
      stringData: {password: <password>}
      """
    Examples:
      | password  |
      | hunter-22 |
"#;
    let sandbox = Sandbox::with_feature(feature);
    sandbox.run(&ALL).expect(1, &["0 passed, 1 failed"]);
    for file in ["out/a.html", "out/a.xml", "out/a.json"] {
        let report = sandbox.read(file);
        assert!(report.contains("With ***"), "{file}");
        assert!(!report.contains("hunter-22"), "{file}");
    }
}
