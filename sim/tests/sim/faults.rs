use std::time::Duration;

use fleetlab_sim::{Chaos, ObjectId, Requests, Simulation};

use crate::support::*;

fn map(name: &str) -> ObjectId {
    ObjectId::new("", "ConfigMap", "default", name)
}

#[tokio::test(start_paused = true)]
async fn only_the_next_matching_request_fails() {
    let (cluster, test) = start();
    let agent = Api::new(cluster.client_as("agent"));
    cluster.fail_next(Requests::writes().to(map("a")).not_by("client"), 409);
    test.post(MAPS, named("a")).await.ok();
    test.delete(MAP).await.ok();
    agent.post(MAPS, named("b")).await.ok();
    agent
        .post(&format!("{MAPS}?dryRun=All"), named("a"))
        .await
        .ok();
    assert_eq!(
        agent.post(MAPS, named("a")).await.body["reason"],
        "Conflict"
    );
    agent.post(MAPS, named("a")).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_in_the_body_of_a_deletion_uses_up_no_fault() {
    let (cluster, api) = start();
    api.post(MAPS, named("a")).await.ok();
    cluster.fail_next(Requests::writes(), 503);
    let options = r#"{"dryRun":["All"]}"#;
    api.send("DELETE", MAP, "application/json", options)
        .await
        .ok();
    api.delete(MAP).await.fails(503, "on purpose");
}

#[tokio::test(start_paused = true)]
async fn a_writer_can_be_killed_before_it_sees_the_reply() {
    let (cluster, api) = start();
    let mut hold = cluster.hold_next_reply(Requests::writes().to(map("a")));
    let writer = tokio::spawn(async move {
        api.delete(MAP).await.fails(404, "not found");
        api.post(MAPS, named("a")).await.ok();
        api.post(MAPS, named("b")).await.ok();
    });
    hold.reached().await;
    writer.abort();
    hold.release();
    cluster.simulation().settle().await.unwrap();
    assert!(cluster.get(&map("a")).is_some() && cluster.get(&map("b")).is_none());
}

#[tokio::test(start_paused = true)]
async fn cutting_a_link_breaks_its_watches_and_no_others() {
    let (cluster, api) = start();
    let link = cluster.link("agent");
    let agent = Api::new(link.client());
    let (mut cut, mut spared) = (agent.watch(MAPS, "").await, api.watch(MAPS, "").await);
    link.cut();
    api.post(MAPS, named("a")).await.ok();
    assert_eq!(cut.events().await, ["broken"]);
    assert_eq!(spared.events().await, ["ADDED a"]);
    assert!(agent.try_send("GET", MAP, "", String::new()).await.is_err());
    link.restore();
    agent.get(MAP).await.ok();
}

#[tokio::test(start_paused = true)]
async fn chaos_follows_the_seed() {
    let run = async |seed| {
        let cluster = Simulation::new(seed).cluster("a");
        let link = cluster.link("agent");
        link.set_chaos(Chaos {
            delay: Duration::from_millis(50),
            refusals: 0.3,
            lost_replies: 0.3,
            ..Chaos::default()
        });
        let api = Api::new(link.client());
        let mut outcomes = Vec::new();
        for name in (0..40).map(|number| number.to_string()) {
            let reply = api
                .try_send("POST", MAPS, "application/json", named(&name).to_string())
                .await;
            let is_stored = cluster.get(&map(&name)).is_some();
            outcomes.push((
                reply.ok().map(|reply| reply.code == 201),
                is_stored,
                cluster.simulation().elapsed(),
            ));
        }
        outcomes
    };
    let outcomes = run(1).await;
    let kinds: std::collections::BTreeSet<_> = outcomes
        .iter()
        .map(|(reply, is_stored, _)| (*reply, *is_stored))
        .collect();
    assert_eq!(
        kinds,
        [(None, true), (Some(false), false), (Some(true), true)].into()
    );
    assert_eq!(outcomes, run(1).await);
    assert_ne!(outcomes, run(2).await);
}

#[tokio::test(start_paused = true)]
async fn watches_can_lag_and_expire() {
    let (cluster, api) = start();
    let link = cluster.link("agent");
    let mut watch = Api::new(link.client()).watch(MAPS, "").await;
    let watch_delay = Duration::from_secs(100_000);
    link.set_chaos(Chaos {
        watch_delay,
        ..Chaos::default()
    });
    api.post(MAPS, named("a")).await.ok();
    assert!(watch.events().await.is_empty());
    cluster.simulation().advance(watch_delay).await;
    assert_eq!(watch.events().await, ["ADDED a"]);

    link.set_chaos(Chaos::default());
    link.expire_watches();
    assert_eq!(watch.events().await, ["ERROR 410", "end"]);
}

#[tokio::test(start_paused = true)]
async fn a_later_reply_can_be_lost_and_paused_faults_do_not_count() {
    let (cluster, api) = start();
    cluster.lose_next_reply(Requests::writes().nth(2));
    cluster.simulation().pause_faults(true);
    api.post(MAPS, named("uncounted")).await.ok();
    cluster.simulation().pause_faults(false);
    api.post(MAPS, named("first")).await.ok();
    let second = api.try_send("POST", MAPS, "application/json", named("a").to_string());
    assert!(second.await.is_err() && cluster.get(&map("a")).is_some());
    api.post(MAPS, named("third")).await.ok();
}

#[test]
fn running_twice_names_a_read_that_differs() {
    let mut names = ["a", "b"].into_iter();
    let divergence = fleetlab_sim::run_twice(0, async |simulation| {
        let api = Api::new(simulation.cluster("a").client());
        api.post(MAPS, named("a")).await.ok();
        api.get(&format!("{MAPS}/{}", names.next().unwrap())).await;
    });
    assert_eq!(
        divergence.unwrap_err().to_string(),
        "two runs with one seed differ
  first run: 0:00.000 a client get /api/v1/namespaces/default/configmaps/a: 200
  second run: 0:00.000 a client get /api/v1/namespaces/default/configmaps/b: 404"
    );
}
