//! The admission that gives a new pod the priority of its class.

use serde_json::Value;

use super::Server;

const CLASSES: &str = "priorityclasses.scheduling.k8s.io";

impl Server<'_> {
    /// A class that does not exist is let pass, since no workload controller would try again.
    pub(super) fn resolve_priority(&self, pod: &mut Value) {
        let Some(spec) = pod.get_mut("spec").filter(|spec| spec.is_object()) else {
            return;
        };
        let class = match spec["priorityClassName"].as_str().unwrap_or_default() {
            "system-cluster-critical" => return spec["priority"] = 2_000_000_000.into(),
            "system-node-critical" => return spec["priority"] = 2_000_001_000.into(),
            "" => (self
                .cluster
                .objects(CLASSES, "")
                .map(|class| class.to_value()))
            .filter(|class| class["globalDefault"] == true)
            .min_by_key(|class| class["value"].as_i64()),
            name => self
                .cluster
                .find(CLASSES, "", name)
                .map(|class| class.to_value()),
        };
        if let Some(class) = class {
            spec["priorityClassName"] = class["metadata"]["name"].clone();
            spec["priority"] = class["value"].as_i64().unwrap_or_default().into();
            spec["preemptionPolicy"] = class["preemptionPolicy"].clone();
        }
    }
}
