//! Steps that edit and check git repositories.

use anyhow::{Context, bail, ensure};
use fleetlab_controller::sources::Blob;
use fleetlab_controller::sources::hosted::LogEntry;
use fleetlab_controller::webhook::github_push;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use similar::TextDiff;

use crate::backend::SourceChange;
use crate::steps::Role::{Action, Attempt, Check, Edit};
use crate::steps::{Args, Definition, Repo, Takes};
use crate::world::{Tree, World};

const MOST_NOISE_KIB: u32 = 64 << 10;

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Edit, r#"REPO has the files of "dir"[ in "subdir"]"#, copy)
            .note(
                "Copies a folder of the project. This and the next six are *file steps*: they overwrite, work\n\
                 while the repository is unreachable, and consecutive ones form one commit.",
            )
            .example(r#"repository "shop" has the files of "scenarios/web" in "apps/web""#),
        Definition::new(Edit, r#"REPO has the file "path":"#, write)
            .takes(Takes::Text)
            .example("repository \"shop\" has the file \"fleet.yaml\":\ndefaultNamespace: shop"),
        Definition::new(Edit, r#"REPO has the file "path" with NUMBER KiB of noise"#, write_noise)
            .note("Bytes that do not compress, for meeting a limit of size. At most 64 MiB.")
            .example(r#"repository "shop" has the file "chart/logo.png" with 600 KiB of noise"#),
        Definition::new(Edit, r#"I commit the file "path" to REPO:"#, write)
            .takes(Takes::Text)
            .note("The same action. A new branch starts from `master`.")
            .example("I commit the file \"fleet.yaml\" to repository \"shop@next\":\ndefaultNamespace: store"),
        Definition::new(Edit, r#"I replace "old" with "new" in the file "path" of REPO"#, replace)
            .note("Replaces every occurrence, and fails if there is none.")
            .example(r#"I replace "replicas: 1" with "replicas: 3" in the file "fleet.yaml" of repository "shop""#),
        Definition::new(Edit, r#"I remove "path" from REPO"#, remove)
            .note("A file or a folder.")
            .example(r#"I remove "apps/web" from repository "shop""#),
        Definition::new(Edit, r#"I move "path" to "destination" in REPO"#, rename)
            .note("A file or a folder.")
            .example(r#"I move "apps/web" to "apps/store" in repository "shop""#),
        Definition::new(Action, r#"I tag REPO as "tag""#, tag)
            .note("Tags the branch's last commit, moving the tag if it exists.")
            .example(r#"I tag repository "shop" as "v1.0.0""#),
        Definition::new(Action, r#"git.test sends a webhook for REPO[ signed with "secret"]"#, webhook)
            .note("Tells the controller of the branch's last commit, as GitHub would.")
            .example(r#"git.test sends a webhook for repository "shop""#),
        Definition::new(Attempt, r#"a webhook for REPO[ signed with "secret"] is refused"#, webhook)
            .example(r#"a webhook for repository "shop" signed with "a guess" is refused"#),
        Definition::new(Check, r#"the file "path" of REPO (contains|does not contain) "text""#, contains)
            .example(r#"the file "web.yaml" of repository "shop" contains "app:1.2.0""#),
        Definition::new(Check, r#"the file "path" of REPO is:"#, equals)
            .takes(Takes::Text)
            .note("Byte for byte, but for the final newline.")
            .example("the file \"fleet.yaml\" of repository \"shop\" is:\ndefaultNamespace: shop"),
        Definition::new(Check, "REPO has NUMBER automated (commits|commit)", automated_commits)
            .about_the_way(|_| true)
            .note("Commits that no step made.")
            .example(r#"repository "shop" has 1 automated commit"#),
        Definition::new(Check, r#"the last commit of REPO has the (message|author) "text""#, last_commit)
            .about_the_way(|_| true)
            .note("Part of the message, or of `Name <email>`.")
            .example(r#"the last commit of repository "shop" has the message "Update images""#),
    ]
}

/// A path as git spells it. The root is empty.
fn tidy(path: &str) -> anyhow::Result<String> {
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    ensure!(
        !parts.contains(&"..") && !parts.contains(&".git"),
        "\"{path}\" is not a path inside a repository"
    );
    Ok(parts.join("/"))
}

/// Takes a file or a folder out of a tree. The paths that come back start after `path`.
pub(super) fn take(tree: &mut Tree, path: &str) -> anyhow::Result<Tree> {
    let path = tidy(path)?;
    let folder = if path.is_empty() {
        String::new()
    } else {
        format!("{path}/")
    };
    let below = tree
        .range(folder.clone()..)
        .map(|(each, _)| each)
        .take_while(|each| each.starts_with(&folder));
    let below: Vec<_> = below.cloned().collect();
    let inside = below
        .iter()
        .filter_map(|each| Some((each[folder.len()..].to_owned(), tree.remove(each)?)));
    let mut taken: Tree = inside.collect();
    taken.extend(tree.remove(&path).map(|file| (String::new(), file)));
    Ok(taken)
}

/// Puts what [`take`] gave at `path`, in place of any file or folder that is in the way.
fn put(tree: &mut Tree, path: &str, entries: Tree) -> anyhow::Result<()> {
    for (rest, blob) in entries {
        let path = tidy(&format!("{path}/{rest}"))?;
        ensure!(!path.is_empty(), "a file needs a name");
        take(tree, &path)?;
        for (end, _) in path.match_indices('/') {
            tree.remove(&path[..end]);
        }
        tree.insert(path, blob);
    }
    Ok(())
}

async fn copy(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let files = world.fixture(args.text("dir"))?;
    put(
        world.edit(args.repo())?,
        args.optional_text("subdir").unwrap_or_default(),
        files,
    )
}

async fn write(world: &mut World, args: &Args) -> anyhow::Result<()> {
    put_file(world, args, format!("{}\n", args.doc_string()).into())
}

async fn write_noise(world: &mut World, args: &Args) -> anyhow::Result<()> {
    ensure!(
        args.number() <= MOST_NOISE_KIB,
        "a file of noise has at most {MOST_NOISE_KIB} KiB"
    );
    let mut noise = vec![0; args.number() as usize * 1024];
    StdRng::seed_from_u64(0).fill_bytes(&mut noise);
    put_file(world, args, noise)
}

fn put_file(world: &mut World, args: &Args, content: Vec<u8>) -> anyhow::Result<()> {
    let file = Blob::File(content.into());
    put(
        world.edit(args.repo())?,
        args.text("path"),
        [(String::new(), file)].into(),
    )
}

async fn replace(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (repo, path, old) = (args.repo(), args.text("path"), args.text("old"));
    world.host_of(repo)?;
    let tree = world.edit(repo)?;
    let text = text_of(tree, path, repo)?;
    ensure!(
        !old.is_empty() && text.contains(old),
        "the file \"{path}\" does not contain \"{old}\""
    );
    tree.insert(
        tidy(path)?,
        Blob::File(text.replace(old, args.text("new")).into()),
    );
    Ok(())
}

fn take_existing(world: &mut World, args: &Args) -> anyhow::Result<Tree> {
    let (repo, path) = (args.repo(), args.text("path"));
    world.host_of(repo)?;
    let taken = take(world.edit(repo)?, path)?;
    ensure!(!taken.is_empty(), "{repo} has no file or folder \"{path}\"");
    Ok(taken)
}

async fn remove(world: &mut World, args: &Args) -> anyhow::Result<()> {
    take_existing(world, args).map(drop)
}

async fn rename(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let taken = take_existing(world, args)?;
    put(world.edit(args.repo())?, args.text("destination"), taken)
}

async fn tag(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let repo = args.repo();
    world
        .host_of(repo)?
        .tag(&repo.name, &repo.branch, args.text("tag"))?;
    world.backend_mut().source_changed(SourceChange::Git).await
}

async fn webhook(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let repo = args.repo();
    let head = last_commit_of(world, repo)?.id;
    let request = github_push(
        &repo.url(),
        &repo.branch,
        &head,
        args.optional_text("secret"),
    );
    let status = world.backend().deliver_webhook(request).await?;
    let is_expected = if args.says("refused") {
        status.is_client_error()
    } else {
        status.is_success()
    };
    ensure!(is_expected, "the controller answered {status}");
    Ok(())
}

fn last_commit_of(world: &World, repo: &Repo) -> anyhow::Result<LogEntry> {
    let log = world.host_of(repo)?.log(&repo.name, &repo.branch)?;
    log.into_iter()
        .next()
        .with_context(|| format!("{repo} has no commit"))
}

fn text_of(tree: &Tree, path: &str, repo: &Repo) -> anyhow::Result<String> {
    let Some(Blob::File(bytes)) = tree.get(&tidy(path)?) else {
        bail!("{repo} has no file \"{path}\"");
    };
    String::from_utf8(bytes.to_vec())
        .with_context(|| format!("the file \"{path}\" is not UTF-8 text"))
}

fn committed_text(world: &World, args: &Args) -> anyhow::Result<String> {
    let repo = args.repo();
    text_of(
        &world.host_of(repo)?.files(&repo.name, &repo.branch)?,
        args.text("path"),
        repo,
    )
}

async fn contains(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let (found, text) = (
        committed_text(world, args)?,
        super::expectation(args, "text")?,
    );
    ensure!(
        found.contains(text) != args.says("does not"),
        "the file is:\n{}",
        found.trim_end()
    );
    Ok(())
}

async fn equals(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let found = committed_text(world, args)?;
    let (expected, found) = (
        args.doc_string(),
        found.strip_suffix('\n').unwrap_or(&found),
    );
    if expected != found {
        let (expected, found) = (
            format!("{expected}\n"),
            format!("{}\n", found.replace('\r', "␍")),
        );
        let diff = TextDiff::from_lines(&expected, &found)
            .unified_diff()
            .header("expected", "found")
            .to_string();
        bail!("{}", diff.trim_end());
    }
    Ok(())
}

async fn automated_commits(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let repo = args.repo();
    let log = world.host_of(repo)?.log(&repo.name, &repo.branch)?;
    let subjects = log
        .iter()
        .filter(|commit| commit.automated)
        .map(|commit| commit.message.lines().next());
    let subjects: Vec<_> = subjects
        .map(|subject| format!("\n  {}", subject.unwrap_or_default()))
        .collect();
    let expected = args.number() as usize;
    ensure!(
        subjects.len() == expected,
        "automated commits: expected {expected}, found {}{}",
        subjects.len(),
        subjects.concat()
    );
    Ok(())
}

async fn last_commit(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let last = last_commit_of(world, args.repo())?;
    let (part, found) = match args.says("author") {
        true => (
            "author",
            format!("{} <{}>", last.author.name, last.author.email),
        ),
        false => ("message", last.message.clone()),
    };
    ensure!(
        found.contains(super::expectation(args, "text")?),
        "its {part} is {found:?}"
    );
    Ok(())
}
