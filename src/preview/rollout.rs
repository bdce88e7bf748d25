//! `fleetlab rollout`: the waves in which a change would reach the clusters.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use fleetlab_manifest::selector::Selector;
use fleetlab_plan::rollout::{Rollout, Standing};

use super::findings::{self, caveats};
use super::fleet::{Member, Planned};
use super::session::{Caution, Inputs, Session};
use super::words::{count, listed, short};

/// How many waves are listed before the middle ones are summed up.
const WAVES_SHOWN: usize = 30;

/// The arguments of `fleetlab rollout`.
#[derive(clap::Args)]
pub struct Args {
    /// A bundle's name or folder
    bundle: String,
    /// Clusters whose agents never answer
    #[arg(long, value_name = "SELECTOR")]
    offline_clusters: Option<Selector>,
    /// Clusters on which the change never becomes ready
    #[arg(long, value_name = "SELECTOR")]
    failing_clusters: Option<Selector>,
    /// The repository's folder
    #[arg(short = 'C', long, value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    inputs: Inputs,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let fleet = Session::open(&args.folder, &args.inputs, Caution::default())?.fleet()?;
    let planned = match fleet.choose_bundles(std::slice::from_ref(&args.bundle))?[..] {
        [index] => &fleet.bundles[index],
        [] => match fleet
            .errors()
            .chain(fleet.unknown.iter().cloned())
            .find(|problem| problem.is_about(&args.bundle))
        {
            Some(problem) => return Err(problem.diagnostic.into()),
            None => bail!("there is no bundle `{}`", args.bundle),
        },
        ref several => bail!(
            "`{}` may be {}",
            args.bundle,
            listed(several.iter().map(|&index| &fleet.bundles[index].key))
        ),
    };
    let targeting = planned.targeting.as_ref().map_err(Clone::clone)?;
    let mut members: Vec<&Member> = fleet
        .members
        .iter()
        .filter(|member| planned.reaches(member) && targeting.selects(&member.cluster))
        .collect();
    members.sort_by_key(|member| &member.cluster.name);
    let clusters: Vec<_> = members.iter().map(|member| &member.cluster).collect();
    let rollout = Rollout::new(planned.bundle.spec.rollout_strategy.as_ref(), &clusters)
        .map_err(|error| error.at(planned.option_place(&["rolloutStrategy"])))?;

    let mut troubles = vec![None; members.len()];
    for (word, selector) in [
        ("failing", &args.failing_clusters),
        ("offline", &args.offline_clusters),
    ] {
        let Some(selector) = selector else { continue };
        let matching: Vec<usize> = (0..members.len())
            .filter(|&index| selector.matches(&members[index].cluster.labels))
            .collect();
        ensure!(
            !matching.is_empty(),
            "--{word}-clusters: none of the bundle's clusters matches `{selector}`"
        );
        matching
            .into_iter()
            .for_each(|index| troubles[index] = Some(word));
    }
    let text = describe(planned, &members, &rollout, &troubles);
    findings::print(&format!(
        "{text}{}As {}\n",
        caveats(&[], &fleet.assumptions, false),
        fleet.profile
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// The clusters released at each step, when all start ready and the untroubled ones recover between steps.
fn waves(
    rollout: &Rollout,
    standings: &mut [Standing],
    troubles: &[Option<&str>],
) -> Vec<Vec<usize>> {
    let mut waves = Vec::new();
    loop {
        let waiting: Vec<usize> = (0..standings.len())
            .filter(|&index| !standings[index].released)
            .collect();
        rollout.step(standings);
        let wave: Vec<usize> = waiting
            .into_iter()
            .filter(|&index| standings[index].released)
            .collect();
        if wave.is_empty() {
            return waves;
        }
        wave.iter()
            .for_each(|&index| standings[index].available = troubles[index].is_none());
        waves.push(wave);
    }
}

fn describe(
    planned: &Planned,
    members: &[&Member],
    rollout: &Rollout,
    troubles: &[Option<&str>],
) -> String {
    let ready = |member: &&Member| Standing {
        exists: true,
        available: true,
        paused: member.paused || planned.bundle.spec.paused,
        ..Standing::default()
    };
    let mut standings: Vec<Standing> = members.iter().map(ready).collect();
    let waves = waves(rollout, &mut standings, troubles);
    let names = |indices: &[usize]| {
        format!(
            "{}: {}",
            count(indices.len(), "cluster"),
            listed(indices.iter().map(|&index| short(&members[index].key)))
        )
    };
    let those = |test: &dyn Fn(usize) -> bool| {
        (0..members.len())
            .filter(|&index| test(index))
            .collect::<Vec<_>>()
    };
    let partition_of = |index: usize| {
        rollout
            .partitions
            .iter()
            .find(|partition| partition.members.contains(&index))
    };

    let mut text = format!(
        "A change to {} goes to {} in {}; {} and {} may be unavailable.\n\n",
        short(&planned.key),
        count(members.len(), "cluster"),
        count(rollout.partitions.len(), "partition"),
        count(rollout.max_unavailable, "cluster"),
        count(rollout.max_unavailable_partitions, "partition"),
    );
    for (number, wave) in waves.iter().enumerate() {
        if number + 1 == WAVES_SHOWN && waves.len() > WAVES_SHOWN {
            text += &format!("… {}\n", count(waves.len() - WAVES_SHOWN, "more wave"));
        } else if number + 1 < WAVES_SHOWN || number + 1 == waves.len() {
            let mut partitions: Vec<_> = wave
                .iter()
                .filter_map(|&index| partition_of(index))
                .map(|partition| &partition.name)
                .collect();
            partitions.dedup();
            let from = if rollout.partitions.len() > 1 {
                format!(" ({})", listed(partitions))
            } else {
                String::new()
            };
            text += &format!("wave {}{from}, {}\n", number + 1, names(wave));
        }
    }
    let is_waiting = |index: usize| !standings[index].released;
    let left = [
        (
            "failing after the change",
            those(&|index| !is_waiting(index) && troubles[index] == Some("failing")),
        ),
        (
            "offline, and so unavailable",
            those(&|index| !is_waiting(index) && troubles[index] == Some("offline")),
        ),
        ("paused", those(&|index| standings[index].paused)),
        (
            "in no partition, so never reached",
            those(&|index| !standings[index].paused && partition_of(index).is_none()),
        ),
        (
            "held back for good",
            those(&|index| {
                is_waiting(index) && !standings[index].paused && partition_of(index).is_some()
            }),
        ),
    ];
    text.extend(
        left.iter()
            .filter(|(_, indices)| !indices.is_empty())
            .map(|(why, indices)| format!("{why}, {}\n", names(indices))),
    );
    if waves.len() == 1 && waves[0].len() == members.len() && members.len() > 1 {
        text += "\nNothing is gated: every cluster gets the change at once, even if it fails. A partition holds\n\
                 the next one back only once more than its `maxUnavailable` clusters are unavailable.\n";
    }
    text + "\n"
}
