//! `fleetlab git-server`, the program of the git container of `--on kind`.

use std::net::SocketAddr;
use std::process::ExitCode;

use tokio::net::TcpListener;
use tokio::task::LocalSet;

use crate::backend::real::{GitBackend, web};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    backend: GitBackend,
    /// The address to serve on
    #[arg(long)]
    listen: SocketAddr,
}

pub fn run(Args { backend, listen }: Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    LocalSet::new().block_on(&runtime, async {
        web::serve(TcpListener::bind(listen).await?, async move |request| {
            backend.answer(request).await
        })
        .await;
        anyhow::bail!("cannot accept connections on {listen}")
    })
}
