//! One contract for every way to a git repository, with real git as the judge.

use std::fs;
use std::path::Path;
use std::process::Command;

use fleetlab_controller::sources::hosted::Hosts;
use fleetlab_controller::sources::network::Mode;
use fleetlab_controller::sources::{
    Author, Blob, Changes, Commit, Credentials, Destination, Error, Git, Push, Reference,
};
use jiff::Timestamp;
use tempfile::TempDir;

use crate::support::{
    BASIC, Daemon, Server, free_address, git, header, http_backend, login, network, output, reply,
};

const TIME: Timestamp = Timestamp::constant(1_700_000_000, 0);

/// The repository `shop`, with two commits on `master` and the tag `v1` on the first.
struct Shop {
    folder: TempDir,
    hosts: Hosts,
    first: String,
    second: String,
}

impl Shop {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let hosts = Hosts::new(folder.path());
        let mut files = changes(&[
            ("a.yaml", "1"),
            ("app/b.yaml", "2"),
            ("app.yaml", "3"),
            ("old/c.yaml", "4"),
        ]);
        files.insert("link".into(), Some(Blob::Link("app".into())));
        let first = hosts
            .git
            .commit("shop", "master", files, "First", TIME)
            .unwrap();
        hosts.git.tag("shop", "master", "v1").unwrap();
        let mut edits = changes(&[("app/b.yaml", "5")]);
        edits.insert("old/c.yaml".into(), None);
        let second = hosts
            .git
            .commit("shop", "master", edits, "Second", TIME)
            .unwrap();
        Self {
            folder,
            hosts,
            first,
            second,
        }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn git(&self, arguments: &[&str]) -> String {
        output(git(&self.path().join("shop")).args(arguments))
    }

    async fn check_contract(&self, git: &dyn Git, url: &str, credentials: &Credentials) {
        let resolve = async |reference| git.resolve(url, credentials, &reference).await;
        assert_eq!(resolve(master()).await.as_ref(), Ok(&self.second));
        assert_eq!(
            resolve(Reference::Name("HEAD".into())).await.as_ref(),
            Ok(&self.second)
        );
        for revision in ["v1", &self.first, &self.first[..8]] {
            assert_eq!(
                resolve(Reference::Revision(revision.into())).await.as_ref(),
                Ok(&self.first),
                "{revision}"
            );
        }
        assert!(matches!(
            resolve(Reference::Branch("mas".into())).await,
            Err(Error::NotFound(_))
        ));
        assert!(matches!(
            resolve(Reference::Branch("../HEAD".into())).await,
            Err(Error::Invalid(_))
        ));
        assert!(
            git.tags(url, credentials)
                .await
                .unwrap()
                .contains(&"v1".into())
        );

        let tree = git.tree(url, credentials, &self.second).await.unwrap();
        let entries: Vec<_> = tree
            .list("")
            .unwrap()
            .iter()
            .map(|entry| format!("{} {:?}", entry.name, entry.kind))
            .collect();
        assert_eq!(
            entries,
            ["a.yaml File", "app Folder", "app.yaml File", "link Link"]
        );
        assert_eq!(
            [tree.read("app/b.yaml").unwrap(), tree.read("link").unwrap()],
            ["5", "app"]
        );
        assert_eq!(
            git.tree(url, credentials, &self.first)
                .await
                .unwrap()
                .read("old/c.yaml")
                .unwrap(),
            "4"
        );
        assert!(matches!(
            git.tree(url, credentials, &"1".repeat(40)).await.err(),
            Some(Error::NotFound(_))
        ));

        let send = async |push: Push| git.push(url, credentials, &push).await;
        let to = |name: &str, force| {
            Some(Destination {
                name: name.into(),
                force,
            })
        };
        let third = send(Push {
            options: vec!["ci.skip=true".into()],
            ..push(&self.second, "master", "6")
        })
        .await
        .unwrap();
        assert_eq!(
            send(push(&self.second, "master", "7")).await,
            Err(Error::Stale("refs/heads/master".into()))
        );
        let side = send(push(&self.first, "side", "8")).await.unwrap();
        assert!(matches!(
            send(Push {
                also: to("refs/heads/side", false),
                ..push(&third, "master", "9")
            })
            .await,
            Err(Error::Rejected(_))
        ));
        assert_eq!(resolve(Reference::Branch("side".into())).await, Ok(side));
        let fourth = send(Push {
            also: to("refs/heads/side", true),
            ..push(&third, "master", "9")
        })
        .await
        .unwrap();
        let fifth = send(push(&fourth, "master", "10")).await.unwrap();
        let sixth = send(Push {
            also: to("refs/heads/side", false),
            ..push(&fifth, "master", "11")
        })
        .await
        .unwrap();
        self.hosts.git.set_accepts_pushes("shop", false).unwrap();
        assert!(matches!(
            send(push(&sixth, "master", "12")).await,
            Err(Error::Rejected(_))
        ));

        let log = self.hosts.git.log("shop", "side").unwrap();
        let ids: Vec<_> = log
            .iter()
            .map(|entry| (&entry.id, entry.automated))
            .collect();
        assert_eq!(
            ids,
            [
                (&sixth, true),
                (&fifth, true),
                (&fourth, true),
                (&third, true),
                (&self.second, false),
                (&self.first, false)
            ]
        );
        assert_eq!(
            self.hosts.git.files("shop", "master").unwrap()["app/b.yaml"],
            Blob::File("11".into())
        );
    }
}

