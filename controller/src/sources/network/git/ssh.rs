//! Git over OpenSSH's `ssh`, with the key and the host keys of one Secret and nothing else.

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use gix_transport::client::blocking_io::Transport;
use gix_transport::client::git::ConnectMode;
use gix_transport::client::git::blocking_io::Connection;
use gix_transport::{Protocol, Service};
use tempfile::{NamedTempFile, TempDir};

use super::Remote;
use crate::sources::network::Mode;
use crate::sources::{Error, Result, without_login};

const OPTIONS: [&str; 6] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=20",
    "LogLevel=ERROR",
    "SendEnv=GIT_PROTOCOL",
];

/// A running `ssh` and its private folder. Dropping it ends both.
pub(super) struct Ssh {
    child: Child,
    folder: TempDir,
}

impl Ssh {
    pub fn start(
        remote: &Remote,
        url: &gix::Url,
        service: Service,
        protocol: Protocol,
    ) -> Result<(Self, Box<dyn Transport>)> {
        let shown = without_login(remote.url);
        let path = gix::url::expand_path::for_shell(url.path.clone());
        let host = url.host_unbracketed().filter(|host| is_plain(host));
        let user = Some(url.user().unwrap_or("git")).filter(|user| is_plain(user));
        let (Some(host), Some(user), false) = (host, user, path.starts_with(b"-")) else {
            return Err(Error::Invalid(format!("{shown:?} is not a valid SSH URL")));
        };

        let folder = TempDir::new().map_err(Error::storage)?;
        let mut command = Command::new("ssh");
        command.args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        if let Some(key) = &remote.credentials.ssh_key {
            command.args([
                "-F",
                "none",
                "-o",
                "IdentitiesOnly=yes",
                "-o",
                "IdentityAgent=none",
                "-i",
            ]);
            command.arg(write_private(&folder, key).map_err(Error::storage)?);
        } else if remote.shared.cache.mode == Mode::Controller {
            return Err(Error::Denied(format!(
                "SSH private key file is required for SSH/SCP-style URLs: {shown}"
            )));
        }
        if let Some(known_hosts) = &remote.credentials.known_hosts {
            let file = write_private(&folder, known_hosts).map_err(Error::storage)?;
            command
                .arg("-o")
                .arg(format!("UserKnownHostsFile=\"{}\"", file.display()));
        }
        if let Some(port) = url.port {
            command.args(["-p", &port.to_string()]);
        }
        if protocol == Protocol::V2 {
            command.env("GIT_PROTOCOL", "version=2");
        }
        let mut child = command
            .args(["-l", user, "--", host])
            .arg(format!(
                "{} {}",
                service.as_str(),
                gix::quote::single(path.as_ref())
            ))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path().join("stderr")).map_err(Error::storage)?)
            .spawn()
            .map_err(|error| {
                Error::Unavailable(format!(
                    "{shown} needs the program ssh (OpenSSH), which did not start: {error}"
                ))
            })?;
        let pipes = child.stdout.take().zip(child.stdin.take());
        let ssh = Self { child, folder };
        let (read, write) = pipes.ok_or_else(|| Error::storage("ssh has no pipes"))?;
        let connection = Connection::new(
            read,
            write,
            protocol,
            path,
            None::<(String, _)>,
            ConnectMode::Process,
            false,
        );
        Ok((ssh, Box::new(connection)))
    }

    /// What `ssh`, or the program at the other end, complained of.
    pub fn failure(&mut self, url: &str) -> Option<Error> {
        // It closes its output before it writes the last of its complaint.
        for _ in 0..50 {
            if !matches!(self.child.try_wait(), Ok(None)) {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let complaint = fs::read_to_string(self.folder.path().join("stderr")).ok()?;
        let last = complaint
            .lines()
            .rfind(|line| !line.trim().is_empty())?
            .trim();
        let error = if last.contains("Permission denied")
            || last.contains("Host key verification failed")
        {
            Error::Denied
        } else if last.starts_with("ssh:") {
            Error::Unavailable
        } else {
            Error::Invalid
        };
        Some(error(format!("{url}: {last}")))
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Whether `ssh` cannot take a name for an option, nor a shell for syntax.
fn is_plain(name: &str) -> bool {
    !name.starts_with('-')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_:@+".contains(c))
}

/// OpenSSH refuses a key that others can read, has CRLF line ends or lacks the last one.
fn write_private(folder: &TempDir, content: &[u8]) -> io::Result<std::path::PathBuf> {
    let mut file = NamedTempFile::new_in(folder)?;
    for line in String::from_utf8_lossy(content).lines() {
        writeln!(file, "{line}")?;
    }
    Ok(file.keep()?.1)
}
