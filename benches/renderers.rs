//! Times the renderers beside real helm and kustomize, which must be on PATH.
//!
//! `cargo bench --bench renderers -- [FOLDER]...`
//!
//! A folder is a chart or a kustomization. Without any, it takes the chart of `helm create` and an
//! overlay on that chart's output.
//!
//! A loaded chart parses only the documents that differ from its last render's, so other values cost
//! between the two figures for it: with every document the same, and with another release name,
//! which changes nearly all of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use fleetlab_render::helm::{Capabilities, Chart, Inputs, Release};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FLEETLAB: &str = env!("CARGO_BIN_EXE_fleetlab");
const PROCESS_RUNS: usize = 5;
const RENDERS: usize = 21;
const COLUMNS: [&str; 3] = ["whole process", "same documents", "new documents"];

const OVERLAY: &str = "\
resources: [base.yaml]
namespace: shop
namePrefix: prod-
labels: [{pairs: {env: prod}, includeSelectors: true}]
images: [{name: nginx, newTag: stable}]
configMapGenerator: [{name: settings, literals: [mode=fast]}]
patches:
  - target: {kind: Deployment}
    patch: '[{\"op\": \"replace\", \"path\": \"/spec/replicas\", \"value\": 3}]'
";

/// The real tool's milliseconds, and ours for as many of [`COLUMNS`] as apply.
struct Times {
    real: f64,
    ours: Vec<f64>,
}

/// Runs a command line with a path at its end, and returns what it printed.
fn run(line: &[&str], path: &Path) -> anyhow::Result<Vec<u8>> {
    let output = Command::new(line[0]).args(&line[1..]).arg(path).output();
    let output = output.with_context(|| format!("cannot run {}", line[0]))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.trim());
    Ok(output.stdout)
}

/// The median of several runs, in milliseconds.
fn median<T>(runs: usize, work: impl Fn(usize) -> anyhow::Result<T>) -> anyhow::Result<f64> {
    let time = |number| {
        let start = Instant::now();
        drop(std::hint::black_box(work(number)?));
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    let mut times = (0..runs).map(time).collect::<anyhow::Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

fn time_processes(line: &[&str], folder: &Path) -> anyhow::Result<Times> {
    let ours = [&[FLEETLAB], line].concat();
    Ok(Times {
        real: median(PROCESS_RUNS, |_| run(line, folder))?,
        ours: vec![median(PROCESS_RUNS, |_| run(&ours, folder))?],
    })
}

fn time_kustomization(folder: &Path) -> anyhow::Result<Times> {
    time_processes(&["kustomize", "build"], folder)
}

fn time_chart(folder: &Path) -> anyhow::Result<Times> {
    let mut times = time_processes(&["helm", "template", "rel"], folder)?;
    let scratch = tempfile::tempdir()?;
    let destination = scratch.path().to_string_lossy();
    run(&["helm", "package", "-d", &destination], folder)?;
    let archive = scratch.path().read_dir()?.next();
    let chart = Chart::from_archive(&fs::read(archive.context("no archive")??.path())?)?;
    let (values, capabilities) = (serde_json::Value::Null, Capabilities::default());
    let render = |name: &str| {
        let release = Release::install(name, "default");
        Ok(chart.render(&Inputs::new(&release, &values, &capabilities))?)
    };
    times.ours.push(median(RENDERS, |_| render("rel"))?);
    let renamed = median(RENDERS, |number| render(&format!("rel{number}")))?;
    times.ours.push(renamed);
    Ok(times)
}

/// Prints a row for each folder, then the geometric mean and the worst of each column's ratios.
fn compare(
    tool: &str,
    folders: &[PathBuf],
    time: fn(&Path) -> anyhow::Result<Times>,
) -> anyhow::Result<()> {
    let mut ratios = Vec::<Vec<f64>>::new();
    for folder in folders {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let Times { real, ours } = time(folder).with_context(|| name.to_string())?;
        if ratios.is_empty() {
            let titles = COLUMNS[..ours.len()]
                .iter()
                .map(|title| format!("{title:>21}"));
            println!("{tool:>41}{}", titles.collect::<String>());
            ratios.resize(ours.len(), Vec::new());
        }
        print!("{name:30}{real:8.1} ms");
        for (time, column) in ours.into_iter().zip(&mut ratios) {
            print!("{time:10.3} ms{:7.1}x", real / time);
            column.push(real / time);
        }
        println!();
    }
    if folders.len() > 1 {
        let row = |title: &str, sum_up: fn(&[f64]) -> f64| {
            let cells = ratios
                .iter()
                .map(|column| format!("{:20.1}x", sum_up(column)));
            println!("{title:41}{}", cells.collect::<String>());
        };
        row("geometric mean", |all| {
            (all.iter().map(|ratio| ratio.ln()).sum::<f64>() / all.len() as f64).exp()
        });
        row("worst", |all| all.iter().copied().fold(f64::MAX, f64::min));
    }
    Ok(())
}

fn write_samples(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (chart, overlay) = (folder.join("starter"), folder.join("overlay"));
    run(&["helm", "create"], &chart)?;
    fs::create_dir(&overlay)?;
    fs::write(
        overlay.join("base.yaml"),
        run(&["helm", "template"], &chart)?,
    )?;
    fs::write(overlay.join("kustomization.yaml"), OVERLAY)?;
    Ok(vec![chart, overlay])
}

fn main() -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let given = std::env::args().skip(1);
    let mut folders: Vec<_> = given
        .filter(|argument| !argument.starts_with("--"))
        .map(PathBuf::from)
        .collect();
    if folders.is_empty() {
        folders = write_samples(scratch.path())?;
    }
    let (charts, kustomizations): (Vec<_>, Vec<_>) = folders
        .into_iter()
        .partition(|folder| folder.join("Chart.yaml").exists());
    compare("helm", &charts, time_chart)?;
    compare("kustomize", &kustomizations, time_kustomization)
}
