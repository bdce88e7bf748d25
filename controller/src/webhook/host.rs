//! How each git host announces a push, and proves that it knows the secret.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use http::{Method, Request};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Host {
    Gogs,
    GitHub,
    GitLab,
    Bitbucket,
    BitbucketServer,
    Azure,
}

/// The header by which each is known. Gogs and Gitea also send GitHub's, and Bitbucket also sends
/// Bitbucket Server's, so the order matters.
const HOSTS: [(&str, Host); 7] = [
    ("x-gogs-event", Host::Gogs),
    ("x-github-event", Host::GitHub),
    ("x-gitlab-event", Host::GitLab),
    ("x-hook-uuid", Host::Bitbucket),
    ("x-event-key", Host::BitbucketServer),
    ("x-vss-activityid", Host::Azure),
    ("x-vss-subscriptionid", Host::Azure),
];

/// What a delivery announces.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Pushed {
    /// The repository's identities.
    repositories: Vec<String>,
    /// The new head of each branch.
    pub heads: BTreeMap<String, String>,
}

impl Pushed {
    /// Whether a URL, in any spelling, is the repository's.
    pub fn is_to(&self, url: &str) -> bool {
        identity(url).is_some_and(|identity| self.repositories.contains(&identity))
    }

    fn new<'a>(
        urls: impl IntoIterator<Item = &'a Value>,
        heads: impl IntoIterator<Item = (Option<&'a str>, &'a Value)>,
    ) -> Self {
        // A deleted branch is announced with an id of zeros.
        let is_commit =
            |id: &&str| gix::ObjectId::from_hex(id.as_bytes()).is_ok_and(|id| !id.is_null());
        let heads = heads.into_iter().filter_map(|(branch, id)| {
            Some((
                branch?.to_owned(),
                id.as_str().filter(is_commit)?.to_owned(),
            ))
        });
        Self {
            repositories: urls
                .into_iter()
                .filter_map(|url| identity(url.as_str()?))
                .collect(),
            heads: heads.collect(),
        }
    }
}

impl Host {
    pub fn of(request: &Request<Bytes>) -> Option<Self> {
        HOSTS
            .iter()
            .find(|(name, _)| request.headers().contains_key(*name))
            .map(|(_, host)| *host)
    }

    /// No heads for an event other than a push, and nothing for a body that is not JSON.
    pub fn pushes(self, request: &Request<Bytes>) -> Option<Pushed> {
        let body: Value =
            if header(request, "content-type").starts_with("application/x-www-form-urlencoded") {
                let (_, payload) = url::form_urlencoded::parse(request.body())
                    .find(|(name, _)| name == "payload")?;
                serde_json::from_str(&payload).ok()?
            } else {
                serde_json::from_slice(request.body()).ok()?
            };
        let is = |name, event| header(request, name) == event;
        let (repository, resource) = (&body["repository"], &body["resource"]);
        Some(match self {
            Self::Gogs | Self::GitHub
                if is("x-gogs-event", "push") || is("x-github-event", "push") =>
            {
                Pushed::new(
                    [&repository["html_url"], &repository["ssh_url"]],
                    [(branch(&body["ref"]), &body["after"])],
                )
            }
            Self::GitLab if is("x-gitlab-event", "Push Hook") => Pushed::new(
                [&body["project"]["web_url"], &body["project"]["git_ssh_url"]],
                [(branch(&body["ref"]), &body["checkout_sha"])],
            ),
            Self::Bitbucket if is("x-event-key", "repo:push") => {
                let branches = items(&body["push"]["changes"])
                    .map(|change| &change["new"])
                    .filter(|new| new["type"] == "branch");
                Pushed::new(
                    [&repository["links"]["html"]["href"]],
                    branches.map(|new| (new["name"].as_str(), &new["target"]["hash"])),
                )
            }
            Self::BitbucketServer if is("x-event-key", "repo:refs_changed") => Pushed::new(
                items(&repository["links"]["clone"]).map(|link| &link["href"]),
                items(&body["changes"]).map(|change| (branch(&change["refId"]), &change["toHash"])),
            ),
            Self::Azure if body["eventType"] == "git.push" => Pushed::new(
                [&resource["repository"]["remoteUrl"]],
                items(&resource["refUpdates"])
                    .map(|update| (branch(&update["name"]), &update["newObjectId"])),
            ),
            _ => Pushed::default(),
        })
    }

