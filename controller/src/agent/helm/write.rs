//! The ways in which one object is written.

use anyhow::{Context, Result};
use bytes::Bytes;
use fleetlab_manifest::fields::Managers;
use fleetlab_manifest::patch;
use fleetlab_plan::names;
use fleetlab_plan::quirk::{Profile, Quirk};
use serde_json::{Map, Value, json};

use super::method::{Method, Purpose};
use super::record::ApplyMethod;
use super::{Helm, ownership};
use crate::agent::cluster::Declared;
use crate::agent::ignored::{Ignored, SORTS};
use crate::agent::pass::Pass;
use crate::agent::secrecy;
use crate::runtime::{Key, Kube, Reply, Request, is_conflict, is_outage};

/// The one field manager of stock Fleet's agent.
const STOCK_MANAGER: &str = "fleetagent";
/// Followed by the bundle's name.
const MANAGER_PREFIX: &str = "fleetlab/";
/// How often a write is tried while somebody else keeps changing the object.
const ATTEMPTS: usize = 4;

/// Writes the objects of one release.
pub struct Writer<'a> {
    pub method: Method,
    kube: &'a Kube,
    manager: String,
    ignored: Ignored<'a>,
    pass: &'a Pass<'a>,
}

impl<'a> Writer<'a> {
    pub fn new(helm: &'a Helm<'a>, purpose: Purpose, force: bool) -> Self {
        let method = Method::choose(purpose, force, helm.profile());
        let manager = match method {
            Method::Apply | Method::Replace => {
                MANAGER_PREFIX.to_owned() + &names::concatenate(&[helm.pass.bundle.name()])
            }
            Method::SharedApply | Method::Patch | Method::ThreeWayPatch => STOCK_MANAGER.to_owned(),
        };
        Self {
            method,
            kube: &helm.kube,
            manager,
            ignored: Ignored::by(helm.options),
            pass: helm.pass,
        }
    }

    /// Writes a hook or a CRD, which belongs to no release.
    pub async fn create(&self, target: &Declared) -> Result<Reply> {
        let object = target.object.with_metadata(&metadata_of(target));
        let created = match self.method.recorded() {
            ApplyMethod::ServerSide => self.apply(target, object).await,
            ApplyMethod::ClientSide => self.post(target, object).await,
        };
        created.map_err(|error| secrecy::redact_refusal(error, &target.kind, self.profile()))
    }

    /// Makes an object of `release` what `target` declares, where `previous` was declared before.
    pub async fn write(
        &self,
        target: &Declared,
        previous: Option<&Value>,
        release: &Key,
    ) -> Result<()> {
        let starts_from_live =
            self.method.recorded() == ApplyMethod::ClientSide || !self.ignored.is_empty();
        let mut attempts = 1..ATTEMPTS;
        loop {
            let live = if starts_from_live {
                target.kind.get(self.kube, &target.key).await?
            } else {
                None
            };
            match self
                .write_once(target, previous, live.as_ref(), release)
                .await
            {
                Err(error)
                    if is_conflict(&error)
                        && !self.method.yields_to_conflict(self.profile())
                        && attempts.next().is_some() => {}
                Err(error) => {
                    if !is_conflict(&error) {
                        target.kind.set_doubted(&target.key, is_outage(&error));
                    }
                    return Err(secrecy::redact_refusal(error, &target.kind, self.profile()));
                }
                Ok(reply) => {
                    reply
                        .into_iter()
                        .for_each(|reply| self.pass.wrote(&target.kind, reply));
                    return Ok(());
                }
            }
        }
    }

