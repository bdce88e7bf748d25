//! CustomResourceDefinitions, generated from the Rust types.

use fleetlab_plan::spec;
use kube::core::schema::{OptionalEnum, StructuralSchemaRewriter};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::ContentFields;
use crate::runtime::{Resource, Spec};

const READY_MESSAGE: &str = r#".status.conditions[?(@.type=="Ready")].message"#;

/// The CRDs of Fleet's kinds.
pub fn crds() -> Vec<Value> {
    let crds = [
        Crd::of::<spec::GitRepoSpec>()
            .column("Repo", ".spec.repo")
            .column("Commit", ".status.commit")
            .column(
                "BundleDeployments-Ready",
                ".status.display.readyBundleDeployments",
            )
            .column("Status", READY_MESSAGE),
        Crd::of::<spec::HelmOpSpec>()
            .column("Repo", ".spec.helm.repo")
            .column("Chart", ".spec.helm.chart")
            .column("Version", ".status.version")
            .column(
                "BundleDeployments-Ready",
                ".status.display.readyBundleDeployments",
            )
            .column("Status", READY_MESSAGE),
        Crd::of::<spec::BundleSpec>()
            .column("BundleDeployments-Ready", ".status.display.readyClusters")
            .column("Status", READY_MESSAGE),
        Crd::of::<spec::BundleDeploymentSpec>()
            .column("Deployed", ".status.display.deployed")
            .column("Monitored", ".status.display.monitored")
            .column("Status", READY_MESSAGE),
        Crd::of::<spec::ClusterSpec>()
            .column("Bundles-Ready", ".status.display.readyBundles")
            .column("Last-Seen", ".status.agent.lastSeen")
            .column("Status", READY_MESSAGE),
        Crd::of::<spec::ClusterGroupSpec>()
            .column("Clusters-Ready", ".status.display.readyClusters")
            .column("Bundles-Ready", ".status.display.readyBundles")
            .column("Status", READY_MESSAGE),
        Crd::of::<spec::ScheduleSpec>()
            .column("Schedule", ".spec.schedule")
            .column("Duration", ".spec.duration")
            .column("Next Start Time", ".status.nextStartTime"),
        Crd::of::<spec::ClusterRegistrationSpec>().column("Cluster-Name", ".status.clusterName"),
        Crd::of::<spec::ClusterRegistrationTokenSpec>().column("Secret-Name", ".status.secretName"),
        Crd::flat::<ContentFields>(),
        Crd::flat::<spec::BundleNamespaceMapping>(),
        Crd::flat::<spec::Policy>(),
        Crd::flat::<spec::GitRepoRestriction>(),
    ];
    crds.into_iter().map(Crd::build).collect()
}

/// A CustomResourceDefinition in the making.
pub struct Crd {
    resource: &'static Resource,
    schema: Value,
    columns: Vec<Value>,
}

impl Crd {
    /// The CRD of a kind with a `spec` and a `status`.
    pub fn of<S: Spec<Status: JsonSchema> + JsonSchema>() -> Self {
        let properties = json!({"spec": schema::<S>(), "status": schema::<S::Status>()});
        Self {
            resource: S::RESOURCE,
            schema: json!({"type": "object", "properties": properties}),
            columns: Vec::new(),
        }
    }

    /// The CRD of a kind whose fields stand beside its metadata.
    pub fn flat<S: Spec + JsonSchema>() -> Self {
        Self {
            resource: S::RESOURCE,
            schema: schema::<S>(),
            columns: Vec::new(),
        }
    }

    /// Adds a column to `kubectl get`.
    pub fn column(mut self, name: &str, json_path: &str) -> Self {
        self.columns
            .push(json!({"name": name, "type": "string", "jsonPath": json_path}));
        self
    }

    /// The manifest.
    pub fn build(self) -> Value {
        let Resource {
            kind,
            plural,
            namespaced,
            ..
        } = self.resource;
        let (group, version) = self.resource.group_and_version();
        let mut served = json!({"name": version, "served": true, "storage": true});
        if self.schema["properties"].get("status").is_some() {
            served["subresources"] = json!({"status": {}});
        }
        if !self.columns.is_empty() {
            served["additionalPrinterColumns"] = self.columns.into();
        }
        served["schema"]["openAPIV3Schema"] = self.schema;
        let mut crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": if *namespaced { "Namespaced" } else { "Cluster" },
                "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase()},
            },
        });
        crd["spec"]["versions"] = vec![served].into();
        crd
    }
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    // The rewriter copies all below each level, which would take a quarter of a scenario's process.
    let merge_variants = |schema: &mut Schema| {
        if schema.get("oneOf").is_some() {
            StructuralSchemaRewriter.transform(schema);
        }
    };
    let generator = settings
        .with_transform(OptionalEnum)
        .with_transform(RecursiveTransform(merge_variants))
        .into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    tidy(&mut schema);
    schema
}

/// Drops what schemars says of Rust rather than of the API: defaults, which the server would write
/// into every object, and the names and widths of types.
fn tidy(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    for noise in ["default", "format", "title"] {
        keywords.remove(noise);
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", inner) => tidy(inner),
            _ => {}
        }
    }
}
