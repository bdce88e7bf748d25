//! The folder of `render --out`. It lists what it wrote, and touches nothing else.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use fleetlab_plan::names::is_subdomain;
use sha2::{Digest, Sha256};

/// A line for each file written: its hash, a blank and its path. Later lines count over earlier ones.
const LIST: &str = ".fleetlab-render";

pub struct Folder {
    root: PathBuf,
    list: fs::File,
    /// The hashes of what earlier runs wrote, by path.
    earlier: BTreeMap<String, String>,
    written: BTreeMap<String, String>,
}

impl Folder {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let path = root.join(LIST);
        fs::create_dir_all(root).with_context(|| format!("cannot make {}", root.display()))?;
        if path.is_symlink() {
            bail!("{} is a link", path.display());
        }
        let text = fs::read_to_string(&path).unwrap_or_default();
        let entries = text
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(_, file)| file.split('/').all(is_subdomain));
        Ok(Self {
            earlier: entries
                .map(|(hash, file)| (file.to_owned(), hash.to_owned()))
                .collect(),
            list: OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)
                .with_context(|| format!("cannot write {}", path.display()))?,
            written: BTreeMap::new(),
            root: root.to_owned(),
        })
    }

    pub fn write(&mut self, file: &str, text: &str) -> anyhow::Result<()> {
        let (path, hash) = (self.root.join(file), hash(text.as_bytes()));
        let current = self.current(file);
        if self.crosses_link(file)
            || current.is_some()
                && current.as_ref() != self.earlier.get(file)
                && current.as_ref() != Some(&hash)
        {
            bail!(
                "{} was not written by `render`, or has been changed since; move it, or choose another folder",
                path.display()
            );
        }
        if current.as_ref() != Some(&hash) {
            let written = fs::create_dir_all(path.parent().unwrap_or(&self.root))
                .and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
            // At once, so that a run that is cut short leaves nothing that looks foreign.
            self.list.write_all(format!("{hash} {file}\n").as_bytes())?;
        }
        self.written.insert(file.to_owned(), hash);
        Ok(())
    }

    /// After a run over the whole fleet, removes what only earlier runs wrote, unless it was edited.
    pub fn close(mut self, is_whole: bool) -> anyhow::Result<()> {
        for (file, hash) in std::mem::take(&mut self.earlier) {
            if !is_whole {
                self.written.entry(file).or_insert(hash);
            } else if !self.written.contains_key(&file)
                && !self.crosses_link(&file)
                && self.current(&file) == Some(hash)
            {
                let path = self.root.join(&file);
                fs::remove_file(&path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
                // Only an empty folder goes.
                let _ = path
                    .ancestors()
                    .skip(1)
                    .take(file.matches('/').count())
                    .try_for_each(fs::remove_dir);
            }
        }
        let lines: String = self
            .written
            .iter()
            .map(|(file, hash)| format!("{hash} {file}\n"))
            .collect();
        Ok(fs::write(self.root.join(LIST), lines)?)
    }

    fn current(&self, file: &str) -> Option<String> {
        fs::read(self.root.join(file))
            .ok()
            .map(|content| hash(&content))
    }

    fn crosses_link(&self, file: &str) -> bool {
        self.root
            .join(file)
            .ancestors()
            .take(file.split('/').count())
            .any(Path::is_symlink)
    }
}

fn hash(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..12])
}
