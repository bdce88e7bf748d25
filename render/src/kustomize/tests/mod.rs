//! The `.txt` files hold cases: `== title`, then `-- name` before each file, and last either
//! `-- objects` with one JSON object a line as Kustomize 5.8.1 gives them, or `-- error` with our
//! message where it fails too.

use std::process::Command;

use fleetlab_manifest::{Files, yaml};
use serde_json::{Value, json};

use super::{Options, build};

const PRINTED: Options = Options {
    unrestricted: false,
    printed: true,
};
const SUITES: [&str; 5] = [
    include_str!("generators.txt"),
    include_str!("loading.txt"),
    include_str!("patches.txt"),
    include_str!("replacements.txt"),
    include_str!("transformers.txt"),
];

struct Case {
    title: &'static str,
    files: Files,
    expected: Result<Vec<Value>, &'static str>,
}

fn cases() -> impl Iterator<Item = Case> {
    SUITES
        .into_iter()
        .flat_map(|suite| suite["== ".len()..].split("\n== "))
        .map(|case| {
            let mut parts = case.split("\n-- ");
            let title = parts.next().unwrap();
            let mut parts: Vec<_> = parts
                .map(|part| part.split_once('\n').unwrap_or((part, "")))
                .collect();
            let expected = match parts.pop().unwrap() {
                ("error", message) => Err(message.trim()),
                (_, lines) => Ok(lines
                    .lines()
                    .map(|line| serde_json::from_str(line).unwrap())
                    .collect()),
            };
            let files = parts
                .into_iter()
                .map(|(name, text)| (name.to_owned(), format!("{text}\n").into()))
                .collect();
            Case {
                title,
                files,
                expected,
            }
        })
}

fn files(files: &[(&str, &str)]) -> Files {
    files
        .iter()
        .map(|(name, text)| (name.to_string(), text.to_string().into()))
        .collect()
}

fn refusal(files: &Files) -> String {
    build(files, ".", PRINTED).unwrap_err().to_string()
}

#[test]
fn builds_what_kustomize_builds() {
    for Case {
        title,
        files,
        expected,
    } in cases()
    {
        let built = build(&files, ".", PRINTED).map_err(|error| error.to_string());
        assert_eq!(built, expected.map_err(str::to_owned), "{title}");
    }
}

#[test]
#[ignore = "needs kustomize on PATH"]
fn the_cases_hold_for_kustomize_itself() {
    for Case {
        title,
        files,
        expected,
    } in cases()
    {
        let folder =
            std::env::temp_dir().join(format!("fleetlab-kustomize-{}", std::process::id()));
        for (name, content) in files {
            let path = folder.join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let output = Command::new("kustomize")
            .arg("build")
            .arg(&folder)
            .output()
            .unwrap();
        std::fs::remove_dir_all(folder).unwrap();
        let built = output
            .status
            .success()
            .then(|| yaml::parse_all(output.stdout).unwrap());
        assert_eq!(built, expected.ok(), "{title}");
    }
}

#[test]
fn byte_order_marks_and_crlf_change_nothing() {
    for Case {
        title,
        mut files,
        expected,
    } in cases()
    {
        // A generator's file is content, and is kept as it is.
        for (_, content) in files.iter_mut().filter(|(name, _)| !name.ends_with(".ini")) {
            *content = format!(
                "\u{feff}{}",
                str::from_utf8(content).unwrap().replace('\n', "\r\n")
            )
            .into();
        }
        assert_eq!(build(&files, ".", PRINTED).ok(), expected.ok(), "{title}");
    }
}

#[test]
fn the_library_neither_sorts_nor_lets_quotes_change_a_type() {
    let files = files(&[
        (
            "app/kustomization.yaml",
            "{resources: [all.yaml], replicas: [{name: a, count: 2}]}",
        ),
        (
            "app/all.yaml",
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: '1'}}\n---\n\
             {apiVersion: v1, kind: Namespace, metadata: {name: a}}",
        ),
    ]);
    assert_eq!(
        build(&files, "app", Options::default()).unwrap()[0]["spec"],
        json!({"replicas": 2})
    );
    assert_eq!(
        build(&files, "app", PRINTED).unwrap()[1]["spec"],
        json!({"replicas": "2"})
    );
}

#[test]
fn a_file_that_is_not_text_goes_into_binary_data() {
    let mut files = files(&[(
        "kustomization.yaml",
        "configMapGenerator: [{name: a, files: [blob]}]",
    )]);
    files.insert("blob".into(), vec![0xFF, 0].into());
    assert_eq!(
        build(&files, "", PRINTED).unwrap()[0]["binaryData"],
        json!({"blob": "/wA="})
    );
}

