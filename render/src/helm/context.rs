//! The objects that templates start from: `.Values`, `.Release`, `.Chart` and the rest.

use super::instance::Instance;
use super::{Capabilities, Dependency, Release};
use crate::template::heap::Heap;
use crate::template::value::{Field, List, ListKind, Map, MapKind, Record, Value, Watch};

/// The objects that all the charts of a render share, with what was read of them.
pub(super) struct Context<'a> {
    heap: &'a Heap,
    release: Value<'a>,
    capabilities: Value<'a>,
    pub release_reads: &'a Watch,
    pub capability_reads: &'a Watch,
}

fn map<'a, const N: usize>(heap: &'a Heap, entries: [(&'a str, Value<'a>); N]) -> Map<'a> {
    Map::from_entries(heap, entries.map(|(key, value)| (key.as_bytes(), value)))
}

fn list<'a, T>(heap: &'a Heap, items: &'a [T], item: impl Fn(&'a T) -> Value<'a>) -> Value<'a> {
    Value::List(List::from_fn(heap, ListKind::Any, items.len(), |at| {
        item(&items[at])
    }))
}

fn strings<'a>(heap: &'a Heap, items: &'a [String]) -> Value<'a> {
    list(heap, items, |text| Value::str(text))
}

impl<'a> Context<'a> {
    pub fn new(heap: &'a Heap, release: &'a Release, capabilities: &'a Capabilities) -> Self {
        let release_reads = heap.put(Watch::new(&["Revision", "IsInstall", "IsUpgrade"]));
        let capability_reads = heap.put(Watch::new(&["KubeVersion", "APIVersions"]));
        let watched = Map::watched(heap, release_reads);
        watched.extend([
            (&b"IsInstall"[..], Value::Bool(!release.is_upgrade)),
            (b"IsUpgrade", Value::Bool(release.is_upgrade)),
            (b"Name", Value::str(&release.name)),
            (b"Namespace", Value::str(&release.namespace)),
            (b"Revision", Value::int(release.revision.into())),
            (b"Service", Value::str("Helm")),
        ]);
        let mut record = capabilities_record(heap, capabilities);
        record.watch = Some(capability_reads);
        Self {
            heap,
            release: Value::Map(watched),
            capabilities: record.into_value(),
            release_reads,
            capability_reads,
        }
    }

    /// Makes the `$` of a chart and of those below it, and adds them to `all`, parents first.
    pub fn roots(
        &self,
        instance: &Instance<'a>,
        values: Map<'a>,
        all: &mut Vec<Map<'a>>,
    ) -> Map<'a> {
        let heap = self.heap;
        let files = instance
            .chart
            .files
            .iter()
            .map(|(path, content)| (path.as_bytes(), Value::Bytes(content)));
        let subcharts = Map::new(heap);
        let root = map(
            heap,
            [
                ("Capabilities", self.capabilities),
                ("Chart", Value::Map(chart(heap, instance, all.is_empty()))),
                (
                    "Files",
                    Value::Map(Map::from_entries(heap, files).with_kind(MapKind::Files)),
                ),
                ("Release", self.release),
                ("Subcharts", Value::Map(subcharts)),
                ("Values", Value::Map(values.with_kind(MapKind::Values))),
            ],
        );
        all.push(root.with_kind(MapKind::Values));
        for child in &instance.children {
            let part = values
                .table(child.name.as_bytes())
                .unwrap_or_else(|| Map::new(heap));
            subcharts.insert(
                child.name.as_bytes(),
                Value::Map(self.roots(child, part, all)),
            );
        }
        root
    }

    /// Sets `.Template` for the file that is about to run.
    pub fn name_template(&self, root: Map<'a>, name: &'a str, base_path: &'a str) {
        let template = map(
            self.heap,
            [
                ("BasePath", Value::str(base_path)),
                ("Name", Value::str(name)),
            ],
        );
        root.insert(b"Template", Value::Map(template.with_kind(MapKind::Values)));
    }
}

