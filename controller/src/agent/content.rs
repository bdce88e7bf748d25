//! Fetches what a BundleDeployment points to: a bundle's files, or a HelmOp's chart.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetlab_plan::read::ChartRef;
use fleetlab_plan::release;
use fleetlab_plan::spec::BundleHelmOptions;
use fleetlab_render::helm::Chart;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::helm::{Charts, StoredChart};
use super::pass::Pass;
use crate::api::{self, BundleDeployment, Secret};
use crate::runtime::Key;
use crate::sources::Credentials;

/// The contents in use by any agent of this process, by name.
#[derive(Default)]
struct Library {
    contents: RefCell<BTreeMap<String, Weak<Content>>>,
    /// The size at which names that nobody uses any more are next cleared out.
    tidy_at: Cell<usize>,
}

impl Library {
    fn entry(&self, name: &str, known: Rc<Charts>) -> Rc<Content> {
        let mut contents = self.contents.borrow_mut();
        if let Some(content) = contents.get(name).and_then(Weak::upgrade) {
            return content;
        }
        if contents.len() >= self.tidy_at.get() {
            contents.retain(|_, content| content.strong_count() > 0);
            self.tidy_at.set(2 * contents.len() + 16);
        }
        let content = Rc::new(Content {
            known,
            ..Content::default()
        });
        contents.insert(name.to_owned(), Rc::downgrade(&content));
        content
    }
}

/// A bundle's files, fetched and parsed once for as long as some release is made from them.
#[derive(Default)]
pub struct Content {
    files: OnceCell<release::Content>,
    charts: RefCell<Vec<(Chart, Rc<StoredChart>)>>,
    known: Rc<Charts>,
}

impl Content {
    pub async fn fetch(pass: &Pass<'_>, deployment: &BundleDeployment) -> Result<Rc<Self>> {
        let spec = &deployment.spec;
        ensure!(
            !spec.oci_contents,
            "this agent cannot read a bundle that is stored in an OCI registry: unset ociRegistrySecret"
        );
        let env = &pass.agent.env;
        let entry = |name: &str| env.shared::<Library>().entry(name, env.shared());
        let content;
        if let Some(access) = &spec.helm_chart_options {
            // The bundle is part of the name, so that none gets a chart with another's credentials.
            let (helm, sync) = (spec.options.helm(), spec.options.force_sync_generation);
            content = entry(&format!(
                "{:?}",
                (pass.bundle, sync, &helm.repo, &helm.chart, &helm.version)
            ));
            pass.aside(
                content
                    .files
                    .get_or_try_init(|| download(pass, deployment, access)),
            )
            .await?;
        } else {
            let name = name_in(&spec.deployment_id);
            content = entry(name);
            content.files.get_or_try_init(|| read(pass, name)).await?;
        }
        Ok(content)
    }

    pub fn files(&self) -> &release::Content {
        self.files
            .get()
            .expect("a content is handed out once it is fetched")
    }

    /// One of this content's charts, as release records embed it.
    pub fn stored(&self, chart: &Chart) -> Result<Rc<StoredChart>> {
        let mut charts = self.charts.borrow_mut();
        if let Some((_, stored)) = charts
            .iter()
            .find(|(known, _)| std::ptr::eq(known.record(), chart.record()))
        {
            return Ok(stored.clone());
        }
        let stored = Rc::new(self.known.add(chart.record())?);
        charts.push((chart.clone(), stored.clone()));
        Ok(stored)
    }
}

/// The name of the Content in a deployment ID.
pub fn name_in(deployment_id: &str) -> &str {
    deployment_id
        .split_once(':')
        .map_or(deployment_id, |(name, _)| name)
}

async fn read(pass: &Pass<'_>, name: &str) -> Result<release::Content> {
    let stored = pass
        .management
        .get::<api::Content>(&Key::global(name))
        .await?;
    let stored = stored.with_context(|| format!("contents.fleet.cattle.io {name:?} not found"))?;
    let gzip = BASE64_STANDARD
        .decode(&stored.fields.content)
        .context("the content is not base64")?;
    Ok(release::Content::from_gzip(&gzip, &pass.agent.env.profile)?)
}

async fn download(
    pass: &Pass<'_>,
    deployment: &BundleDeployment,
    access: &BundleHelmOptions,
) -> Result<release::Content> {
    let mut credentials = Credentials::default();
    if !access.secret_name.is_empty() {
        let key = Key::new(&*deployment.metadata.namespace, &*access.secret_name);
        let secret: Option<Value> = pass.management.of::<Secret>(&key).get().await?;
        credentials
            .add_secret(&secret.with_context(|| format!("secrets {:?} not found", key.name))?)?;
    }
    credentials.insecure_skip_verify |= access.insecure_skip_tls_verify;
    if credentials.ca_bundle.is_none() && !access.ca_bundle.is_empty() {
        credentials.ca_bundle = Some(
            BASE64_STANDARD
                .decode(&access.ca_bundle)
                .context("the CA bundle is not base64")?,
        );
    }
    let (env, options) = (&pass.agent.env, deployment.spec.options.helm());
    let chart = env
        .sources
        .fetch_chart(&ChartRef::of(options), &credentials)
        .await?;
    Ok(release::Content::of_chart(options, &chart, &env.profile))
}
