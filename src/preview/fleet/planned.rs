//! A bundle as the previews hold it, and what made it.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use fleetlab_plan::origin::Origins;
use fleetlab_plan::policy::Rules;
use fleetlab_plan::release::{self, Content, Downloads, Object};
use fleetlab_plan::target::Targeting;
use fleetlab_plan::{Bundle, Diagnostic, Place, Profile, path};
use serde_json::Value;

use super::documents::{Document, Provenance};
use super::facts::Mentions;
use super::{Member, Problem};

/// A GitRepo, a HelmOp, or a Bundle that was written by hand.
pub struct Owner {
    pub kind: &'static str,
    pub document: Document,
    pub state: State,
}

/// How far an owner could be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Read,
    /// Its paths hold no bundle.
    Empty,
    /// Fleet would change nothing because of an error.
    Refused,
    /// Its repository or chart is out of reach.
    Unavailable,
}

/// A bundle, ready to be asked about any cluster.
pub struct Planned {
    /// As `namespace/name`.
    pub key: String,
    /// Its origins' paths start at the previewed folder.
    pub bundle: Bundle,
    pub owner: Arc<Owner>,
    pub targeting: Result<Targeting, Diagnostic>,
    pub rules: Rules,
    /// The namespaces whose clusters it may go to.
    pub workspaces: BTreeSet<String>,
    /// It is the loose files around other bundles, which only a made-up GitRepo is known to deploy.
    pub is_guess: bool,
    /// Whether its templates read labels or values of a cluster.
    pub reads_cluster: bool,
    /// The files that its kustomizations name by URL.
    pub downloads: Arc<Downloads>,
    /// The Secret that its values were read from.
    pub values_secret: Option<Value>,
    pub(super) profile: Profile,
    pub(super) content: OnceLock<Result<Content, Diagnostic>>,
    pub(super) mentions: OnceLock<Mentions>,
    pub(super) asked_for_apis: AtomicBool,
}

impl Owner {
    /// As `GitRepo fleet-default/shop`.
    pub fn title(&self) -> String {
        format!("{} {}", self.kind, self.document.key())
    }

    pub fn is_made_up(&self) -> bool {
        self.document.provenance == Provenance::MadeUp
    }

    pub fn is_git_repo(&self) -> bool {
        self.kind == "GitRepo"
    }
}

impl Planned {
    pub fn content(&self) -> Result<&Content, Diagnostic> {
        let content = self
            .content
            .get_or_init(|| Content::new(&self.bundle.spec.resources, &self.profile));
        content.as_ref().map_err(Clone::clone)
    }

    pub fn mentions(&self) -> &Mentions {
        let of = |content| Mentions::of(content, &self.downloads);
        self.mentions
            .get_or_init(|| self.content().map(of).unwrap_or_default())
    }

    pub(super) fn named_urls(&self) -> BTreeSet<String> {
        let mut resources = self.bundle.spec.resources.iter();
        let is_kustomized = resources.any(|resource| release::is_kustomization(&resource.name));
        let content = is_kustomized.then(|| self.content().ok()).flatten();
        content.map_or_else(BTreeSet::new, |content| {
            release::named_urls(content.files())
        })
    }

    /// The error that keeps it from every cluster.
    pub fn failure(&self) -> Option<Problem> {
        Some(Problem::of(
            self,
            None,
            self.targeting.as_ref().err()?.clone().or_at(self.place()),
        ))
    }

    /// Whether the cluster is in a namespace that the bundle sees.
    pub fn reaches(&self, member: &Member) -> bool {
        self.workspaces.contains(&member.cluster.namespace)
    }

    /// Its options file, or else its folder or object.
    pub fn place(&self) -> Option<Place> {
        let Origins {
            options, folder, ..
        } = &self.bundle.origins;
        match (self.owner.is_git_repo(), options) {
            (true, Some(options)) => Some(Place::file(&options.file)),
            (true, None) => Some(Place::file(if folder.is_empty() { "." } else { folder })),
            (false, _) => self.owner.document.place.clone(),
        }
    }

    /// Where an object is written, or else where the bundle is.
    pub fn place_of(&self, object: &Object) -> Option<Place> {
        object
            .place()
            .and_then(|place| self.in_repository(place))
            .or_else(|| self.place())
    }

    /// Rebases a place whose path starts at the bundle's folder, if it is in the repository.
    pub fn in_repository(&self, place: Place) -> Option<Place> {
        let is_there = self.owner.is_git_repo() && !place.file.starts_with(".chart/");
        is_there.then(|| Place {
            file: path::join(&self.bundle.origins.folder, &place.file),
            ..place
        })
    }

    /// Rebases a diagnostic whose path starts at the bundle's folder.
    pub fn located(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let place = diagnostic
            .place
            .take()
            .map(|place| *place)
            .filter(|place| !place.file.starts_with(".chart/"));
        if let Some(place) = place.as_ref().filter(|_| !self.owner.is_git_repo()) {
            diagnostic.message = format!("{place}: {}", diagnostic.message);
        }
        diagnostic.at(place
            .and_then(|place| self.in_repository(place))
            .or_else(|| self.place()))
    }
}
