use std::time::Duration;

use fleetlab_sim::{Entry, Simulation};
use serde_json::json;

use crate::support::*;

fn lines(simulation: &Simulation) -> Vec<String> {
    simulation.journal().iter().map(Entry::to_string).collect()
}

#[tokio::test(start_paused = true)]
async fn an_entry_says_when_who_why_and_what() {
    let simulation = Simulation::new(0);
    let api = Api::new(simulation.cluster("edge").client_as("agent"))
        .with("user-agent", "agent/1 (Bundle shop)");
    api.post(
        MAPS,
        json!({"metadata": {"name": "a"}, "data": {"mode": "slow"}}),
    )
    .await
    .ok();
    simulation.advance(Duration::from_millis(61_400)).await;
    api.patch(
        MAP,
        json!({"metadata": {"labels": {"example.com/tier": "gold"}}, "data": {"mode": "fast"}}),
    )
    .await
    .ok();
    api.delete(MAP).await.ok();
    assert_eq!(
        lines(&simulation),
        [
            "0:00.000 edge agent (Bundle shop) create ConfigMap default/a",
            r#"1:01.400 edge agent (Bundle shop) update ConfigMap default/a: data.mode "slow" → "fast", metadata.labels[example.com/tier] (absent) → "gold""#,
            "1:01.400 edge agent (Bundle shop) delete ConfigMap default/a",
        ]
    );
    assert_eq!(simulation.journal_since(2).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_secret_shows_that_it_changed_but_not_to_what() {
    let (cluster, api) = start();
    api.post("/api/v1/namespaces/default/secrets", named("a"))
        .await
        .ok();
    let copy = json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2"});
    let patch = json!({"metadata": {"annotations": copy}, "stringData": {"password": "hunter2"}});
    api.patch("/api/v1/namespaces/default/secrets/a", patch)
        .await
        .ok();
    let entry = &cluster.simulation().journal()[1];
    let printed = format!("{entry} {:?}", entry.changes());
    assert!(
        printed.contains("data.password (absent) → (masked)"),
        "{printed}"
    );
    assert!(
        !printed.contains("hunter2") && !printed.contains("aHVudGVyMg"),
        "{printed}"
    );
}

#[tokio::test(start_paused = true)]
async fn heartbeats_do_not_keep_a_simulation_from_settling() {
    let (cluster, api) = start();
    let simulation = cluster.simulation();
    api.post(MAPS, named("a")).await.ok();
    tokio::spawn(async move {
        for beat in 0.. {
            api.patch(MAP, json!({"data": {"seen": beat.to_string()}}))
                .await
                .ok();
            tokio::time::sleep(Duration::from_secs(45)).await;
        }
    });
    let error = simulation.settle().await.unwrap_err().to_string();
    assert!(
        error.contains("update ConfigMap default/a: data.seen"),
        "{error}"
    );

    simulation.heartbeat_field("", "ConfigMap", "data.seen");
    let entries = simulation.journal().len();
    simulation.settle().await.unwrap();
    assert_eq!(simulation.journal().len(), entries);
}

#[tokio::test(start_paused = true)]
async fn the_seed_decides_names_and_uids() {
    let run = async |seed| {
        let api = Api::new(Simulation::new(seed).cluster("a").client());
        api.post(MAPS, json!({"metadata": {"generateName": "x-"}}))
            .await
            .ok()
    };
    assert_eq!(run(1).await, run(1).await);
    assert_ne!(run(1).await, run(2).await);
}

#[test]
fn running_twice_names_the_first_write_that_differs() {
    let mut runs = 0;
    let divergence = fleetlab_sim::run_twice(0, async |simulation| {
        runs += 1;
        let api = Api::new(simulation.cluster("a").client());
        api.post(MAPS, named("steady")).await.ok();
        api.post(
            MAPS,
            json!({"metadata": {"name": "fickle"}, "data": {"run": runs.to_string()}}),
        )
        .await
        .ok();
    });
    assert_eq!(
        divergence.unwrap_err().to_string(),
        r#"two runs with one seed differ
  first run: 0:00.000 a client create ConfigMap default/fickle
  second run: 0:00.000 a client create ConfigMap default/fickle
  between them: data.run "1" → "2""#
    );
}
