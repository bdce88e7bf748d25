//! `--seeds`, `--chaos`, `--sweep` and `--generate`.

use crate::sandbox::{Run, SHOP, Sandbox};

/// A check that any interrupted install fails, and that no rule relaxes.
const FRAGILE: &str = r#"  Scenario: Installed at the first try
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", BundleDeployment "shop" has:
      """
      status: {release: "shop/shop:1"}
      """
"#;

const STURDY: &str = r#"  Scenario: Installed
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "shop/page" exists
    And on cluster "dev", release "shop/shop" is at revision 1
"#;

fn shop(scenario: &str) -> Sandbox {
    Sandbox::with_feature([SHOP, scenario].concat())
}

/// All but the line with the wall time.
fn timeless(run: &Run) -> Vec<&str> {
    let lines = run.stdout.lines();
    lines.filter(|line| !line.contains(", on sim, ")).collect()
}

fn journal(run: &Run) -> Vec<&str> {
    let is_write = |line: &&str| line.starts_with("      ") && line.as_bytes()[6].is_ascii_digit();
    run.stdout.lines().filter(is_write).collect()
}

#[test]
fn a_failure_is_shrunk_and_replays_by_its_command_and_by_its_steps() {
    let sandbox = shop(FRAGILE);
    let found = sandbox.run(&["test", "--chaos", "--seeds", "200", "--journal"]);
    found.expect(1, &[r#"found "shop/shop:2""#, "It takes 1 of the"]);

    let (_, command) = found.stdout.split_once("rerun: fleetlab ").unwrap();
    let mut command: Vec<_> = command.lines().next().unwrap().split(' ').collect();
    command.push("--journal");
    let replayed = sandbox.run(&command);
    assert_eq!(journal(replayed.expect(1, &["--faults"])), journal(&found));

    let mut lines = found.stdout.lines();
    let step = lines.find(|line| line.contains("And right away,")).unwrap();
    assert!(found.stdout.contains("# after line 19: When I deploy"));
    let pasted = shop(&FRAGILE.replace("    Then", &format!("{step}\n    Then")));
    let seed = command.iter().skip_while(|word| **word != "--seed").nth(1);
    let pasted = pasted.run(&["test", "--journal", "--seed", seed.unwrap()]);
    assert_eq!(journal(pasted.expect(1, &["shop/shop:2"])), journal(&found));
}

#[test]
fn a_hunt_finds_the_same_with_any_number_of_jobs() {
    let sandbox = shop(FRAGILE);
    let hunt = |jobs| sandbox.run(&["test", "--chaos", "--seeds", "200", "--jobs", jobs]);
    assert_eq!(timeless(hunt("1").expect(1, &[])), timeless(&hunt("4")));
}

#[test]
fn a_sweep_fails_each_write_and_kills_its_writer() {
    let run = shop(FRAGILE).run(&["test", "--sweep"]);
    run.expect(1, &["It takes this fault", "--sweep --faults"]);
    let run = shop(STURDY).run(&["test", "--sweep"]);
    let (summary, _) = run.expect(0, &[]).stdout.split_once(" runs, in").unwrap();
    let runs: usize = summary.rsplit(' ').next().unwrap().parse().unwrap();
    assert!(runs > 50 && runs % 2 == 1, "{runs}");
}

#[test]
fn seeds_give_other_orders_of_events() {
    let sandbox = shop(&STURDY.replace(r#"to cluster "dev""#, "to every cluster"));
    let order = |seed| {
        let run = sandbox.run(&["test", "--journal", "--seed", seed]);
        let untimed = |line: &&str| line.trim().split(' ').skip(1).take(7).collect::<String>();
        journal(&run).iter().map(untimed).collect::<Vec<_>>()
    };
    assert_ne!(order("1"), order("3"));
    let run = sandbox.run(&["test", "--seeds", "3", "--seed", "5"]);
    run.expect(0, &["with seeds 5 to 7, 4 runs"]);
}

#[test]
fn a_run_must_end_as_the_clean_one() {
    let sandbox = shop(
        r#"  Scenario: The revision is deployed
    Given repository "shop" has the file "Chart.yaml":
      """
      apiVersion: v2
      name: shop
      version: 1.0.0
      """
    And repository "shop" has the file "templates/page.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: page}
      data: {revision: "{{ .Release.Revision }}"}
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is Ready
"#,
    );
    let run = sandbox.run(&["test", "--sweep"]);
    run.expect(1, &["ends otherwise than in the clean run", r#""1" → "2""#]);
}

#[test]
fn generated_scenarios_pass_and_notice_a_controller_with_a_fault() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&["test", "--generate", "12"]);
    run.expect(0, &["12 passed, 0 failed, 0 skipped"]);
    let run = sandbox.run(&["test", "--generate", "3", "--quirk", "values-not-templated"]);
    run.expect(
        1,
        &["Feature: Generated", "rerun: fleetlab test --generate 1"],
    );
}

#[test]
fn flags_that_cannot_hunt_are_refused() {
    let sandbox = shop(STURDY);
    let conflict = "cannot be used with";
    let cases: [(&[&str], &str); 7] = [
        (&["--seeds", "0"], "invalid value '0'"),
        (&["--chaos", "--sweep"], conflict),
        (&["--faults", "1"], "required arguments were not provided"),
        (&["--chaos", "--on", "local"], "are for the simulator"),
        (&["--chaos", "--prove-quirks"], conflict),
        (&["--generate", "1", "features"], conflict),
        (&["--generate", "1", "--junit", "out.xml"], conflict),
    ];
    for (flags, reason) in cases {
        sandbox
            .run(&[&["test"], flags].concat())
            .expect(2, &[reason]);
    }
}
