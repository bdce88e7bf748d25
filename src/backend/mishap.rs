//! Faults that strike at one request, or that pass by themselves. Only the simulator has them.

use std::time::Duration;

use fleetlab_manifest::object::ObjectId;

use super::ClusterId;

/// A fault that needs no step to end it.
#[derive(Clone, Debug)]
pub enum Mishap {
    /// A write is answered with an error.
    Refusal { write: Cue, code: u16 },
    /// A write is carried out, and its reply is lost.
    LostReply(Cue),
    /// The controllers' `nth` get, list or watch of a kind is answered with an error.
    RefusedRead {
        cluster: ClusterId,
        kind: String,
        nth: u32,
        code: u16,
    },
    /// Trouble comes at once, or between a write and its reply.
    Trouble(Trouble, Option<Cue>),
}

/// One of the controllers' coming writes.
#[derive(Clone, Debug)]
pub struct Cue {
    /// Where the object is.
    pub cluster: ClusterId,
    /// What is written.
    pub object: ObjectId,
    /// Which write to it, counted from 1.
    pub nth: u32,
    /// The cluster whose agent's writes alone count, if any.
    pub by_agent: Option<ClusterId>,
}

/// Whom trouble befalls.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    /// The manager and image automation.
    Controller,
    /// A cluster's agent.
    Agent(ClusterId),
}

/// What can happen at any moment.
#[derive(Clone, Debug)]
pub enum Trouble {
    /// A kill, and a new start.
    Death(Party),
    /// Watches lose their connection.
    BrokenWatches(Party),
    /// Watches end with 410, so that everything is listed again.
    ExpiredWatches(Party),
    /// Something is amiss for a time.
    Spell(Spell, Duration),
}

/// What can be amiss for a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spell {
    /// A cluster's agent cannot reach the management cluster.
    Offline(ClusterId),
    /// No controller can reach a cluster's API server.
    ServerDown(ClusterId),
    /// Each watch is late by up to the length of the spell.
    StaleCaches(Party),
    /// A cluster collects no garbage and empties no namespace.
    NoCollection(ClusterId),
    /// A host does not answer.
    HostDown(String),
    /// The registry lists only the first half of an image's tags.
    PartialTags,
}