fn master() -> Reference {
    Reference::Branch("master".into())
}

fn changes(files: &[(&str, &str)]) -> Changes {
    files
        .iter()
        .map(|(path, content)| {
            (
                (*path).to_owned(),
                Some(Blob::File((*content).to_owned().into())),
            )
        })
        .collect()
}

fn push(parent: &str, branch: &str, content: &str) -> Push {
    let author = Author {
        name: "Bot".into(),
        email: "bot@example.com".into(),
    };
    let commit = Commit {
        changes: changes(&[("app/b.yaml", content)]),
        message: "Update".into(),
        author,
        time: TIME,
    };
    Push {
        parent: parent.into(),
        commit,
        branch: branch.into(),
        also: None,
        options: Vec::new(),
    }
}

#[tokio::test]
async fn the_hosted_repository_keeps_the_contract() {
    let shop = Shop::new();
    shop.check_contract(
        &shop.hosts.git,
        "http://git.test/shop.git/",
        &Credentials::default(),
    )
    .await;
}

#[test]
fn equal_commits_have_equal_ids() {
    assert_eq!(Shop::new().second, Shop::new().second);
}

#[test]
fn a_name_or_a_path_cannot_leave_its_folder() {
    let shop = Shop::new();
    for (name, path) in [
        ("../escape", "a"),
        ("/escape", "a"),
        ("shop", "../a"),
        ("shop", ".git/config"),
        ("shop", "a//b"),
    ] {
        let outcome = shop
            .hosts
            .git
            .commit(name, "master", changes(&[(path, "")]), "Escape", TIME);
        assert!(
            matches!(outcome, Err(Error::Invalid(_))),
            "{name} {path}: {outcome:?}"
        );
    }
}

#[tokio::test]
async fn only_network_urls_are_followed_and_no_password_is_shown() {
    let (shop, cache) = (Shop::new(), TempDir::new().unwrap());
    let git = network(cache.path(), Mode::Controller).git;
    let local = shop.path().join("shop").display().to_string();
    let credentials = Credentials {
        ssh_key: Some(Vec::new()),
        ..Credentials::default()
    };
    for url in [&local, &format!("file://{local}"), "ssh://-V/shop"] {
        assert!(
            matches!(
                git.resolve(url, &credentials, &master()).await,
                Err(Error::Invalid(_))
            ),
            "{url}"
        );
    }
    let server = Server::http(|_| reply(401, &[], "")).await;
    let error = git
        .resolve(
            &format!("http://ali:s%65same@{}/shop", server.address),
            &credentials,
            &master(),
        )
        .await
        .unwrap_err();
    assert!(
        matches!(&error, Error::Denied(message) if !message.contains("same")),
        "{error}"
    );
    assert_eq!(server.authorizations(), [BASIC]);
    let malformed = git
        .resolve("http://ali:se/same@git.test/shop", &credentials, &master())
        .await
        .unwrap_err();
    assert!(!malformed.to_string().contains("same"), "{malformed}");
}

#[tokio::test]
#[ignore = "needs git"]
async fn git_accepts_the_hosted_repository_and_the_reverse() {
    let shop = Shop::new();
    shop.git(&["fsck", "--strict", "--full"]);
    assert_eq!(
        shop.git(&["log", "--format=%H %s"]),
        format!("{} Second\n{} First", shop.second, shop.first)
    );

    let clone = TempDir::new().unwrap();
    output(
        git(clone.path())
            .arg("clone")
            .arg(shop.path().join("shop"))
            .arg("."),
    );
    for arguments in [
        &["update-index", "--chmod=+x", "a.yaml"][..],
        &["commit", "-m", "Run"],
        &["tag", "-a", "v2", "-m", "Two"],
        &["push", "--follow-tags"],
    ] {
        output(git(clone.path()).args(arguments));
    }
    shop.git(&["gc", "--quiet"]);
    let tagged = shop
        .hosts
        .git
        .resolve(
            "http://git.test/shop",
            &Credentials::default(),
            &Reference::Tag("v2".into()),
        )
        .await;
    assert_eq!(tagged, Ok(shop.git(&["rev-parse", "master"])));
    shop.hosts
        .git
        .commit(
            "shop",
            "master",
            changes(&[("a.yaml", "edited")]),
            "Edit",
            TIME,
        )
        .unwrap();
    assert!(
        shop.git(&["ls-tree", "master", "a.yaml"])
            .starts_with("100755")
    );
}