    /// Checks a delivery against a Secret's data, under the keys that Fleet uses.
    pub fn verify(self, request: &Request<Bytes>, data: &BTreeMap<String, String>) -> bool {
        let secret = |key: &str| {
            let secret = BASE64_STANDARD.decode(data.get(key)?).ok()?;
            Some(secret.trim_ascii_end().to_vec()).filter(|secret| !secret.is_empty())
        };
        // Comparing digests takes a time that says nothing of the secret.
        let equal = |secret: &[u8], given: &[u8]| Sha256::digest(secret) == Sha256::digest(given);
        let signed = |key, name, prefix| {
            let signature =
                hex::decode(header(request, name).strip_prefix::<&str>(prefix)?).ok()?;
            Some(equal(&hmac(&secret(key)?, request.body()), &signature))
        };
        let stated = |key, name| Some(equal(&secret(key)?, header(request, name).as_bytes()));
        let logged_in = || {
            let given = BASE64_STANDARD
                .decode(header(request, "authorization").strip_prefix("Basic ")?)
                .ok()?;
            Some(equal(
                &[secret("azure-username")?, secret("azure-password")?].join(&b':'),
                &given,
            ))
        };
        let verdict = match self {
            Self::Gogs => signed("gogs", "x-gogs-signature", ""),
            Self::GitHub => signed("github", "x-hub-signature-256", "sha256="),
            Self::BitbucketServer => signed("bitbucket-server", "x-hub-signature", "sha256="),
            Self::GitLab => stated("gitlab", "x-gitlab-token"),
            Self::Bitbucket => stated("bitbucket", "x-hook-uuid"),
            Self::Azure => logged_in(),
        };
        verdict == Some(true)
    }
}

/// What GitHub sends after a push, for playing its part.
pub fn github_push(url: &str, branch: &str, commit: &str, secret: Option<&str>) -> Request<Bytes> {
    let body = json!({"ref": format!("refs/heads/{branch}"), "after": commit, "repository": {"html_url": url}});
    let body = Bytes::from(body.to_string());
    let mut request = Request::builder()
        .method(Method::POST)
        .header("content-type", "application/json")
        .header("x-github-event", "push");
    if let Some(secret) = secret {
        let signature = hmac(secret.as_bytes(), &body);
        request = request.header(
            "x-hub-signature-256",
            format!("sha256={}", hex::encode(signature)),
        );
    }
    request.body(body).expect("the headers are ASCII")
}

fn hmac(secret: &[u8], body: &[u8]) -> [u8; 32] {
    let keyed = Hmac::<Sha256>::new_from_slice(secret).expect("a key may have any length");
    Mac::chain_update(keyed, body)
        .finalize()
        .into_bytes()
        .into()
}

fn header<'a>(request: &'a Request<Bytes>, name: &str) -> &'a str {
    request
        .headers()
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn branch(reference: &Value) -> Option<&str> {
    reference.as_str()?.strip_prefix("refs/heads/")
}

