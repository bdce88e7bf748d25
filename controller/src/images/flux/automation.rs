//! ImageUpdateAutomation: writes the selected images to the markers, commits and pushes.

use std::rc::Rc;
use std::time::Duration;

use fleetlab_plan::{Diagnostic, Quirk};
use fleetlab_render::template::Entropy;

use super::api::{
    Automation, AutomationSpec, AutomationStatus, GitRef, GitRepository, GitRepositorySpec, GitSpec,
};
use super::git_repository::{GIT_FAILED, Head, Remote, checkout_failed};
use super::message::{self, Subject};
use super::outcome::{self, Failure, Outcome, Success, within};
use super::setters::Setters;
use super::{Flux, Reconciled, Role, Run};
use crate::images::markers::{self, Marked, POLICY_KEY};
use crate::images::report;
use crate::runtime::{Cache, EventType, Key, Next};
use crate::sources::{self, Author, Commit, Destination, Push, Reference};

/// Changes that come this close together go into one commit.
pub(super) const GATHER: Duration = Duration::from_secs(1);

const NO_SOURCE: &str = "SourceManagerFailed";
const BAD_SOURCE: &str = "InvalidSourceConfiguration";
const UNCONFIGURED: &str = "failed configuring source manager";

/// The markers of one commit. They are found again only when the branch moves.
pub(super) struct Checkout {
    commit: String,
    path: String,
    marked: Marked,
}

/// Where an automation starts from and pushes to.
struct Route<'a> {
    checkout: Option<&'a GitRef>,
    branch: &'a str,
    also: Option<Destination>,
}

impl Reconciled for AutomationSpec {
    const ROLE: Role = Role::ImageUpdateAutomation;
    type Own = AutomationStatus;

    fn cache(flux: &Flux) -> &Cache<Automation> {
        &flux.automations
    }

    fn is_suspended(&self) -> bool {
        self.suspend
    }

    fn forget(flux: &Flux, key: &Key) {
        flux.checkouts.borrow_mut().remove(key);
    }

    async fn reconcile(run: &Run<'_, Self>, status: &mut Self::Own) -> Outcome {
        let (env, spec) = (&run.flux.env, &run.object.spec);
        status.last_automation_run_time = env.now().to_string();
        let interval = outcome::interval(&spec.interval)?;
        let git = check(spec)?;
        let source = run.source()?;
        let route = Route::of(git, &source)?;
        let remote = Remote::open(run.flux, &run.kube, &source)
            .await
            .map_err(|failure| failure.because(NO_SOURCE, UNCONFIGURED))?;
        let mut head = remote.head(route.checkout).await?;
        let parent = route.parent(&remote, &head).await?;
        let checkout = run.checkout(&remote, &parent).await?;

        let mut setters = Setters::new(run, remote.url)?;
        let (edits, changes) = checkout
            .marked
            .update(|file, marker| setters.resolve(file, marker));
        if !edits.is_empty() {
            let subject = Subject {
                automation: run.key,
                root: &spec.update.path,
                marked: &checkout.marked,
                edits: &edits,
            };
            // What a commit message shows must not give away the key of generated passwords.
            let message = message::render(&git.commit, &subject, &Entropy::seeded(0, env.now()))?;
            let author = Author {
                name: git.commit.author.name.clone(),
                email: git.commit.author.email.clone(),
            };
            let push = Push {
                parent,
                commit: Commit {
                    changes,
                    message,
                    author,
                    time: env.now(),
                },
                branch: route.branch.to_owned(),
                also: route.also,
                options: git
                    .push
                    .options
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect(),
            };
            let pushed = match within(
                remote.timeout,
                remote.git.push(remote.url, &remote.credentials, &push),
            )
            .await
            {
                Err(sources::Error::Stale(_)) => return Ok(run.start_over()),
                pushed => pushed.map_err(|error| {
                    Failure::retried(GIT_FAILED, format_args!("failed to update source: {error}"))
                })?,
            };
            let summary = format!(
                "pushed commit '{pushed:.7}' to branch '{}'\n{}",
                push.branch, push.commit.message
            );
            run.events()
                .record(EventType::Normal, "Succeeded", &summary)
                .await;
            if head.name == push.branch {
                head.commit.clone_from(&pushed);
            }
            status.last_push_commit = pushed;
            status.last_push_time = env.now().to_string();
        }
        status.observed_source_revision = head.revision();
        status.observed_policies = setters.images;

        let problems = checkout.problems(setters.problems);
        let told = run
            .object
            .status
            .common
            .ready()
            .map(|ready| &*ready.message);
        let message = report::marker_problems(&problems, told, &run.events(), env).await;
        Ok(Success::Ready {
            message: message.unwrap_or_else(|| "repository up-to-date".into()),
            next: Next::After(interval),
        })
    }
}

fn check(spec: &AutomationSpec) -> Result<&GitSpec, Failure> {
    if !matches!(&*spec.source_ref.kind, "" | "GitRepository") {
        return Err(Failure::stalled(
            BAD_SOURCE,
            format_args!("source kind '{}' not supported", spec.source_ref.kind),
        ));
    }
    if !matches!(&*spec.update.strategy, "" | "Setters") {
        return Err(Failure::stalled(
            "InvalidUpdateStrategy",
            format_args!(
                "update.strategy must be Setters, not {:?}",
                spec.update.strategy
            ),
        ));
    }
    let git = spec
        .git
        .as_ref()
        .filter(|git| !git.commit.author.email.is_empty());
    let git = git
        .ok_or_else(|| Failure::stalled(BAD_SOURCE, "spec.git.commit.author.email is required"))?;
    if git.commit.signing_key.is_some() {
        return Err(Failure::unsupported("git.commit.signingKey"));
    }
    Ok(git)
}

