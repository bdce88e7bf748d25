//! The folder in which fetched things are kept.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use fleetlab_render::helm;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Mode;
use crate::sources::{Credentials, Error, Result, without_login};

pub(super) struct Cache {
    pub folder: PathBuf,
    pub mode: Mode,
}

impl Cache {
    /// The answer to a question whose answer may change: asked anew unless offline.
    pub fn answer<T: Serialize + DeserializeOwned>(
        &self,
        question: &str,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let path = self.folder.join("answers").join(name(question.as_bytes()));
        match self.mode {
            Mode::Controller => ask(),
            Mode::Online => {
                let answer = ask()?;
                store(&path, &serde_json::to_vec(&answer).map_err(Error::storage)?)?;
                Ok(answer)
            }
            Mode::Offline => {
                let kept = fs::read(path).map_err(|_| not_cached(question))?;
                serde_json::from_slice(&kept).map_err(Error::storage)
            }
        }
    }

    /// The archive at a URL, which for one user is taken never to change.
    pub fn archive(&self, url: &str, fetch: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        if self.mode == Mode::Controller {
            return fetch();
        }
        let url = without_login(url);
        let path = self.folder.join("charts").join(name(url.as_bytes()));
        if let Ok(kept) = fs::read(&path) {
            return Ok(kept.into());
        }
        self.check_online(&url)?;
        let archive = fetch()?;
        // A download can be cut short, or be some proxy's page, with no sign of it in HTTP.
        if helm::unpack(&archive).is_ok() {
            store(&path, &archive)?;
        }
        Ok(archive)
    }

    /// The file at a URL, which may change: fetched anew unless offline.
    pub fn file(&self, url: &str, fetch: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        let url = without_login(url);
        let path = self.folder.join("files").join(name(url.as_bytes()));
        match self.mode {
            Mode::Controller => fetch(),
            Mode::Online => fetch().and_then(|file| store(&path, &file).map(|()| file)),
            Mode::Offline => Ok(fs::read(path).map_err(|_| not_cached(&url))?.into()),
        }
    }

    /// The folder for a repository's commits.
    pub fn commits(&self, url: &str, credentials: &Credentials) -> PathBuf {
        let key = match self.mode {
            Mode::Controller => name(&[url.as_bytes(), &credentials.fingerprint()].concat()),
            Mode::Online | Mode::Offline => name(without_login(url).as_bytes()),
        };
        self.folder.join("git").join(key)
    }

    pub fn check_online(&self, wanted: &str) -> Result<()> {
        if self.mode == Mode::Offline {
            return Err(not_cached(wanted));
        }
        Ok(())
    }
}

fn name(key: &[u8]) -> String {
    hex::encode(&Sha256::digest(key)[..20])
}

/// Another process reads the whole file or none of it.
fn store(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| Error::storage(format_args!("{}: {error}", path.display())))
}

fn not_cached(wanted: &str) -> Error {
    Error::Unavailable(format!("offline, and the cache lacks {wanted}"))
}
