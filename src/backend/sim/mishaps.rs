//! Brings mishaps about, and ends them.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use fleetlab_controller::sources::{self, Credentials, Image, Registry};
use fleetlab_sim::{Builtin, Chaos, Link, Requests};

use super::SimBackend;
use super::processes::{WEBHOOK, agent_of};
use crate::backend::{Cue, Mishap, Party, STEPS_ACTOR, Spell, Trouble, lock};

/// A controller's link, which can be cut for several reasons at once.
pub(super) struct Wire {
    pub link: Link,
    cuts: Cell<u32>,
}

impl Wire {
    pub fn new(link: Link) -> Rc<Self> {
        let cuts = Cell::new(0);
        Rc::new(Self { link, cuts })
    }

    pub fn set_cut(&self, is_cut: bool) {
        let cuts = self.cuts.get();
        self.cuts.set(if is_cut { cuts + 1 } else { cuts - 1 });
        match self.cuts.get() {
            0 => self.link.restore(),
            _ => self.link.cut(),
        }
    }
}

/// A registry that may leave tags out, as one does whose later pages go missing.
pub(super) struct Forgetful {
    pub registry: Rc<dyn Registry>,
    pub is_partial: Rc<Cell<bool>>,
}

#[async_trait(?Send)]
impl Registry for Forgetful {
    async fn tags(&self, image: &Image, credentials: &Credentials) -> sources::Result<Vec<String>> {
        let mut tags = self.registry.tags(image, credentials).await?;
        if self.is_partial.get() {
            tags.truncate(tags.len() / 2);
        }
        Ok(tags)
    }

    async fn digest(
        &self,
        image: &Image,
        tag: &str,
        credentials: &Credentials,
    ) -> sources::Result<String> {
        self.registry.digest(image, tag, credentials).await
    }
}

fn of_controllers(requests: Requests) -> Requests {
    requests.not_by(STEPS_ACTOR).not_by(WEBHOOK)
}

fn requests(cue: &Cue) -> Requests {
    let writes = Requests::writes().to(cue.object.clone()).nth(cue.nth);
    match &cue.by_agent {
        Some(cluster) => writes.by(&agent_of(cluster)),
        None => of_controllers(writes),
    }
}

impl SimBackend {
    pub(super) fn arm(&self, mishap: Mishap) -> anyhow::Result<()> {
        let cluster = |id| &self.members[id].cluster;
        match &mishap {
            Mishap::Refusal { write, code } => {
                cluster(&write.cluster).fail_next(requests(write), *code);
            }
            Mishap::LostReply(write) => cluster(&write.cluster).lose_next_reply(requests(write)),
            Mishap::RefusedRead {
                cluster: id,
                kind,
                nth,
                code,
            } => {
                let reads = of_controllers(Requests::reads()).of_kind(kind).nth(*nth);
                cluster(id).fail_next(reads, *code);
            }
            Mishap::Trouble(trouble, None) => self.prepare_trouble(trouble)?(),
            Mishap::Trouble(trouble, Some(cue)) => {
                let strike = self.prepare_trouble(trouble)?;
                let mut hold = cluster(&cue.cluster).hold_next_reply(requests(cue));
                tokio::task::spawn_local(async move {
                    hold.reached().await;
                    strike();
                });
            }
        }
        Ok(())
    }

    fn wires_of(&self, party: &Party) -> Vec<Rc<Wire>> {
        match party {
            Party::Controller => self.controller_wires.clone(),
            Party::Agent(id) => {
                let member = &self.members[id];
                vec![member.upstream.clone(), member.downstream.clone()]
            }
        }
    }

    fn prepare_trouble(&self, trouble: &Trouble) -> anyhow::Result<Box<dyn FnOnce()>> {
        let on_links = |party, act: fn(&Link)| {
            let wires = self.wires_of(party);
            Box::new(move || wires.iter().for_each(|wire| act(&wire.link)))
        };
        let mut length = Duration::ZERO;
        let strike: Box<dyn FnOnce()> = match trouble {
            Trouble::Death(party) => {
                let processes = match party {
                    Party::Controller => self.controllers.clone(),
                    Party::Agent(id) => vec![self.members[id].agent.clone()],
                };
                Box::new(move || processes.iter().for_each(|process| process.restart()))
            }
            Trouble::BrokenWatches(party) => on_links(party, Link::break_watches),
            Trouble::ExpiredWatches(party) => on_links(party, Link::expire_watches),
            Trouble::Spell(spell, time) => {
                length = *time;
                let (switch, spells) = (self.switch(spell, length)?, self.spells.clone());
                let spell = spell.clone();
                Box::new(move || {
                    if !spells.borrow().contains(&spell) {
                        switch(true);
                    }
                    spells.borrow_mut().push(spell.clone());
                    tokio::task::spawn_local(async move {
                        tokio::time::sleep(length).await;
                        let mut spells = spells.borrow_mut();
                        let own = spells.iter().position(|each| *each == spell);
                        spells.remove(own.expect("it has begun"));
                        if !spells.contains(&spell) {
                            switch(false);
                        }
                    });
                })
            }
        };
        let (activity, simulation) = (self.activity.clone(), self.simulation.clone());
        Ok(Box::new(move || {
            let end = simulation.elapsed() + length;
            lock(&activity).trouble_until(end);
            strike();
        }))
    }

    /// What begins a spell, and ends it.
    fn switch(&self, spell: &Spell, length: Duration) -> anyhow::Result<Box<dyn Fn(bool)>> {
        let cut = |wires: Vec<Rc<Wire>>| {
            Box::new(move |is_on| wires.iter().for_each(|wire| wire.set_cut(is_on)))
        };
        Ok(match spell {
            Spell::Offline(id) => cut(vec![self.members[id].upstream.clone()]),
            Spell::ServerDown(id) => {
                let mut wires = vec![self.members[id].downstream.clone()];
                if id.is_management() {
                    wires.extend(self.controller_wires.iter().cloned());
                    wires.extend(self.members.values().map(|each| each.upstream.clone()));
                }
                cut(wires)
            }
            Spell::StaleCaches(party) => {
                let (wires, usual) = (self.wires_of(party), self.chaos);
                Box::new(move |is_on| {
                    let watch_delay = if is_on { length } else { usual.watch_delay };
                    for wire in &wires {
                        wire.link.set_chaos(Chaos {
                            watch_delay,
                            ..usual
                        });
                    }
                })
            }
            Spell::NoCollection(id) => {
                let cluster = self.members[id].cluster.clone();
                Box::new(move |is_on| {
                    cluster.set_enabled(Builtin::GarbageCollector, !is_on);
                    cluster.set_enabled(Builtin::Namespaces, !is_on);
                })
            }
            Spell::HostDown(host) => {
                let (hosts, host) = (self.hosts.clone(), host.clone());
                // Ending an outage that never was refuses an unknown host.
                hosts.set_outage(&host, "none", false)?;
                Box::new(move |is_on| drop(hosts.set_outage(&host, "spell", is_on)))
            }
            Spell::PartialTags => {
                let is_partial = self.has_partial_tags.clone();
                Box::new(move |is_on| is_partial.set(is_on))
            }
        })
    }
}