/// `host/path`, equal for a repository's web page and its HTTP and SSH URLs.
fn identity(url: &str) -> Option<String> {
    let url = gix::url::parse(url).ok()?;
    let (host, path) = (
        url.host()?.to_lowercase(),
        url.path.to_string().to_lowercase(),
    );
    let host = host.strip_prefix("ssh.").unwrap_or(&host);
    let path = path.trim_matches('/');
    let path = path
        .strip_suffix(".git")
        .unwrap_or(path)
        .replace("/_git/", "/");
    Some(match (host, host.strip_suffix(".visualstudio.com")) {
        ("dev.azure.com" | "vs-ssh.visualstudio.com", _) => format!(
            "dev.azure.com/{}",
            path.strip_prefix("v3/").unwrap_or(&path)
        ),
        (_, Some(organization)) => format!("dev.azure.com/{organization}/{path}"),
        _ => format!("{host}/{path}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMIT: &str = "6113728f27ae82c7b1a177c8d03f9e96e0adf246";
    const URL: &str = "https://host.example/team/shop";

    fn request(headers: &[(&str, &str)], body: impl ToString) -> Request<Bytes> {
        let builder = headers
            .iter()
            .fold(Request::builder(), |builder, (name, value)| {
                builder.header(*name, *value)
            });
        builder.body(body.to_string().into()).unwrap()
    }

    #[test]
    fn each_host_announces_a_branch_and_its_commit() {
        let main = "refs/heads/main";
        let github = json!({"ref": main, "after": COMMIT, "repository": {"html_url": URL}});
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("payload", &github.to_string())
            .finish();
        let new = json!({"type": "branch", "name": "main", "target": {"hash": COMMIT}});
        for request in [
            request(&[("X-GitHub-Event", "push")], &github),
            request(
                &[
                    ("X-GitHub-Event", "push"),
                    ("Content-Type", "application/x-www-form-urlencoded"),
                ],
                form,
            ),
            request(&[("X-Gogs-Event", "push")], &github),
            request(
                &[("X-Gitlab-Event", "Push Hook")],
                json!({"ref": main, "checkout_sha": COMMIT, "project": {"web_url": URL}}),
            ),
            request(
                &[("X-Hook-UUID", "id"), ("X-Event-Key", "repo:push")],
                json!({"push": {"changes": [{"new": null}, {"new": new}]}, "repository": {"links": {"html": {"href": URL}}}}),
            ),
            request(
                &[("X-Event-Key", "repo:refs_changed")],
                json!({"changes": [{"refId": main, "toHash": COMMIT}], "repository": {"links": {"clone": [{"href": URL}]}}}),
            ),
            request(
                &[("X-Vss-ActivityId", "id")],
                json!({"eventType": "git.push", "resource": {"refUpdates": [{"name": main, "newObjectId": COMMIT}], "repository": {"remoteUrl": URL}}}),
            ),
        ] {
            let pushed = Host::of(&request).unwrap().pushes(&request).unwrap();
            assert_eq!(
                pushed.heads,
                [("main".into(), COMMIT.into())].into(),
                "{request:?}"
            );
            assert!(
                pushed.is_to("git@host.example:Team/shop.git")
                    && !pushed.is_to("https://host.example/team/shop2")
            );
        }
    }

    #[test]
    fn tags_deletions_and_other_events_announce_nothing() {
        for (event, reference, after) in [
            ("push", "refs/tags/v1", COMMIT),
            ("push", "refs/heads/main", &"0".repeat(40)),
            ("ping", "refs/heads/main", COMMIT),
        ] {
            let request = request(
                &[("X-GitHub-Event", event)],
                json!({"ref": reference, "after": after}),
            );
            assert_eq!(Host::GitHub.pushes(&request), Some(Pushed::default()));
        }
    }

    #[test]
    fn the_spellings_of_an_azure_repository_are_one() {
        for url in [
            "https://acme@dev.azure.com/acme/web/_git/shop",
            "git@ssh.dev.azure.com:v3/acme/web/shop",
            "https://acme.visualstudio.com/web/_git/shop",
            "acme@vs-ssh.visualstudio.com:v3/acme/web/shop",
        ] {
            assert_eq!(
                identity(url).as_deref(),
                Some("dev.azure.com/acme/web/shop"),
                "{url}"
            );
        }
    }

    #[test]
    fn a_secret_longer_than_a_block_is_hashed_first() {
        // Test case 6 of RFC 4231.
        let signature = hmac(
            &[0xaa; 131],
            b"Test Using Larger Than Block-Size Key - Hash Key First",
        );
        assert_eq!(
            hex::encode(signature),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54"
        );
    }

    #[test]
    fn each_host_proves_the_secret_in_its_own_way() {
        // Test case 2 of RFC 4231.
        let (body, signature) = (
            "what do ya want for nothing?",
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
        );
        let prefixed = format!("sha256={signature}");
        let data = |secret: &str| {
            let keys = [
                "gogs",
                "github",
                "gitlab",
                "bitbucket",
                "bitbucket-server",
                "azure-username",
                "azure-password",
            ];
            keys.map(|key| (key.to_owned(), BASE64_STANDARD.encode(secret)))
                .into()
        };
        for (host, proof) in [
            (Host::Gogs, ("X-Gogs-Signature", signature)),
            (Host::GitHub, ("X-Hub-Signature-256", &prefixed)),
            (Host::BitbucketServer, ("X-Hub-Signature", &prefixed)),
            (Host::GitLab, ("X-Gitlab-Token", "Jefe")),
            (Host::Bitbucket, ("X-Hook-UUID", "Jefe")),
            (Host::Azure, ("Authorization", "Basic SmVmZTpKZWZl")),
        ] {
            assert!(
                host.verify(&request(&[proof], body), &data("Jefe\n")),
                "{host:?}"
            );
            assert!(
                !host.verify(&request(&[proof], body), &data("other")),
                "{host:?}"
            );
            assert!(
                !host.verify(&request(&[proof], body), &BTreeMap::new()),
                "{host:?}"
            );
            assert!(!host.verify(&request(&[], body), &data("")), "{host:?}");
        }
    }
}
