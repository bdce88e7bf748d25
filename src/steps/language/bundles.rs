//! Steps that deploy repositories, and check bundles and Helm releases.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use fleetlab_controller::api::BundleDeployment;
use fleetlab_controller::runtime::{Key, Kind, Resource, Scope};
use fleetlab_manifest::object;
use fleetlab_manifest::selector::{LabelSelector, Requirement, Selector, Term, Test};
use serde_json::{Value, json};

use super::objects::merge;
use super::status::listed;
use crate::backend::{ClusterId, DEFAULT_WORKSPACE};
use crate::steps::Role::{Action, Check};
use crate::steps::matching::differences;
use crate::steps::{Args, Clusters, Definition, ObjectName, Takes};
use crate::world::{Finding, Findings, Target, World, status};

const SECRETS: Resource = Resource::namespaced("v1", "Secret", "secrets");
const STATES: [&str; 7] = [
    "Ready",
    "NotReady",
    "Modified",
    "OutOfSync",
    "WaitApplied",
    "ErrApplied",
    "Pending",
];

pub(super) fn steps() -> Vec<Definition> {
    vec![
        Definition::new(Action, "I deploy REPO to CLUSTERS", deploy)
            .note(
                "Creates a GitRepo named like the repository, in the clusters' namespace. `every cluster` and\n\
                 `matching` take in later clusters too, and use `fleet-default` if any of theirs is there.",
            )
            .example(r#"I deploy repository "shop" to clusters matching "env=prod""#),
        Definition::new(Action, "I force a sync of OBJECT", force_sync)
            .note("Raises `forceSyncGeneration`.")
            .example(r#"I force a sync of GitRepo "shop""#),
        Definition::new(Check, r#"Bundle "name" is STATE on CLUSTERS"#, in_state)
            .note(
                "The BundleDeployment's own state: `Ready`, `NotReady`, `Modified`, `OutOfSync`, `WaitApplied` or\n\
                 `ErrApplied`; `Pending` if the cluster is matched but has none.",
            )
            .example(r#"Bundle "shop" is Modified on cluster "dev""#),
        Definition::new(Check, r#"Bundle "name" targets (exactly CLUSTERS|no cluster)"#, targets)
            .note("Those with a BundleDeployment.")
            .example(r#"Bundle "shop" targets exactly clusters "dev", "prod""#),
        Definition::new(Check, r#"ON release "name" has the values:"#, release_values)
            .takes(Takes::Yaml)
            .note("Matching, on the supplied values in Helm's storage.")
            .example("on cluster \"dev\", release \"shop/web\" has the values:\nreplicas: 3"),
        Definition::new(Check, r#"ON release "name" is at revision NUMBER"#, release_revision)
            .about_the_way(|_| true)
            .example(r#"on cluster "dev", release "shop/web" is at revision 2"#),
    ]
}

async fn deploy(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let repo = args.repo();
    world.host_of(repo)?;
    let clusters = world.clusters(args.clusters()).await?;
    let mut workspaces: BTreeSet<_> = clusters.iter().map(|id| id.0.namespace.as_str()).collect();
    let targets: Vec<_> = match args.clusters() {
        Clusters::Every => vec![json!({"clusterSelector": {}})],
        Clusters::Matching(text) => {
            vec![json!({"clusterSelector": label_selector(&text.parse()?)?})]
        }
        Clusters::Management | Clusters::Named(_) => Vec::new(),
    };
    if !targets.is_empty() && workspaces.contains(DEFAULT_WORKSPACE) {
        workspaces = [DEFAULT_WORKSPACE].into();
    }
    // Without a BundleNamespaceMapping, a GitRepo reaches only the clusters of its own namespace.
    let git_repos = workspaces.into_iter().map(|workspace| {
        let named = clusters.iter().filter(|id| id.0.namespace == workspace);
        let named = named.map(|id| json!({"clusterName": id.0.name}));
        let targets = if targets.is_empty() {
            named.collect()
        } else {
            targets.clone()
        };
        json!({
            "apiVersion": "fleet.cattle.io/v1alpha1",
            "kind": "GitRepo",
            "metadata": {"name": repo.name, "namespace": workspace},
            "spec": {"repo": repo.url(), "branch": repo.branch, "targets": targets},
        })
    });
    let git_repos: Vec<_> = git_repos.collect();
    world.apply(&ClusterId::management(), &git_repos).await
}

fn label_selector(selector: &Selector) -> anyhow::Result<LabelSelector> {
    let mut converted = LabelSelector::default();
    for Term { key, test } in selector.terms() {
        let (operator, values) = match test {
            Test::Equals(value) if !converted.match_labels.contains_key(key) => {
                converted.match_labels.insert(key.clone(), value.clone());
                continue;
            }
            Test::Equals(value) => ("In", vec![value.clone()]),
            Test::NotEquals(value) => ("NotIn", vec![value.clone()]),
            Test::In(values) => ("In", values.clone()),
            Test::NotIn(values) => ("NotIn", values.clone()),
            Test::Exists => ("Exists", Vec::new()),
            Test::DoesNotExist => ("DoesNotExist", Vec::new()),
            Test::GreaterThan(_) | Test::LessThan(_) => {
                anyhow::bail!("a GitRepo's targets cannot compare numbers")
            }
        };
        converted.match_expressions.push(Requirement {
            key: key.clone(),
            operator: operator.into(),
            values,
        });
    }
    Ok(converted)
}

async fn force_sync(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let target = world
        .target(&ClusterId::management(), args.object())
        .await?;
    let syncs = ["GitRepo", "HelmOp", "Bundle"].contains(&&*target.resource.kind);
    ensure!(syncs, "only a GitRepo, a HelmOp or a Bundle can be synced");
    let generation = target.require().await?["spec"]["forceSyncGeneration"]
        .as_i64()
        .unwrap_or(0);
    merge(
        &target,
        &json!({"spec": {"forceSyncGeneration": generation + 1}}),
    )
    .await
}

/// A Bundle, and its BundleDeployments by cluster.
struct Rollout {
    target: Target,
    deployments: BTreeMap<ClusterId, Value>,
}

impl Rollout {
    /// A name without a namespace is looked up in the default workspace, then in `near`'s.
    async fn of(world: &World, name: &str, near: Option<&ClusterId>) -> anyhow::Result<Self> {
        let (management, mut name) = (
            ClusterId::management(),
            ObjectName::new("Bundle.fleet.cattle.io", name),
        );
        let mut target = world.target(&management, &name).await?;
        if let Some(near) =
            near.filter(|id| name.namespace.is_none() && id.0.namespace != DEFAULT_WORKSPACE)
            && target.get().await?.is_none()
        {
            name.namespace = Some(near.0.namespace.clone());
            target = world.target(&management, &name).await?;
        }
        target.require().await?;
        let scope = Scope::all()
            .with_labels(format!(
                "fleet.cattle.io/bundle-namespace={}",
                target.key.namespace
            ))
            .with_fields(format!("metadata.name={}", target.key.name));
        let all: Vec<Value> = target.kube.list(BundleDeployment::RESOURCE, &scope).await?;
        let mut by_namespace: BTreeMap<_, _> = all
            .into_iter()
            .map(|each| (object::namespace(&each).to_owned(), each))
            .collect();
        let clusters = world.members().chain([&management]);
        let deployments = clusters
            .filter_map(|id| Some((id.clone(), by_namespace.remove(&id.namespace())?)))
            .collect();
        Ok(Self {
            target,
            deployments,
        })
    }
}

async fn in_state(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let wanted = args.text("STATE");
    ensure!(
        STATES.contains(&wanted),
        "there is no state {wanted}: the states are {}",
        STATES.join(", ")
    );
    let clusters = world.clusters(args.clusters()).await?;
    let rollout = Rollout::of(world, args.text("name"), clusters.first()).await?;
    let mut undeployed = clusters
        .iter()
        .filter(|id| !rollout.deployments.contains_key(id))
        .peekable();
    let matched = match undeployed.peek() {
        Some(_) => world.matched_by(&rollout.target.key).await?,
        None => BTreeSet::new(),
    };
    let mut findings = Findings::default();
    for cluster in &clusters {
        let deployment = rollout.deployments.get(cluster);
        let state = match deployment {
            Some(deployment) => serde_json::from_value::<BundleDeployment>(deployment.clone())?
                .state()
                .to_string(),
            None if matched.contains(cluster) => "Pending".to_owned(),
            None => "not targeted".to_owned(),
        };
        if state != wanted {
            let messages = listed(&deployment.map(status::messages).unwrap_or_default());
            findings.push(format!(
                "on {cluster}, {} is {state}{messages}",
                rollout.target
            ));
        }
    }
    findings.verdict()
}

async fn targets(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let wanted = match args.says("exactly") {
        true => world.clusters(args.clusters()).await?,
        false => Vec::new(),
    };
    let rollout = Rollout::of(world, args.text("name"), wanted.first()).await?;
    let (wanted, found): (BTreeSet<_>, BTreeSet<_>) = (
        wanted.iter().collect(),
        rollout.deployments.keys().collect(),
    );
    let mut findings = Findings::default();
    for cluster in wanted.symmetric_difference(&found) {
        let verb = if found.contains(cluster) {
            "also targets"
        } else {
            "does not target"
        };
        findings.push(format!("{} {verb} {cluster}", rollout.target));
    }
    findings.verdict()
}

/// Has `check` look at the Secret of a release's latest revision, on each cluster.
async fn check_release(
    world: &World,
    args: &Args,
    mut check: impl FnMut(&Target, &Value, &mut Findings) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let text = args.text("name");
    let (namespace, name) = text.split_once('/').unwrap_or(("default", text));
    let scope = Scope::namespace(namespace).with_labels(format!("owner=helm,name={name}"));
    let mut findings = Findings::default();
    for cluster in world.clusters(args.on()).await? {
        let kube = world.kube(&cluster);
        let records: Vec<Value> = kube.list(&SECRETS, &scope).await?;
        let Some(latest) = records.iter().max_by_key(|record| revision(record)) else {
            findings.push(format!(
                "on {cluster}, there is no release {namespace}/{name}"
            ));
            continue;
        };
        let key = Key::new(namespace, object::name(latest));
        check(
            &Target {
                cluster,
                resource: SECRETS,
                key,
                kube,
            },
            latest,
            &mut findings,
        )?;
    }
    findings.verdict()
}

fn revision(record: &Value) -> u32 {
    object::label(record, "version")
        .and_then(|version| version.parse().ok())
        .unwrap_or(0)
}

async fn release_values(world: &mut World, args: &Args) -> anyhow::Result<()> {
    check_release(world, args, |target, record, findings| {
        let values = fleetlab_controller::agent::release_values(record);
        let values = values.with_context(|| format!("{target} is not a Helm release's record"))?;
        for each in differences(args.yaml(), &values) {
            findings.push(target.mismatch(
                format!("value {}", each.path),
                each.path.clone(),
                &each.expected,
                &each.found,
            ));
        }
        Ok(())
    })
    .await
}

async fn release_revision(world: &mut World, args: &Args) -> anyhow::Result<()> {
    check_release(world, args, |target, record, findings| {
        let (found, state) = (
            revision(record),
            object::label(record, "status").unwrap_or_default(),
        );
        if found != args.number() {
            let text = format!(
                "on {}, the release is at revision {found} ({state})",
                target.cluster
            );
            findings.push(Finding {
                text,
                target: Some(target.clone()),
                field: None,
            });
        }
        Ok(())
    })
    .await
}
