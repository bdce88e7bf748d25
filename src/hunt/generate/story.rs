//! Writes a generated scenario, and keeps a model of where it must end.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::app::{App, COPIED};

const CLUSTERS: [&str; 3] = ["ant", "bee", "cat"];
const REPOSITORIES: [&str; 2] = ["shop", "bank"];
const FOLDERS: [&str; 3] = ["web", "db", "api"];
const ENVS: [&str; 2] = ["dev", "prod"];

#[derive(Default)]
struct Story {
    text: String,
    /// Whether the next step skips the settling.
    is_hurried: bool,
    /// The `env` of each cluster. One whose Cluster was deleted has none.
    clusters: BTreeMap<&'static str, Option<&'static str>>,
    offline: BTreeSet<&'static str>,
    repositories: BTreeMap<&'static str, Repository>,
    /// Every ConfigMap that a commit has had, as `namespace/name`.
    ever_declared: BTreeSet<String>,
    copies: u32,
}

#[derive(Default)]
struct Repository {
    apps: BTreeMap<&'static str, App>,
    committed: BTreeMap<String, String>,
    git_repo: Option<GitRepo>,
    was_deleted: bool,
}

#[derive(Clone, Copy, Default)]
struct GitRepo {
    /// The `env` that it targets, if not all.
    env: Option<&'static str>,
    is_paused: bool,
}

fn pick<T: Copy>(choices: &[T], rng: &mut StdRng) -> T {
    choices[rng.random_range(0..choices.len())]
}

/// The feature file in which the fleet of `seed` goes through `changes`.
pub fn tell(seed: u64, changes: &[u64]) -> String {
    let mut story = Story {
        text: format!("Feature: Generated\n  Scenario: Seed {seed}\n"),
        ..Story::default()
    };
    let rng = &mut StdRng::seed_from_u64(seed);
    story.add_clusters(&CLUSTERS[..rng.random_range(1..=2)], rng);
    for _ in 0..rng.random_range(1..=2) {
        story.edit(REPOSITORIES[0], rng);
    }
    story.deploy(REPOSITORIES[0], GitRepo::default());
    for change in changes {
        story.change(&mut StdRng::seed_from_u64(*change));
    }
    story.conclude();
    story.text
}

impl Story {
    fn step(&mut self, step: &str) {
        let prefix = match std::mem::take(&mut self.is_hurried) {
            true => "right away, ",
            false => "",
        };
        self.text.extend(["    * ", prefix, step, "\n"]);
    }

    fn step_with(&mut self, step: &str, text: &str) {
        const FENCE: &str = "      \"\"\"\n";
        self.step(step);
        self.text.extend([FENCE, "      ", text, "\n", FENCE]);
    }

