//! Lists an ImageScan's tags and selects one.

use anyhow::Context;
use fleetlab_manifest::version::{Range, Version};
use fleetlab_plan::spec::ImagePolicyChoice;

use super::{ImageScan, ImageScanStatus, SCANNED, Scanner, interval};
use crate::images::secrets;
use crate::runtime::{Key, Kind, Kube, Next};
use crate::sources::{Credentials, Image};

impl Scanner {
    pub(super) async fn scan(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let wrote = |reply| {
            if let Some(change) = self.scans.record(&reply) {
                self.scan_changed(&change);
            }
        };
        kube.catch_up(|kind| (kind == ImageScan::RESOURCE).then_some(wrote))
            .await?;
        let Some(scan) = self.scans.get(key).filter(|scan| !scan.spec.suspend) else {
            return Ok(Next::OnChange);
        };
        if !self.is_ours(
            self.repos
                .get(&key.sibling(&*scan.spec.gitrepo_name))
                .as_deref(),
        ) {
            return Ok(Next::OnChange);
        }
        let mut status = ImageScanStatus {
            observed_generation: scan.metadata.generation,
            ..scan.status.clone()
        };
        let outcome = self.select(kube, &scan, &mut status).await;
        let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        status
            .conditions
            .set_outcome(SCANNED, error.as_deref(), self.env.now());
        match &error {
            Some(error) => status
                .conditions
                .set("Stalled", true, "Stalled", error, self.env.now()),
            None => status.conditions.remove("Stalled"),
        }
        let reply = kube
            .of::<ImageScan>(key)
            .change_status(&scan.status, &status)
            .await?;
        reply.into_iter().for_each(wrote);
        outcome
    }

    async fn select(
        &self,
        kube: &Kube,
        scan: &ImageScan,
        status: &mut ImageScanStatus,
    ) -> anyhow::Result<Next> {
        let spec = &scan.spec;
        let interval = interval(&spec.interval).context("spec.interval")?;
        let image = Image::parse(Image::split_tag(&spec.image).0)?;
        let credentials = match &spec.secret_ref {
            Some(secret) => Credentials::from_secret(
                &secrets::read(kube, &scan.key().sibling(&*secret.name)).await?,
            )?,
            None => Credentials::default(),
        };
        let registry = &self.env.sources.registry;
        let tags = registry.tags(&image, &credentials).await?;
        let tag = latest(&spec.policy, &tags)?;
        status.latest_digest = registry.digest(&image, tag, &credentials).await?;
        status.canonical_image_name = image.to_string();
        status.latest_image = format!("{image}:{tag}");
        status.latest_tag.clone_from(tag);
        status.last_scan_time = self.env.now().to_string();
        Ok(Next::After(interval))
    }
}

/// Unlike Flux, Fleet takes the greatest tag for `desc`, and accepts short versions such as `1.2`.
fn latest<'a>(policy: &ImagePolicyChoice, tags: &'a [String]) -> anyhow::Result<&'a String> {
    if let (None, Some(alphabetical)) = (&policy.semver, &policy.alphabetical) {
        let greatest =
            alphabetical.order.is_empty() || alphabetical.order.eq_ignore_ascii_case("desc");
        return if greatest {
            tags.iter().max()
        } else {
            tags.iter().min()
        }
        .context("no tag found");
    }
    let wanted = policy.semver.as_ref().map_or("*", |semver| &semver.range);
    let range = Range::parse(wanted).context("policy.semver.range")?;
    let versions = tags
        .iter()
        .rev()
        .filter_map(|tag| Some((Version::parse(tag).ok()?, tag)));
    let highest = versions
        .filter(|(version, _)| range.matches(version))
        .max_by(|one, other| one.0.cmp(&other.0));
    highest
        .map(|(_, tag)| tag)
        .with_context(|| format!("no available version matching {wanted}"))
}
