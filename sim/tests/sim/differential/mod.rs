//! Sends the same requests to the simulator and to a real kube-apiserver, and compares the answers.
//!
//! `cases.yaml` holds sequences of requests, and `answers.jsonl` what Kubernetes 1.34.3 answered.
//! The two ignored tests need `THROWAWAY_KUBECONFIG`: a cluster that may be littered, and that runs
//! the garbage collector but no workload controllers.

mod answer;
mod generate;
mod player;

use std::collections::BTreeMap;
use std::time::Duration;

use fleetlab_manifest::{patch, yaml};
use fleetlab_sim::{Builtin, Simulation};
use futures::{StreamExt, stream};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use player::{Player, Step};

const ANSWERS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/sim/differential/answers.jsonl"
);
/// How long a real garbage collector gets to do what the simulated one did.
const PATIENCE: Duration = Duration::from_secs(30);

fn cases() -> BTreeMap<String, Vec<Step>> {
    let mut file = yaml::parse(include_str!("cases.yaml")).unwrap();
    serde_json::from_value(file["cases"].take()).unwrap()
}

async fn simulated(steps: &[Step]) -> Vec<Value> {
    let cluster = Simulation::new(0).cluster("simulated");
    for controller in [
        Builtin::Deployments,
        Builtin::Jobs,
        Builtin::LoadBalancers,
        Builtin::Claims,
        Builtin::Pods,
    ] {
        cluster.set_enabled(controller, false);
    }
    if steps.iter().any(|step| step.target().kind == "Widget") {
        cluster.install(&generate::WIDGETS);
    }
    let mut player = Player::enter(cluster.client(), "scratch-space").await;
    let mut answers = Vec::new();
    for step in steps {
        answers.push(player.play(step).await);
    }
    answers
}

/// Plays the steps on a real cluster. A read is repeated until it gives the `expected` answer.
async fn real(mut player: Player, steps: &[Step], expected: &[Value]) -> Vec<Value> {
    let mut answers = Vec::new();
    for (step, expected) in steps.iter().zip(expected) {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let mut answer = player.play(step).await;
        let mut pause = Duration::from_millis(20);
        while step.target().verb == "await"
            && answer != *expected
            && tokio::time::Instant::now() < deadline
        {
            tokio::time::sleep(pause).await;
            pause *= 2;
            answer = player.play(step).await;
        }
        if step.target().kind == "Widget" {
            answer::forget_stored_blanks(&mut answer);
        }
        answers.push(answer);
    }
    answers
}

/// Each step at which the answers differ, with what the real one has in place of the simulated one's.
fn differences<'a>(
    steps: &'a [Step],
    simulated: &'a [Value],
    real: &'a [Value],
) -> impl Iterator<Item = (usize, String)> {
    let answers = simulated
        .iter()
        .zip(real)
        .enumerate()
        .filter(|(_, (ours, theirs))| ours != theirs);
    answers.map(|(index, (ours, theirs))| {
        let [only_real, only_ours] =
            [(ours, theirs), (theirs, ours)].map(|(a, b)| patch::create_merge(a, b));
        (
            index,
            format!(
                "step {index}: {}\n       real: {only_real}\n  simulated: {only_ours}",
                json!(steps[index])
            ),
        )
    })
}

#[tokio::test(start_paused = true)]
async fn the_recorded_cases_get_the_same_answers() {
    let mut recorded = BTreeMap::<String, Vec<Value>>::new();
    for line in std::fs::read_to_string(ANSWERS).unwrap().lines() {
        let (name, answer) = serde_json::from_str(line).unwrap();
        recorded.entry(name).or_default().push(answer);
    }
    let mut failures = Vec::new();
    for (name, steps) in cases() {
        assert_eq!(
            recorded.get(&name).map(Vec::len),
            Some(steps.len()),
            "{name} must be recorded again"
        );
        let answers = simulated(&steps).await;
        failures.extend(
            differences(&steps, &answers, &recorded[&name])
                .map(|(_, text)| format!("{name}, {text}")),
        );
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn a_seed_always_gives_the_same_sequence() {
    assert_eq!(json!(generate::sequence(7)), json!(generate::sequence(7)));
    assert_ne!(json!(generate::sequence(7)), json!(generate::sequence(8)));
}

async fn connect() -> (kube::Client, String) {
    let path =
        std::env::var("THROWAWAY_KUBECONFIG").expect("THROWAWAY_KUBECONFIG names a kubeconfig");
    #[expect(deprecated, reason = "ring is the provider that kube builds with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let file = Kubeconfig::read_from(path).unwrap();
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
        .await
        .unwrap();
    let client = kube::Client::try_from(config).unwrap();
    player::define(&client, &generate::widget_definition()).await;
    (client, format!("scratch-{}", std::process::id()))
}

#[tokio::test]
#[ignore = "needs a real cluster"]
async fn record_the_cases() {
    let (client, prefix) = connect().await;
    let mut lines = String::new();
    for (index, (name, steps)) in cases().into_iter().enumerate() {
        let player = Player::enter(client.clone(), &format!("{prefix}-{index}")).await;
        for answer in real(player, &steps, &simulated(&steps).await).await {
            lines += &format!("{}\n", json!([name, answer]));
        }
    }
    std::fs::write(ANSWERS, lines).unwrap();
}

/// `SEEDS=0..10000` says which. A difference is printed as a case for `cases.yaml`.
#[tokio::test]
#[ignore = "needs a real cluster"]
async fn generated_sequences_get_the_same_answers() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..10000".to_owned());
    let (first, end) = seeds
        .split_once("..")
        .expect("SEEDS is a range such as 0..100");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let (client, namespace) = connect().await;
    let player = Player::enter(client, &namespace).await;
    let compare = async |seed| {
        let steps = generate::sequence(seed);
        let ours = simulated(&steps).await;
        let theirs = real(player.clone(), &steps, &ours).await;
        let difference = differences(&steps, &ours, &theirs).next();
        if let Some((index, text)) = &difference {
            let case: Vec<_> = steps[..=*index]
                .iter()
                .map(|step| format!("  - {}", json!(step)))
                .collect();
            println!("  seed-{seed}:\n{}\n{text}\n", case.join("\n"));
        }
        (steps.len(), difference.is_some())
    };
    let outcomes: Vec<_> = stream::iter(seeds)
        .map(compare)
        .buffer_unordered(8)
        .collect()
        .await;
    let requests: usize = outcomes.iter().map(|(steps, _)| steps).sum();
    let differing = outcomes.iter().filter(|(_, differs)| *differs).count();
    println!(
        "{} sequences, {requests} requests, {differing} with a difference",
        outcomes.len()
    );
    assert_eq!(differing, 0);
}
