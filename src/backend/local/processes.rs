//! The child processes of one scenario, which end when it does.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, bail};

const LINES_OF_LAST_WORDS: usize = 5;

/// Processes by name, each with a log in one folder.
pub(super) struct Processes {
    folder: PathBuf,
    running: BTreeMap<String, Child>,
}

impl Processes {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            running: BTreeMap::new(),
        }
    }

    /// A command that sees nothing of the user's environment, kubeconfig or home.
    pub fn command(&self, program: &Path) -> Command {
        isolated(program, &self.folder)
    }

    /// Starts a process, killing any other of that name first.
    pub fn start(&mut self, name: &str, command: &mut Command) -> anyhow::Result<()> {
        if let Some(old) = self.running.remove(name) {
            kill(old);
        }
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log_file(name))?;
        let child = command.stdout(log.try_clone()?).stderr(log).spawn();
        let child =
            child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        self.running.insert(name.to_owned(), child);
        Ok(())
    }

    /// Forgets a process if it has ended, and says whether it is running.
    pub fn reap(&mut self, name: &str) -> bool {
        self.running
            .retain(|each, child| each != name || matches!(child.try_wait(), Ok(None)));
        self.running.contains_key(name)
    }

    /// Fails, with its last words, if a process has ended.
    pub fn check(&mut self) -> anyhow::Result<()> {
        let ended = self
            .running
            .iter_mut()
            .find_map(|(name, child)| Some((name.clone(), child.try_wait().ok()??)));
        let Some((name, status)) = ended else {
            return Ok(());
        };
        let log = self.log(&name);
        let lines: Vec<_> = log.lines().collect();
        bail!(
            "{name} has ended ({status}):\n{}",
            lines[lines.len().saturating_sub(LINES_OF_LAST_WORDS)..].join("\n")
        )
    }

    /// What each process has logged.
    pub fn logs(&self) -> impl Iterator<Item = (String, String)> {
        self.running
            .keys()
            .map(|name| (name.clone(), self.log(name)))
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.log_file(name)).unwrap_or_default()).into_owned()
    }

    fn log_file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }

    /// Kills them all.
    pub fn end(&mut self) {
        std::mem::take(&mut self.running)
            .into_values()
            .for_each(kill);
    }

    /// Lets the processes run on, and returns their ids.
    pub fn release(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.running)
            .values()
            .map(Child::id)
            .collect()
    }
}

/// A command that runs in `folder`, which is also its home, with no other environment.
pub(super) fn isolated(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    // With no PATH at all, a default one would be searched.
    command
        .env_clear()
        .env("HOME", folder)
        .env("TMPDIR", folder)
        .env("PATH", folder.join("no-programs"));
    // Dozens of these run at once, and spare threads of Go's only spin.
    command.env("GOMAXPROCS", "1");
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// All state is thrown away, so there is nothing to shut down in order.
fn kill(mut child: Child) {
    if child.kill().is_ok() {
        let _ = child.wait();
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.end();
    }
}