    fn change(&mut self, rng: &mut StdRng) {
        let (cluster, is_hurried) = (pick(&CLUSTERS, rng), rng.random_ratio(1, 3));
        let name = REPOSITORIES[usize::from(rng.random_ratio(1, 4))];
        let cluster = match self.clusters.get(cluster) {
            None if rng.random_ratio(3, 4) => CLUSTERS[0],
            _ => cluster,
        };
        if is_hurried && rng.random() {
            // A commit takes up to 15 seconds to be noticed.
            let seconds = rng.random_range(2..18);
            self.is_hurried = true;
            self.step(&format!("{seconds} seconds pass"));
        }
        self.is_hurried = is_hurried;
        let git_repo = self.repositories.get(name).and_then(|it| it.git_repo);
        let env = pick(&ENVS, rng);
        match (
            rng.random_range(0..24),
            self.clusters.get(cluster),
            git_repo,
        ) {
            (0..=7, ..) => self.edit(name, rng),
            (8..=11, _, None) | (8, ..) => {
                let env = rng.random::<bool>().then_some(env);
                self.edit(name, rng);
                self.deploy(
                    name,
                    GitRepo {
                        env,
                        ..git_repo.unwrap_or_default()
                    },
                );
            }
            (9, _, Some(mut git_repo)) => {
                git_repo.is_paused ^= true;
                self.deploy(name, git_repo);
            }
            (10, ..) => {
                self.step(&format!(r#"I delete GitRepo "{name}""#));
                let repository = self.repositories.entry(name).or_default();
                (repository.git_repo, repository.was_deleted) = (None, true);
            }
            (11, ..) => self.step(&format!(r#"I force a sync of GitRepo "{name}""#)),
            (12, ..) => self.set_copied(),
            (_, None, _) => self.add_clusters(&[cluster], rng),
            (_, Some(None), _) => {}
            (13..=14, ..) => {
                self.step(&format!(r#"I label Cluster "{cluster}" with "env={env}""#));
                self.clusters.insert(cluster, Some(env));
            }
            (15, ..) if cluster != CLUSTERS[0] => {
                self.step(&format!(r#"I delete Cluster "{cluster}""#));
                self.clusters.insert(cluster, None);
            }
            (15..=16, ..) => self.meddle(cluster, rng),
            (17, ..) => self.set_online(cluster, self.offline.contains(cluster)),
            _ => self.trouble(cluster, name, rng),
        }
    }

    fn add_clusters(&mut self, names: &[&'static str], rng: &mut StdRng) {
        self.step("the clusters:");
        self.text += "      | name | labels |\n";
        for name in names {
            let env = pick(&ENVS, rng);
            self.text += &format!("      | {name} | env={env} |\n");
            self.clusters.insert(name, Some(env));
        }
    }

    fn set_online(&mut self, cluster: &'static str, is_online: bool) {
        let does = if is_online {
            self.offline.remove(cluster);
            "comes back online"
        } else {
            self.offline.insert(cluster);
            "goes offline"
        };
        self.step(&format!(r#"cluster "{cluster}" {does}"#));
    }

    fn set_copied(&mut self) {
        self.copies += 1;
        let data = json!({"edition": self.copies.to_string()});
        let copied = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": COPIED}, "data": data});
        self.step_with("I apply:", &copied.to_string());
    }

    /// Adds, changes or removes a folder.
    fn edit(&mut self, name: &'static str, rng: &mut StdRng) {
        let mut repository = self.repositories.remove(name).unwrap_or_default();
        let (apps, folder) = (&mut repository.apps, pick(&FOLDERS, rng));
        let is_removed = rng.random_ratio(1, 5) && apps.len() > 1;
        let folder = match apps.keys().next() {
            Some(first) if !apps.contains_key(folder) && rng.random() => first,
            _ => folder,
        };
        match apps.get_mut(folder) {
            None => drop(apps.insert(folder, App::new(format!("{name}-{folder}"), rng))),
            Some(_) if is_removed => drop(apps.remove(folder)),
            Some(app) => app.change(rng),
        }
        let files: BTreeMap<_, _> = apps.values().flat_map(App::files).collect();
        if self.copies == 0 && files.values().any(|text| text.contains(COPIED)) {
            self.set_copied();
        }
        for (path, text) in &files {
            if repository.committed.remove(path).as_ref() != Some(text) {
                self.step_with(
                    &format!(r#"repository "{name}" has the file "{path}":"#),
                    text,
                );
            }
        }
        for path in std::mem::replace(&mut repository.committed, files).keys() {
            self.step(&format!(r#"I remove "{path}" from repository "{name}""#));
        }
        for app in repository.apps.values() {
            let main = format!("{}/{}", app.namespace, app.name);
            self.ever_declared.extend([format!("{main}-extra"), main]);
        }
        self.repositories.insert(name, repository);
    }

    fn deploy(&mut self, name: &'static str, git_repo: GitRepo) {
        let repository = self.repositories.entry(name).or_default();
        repository.git_repo = Some(git_repo);
        // What is applied to an object that is being deleted goes with it.
        self.is_hurried &= !std::mem::take(&mut repository.was_deleted);
        let labels: BTreeMap<_, _> = git_repo.env.iter().map(|env| ("env", env)).collect();
        let spec = json!({
            "repo": format!("http://git.test/{name}"),
            "paused": git_repo.is_paused,
            "targets": [{"clusterSelector": {"matchLabels": labels}}],
        });
        let object = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "GitRepo", "metadata": {"name": name}, "spec": spec});
        self.step_with("I apply:", &object.to_string());
    }

    /// The apps that a cluster has once all has settled.
    fn apps_on(&self, cluster: &str) -> impl Iterator<Item = &App> {
        let env = self.clusters[cluster];
        let targets = move |it: GitRepo| !it.is_paused && (it.env.is_none() || it.env == env);
        let deployed = self.repositories.values();
        let deployed = deployed.filter(move |it| it.git_repo.is_some_and(targets));
        deployed.flat_map(|it| it.apps.values())
    }

    /// Another party marks a deployed object, or deletes one that will be put back.
    fn meddle(&mut self, cluster: &'static str, rng: &mut StdRng) {
        let apps: Vec<_> = self.apps_on(cluster).collect();
        // A cluster that is offline can hold back a rollout to the others.
        if apps.is_empty() || !self.offline.is_empty() {
            return;
        }
        let app = pick(&apps, rng);
        let object = format!(r#"ConfigMap "{}/{}""#, app.namespace, app.name);
        let step = match app.corrects_drift && rng.random() {
            true => format!("I delete {object}"),
            false => format!(r#"I label {object} with "seen=yes""#),
        };
        self.is_hurried = false;
        self.step(&format!(r#"on cluster "{cluster}", {step}"#));
    }

    /// A fault, at once or at a write that a later change may cause.
    fn trouble(&mut self, cluster: &str, repository: &str, rng: &mut StdRng) {
        let app = format!("{repository}-{}", pick(&FOLDERS, rng));
        let apps = self.repositories.values().flat_map(|it| it.apps.values());
        let apps: Vec<_> = apps.collect();
        let app = (apps.iter().find(|it| it.name == app)).unwrap_or(&apps[0]);
        let (namespace, name, nth) = (&app.namespace, &app.name, pick(&["next", "2nd"], rng));
        let bundle = format!("{}-{name}", name.split('-').next().unwrap_or_default());
        let revision = rng.random_range(1..4);
        let object = match rng.random_range(0..4) {
            0 => format!(r#"ConfigMap "{namespace}/{name}""#),
            1 => format!(r#"BundleDeployment "{bundle}""#),
            _ => format!(r#"Secret "{namespace}/sh.helm.release.v1.{bundle}.v{revision}""#),
        };
        let (write, on) = (
            format!("the {nth} write to {object}"),
            format!(r#"cluster "{cluster}""#),
        );
        let who = match rng.random_ratio(1, 3) {
            true => "the controller".to_owned(),
            false => format!("the agent on {on}"),
        };
        let time = format!("{} seconds", pick(&[2, 8, 25], rng));
        self.step(&match rng.random_range(0..10) {
            0 => format!("{who} restarts"),
            1..=3 => format!("{who} dies after {write} on {on}"),
            4 => format!("on {on}, {write} fails with {}", pick(&[409, 500], rng)),
            5 => format!("on {on}, {write} loses its reply"),
            6 => format!("the watches of {who} lag for {time}"),
            7 => format!("the watches of {who} expire"),
            8 => format!("{on} is down for {time} after {write} on {on}"),
            _ => format!(r#"host "git.test" is down for {time}"#),
        });
    }

    fn conclude(&mut self) {
        self.is_hurried = false;
        for cluster in self.offline.clone() {
            self.set_online(cluster, true);
        }
        for name in REPOSITORIES {
            match self.repositories.get(name).and_then(|it| it.git_repo) {
                Some(git_repo) if git_repo.is_paused => {
                    self.deploy(
                        name,
                        GitRepo {
                            is_paused: false,
                            ..git_repo
                        },
                    );
                }
                _ => {}
            }
        }
        for (cluster, env) in self.clusters.clone() {
            let Some(env) = env else { continue };
            let mut absent = self.ever_declared.clone();
            for app in Vec::from_iter(self.apps_on(cluster).cloned()) {
                let main = format!("{}/{}", app.namespace, app.name);
                let data =
                    json!({"version": app.version.to_string(), "env": app.is_chart.then_some(env)});
                let step = format!(r#"on cluster "{cluster}", ConfigMap "{main}" has:"#);
                self.step_with(&step, &json!({"data": data}).to_string());
                if app.has_extra && absent.remove(&format!("{main}-extra")) {
                    self.step(&format!(
                        r#"on cluster "{cluster}", ConfigMap "{main}-extra" exists"#
                    ));
                }
                absent.remove(&main);
            }
            for name in absent {
                self.step(&format!(
                    r#"on cluster "{cluster}", ConfigMap "{name}" does not exist"#
                ));
            }
        }
        for name in REPOSITORIES {
            let ending = match self.repositories.get(name).and_then(|it| it.git_repo) {
                Some(_) => "is Ready",
                None => "does not exist",
            };
            self.step(&format!(r#"GitRepo "{name}" {ending}"#));
        }
    }
}
