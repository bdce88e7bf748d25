//! Git's wire protocol (`gitprotocol-pack(5)`, `gitprotocol-v2(5)`): list, fetch and push.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use gix::ObjectId;
use gix::odb::pack::{Bundle, bundle};
use gix::progress::Discard;
use gix::protocol::fetch::{Arguments, Response};
use gix::protocol::ls_refs::RefPrefixes;
use gix::protocol::{Command, Handshake, LsRefsCommand};
use gix::url::Scheme;
use gix_transport::client::blocking_io::{ExtendedBufRead, Transport};
use gix_transport::client::{MessageKind, WriteMode};
use gix_transport::packetline::read::ProgressAction;
use gix_transport::{Protocol, Service};

use super::super::http::causes;
use super::ssh::Ssh;
use super::{Remote, smart_http};
use crate::sources::git::objects::{MAX_OBJECT_BYTES, SHA1};
use crate::sources::{Error, Result, without_login};

const MAX_PACK_BYTES: u64 = 2 << 30;

/// The first failure below or beside the protocol, which says more than gix's report of it.
pub(super) type Fault = Rc<RefCell<Option<Error>>>;

pub(super) struct Connection {
    transport: Box<dyn Transport>,
    handshake: Handshake,
    blame: Blame,
}

struct Blame {
    url: String,
    fault: Fault,
    ssh: Option<Ssh>,
}

/// What a reference names.
pub(super) struct Listed {
    pub id: ObjectId,
    /// The same, or the target of an annotated tag.
    pub peeled: ObjectId,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    One,
    All,
}

pub(super) struct Update {
    pub name: String,
    pub old: Option<ObjectId>,
    pub new: ObjectId,
}

impl Connection {
    pub fn open(remote: &Remote, service: Service) -> Result<Self> {
        let mut blame = Blame {
            url: without_login(remote.url),
            fault: Fault::default(),
            ssh: None,
        };
        let unsupported = || {
            Error::Invalid(format!(
                "{:?} is not an HTTP, HTTPS or SSH URL of a git repository",
                blame.url
            ))
        };
        let url = gix::url::parse(remote.url).map_err(|_| unsupported())?;
        // Version 2 lists only the references that are asked for, but it has no push.
        let protocol = if service == Service::UploadPack {
            Protocol::V2
        } else {
            Protocol::V1
        };
        let mut transport = match url.scheme {
            Scheme::Http | Scheme::Https => {
                smart_http::transport(remote, protocol, blame.fault.clone())?
            }
            Scheme::Ssh => {
                let (ssh, transport) = Ssh::start(remote, &url, service, protocol)?;
                blame.ssh = Some(ssh);
                transport
            }
            _ => return Err(unsupported()),
        };
        let handshake = gix::protocol::handshake(
            &mut transport,
            service,
            |_| Ok(None),
            Vec::new(),
            &mut Discard,
        )
        .map_err(|error| blame.explain(&error))?;
        Ok(Self {
            transport,
            handshake,
            blame,
        })
    }

