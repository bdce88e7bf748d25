//! `fleetlab test --watch`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use crate::project::{FILE_NAME, Project};
use crate::walk;

/// Looking is polled, since mounted and shared folders send no events.
const SHORTEST_PAUSE: Duration = Duration::from_millis(150);
/// In a large project, the pause is this many times as long as a look takes.
const IDLE_SHARE: u32 = 10;
const CLEAR_SCREEN: &str = "\x1b[2J\x1b[H";

/// When each file was last written, its size, and which file it is.
type Stamps = BTreeMap<PathBuf, (Option<SystemTime>, u64, u64)>;

/// Runs `run`, and again whenever a file changes in the projects of `selected`, until the process
/// is interrupted. `outputs` are the files that a run writes.
pub fn repeat(
    selected: &[String],
    outputs: &[&Path],
    run: impl Fn() -> anyhow::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    let look = || stamps(&roots(selected), outputs);
    let mut seen = look();
    loop {
        if io::stdout().is_terminal() {
            write!(io::stdout(), "{CLEAR_SCREEN}")?;
        }
        match run() {
            Err(error) if super::is_closed_pipe(&error) => return Err(error),
            Err(error) => eprintln!("error: {error:#}"),
            Ok(_) => {}
        }
        eprintln!("watching {} files; Ctrl-C ends it", seen.len());
        seen = next_change(&seen, look);
    }
}

/// Waits until the files differ from `seen` and have come to rest, as after a checkout.
fn next_change(seen: &Stamps, look: impl Fn() -> Stamps) -> Stamps {
    let mut last = None;
    loop {
        let started = Instant::now();
        let now = look();
        if now != *seen && last.as_ref() == Some(&now) {
            return now;
        }
        last = Some(now);
        std::thread::sleep(SHORTEST_PAUSE.max(started.elapsed() * IDLE_SHARE));
    }
}

/// The selected paths, their projects, and whatever those read from elsewhere.
fn roots(selected: &[String]) -> BTreeSet<PathBuf> {
    let without_line = |text: &String| match text.rsplit_once(':') {
        Some((path, _)) if !Path::new(text).exists() => PathBuf::from(path),
        _ => PathBuf::from(text),
    };
    let starts = selected.iter().map(without_line);
    let starts = starts.chain(selected.is_empty().then(|| ".".into()));
    let mut roots = BTreeSet::new();
    for start in starts.filter_map(|start| start.canonicalize().ok()) {
        match Project::find(&start) {
            Ok(project) => {
                let downstream = project.downstream.iter().flat_map(|each| &each.files);
                let named = project
                    .sources
                    .values()
                    .chain(&project.management)
                    .chain(downstream);
                let named = named
                    .map(|path| project.root.join(path))
                    .chain(project.features());
                roots.extend(named.filter_map(|path| path.canonicalize().ok()));
                roots.insert(project.root);
            }
            Err(_) => roots.extend(start.ancestors().map(|folder| folder.join(FILE_NAME))),
        }
        roots.insert(start);
    }
    roots
}

fn stamps(roots: &BTreeSet<PathBuf>, outputs: &[&Path]) -> Stamps {
    let identity = |file: &Metadata| (file.dev(), file.ino());
    let streams = ["/dev/stdout", "/dev/stderr"].map(Path::new);
    let outputs = outputs.iter().chain(&streams).flat_map(fs::metadata);
    let outputs: Vec<_> = outputs.map(|file| identity(&file)).collect();
    let files = roots.iter().flat_map(|root| walk::files(root));
    let stamps = files.filter_map(|path| {
        let file = fs::metadata(&path).ok()?;
        let stamp = (file.modified().ok(), file.len(), file.ino());
        (!outputs.contains(&identity(&file))).then_some((path, stamp))
    });
    stamps.collect()
}