fn capabilities_record<'a>(heap: &'a Heap, capabilities: &'a Capabilities) -> Record<'a> {
    let Capabilities {
        kube_version: kube,
        api_versions,
    } = capabilities;
    let kube_version = [
        Field::new("Version", Value::str(&kube.version)),
        Field::new("Major", Value::str(&kube.major)),
        Field::new("Minor", Value::str(&kube.minor)),
        Field::method("GitVersion", Value::str(&kube.version)),
        Field::method("String", Value::copied(heap, kube.normalized())),
    ];
    let helm_version = [
        ("Version", Some("version"), "v4.2.0"),
        ("GitCommit", None, ""),
        ("GitTreeState", Some("git_tree_state"), "clean"),
        ("GoVersion", Some("go_version"), "go1.26"),
        ("KubeClientVersion", Some("kube_client_version"), "v1.36"),
    ];
    let helm_version = helm_version.map(|(name, json, text)| Field {
        name,
        json,
        value: Value::str(text),
    });
    let mut versions = api_versions.iter().map(|version| Value::str(version));
    let versions = List::from_fn(heap, ListKind::ApiVersions, api_versions.len(), |_| {
        versions.next().unwrap_or(Value::Nil)
    });
    Record::new(
        heap,
        "*common.Capabilities",
        &[
            Field::new(
                "KubeVersion",
                Record::new(heap, "common.KubeVersion", &kube_version).into_value(),
            ),
            Field::new("APIVersions", Value::List(versions)),
            Field::new(
                "HelmVersion",
                Record::new(heap, "version.BuildInfo", &helm_version).into_value(),
            ),
        ],
    )
}

fn chart<'a>(heap: &'a Heap, instance: &Instance<'a>, is_root: bool) -> Map<'a> {
    let metadata = &instance.chart.metadata;
    let annotations = metadata
        .annotations
        .iter()
        .map(|(key, text)| (key.as_bytes(), Value::str(text)));
    let annotations = if metadata.annotations.is_empty() {
        Map::nil(heap)
    } else {
        Map::from_entries(heap, annotations)
    };
    let dependencies = List::from_fn(heap, ListKind::Any, instance.dependencies.len(), |at| {
        Value::Map(dependency(heap, instance.dependencies[at]))
    });
    let maintainers = list(heap, &metadata.maintainers, |maintainer| {
        let entries = [
            ("Email", &maintainer.email),
            ("Name", &maintainer.name),
            ("URL", &maintainer.url),
        ];
        Value::Map(map(
            heap,
            entries.map(|(key, text)| (key, Value::str(text))),
        ))
    });
    map(
        heap,
        [
            ("APIVersion", Value::str(&metadata.api_version)),
            (
                "Annotations",
                Value::Map(annotations.with_kind(MapKind::Strings)),
            ),
            ("AppVersion", Value::str(&metadata.app_version)),
            ("Condition", Value::str(&metadata.condition)),
            ("Dependencies", Value::List(dependencies)),
            ("Deprecated", Value::Bool(metadata.deprecated)),
            ("Description", Value::str(&metadata.description)),
            ("Home", Value::str(&metadata.home)),
            ("Icon", Value::str(&metadata.icon)),
            ("IsRoot", Value::Bool(is_root)),
            ("Keywords", strings(heap, &metadata.keywords)),
            ("KubeVersion", Value::str(&metadata.kube_version)),
            ("Maintainers", maintainers),
            ("Name", Value::str(instance.name)),
            ("Sources", strings(heap, &metadata.sources)),
            ("Tags", Value::str(&metadata.tags)),
            ("Type", Value::str(&metadata.chart_type)),
            ("Version", Value::str(&metadata.version)),
        ],
    )
}

fn dependency<'a>(heap: &'a Heap, dependency: &'a Dependency) -> Map<'a> {
    let imports = dependency.imports().map(|(child, parent)| {
        let paths = map(
            heap,
            [
                ("child", Value::copied(heap, child)),
                ("parent", Value::str(parent)),
            ],
        );
        Value::Map(paths.with_kind(MapKind::Strings))
    });
    map(
        heap,
        [
            ("Alias", Value::str(&dependency.alias)),
            ("Condition", Value::str(&dependency.condition)),
            ("Enabled", Value::Bool(true)),
            (
                "ImportValues",
                Value::List(List::new(heap, ListKind::Any, &imports.collect::<Vec<_>>())),
            ),
            ("Name", Value::str(dependency.alias_or_name())),
            ("Repository", Value::str(&dependency.repository)),
            ("Tags", strings(heap, &dependency.tags)),
            ("Version", Value::str(&dependency.version)),
        ],
    )
}
