//! Whether an object is ready, by kstatus and by the rules that Rancher adds.

pub mod kstatus;

use fleetlab_manifest::object;
use std::borrow::Cow;

use serde_json::Value;

use crate::api::Readiness;
use kstatus::Phase;

/// Conditions that mean an error when False and progress when Unknown, by the state they give.
const MILESTONES: &[(&str, &[&str])] = &[
    ("activating", &["Active", "InitialRolesPopulated"]),
    ("building", &["Built"]),
    (
        "configuring",
        &[
            "BackingNamespaceCreated",
            "ConfigOK",
            "CreatorMadeOwner",
            "DefaultNamespaceAssigned",
            "DefaultNetworkPolicyCreated",
            "DefaultProjectCreated",
        ],
    ),
    ("creating", &["Created"]),
    ("deactivating", &["Inactive"]),
    ("deploying", &["Deployed"]),
    ("downloading", &["Downloaded"]),
    ("draining", &["Drained"]),
    ("initializing", &["Initialized"]),
    ("installing", &["Installed"]),
    ("pending", &["AbleToScale", "Pending", "ScalingActive"]),
    ("processed", &["Processed"]),
    (
        "provisioning",
        &[
            "AddonDeploy",
            "AgentDeployed",
            "CertsGenerated",
            "DockerProvisioned",
            "NodesCreated",
            "Provisioned",
            "etcd",
        ],
    ),
    ("reconciling", &["Reconciled"]),
    ("refreshed", &["Refreshed"]),
    ("registering", &["Registered"]),
    ("removing", &["Removed"]),
    ("running", &["RunCompleted"]),
    ("saving", &["Saved"]),
    ("scheduling", &["PodScheduled"]),
    ("updating", &["Updated", "Updating"]),
    ("upgrading", &["Upgraded"]),
    ("waiting", &["Waiting"]),
];

/// Why Fleet would not count an object as ready, or nothing if it would.
pub fn unreadiness(live: &Value) -> Option<String> {
    let Readiness {
        error,
        transitioning,
        message,
        ..
    } = readiness(live);
    (error || transitioning).then(|| message.join(", "))
}

/// How Fleet judges an object. It is ready if it is neither transitioning nor in error.
pub fn readiness(live: &Value) -> Readiness {
    let mut verdict = Verdict::default();
    verdict.take_own_summary(live);
    verdict.take_conditions(&with_annotated_conditions(live));
    verdict.take_phase(live);
    verdict.take_progress(live);
    let Readiness { state, .. } = &mut verdict.0;
    *state = state.to_lowercase();
    verdict.0
}

#[derive(Default)]
struct Verdict(Readiness);

impl Verdict {
    fn is_open(&self) -> bool {
        self.0.state.is_empty()
    }

    fn say(&mut self, message: &str) {
        let message = message.trim();
        if !message.is_empty() && !self.0.message.iter().any(|said| said == message) {
            self.0.message.push(message.to_owned());
        }
    }

    fn error(&mut self, state: &str, message: &str) {
        self.0.error = true;
        state.clone_into(&mut self.0.state);
        self.say(message);
    }

    fn transition(&mut self, state: &str, message: &str) {
        self.0.transitioning = true;
        state.clone_into(&mut self.0.state);
        self.say(message);
    }

    /// Rancher's own kinds sum themselves up.
    fn take_own_summary(&mut self, live: &Value) {
        let filled =
            |summary: &&Value| summary.as_object().is_some_and(|fields| !fields.is_empty());
        if let Some(summary) = [&live["status"]["display"], &live["status"]["summary"]]
            .into_iter()
            .find(filled)
        {
            self.0.state = text(&summary["state"]).to_owned();
            self.0.transitioning = summary["transitioning"] == true;
            self.0.error = summary["error"] == true;
            self.say(text(&summary["message"]));
        }
    }