    /// The references whose names start with one of `prefixes`, or all if there are none.
    pub fn refs(&mut self, prefixes: &[String]) -> Result<BTreeMap<String, Listed>> {
        let refs = match self.handshake.refs.take() {
            Some(advertised) => advertised,
            None => {
                let mut wanted = RefPrefixes::new();
                wanted.extend(prefixes.iter().map(|prefix| prefix.as_str().into()));
                LsRefsCommand::new(Some(wanted), &self.handshake.capabilities, agent())
                    .invoke_blocking(&mut self.transport, &mut Discard, false)
                    .map_err(|error| self.blame.explain(&error))?
            }
        };
        let listed = refs.iter().filter_map(|reference| {
            let (name, id, peeled) = reference.unpack();
            let (name, id) = (name.to_string(), id?.to_owned());
            let is_wanted =
                prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix));
            is_wanted.then(|| {
                (
                    name,
                    Listed {
                        id,
                        peeled: peeled.map_or(id, ToOwned::to_owned),
                    },
                )
            })
        });
        Ok(listed.collect())
    }

    /// Writes a pack and its index into a new folder.
    pub fn fetch(&mut self, wanted: &[ObjectId], depth: Depth, folder: &Path) -> Result<()> {
        std::fs::create_dir(folder).map_err(Error::storage)?;
        if wanted.is_empty() {
            return Ok(());
        }
        let blame = &mut self.blame;
        let version = self.handshake.server_protocol_version;
        let mut features = Command::Fetch.default_features(version, &self.handshake.capabilities);
        features.retain(|(name, _)| *name != "sideband-all");
        features.push(agent());
        Response::check_required_features(version, &features)
            .map_err(|error| blame.explain(&error))?;
        let mut arguments = Arguments::new(version, features, false);
        for id in wanted {
            arguments.want(id);
        }
        if depth == Depth::One && arguments.can_use_deepen() {
            arguments.deepen(1);
        }
        let mut reader = arguments
            .send(&mut self.transport, true)
            .map_err(|error| blame.explain(&error))?;
        Response::from_line_reader(version, &mut reader, true, false)
            .map_err(|error| blame.explain(&error))?;
        // With a handler, the reader parts the pack from the progress messages.
        reader.set_progress_handler(Some(Box::new(|_, _| ProgressAction::Continue(()))));
        let mut pack = reader.take(MAX_PACK_BYTES);
        let options = bundle::write::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(MAX_OBJECT_BYTES),
            ..Default::default()
        };
        let no_bases = None::<gix::objs::find::Never>;
        match Bundle::write_to_directory(
            &mut pack,
            Some(folder),
            &mut Discard,
            &AtomicBool::new(false),
            no_bases,
            SHA1,
            options,
        ) {
            Ok(_) => Ok(()),
            Err(_) if pack.limit() == 0 => Err(Error::Unavailable(format!(
                "{} is larger than {} GiB",
                blame.url,
                MAX_PACK_BYTES >> 30
            ))),
            Err(error) => Err(blame.explain(&error)),
        }
    }

    pub fn push(&mut self, updates: &[Update], options: &[String], pack: &[u8]) -> Result<()> {
        let mut capabilities = String::from("\0report-status");
        if !options.is_empty() {
            if !self.handshake.capabilities.contains("push-options") {
                return Err(Error::Rejected(format!(
                    "{} takes no push options",
                    self.blame.url
                )));
            }
            capabilities.push_str(" push-options");
        }
        if updates.len() > 1 && self.handshake.capabilities.contains("atomic") {
            capabilities.push_str(" atomic");
        }
        let exchange = || -> std::result::Result<String, Box<dyn std::error::Error>> {
            let mut request =
                self.transport
                    .request(WriteMode::Binary, MessageKind::Flush, false)?;
            for Update { name, old, new } in updates {
                let command = format!(
                    "{} {new} {name}{}",
                    old.unwrap_or(SHA1.null()),
                    std::mem::take(&mut capabilities)
                );
                request.write_all(command.as_bytes())?;
            }
            request.write_message(MessageKind::Flush)?;
            if !options.is_empty() {
                for option in options {
                    request.write_all(option.as_bytes())?;
                }
                request.write_message(MessageKind::Flush)?;
            }
            let (mut writer, reader) = request.into_parts();
            writer.write_all(pack)?;
            writer.flush()?;
            drop(writer);
            let mut report = String::new();
            reader.take(1 << 20).read_to_string(&mut report)?;
            Ok(report)
        };
        let report = { exchange }().map_err(|error| self.blame.explain(&*error))?;
        check_report(&report, updates)
    }
}

impl Blame {
    fn explain(&mut self, error: &(dyn std::error::Error + 'static)) -> Error {
        let below = self
            .fault
            .take()
            .or_else(|| self.ssh.as_mut()?.failure(&self.url));
        below.unwrap_or_else(|| Error::Invalid(format!("{}: {}", self.url, causes(error))))
    }
}

/// Only an `ok` for every reference is a success.
fn check_report(report: &str, updates: &[Update]) -> Result<()> {
    for Update { name, .. } in updates {
        if !report
            .lines()
            .any(|line| line.strip_prefix("ok ") == Some(name))
        {
            let refusal = report.lines().find_map(|line| {
                line.strip_prefix("ng ")?
                    .strip_prefix(name)?
                    .strip_prefix(' ')
            });
            let reason = refusal.unwrap_or("the host did not confirm it");
            return Err(Error::Rejected(format!(
                "push to {name} was rejected: {reason}"
            )));
        }
    }
    Ok(())
}

fn agent() -> gix::protocol::command::Feature {
    (
        "agent",
        Some(concat!("git/fleetlab-", env!("CARGO_PKG_VERSION")).into()),
    )
}
