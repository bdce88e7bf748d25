//! Requests as an observer sees them: reads and refusals too, which the journal leaves out.

use std::{fmt, time::Duration};

use fleetlab_manifest::object::ObjectId;

use crate::{
    Simulation,
    journal::Elapsed,
    server::{ClusterState, Request, Server, Target},
};

pub(crate) type Observer = Box<dyn FnMut(&Call) + Send>;

/// One request about objects that a server has answered. Discovery and dry runs are left out.
pub struct Call<'a> {
    /// The virtual time since the simulation began.
    pub time: Duration,
    /// Whose client sent it.
    pub actor: &'a str,
    /// The HTTP status of the answer.
    pub code: u16,
    cluster: &'a ClusterState,
    request: &'a Request<'a>,
    target: Target<'a>,
}

impl Call<'_> {
    /// The name of the cluster.
    pub fn cluster(&self) -> &str {
        &self.cluster.name
    }

    /// As RBAC spells it: `get`, `list`, `watch`, `create`, `patch` and so on.
    pub fn verb(&self) -> &str {
        self.target.verb
    }

    /// Whether it is a `get`, a `list` or a `watch`.
    pub fn is_read(&self) -> bool {
        matches!(self.target.verb, "get" | "list" | "watch")
    }

    /// The API group and the plural in its path.
    pub fn resource(&self) -> (&str, &str) {
        (self.target.group, self.target.plural)
    }

    /// The namespace in its path, or nothing.
    pub fn namespace(&self) -> &str {
        self.target.namespace
    }

    /// What it is about, unless that kind is not served. A list or a watch has an empty name.
    pub fn object(&self) -> Option<ObjectId> {
        let Target {
            group,
            version,
            plural,
            namespace,
            ..
        } = self.target;
        let kind = self.cluster.catalog.find(group, version, plural)?;
        let namespace = if kind.namespaced { namespace } else { "" };
        let name = name_in(self.request, self.target);
        Some(ObjectId::new(group, &kind.kind, namespace, &name))
    }
}

/// The name of the object that a request is about. That of a new one is in the body.
pub(crate) fn name_in(request: &Request, target: Target) -> String {
    let posted = || {
        let body = request.object().ok()?;
        Some(body.value["metadata"]["name"].as_str()?.to_owned())
    };
    match (target.verb, target.name) {
        ("create", "") => posted().unwrap_or_default(),
        (_, name) => name.to_owned(),
    }
}

/// What a request is about, unless it is discovery or a dry run.
pub(crate) fn target_of<'a>(request: &Request<'a>) -> Option<Target<'a>> {
    // A deletion that has a body takes its options from there, which is how kube sends them.
    let is_dry_run = |target: &Target| match target.verb {
        "delete" | "deletecollection" if !request.body.is_empty() => request
            .object()
            .is_ok_and(|options| options.value["dryRun"][0].is_string()),
        _ => request.option("dryRun").is_some(),
    };
    request.target.filter(|target| !is_dry_run(target))
}

pub(crate) fn announce(server: &mut Server, actor: &str, request: &Request, code: u16) {
    if server.shared.call_observers.is_empty() {
        return;
    }
    let Some(target) = target_of(request) else {
        return;
    };
    let call = Call {
        time: server.time,
        actor,
        code,
        cluster: server.cluster,
        request,
        target,
    };
    for observer in &mut server.shared.call_observers {
        observer(&call);
    }
}

impl Simulation {
    /// Calls `observer` with each later request that reaches a server. As with
    /// [`observe`](Self::observe), it must not call the simulation or its clusters.
    pub fn observe_calls(&self, observer: impl FnMut(&Call) + Send + 'static) {
        let shared = &mut self.world.lock().shared;
        shared.call_observers.push(Box::new(observer));
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} {} {}: {}",
            Elapsed(self.time),
            self.cluster(),
            self.actor,
            self.verb(),
            self.request.path,
            self.code
        )
    }
}