    fn take_conditions(&mut self, live: &Value) {
        for condition in conditions(live).filter(|condition| condition.is_error_of(live)) {
            let state = if self.is_open() || self.0.state == "active" {
                "error".to_owned()
            } else {
                self.0.state.clone()
            };
            self.error(&state, condition.message);
        }
        for condition in conditions(live).filter(|condition| condition.status != "True") {
            match (
                MILESTONES
                    .iter()
                    .find(|(_, kinds)| kinds.contains(&condition.kind)),
                condition.status,
            ) {
                (Some((state, _)), "False") => self.error(state, condition.message),
                (Some((state, _)), "Unknown") if self.is_open() => {
                    self.transition(state, condition.message)
                }
                _ => {}
            }
        }
        if !self.is_open() {
            return;
        }
        let with = |kind, status| {
            conditions(live).find(|condition| (condition.kind, condition.status) == (kind, status))
        };
        let unmet =
            conditions(live).find_map(|condition| Some((condition, condition.unmet_state()?)));
        match (with("Reconciling", "True"), unmet, with("Ready", "False")) {
            (Some(condition), ..) => self.transition("reconciling", condition.message),
            (_, Some((condition, state)), _) if condition.status == "Unknown" => {
                self.error(state, condition.message)
            }
            (_, Some((condition, state)), _) => self.transition(state, condition.message),
            (.., Some(condition)) => self.transition("unavailable", condition.message),
            (None, None, None) => {}
        }
    }

    fn take_phase(&mut self, live: &Value) {
        let phase = text(&live["status"]["phase"]);
        let settled = matches!(phase, "Succeeded" | "Bound");
        if settled || self.is_open() {
            phase.clone_into(&mut self.0.state);
        }
        self.0.transitioning &= !settled;
    }

    fn take_progress(&mut self, live: &Value) {
        let progress = kstatus::progress(live);
        if self.is_open() {
            self.0.state.push_str(match progress.phase {
                Phase::Current => "active",
                Phase::InProgress => "in-progress",
                Phase::Failed => "failed",
                Phase::Terminating => "removing",
            });
            self.say(&progress.message);
        }
        let balancer = object::kind(live) == "Service" && live["spec"]["type"] == "LoadBalancer";
        if balancer
            && self.0.state == "active"
            && live["status"]["loadBalancer"]["ingress"][0].is_null()
        {
            self.transition("pending", "Load balancer is being provisioned");
        }
        self.0.transitioning |= matches!(progress.phase, Phase::InProgress | Phase::Terminating);
        self.0.error |= progress.phase == Phase::Failed;
        self.say(&progress.message);
    }
}

#[derive(Clone, Copy)]
struct Condition<'a> {
    kind: &'a str,
    status: &'a str,
    reason: &'a str,
    message: &'a str,
}

impl<'a> Condition<'a> {
    fn is_error_of(self, live: &Value) -> bool {
        let bad: &[(&str, &str)] = match (object::api_version(live), object::kind(live)) {
            ("apps/v1", "Deployment") => &[("ReplicaFailure", "True"), ("Progressing", "False")],
            ("apps/v1", "ReplicaSet") => &[("ReplicaFailure", "True")],
            ("helm.cattle.io/v1", "HelmChart") => &[("Failed", "True")],
            ("v1", "Node") => &[
                ("OutOfDisk", "True"),
                ("MemoryPressure", "True"),
                ("DiskPressure", "True"),
                ("NetworkUnavailable", "True"),
            ],
            _ => &[("Stalled", "True"), ("Failed", "True")],
        };
        self.reason == "Error" || bad.contains(&(self.kind, self.status))
    }

    /// The state given by a condition that should hold and does not. `Ready=False` ranks below these.
    fn unmet_state(self) -> Option<&'a str> {
        match (self.kind, self.status) {
            ("Ready", "Unknown") => Some("unavailable"),
            ("Available", "False" | "Unknown") => Some("updating"),
            ("Completed", "False" | "Unknown") => Some("activating"),
            ("BootstrapReady" | "InfrastructureReady" | "NodeHealthy", "False" | "Unknown") => {
                Some(self.reason)
            }
            _ => None,
        }
    }
}