#[tokio::test]
#[ignore = "needs git"]
async fn http_keeps_the_contract_in_both_protocols() {
    for version_2 in [true, false] {
        let (shop, cache) = (Shop::new(), TempDir::new().unwrap());
        shop.git(&["tag", "--force", "-a", "v1", "-m", "One", &shop.first]);
        let server = Server::http(http_backend(shop.path().into(), version_2)).await;
        shop.check_contract(
            &*network(cache.path(), Mode::Controller).git,
            &format!("{}/shop", server.url),
            &Credentials::default(),
        )
        .await;
        shop.git(&["fsck", "--strict", "--full"]);
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_commit_is_found_on_a_host_that_hands_out_only_branches() {
    let (shop, cache) = (Shop::new(), TempDir::new().unwrap());
    shop.git(&["config", "uploadpack.allowReachableSHA1InWant", "false"]);
    shop.hosts
        .git
        .commit(
            "shop",
            "master",
            changes(&[("app/b.yaml", "6")]),
            "Third",
            TIME,
        )
        .unwrap();
    let server = Server::http(http_backend(shop.path().into(), false)).await;
    let git = network(cache.path(), Mode::Controller).git;
    let tree = git
        .tree(
            &format!("{}/shop", server.url),
            &Credentials::default(),
            &shop.second,
        )
        .await
        .unwrap();
    assert_eq!(tree.read("app/b.yaml").unwrap(), "5");
}

#[tokio::test]
#[ignore = "needs git"]
async fn https_needs_the_ca_bundle_and_the_login_even_for_a_cached_commit() {
    let (shop, cache) = (Shop::new(), TempDir::new().unwrap());
    let backend = http_backend(shop.path().into(), true);
    let guarded = move |request: &_| {
        if header(request, "authorization") == BASIC {
            backend(request)
        } else {
            reply(401, &[], "")
        }
    };
    let (server, certificate) = Server::https(guarded).await;
    let (git, url) = (
        network(cache.path(), Mode::Controller).git,
        format!("{}/shop", server.url),
    );

    let untrusted = git.resolve(&url, &login(), &master()).await.unwrap_err();
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");
    assert!(
        git.resolve(
            &url,
            &Credentials {
                insecure_skip_verify: true,
                ..login()
            },
            &master()
        )
        .await
        .is_ok()
    );
    let credentials = Credentials {
        ca_bundle: Some(certificate),
        ..login()
    };
    shop.check_contract(&*git, &url, &credentials).await;
    assert!(matches!(
        git.tree(&url, &credentials.anonymous(), &shop.second)
            .await
            .err(),
        Some(Error::Denied(_))
    ));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_moved_repository_is_followed_without_the_login() {
    let (shop, cache) = (Shop::new(), TempDir::new().unwrap());
    let new = Server::http(http_backend(shop.path().into(), true)).await;
    let target = new.url.clone();
    let old = Server::http(move |request| {
        reply(
            301,
            &[("location", &format!("{target}{}", request.uri()))],
            "",
        )
    })
    .await;
    let tree = network(cache.path(), Mode::Controller)
        .git
        .tree(&format!("{}/shop", old.url), &login(), &shop.second)
        .await
        .unwrap();
    assert_eq!(tree.read("a.yaml").unwrap(), "1");
    assert_eq!(old.authorizations(), [BASIC]);
    assert_eq!(new.authorizations(), ["", ""]);
}

#[tokio::test]
#[ignore = "needs git"]
async fn what_one_user_fetched_is_there_offline_and_nothing_is_pushed() {
    let (shop, cache) = (Shop::new(), TempDir::new().unwrap());
    let server = Server::http(http_backend(shop.path().into(), true)).await;
    let (url, anonymous) = (format!("{}/shop", server.url), Credentials::default());
    let mut requests = Vec::new();
    for mode in [Mode::Online, Mode::Offline] {
        let git = network(cache.path(), mode).git;
        let head = git.resolve(&url, &anonymous, &master()).await.unwrap();
        assert_eq!(
            git.tree(&url, &anonymous, &head)
                .await
                .unwrap()
                .read("app/b.yaml")
                .unwrap(),
            "5"
        );
        assert!(matches!(
            git.push(&url, &anonymous, &push(&head, "master", "6"))
                .await,
            Err(Error::Rejected(_))
        ));
        requests.push(server.authorizations().len());
    }
    let missing = network(cache.path(), Mode::Offline)
        .git
        .tree(&url, &anonymous, &shop.first)
        .await
        .err()
        .unwrap();
    assert!(missing.to_string().starts_with("offline"), "{missing}");
    assert_eq!(requests, [server.authorizations().len(); 2]);
}

#[tokio::test]
#[ignore = "needs git, ssh and sshd"]
async fn ssh_keeps_the_contract_and_checks_both_keys() {
    let (shop, keys, address) = (Shop::new(), TempDir::new().unwrap(), free_address());
    let read = |name: &str| fs::read_to_string(keys.path().join(name)).unwrap();
    for name in ["host", "client", "stranger"] {
        output(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(keys.path().join(name)),
        );
    }
    let folder = keys.path().display();
    let config = format!(
        "ListenAddress {address}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/client.pub\nPidFile none\n\
         StrictModes no\nAuthenticationMethods publickey\nAcceptEnv GIT_PROTOCOL\n"
    );
    fs::write(keys.path().join("config"), config).unwrap();
    let _sshd = Daemon::start(
        Command::new("/usr/sbin/sshd")
            .args(["-D", "-f"])
            .arg(keys.path().join("config")),
        address,
    );

    let credentials = |key: &str, host: &str| Credentials {
        // As a key looks after a trip through a Windows editor and a YAML `|-`.
        ssh_key: Some(read(key).trim_end().replace('\n', "\r\n").into()),
        known_hosts: Some(format!("[127.0.0.1]:{} {}", address.port(), read(host)).into()),
        ..Credentials::default()
    };
    let url = format!(
        "ssh://{}@{address}{}/shop",
        output(Command::new("id").arg("-un")),
        shop.path().display()
    );
    let git = network(&keys.path().join("cache"), Mode::Controller).git;
    for refused in [
        credentials("stranger", "host.pub"),
        credentials("client", "stranger.pub"),
        Credentials::default(),
    ] {
        let outcome = git.resolve(&url, &refused, &master()).await;
        assert!(matches!(outcome, Err(Error::Denied(_))), "{outcome:?}");
    }
    shop.check_contract(&*git, &url, &credentials("client", "host.pub"))
        .await;
    shop.git(&["fsck", "--strict", "--full"]);
}

#[tokio::test]
#[ignore = "needs git"]
async fn submodules_are_read_at_their_commits_and_only_the_same_host_gets_the_login() {
    let (shop, work, cache) = (
        Shop::new(),
        TempDir::new().unwrap(),
        TempDir::new().unwrap(),
    );
    let home = Server::http(http_backend(shop.path().into(), true)).await;
    let away = Server::http(http_backend(shop.path().into(), true)).await;
    let include = |name: &str, folder: &str, url: &str, commit: &str| {
        let run = |arguments: &[&str]| output(git(work.path()).args(arguments));
        let modules = format!(
            "[submodule \"it\"]\r\npath = {folder}\r\nurl = {url}\r\n[submodule \"gone\"]\r\npath = gone"
        );
        shop.hosts
            .git
            .commit(
                name,
                "master",
                changes(&[(".gitmodules", &modules)]),
                "Declare",
                TIME,
            )
            .unwrap();
        output(git(work.path()).arg("clone").arg(shop.path().join(name)));
        run(&[
            "-C",
            name,
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{commit},{folder}"),
        ]);
        run(&["-C", name, "commit", "-m", "Include"]);
        run(&["-C", name, "push"]);
        run(&["-C", name, "rev-parse", "HEAD"])
    };
    let middle = include("middle", "shop", &format!("{}/shop", away.url), &shop.first);
    let outer = include("outer", "vendor/middle", "../middle", &middle);

    let tree = network(cache.path(), Mode::Controller)
        .checkout(&format!("{}/outer", home.url), &login(), &outer)
        .await
        .unwrap();
    assert_eq!(tree.list("vendor/middle").unwrap().len(), 2);
    assert_eq!(tree.read("vendor/middle/shop/app/b.yaml").unwrap(), "2");
    assert_eq!(home.authorizations(), [BASIC; 4]);
    assert_eq!(away.authorizations(), [""; 2]);
}