    async fn write_once(
        &self,
        target: &Declared,
        previous: Option<&Value>,
        live: Option<&Value>,
        release: &Key,
    ) -> Result<Option<Reply>> {
        let ignoring = live.filter(|_| !self.ignored.is_empty());
        let metadata = || {
            let mut metadata = metadata_of(target);
            ownership::mark(&mut metadata, release);
            if let Some(live) = ignoring {
                self.leave_ignored_keys(&mut metadata, live);
            }
            metadata
        };
        let object = || match ignoring {
            None => target.object.marked(release, metadata),
            Some(_) => target.object.with_metadata(&metadata()),
        };
        let reply = match (self.method, live) {
            (Method::Apply, _) if target.kind.may_exist(&target.key) => {
                let reply = self.apply(target, object()).await?;
                self.inherit_fields(target, &metadata, reply).await?
            }
            (Method::Apply | Method::SharedApply, _) => self.apply(target, object()).await?,
            (_, None) => self.post(target, object()).await?,
            (Method::Replace, Some(live)) => {
                let previous = previous.map_or(&Value::Null, |previous| &previous["metadata"]);
                self.replace(target, metadata(), previous, &live["metadata"])
                    .await?
            }
            (Method::Patch | Method::ThreeWayPatch, Some(live)) => {
                let modified = serde_json::from_slice(&object())?;
                return self
                    .patch(target, previous.unwrap_or(&modified), &modified, live)
                    .await;
            }
        };
        Ok(Some(reply))
    }

    fn request<'r>(&'r self, target: &'r Declared) -> Request<'r> {
        self.kube
            .at(&target.kind.resource, &target.key)
            .managed_by(&self.manager)
    }

    fn profile(&self) -> &Profile {
        &self.pass.agent.env.profile
    }

    async fn post(&self, target: &Declared, object: Bytes) -> Result<Reply> {
        Ok(self.request(target).create(object).await?)
    }

    async fn apply(&self, target: &Declared, object: Bytes) -> Result<Reply> {
        let request = self.request(target).strict();
        let reply = match self.method {
            Method::SharedApply => request.apply_unforced(object).await,
            _ => request.apply(object).await,
        };
        reply.map_err(|error| {
            let lead = if error.is_conflict() {
                "conflict occurred while applying"
            } else {
                "server-side apply failed for"
            };
            let Declared { kind, key, .. } = target;
            let (group, version) = kind.resource.group_and_version();
            let subject = format!(
                "{}/{} {group}/{version}, Kind={}",
                key.namespace, key.name, kind.resource.kind
            );
            anyhow::Error::new(error).context(format!("{lead} object {subject}"))
        })
    }

    /// Takes over what stock Fleet, another bundle or a forced replacement wrote, and applies again.
    /// A field that they own as well could otherwise never be removed.
    async fn inherit_fields(
        &self,
        target: &Declared,
        metadata: &dyn Fn() -> Value,
        reply: Reply,
    ) -> Result<Reply> {
        #[derive(serde::Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            #[serde(default)]
            managed_fields: Vec<Entry>,
        }
        #[derive(serde::Deserialize)]
        struct Entry {
            #[serde(default)]
            manager: String,
        }
        let is_agent =
            |manager: &str| manager == STOCK_MANAGER || manager.starts_with(MANAGER_PREFIX);
        if reply
            .parse::<Object>()?
            .metadata
            .managed_fields
            .iter()
            .filter(|entry| is_agent(&entry.manager))
            .count()
            < 2
        {
            return Ok(reply);
        }

