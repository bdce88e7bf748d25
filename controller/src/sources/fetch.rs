//! The files of a chart that a `fleet.yaml` names: in a repository, at a URL or in git.

use std::collections::BTreeMap;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use fleetlab_manifest::Files;
use fleetlab_plan::path;
use fleetlab_plan::read::ChartRef;
use fleetlab_plan::tree::{EntryKind, Tree};
use fleetlab_render::helm;
use sha2::{Digest, Sha256, Sha512};

use super::{Credentials, Error, Reference, Result, Sources};

/// Hosts for which `HOST/OWNER/REPOSITORY/FOLDER` stands for a folder of a git repository.
const GIT_HOSTS: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];
const MAX_CHART_BYTES: usize = 100 << 20;
const MAX_LINK_HOPS: usize = 8;

impl Sources {
    /// Answers one of `plan`'s chart requests.
    pub async fn fetch_chart(&self, chart: &ChartRef, credentials: &Credentials) -> Result<Files> {
        let archive = if chart.repo.is_empty() {
            let address = Address::parse(&chart.chart);
            if address.is_git {
                return self.fetch_folder(&address, credentials).await;
            }
            if !address.folder.is_empty() {
                return Err(Error::Invalid(
                    "a folder inside an archive (`//`) is not supported".into(),
                ));
            }
            let archive = self
                .download_chart("", &address.url, &chart.version, credentials)
                .await?;
            address
                .options
                .get("checksum")
                .map_or(Ok(()), |checksum| verify(&archive, checksum))?;
            archive
        } else {
            self.download_chart(&chart.repo, &chart.chart, &chart.version, credentials)
                .await?
        };
        helm::unpack(&archive).map_err(|error| Error::Invalid(error.to_string()))
    }

    async fn fetch_folder(&self, address: &Address, credentials: &Credentials) -> Result<Files> {
        let mut credentials = credentials.clone();
        if let Some(key) = address.options.get("sshkey") {
            // In a query, a `+` that was not escaped reads as a space.
            let key = BASE64_STANDARD.decode(key.replace(' ', "+"));
            credentials.ssh_key =
                Some(key.map_err(|_| Error::Invalid("?sshkey= is not base64".into()))?);
        }
        let revision = address.options.get("ref").map_or("HEAD", String::as_str);
        let commit = self
            .git
            .resolve(
                &address.url,
                &credentials,
                &Reference::Revision(revision.into()),
            )
            .await?;
        let tree = self.checkout(&address.url, &credentials, &commit).await?;
        let folder = path::join("", &address.folder);
        read_folder(&*tree, &folder).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                Error::NotFound(format!("{folder:?} is not a folder at {revision}"))
            }
            _ => Error::Invalid(error.to_string()),
        })
    }
}

/// An address in go-getter's syntax: `[git::]URL[//FOLDER][?OPTIONS]`.
#[derive(Debug, PartialEq)]
struct Address {
    is_git: bool,
    url: String,
    folder: String,
    options: BTreeMap<String, String>,
}

impl Address {
    fn parse(text: &str) -> Self {
        let forced = text
            .split_once("::")
            .filter(|(getter, _)| matches!(*getter, "git" | "ssh" | "http" | "https"));
        let (getter, text) = forced.unwrap_or(("", text));
        let (location, query) = text.split_once('?').unwrap_or((text, ""));
        let after_scheme = location.find("://").map_or(0, |at| at + "://".len());
        let (url, folder) = match location[after_scheme..].find("//") {
            Some(at) => (
                &location[..after_scheme + at],
                &location[after_scheme + at + "//".len()..],
            ),
            None => (location, ""),
        };
        let (mut url, mut folder) = (url.to_owned(), folder.to_owned());
        if GIT_HOSTS.iter().any(|host| url.starts_with(host)) {
            let inside = url
                .match_indices('/')
                .nth(2)
                .map(|(at, _)| at)
                .unwrap_or(url.len());
            folder = path::join(&url.split_off(inside), &folder);
            url = format!("https://{}.git", url.strip_suffix(".git").unwrap_or(&url));
        }
        let is_git = matches!(getter, "git" | "ssh")
            || !["http://", "https://", "oci://"]
                .iter()
                .any(|scheme| text.starts_with(scheme));

        let own: &[&str] = if is_git {
            &["ref", "sshkey", "depth"]
        } else {
            &["checksum", "archive"]
        };
        let is_own =
            |pair: &&str| own.contains(&pair.split_once('=').map_or(*pair, |(name, _)| name));
        let (options, passed_on): (Vec<_>, Vec<_>) = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .partition(is_own);
        if !passed_on.is_empty() {
            url = format!("{url}?{}", passed_on.join("&"));
        }
        Self {
            is_git,
            url,
            folder,
            options: url::form_urlencoded::parse(options.join("&").as_bytes())
                .into_owned()
                .collect(),
        }
    }
}

