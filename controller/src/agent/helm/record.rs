//! One revision of a release, in the form in which Helm stores it: gzipped JSON in a Secret.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use fleetlab_manifest::{json, object, yaml};
use fleetlab_plan::release::Release;
use fleetlab_plan::spec::Values;
use fleetlab_render::helm::{DeletePolicy, Event};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::chart::{Charts, LEAD, StoredChart};
use super::gzip::{self, Piece};
use super::origin::Origin;
use crate::agent::cluster::Manifest;
use crate::runtime::Key;

/// Where a revision is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Deployed,
    Superseded,
    Failed,
    Uninstalling,
    Uninstalled,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Status {
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback
        )
    }
}

/// How a revision's objects were written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ApplyMethod {
    #[serde(rename = "ssa")]
    ServerSide,
    #[default]
    #[serde(rename = "csa", other)]
    ClientSide,
}

/// What `helm status` shows. Times are text, since Helm 3 writes an unset one as `""`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub first_deployed: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_deployed: String,
    pub description: String,
    pub status: Status,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub notes: String,
}

/// A hook, and how its last run went.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub kind: String,
    pub path: String,
    pub manifest: String,
    pub events: Vec<Event>,
    pub last_run: HookRun,
    pub weight: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delete_policies: Vec<DeletePolicy>,
    #[serde(skip)]
    object: Option<Arc<Value>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HookRun {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub started_at: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub completed_at: String,
    pub phase: String,
}

impl Hook {
    pub fn object(&self) -> Result<Rc<Manifest>> {
        Ok(Manifest::new(match &self.object {
            Some(object) => object.clone(),
            None => Arc::new(yaml::parse(&self.manifest)?),
        }))
    }
}

/// What a revision installs. A rollback shares it with the revision that it returns to.
pub struct Contents {
    pub origin: Origin,
    pub values: Values,
    chart: Rc<StoredChart>,
    manifest: String,
    objects: OnceCell<Vec<Rc<Manifest>>>,
    packed: OnceCell<Piece>,
}

impl Contents {
    /// The objects of the manifest, in install order.
    pub fn objects(&self) -> Result<&[Rc<Manifest>]> {
        if let Some(objects) = self.objects.get() {
            return Ok(objects);
        }
        let parsed = yaml::parse_manifests(&self.manifest)
            .context("the release's stored manifest is corrupt")?;
        Ok(self.objects.get_or_init(|| {
            parsed
                .into_iter()
                .map(Arc::new)
                .map(Manifest::new)
                .collect()
        }))
    }