#[test]
fn unrestricted_loading_reaches_outside_the_folder() {
    let files = files(&[
        ("app/kustomization.yaml", "resources: [../pod.yaml]"),
        (
            "pod.yaml",
            "{apiVersion: v1, kind: Pod, metadata: {name: a}}",
        ),
    ]);
    assert!(build(&files, "app", PRINTED).is_err());
    assert_eq!(
        build(
            &files,
            "app",
            Options {
                unrestricted: true,
                ..PRINTED
            }
        )
        .unwrap()
        .len(),
        1
    );
}

#[test]
fn a_remote_entry_is_refused_without_its_password() {
    for field in ["resources", "components", "patchesStrategicMerge"] {
        let text = format!("{field}: ['https://user:hunter@2@git.test/app//base?ref=v1']");
        let message = refusal(&files(&[("kustomization.yaml", &text)]));
        assert!(
            message.starts_with("kustomization.yaml:1: `git.test/app//base?ref=v1` is remote"),
            "{message}"
        );
    }
}

#[test]
fn the_deepest_object_that_yaml_allows_can_be_patched() {
    let levels = yaml::MAX_DEPTH - 1;
    let object = |leaf| {
        format!(
            "{{kind: Thing, metadata: {{name: a}}, a: {}{leaf}{}}}",
            "{a: ".repeat(levels),
            "}".repeat(levels)
        )
    };
    let kustomization = "{resources: [old.yaml], patches: [{path: new.yaml}], images: [{name: a}]}";
    let files = files(&[
        ("kustomization.yaml", kustomization),
        ("old.yaml", &object("old")),
        ("new.yaml", &object("new")),
    ]);
    assert_eq!(
        build(&files, ".", PRINTED),
        Ok(vec![yaml::parse(object("new")).unwrap()])
    );
}

#[test]
fn a_long_list_is_refused_only_for_its_nodes() {
    let build_with = |list: String| {
        let object = format!("kind: Thing\nmetadata: {{name: a}}\nlist: {list}");
        let files = files(&[
            ("kustomization.yaml", "resources: [object.yaml]"),
            ("object.yaml", &object),
        ]);
        build(&files, ".", PRINTED).map_err(|error| error.to_string())
    };
    let items = "a,".repeat(yaml::MAX_NODES);
    assert_eq!(
        build_with(format!("[{items}]")).unwrap_err(),
        "object.yaml:3: past the limit of 1000000 nodes in all"
    );
    assert!(build_with(format!("['{items}']")).is_ok());
}

#[test]
fn a_json_patch_has_the_limit_of_nodes_too() {
    let patch = format!("[{}{{}}]", r#"{"a":1},"#.repeat(yaml::MAX_NODES / 5));
    let files = files(&[
        (
            "kustomization.yaml",
            "patches: [{path: a.json, target: {}}]",
        ),
        ("a.json", &patch),
    ]);
    assert_eq!(
        refusal(&files),
        "a.json: past the limit of 1000000 nodes in all"
    );
}

#[test]
fn bases_that_multiply_are_refused() {
    let mut files = files(&[
        ("kustomization.yaml", "resources: [l0]"),
        ("l40/kustomization.yaml", "resources: []"),
    ]);
    for level in 0..40 {
        let text = format!("resources: [../l{0}, ../l{0}]", level + 1);
        files.insert(format!("l{level}/kustomization.yaml"), text.into());
    }
    assert!(refusal(&files).contains("the limit of 128 MiB"));
}

#[test]
fn copies_that_double_or_deepen_are_refused() {
    let refusal_of = |field: String| {
        let object = json!({"kind": "Thing", "metadata": {"name": "a"}, "a": {"text": "x".repeat(1 << 20)}, "b": {"c": 1}});
        let kustomization = format!("resources: [object.yaml]\n{field}");
        refusal(&files(&[
            ("kustomization.yaml", &kustomization),
            ("object.yaml", &object.to_string()),
        ]))
    };
    let patch = |operations: Vec<Value>| {
        format!(
            "patches: [{{target: {{name: a}}, patch: '{}'}}]",
            Value::from(operations)
        )
    };
    let doubling = (0..40).map(|n| json!({"op": "copy", "from": "/a", "path": format!("/a/{n}")}));
    assert!(refusal_of(patch(doubling.collect())).contains("the limit of 128 MiB"));
    let deepening = vec![json!({"op": "copy", "from": "/b", "path": "/b/c"}); 300];
    assert!(refusal_of(patch(deepening)).contains("the limit of 128"));
    let replacement = |n| {
        format!(
            "- {{source: {{fieldPath: a}}, targets: [{{select: {{}}, fieldPaths: [a.k{n}], options: {{create: true}}}}]}}\n"
        )
    };
    let replacements: String = (0..40).map(replacement).collect();
    assert!(refusal_of(format!("replacements:\n{replacements}")).contains("the limit of 128 MiB"));
}
