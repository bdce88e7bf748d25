//! Which GitRepos deploy a folder, when none is given.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::bail;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_plan::decode::Shape;
use fleetlab_plan::read::{self, GitRepo};
use fleetlab_plan::spec::{GitRepoSpec, Labels};
use fleetlab_plan::{Tree, names, path};
use serde_json::json;

use super::Side;
use super::documents::{self, Document, FLEET, Management};
use crate::backend::{DEFAULT_WORKSPACE, PROJECT_URL};
use crate::preview::sources::{paths_below, plain_url};
use crate::preview::words::{count, listed};

/// How many of the choices an error lists.
const CHOICES_SHOWN: usize = 12;

pub static GIT_REPO: LazyLock<Shape> = LazyLock::new(Shape::of::<GitRepoSpec>);

/// One side's objects on the management cluster, before Fleet has deployed any.
pub struct Start<'a> {
    pub side: &'a Side,
    pub management: Management,
    pub assumptions: Vec<String>,
    /// Whether the user gave the GitRepos, so that there are no others.
    pub has_all_repos: bool,
    tree: Rc<dyn Tree>,
}

/// Loads each side's objects, and adds GitRepos unless there are some.
///
/// All sides come by their GitRepos in the same way. A side that made one up in place of the other
/// side's would show every bundle as renamed.
pub fn starts<'a>(sides: &[&'a Side]) -> anyhow::Result<Vec<Start<'a>>> {
    let starts = sides.iter().map(|side| Start::load(side));
    let mut starts = starts.collect::<anyhow::Result<Vec<_>>>()?;
    let have_repos = |starts: &[Start<'_>]| starts.iter().any(|start| start.repos().count() > 0);
    if have_repos(&starts) {
        starts.iter_mut().try_for_each(Start::adopt_given)?;
        return Ok(starts);
    }
    let mut is_wanted = false;
    for start in &mut starts {
        is_wanted |= start.is_overridden() || start.search()?;
    }
    if is_wanted && !have_repos(&starts) {
        let name = starts.iter().rev().find_map(Start::repo_name);
        starts
            .iter_mut()
            .for_each(|start| start.make_up(name.as_deref()));
    }
    Ok(starts)
}

impl<'a> Start<'a> {
    fn load(side: &'a Side) -> anyhow::Result<Self> {
        let mut management = Management::default();
        for path in &side.setup.management {
            for document in documents::load(&side.library, path)? {
                management.insert(document);
            }
        }
        Ok(Self {
            tree: side.library.folder(&side.library.root)?,
            assumptions: Vec::new(),
            has_all_repos: false,
            management,
            side,
        })
    }

    fn repos(&self) -> impl Iterator<Item = &Document> {
        self.management.of(FLEET, "GitRepo")
    }

    fn is_overridden(&self) -> bool {
        self.side.setup.repo_name.is_some() || !self.side.setup.paths.is_empty()
    }

    /// With no remote to go by, a repository whose paths are all here is taken to be this one.
    fn adopt_given(&mut self) -> anyhow::Result<()> {
        if let Some(given) = self.repos().next().filter(|_| self.is_overridden()) {
            bail!(
                "--repo-name and --path make up a GitRepo, but the management objects have one: {}",
                given.key()
            );
        }
        self.has_all_repos = true;
        let checkout = self.side.library.checkout.as_ref();
        if checkout.is_none_or(|checkout| checkout.remotes().is_empty()) {
            let given = self.management.of(FLEET, "GitRepo");
            let urls = given.filter_map(|repo| claim(self.side, &*self.tree, repo, true));
            self.assumptions
                .extend(urls.map(|url| format!("this folder is {url}")));
        }
        Ok(())
    }

    /// Adds the GitRepos in the tree. Returns whether a made-up one would have anything to add.
    fn search(&mut self) -> anyhow::Result<bool> {
        let files = paths_below(&*self.tree, "")?;
        let found = find(self.side, &*self.tree, &files, &mut self.assumptions)?;
        if !found.is_empty() {
            self.assumptions.push(format!(
                "{} found in this folder: {}",
                count(found.len(), "GitRepo"),
                listed(found.iter().map(Document::name))
            ));
        }
        for repo in found {
            self.management.insert(repo);
        }
        let is_options = |file: &String| ["fleet.yaml", "fleet.yml"].contains(&path::split(file).1);
        let is_given = |kind| self.management.of(FLEET, kind).next().is_some();
        Ok(files.iter().any(is_options) || !(is_given("HelmOp") || is_given("Bundle")))
    }

    fn repo_name(&self) -> Option<String> {
        let setup = &self.side.setup;
        let spec = GitRepoSpec {
            paths: setup.paths.clone(),
            ..GitRepoSpec::default()
        };
        (setup.repo_name.clone()).or_else(|| prefix_of_dependencies(&spec, &*self.tree))
    }

    fn make_up(&mut self, name: Option<&str>) {
        let (Side { library, setup }, management) = (self.side, &mut self.management);
        library.alias(PROJECT_URL, library.root.clone());
        let name = name.map_or_else(|| folder_name(&library.root), str::to_owned);
        let mut workspaces: Vec<String> = management
            .of(FLEET, "Cluster")
            .map(|cluster| cluster.namespace().to_owned())
            .collect();
        workspaces.dedup();
        if workspaces.is_empty() {
            workspaces.push(DEFAULT_WORKSPACE.to_owned());
        }
        for workspace in workspaces {
            let mut repo = json!({
                "apiVersion": "fleet.cattle.io/v1alpha1",
                "kind": "GitRepo",
                "metadata": {"name": name, "namespace": workspace},
                "spec": {"repo": PROJECT_URL, "revision": "HEAD", "targets": [{"clusterSelector": {}}]},
            });
            if !setup.paths.is_empty() {
                object::map_at(&mut repo, &["spec"]).insert("paths".into(), json!(setup.paths));
            }
            management.insert(Document::made_up(repo));
        }
        let scope = if setup.paths.is_empty() {
            "this folder".to_owned()
        } else {
            listed(&setup.paths)
        };
        self.assumptions.push(format!(
            "one GitRepo, `{name}`, deploys {scope} to every cluster; -f gives the real ones"
        ));
    }
}

