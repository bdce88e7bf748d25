//! Times the previews on a fleet of 1,000 clusters and 50 charts, whose values differ per cluster.
//!
//! It needs git and helm. If `FLEET_BIN` names a folder with Fleet's own `fleet`, a sample of the
//! deployments also goes through that, and must come out the same.

mod pipeline;
mod repository;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::Value;

use repository::{CHARTS, CLUSTERS};

const RUNS: usize = 3;
const DEPLOYMENTS: u32 = (CLUSTERS * CHARTS) as u32;

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let root = &folder.path().join("apps");
    repository::write(root)?;
    println!("{CHARTS} charts on {CLUSTERS} clusters");
    let ours = time(root, "render --format json")?;
    println!("{:<28} {:.0?}", "  a deployment", ours / DEPLOYMENTS);
    match std::env::var_os("FLEET_BIN").map(PathBuf::from) {
        Some(programs) => beside_fleet(&programs.join("fleet"), root, ours)?,
        None => println!("FLEET_BIN is not set, so nothing is compared with Fleet"),
    }
    time(root, "check")?;
    repository::bump_an_image(root)?;
    time(root, "diff --base main")?;
    Ok(())
}

fn beside_fleet(program: &Path, root: &Path, ours: Duration) -> anyhow::Result<()> {
    let sample = pipeline::sample(program, root)?;
    for (bundle, expected) in &sample.objects {
        let rendered = rendered(root, bundle)?;
        for (cluster, objects) in expected {
            ensure!(
                rendered.get(cluster) == Some(objects),
                "{bundle} on {cluster}: Fleet gives {objects:#?}, and fleetlab {:#?}",
                rendered.get(cluster)
            );
        }
    }
    let theirs = sample.apply + sample.target * CHARTS as u32 + sample.deploy * DEPLOYMENTS;
    let compared: usize = sample.objects.values().map(BTreeMap::len).sum();
    println!("Fleet, from a sample of {compared} deployments with the same objects:");
    println!("{:<28} {:.2?}", "  apply", sample.apply);
    println!("{:<28} {:.2?}", "  target, a bundle", sample.target);
    println!("{:<28} {:.1?}", "  deploy, a deployment", sample.deploy);
    let ratio = theirs.div_duration_f64(ours);
    println!("{:<28} {theirs:.0?}, {ratio:.0} times as long", "  in all");
    Ok(())
}

/// A bundle's objects, by cluster.
fn rendered(root: &Path, bundle: &str) -> anyhow::Result<BTreeMap<String, Vec<Value>>> {
    let output = preview(root, &format!("render --format json --bundle {bundle}")).output()?;
    let output: Value = serde_json::from_slice(&output.stdout)?;
    let deployments = output["deployments"].as_array().context("no deployments")?;
    let by_cluster = deployments.iter().filter_map(|deployment| {
        let (_, cluster) = deployment["cluster"].as_str()?.split_once('/')?;
        let objects = deployment["objects"].as_array()?.clone();
        Some((cluster.to_owned(), pipeline::sorted(objects)))
    });
    Ok(by_cluster.collect())
}

fn preview(root: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetlab"));
    command.args(arguments.split(' ')).current_dir(root);
    command.args(["--offline", "--strict"]);
    command
}

/// Prints and returns the median time of a command.
fn time(root: &Path, arguments: &str) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let status = preview(root, arguments).stdout(Stdio::null()).status()?;
        times.push(start.elapsed());
        ensure!(status.success(), "fleetlab {arguments} failed");
    }
    times.sort();
    println!("{arguments:<28} {:.2?}", times[RUNS / 2]);
    Ok(times[RUNS / 2])
}
