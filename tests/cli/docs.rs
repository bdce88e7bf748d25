//! Follows the documentation as a reader would.
//!
//! A block after "save this as `PATH`" or "to the end of `PATH`" is written to that file. In a
//! `console` block each `$` line is run, and must print what follows it, where `…` stands for any
//! lines. A `rerun` command in that must fail again. Any other `fleetlab` command must succeed, or
//! is only parsed if it needs real clusters or never ends. Rust must be an excerpt of an example
//! that is compiled.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fleetlab::runner::{self, Options, Verdict};
use fleetlab::steps::Steps;
use fleetlab_plan::Profile;
use regex::Regex;

use crate::previews;
use crate::sandbox::{SHOP, Sandbox, suite};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// A command with one of these is not run.
const OUT_OF_REACH: [&str; 3] = ["up", "--on", "--watch"];
/// What a CI system or the reader would set.
const VARIABLES: [(&str, &str); 4] = [
    ("$BASE", "main"),
    ("$CI_NODE_INDEX", "1"),
    ("$CI_NODE_TOTAL", "4"),
    ("$IMAGE", "registry.test/controller"),
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?ms)^```(\w*)\n(.*?)^```$"));
static FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(save\s+this\s+as|to\s+the\s+end\s+of)\s+`([^`]+)`"));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^\s*(?:- )?(?:(?:re)?run: |\$ )?(fleetlab(?:-controller)? [a-z].*)")
});
/// Durations, simulated times and commits.
static VARYING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"in [\d.]+ s$|at \d+:[\d.]+|\([0-9a-f]{8}\)"));

struct Block {
    /// The paragraph before it.
    lead: String,
    language: String,
    text: String,
}

fn blocks(page: &Path) -> Vec<Block> {
    let text = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let blocks = BLOCK.captures_iter(&text).map(|found| {
        let before = text[..found.get_match().start()].trim_end();
        Block {
            lead: before.rsplit("\n\n").next().unwrap().to_owned(),
            language: found[1].to_owned(),
            text: found[2].to_owned(),
        }
    });
    blocks.collect()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
}

fn pages() -> impl Iterator<Item = PathBuf> {
    files_in("docs").chain([Path::new(ROOT).join("README.md")])
}

/// A command's words, up to where the shell takes over.
fn words(line: &str) -> Vec<String> {
    // That program belongs to another package, but `fleetlab` has it as a hidden command.
    let line = line.replace("fleetlab-controller ", "fleetlab controller ");
    let line = VARIABLES
        .iter()
        .fold(line, |line, (name, value)| line.replace(name, value));
    let words = shlex::Shlex::new(&line);
    words
        .take_while(|word| !word.starts_with(['>', '|']))
        .collect()
}

/// A reader in a folder.
struct Reader {
    sandbox: Sandbox,
    here: PathBuf,
}

impl Reader {
    fn follow(page: &str, sandbox: Sandbox) -> Self {
        let here = sandbox.path().to_owned();
        let mut reader = Self { sandbox, here };
        let blocks = blocks(Path::new(page));
        let has_command = blocks.iter().any(|block| COMMAND.is_match(&block.text));
        assert!(has_command, "{page} has no command");
        for block in blocks {
            if let Some(found) = FILE.captures(&block.lead) {
                reader.save(&found[2], &block.text, found[1].ends_with("of"));
            } else if block.language == "console" {
                for exchange in format!("\n{}", block.text).split("\n$ ").skip(1) {
                    let (command, answer) = exchange.split_once('\n').unwrap_or((exchange, ""));
                    let code = i32::from(answer.contains('✗'));
                    assert_reads_as(&reader.run(command, code), answer, command);
                    for line in answer.lines() {
                        if let Some(again) = line.trim().strip_prefix("rerun: ") {
                            let printed = reader.run(again, 1);
                            assert!(printed.contains(line), "{again}\n{printed}");
                        }
                    }
                }
            } else {
                COMMAND
                    .captures_iter(&block.text)
                    .for_each(|found| drop(reader.run(&found[1], 0)));
            }
        }
        reader
    }

    fn save(&self, path: &str, text: &str, at_end: bool) {
        let path = self.here.join(path);
        let before = if at_end {
            fs::read_to_string(&path).unwrap()
        } else {
            String::new()
        };
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, before + text).unwrap();
    }

    /// What a command prints. It must exit with `code`.
    fn run(&mut self, line: &str, code: i32) -> String {
        let words = words(line);
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["cd", folder] => self.here.push(folder),
            ["mkdir", "-p", ref folders @ ..] => {
                folders
                    .iter()
                    .for_each(|each| fs::create_dir_all(self.here.join(each)).unwrap());
            }
            ["fleetlab", ref args @ ..] if args.iter().any(|arg| OUT_OF_REACH.contains(arg)) => {}
            ["fleetlab", ref args @ ..] => {
                let mut command = self.sandbox.command(args);
                let output = command
                    .current_dir(&self.here)
                    .env("FLEETLAB_OFFLINE", "true")
                    .output()
                    .unwrap();
                let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
                assert_eq!(output.status.code(), Some(code), "{line}\n{printed}");
                return printed;
            }
            _ => panic!("this test cannot run `{line}`"),
        }
        String::new()
    }
}

#[track_caller]
fn assert_reads_as(printed: &str, shown: &str, command: &str) {
    let steady = |line: &str| VARYING.replace_all(line.trim_end(), "_").into_owned() + "\n";
    let lines = shown.trim_end().lines().map(|line| match line.trim() {
        "…" => "(.*\n)*".to_owned(),
        _ => regex::escape(&steady(line)),
    });
    let whole = pattern(&format!("^{}$", lines.collect::<String>()));
    let found: String = printed.trim_end().lines().map(steady).collect();
    assert!(
        whole.is_match(&found),
        "`{command}` prints:\n{printed}\nThe page shows:\n{shown}"
    );
}

#[test]
fn the_tutorial_works_from_an_empty_folder() {
    let reader = Reader::follow("docs/tutorial.md", Sandbox::new());
    let page = reader.sandbox.read("gitops/report.html");
    assert!(page.contains("A cluster that was offline catches up"));
}

#[test]
fn the_first_scenarios_fail_as_shown_and_pass_with_no_quirks() {
    for page in ["README.md", "docs/writing-features.md"] {
        let other = "Feature: f\nScenario: s\nThen nothing was deleted\n";
        let reader = Reader::follow(page, Sandbox::new().file("features/a.feature", other));
        reader
            .sandbox
            .run(&["test", "--as", "fleetlab"])
            .expect(0, &["2 passed"]);
    }
}

#[test]
fn the_commands_for_reports_shells_and_editors_run() {
    let feature = format!("{SHOP}  Scenario: s\n    Then Cluster \"dev\" exists\n");
    let reader = Reader::follow("docs/reports.md", Sandbox::with_feature(feature));
    assert!(
        reader
            .sandbox
            .read("out/junit.xml")
            .contains("<testcase name=\"s\"")
    );
    Reader::follow("docs/installing.md", Sandbox::new());
}

#[test]
fn the_previews_print_what_their_pages_show() {
    Reader::follow("docs/previews.md", previews::shop());

    let shop = previews::shop();
    let export = [
        shop.read("fleet/clusters.yaml"),
        shop.read("fleet/repo.yaml"),
    ]
    .join("---\n");
    fs::remove_file(shop.path().join("fleetlab.yaml")).unwrap();
    let shop = shop
        .remove("fleet")
        .file(".fleetlab/management.yaml", export)
        .commit();
    Reader::follow(
        "docs/pull-requests.md",
        shop.replace("apps/web/fleet.yaml", "1.0", "1.1"),
    );
}

#[test]
fn the_renderers_commands_run() {
    let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n";
    let sandbox = Sandbox::new()
        .file(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0}",
        )
        .file("chart/templates/a.yaml", object)
        .file("prod.yaml", "replicas: 3")
        .file(
            "overlays/prod/kustomization.yaml",
            "configMapGenerator: [{name: a}]",
        );
    let reader = Reader::follow("docs/helm.md", sandbox);
    Reader::follow("docs/kustomize.md", reader.sandbox);
}

#[test]
fn a_hunt_fails_as_its_page_shows() {
    Reader::follow("docs/hunting.md", Sandbox::new());
}

#[test]
fn the_controllers_manifests_are_printed() {
    Reader::follow("docs/controller.md", Sandbox::new());
}

#[test]
fn each_of_the_five_problems_fails_as_the_readme_says() {
    let row = pattern(r"\]\((features/[^)]+)\) \| `--as ([^`]+)`");
    let readme = include_str!("../../README.md");
    assert_eq!(row.find_iter(readme).count(), 5);
    let steps = Steps::default();
    for found in row.captures_iter(readme) {
        let profile: Profile = found[2].parse().unwrap();
        let suite = suite(&Path::new(ROOT).join(&found[1]), &steps);
        // Only these can fail, and running the others takes time.
        let mut tagged = suite.cases.iter().filter(|case| {
            let tags = &case.scenario.tags;
            tags.iter().any(|tag| tag.starts_with(runner::FAILS_WITH))
        });
        let one_fails = tagged.any(|case| {
            let outcome = runner::run(case, &profile, &Options::default());
            matches!(outcome.verdict, Verdict::Failed(_))
        });
        assert!(one_fails, "{} passes as {profile}", &found[1]);
    }
}

#[test]
fn every_command_and_every_step_on_any_page_is_known() {
    let mut sandbox = Sandbox::new();
    for (number, block) in pages().flat_map(|page| blocks(&page)).enumerate() {
        for found in COMMAND.captures_iter(&block.text) {
            let words = words(&found[1]);
            let args = words[1..].iter().map(String::as_str).chain(["--help"]);
            sandbox.run(&Vec::from_iter(args)).expect(0, &["Usage:"]);
        }
        if block.language == "gherkin" {
            let feature = match (
                block.text.contains("Feature:"),
                block.text.contains("Scenario"),
            ) {
                (true, _) => block.text,
                (false, true) => format!("Feature: f\n{}", block.text),
                (false, false) => format!(
                    "Feature: f\nScenario: s\n{}Then nothing was deleted\n",
                    block.text
                ),
            };
            sandbox = sandbox.file(&format!("features/{number}.feature"), feature);
        }
    }
    sandbox
        .run(&["test", "--dry-run"])
        .expect(0, &[" 0 failed"]);
}

#[test]
fn yaml_and_json_are_well_formed_and_rust_comes_from_the_examples() {
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ',', "");
    let examples = files_in("examples/own_steps").chain(files_in("sim/examples"));
    let examples: String = examples
        .map(|path| bare(&fs::read_to_string(path).unwrap()))
        .collect();
    for Block {
        lead,
        language,
        text,
    } in pages().flat_map(|page| blocks(&page))
    {
        let is_sound = match language.as_str() {
            // It may be a template, and is put to use anyway.
            _ if FILE.is_match(&lead) => true,
            "yaml" => fleetlab_manifest::yaml::parse_all(&text).is_ok(),
            "json" => serde_json::from_str::<serde_json::Value>(&text).is_ok(),
            "rust" => examples.contains(&bare(&text)),
            _ => true,
        };
        assert!(is_sound, "{text}");
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let link = pattern(r"\]\(([^):#]+)(#[^)]*)?\)");
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            assert!(
                page.with_file_name(&found[1]).exists(),
                "{}: {}",
                page.display(),
                &found[1]
            );
        }
    }
}