fn verify(archive: &[u8], checksum: &str) -> Result<()> {
    let (actual, expected) = match checksum.to_ascii_lowercase().split_once(':') {
        Some(("sha256", expected)) => (hex::encode(Sha256::digest(archive)), expected.to_owned()),
        Some(("sha512", expected)) => (hex::encode(Sha512::digest(archive)), expected.to_owned()),
        _ => {
            return Err(Error::Invalid(
                "?checksum= must be sha256:HEX or sha512:HEX".into(),
            ));
        }
    };
    if actual != expected {
        return Err(Error::Invalid(format!(
            "checksum mismatch: expected {checksum}, got {actual}"
        )));
    }
    Ok(())
}

/// A link stands for the file that it names, which must be in the folder too.
fn read_folder(tree: &dyn Tree, root: &str) -> io::Result<Files> {
    let (mut files, mut links, mut size) = (Files::new(), BTreeMap::new(), 0);
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in tree.list(&path::join(root, &folder))? {
            let path = path::join(&folder, &entry.name);
            match entry.kind {
                EntryKind::File => {
                    let content = tree.read(&path::join(root, &path))?;
                    size += path.len() + content.len();
                    files.insert(path, content);
                }
                // Fleet reads neither.
                _ if entry.name.starts_with('.') => {}
                EntryKind::Folder => folders.push(path),
                EntryKind::Link => {
                    let target =
                        String::from_utf8_lossy(&tree.read(&path::join(root, &path))?).into_owned();
                    size += path.len() + target.len();
                    links.insert(
                        path,
                        if target.starts_with('/') {
                            target
                        } else {
                            path::join(&folder, &target)
                        },
                    );
                }
            }
            if size > MAX_CHART_BYTES {
                return Err(io::Error::other(format!(
                    "the chart is larger than {} MiB",
                    MAX_CHART_BYTES >> 20
                )));
            }
        }
    }
    for (link, target) in &links {
        let hops = std::iter::successors(Some(target), |target| links.get(*target));
        let content = hops
            .take(MAX_LINK_HOPS)
            .find_map(|target| files.get(target))
            .cloned();
        let astray = || {
            io::Error::other(format!(
                "the link {link:?} does not lead to a file inside the chart"
            ))
        };
        files.insert(link.clone(), content.ok_or_else(astray)?);
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_parted_as_fleet_parts_it() {
        for (text, is_git, url, folder, options) in [
            (
                "git::http://a.test/b//c/d?ref=v1&depth=1",
                true,
                "http://a.test/b",
                "c/d",
                "depth=1 ref=v1",
            ),
            (
                "ssh://git@a.test/b.git",
                true,
                "ssh://git@a.test/b.git",
                "",
                "",
            ),
            (
                "git@a.test:b/c.git//d?ref=x%2Fy",
                true,
                "git@a.test:b/c.git",
                "d",
                "ref=x/y",
            ),
            ("github.com/a/b", true, "https://github.com/a/b.git", "", ""),
            (
                "gitlab.com/a/b.git/c//d",
                true,
                "https://gitlab.com/a/b.git",
                "c/d",
                "",
            ),
            (
                "https://a.test/b.tgz?token=c%2B&checksum=sha256:0",
                false,
                "https://a.test/b.tgz?token=c%2B",
                "",
                "checksum=sha256:0",
            ),
            ("oci://a.test/b:1.0", false, "oci://a.test/b:1.0", "", ""),
        ] {
            let options = options
                .split(' ')
                .filter_map(|pair| pair.split_once('='))
                .map(|(name, value)| (name.into(), value.into()));
            assert_eq!(
                Address::parse(text),
                Address {
                    is_git,
                    url: url.into(),
                    folder: folder.into(),
                    options: options.collect()
                }
            );
        }
    }
}
