//! The kinds that a cluster serves.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, OnceLock},
};

use fleetlab_manifest::schema::{self, NEWEST_MINOR, Resource, Subresource};
use serde_json::Value;

use crate::{
    events,
    rules::Rules,
    status::Subject,
    storage::{Content, Object, Pool, Text},
    workloads,
};

pub(crate) const NAMESPACES: &str = "namespaces";
pub(crate) const SECRETS: &str = "secrets";
pub(crate) const SERVICES: &str = "services";
pub(crate) const SERVICE_ACCOUNTS: &str = "serviceaccounts";
pub(crate) const PODS: &str = "pods";
pub(crate) const EVENTS: &str = "events";
pub(crate) const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";
pub(crate) const ROLES: &str = "roles.rbac.authorization.k8s.io";
pub(crate) const ROLE_BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
pub(crate) const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
pub(crate) const CLUSTER_ROLE_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

const CUSTOM_VERBS: [&str; 8] = [
    "delete",
    "deletecollection",
    "get",
    "list",
    "patch",
    "create",
    "update",
    "watch",
];

static CUSTOM_SUBRESOURCES: LazyLock<[Subresource; 2]> = LazyLock::new(|| {
    [
        ("status", None, ""),
        ("scale", Some("autoscaling/v1"), "Scale"),
    ]
    .map(|(name, api_version, kind)| Subresource {
        name,
        api_version,
        kind,
        verbs: vec!["get", "patch", "update"],
    })
});

/// One version of one kind.
pub(crate) struct Kind {
    pub group: String,
    pub version: String,
    pub api_version: String,
    pub kind: String,
    pub list_kind: String,
    pub plural: String,
    pub singular: String,
    pub namespaced: bool,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub verbs: &'static [&'static str],
    pub subresources: Vec<&'static Subresource>,
    pub selectable_fields: Vec<String>,
    pub is_custom: bool,
    pub needs_conversion_webhook: bool,
    pub is_workload: bool,
    pub rules: Rules,
    /// The name that all versions of the kind are stored under, such as `deployments.apps`.
    pub store: Arc<str>,
    /// `"kind":"…","apiVersion":"…",`
    pub type_members: String,
}

impl Kind {
    fn builtin(resource: &'static Resource) -> Self {
        let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        Self {
            group: resource.group.to_owned(),
            version: resource.version.to_owned(),
            api_version: resource.api_version.to_owned(),
            kind: resource.kind.to_owned(),
            list_kind: format!("{}List", resource.kind),
            plural: resource.plural.to_owned(),
            singular: resource.singular.to_owned(),
            namespaced: resource.namespaced,
            short_names: owned(&resource.short_names),
            categories: owned(&resource.categories),
            verbs: &resource.verbs,
            subresources: resource.subresources.iter().collect(),
            selectable_fields: Vec::new(),
            is_custom: false,
            needs_conversion_webhook: false,
            is_workload: workloads::watches(resource.group, resource.kind),
            rules: Rules::builtin(resource),
            store: match resource.group {
                "" | "events.k8s.io" => resource.plural.into(),
                "extensions" => format!("{}.networking.k8s.io", resource.plural).into(),
                group => format!("{}.{group}", resource.plural).into(),
            },
            type_members: type_members(resource.kind, resource.api_version),
        }
    }

    fn custom(crd: &Value, version: &Value) -> Self {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let texts = |list: &Value| list.as_array().into_iter().flatten().map(text).collect();
        let (group, name, kind) = (
            text(&spec["group"]),
            text(&version["name"]),
            text(&names["kind"]),
        );
        let api_version = format!("{group}/{name}");
        let selectable = version["selectableFields"].as_array().into_iter().flatten();
        Self {
            list_kind: text(&names["listKind"]),
            plural: text(&names["plural"]),
            singular: text(&names["singular"]),
            namespaced: spec["scope"] == "Namespaced",
            short_names: texts(&names["shortNames"]),
            categories: texts(&names["categories"]),
            verbs: &CUSTOM_VERBS,
            subresources: CUSTOM_SUBRESOURCES
                .iter()
                .filter(|each| version["subresources"][each.name].is_object())
                .collect(),
            selectable_fields: selectable
                .map(|field| text(&field["jsonPath"]).trim_start_matches('.').to_owned())
                .collect(),
            is_custom: true,
            needs_conversion_webhook: spec["conversion"]["strategy"] == "Webhook"
                && version["storage"] != true,
            is_workload: workloads::watches(&group, &kind),
            rules: Rules::custom(crd, &name),
            store: text(&crd["metadata"]["name"]).into(),
            type_members: type_members(&kind, &api_version),
            group,
            version: name,
            api_version,
            kind,
        }
    }

