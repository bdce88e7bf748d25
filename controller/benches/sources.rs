//! What the hosted git repositories cost a scenario.

use std::time::{Duration, Instant};

use fleetlab_controller::sources::hosted::Hosts;
use fleetlab_controller::sources::{Blob, Changes, Credentials, Reference};
use futures::executor::block_on;
use jiff::Timestamp;

const URL: &str = "http://git.test/shop";
const ROUNDS: usize = 300;

fn main() -> anyhow::Result<()> {
    let files = |count: usize, version: &str| -> Changes {
        let content = |index| {
            Some(Blob::File(
                format!("name: {index}\n{}", version.repeat(100)).into(),
            ))
        };
        (0..count)
            .map(|index| (format!("chart/templates/{index}.yaml"), content(index)))
            .collect()
    };
    let (credentials, master) = (Credentials::default(), Reference::Branch("master".into()));
    let names = [
        "create, with 6 files",
        "commit 1 file",
        "poll",
        "read 6 files",
        "remove",
    ];
    let mut times: [Vec<Duration>; 5] = Default::default();
    for _ in 0..ROUNDS {
        let (first, second) = (files(6, "a: b\n"), files(1, "c: d\n"));
        let (mut started, mut laps) = (Instant::now(), times.iter_mut());
        let mut lap = || {
            laps.next()
                .map(|times| times.push(std::mem::replace(&mut started, Instant::now()).elapsed()))
        };

        let folder = tempfile::tempdir()?;
        let hosts = Hosts::new(folder.path());
        let git = hosts.sources().git;
        hosts
            .git
            .commit("shop", "master", first, "First", Timestamp::UNIX_EPOCH)?;
        lap();
        hosts
            .git
            .commit("shop", "master", second, "Second", Timestamp::UNIX_EPOCH)?;
        lap();
        let head = block_on(git.resolve(URL, &credentials, &master))?;
        lap();
        let tree = block_on(git.tree(URL, &credentials, &head))?;
        for entry in tree.list("chart/templates")? {
            tree.read(&format!("chart/templates/{}", entry.name))?;
        }
        lap();
        folder.close()?;
        lap();
    }
    for (name, times) in names.iter().zip(&mut times) {
        times.sort();
        println!("{name:<22}{:>8.1?}", times[ROUNDS / 2]);
    }
    Ok(())
}
