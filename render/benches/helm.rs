//! Renders loaded charts again, side by side with `helm template`, which must be on PATH.
//!
//! `cargo bench -p fleetlab-render --bench helm -- [CHART_FOLDER]...`
//!
//! Without folders it takes the chart of `helm create`. A render parses only the documents that
//! differ from the last one's, so other values cost between the two figures that this prints: with
//! every document the same, and with another release name, which changes nearly all of them.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use fleetlab_render::helm::{Capabilities, Chart, Inputs, Release};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn helm(arguments: &[&str], path: &Path, folder: &Path) -> Result<()> {
    let output = Command::new("helm")
        .args(arguments)
        .arg(path)
        .current_dir(folder)
        .output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().into())
    }
}

/// The least time of several runs, in milliseconds.
fn fastest(runs: usize, mut run: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    (0..runs).try_fold(f64::MAX, |least, number| {
        let start = Instant::now();
        run(number)?;
        Ok(least.min(start.elapsed().as_secs_f64() * 1e3))
    })
}

/// Helm's time, ours with the same documents, and ours with new ones.
fn measure(path: &Path) -> Result<[f64; 3]> {
    let scratch = tempfile::tempdir()?;
    let theirs = fastest(5, |_| helm(&["template", "rel"], path, scratch.path()))?;
    helm(&["package"], path, scratch.path())?;
    let archive = scratch
        .path()
        .read_dir()?
        .next()
        .ok_or("helm made no archive")??
        .path();
    let chart = Chart::from_archive(&std::fs::read(archive)?)?;
    let (values, capabilities) = (serde_json::Value::Null, Capabilities::default());
    let render = |name: &str| -> Result<()> {
        std::hint::black_box(chart.render(&Inputs::new(
            &Release::install(name, "default"),
            &values,
            &capabilities,
        ))?);
        Ok(())
    };
    Ok([
        theirs,
        fastest(30, |_| render("rel"))?,
        fastest(30, |number| render(&format!("rel{number}")))?,
    ])
}

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let given = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with("--"));
    let mut charts: Vec<PathBuf> = given
        .map(std::path::absolute)
        .collect::<std::io::Result<_>>()?;
    if charts.is_empty() {
        charts.push(scratch.path().join("starter"));
        helm(&["create"], &charts[0], scratch.path())?;
    }
    println!(
        "{:30}{:>11}{:>21}{:>21}",
        "chart", "helm", "same documents", "new documents"
    );
    let mut ratios = Vec::new();
    for path in &charts {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match measure(path) {
            Ok([theirs, same, new]) => {
                let (same_ratio, new_ratio) = (theirs / same, theirs / new);
                println!(
                    "{name:30}{theirs:8.1} ms{same:11.3} ms{same_ratio:6.0}x{new:11.3} ms{new_ratio:6.0}x"
                );
                ratios.push([same_ratio, new_ratio]);
            }
            Err(error) => println!(
                "{name:30}skipped: {}",
                error.to_string().lines().next().unwrap_or_default()
            ),
        }
    }
    if ratios.is_empty() {
        return Err("no chart could be measured".into());
    }
    let mean = |column: usize| {
        (ratios.iter().map(|row| row[column].ln()).sum::<f64>() / ratios.len() as f64).exp()
    };
    println!("{:55}{:6.0}x{:20.0}x", "geometric mean", mean(0), mean(1));
    Ok(())
}