/// The GitRepos in the tree whose paths exist there.
fn find(
    side: &Side,
    tree: &dyn Tree,
    files: &[String],
    assumptions: &mut Vec<String>,
) -> anyhow::Result<Vec<Document>> {
    let mut found: BTreeMap<(String, String), Vec<Document>> = BTreeMap::new();
    for file in files.iter().filter(|file| documents::is_manifest(file)) {
        let content = tree.read(file)?;
        if !String::from_utf8_lossy(&content).contains("GitRepo") {
            continue;
        }
        // Templates and other files that are not plain objects are somebody else's to read.
        for repo in documents::parse(file, &content).unwrap_or_default() {
            let ObjectId {
                group,
                kind,
                namespace,
                name,
            } = ObjectId::of(&repo.value);
            if (&*group, &*kind) != (FLEET, "GitRepo") {
                continue;
            }
            let url = repo.value["spec"]["repo"].as_str().unwrap_or_default();
            assumptions
                .extend(claim(side, tree, &repo, false).map(|url| format!("this folder is {url}")));
            let folder = side
                .library
                .path_of(url)
                .filter(|folder| side.library.root.starts_with(folder));
            let Some((folder, spec)) = folder.zip(repo.spec(&GIT_REPO, &mut Vec::new()).ok())
            else {
                continue;
            };
            let same = found.entry((
                if namespace.is_empty() {
                    DEFAULT_WORKSPACE.into()
                } else {
                    namespace
                },
                name,
            ));
            if read::has_paths(&spec, &*side.library.folder(&folder)?) {
                let same = same.or_default();
                if same
                    .iter()
                    .all(|other| other.value["spec"] != repo.value["spec"])
                {
                    same.push(repo);
                }
            }
        }
    }
    if let Some(((namespace, name), choices)) = found.iter().find(|(_, choices)| choices.len() > 1)
    {
        let places = choices
            .iter()
            .filter_map(|choice| choice.place.as_ref())
            .take(CHOICES_SHOWN);
        let flags: String = places
            .map(|place| {
                format!(
                    "\n  -f {}",
                    from_here(&side.library.root.join(&place.file)).display()
                )
            })
            .collect();
        bail!(
            "the GitRepo {namespace}/{name} is defined in {} ways, so choose the files to preview, or some folders with --path:{flags}",
            choices.len()
        );
    }
    Ok(found.into_values().flatten().collect())
}

/// Has the folder stand for a GitRepo's URL if its paths are here, and then returns the URL.
fn claim(side: &Side, tree: &dyn Tree, repo: &Document, is_given: bool) -> Option<String> {
    let spec: GitRepoSpec = repo.spec(&GIT_REPO, &mut Vec::new()).ok()?;
    let url = plain_url(&spec.repo);
    let names_folders = !spec.bundles.is_empty()
        || spec
            .paths
            .iter()
            .any(|own| !path::join("", own).replace('*', "").is_empty());
    let is_here = match names_folders {
        true => read::has_paths(&spec, tree),
        false => {
            path::split(&url).1 == folder_name(&side.library.root)
                || is_given && holds_options(tree)
        }
    };
    (is_here && side.library.path_of(&spec.repo).is_none()).then(|| {
        side.library.alias(&spec.repo, side.library.root.clone());
        url
    })
}

/// A path as it is best typed in the working directory.
fn from_here(path: &Path) -> &Path {
    std::env::current_dir()
        .ok()
        .and_then(|here| path.strip_prefix(here).ok())
        .unwrap_or(path)
}

fn holds_options(tree: &dyn Tree) -> bool {
    paths_below(tree, "")
        .is_ok_and(|files| files.iter().any(|file| path::split(file).1 == "fleet.yaml"))
}

/// The name under which most `dependsOn` entries find their bundle.
fn prefix_of_dependencies(spec: &GitRepoSpec, tree: &dyn Tree) -> Option<String> {
    let repo = GitRepo {
        namespace: "",
        name: "",
        labels: &Labels::new(),
        commit: "",
        spec,
    };
    let outlines = read::outline(&repo, tree);
    let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
    for wanted in outlines
        .iter()
        .flat_map(|(_, options, _)| &options.bundle.depends_on)
    {
        if outlines
            .iter()
            .any(|(_, options, _)| options.name == wanted.name)
        {
            continue;
        }
        let unnamed = outlines
            .iter()
            .filter(|(_, options, _)| options.name.is_empty());
        let prefixes = unnamed.filter_map(|(ending, ..)| {
            wanted.name.strip_suffix(ending.as_str())?.strip_suffix('-')
        });
        if let Some(prefix) = prefixes
            .min_by_key(|prefix| prefix.len())
            .filter(|prefix| names::is_subdomain(prefix))
        {
            *votes.entry(prefix).or_default() += 1;
        }
    }
    votes
        .into_iter()
        .max_by_key(|(_, votes)| *votes)
        .map(|(prefix, _)| prefix.to_owned())
}

fn folder_name(folder: &Path) -> String {
    let name =
        crate::preview::words::slug(&folder.file_name().unwrap_or_default().to_string_lossy());
    if name.is_empty() {
        "repo".to_owned()
    } else {
        name
    }
}
