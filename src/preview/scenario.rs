//! The steps that put a project's own fleet into a scenario.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use fleetlab_controller::sources::hosted::GitHost;
use fleetlab_controller::sources::{Blob, Reference};
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_plan::spec::GitRepoSpec;
use fleetlab_plan::tree::EntryKind;
use fleetlab_plan::{glob, path};
use fleetlab_render::template::coverage;
use serde_json::{Value, json};

use super::fleet::documents::{Document, FLEET, Provenance};
use super::fleet::{Fleet, GIT_REPO, Member, Side};
use super::play::without_server_fields;
use super::session::{Caution, Inputs, Session};
use super::sources::{Library, Read};
use crate::backend::{ClusterId, NewCluster, Outside, PROJECT_URL};
use crate::steps::Role::{Action, Edit};
use crate::steps::{Args, Definition, Repo};
use crate::world::{Tree, World};

/// The rows of the step table.
pub(crate) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Action, r#"the fleet of this project[, with only "path"…][, at revision "revision"]"#, whole_fleet)
            .note(
                "Everything that the previews load: clusters, GitRepos, and what is assumed of both. A copy of the\n\
                 working tree is `repository \"project\"`. `with only` narrows the GitRepos to some folders.",
            )
            .example(r#"the fleet of this project, with only "apps/web", at revision "main""#),
        Definition::new(Edit, "I commit the working tree", commit_working_tree)
            .note("After `at revision`, makes `repository \"project\"` what is on disk.")
            .example("I commit the working tree"),
    ]
}

async fn whole_fleet(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let only = if args.says("with only") {
        args.texts("path")
    } else {
        &[]
    };
    load(
        world,
        &Inputs::from_environment()?,
        only,
        args.optional_text("revision"),
    )
    .await
}

async fn commit_working_tree(world: &mut World, _: &Args) -> anyhow::Result<()> {
    let _planning = coverage::pause();
    let side = Session::open(
        world.root(),
        &Inputs::from_environment()?,
        Caution::default(),
    )?
    .side(None)?;
    let [fleet] = Fleet::load([&side]).await?;
    world
        .host_of(&project())
        .context("this needs `the fleet of this project` before it")?;
    *world.edit(&project())? = files(&side, &fleet)?;
    Ok(())
}

fn project() -> Repo {
    Repo::new(path::split(PROJECT_URL).1)
}

/// Starts the project's clusters, and applies its management objects.
pub async fn load(
    world: &mut World,
    inputs: &Inputs,
    only: &[String],
    revision: Option<&str>,
) -> anyhow::Result<()> {
    // Planning renders bundles that the scenario may never deploy.
    let planning = coverage::pause();
    let session = Session::open(world.root(), inputs, Caution::default())?;
    let commit = revision.map(|name| {
        session
            .history()?
            .commit(name)
            .with_context(|| format!("there is no revision `{name}`"))
    });
    let side = session.side_at(revision, commit.transpose()?)?;
    let [fleet] = Fleet::load([&side]).await?;
    let copy = files(&side, &fleet)?;
    for folder in only {
        let exists = side
            .library
            .folder(&top(&side, &fleet))
            .is_ok_and(|tree| tree.list(&path::join("", folder)).is_ok());
        ensure!(exists, "the project has no folder \"{folder}\"");
    }
    *world.edit(&project())? = copy;
    world.commit().await?;

    let (sources, others): (Vec<&Document>, Vec<&Document>) = (fleet.management.all())
        .filter(|document| is_applied_by_hand(&fleet, document))
        .partition(|document| {
            ["GitRepo", "HelmOp", "Bundle"].contains(&object::kind(&document.value))
        });
    let hub = ClusterId::management();
    let others = others
        .into_iter()
        .map(|document| without_server_fields(&document.value));
    let projects = fleet
        .management
        .of("management.cattle.io", "Project")
        .next();
    let crd = projects
        .map(|_| crate::world::schemaless_crd("management.cattle.io", "v3", "Project", true));
    world
        .write(
            &hub,
            &crd.into_iter()
                .chain(others)
                .chain(credentials(&fleet))
                .collect::<Vec<_>>(),
        )
        .await?;

    let minor = |member: &Member| (!member.version_is_assumed).then(|| member.minor());
    world
        .start_clusters(
            fleet
                .members
                .iter()
                .map(|member| NewCluster {
                    id: member.id(),
                    minor: minor(member),
                })
                .collect(),
        )
        .await?;
    for member in &fleet.members {
        let is_new = |object: &Value| !member.is_local() || object["spec"]["group"] != FLEET;
        world
            .write(
                &member.id(),
                &fleet
                    .groundwork(member)
                    .into_iter()
                    .filter(is_new)
                    .collect::<Vec<_>>(),
            )
            .await?;
    }

    let top = top(&side, &fleet);
    let sources = sources
        .into_iter()
        .filter_map(|document| adapted(&side.library, &fleet, &top, document, only));
    let sources: Vec<Value> = sources.collect();
    let is_foreign = |source: &Value| {
        source["spec"]["repo"]
            .as_str()
            .is_some_and(|url| url != PROJECT_URL)
    };
    let is_fed_back = fleet
        .owners
        .values()
        .any(|owner| matches!(owner.document.provenance, Provenance::Deployed(_)));
    if sources.iter().any(is_foreign)
        || is_fed_back
        || !fleet.fetched.is_empty()
        || !fleet.unknown.is_empty()
    {
        let library = side.library.clone();
        let is_project = Box::new(move |url: &str, reference: &Reference| {
            is_copied(&library, &top, url, reference)
        });
        world.backend_mut().reach_outside(Outside {
            sources: side.library.sources(),
            is_project,
        })?;
    }
    drop(planning);
    world.write(&hub, &sources).await?;
    Ok(())
}

