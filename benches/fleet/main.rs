//! Whole fleets: simulated at every size, and on real API servers beside stock Fleet.
//!
//! Each argument names a part: `sizes`, `commit`, `idle`, `real` or `shapes`. With none, all run.
//! Memory and CPU time are read from `/proc`, so this needs Linux.
//!
//! | Variable | |
//! |---|---|
//! | `FLEET_BIN` | The folder with Fleet's programs. Without it, nothing is compared with Fleet |
//! | `CORPUS` | A folder of public charts, or one that has them in `helm.tar.xz`. Five are used |
//! | `PLOT` | A file for the plot of `sizes` |

mod commits;
mod plot;
mod real;
mod repository;
mod shapes;
mod simulated;
mod site;
mod usage;

use std::process::ExitCode;

// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Part = fn() -> anyhow::Result<()>;

const PARTS: [(&str, Part); 5] = [
    ("sizes", simulated::sizes),
    ("commit", simulated::one_commit),
    ("idle", simulated::idle_day),
    ("real", commits::compare),
    ("shapes", shapes::compare),
];

fn main() -> anyhow::Result<ExitCode> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        // The local backend runs the manager and the agents as this very program.
        ["controller", ..] => return Ok(fleetlab::cli::main(&Default::default())),
        ["size", clusters, bundles] => simulated::one_size(clusters.parse()?, bundles.parse()?)?,
        wanted => {
            if std::env::var_os("CORPUS").is_none() {
                println!("CORPUS is not set, so no bundle is a public chart");
            }
            for (name, run) in PARTS {
                if wanted.is_empty() || wanted.contains(&name) {
                    println!("\n== {name}");
                    run()?;
                }
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
