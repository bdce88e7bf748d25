//! A TCP relay that can be cut: an agent's way to the management cluster.

use std::net::{IpAddr, Ipv4Addr};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::spawn_local;

/// Passes connections on to a port of loopback.
pub struct Relay {
    /// Where it listens.
    pub port: u16,
    is_up: watch::Sender<bool>,
}

impl Relay {
    /// Listens on this address of the machine, until the scenario ends.
    pub async fn on(address: IpAddr, target: u16) -> std::io::Result<Self> {
        let listener = TcpListener::bind((address, 0)).await?;
        let (port, (is_up, state)) = (listener.local_addr()?.port(), watch::channel(true));
        spawn_local(async move {
            while let Ok((near, _)) = listener.accept().await {
                let mut state = state.clone();
                spawn_local(async move {
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|is_up| !is_up) => {}
                        _ = pass_on(near, target) => {}
                    }
                });
            }
        });
        Ok(Self { port, is_up })
    }

    /// Whether it passes connections on.
    pub fn is_up(&self) -> bool {
        *self.is_up.borrow()
    }

    /// While it is down, open connections are closed, and so is each new one.
    pub fn set_up(&self, is_up: bool) {
        self.is_up.send_replace(is_up);
    }
}

async fn pass_on(mut near: TcpStream, target: u16) -> std::io::Result<()> {
    let mut far = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    copy_bidirectional(&mut near, &mut far).await.map(drop)
}
