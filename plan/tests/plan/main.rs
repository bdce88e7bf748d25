//! The stages together: files in, each cluster's options and objects out.

mod reading;
mod rendering;
mod templating;

use std::sync::Arc;

use fleetlab_manifest::{Files, yaml};
use fleetlab_plan::policy::Rules;
use fleetlab_plan::read::{self, Charts, GitRepo, Reading};
use fleetlab_plan::release::{Content, Facts, Outcome, Release, Request};
use fleetlab_plan::spec::{GitRepoSpec, Labels};
use fleetlab_plan::target::{Chance, Deployment, Targeting};
use fleetlab_plan::{Bundle, Cluster, Diagnostic, Profile, Tree};
use fleetlab_render::helm::KubeVersion;

const PAGE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: page}\n";

fn files(files: &[(&str, &str)]) -> Files {
    files
        .iter()
        .map(|(name, text)| ((*name).to_owned(), (*text).to_owned().into()))
        .collect()
}

fn read_with(tree: &dyn Tree, charts: &Charts, profile: &Profile) -> Reading {
    let spec: GitRepoSpec = yaml::from_slice("targets: [{clusterSelector: {}}]").unwrap();
    let repo = GitRepo {
        namespace: "fleet-default",
        name: "shop",
        labels: &Labels::new(),
        commit: "",
        spec: &spec,
    };
    read::read(&repo, tree, charts, profile)
}

#[track_caller]
fn bundle(tree: &[(&str, &str)], profile: &Profile) -> Bundle {
    let mut reading = read_with(&files(tree), &Charts::new(), profile);
    assert_eq!(reading.failures, []);
    reading.bundles.remove(0)
}

fn cluster(name: &str) -> Cluster {
    let labels = [("env", name), ("size", "3")]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into();
    Cluster {
        namespace: "fleet-default".into(),
        name: name.into(),
        labels,
        ..Cluster::default()
    }
}

fn deployment(bundle: &Bundle, name: &str, profile: &Profile) -> Result<Deployment, Diagnostic> {
    Targeting::new(bundle, "content", &Rules::default(), profile)?
        .deployment(&cluster(name), &Chance::default())
        .unwrap()
}

fn facts() -> Facts {
    Facts::new(KubeVersion::parse("1.34.0").unwrap())
}

fn request(deployment: &Deployment) -> Request<'_> {
    Request {
        bundle: "shop",
        commit: "",
        options: &deployment.options,
        revision: 1,
        is_upgrade: false,
        previous_values: None,
        entropy: Chance::default().entropy(&[]),
        owned: false,
    }
}

#[track_caller]
fn rendered(content: &Content, request: &Request<'_>, facts: &Facts) -> Arc<Release> {
    match content.render(request, facts).unwrap() {
        Outcome::Rendered(release) => release,
        Outcome::Needs(need) => panic!("it needs {need:?}"),
    }
}