impl Run<'_, AutomationSpec> {
    fn source(&self) -> Result<Rc<GitRepository>, Failure> {
        let mut key = self.object.spec.source_ref.key(self.key);
        if key.namespace != self.key.namespace
            && self.flux.env.profile.has(Quirk::SourceRefSameNamespace)
        {
            key.namespace.clone_from(&self.key.namespace);
        }
        self.check_reach::<GitRepositorySpec>(&key)
            .map_err(|denial| Failure::stalled("AccessDenied", denial))?;
        self.require::<GitRepositorySpec>(&key, "sourceRef")
            .map_err(|failure| {
                failure.because(
                    NO_SOURCE,
                    &format!("{UNCONFIGURED}: referenced git repository does not exist"),
                )
            })
    }

    async fn checkout(&self, remote: &Remote<'_>, commit: &str) -> Result<Rc<Checkout>, Failure> {
        let path = &self.object.spec.update.path;
        let last = self.flux.checkouts.borrow().get(self.key).cloned();
        if let Some(last) = last.filter(|last| last.commit == commit && last.path == *path) {
            return Ok(last);
        }
        let tree = within(
            remote.timeout,
            remote.git.tree(remote.url, &remote.credentials, commit),
        )
        .await
        .map_err(checkout_failed)?;
        let marked = markers::find(&*tree, &[path], POLICY_KEY).map_err(|error| {
            Failure::retried(
                "UpdateFailed",
                format_args!("failed to apply policies: {error}"),
            )
        })?;
        let checkout = Rc::new(Checkout {
            commit: commit.to_owned(),
            path: path.clone(),
            marked,
        });
        self.flux
            .checkouts
            .borrow_mut()
            .insert(self.key.clone(), checkout.clone());
        Ok(checkout)
    }

    /// Somebody pushed first, which is no failure.
    fn start_over(&self) -> Success {
        self.flux
            .schedule(super::Job(AutomationSpec::ROLE, self.key.clone()));
        Success::Pending
    }
}

impl Checkout {
    fn problems(&self, mut unresolved: Vec<Diagnostic>) -> Vec<Diagnostic> {
        unresolved.extend_from_slice(&self.marked.problems);
        unresolved.sort();
        if self.marked.files.is_empty() && unresolved.is_empty() {
            let path = if self.path.is_empty() {
                "."
            } else {
                &self.path
            };
            let message = format!("no file under {path:?} has an {POLICY_KEY} marker");
            unresolved.push(
                Diagnostic::warning("image-marker", message)
                    .hint("check update.path and the branch"),
            );
        }
        unresolved
    }
}

impl<'a> Route<'a> {
    fn of(git: &'a GitSpec, source: &'a GitRepository) -> Result<Self, Failure> {
        let checkout = git
            .checkout
            .as_ref()
            .map(|checkout| &checkout.r#ref)
            .or(source.spec.r#ref.as_ref());
        let branches = [
            Some(&git.push.branch),
            checkout.map(|checkout| &checkout.branch),
        ];
        let Some(branch) = branches
            .into_iter()
            .flatten()
            .find(|branch| !branch.is_empty())
        else {
            let message = "push spec not provided, and cannot be inferred from .spec.git.checkout.ref or GitRepository .spec.ref";
            return Err(Failure::waiting(
                NO_SOURCE,
                format_args!("{UNCONFIGURED}: {message}"),
            ));
        };
        let also = (!git.push.refspec.is_empty()).then(|| destination(&git.push.refspec, branch));
        Ok(Self {
            checkout,
            branch,
            also: also.transpose()?,
        })
    }

    /// A push branch other than the one checked out is continued if it exists.
    async fn parent(&self, remote: &Remote<'_>, head: &Head) -> Result<String, Failure> {
        let is_pinned = self.checkout.is_some_and(|checkout| {
            *checkout
                != GitRef {
                    branch: checkout.branch.clone(),
                    ..GitRef::default()
                }
        });
        if head.name == self.branch && !is_pinned {
            return Ok(head.commit.clone());
        }
        match remote
            .resolve(&Reference::Branch(self.branch.to_owned()))
            .await
        {
            Err(sources::Error::NotFound(_)) => Ok(head.commit.clone()),
            continued => continued.map_err(checkout_failed),
        }
    }
}

fn destination(refspec: &str, branch: &str) -> Result<Destination, Failure> {
    let (force, pair) = refspec
        .strip_prefix('+')
        .map_or((false, refspec), |pair| (true, pair));
    let is_our_commit = |source: &str| {
        source == "HEAD" || source.strip_prefix("refs/heads/").unwrap_or(source) == branch
    };
    match pair.split_once(':') {
        Some((source, name)) if is_our_commit(source) && name.starts_with("refs/") => {
            Ok(Destination {
                name: name.to_owned(),
                force,
            })
        }
        _ => Err(Failure::stalled(
            BAD_SOURCE,
            format_args!(
                "git.push.refspec {refspec:?} must have the form refs/heads/{branch}:refs/…"
            ),
        )),
    }
}
