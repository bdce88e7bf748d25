//! Clusters for a repository that does not say which it has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use fleetlab_manifest::object;
use fleetlab_manifest::selector::{Test, is_label_key};
use fleetlab_plan::cluster::Matcher;
use fleetlab_plan::spec::{BundleSpec, ClusterCriteria, LabelSelector, Labels, label};
use fleetlab_plan::{Bundle, Cluster, Group};
use regex::Regex;
use serde_json::{Value, json};

use super::documents::{Document, FLEET, Management};
use crate::preview::words::slug;

/// What a template gets for a key that nothing supplies.
pub const PLACEHOLDER: &str = "placeholder";

/// The name of the cluster that meets no selector.
const UNMATCHED: &str = "other";

/// Starts the label by which a group that is made up selects its clusters.
const GROUP_LABEL: &str = "group.fleetlab.test/";

static READ: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\.Cluster(Labels|Annotations|Values)((?:\.\w+)+)",
        r#"(?:index|get) +\$?\.Cluster(Labels|Annotations|Values) +\\?"([^"\\]+)"#,
        r#""global\.fleet\.cluster(Labels)\.([^"]+)"#,
    ];
    Regex::new(&forms.join("|")).expect("the pattern is valid")
});

/// The keys of a Cluster that a bundle's templates read, each as a path in the object.
pub fn keys_read(spec: &BundleSpec) -> BTreeSet<Vec<String>> {
    let mut keys = BTreeSet::new();
    for (_, options) in spec.layers() {
        let helm = options.helm();
        let texts = (
            &helm.values,
            &helm.template_values,
            &options.namespace_labels,
            &options.namespace_annotations,
        );
        let texts = serde_json::to_string(&texts).unwrap_or_default();
        if !texts.contains("Cluster") && !texts.contains("global.fleet") {
            continue;
        }
        for found in READ.captures_iter(&texts) {
            let (_, [map, key]) = found.extract();
            let steps = key
                .strip_prefix('.')
                .map_or(vec![key], |path| path.split('.').collect());
            let path = match map {
                "Values" => [&["spec", "templateValues"][..], &steps].concat(),
                "Labels" => vec!["metadata", "labels", steps[0]],
                _ => vec!["metadata", "annotations", steps[0]],
            };
            if map == "Values" || is_label_key(steps[0]) {
                keys.insert(path.into_iter().map(str::to_owned).collect());
            }
        }
    }
    keys
}

/// The management cluster's own Cluster, as Rancher labels it, with placeholders.
pub fn local(keys: &BTreeSet<Vec<String>>) -> Document {
    let labels = [
        ("name", "local"),
        (label::DISPLAY_NAME, "local"),
        (label::RANCHER_CLUSTER, "local"),
    ];
    let labels = labels
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into();
    document(
        &Cluster {
            namespace: "fleet-local".into(),
            name: "local".into(),
            labels,
            ..Cluster::default()
        },
        keys,
    )
}

/// A cluster for each distinct selector and one that meets none, with the groups that they need.
pub fn clusters(bundles: &[&Bundle], management: &Management) -> Vec<Document> {
    let mut by_workspace: BTreeMap<&str, Vec<&Bundle>> = BTreeMap::new();
    for bundle in bundles
        .iter()
        .filter(|bundle| bundle.namespace != "fleet-local")
    {
        by_workspace
            .entry(&bundle.namespace)
            .or_default()
            .push(bundle);
    }
    let mut documents = Vec::new();
    for (workspace, bundles) in by_workspace {
        let mut maker = Maker {
            workspace,
            management,
            groups: BTreeMap::new(),
            clusters: BTreeMap::new(),
            seen: BTreeSet::new(),
        };
        maker.add(&[]);
        for spec in bundles.iter().map(|bundle| &bundle.spec) {
            let (customizations, targets) = spec.targets.split_at(spec.customizations());
            for target in targets {
                maker.add(&[&target.clusters]);
            }
            for customization in customizations
                .iter()
                .filter(|own| own.clusters != ClusterCriteria::default())
            {
                targets
                    .iter()
                    .any(|target| maker.add(&[&customization.clusters, &target.clusters]));
            }
        }
        let keys = bundles
            .iter()
            .flat_map(|bundle| keys_read(&bundle.spec))
            .collect();
        documents.extend(
            maker
                .clusters
                .values()
                .map(|cluster| document(cluster, &keys)),
        );
        documents.extend(maker.groups.iter().map(|(name, labels)| {
            Document::made_up(json!({
                "apiVersion": "fleet.cattle.io/v1alpha1",
                "kind": "ClusterGroup",
                "metadata": {"name": name, "namespace": workspace, "labels": labels},
                "spec": {"selector": {"matchLabels": {format!("{GROUP_LABEL}{name}"): "true"}}},
            }))
        }));
    }
    documents
}

struct Maker<'a> {
    workspace: &'a str,
    management: &'a Management,
    groups: BTreeMap<String, Labels>,
    clusters: BTreeMap<String, Cluster>,
    /// What each cluster so far was asked to have: a name, and labels.
    seen: BTreeSet<(String, Labels)>,
}

