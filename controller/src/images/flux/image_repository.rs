//! ImageRepository: lists an image's tags at an interval.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use fleetlab_manifest::go_regex;
use fleetlab_plan::spec::LocalObjectReference;
use regex::Regex;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::api::{ImageRepository, ImageRepositorySpec, ImageRepositoryStatus, ScanResult};
use super::outcome::{self, Failure, Outcome, Success, within};
use super::{Flux, Reconciled, Role, Run};
use crate::images::secrets;
use crate::runtime::{Cache, Key, Kind, Kube, Next, Resource};
use crate::sources::{Credentials, Image};

const SERVICE_ACCOUNTS: Resource = Resource::namespaced("v1", "ServiceAccount", "serviceaccounts");
const SIGNATURES: &str = r"^.*\.sig$";
const LATEST_TAGS: usize = 10;
/// The default timeout is the interval, which may be too short for any registry.
const SHORTEST_DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The tags that an ImageRepository offers its policies.
pub(super) struct Scan {
    /// The `spec.image` that was scanned.
    pub image: String,
    /// Sorted.
    pub tags: Vec<String>,
    exclusions: Exclusions,
}

#[derive(Clone)]
struct Exclusions {
    patterns: Vec<String>,
    compiled: Vec<Regex>,
}

impl Scan {
    /// Whether a tag is absent although it was not excluded.
    pub fn lacks(&self, tag: &String) -> bool {
        self.tags.binary_search(tag).is_err() && !self.exclusions.cover(tag)
    }
}

impl Exclusions {
    fn new(patterns: &[String]) -> Result<Self, Failure> {
        let compiled = patterns
            .iter()
            .map(|pattern| go_regex::compile(pattern))
            .collect::<Result<_, _>>();
        let compiled = compiled
            .map_err(|error| Failure::invalid(format_args!("spec.exclusionList: {error}")))?;
        Ok(Self {
            patterns: patterns.to_vec(),
            compiled,
        })
    }

    fn cover(&self, tag: &str) -> bool {
        (self.patterns.is_empty() && tag.ends_with(".sig"))
            || self.compiled.iter().any(|pattern| pattern.is_match(tag))
    }
}

impl Reconciled for ImageRepositorySpec {
    const ROLE: Role = Role::ImageRepository;
    type Own = ImageRepositoryStatus;

    fn cache(flux: &Flux) -> &Cache<ImageRepository> {
        &flux.image_repositories
    }

    fn is_suspended(&self) -> bool {
        self.suspend
    }

    fn concerns_dependants(old: &Self::Status, new: &Self::Status) -> bool {
        old.common.conditions != new.common.conditions
    }

    fn forget(flux: &Flux, key: &Key) {
        flux.scans.borrow_mut().remove(key);
    }

    async fn reconcile(run: &Run<'_, Self>, status: &mut Self::Own) -> Outcome {
        let (flux, spec) = (run.flux, &run.object.spec);
        let interval = outcome::interval(&spec.interval)?;
        let last = flux.scans.borrow().get(run.key).cloned();
        let last = last.filter(|last| {
            last.image == spec.image && last.exclusions.patterns == spec.exclusion_list
        });
        let exclusions = match &last {
            Some(last) => last.exclusions.clone(),
            None => Exclusions::new(&spec.exclusion_list)?,
        };
        let access = Access::to(&run.kube, run.object).await?;
        let listed = within(
            access.timeout,
            flux.env
                .sources
                .registry
                .tags(&access.image, &access.credentials),
        )
        .await;
        let mut tags = listed.map_err(|error| {
            Failure::retried("ReadOperationFailed", format_args!("scan failed: {error}"))
        })?;
        tags.retain(|tag| !exclusions.cover(tag));
        tags.sort_unstable();

        let result = ScanResult {
            revision: hex::encode(&Sha256::digest(tags.join(","))[..8]),
            tag_count: tags.len(),
            scan_time: flux.env.now().to_string(),
            latest_tags: tags.iter().rev().take(LATEST_TAGS).cloned().collect(),
        };
        let message = format!(
            "successful scan: found {} tags with checksum {}",
            result.tag_count, result.revision
        );
        *status = ImageRepositoryStatus {
            canonical_image_name: access.image.to_string(),
            last_scan_result: Some(result),
            observed_exclusion_list: if spec.exclusion_list.is_empty() {
                vec![SIGNATURES.into()]
            } else {
                spec.exclusion_list.clone()
            },
        };
        if last.is_none_or(|last| last.tags != tags) {
            flux.scans.borrow_mut().insert(
                run.key.clone(),
                Rc::new(Scan {
                    image: spec.image.clone(),
                    tags,
                    exclusions,
                }),
            );
            flux.announce(Self::ROLE, run.key);
        }
        Ok(Success::Ready {
            message,
            next: Next::After(interval),
        })
    }
}

/// How to ask an ImageRepository's registry.
pub(super) struct Access {
    pub image: Image,
    pub credentials: Credentials,
    pub timeout: Duration,
}

impl Access {
    pub async fn to(kube: &Kube, repository: &ImageRepository) -> Result<Self, Failure> {
        let spec = &repository.spec;
        outcome::check_provider(&spec.provider)?;
        let default_timeout = outcome::interval(&spec.interval)?.max(SHORTEST_DEFAULT_TIMEOUT);
        let unauthenticated = |error: anyhow::Error| {
            Failure::retried(
                "AuthenticationFailed",
                error.context("failed to configure authentication options"),
            )
        };
        Ok(Self {
            image: Image::parse(&spec.image)
                .map_err(|error| Failure::stalled("ImageURLInvalid", error))?,
            timeout: outcome::timeout(&spec.timeout, default_timeout)?,
            credentials: credentials(kube, repository)
                .await
                .map_err(unauthenticated)?,
        })
    }
}

async fn credentials(kube: &Kube, repository: &ImageRepository) -> anyhow::Result<Credentials> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct ServiceAccount {
        image_pull_secrets: Vec<LocalObjectReference>,
    }

    let (spec, key) = (&repository.spec, repository.key());
    let mut account = ServiceAccount::default();
    if !spec.service_account_name.is_empty() {
        let name = key.sibling(&*spec.service_account_name);
        let found = kube.at(&SERVICE_ACCOUNTS, &name).get().await?;
        account = found.with_context(|| {
            format!(
                "ServiceAccount {:?} not found in namespace {:?}",
                name.name, name.namespace
            )
        })?;
    }
    let mut credentials = Credentials {
        plain_http: spec.insecure,
        ..Credentials::default()
    };
    for secret in account
        .image_pull_secrets
        .iter()
        .chain(&spec.secret_ref)
        .chain(&spec.cert_secret_ref)
    {
        credentials.add_secret(&secrets::read(kube, &key.sibling(&*secret.name)).await?)?;
    }
    if let Some(secret) = &spec.proxy_secret_ref {
        credentials.add_proxy_secret(&secrets::read(kube, &key.sibling(&*secret.name)).await?)?;
    }
    Ok(credentials)
}
