//! The controller as a process: its command line, its Lease, its probes and its manifests.

mod cli;
mod election;
mod join;
mod key;
mod manifests;
mod metrics;
mod server;

use std::cell::Cell;
use std::convert::Infallible;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use fleetlab_manifest::yaml;
use fleetlab_plan::Profile;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, select_all};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

pub use cli::Cli;

use crate::runtime::{Backoff, Environment, Kube};
use crate::sources::network::{Mode, Network, Options};
use crate::webhook::Receiver;
use crate::{agent, images, manager};
use cli::{Command, Common};
use election::Election;
use metrics::Metrics;

const PROGRAM: &str = "fleetlab-controller";
/// How long work in hand may take after SIGTERM. Kubernetes kills a pod after 30 seconds.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

type Forever<'a> = LocalBoxFuture<'a, Infallible>;

/// Does what the command line says, until it is done or a signal comes.
pub fn run(cli: Cli) -> ExitCode {
    let outcome = match cli.command {
        Command::Manifests(manifests) => print(&manifests),
        Command::Manager(manager) => block_on(run_manager(manager)),
        Command::Agent(agent) => block_on(run_agent(agent)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn print(manifests: &cli::Manifests) -> anyhow::Result<()> {
    let documents: Vec<_> = manifests::build(manifests)
        .iter()
        .map(yaml::to_string)
        .collect();
    Ok(std::io::stdout().write_all(documents.join("---\n").as_bytes())?)
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .from_env_lossy();
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    // A program that embeds this one may have a logger already.
    let _ = logger.with_ansi(std::io::stderr().is_terminal()).try_init();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(work);
    // A fetch that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn run_manager(arguments: cli::Manager) -> anyhow::Result<()> {
    let client = kube::Client::try_from(config(arguments.common.kubeconfig.as_deref()).await?)?;
    let webhooks = server::bind(arguments.webhook_listen).await?;
    let lease = manifests::manager_name(&arguments.settings.shard_id);
    let start = |mut env: Environment| {
        env.settings = arguments.settings.clone();
        let mut leading = vec![
            manager::run(client.clone(), env.clone())
                .then(|()| std::future::pending())
                .boxed_local(),
            images::scans::run(client.clone(), env.clone()).boxed_local(),
        ];
        // Flux's objects have no shard label, so they are the unsharded manager's.
        if arguments.flux_images && env.settings.shard_id.is_empty() {
            leading.push(images::flux::run(client.clone(), env.clone()).boxed_local());
        }
        Work {
            leading: select_all(leading).map(|(never, ..)| never).boxed_local(),
            // A Service sends a delivery to any replica.
            always: server::webhooks(webhooks, Receiver::new(client.clone(), env)).boxed_local(),
        }
    };
    supervise(&arguments.common, client.clone(), &lease, start).await
}

async fn run_agent(arguments: cli::Agent) -> anyhow::Result<()> {
    let downstream = kube::Client::try_from(config(arguments.common.kubeconfig.as_deref()).await?)?;
    let management = config(Some(&arguments.management_kubeconfig)).await?;
    let lead = async |env| {
        let kube = Kube::new(downstream.clone(), PROGRAM);
        let (management, cluster) = join::join(&arguments.membership, &management, &kube).await;
        agent::run(
            management,
            downstream.clone(),
            agent::Config::new(&cluster.namespace, &cluster.name),
            env,
        )
        .await
    };
    let start = |env| Work {
        leading: lead(env).boxed_local(),
        always: std::future::pending().boxed_local(),
    };
    supervise(
        &arguments.common,
        downstream.clone(),
        manifests::AGENT,
        start,
    )
    .await
}

struct Work<'a> {
    /// Runs while this process holds the Lease.
    leading: Forever<'a>,
    always: Forever<'a>,
}

async fn supervise<'a>(
    common: &Common,
    client: kube::Client,
    lease: &str,
    start: impl FnOnce(Environment) -> Work<'a>,
) -> anyhow::Result<()> {
    let kube = Kube::new(client, PROGRAM);
    let cache = tempfile::Builder::new()
        .prefix("fleetlab-controller-")
        .tempdir()
        .context("could not make a cache folder")?;
    let network = Network::new(Options {
        cache: cache.path().into(),
        mode: Mode::Controller,
        plain_http_registries: common.plain_http_registries.clone(),
    });
    let (metrics, ready) = (Rc::new(Metrics::default()), Cell::new(false));
    let probes = server::probes(server::bind(common.listen).await?, &metrics, &ready);
    let election = (!common.no_leader_election)
        .then(|| Election::new(kube.clone(), lease, identity(), Rc::new(now)));
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );

    let serve = async {
        let mut env = Environment::new(
            Profile::fleetlab(),
            network.sources(),
            now,
            key::obtain(&kube).await,
        );
        env.attempts = metrics.clone();
        ready.set(true);
        let Work { leading, always } = start(env);
        let lead = async {
            metrics.set_leading();
            tracing::info!("started");
            leading.await
        };
        let elected = async {
            match &election {
                Some(election) => election.while_leading(lead).await,
                None => match lead.await {},
            }
        };
        tokio::select! {
            biased;
            lost = elected => lost,
            never = always => match never {},
        }
    };
    let stop = async {
        futures::future::select(
            std::pin::pin!(terminate.recv()),
            std::pin::pin!(interrupt.recv()),
        )
        .await;
        ready.set(false);
        tracing::info!("finishing the work in hand");
        if tokio::time::timeout(DRAIN_TIMEOUT, metrics.idle())
            .await
            .is_err()
        {
            tracing::warn!("stopping in mid-work, which the next leader takes up");
        }
    };
    tokio::select! {
        biased;
        () = stop => {}
        lost = serve => return Err(lost.into()),
        never = probes => match never {},
    }
    if let Some(election) = election {
        election.resign().await;
    }
    Ok(())
}

/// Neither `$KUBECONFIG` nor `~/.kube/config` is read: a controller must be aimed on purpose.
async fn config(kubeconfig: Option<&Path>) -> anyhow::Result<Config> {
    Ok(match kubeconfig {
        Some(path) => {
            let read = async {
                Config::from_custom_kubeconfig(
                    Kubeconfig::read_from(path)?,
                    &KubeConfigOptions::default(),
                )
                .await
            };
            read.await
                .with_context(|| format!("could not use the kubeconfig {}", path.display()))?
        }
        None => Config::incluster().context("not running in a pod: pass --kubeconfig FILE")?,
    })
}

/// Tries until it works, as a pod must that may start before what it needs.
async fn persistently<T>(goal: &str, attempt: impl AsyncFn() -> anyhow::Result<T>) -> T {
    let mut backoff = Backoff::default();
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => tracing::warn!("could not {goal}, and will try again: {error:#}"),
        }
        tokio::time::sleep(backoff.next_delay()).await;
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "a deployed controller lives in real time"
)]
fn now() -> jiff::Timestamp {
    jiff::Timestamp::now()
}

/// The pod's name, and something that differs after a restart.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_default();
    format!("{host}_{}", hex::encode(&key::random()[..8]))
}
