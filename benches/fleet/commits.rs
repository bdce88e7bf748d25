//! Three commits to 50 charts on four clusters: simulated, and on real API servers with each
//! controller. After each commit, all must have the same objects.

use std::collections::BTreeSet;
use std::time::Duration;

use fleetlab::backend::local::Local;
use fleetlab_controller::api::BundleDeployment;
use fleetlab_controller::sources::Changes;

use crate::real::{self, Cost};
use crate::site::{self, Snapshot};
use crate::{repository, simulated};

const CLUSTERS: usize = 4;
const BUNDLES: usize = 50;
const SIMULATIONS: usize = 5;

/// Each commit, and how many bundles it changes.
const COMMITS: [(&str, usize); 3] = [
    ("install", BUNDLES),
    ("all change", BUNDLES),
    ("one changes", 1),
];

fn changes() -> anyhow::Result<[Changes; 3]> {
    Ok([
        repository::first(BUNDLES)?,
        repository::release(0..COMMITS[1].1, "second"),
        repository::release(0..COMMITS[2].1, "third"),
    ])
}

struct Run {
    name: &'static str,
    costs: Vec<Cost>,
    memory: [f64; 2],
}

pub fn compare() -> anyhow::Result<()> {
    // A fifth of a second is too short for one run to tell.
    let simulations = (0..SIMULATIONS).map(|_| site::run(true, simulate()));
    let mut simulations = simulations.collect::<anyhow::Result<Vec<_>>>()?;
    simulations.sort_by_key(|(times, _)| times[0]);
    let (times, expected) = simulations.swap_remove(SIMULATIONS / 2);
    let mut runs = Vec::new();
    for (name, local) in real::contenders()? {
        runs.push(site::run(false, on_real_servers(name, &local, &expected))?);
    }
    real::print_heading();
    for (index, (commit, _)) in COMMITS.iter().enumerate() {
        println!(
            "{:<36} {:>9.2?}",
            format!("{commit}, simulated"),
            times[index]
        );
        real::print(
            commit,
            &Vec::from_iter(runs.iter().map(|run| (run.name, run.costs[index]))),
        );
    }
    let rate = |time: Duration| (CLUSTERS * BUNDLES) as f64 / time.as_secs_f64();
    println!("simulated: {:.0} deployments a second", rate(times[0]));
    for Run {
        name,
        costs,
        memory,
    } in &runs
    {
        println!(
            "{name}: {:.1} deployments a second (the simulator makes {:.0} times as many), \
             {:.0} MiB an agent, {:.0} MiB to manage, the same {} objects",
            rate(costs[0].time),
            costs[0].time.div_duration_f64(times[0]),
            memory[0],
            memory[1],
            expected[0].len()
        );
    }
    if let [ours, theirs] = &runs[..] {
        println!(
            "Fleet's agent takes {:.1} times the memory",
            theirs.memory[0] / ours.memory[0]
        );
    }
    Ok(())
}

async fn simulate() -> anyhow::Result<(Vec<Duration>, Vec<Snapshot>)> {
    let mut fleet = simulated::Fleet::start(CLUSTERS, BUNDLES).await?;
    let (mut times, mut snapshots) = (Vec::new(), Vec::new());
    for changes in changes()? {
        times.push(fleet.release(changes).await?);
        snapshots.push(fleet.snapshot().await?);
    }
    Ok((times, snapshots))
}

async fn on_real_servers(
    name: &'static str,
    local: &Local,
    expected: &[Snapshot],
) -> anyhow::Result<Run> {
    let mut fleet = real::Fleet::start(local, CLUSTERS).await?;
    let mut costs = Vec::new();
    for ((changes, (commit, changed)), expected) in
        changes()?.into_iter().zip(COMMITS).zip(expected)
    {
        let all = fleet.deployments.all();
        let earlier = BTreeSet::from_iter(all.iter().map(|it| &it.spec.deployment_id));
        let is_new = |it: &BundleDeployment| !earlier.contains(&it.spec.deployment_id);
        let is_done = |fleet: &real::Fleet| {
            let all = fleet.deployments.all();
            all.iter().all(|it| site::is_ready(it))
                && all.iter().filter(|it| is_new(it)).count() == changed * CLUSTERS
        };
        let spec = site::commit(fleet.lab.hosts(), changes)?;
        let cost = fleet
            .measure(async |hub| site::deploy(hub, spec).await, is_done)
            .await?;
        eprintln!("  … {commit}, {name}: {:.1?}", cost.time);
        costs.push(cost);
        site::ensure_same([
            ("simulated", expected),
            (name, &fleet.snapshot(BUNDLES).await?),
        ])?;
    }
    let memory = real::Fleet::memory()?;
    fleet.lab.close(false).await;
    Ok(Run {
        name,
        costs,
        memory,
    })
}