        let mut live: Value = reply.parse()?;
        let (agents, mut entries): (Vec<_>, Vec<_>) = Managers::of(&live)
            .0
            .into_iter()
            .partition(|entry| is_agent(&entry.manager));
        let Some(mut own) = agents
            .iter()
            .find(|entry| entry.applied && entry.manager == self.manager)
            .cloned()
        else {
            return Ok(reply);
        };
        agents
            .into_iter()
            .for_each(|entry| own.fields.add(entry.fields));
        entries.push(own);
        Managers(entries).write(&mut live);
        let patch = ["managedFields", "resourceVersion"].map(|field| {
            json!({"op": "replace", "path": format!("/metadata/{field}"), "value": live["metadata"][field]})
        });
        let live: Value = self.request(target).edit(&patch).await?.parse()?;
        let mut metadata = metadata();
        if !self.ignored.is_empty() {
            self.leave_ignored_keys(&mut metadata, &live);
        }
        self.apply(target, target.object.with_metadata(&metadata))
            .await
    }

    async fn replace(
        &self,
        target: &Declared,
        mut metadata: Value,
        previous: &Value,
        live: &Value,
    ) -> Result<Reply> {
        let kept = with_foreign_metadata(metadata.clone(), previous, live);
        if kept != metadata && !self.pass.has(Quirk::ForceDropsForeignMetadata) {
            metadata = kept;
        }
        metadata["resourceVersion"] = live["resourceVersion"].clone();
        self.request(target)
            .strict()
            .replace(target.object.with_metadata(&metadata))
            .await
            .context("failed to replace object")
    }

    async fn patch(
        &self,
        target: &Declared,
        original: &Value,
        modified: &Value,
        live: &Value,
    ) -> Result<Option<Reply>> {
        let mut patch = match target.kind.schema {
            Some(schema) => patch::three_way_strategic(original, modified, live, schema)
                .context("failed to create patch")?,
            None if self.method == Method::ThreeWayPatch => {
                patch::three_way_merge(original, modified, live)
            }
            None => patch::create_merge(original, modified),
        };
        if let Some(metadata) = patch.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("namespace");
        }
        let reply = match target.kind.schema {
            _ if patch.as_object().is_some_and(Map::is_empty) => return Ok(None),
            Some(_) => self.request(target).merge_strategically(&patch).await,
            None => self.request(target).merge(&patch).await,
        };
        let subject = || {
            format!(
                "cannot patch {:?} with kind {}",
                target.key.name, target.kind.resource.kind
            )
        };
        reply.map(Some).with_context(subject)
    }

    /// Rewrites the ignored keys so that the write leaves them as they are on the live object.
    fn leave_ignored_keys(&self, metadata: &mut Value, live: &Value) {
        let managers = Managers::of(live);
        let own = managers
            .0
            .iter()
            .find(|entry| entry.applied && entry.manager == self.manager);
        // An apply removes only what its manager owns, and must not come to own the keys of others.
        let must_repeat = |sort, key: &str| {
            self.method.recorded() == ApplyMethod::ClientSide
                || own.is_some_and(|own| own.fields.contains(&["metadata", sort, key]))
        };
        for sort in SORTS {
            let Some(keys) = metadata[sort].as_object_mut() else {
                continue;
            };
            keys.retain(|key, _| !self.ignored.covers(sort, key));
            let present = live["metadata"][sort].as_object().into_iter().flatten();
            let repeated =
                present.filter(|(key, _)| self.ignored.covers(sort, key) && must_repeat(sort, key));
            keys.extend(repeated.map(|(key, value)| (key.clone(), value.clone())));
        }
        metadata["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    }
}

/// The declared metadata, less the namespace, which the request's path gives.
fn metadata_of(target: &Declared) -> Value {
    let mut metadata = target.object["metadata"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    metadata.remove("namespace");
    Value::Object(metadata)
}

/// Adds what is on the live object and was not declared, either now or before.
fn with_foreign_metadata(mut metadata: Value, previous: &Value, live: &Value) -> Value {
    for sort in SORTS {
        for (key, value) in live[sort].as_object().into_iter().flatten() {
            if previous[sort].get(key).is_none() && metadata[sort].get(key).is_none() {
                metadata[sort][key] = value.clone();
            }
        }
    }
    for list in ["finalizers", "ownerReferences"] {
        let items = |metadata: &Value| metadata[list].as_array().cloned().unwrap_or_default();
        let (mut kept, dropped) = (items(&metadata), items(previous));
        let foreign: Vec<_> = items(live)
            .into_iter()
            .filter(|item| !kept.contains(item) && !dropped.contains(item))
            .collect();
        if !foreign.is_empty() {
            kept.extend(foreign);
            metadata[list] = kept.into();
        }
    }
    metadata
}
