//! ImagePolicy: selects one tag of an ImageRepository.

use std::rc::Rc;

use fleetlab_plan::Quirk;

use super::api::{
    ImagePolicy, ImagePolicySpec, ImagePolicyStatus, ImageRef, ImageRepository, ImageRepositorySpec,
};
use super::image_repository::{Access, Scan};
use super::outcome::{self, Failure, Outcome, Success, within};
use super::selection::Rule;
use super::{Flux, Reconciled, Role, Run};
use crate::api::Namespace;
use crate::runtime::{Cache, EventType, Key, Kind, Next};

const NOT_READY: &str = "DependencyNotReady";
const DENIED: &str = "AccessDenied";
const UNREACHED: &str = "failed to get the referred ImageRepository";

#[derive(Clone, Copy, PartialEq)]
enum Reflection {
    Never,
    IfNotPresent,
    Always,
}

impl Reconciled for ImagePolicySpec {
    const ROLE: Role = Role::ImagePolicy;
    type Own = ImagePolicyStatus;

    fn cache(flux: &Flux) -> &Cache<ImagePolicy> {
        &flux.policies
    }

    fn is_suspended(&self) -> bool {
        self.suspend
    }

    fn concerns_dependants(old: &Self::Status, new: &Self::Status) -> bool {
        old != new
    }

    async fn reconcile(run: &Run<'_, Self>, status: &mut Self::Own) -> Outcome {
        let spec = &run.object.spec;
        let (reflection, next) = reflection(spec)?;
        let rule = Rule::of(spec).map_err(|error| {
            Failure::stalled("InvalidPolicy", format_args!("invalid policy: {error}"))
        })?;
        let repository = run.repository().await?;
        let Some(scan) = run.scan(&repository)? else {
            return Ok(Success::Pending);
        };
        let tag = rule
            .select(&scan.tags)
            .map_err(|error| Failure::waiting("Failure", error))?;
        let mut latest = ImageRef {
            name: scan.image.clone(),
            tag: tag.clone(),
            digest: String::new(),
        };

        let is_current = |old: &&ImageRef| (&old.name, &old.tag) == (&latest.name, &latest.tag);
        let current = status.latest_ref.as_ref().filter(is_current);
        let before = if current.is_some() {
            &status.observed_previous_ref
        } else {
            &status.latest_ref
        };
        let downgrade = before
            .as_ref()
            .and_then(|before| run.downgrade(&rule, &scan, before, &latest));
        if let Some(downgrade) = downgrade.as_ref().filter(|_| current.is_none()) {
            if spec.refuse_downgrades {
                return Err(Failure::waiting(
                    "DowngradeRefused",
                    format_args!("refused a {downgrade}"),
                ));
            }
            run.events()
                .record(EventType::Warning, "Downgrade", downgrade)
                .await;
        }

        let known = current
            .map(|current| &current.digest)
            .filter(|digest| !digest.is_empty());
        latest.digest = match (reflection, known) {
            (Reflection::Never, _) => String::new(),
            (Reflection::IfNotPresent, Some(known)) => known.clone(),
            _ => run.digest(&repository, &latest).await?,
        };
        let mut message = format!(
            "Latest image tag for {} resolved to {}",
            latest.name, latest.tag
        );
        if !latest.digest.is_empty() {
            message += &format!(" with digest {}", latest.digest);
        }
        if status.latest_ref.as_ref() != Some(&latest) {
            status.observed_previous_ref = status.latest_ref.replace(latest);
        }
        message.extend(
            status
                .observed_previous_ref
                .iter()
                .map(|previous| format!(" (previously {previous})")),
        );
        message.extend(downgrade.map(|downgrade| format!("; this is a {downgrade}")));
        Ok(Success::Ready { message, next })
    }
}

