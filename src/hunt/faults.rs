//! Chooses faults for the requests of a clean run, and writes them as steps.

use fleetlab_controller::sources::hosted::{ChartHost, GitHost, RegistryHost};
use fleetlab_manifest::object::ObjectId;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::backend::SimBackend;

/// Few enough for every subset to be tried when a failure is shrunk.
const MOST_FAULTS: usize = 8;
const CODES: [u16; 3] = [409, 429, 500];
/// From less than the first back-off to more than a poll or the longest back-off.
const SECONDS: [u32; 5] = [1, 3, 8, 20, 40];
const HOSTS: [&str; 3] = [GitHost::NAME, ChartHost::NAME, RegistryHost::NAME];

/// A step that causes a fault.
#[derive(Clone)]
pub(super) struct Fault {
    /// The index of the scenario's step that it follows.
    pub after: usize,
    pub step: String,
}

/// A controller's request in the clean run.
#[derive(Clone)]
pub(super) struct Sighting {
    /// The index of the last step before it.
    pub after: usize,
    /// The label of the cluster whose agent sent it, if an agent did.
    pub agent: Option<String>,
    pub cluster: String,
    /// Without a name if it was read.
    pub object: ObjectId,
    /// Its place among the writes to that object, or the reads of that kind, since that step.
    pub nth: u32,
}

fn ordinal(nth: u32) -> String {
    match (nth, nth % 10, nth / 10 % 10) {
        (1, ..) => "next".to_owned(),
        (_, _, 1) | (_, 0 | 4.., _) => format!("{nth}th"),
        (_, 1, _) => format!("{nth}st"),
        (_, 2, _) => format!("{nth}nd"),
        _ => format!("{nth}rd"),
    }
}

/// `cluster "name"`. A downstream cluster may be called as the management cluster is.
fn cluster(label: &str) -> String {
    match label {
        SimBackend::HUB => r#"cluster "fleet-local/local""#.to_owned(),
        _ => format!(r#"cluster "{label}""#),
    }
}

impl Sighting {
    fn is_write(&self) -> bool {
        !self.object.name.is_empty()
    }

    fn fault(&self, step: String) -> Fault {
        Fault {
            after: self.after,
            step,
        }
    }

    /// With its group, unless that is built in or Fleet's.
    fn kind(&self) -> String {
        let ObjectId { group, kind, .. } = &self.object;
        match group.contains('.') && group != "fleet.cattle.io" {
            true => format!("{kind}.{group}"),
            false => kind.clone(),
        }
    }

    fn request(&self) -> String {
        let (nth, kind) = (ordinal(self.nth), self.kind());
        match (&*self.object.namespace, &*self.object.name) {
            (_, "") => format!(r#"the {nth} read of any "{kind}""#),
            ("", name) => format!(r#"the {nth} write to {kind} "{name}""#),
            (namespace, name) => format!(r#"the {nth} write to {kind} "{namespace}/{name}""#),
        }
    }

    /// The step that says of this request that it `does` something.
    fn step(&self, does: &str) -> String {
        match &*self.cluster {
            SimBackend::HUB => format!("{} {does}", self.request()),
            label => format!("on {}, {} {does}", cluster(label), self.request()),
        }
    }

    fn cue(&self) -> String {
        match &*self.cluster {
            SimBackend::HUB => format!(" after {}", self.request()),
            label => format!(" after {} on {}", self.request(), cluster(label)),
        }
    }

    fn sender(&self) -> String {
        match &self.agent {
            Some(label) => format!("the agent on {}", cluster(label)),
            None => "the controller".to_owned(),
        }
    }
}

/// A failure and a kill at each write.
pub(super) fn sweep(sightings: &[Sighting]) -> Vec<Fault> {
    let writes = sightings.iter().filter(|each| each.is_write());
    let faults = writes.flat_map(|write| {
        let kill = format!("{} dies{}", write.sender(), write.cue());
        [write.step("fails with 500"), kill].map(|step| write.fault(step))
    });
    faults.collect()
}

/// The faults of a seed, in the order of their steps. They tend to come together, since most
/// recovery code runs only after an earlier fault.
pub(super) fn chaos(sightings: &[Sighting], seed: u64) -> Vec<Fault> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut stretches: Vec<_> = sightings.chunk_by(|a, b| a.after == b.after).collect();
    stretches.retain(|stretch| stretch.iter().any(Sighting::is_write));
    let mut faults = Vec::new();
    let mut last: Option<(&[Sighting], Sighting)> = None;
    for _ in 0..rng.random_range(1..=MOST_FAULTS) {
        let Some(&elsewhere) = stretches.choose(rng) else {
            break;
        };
        let (stretch, target) = match (last.take(), rng.random_range(0..6)) {
            (Some((stretch, mut retry)), 0) => {
                retry.nth += 1;
                (stretch, retry)
            }
            (Some((stretch, _)), 1..=2) => (stretch, request_in(stretch, rng)),
            _ => (elsewhere, request_in(elsewhere, rng)),
        };
        let bystander = request_in(stretch, rng);
        faults.push(target.fault(trouble(&target, &bystander, rng)));
        last = Some((stretch, target));
    }
    faults.sort_by_key(|fault| fault.after);
    faults
}

/// Mostly a write.
fn request_in(stretch: &[Sighting], rng: &mut StdRng) -> Sighting {
    let weight = |each: &Sighting| if each.is_write() { 2u32 } else { 1 };
    let chosen = stretch.choose_weighted(rng, weight);
    chosen.expect("a stretch has a write").clone()
}

fn trouble(target: &Sighting, bystander: &Sighting, rng: &mut StdRng) -> String {
    let code = CODES[rng.random_range(usize::from(!target.is_write())..CODES.len())];
    let time = match SECONDS[rng.random_range(0..SECONDS.len())] {
        1 => "1 second".to_owned(),
        seconds => format!("{seconds} seconds"),
    };
    let victim = if rng.random_ratio(1, 4) {
        bystander
    } else {
        target
    };
    let (who, place) = (victim.sender(), cluster(&victim.cluster));
    let is_cued = target.is_write() && rng.random_ratio(3, 4);
    let when = if is_cued { target.cue() } else { String::new() };
    match (rng.random_range(0..20), &victim.agent) {
        (0..=3, _) => target.step(&format!("fails with {code}")),
        (4..=8, _) if !target.is_write() => target.step(&format!("fails with {code}")),
        (4..=5, _) => target.step("loses its reply"),
        (6..=8, _) => format!("{who} dies{}", target.cue()),
        (9, _) => format!("the watches of {who} break{when}"),
        (10, _) => format!("the watches of {who} expire{when}"),
        (11..=12, _) => format!("the watches of {who} lag for {time}{when}"),
        (13..=14, Some(agent)) => format!("{} is offline for {time}{when}", cluster(agent)),
        (13..=15, _) => format!("{place} is down for {time}{when}"),
        (16, _) => format!("{place} is collecting no garbage for {time}{when}"),
        (17..=18, _) => {
            let host = HOSTS[rng.random_range(0..HOSTS.len())];
            format!(r#"host "{host}" is down for {time}{when}"#)
        }
        _ => format!("the registry lists only half of the tags for {time}{when}"),
    }
}
