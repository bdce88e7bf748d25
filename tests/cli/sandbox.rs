//! A project in a temporary folder, in which the program runs with no other program on PATH.

use std::fs;
use std::path::Path;
use std::process::{Child, Command};

use fleetlab::runner::{Selection, Suite};
use fleetlab::steps::Steps;
use tempfile::TempDir;

/// Two clusters, and a repository with a ConfigMap for the namespace `shop`. It takes 17 lines.
pub const SHOP: &str = r#"Feature: Shop
  Background:
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |
    And repository "shop" has the file "page.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: page}
      data: {title: Café}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      """
"#;

pub struct Sandbox(TempDir);

/// What the program did.
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// An empty folder, whose name has a space.
    pub fn new() -> Self {
        Self(TempDir::with_prefix("my project ").unwrap())
    }

    /// A project with no quirks, and this as `features/a.feature`.
    pub fn with_feature(feature: impl AsRef<[u8]>) -> Self {
        Self::new()
            .file("fleetlab.yaml", "as: fleetlab\n")
            .file("features/a.feature", feature)
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn replace(self, path: &str, old: &str, new: &str) -> Self {
        let text = self.read(path);
        assert!(text.contains(old), "`{old}` is not in {path}");
        self.file(path, text.replace(old, new))
    }

    pub fn remove(self, folder: &str) -> Self {
        fs::remove_dir_all(self.path().join(folder)).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path().join(path)).unwrap()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fleetlab"));
        command
            .args(args)
            .current_dir(self.path())
            .env_clear()
            .env("PATH", self.path())
            .env("HOME", self.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        let output = self.command(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let run = Run {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert!(!run.all().contains("panicked"), "{}", run.all());
        run
    }
}

impl Run {
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Asserts the exit status, and that each part was printed.
    #[track_caller]
    pub fn expect(&self, code: i32, parts: &[&str]) -> &Self {
        let all = self.all();
        assert_eq!(self.code, code, "{all}");
        for part in parts {
            assert!(all.contains(part), "`{part}` is not in:\n{all}");
        }
        self
    }

    /// Asserts that no part was printed.
    #[track_caller]
    pub fn lacks(&self, parts: &[&str]) -> &Self {
        let all = self.all();
        for part in parts {
            assert!(!all.contains(part), "`{part}` is in:\n{all}");
        }
        self
    }

    pub fn last_line(&self) -> &str {
        self.stdout.lines().last().unwrap_or_default()
    }
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The scenarios in a folder, to be run in this process.
#[track_caller]
pub fn suite<'a>(folder: &Path, steps: &'a Steps) -> Suite<'a> {
    let selection = Selection {
        paths: vec![folder.display().to_string()],
        ..Selection::default()
    };
    let suite = Suite::load(&selection, steps).unwrap();
    assert_eq!(suite.mistakes, [].into());
    suite
}
