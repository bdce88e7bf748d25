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
