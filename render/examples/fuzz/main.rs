//! Feeds mutated inputs to a parser until it panics, hangs or runs out of time.
//!
//! `cargo run -p fleetlab-render --example fuzz -- TARGET SECONDS [SEED]`
//!
//! There is no instrumentation, so it builds on stable Rust. In place of coverage, an input is kept
//! for further mutation when its outcome is of a kind not seen before.

mod targets;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use targets::{TARGETS, Target};

const LONGEST_INPUT: usize = 2048;
const MOST_KEPT: usize = 5000;
/// How long one input may take, even unoptimised on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let target = TARGETS
        .iter()
        .find(|target| arguments.first().is_some_and(|name| name == target.name));
    let seconds = arguments.get(1).and_then(|seconds| seconds.parse().ok());
    let seed = arguments.get(2).map_or(Some(0), |seed| seed.parse().ok());
    let (Some(target), Some(seconds), Some(seed)) = (target, seconds, seed) else {
        let names: Vec<&str> = TARGETS.iter().map(|target| target.name).collect();
        eprintln!("usage: fuzz {} SECONDS [SEED]", names.join("|"));
        return ExitCode::from(2);
    };

    // The worker announces each input first, so that this thread can name the one that stops it.
    let (announce, announced) = mpsc::channel();
    let worker =
        std::thread::spawn(move || explore(target, Duration::from_secs(seconds), seed, &announce));
    let (mut last, mut runs) = (Vec::new(), 0_u64);
    let failure = loop {
        match announced.recv_timeout(PATIENCE) {
            Ok(input) => (last, runs) = (input, runs + 1),
            Err(RecvTimeoutError::Timeout) => break "hangs",
            Err(RecvTimeoutError::Disconnected) => {
                let Ok(outcomes) = worker.join() else {
                    break "panics";
                };
                println!(
                    "{}: {runs} inputs, {outcomes} kinds of outcome, no failure",
                    target.name
                );
                return ExitCode::SUCCESS;
            }
        }
    };
    eprintln!(
        "{} {failure} on input {runs} of seed {seed}: b\"{}\"",
        target.name,
        last.escape_ascii()
    );
    ExitCode::FAILURE
}

/// Returns the number of kinds of outcome.
fn explore(target: &Target, time: Duration, seed: u64, announce: &mpsc::Sender<Vec<u8>>) -> usize {
    let mut random = StdRng::seed_from_u64(seed);
    let mut kept: Vec<Vec<u8>> = target
        .seeds
        .iter()
        .map(|seed| seed.as_bytes().to_vec())
        .collect();
    let words: Vec<&str> = target.words.split('¦').collect();
    let mut outcomes = BTreeSet::new();
    let start = Instant::now();
    while start.elapsed() < time {
        // The seeds are valid and so reach furthest; what is kept is mostly not.
        let parents = if random.random_bool(0.3) {
            target.seeds.len()
        } else {
            kept.len()
        };
        let mut input = kept[random.random_range(..parents)].clone();
        for _ in 0..random.random_range(1..=3) {
            mutate(&mut input, &words, &kept, &mut random);
        }
        input.truncate(LONGEST_INPUT);
        announce
            .send(input.clone())
            .expect("the main thread outlives this one");
        if outcomes.insert(kind_of(&(target.run)(&input))) && kept.len() < MOST_KEPT {
            kept.push(input);
        }
    }
    outcomes.len()
}

fn mutate(input: &mut Vec<u8>, words: &[&str], kept: &[Vec<u8>], random: &mut StdRng) {
    let mut span = |length: usize| {
        let start = random.random_range(..=length);
        start..length.min(start + random.random_range(..=12_usize))
    };
    let place = span(input.len());
    let other = &kept[span(kept.len() - 1).start];
    let borrowed = other[span(other.len())].to_vec();
    let word = words
        .choose(random)
        .map_or(&[][..], |word| word.as_bytes())
        .to_vec();
    let here = place.start..place.start;
    let (place, new) = match random.random_range(0..16) {
        0..=5 => (here, word),
        6..=8 => (place, word),
        9..=11 => (place, Vec::new()),
        12 | 13 => (here, borrowed),
        14 => (here, input[place].repeat(random.random_range(1..200))),
        _ => (here, vec![random.random()]),
    };
    input.splice(place, new);
}

/// A coarse fingerprint: which characters occur, but for digits and whatever is not ASCII.
fn kind_of(outcome: &str) -> u128 {
    let marks = outcome
        .bytes()
        .filter(|byte| byte.is_ascii() && !byte.is_ascii_digit());
    marks.fold(0, |kind, byte| kind | 1 << byte)
}
