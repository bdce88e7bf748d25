//! A feature file gives the same result however it was saved.

use crate::sandbox::{SHOP, Sandbox};

fn feature() -> String {
    let scenario = r#"
  Scenario: Le café est déployé
    When I deploy repository "shop" to every cluster
    Then ConfigMap "shop/page" has, by cluster:
      | cluster | data.title |
      | dev     | Café       |
    And the file "fleet.yaml" of repository "shop" is:
      """
      defaultNamespace: shop
      """
"#;
    format!("{SHOP}{scenario}")
}

#[test]
fn line_ends_marks_tabs_blanks_and_quotes_change_nothing() {
    let clean = feature();
    let outside_doc_strings = |from: &str, to: &str| {
        let parts: Vec<_> = clean.split("\"\"\"").collect();
        let changed = parts.iter().enumerate().map(|(index, part)| {
            if index % 2 == 0 {
                part.replace(from, to)
            } else {
                (*part).to_owned()
            }
        });
        changed.collect::<Vec<_>>().join("\"\"\"")
    };
    let forms = [
        clean.clone(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.replace(" |", "\t|\t"),
        clean.replace("\n      ", "\n\t\t"),
        clean.trim_end().to_owned(),
        outside_doc_strings("\n", " \t\n\n"),
        clean
            .replace("\"shop\"", "“shop”")
            .replace("\"fleet.yaml\"", "‘fleet.yaml’"),
        clean.replace("I deploy", "I  deploy"),
        outside_doc_strings(" ", "\u{a0}"),
    ];
    let files = forms.iter().enumerate();
    let sandbox = files.fold(Sandbox::new(), |sandbox, (index, form)| {
        sandbox.file(&format!("features/{index}.feature"), form)
    });
    let run = sandbox.run(&["test"]);
    assert_eq!(
        run.expect(0, &["✓ Le café est déployé"]).last_line(),
        "11 passed, 0 failed, 0 skipped"
    );
}

#[test]
fn other_encodings_and_typographic_fences_are_named() {
    let utf16: Vec<u8> = format!("\u{feff}{}", feature())
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    Sandbox::with_feature(utf16)
        .run(&["test"])
        .expect(1, &["features/a.feature:1", "UTF-16"]);
    let fenced = feature().replace("\"\"\"", "“””");
    Sandbox::with_feature(fenced)
        .run(&["test"])
        .expect(1, &["features/a.feature:8", "typographic quotes"]);
}

#[test]
fn an_empty_feature_file_is_named() {
    let run = Sandbox::with_feature("\u{feff}\r\n").run(&["test"]);
    run.expect(1, &["features/a.feature:1: this file has no `Feature:`"]);
}

const YAML_FILES: [(&str, &str); 3] = [
    (
        "fleetlab.yaml",
        "as: stock\n\nmanagement: [clusters à nous]\n",
    ),
    (
        "clusters à nous/export.yaml",
        "kind: List\nitems:\n- apiVersion: fleet.cattle.io/v1alpha1\n  kind: Cluster\n  metadata:\n    name: dev\n    labels:\n      env: dev\n  \
         spec:\n    templateValues:\n      city: Orléans\n",
    ),
    (
        "ma boutique/fleet.yaml",
        "name: shop\nhelm:\n  values:\n    title: Café à ${ .ClusterValues.city }\n",
    ),
];

fn project(save: impl Fn(&str) -> Vec<u8>) -> Sandbox {
    let sandbox = Sandbox::new()
        .file("ma boutique/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .file("ma boutique/templates/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {title: {{ .Values.title }}}");
    YAML_FILES.iter().fold(sandbox, |sandbox, (path, text)| {
        sandbox.file(path, save(text))
    })
}

const RENDER: [&str; 7] = [
    "render",
    "--format",
    "yaml",
    "--offline",
    "--repo-name=r",
    "--path",
    "ma boutique",
];

#[test]
fn options_project_files_and_exports_read_the_same_however_they_were_saved() {
    let clean = project(|text| text.into()).run(&RENDER);
    clean.expect(0, &["title: Café à Orléans"]);
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', " \t\n").into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for form in forms {
        assert_eq!(project(form).run(&RENDER).all(), clean.all());
    }
}

#[test]
fn a_misspelt_kind_does_not_drop_its_cluster_in_silence() {
    let run = project(|text| text.replace("kind: Cluster", "kind: cluster").into()).run(&RENDER);
    run.expect(
        2,
        &["export.yaml:3: Fleet has no kind `cluster`; write `Cluster`"],
    );
}