    /// A kind that every known Kubernetes has.
    pub fn known(group: &str, kind: &str) -> &'static Arc<Self> {
        let mut kinds = builtins(NEWEST_MINOR).iter();
        kinds
            .find(|each| each.kind == kind && each.group == group)
            .expect("a built-in kind")
    }

    pub fn is(&self, store: &str) -> bool {
        *self.store == *store
    }

    /// The namespace that an object asked for in `namespace` is in.
    pub fn scope<'a>(&self, namespace: &'a str) -> &'a str {
        if self.namespaced { namespace } else { "" }
    }

    pub fn subject<'a>(&'a self, name: &'a str) -> Subject<'a> {
        Subject {
            group: &self.group,
            kind: &self.plural,
            name,
        }
    }

    /// `object` in this version, and with the defaults of this edition of its definition.
    pub fn present(self: &Arc<Self>, object: &Object) -> Object {
        if Arc::ptr_eq(self, object.kind()) {
            return object.clone();
        }
        let mut value = object.without_managers();
        if self.is(EVENTS) {
            events::convert(&mut value, &object.kind().group, &self.group);
        }
        self.rules.read(&mut value);
        let (managers, pool) = (object.managers(), &mut Pool::default());
        let content = Content::encode(self, &value, &managers, Some(&object.content), pool);
        Object { content, ..*object }
    }
}

pub(crate) fn type_members(kind: &str, api_version: &str) -> String {
    format!("\"kind\":\"{kind}\",\"apiVersion\":\"{api_version}\",")
}

/// The built-in kinds of one Kubernetes, in the order of its discovery.
fn builtins(minor: u32) -> &'static [Arc<Kind>] {
    const VERSIONS: usize = NEWEST_MINOR as usize + 1;
    static ALL: LazyLock<Vec<Arc<Kind>>> = LazyLock::new(|| {
        schema::resources()
            .iter()
            .map(Kind::builtin)
            .map(Arc::new)
            .collect()
    });
    static BY_MINOR: [OnceLock<Vec<Arc<Kind>>>; VERSIONS] = [const { OnceLock::new() }; VERSIONS];
    BY_MINOR[minor as usize].get_or_init(|| {
        let served = schema::resources()
            .iter()
            .zip(&*ALL)
            .filter(|(resource, _)| resource.served_in(minor));
        served.map(|(_, kind)| kind.clone()).collect()
    })
}

pub(crate) struct Catalog {
    builtin: &'static [Arc<Kind>],
    /// The served versions of each established definition, the preferred one first.
    custom: BTreeMap<Arc<str>, Versions>,
}

pub(crate) type Versions = Arc<[Arc<Kind>]>;

impl Catalog {
    pub fn new(minor: u32) -> Self {
        Self {
            builtin: builtins(minor),
            custom: BTreeMap::new(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Kind>> {
        self.builtin
            .iter()
            .chain(self.custom.values().flat_map(|versions| versions.iter()))
    }

    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&Arc<Kind>> {
        let builtin = self
            .builtin
            .iter()
            .find(|kind| kind.plural == plural && kind.version == version && kind.group == group);
        builtin.or_else(|| {
            self.versions(&[plural, group].join("."))?
                .iter()
                .find(|kind| kind.version == version)
        })
    }

    pub fn of_type(&self, api_version: &str, kind: &str) -> Option<&Arc<Kind>> {
        self.all()
            .find(|each| each.kind == kind && each.api_version == api_version)
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Option<&Arc<Kind>> {
        self.all()
            .find(|each| each.kind == kind && each.group == group)
    }

    pub fn versions(&self, definition: &str) -> Option<&Versions> {
        self.custom.get(definition)
    }

    pub fn define(&mut self, definition: Arc<str>, versions: Versions) {
        self.custom.insert(definition, versions);
    }

    pub fn undefine(&mut self, definition: &str) {
        self.custom.remove(definition);
    }
}

/// Compiled definitions by their `spec`, so that one which every cluster gets is compiled once.
#[derive(Default)]
pub(crate) struct Definitions(BTreeMap<Option<Text>, Versions>);

impl Definitions {
    pub fn compile(&mut self, crd: &Object) -> Versions {
        let spec = crd.piece("spec").cloned();
        if let Some(versions) = self.0.get(&spec) {
            return versions.clone();
        }
        self.0.retain(|_, versions| Arc::strong_count(versions) > 1);
        let crd = crd.without_managers();
        let served = crd["spec"]["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|version| version["served"] == true);
        let mut kinds: Vec<_> = served
            .map(|version| Arc::new(Kind::custom(&crd, version)))
            .collect();
        kinds.sort_by(|left, right| preference(&left.version, &right.version));
        self.0.entry(spec).or_insert(kinds.into()).clone()
    }
}

/// Orders versions as discovery does: `v2`, `v1`, `v1beta1`, `v1alpha1`, then others by name.
pub(crate) fn preference(left: &str, right: &str) -> std::cmp::Ordering {
    let priority = |version| kube::core::Version::parse(version).priority();
    priority(right).cmp(&priority(left))
}
