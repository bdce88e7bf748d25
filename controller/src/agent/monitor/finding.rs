//! What a look at one object finds. It is kept until the object changes, and the object is not.

use std::borrow::Cow;

use fleetlab_manifest::object;
use fleetlab_manifest::schema::Schema;
use fleetlab_plan::quirk::Profile;
use fleetlab_plan::release::SET_HASH;
use serde_json::Value;

use super::drift;
use super::rules::Rules;
use crate::agent::cluster::Kind;
use crate::agent::{health, secrecy};
use crate::api::Readiness;
use crate::runtime::Key;

/// The state of an object that a release has, or had.
pub enum Finding {
    Missing,
    /// It exists, but another bundle or nobody has marked it.
    Foreign,
    Owned(Owned),
}

pub struct Owned {
    pub created_at: Option<String>,
    /// The object's UID, and why it is not ready.
    pub not_ready: Option<Box<(String, Readiness)>>,
    pub drift: Option<Box<Drift>>,
    pub autoscaler: Option<Box<Autoscaler>>,
}

pub struct Drift {
    pub patch: Value,
    pub live_replicas: Option<i64>,
}

/// The workload that a HorizontalPodAutoscaler scales, and within which range.
pub struct Autoscaler {
    target: Value,
    replicas: std::ops::RangeInclusive<i64>,
}

impl Autoscaler {
    /// Whether this explains that a workload of its namespace has `replicas`.
    pub fn allows(&self, kind: &Kind, name: &str, replicas: i64) -> bool {
        let api_version = self.target["apiVersion"]
            .as_str()
            .filter(|version| !version.is_empty());
        (kind.is("apps", "Deployment") || kind.is("apps", "StatefulSet"))
            && api_version.is_none_or(|version| version == kind.resource.api_version)
            && self.target["kind"] == *kind.resource.kind
            && self.target["name"] == name
            && self.replicas.contains(&replicas)
    }
}

/// Judges the objects of one bundle.
pub struct Judge<'a> {
    pub rules: Rules<'a>,
    /// The value of the label that marks the bundle's objects.
    pub mark: &'a str,
    pub profile: &'a Profile,
}

impl Judge<'_> {
    pub fn judge(&self, kind: &Kind, key: &Key, declared: &Value, live: Option<Value>) -> Finding {
        let Some(mut live) = live else {
            return Finding::Missing;
        };
        if object::label(&live, SET_HASH) != Some(self.mark) {
            return Finding::Foreign;
        }
        self.rules.drop_ignored_conditions(&mut live);
        let readiness = health::readiness(&live);
        let text = |field: &str| live["metadata"][field].as_str().map(str::to_owned);
        let spec = &live["spec"];
        Finding::Owned(Owned {
            created_at: text("creationTimestamp"),
            not_ready: (readiness.error || readiness.transitioning)
                .then(|| Box::new((text("uid").unwrap_or_default(), readiness))),
            drift: self.drift(kind, key, declared, &live).map(|patch| {
                Box::new(Drift {
                    patch,
                    live_replicas: spec["replicas"].as_i64(),
                })
            }),
            autoscaler: kind.is("autoscaling", "HorizontalPodAutoscaler").then(|| {
                let replicas = spec["minReplicas"].as_i64().unwrap_or(1)
                    ..=spec["maxReplicas"].as_i64().unwrap_or(0);
                Box::new(Autoscaler {
                    target: spec["scaleTargetRef"].clone(),
                    replicas,
                })
            }),
        })
    }

    fn drift(&self, kind: &Kind, key: &Key, declared: &Value, live: &Value) -> Option<Value> {
        let [declared, live] =
            [declared, live].map(|side| self.rules.mask(kind, key, Cow::Borrowed(side)));
        let mut patch = drift::restoring_patch(
            &declared,
            &live,
            kind.schema.unwrap_or(Schema::unstructured()),
        )?;
        secrecy::redact_patch(&mut patch, kind, self.profile);
        Some(patch)
    }
}