/// What Fleet deploys itself is left to it, unless it is a GitRepo that deploys itself.
fn is_applied_by_hand(fleet: &Fleet, document: &Document) -> bool {
    match &document.provenance {
        Provenance::Deployed(bundle) => fleet
            .bundle(bundle)
            .is_some_and(|planned| planned.owner.document.value == document.value),
        _ if object::group(&document.value) == FLEET
            && object::kind(&document.value) == "Bundle" =>
        {
            fleet
                .owners
                .contains_key(&format!("Bundle {}", document.key()))
        }
        _ => true,
    }
}

/// Empty Secrets for those that GitRepos and HelmOps name. The user's own credentials do the fetching.
fn credentials(fleet: &Fleet) -> Vec<Value> {
    let named = fleet.owners.values().flat_map(|owner| {
        let (namespace, spec) = (owner.document.namespace(), &owner.document.value["spec"]);
        let names = [
            "clientSecretName",
            "helmSecretName",
            "helmSecretNameForPaths",
        ]
        .into_iter()
        .filter_map(|field| spec[field].as_str());
        names
            .filter(|name| !name.is_empty())
            .map(move |name| ObjectId::new("", "Secret", namespace, name))
    });
    let absent = named.filter(|id| fleet.management.get(id).is_none());
    let secret = |id: ObjectId| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": id.namespace, "name": id.name}, "stringData": {"secrets-path.yaml": "{}"}});
    absent.map(secret).collect()
}

/// The folder that `repository "project"` is a copy of: the project's, or the checkout's around it.
fn top(side: &Side, fleet: &Fleet) -> PathBuf {
    let urls = fleet
        .owners
        .values()
        .filter_map(|owner| owner.document.value["spec"]["repo"].as_str());
    let mut above = urls
        .filter_map(|url| side.library.path_of(url))
        .filter(|folder| side.library.root.starts_with(folder));
    above.next().unwrap_or_else(|| side.library.root.clone())
}

fn is_copied(library: &Library, top: &Path, url: &str, reference: &Reference) -> bool {
    library.path_of(url).as_deref() == Some(top)
        && matches!(
            library.way_to(url, reference),
            Read::Disk | Read::DiskForWantOfBranch
        )
}

fn files(side: &Side, fleet: &Fleet) -> anyhow::Result<Tree> {
    let tree = side.library.folder(&top(side, fleet))?;
    let (mut files, mut pending) = (Tree::new(), vec![String::new()]);
    while let Some(folder) = pending.pop() {
        for entry in tree.list(&folder)? {
            let file = path::join(&folder, &entry.name);
            match entry.kind {
                EntryKind::Folder => pending.push(file),
                EntryKind::File => drop(files.insert(file.clone(), Blob::File(tree.read(&file)?))),
                EntryKind::Link => drop(files.insert(file.clone(), Blob::Link(tree.read(&file)?))),
            }
        }
    }
    Ok(files)
}

/// A GitRepo of the working tree follows the copy. Nothing, if `only` leaves it no path.
fn adapted(
    library: &Library,
    fleet: &Fleet,
    top: &Path,
    document: &Document,
    only: &[String],
) -> Option<Value> {
    let mut object = without_server_fields(&document.value);
    let spec = document
        .spec::<GitRepoSpec>(&GIT_REPO, &mut Vec::new())
        .ok()
        .filter(|_| object::kind(&object) == "GitRepo");
    let Some(mut spec) =
        spec.filter(|spec| is_copied(library, top, &spec.repo, &Reference::of(spec)))
    else {
        return only.is_empty().then_some(object);
    };
    if !only.is_empty() {
        let patterns = if spec.paths.is_empty() {
            vec![String::new()]
        } else {
            spec.paths
        };
        spec.paths = patterns
            .iter()
            .flat_map(|pattern| only.iter().filter_map(|folder| overlap(pattern, folder)))
            .collect();
        let had_bundles = !spec.bundles.is_empty();
        spec.bundles.retain(|bundle| {
            only.iter()
                .any(|folder| overlap(&bundle.base, folder) == Some(path::join("", &bundle.base)))
        });
        if if had_bundles {
            spec.bundles.is_empty()
        } else {
            spec.paths.is_empty()
        } {
            return None;
        }
    }
    // A rule about URLs has to see the real one.
    if ["Policy", "GitRepoRestriction"]
        .into_iter()
        .all(|kind| fleet.management.of(FLEET, kind).next().is_none())
    {
        (spec.repo, spec.branch, spec.revision) = (
            PROJECT_URL.into(),
            GitHost::DEFAULT_BRANCH.into(),
            String::new(),
        );
    }
    // Commits arrive without a webhook.
    (spec.polling_interval, spec.disable_polling) = Default::default();
    object["spec"] = json!(spec);
    Some(object)
}

/// The part of a GitRepo's path that lies in a folder.
fn overlap(pattern: &str, folder: &str) -> Option<String> {
    let (pattern, folder) = (path::join("", pattern), path::join("", folder));
    let [globs, names] =
        [&pattern, &folder].map(|path| path.split_terminator('/').collect::<Vec<_>>());
    let deeper = globs.iter().skip(names.len());
    (globs
        .iter()
        .zip(&names)
        .all(|(glob, name)| glob::matches(glob, name)))
    .then(|| {
        names
            .iter()
            .chain(deeper)
            .copied()
            .collect::<Vec<_>>()
            .join("/")
    })
}
