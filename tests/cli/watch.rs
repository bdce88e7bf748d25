//! `--watch`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use crate::sandbox::{Running, Sandbox};

/// Only a broken watch waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn a_change_to_a_fixture_or_a_feature_starts_another_run() {
    let namespace =
        |name| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}");
    let sandbox = Sandbox::with_feature(
        "Feature: f\nScenario: s\nWhen I apply the file \"n.yaml\"\nThen Namespace \"shop\" exists\n",
    )
    .file("n.yaml", namespace("shop"));
    let mut command = sandbox.command(&["test", "--watch", "--junit", "report.xml"]);
    let mut running = Running::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
    let lines = BufReader::new(running.0.stdout.take().unwrap()).lines();
    let (sender, counts) = mpsc::channel();
    std::thread::spawn(move || {
        let mut counts = lines
            .map_while(Result::ok)
            .filter(|line| line.ends_with("skipped"));
        counts.try_for_each(|line| sender.send(line))
    });
    let next = || counts.recv_timeout(PATIENCE).unwrap();

    assert_eq!(next(), "1 passed, 0 failed, 0 skipped");
    let sandbox = sandbox.file("n.yaml", namespace("store"));
    assert_eq!(next(), "0 passed, 1 failed, 0 skipped");
    let _sandbox = sandbox.file(
        "features/b.feature",
        "Feature: g\nScenario: t\nThen pigs fly\n",
    );
    assert_eq!(next(), "0 passed, 1 failed, 1 skipped");
}