impl Maker<'_> {
    /// Sees to a cluster that meets all the criteria. False if they contradict each other.
    fn add(&mut self, criteria: &[&ClusterCriteria]) -> bool {
        let mut selectors: Vec<LabelSelector> = criteria
            .iter()
            .filter_map(|own| own.cluster_selector.clone())
            .collect();
        let groups: Vec<(Group, Option<LabelSelector>)> =
            criteria.iter().filter_map(|own| self.group(own)).collect();
        selectors.extend(groups.iter().map(|(group, given)| {
            let own = [(format!("{GROUP_LABEL}{}", group.name), "true".to_owned())].into();
            given.clone().unwrap_or(LabelSelector {
                match_labels: own,
                ..LabelSelector::default()
            })
        }));
        let mut asked = Labels::new();
        satisfy(&selectors, &mut asked);
        let called = criteria
            .iter()
            .map(|own| &own.cluster_name)
            .find(|name| !name.is_empty());
        let called = called
            .cloned()
            .or(asked.remove(label::DISPLAY_NAME))
            .unwrap_or_default();

        // That is the management cluster, which is in another workspace.
        if called == "local" {
            return false;
        }
        let name = self.name(&called, &asked);
        let standard = [
            (
                label::DISPLAY_NAME,
                if called.is_empty() {
                    name.clone()
                } else {
                    called.clone()
                },
            ),
            (label::RANCHER_CLUSTER, format!("c-m-{name}")),
            ("provider.cattle.io", "rke2".to_owned()),
        ];
        let mut labels: Labels = standard.map(|(key, value)| (key.to_owned(), value)).into();
        satisfy(&selectors, &mut labels);
        let cluster = Cluster {
            namespace: self.workspace.to_owned(),
            name: name.clone(),
            labels,
            groups: groups.iter().map(|(group, _)| group.clone()).collect(),
            ..Cluster::default()
        };
        let fits = |cluster: &Cluster| {
            criteria
                .iter()
                .all(|own| Matcher::new(own).is_ok_and(|matcher| matcher.matches(cluster)))
        };
        if !fits(&cluster) {
            return false;
        }
        let is_new = self.seen.insert((called, asked));
        if is_new || !self.clusters.values().any(fits) {
            let made_up = groups.into_iter().filter(|(_, given)| given.is_none());
            self.groups
                .extend(made_up.map(|(group, _)| (group.name, group.labels)));
            self.clusters.insert(name, cluster);
        }
        true
    }

    fn name(&self, called: &str, labels: &Labels) -> String {
        let words = labels.iter().map(|(key, value)| {
            match ["", "true", PLACEHOLDER].contains(&value.as_str()) {
                true => key.rsplit('/').next().unwrap_or(key),
                false => value,
            }
        });
        let name = slug(&if called.is_empty() {
            words.collect::<Vec<_>>().join("-")
        } else {
            called.to_owned()
        });
        let name = if name.is_empty() {
            UNMATCHED.to_owned()
        } else {
            name
        };
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        [name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| !self.clusters.contains_key(name))
            .unwrap_or_default()
    }

    /// The group that the criteria ask for, with its selector if it is one of the user's.
    fn group(&self, criteria: &ClusterCriteria) -> Option<(Group, Option<LabelSelector>)> {
        let (name, selector) = (&criteria.cluster_group, &criteria.cluster_group_selector);
        if name.is_empty()
            && selector
                .as_ref()
                .is_none_or(|selector| *selector == LabelSelector::default())
        {
            return None;
        }
        let compiled = selector.clone().unwrap_or_default().compile().ok()?;
        let mut given = self
            .management
            .of(FLEET, "ClusterGroup")
            .filter(|group| group.namespace() == self.workspace);
        if let Some(group) = given.find(|group| {
            (name.is_empty() || name == group.name()) && compiled.matches(&group.labels())
        }) {
            let selector = serde_json::from_value(group.value["spec"]["selector"].clone()).ok()?;
            return Some((
                Group {
                    name: group.name().to_owned(),
                    labels: group.labels(),
                },
                Some(selector),
            ));
        }
        let mut labels = self.groups.get(name).cloned().unwrap_or_default();
        satisfy(selector.as_slice(), &mut labels);
        let name = if name.is_empty() {
            slug(&format!("group-{compiled}"))
        } else {
            name.clone()
        };
        is_label_key(&format!("{GROUP_LABEL}{name}")).then_some((Group { name, labels }, None))
    }
}

/// Changes the labels as little as it takes to meet the selectors, if anything does.
fn satisfy(selectors: &[LabelSelector], labels: &mut Labels) {
    let selectors: Vec<_> = selectors
        .iter()
        .filter_map(|selector| selector.compile().ok())
        .collect();
    let terms: Vec<_> = selectors
        .iter()
        .flat_map(|selector| selector.terms())
        .collect();
    for key in terms.iter().map(|term| &term.key) {
        let own = || terms.iter().filter(|term| term.key == *key);
        let named = own().flat_map(|term| match &term.test {
            Test::Equals(value) => std::slice::from_ref(value),
            Test::In(values) => values,
            _ => &[],
        });
        let current = labels.get(key).cloned();
        let mut candidates = [current.as_deref(), None]
            .into_iter()
            .chain(named.map(|value| Some(value.as_str())))
            .chain([Some(PLACEHOLDER)]);
        let chosen = candidates.find(|value| own().all(|term| term.holds_for(*value)));
        match chosen.flatten().map(str::to_owned) {
            Some(value) => labels.insert(key.clone(), value),
            None => labels.remove(key),
        };
    }
}

fn document(cluster: &Cluster, keys: &BTreeSet<Vec<String>>) -> Document {
    let mut object = json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": cluster.name, "namespace": cluster.namespace, "labels": cluster.labels},
        "spec": {},
    });
    // The longest paths first, so that a map is not taken for a string.
    for path in keys.iter().rev() {
        let steps: Vec<&str> = path.iter().map(String::as_str).collect();
        if let Some((key, above)) = steps.split_last() {
            object::map_at(&mut object, above)
                .entry(*key)
                .or_insert(Value::from(PLACEHOLDER));
        }
    }
    Document::made_up(object)
}
