//! A commit together with its submodules, which is what Fleet deploys.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use bytes::Bytes;
use fleetlab_plan::path;
use fleetlab_plan::tree::{Entry, EntryKind, Tree};

use super::without_login;
use crate::sources::{Credentials, Error, Result, Sources};

const GITMODULES: &str = ".gitmodules";
/// At any depth. It also ends a repository that includes itself.
const MAX_SUBMODULES: usize = 200;

/// Trees by the folder at which each is mounted, the outermost at `""`.
struct Mounts(BTreeMap<String, Rc<dyn Tree>>);

struct Submodule {
    path: String,
    url: String,
    commit: String,
}

impl Sources {
    /// The files of a commit and of its submodules. One on another host gets no credentials.
    pub async fn checkout(
        &self,
        url: &str,
        credentials: &Credentials,
        commit: &str,
    ) -> Result<Rc<dyn Tree>> {
        let root = self.git.tree(url, credentials, commit).await?;
        let mut pending = submodules(&*root, "", url)?;
        if pending.is_empty() {
            return Ok(root);
        }
        let mut mounts = BTreeMap::from([(String::new(), root)]);
        while let Some(Submodule {
            path,
            url: own,
            commit,
        }) = pending.pop()
        {
            if mounts.len() > MAX_SUBMODULES {
                return Err(Error::Invalid(format!(
                    "the commit has over {MAX_SUBMODULES} submodules"
                )));
            }
            let credentials = if same_server(url, &own) {
                credentials.clone()
            } else {
                credentials.anonymous()
            };
            let tree = self.git.tree(&own, &credentials, &commit).await;
            let tree =
                tree.map_err(|error| Error::Unavailable(format!("submodule {path:?}: {error}")))?;
            pending.extend(submodules(&*tree, &path, &own)?);
            mounts.insert(path, tree);
        }
        Ok(Rc::new(Mounts(mounts)))
    }
}

/// The submodules of the repository at `url`, whose tree is mounted at `mount`.
fn submodules(tree: &dyn Tree, mount: &str, url: &str) -> Result<Vec<Submodule>> {
    let invalid = |error: &dyn std::fmt::Display| {
        Error::Invalid(format!("{}: {error}", path::join(mount, GITMODULES)))
    };
    let entries = tree
        .list("")
        .map_err(|error| Error::Invalid(error.to_string()))?;
    if !entries
        .iter()
        .any(|entry| entry.name == GITMODULES && entry.kind == EntryKind::File)
    {
        return Ok(Vec::new());
    }
    let text = tree.read(GITMODULES).map_err(|error| invalid(&error))?;
    let modules = gix::submodule::File::from_bytes(&text, None, &gix::config::File::default())
        .map_err(|error| invalid(&error))?;
    let mut found = BTreeMap::new();
    for name in modules.names() {
        let Ok(folder) = modules
            .path(name)
            .map(|folder| path::join("", &folder.to_string()))
        else {
            continue;
        };
        // An entry may outlive its submodule, and a working tree has the files in place.
        if tree
            .list(&folder)
            .is_err_and(|error| error.kind() == io::ErrorKind::Unsupported)
        {
            let stated = modules.config().string_by("submodule", Some(name), "url");
            let stated = stated
                .ok_or_else(|| invalid(&format_args!("submodule {name:?} has no url")))?
                .to_string();
            let url = absolute(url, &stated).ok_or_else(|| {
                invalid(&format_args!(
                    "{stated:?} does not resolve against {}",
                    without_login(url)
                ))
            })?;
            let commit =
                String::from_utf8_lossy(&tree.read(&folder).map_err(|error| invalid(&error))?)
                    .into_owned();
            found.insert(
                folder.clone(),
                Submodule {
                    path: path::join(mount, &folder),
                    url,
                    commit,
                },
            );
        }
    }
    Ok(found.into_values().collect())
}

/// As in git, `../other` is beside the repository at `base`.
fn absolute(base: &str, url: &str) -> Option<String> {
    if !url.starts_with("./") && !url.starts_with("../") {
        return Some(url.to_owned());
    }
    let mut base = gix::url::parse(base).ok()?;
    let old = base.path.to_string();
    let new = Some(path::join(&old, url)).filter(|new| !new.starts_with(".."))?;
    base.path = format!("{}{new}", if old.starts_with('/') { "/" } else { "" }).into();
    Some(base.to_bstring().to_string())
}

fn same_server(one: &str, other: &str) -> bool {
    let server = |url| {
        gix::url::parse(url)
            .ok()
            .map(|url| (url.port_or_default(), url.scheme, url.host))
    };
    server(one).is_some_and(|one| Some(one) == server(other))
}

impl Mounts {
    /// The innermost tree that holds a path, and the path within it.
    fn locate<'a>(&self, path: &'a str) -> (&dyn Tree, &'a str) {
        let mut folder = path;
        loop {
            match self.0.get(folder) {
                Some(tree) => return (&**tree, path[folder.len()..].trim_start_matches('/')),
                None => folder = path::split(folder).0,
            }
        }
    }
}

impl Tree for Mounts {
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let (tree, folder) = self.locate(folder);
        tree.list(folder)
    }

    fn read(&self, path: &str) -> io::Result<Bytes> {
        let (tree, path) = self.locate(path);
        tree.read(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_url_is_resolved_as_git_resolves_it() {
        for (base, url, expected) in [
            (
                "https://a.test/team/shop.git",
                "../lib.git",
                Some("https://a.test/team/lib.git"),
            ),
            (
                "https://a.test/team/shop/",
                "./lib",
                Some("https://a.test/team/shop/lib"),
            ),
            (
                "git@a.test:team/shop.git",
                "../../other/lib",
                Some("git@a.test:other/lib"),
            ),
            ("https://a.test/shop", "../../b.test/lib", None),
        ] {
            assert_eq!(absolute(base, url).as_deref(), expected);
        }
    }
}
