//! One folder of a generated repository.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

/// The ConfigMap on the management cluster that a bundle may have copied downstream.
pub const COPIED: &str = "settings";

/// A bundle with a ConfigMap of its name, which holds its version and the cluster's `env`.
#[derive(Clone)]
pub struct App {
    pub name: String,
    pub version: u32,
    pub namespace: String,
    /// Whether it has a second ConfigMap, `NAME-extra`.
    pub has_extra: bool,
    pub is_chart: bool,
    pub corrects_drift: bool,
    is_moved: bool,
    has_workload: bool,
    has_hook: bool,
    /// The rest of its `fleet.yaml`.
    options: Value,
}

impl App {
    pub fn new(name: String, rng: &mut StdRng) -> Self {
        let mut app = Self {
            namespace: name.clone(),
            name,
            version: 1,
            has_extra: rng.random(),
            is_chart: rng.random(),
            corrects_drift: rng.random_ratio(1, 4),
            is_moved: false,
            has_workload: rng.random_ratio(1, 4),
            has_hook: rng.random_ratio(1, 6),
            options: json!({}),
        };
        for _ in 0..rng.random_range(0..3) {
            app.toggle_option(rng);
        }
        app
    }

    pub fn change(&mut self, rng: &mut StdRng) {
        match rng.random_range(0..10) {
            0..=2 => self.version += 1,
            3..=4 => self.has_extra ^= true,
            5 if self.namespace == self.name => "shared".clone_into(&mut self.namespace),
            5 => self.namespace.clone_from(&self.name),
            6 => self.is_moved ^= true,
            7 => self.has_workload ^= true,
            _ => self.toggle_option(rng),
        }
    }

    fn toggle_option(&mut self, rng: &mut StdRng) {
        let name = &self.name;
        let (section, key, value) = match rng.random_range(0..8) {
            0 => ("", "deleteNamespace", json!(true)),
            1 => ("", "namespaceLabels", json!({name: "yes"})),
            2 => ("", "rolloutStrategy", json!({"maxUnavailable": 1})),
            3 => {
                let copy = json!({"kind": "ConfigMap", "name": COPIED});
                ("", "downstreamResources", json!([copy]))
            }
            4 => ("helm", "atomic", json!(true)),
            5 => ("helm", "force", json!(true)),
            6 => ("helm", "maxHistory", json!(rng.random_range(1..4))),
            _ => ("helm", "releaseName", json!(format!("{name}-release"))),
        };
        let path: Vec<_> = [section].into_iter().filter(|it| !it.is_empty()).collect();
        let options = fleetlab_manifest::object::map_at(&mut self.options, &path);
        if options.remove(key).is_none() {
            options.insert(key.to_owned(), value);
        }
    }

    /// Its files, by their path in the repository. JSON is YAML, and short.
    pub fn files(&self) -> BTreeMap<String, String> {
        let (name, version) = (&self.name, self.version.to_string());
        let mut fleet = self.options.clone();
        fleet["defaultNamespace"] = json!(self.namespace);
        if self.corrects_drift {
            fleet["correctDrift"] = json!({"enabled": true});
        }
        let config_map = |name: &str, data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
        let (mut files, mut objects) = (Vec::new(), Vec::new());
        let mut data = json!({"version": version});
        if self.is_chart {
            fleet["helm"]["values"] = json!({"version": version, "env": "${ .ClusterLabels.env }"});
            data = json!({"version": "{{ .Values.version }}", "env": "{{ .Values.env }}"});
            let chart = json!({"apiVersion": "v2", "name": name, "version": "1.0.0"});
            files.push(("Chart.yaml".to_owned(), chart));
        }
        objects.push(("main", config_map(name, data)));
        if self.has_extra {
            objects.push(("extra", config_map(&format!("{name}-extra"), json!({}))));
        }
        if self.has_workload {
            let (labels, image) = (json!({"app": name}), format!("app:{version}"));
            let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": image}]}});
            let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
            objects.push(("workload", json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})));
        }
        if self.has_hook && self.is_chart {
            let mut hook = config_map(&format!("{name}-hook"), json!({}));
            hook["metadata"]["annotations"] = json!({
                "helm.sh/hook": "pre-install,post-upgrade",
                "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
            });
            objects.push(("hook", hook));
        }
        let inner = if self.is_chart { "templates/" } else { "" };
        let objects = objects.into_iter();
        files.extend(objects.map(|(file, object)| (format!("{inner}{file}.yaml"), object)));
        files.push(("fleet.yaml".to_owned(), fleet));
        let folder = if self.is_moved { "moved-" } else { "" };
        let placed = |(file, content): (String, Value)| {
            (format!("{folder}{name}/{file}"), content.to_string())
        };
        files.into_iter().map(placed).collect()
    }
}
