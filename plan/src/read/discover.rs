//! Which folders of a repository are bundles.

use super::repository::{Found, Repository};
use crate::glob::Glob;
use crate::spec::GitRepoSpec;
use crate::tree::EntryKind;
use crate::{Diagnostic, Place, Profile, Quirk, Tree, names, path};

/// Where a bundle is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// The folder as the GitRepo reaches it, perhaps through links.
    pub path: String,
    /// The folder itself.
    pub folder: String,
    /// The file that the GitRepo names in place of `fleet.yaml`, or nothing.
    pub options: String,
}

impl Site {
    /// The bundle's name, unless its options give one.
    pub fn name(&self, git_repo: &str) -> String {
        let extension = path::split(&self.options)
            .1
            .rfind('.')
            .map_or(0, |dot| path::split(&self.options).1.len() - dot);
        let stem = &self.options[..self.options.len() - extension];
        names::release_name(&path::join(&path::join(git_repo, &self.path), stem))
    }

    fn child(&self, name: &str) -> Self {
        Self {
            path: path::join(&self.path, name),
            folder: path::join(&self.folder, name),
            options: String::new(),
        }
    }
}

/// Whether a GitRepo's paths lead to any folder of the tree.
pub fn has_paths(spec: &GitRepoSpec, tree: &dyn Tree) -> bool {
    let repository = Repository::new(tree);
    patterns(spec).any(|pattern| expand(&repository, pattern).is_ok_and(|found| !found.is_empty()))
}

/// The GitRepo's paths as written.
pub fn patterns(spec: &GitRepoSpec) -> impl Iterator<Item = &str> {
    let bases = spec.bundles.iter().map(|bundle| bundle.base.as_str());
    let paths = spec
        .paths
        .iter()
        .map(String::as_str)
        .filter(|_| spec.bundles.is_empty());
    bases
        .chain(paths)
        .chain((spec.bundles.is_empty() && spec.paths.is_empty()).then_some("."))
}

pub fn discover(
    repository: &Repository<'_>,
    spec: &GitRepoSpec,
    profile: &Profile,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Site>, Diagnostic> {
    let mut sites = Vec::new();
    for pattern in patterns(spec).filter(|_| spec.bundles.is_empty()) {
        let matches = expand(repository, pattern)?;
        if matches.is_empty() {
            let warning = Diagnostic::warning(
                "path-not-found",
                format!("the path `{pattern}` matches no folder"),
            );
            warnings.push(warning.hint("correct it in the GitRepo, or remove it"));
        }
        for (site, is_link) in matches {
            let yields = !is_link || follows_link(&site, profile, warnings);
            if yields
                && repository.options_file(&site.folder)?.is_none()
                && has_loose_yaml(repository, &site.folder)?
            {
                sites.push(site.clone());
            }
            // A final slash makes Fleet look below a link, though not at it.
            if yields || pattern.ends_with('/') {
                scan(repository, &site, yields, &mut sites, warnings)?;
            }
        }
    }
    for bundle in &spec.bundles {
        let path = path::join("", &bundle.base);
        match repository.find("", &path)? {
            Found::Folder(folder) => {
                let is_link = is_link(repository, &path)?;
                let site = Site {
                    path,
                    folder,
                    options: bundle.options.clone(),
                };
                if !is_link || follows_link(&site, profile, warnings) {
                    sites.push(site);
                }
            }
            _ => {
                let warning = Diagnostic::warning(
                    "path-not-found",
                    format!("the base `{}` is no folder", bundle.base),
                );
                warnings.push(warning.hint("correct it in the GitRepo, or remove it"));
            }
        }
    }
    sites.sort();
    sites.dedup();
    Ok(sites)
}

fn follows_link(site: &Site, profile: &Profile, warnings: &mut Vec<Diagnostic>) -> bool {
    let follows = !profile.has(Quirk::FolderLinksYieldNothing);
    if !follows {
        let warning = Diagnostic::warning("linked-folder", "a link to a folder makes no bundle")
            .at(Place::file(&site.path))
            .hint(format!("name the folder itself, `{}`", site.folder));
        warnings.push(warning.caused_by(Quirk::FolderLinksYieldNothing));
    }
    follows
}

fn is_link(repository: &Repository<'_>, path: &str) -> Result<bool, Diagnostic> {
    let (parent, name) = path::split(path);
    Ok(match repository.find("", parent)? {
        Found::Folder(parent) => repository.list(&parent)?.get(name) == Some(&EntryKind::Link),
        _ => false,
    })
}

/// The folders that a glob matches, each with whether its path ends in a link.
fn expand(repository: &Repository<'_>, pattern: &str) -> Result<Vec<(Site, bool)>, Diagnostic> {
    let root = Site {
        path: String::new(),
        folder: String::new(),
        options: String::new(),
    };
    let mut matches = vec![(root, false)];
    for step in path::join("", pattern)
        .split('/')
        .filter(|step| !step.is_empty())
    {
        let glob = Glob::new(step).map_err(|error| {
            Diagnostic::error(
                "invalid-path",
                format!("invalid path glob {pattern}: {error}"),
            )
        })?;
        for (parent, _) in std::mem::take(&mut matches) {
            for (name, kind) in repository.list(&parent.folder)?.iter() {
                if *kind != EntryKind::File
                    && glob.matches(name)
                    && let Found::Folder(folder) = repository.find(&parent.folder, name)?
                {
                    matches.push((
                        Site {
                            folder,
                            ..parent.child(name)
                        },
                        *kind == EntryKind::Link,
                    ));
                }
            }
        }
    }
    Ok(matches)
}

/// Adds each folder below that has a `fleet.yaml`.
fn scan(
    repository: &Repository<'_>,
    site: &Site,
    itself: bool,
    sites: &mut Vec<Site>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    let configured = repository.options_file(&site.folder)?.is_some();
    if itself && configured {
        sites.push(site.clone());
    }
    for (name, kind) in repository.list(&site.folder)?.iter() {
        if *kind == EntryKind::Folder && name != ".git" {
            scan(repository, &site.child(name), true, sites, warnings)?;
        } else if !configured
            && ["fleet.yaml", "fleet.yml"]
                .iter()
                .any(|known| known != name && known.eq_ignore_ascii_case(name))
        {
            let warning = Diagnostic::warning(
                "file-name",
                format!("`{name}` is not read as a bundle's options"),
            );
            warnings.push(
                warning
                    .at(Place::file(path::join(&site.folder, name)))
                    .hint("rename it to `fleet.yaml`"),
            );
        }
    }
    Ok(())
}

/// Whether some YAML file below lies outside every folder with a `fleet.yaml`.
fn has_loose_yaml(repository: &Repository<'_>, folder: &str) -> Result<bool, Diagnostic> {
    if repository.options_file(folder)?.is_some() {
        return Ok(false);
    }
    for (name, kind) in repository.list(folder)?.iter() {
        let found = match kind {
            EntryKind::Folder => has_loose_yaml(repository, &path::join(folder, name))?,
            EntryKind::File | EntryKind::Link => name.ends_with(".yaml") || name.ends_with(".yml"),
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}