    fn pack(&self) -> Piece {
        let mut metadata = self.chart.metadata.clone();
        let mut annotations = metadata["annotations"]
            .as_object_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        self.origin.write(&mut annotations);
        metadata["annotations"] = annotations.into();
        let mut json = Vec::with_capacity(self.manifest.len() * 9 / 8 + 2048);
        append(&mut json, r#""metadata":"#, &metadata);
        append(&mut json, r#"},"config":"#, &self.values);
        append(&mut json, r#","manifest":"#, &self.manifest);
        Piece::new(&json)
    }
}

fn append(json: &mut Vec<u8>, lead: &str, value: &impl Serialize) {
    json.extend_from_slice(lead.as_bytes());
    serde_json::to_writer(json, value).expect("a record is plain data");
}

/// One revision of a release.
#[derive(Clone)]
pub struct Record {
    pub release: Key,
    pub revision: u32,
    pub info: Info,
    pub method: ApplyMethod,
    pub hooks: Vec<Hook>,
    pub contents: Rc<Contents>,
}

impl Record {
    /// The record of a render, before it has a revision.
    pub fn new(release: &Release, chart: Rc<StoredChart>, origin: Origin) -> Self {
        let objects = chart.manifests(&release.objects);
        let mut manifest = String::with_capacity(8 << 10);
        for (object, written) in release.objects.iter().zip(&objects) {
            manifest.extend([
                "---\n# Source: ",
                &object.source.replace('\n', " "),
                "\n",
                written.yaml(),
            ]);
        }
        let hooks = release.hooks.iter().map(|hook| Hook {
            name: object::name(&hook.document.object).to_owned(),
            kind: object::kind(&hook.document.object).to_owned(),
            path: hook.document.source.to_string(),
            manifest: yaml::to_string(&hook.document.object),
            events: hook.events.clone(),
            last_run: HookRun::default(),
            weight: hook.weight,
            delete_policies: hook.delete_policies.clone(),
            object: Some(hook.document.object.clone()),
        });
        let contents = Contents {
            origin,
            values: release.values.clone(),
            chart,
            manifest,
            objects: objects.into(),
            packed: OnceCell::new(),
        };
        Self {
            release: Key::new(&*release.namespace, &*release.name),
            revision: 0,
            info: Info {
                notes: release.notes.clone(),
                ..Info::default()
            },
            method: ApplyMethod::default(),
            hooks: hooks.collect(),
            contents: Rc::new(contents),
        }
    }

    /// Reads the `release` key of a Secret, as the API gives it.
    pub fn decode(data: &str, charts: &Charts) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stored<'a> {
            name: String,
            namespace: String,
            version: u32,
            info: Info,
            #[serde(borrow)]
            chart: &'a RawValue,
            config: Option<Values>,
            #[serde(default)]
            manifest: String,
            hooks: Option<Vec<Hook>>,
            #[serde(default)]
            apply_method: ApplyMethod,
        }
        let (opening, json) = match charts.recognize(data) {
            Some((opening, rest)) => (Some(opening), [LEAD, &rest].concat()),
            None => (None, gzip::unpack(data)?),
        };
        let stored: Stored = serde_json::from_str(&json)?;
        let mut chart = StoredChart::new(stored.chart)?;
        chart.opening = opening.unwrap_or(chart.opening);
        let contents = Contents {
            origin: Origin::read(&chart.metadata["annotations"]),
            values: stored.config.unwrap_or_default(),
            chart: Rc::new(chart),
            manifest: stored.manifest,
            objects: OnceCell::new(),
            packed: OnceCell::new(),
        };
        Ok(Self {
            release: Key::new(stored.namespace, stored.name),
            revision: stored.version,
            info: stored.info,
            method: stored.apply_method,
            hooks: stored.hooks.unwrap_or_default(),
            contents: Rc::new(contents),
        })
    }

    /// The JSON of the record's Secret. `time_label` is `createdAt` or `modifiedAt`.
    pub fn secret(&self, time_label: &str, now: Timestamp) -> Bytes {
        let mut ending = Vec::new();
        append(&mut ending, r#","name":"#, &self.release.name);
        append(&mut ending, r#","namespace":"#, &self.release.namespace);
        append(&mut ending, r#","version":"#, &self.revision);
        append(&mut ending, r#","info":"#, &self.info);
        append(&mut ending, r#","hooks":"#, &self.hooks);
        append(&mut ending, r#","apply_method":"#, &self.method);
        ending.push(b'}');
        let metadata = json!({
            "name": self.secret_key().name,
            "labels": {
                "owner": "helm",
                "name": self.release.name,
                "status": self.info.status,
                "version": self.revision.to_string(),
                time_label: now.as_second().to_string(),
            },
        });
        let mut secret = Vec::from(
            r#"{"apiVersion":"v1","kind":"Secret","type":"helm.sh/release.v1","metadata":"#,
        );
        json::write(&mut secret, &metadata);
        secret.extend(br#","data":{"release":""#);
        let Contents { chart, packed, .. } = &*self.contents;
        let packed = packed.get_or_init(|| self.contents.pack());
        chart
            .opening
            .join(&[packed, &Piece::new(&ending)], &mut secret);
        secret.extend(br#""}}"#);
        secret.into()
    }

    pub fn secret_key(&self) -> Key {
        self.release.sibling(format!(
            "sh.helm.release.v1.{}.v{}",
            self.release.name, self.revision
        ))
    }

    /// As a BundleDeployment's status names it: `namespace/name:revision`.
    pub fn id(&self) -> String {
        format!("{}:{}", self.release, self.revision)
    }

    pub fn made_at(&self) -> Option<Timestamp> {
        self.info.last_deployed.parse().ok()
    }

    /// Only its description tells, once it has ended.
    pub fn is_rollback(&self) -> bool {
        self.info.description.starts_with("Rollback")
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.info.status, Status::Deployed | Status::Superseded)
    }

    pub fn origin(&self) -> &Origin {
        &self.contents.origin
    }
}

/// The values that were supplied to the revision in one of Helm's release Secrets.
pub fn release_values(secret: &Value) -> Option<Value> {
    let record = Record::decode(secret["data"]["release"].as_str()?, &Charts::default()).ok()?;
    Some(Value::Object(record.contents.values.clone().into_map()))
}