impl Run<'_, ImagePolicySpec> {
    async fn repository(&self) -> Result<Rc<ImageRepository>, Failure> {
        let key = self.object.spec.image_repository_ref.key(self.key);
        self.check_reach::<ImageRepositorySpec>(&key)
            .map_err(|denial| Failure::waiting(DENIED, format_args!("{UNREACHED}: {denial}")))?;
        let repository = self
            .require::<ImageRepositorySpec>(&key, "imageRepositoryRef")
            .map_err(|failure| {
                failure.because(
                    NOT_READY,
                    &format!("{UNREACHED}: referenced ImageRepository does not exist"),
                )
            })?;
        if key.namespace != self.key.namespace {
            self.check_admitted(&repository).await?;
        }
        Ok(repository)
    }

    /// A denial is retried, because a namespace's labels are not watched.
    async fn check_admitted(&self, repository: &ImageRepository) -> Result<(), Failure> {
        let namespace = self
            .kube
            .get::<Namespace>(&Key::global(&*self.key.namespace))
            .await;
        let labels = namespace
            .map_err(|error| Failure::retried("Failure", error))?
            .map(|found| found.metadata.labels)
            .unwrap_or_default();
        let mut selectors = repository
            .spec
            .access_from
            .iter()
            .flat_map(|access| &access.namespace_selectors);
        if selectors.any(|selector| {
            selector
                .compile()
                .is_ok_and(|selector| selector.matches(&labels))
        }) {
            return Ok(());
        }
        let (key, namespace) = (repository.key(), &self.key.namespace);
        Err(Failure::retried(
            DENIED,
            format_args!(
                "{UNREACHED}: access denied: the accessFrom of '{key}' does not admit namespace {namespace:?}"
            ),
        ))
    }

    /// The repository's tags, or nothing while its first scan is under way.
    fn scan(&self, repository: &ImageRepository) -> Result<Option<Rc<Scan>>, Failure> {
        let key = repository.key();
        let no_tags = |why: &str| {
            Err(Failure::waiting(
                NOT_READY,
                format_args!("no tags in ImageRepository '{key}'{why}"),
            ))
        };
        let scan = self
            .flux
            .scans
            .borrow()
            .get(&key)
            .filter(|scan| scan.image == repository.spec.image)
            .cloned();
        match (scan, repository.status.common.ready()) {
            (Some(scan), _) if scan.tags.is_empty() => no_tags(""),
            (Some(scan), _) => Ok(Some(scan)),
            (None, _) if repository.spec.suspend => no_tags(": it is suspended"),
            (None, Some(ready)) if ready.status == "False" => {
                no_tags(&format!(": {}", ready.message))
            }
            (None, _) => Ok(None),
        }
    }

    /// Describes a move to a worse tag that is only due to the better one's disappearance.
    fn downgrade(
        &self,
        rule: &Rule,
        scan: &Scan,
        from: &ImageRef,
        to: &ImageRef,
    ) -> Option<String> {
        let is_downgrade = from.name == to.name
            && scan.lacks(&from.tag)
            && rule.select([&from.tag, &to.tag]) == Ok(&from.tag)
            && !self.flux.env.profile.has(Quirk::ImageDowngradeUnflagged);
        is_downgrade.then(|| {
            format!(
                "downgrade from {0} to {1}: the registry no longer lists {0}",
                from.tag, to.tag
            )
        })
    }

    async fn digest(
        &self,
        repository: &ImageRepository,
        image: &ImageRef,
    ) -> Result<String, Failure> {
        let access = Access::to(&self.kube, repository).await?;
        let digest =
            self.flux
                .env
                .sources
                .registry
                .digest(&access.image, &image.tag, &access.credentials);
        let failed = |error| {
            Failure::retried(
                "Failure",
                format_args!("failed fetching digest of {image}: {error}"),
            )
        };
        within(access.timeout, digest).await.map_err(failed)
    }
}

fn reflection(spec: &ImagePolicySpec) -> Result<(Reflection, Next), Failure> {
    match (&*spec.digest_reflection_policy, &*spec.interval) {
        ("" | "Never", "") => Ok((Reflection::Never, Next::OnChange)),
        ("IfNotPresent", "") => Ok((Reflection::IfNotPresent, Next::OnChange)),
        ("Always", "") => Err(Failure::stalled(
            "IntervalNotConfigured",
            "spec.interval must be set when spec.digestReflectionPolicy is set to 'Always'",
        )),
        ("Always", interval) => Ok((
            Reflection::Always,
            Next::After(outcome::interval(interval)?),
        )),
        ("" | "Never" | "IfNotPresent", _) => Err(Failure::invalid(
            "spec.interval is only accepted when spec.digestReflectionPolicy is set to 'Always'",
        )),
        (other, _) => Err(Failure::invalid(format_args!(
            "spec.digestReflectionPolicy must be Never, IfNotPresent or Always, not {other:?}"
        ))),
    }
}
