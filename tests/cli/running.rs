//! Choosing scenarios, and what a run does with time, commits and panics.

use fleetlab::runner::{self, Options, Verdict};
use fleetlab::steps::{Args, Definition, Role, Steps};
use fleetlab::world::World;
use fleetlab_plan::Profile;

use crate::sandbox::{Sandbox, suite};

const THREE: &str = r#"Feature: f
  @smoke
  Scenario: one
    Then Cluster "fleet-local/local" exists
  Scenario Outline: <n>
    Then ClusterGroup "fleet-local/default" exists
    Examples:
      | n     |
      | two   |
      | three |
"#;

#[test]
fn scenarios_are_chosen_by_line_tag_name_and_shard() {
    let sandbox = Sandbox::with_feature(THREE);
    let cases: [(&[&str], &str); 9] = [
        (&[], "one two three"),
        (&["--jobs", "1"], "one two three"),
        (&["features/a.feature:4"], "one"),
        (&["features/a.feature:5"], "two three"),
        (
            &["features/a.feature:10", "features/a.feature:3"],
            "one three",
        ),
        (&["--tags", "not @smoke"], "two three"),
        (&["--name", "^t.o"], "two"),
        (&["--shard", "1/2"], "one three"),
        (&["--shard", "2/2"], "two"),
    ];
    for (args, expected) in cases {
        let run = sandbox.run(&[&["test"], args].concat());
        let passed: Vec<_> = run
            .expect(0, &[])
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("  ✓ "))
            .collect();
        assert_eq!(passed.join(" "), expected, "{args:?}");
    }
    assert_eq!(
        sandbox
            .run(&["test", "--dry-run"])
            .expect(0, &[])
            .last_line(),
        "0 passed, 0 failed, 3 skipped"
    );
}

#[test]
fn the_profile_comes_from_the_nearest_project_or_is_stock() {
    let sandbox = Sandbox::new()
        .file("features/a.feature", THREE)
        .file("old/fleetlab.yaml", "as: fleet-0.11\n")
        .file("old/b/c.feature", THREE);
    sandbox.run(&["test"]).expect(0, &["as fleet-0.16.1,"]);
    sandbox.run(&["test", "old"]).expect(0, &["as fleet-0.11,"]);
    sandbox
        .run(&["test", "old", "--as", "fleetlab"])
        .expect(0, &["as fleetlab,"]);
}

async fn commits(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let repo = args.repo();
    let found = world.host_of(repo)?.log(&repo.name, &repo.branch)?.len();
    anyhow::ensure!(found == args.number() as usize, "found {found}");
    Ok(())
}

async fn panic_here(_: &mut World, _: &Args) -> anyhow::Result<()> {
    panic!("in the step")
}

async fn panic_elsewhere(_: &mut World, _: &Args) -> anyhow::Result<()> {
    tokio::task::spawn_local(async { panic!("in a task") });
    Ok(())
}

/// Each scenario's failure, or nothing, with steps of the test's own.
fn failures(feature: &str) -> Vec<String> {
    let own = vec![
        Definition::new(Role::Check, "REPO has NUMBER commits", commits),
        Definition::new(Role::Action, "a step panics", panic_here),
        Definition::new(Role::Action, "a task panics", panic_elsewhere),
    ];
    let (steps, sandbox) = (
        Steps::default().with("Own", own),
        Sandbox::with_feature(feature),
    );
    let suite = suite(sandbox.path(), &steps);
    let failure = |case| match runner::run(case, &Profile::fleetlab(), &Options::default()).verdict
    {
        Verdict::Failed(failure) => failure.message,
        Verdict::Skipped(reason) => format!("skipped: {reason}"),
        Verdict::Passed => String::new(),
    };
    suite.cases.iter().map(failure).collect()
}

#[test]
fn a_panic_fails_only_its_own_scenario() {
    let check = "Then Namespace \"default\" exists";
    let found = failures(&format!(
        "Feature: f\nScenario: a\nWhen a step panics\n{check}\nScenario: b\nWhen a task panics\n{check}\nScenario: c\n{check}\n"
    ));
    assert!(
        found[0].contains("in the step") && found[1].contains("in a task") && found[2].is_empty(),
        "{found:?}"
    );
}

#[test]
fn consecutive_file_steps_form_one_commit() {
    let found = failures(
        r#"Feature: f
  Scenario: s
    Given repository "shop" has the file "a/b.txt":
      """
      one
      """
    And I replace "one" with "two" in the file "a/b.txt" of repository "shop"
    And I move "a" to "c" in repository "shop"
    Then repository "shop" has 1 commits
    When I move "c/b.txt" to "c" in repository "shop"
    Then repository "shop" has 2 commits
    And the file "c" of repository "shop" is:
      """
      two
      """
"#,
    );
    assert_eq!(found, [""]);
}