/// Rancher keeps the status of a kind that has none in an annotation.
fn with_annotated_conditions(live: &Value) -> Cow<'_, Value> {
    let annotated = fleetlab_manifest::object::annotation(live, "cattle.io/status")
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    let Some(more) = annotated
        .as_ref()
        .and_then(|status| status["conditions"].as_array())
    else {
        return Cow::Borrowed(live);
    };
    let own = live["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    let all = own.chain(more).cloned().collect();
    let mut live = live.clone();
    fleetlab_manifest::object::map_at(&mut live, &["status"]).insert("conditions".into(), all);
    Cow::Owned(live)
}

fn conditions(live: &Value) -> impl Iterator<Item = Condition<'_>> {
    live["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|condition| Condition {
            kind: text(&condition["type"]),
            status: text(&condition["status"]),
            reason: text(&condition["reason"]),
            message: text(&condition["message"]),
        })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges an object written as YAML, and writes the verdict as `state [flags] messages`.
    fn judge(yaml: &str) -> String {
        let Readiness {
            state,
            error,
            transitioning,
            message,
        } = readiness(&fleetlab_manifest::yaml::parse(yaml).unwrap());
        let flags = [
            transitioning.then_some("progressing"),
            error.then_some("error"),
        ];
        format!(
            "{state} [{}] {}",
            flags.into_iter().flatten().collect::<Vec<_>>().join(","),
            message.join(", ")
        )
    }

    #[test]
    fn a_deployment_is_not_ready_until_its_old_pods_have_gone() {
        let deployment = |status: &str| {
            judge(&format!(
                "{{apiVersion: apps/v1, kind: Deployment, metadata: {{generation: 2}}, spec: {{replicas: 2}}, status: {{{status}}}}}"
            ))
        };
        assert_eq!(
            deployment("observedGeneration: 1"),
            "in-progress [progressing] Deployment generation is 2, but latest observed generation is 1"
        );
        assert_eq!(
            deployment("replicas: 3, updatedReplicas: 2"),
            "in-progress [progressing] Pending termination: 1"
        );
        assert_eq!(
            deployment(
                "replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2, conditions: [{type: Available, status: 'True'}]"
            ),
            "active [] Deployment is available. Replicas: 2"
        );
    }

    #[test]
    fn a_partitioned_stateful_set_needs_only_its_upper_pods_updated() {
        let set = |updated: u8| {
            judge(&format!(
                "{{apiVersion: apps/v1, kind: StatefulSet, spec: {{replicas: 3, updateStrategy: {{rollingUpdate: {{partition: 2}}}}}},
                   status: {{replicas: 3, readyReplicas: 3, updatedReplicas: {updated}}}}}"
            ))
        };
        assert_eq!(set(0), "in-progress [progressing] updated: 0/1");
        assert_eq!(set(1), "active [] Partition rollout complete. updated: 1");
    }

    #[test]
    fn a_load_balancer_needs_an_address() {
        assert_eq!(
            judge(
                "{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 10.0.0.1}}"
            ),
            "pending [progressing] Service is ready, Load balancer is being provisioned"
        );
    }

    #[test]
    fn a_finished_pod_is_ready_although_its_ready_condition_is_false() {
        assert_eq!(
            judge(
                "{apiVersion: v1, kind: Pod, status: {phase: Succeeded, conditions: [{type: Ready, status: 'False'}]}}"
            ),
            "succeeded [] Pod has completed successfully"
        );
    }

    #[test]
    fn a_milestone_is_progress_while_unknown_and_an_error_once_false() {
        let widget = |status: &str| {
            judge(&format!(
                "{{apiVersion: a.test/v1, kind: W, status: {{conditions: [{{type: Installed, status: '{status}'}}]}}}}"
            ))
        };
        assert_eq!(
            widget("Unknown"),
            "installing [progressing] Resource is current"
        );
        assert_eq!(widget("False"), "installing [error] Resource is current");
    }
}
