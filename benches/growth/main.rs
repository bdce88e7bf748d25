//! Times every command on repositories that grow in one way each: small, usual and ten times usual.
//!
//! It fails if ten times the input takes much more than ten times as long. The times are CPU time
//! from `/proc`, so this needs Linux; it also needs git, and kubectl for `up`. An argument chooses
//! the shapes whose name has it.

mod shapes;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};

use shapes::{SHAPES, Shape};

/// Logarithms and caches may add a little to the factor of ten.
const MOST_GROWTH: u64 = 20;
/// Linux counts CPU time in hundredths of a second, which says little of short runs.
const MILLISECONDS_A_TICK: u64 = 10;

const COMMANDS: [&str; 20] = [
    "render --offline",
    "render --offline --format yaml",
    "render --offline --format json",
    "render --offline --out ../out",
    "check --offline",
    "check --offline --format json",
    "check --offline --format github",
    "check --offline --format sarif --base main",
    "diff --offline --base main",
    "diff --offline --base main --format markdown",
    "diff --offline --base main --format json",
    "diff --offline --base main --format html",
    "explain --offline edge-0 apps-app-0",
    "rollout --offline apps-app-0",
    "fetch",
    "helm template app-0",
    "kustomize build app-0/files",
    "test",
    "test --journal --html ../a.html --junit ../a.xml --json ../a.json --coverage ../a.lcov",
    "up --kubeconfig ../kubeconfig",
];

fn main() -> anyhow::Result<()> {
    let wanted = std::env::args().skip(1).find(|it| it != "--bench");
    let mut faults = Vec::new();
    for shape in &SHAPES {
        if wanted.as_ref().is_none_or(|it| shape.name.contains(it)) {
            faults.extend(measure(shape)?);
        }
    }
    ensure!(
        faults.is_empty(),
        "these fail, or grow faster than their input:\n{}",
        faults.join("\n")
    );
    Ok(())
}

/// Prints a table, and returns what fails or grows too steeply.
fn measure(shape: &Shape) -> anyhow::Result<Vec<String>> {
    let sizes = [1, shape.usual, 10 * shape.usual];
    let folder = tempfile::tempdir()?;
    let roots = sizes.map(|size| folder.path().join(format!("{size}/apps")));
    for (root, size) in roots.iter().zip(sizes) {
        shapes::write(root, shape, size)?;
    }
    let [small, usual, large] = sizes;
    println!(
        "\n{small:>8} {usual:>8} {large:>8}  {}: CPU time in ms",
        shape.name
    );
    let mut faults = Vec::new();
    for command in COMMANDS {
        let [small, usual, large] = roots.each_ref().map(|root| cpu_time(root, command));
        let (small, usual, large) = match (small, usual, large) {
            (Ok(small), Ok(usual), Ok(large)) => (small, usual, large),
            (Err(error), ..) | (_, Err(error), _) | (.., Err(error)) => {
                println!("{error:#}");
                faults.push(format!("{}: {command}", shape.name));
                continue;
            }
        };
        println!("{small:>8} {usual:>8} {large:>8}  {command}");
        if large > MOST_GROWTH * (usual + MILLISECONDS_A_TICK) {
            faults.push(format!("{}: {command}", shape.name));
        }
    }
    Ok(faults)
}

fn cpu_time(root: &Path, arguments: &str) -> anyhow::Result<u64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetlab"));
    command.args(arguments.split(' ')).current_dir(root);
    command.env("FLEETLAB_CACHE", root.join("../cache"));
    if arguments.starts_with("up") {
        return serve(command, &root.join("../kubeconfig"));
    }
    let before = children_time()?;
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "fleetlab {arguments} failed in {}:\n{:.2000}{:.2000}",
        root.display(),
        String::from_utf8_lossy(&output.stderr),
        String::from_utf8_lossy(&output.stdout)
    );
    Ok(children_time()? - before)
}

/// The time of `up` itself, from its start until it has answered kubectl.
fn serve(mut command: Command, kubeconfig: &Path) -> anyhow::Result<u64> {
    let mut server = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    while !kubeconfig.exists() {
        ensure!(server.try_wait()?.is_none(), "fleetlab up has ended");
        std::thread::sleep(Duration::from_millis(10));
    }
    let asked = [
        "get bundledeployments,bundles,gitrepos,clusters -A",
        "--context edge-0 get configmaps,deployments,pods -A -o yaml",
    ]
    .into_iter()
    .try_for_each(|question| {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .args(question.split(' '))
            .env("KUBECONFIG", kubeconfig);
        kubectl
            .arg("--cache-dir")
            .arg(kubeconfig.with_extension("cache"));
        let output = kubectl.output().context("this needs kubectl")?;
        ensure!(output.status.success(), "kubectl {question} failed");
        Ok(())
    });
    let before = children_time()?;
    server.kill()?;
    server.wait()?;
    asked.and(Ok(children_time()? - before))
}

/// The milliseconds of CPU time that this process's children have used and been reaped with.
fn children_time() -> anyhow::Result<u64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat
        .rsplit_once(')')
        .unwrap_or_default()
        .1
        .split_whitespace();
    let ticks = fields.skip(13).take(2).map(str::parse::<u64>);
    Ok(ticks.sum::<Result<u64, _>>()? * MILLISECONDS_A_TICK)
}
