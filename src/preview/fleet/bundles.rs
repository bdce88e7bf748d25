//! From GitRepos, HelmOps and Bundles to the bundles that they make.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, OnceLock};

use fleetlab_controller::sources::{Credentials, Reference, Sources};
use fleetlab_manifest::object::ObjectId;
use fleetlab_plan::decode::Shape;
use fleetlab_plan::origin::{Layer, Origins};
use fleetlab_plan::policy::Rules;
use fleetlab_plan::read::{
    self, CHART_UNAVAILABLE, ChartRef, Charts, Finding, GitRepo, NO_BUNDLES, Reading,
};
use fleetlab_plan::release::{Content, Object};
use fleetlab_plan::spec::{
    BundleNamespaceMapping, BundleSpec, GitRepoRestriction, GitRepoSpec, HelmOpSpec, Policy, label,
};
use fleetlab_plan::target::Targeting;
use fleetlab_plan::{Bundle, Diagnostic, Place, Profile, names, path};
use futures::StreamExt;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::documents::{Document, FLEET, Management, Provenance};
use super::facts::Mentions;
use super::{Fleet, GIT_REPO, Member, Problem, Side, made_up};
use crate::preview::sources::{Read, plain_url};
use crate::preview::words::short;

/// How many charts are fetched at once.
const DOWNLOADS: usize = 8;

static HELM_OP: LazyLock<Shape> = LazyLock::new(Shape::of::<HelmOpSpec>);
static BUNDLE: LazyLock<Shape> = LazyLock::new(Shape::of::<BundleSpec>);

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
    profile: Profile,
    content: OnceLock<Result<Content, Diagnostic>>,
    mentions: OnceLock<Mentions>,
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
        self.mentions
            .get_or_init(|| self.content().map(Mentions::of).unwrap_or_default())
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

/// The revision that a GitRepo follows.
pub fn reference(spec: &GitRepoSpec) -> Reference {
    match (spec.revision.as_str(), spec.branch.as_str()) {
        ("", "") => Reference::Branch("master".into()),
        ("", branch) => Reference::Branch(branch.into()),
        (revision, _) => Reference::Revision(revision.into()),
    }
}

/// Reads owners, and remembers what it has read and fetched.
pub struct Reader<'a> {
    side: &'a Side,
    sources: Sources,
    charts: Charts,
    repositories: BTreeSet<String>,
    read: BTreeMap<String, (Document, Rules, Made)>,
}

/// What one owner makes.
#[derive(Clone, Default)]
struct Made {
    reading: Reading,
    assumption: Option<String>,
    unavailable: Option<Diagnostic>,
}

impl<'a> Reader<'a> {
    pub fn new(side: &'a Side) -> Self {
        Self {
            side,
            sources: side.library.sources(),
            charts: Charts::new(),
            repositories: BTreeSet::new(),
            read: BTreeMap::new(),
        }
    }

    /// A fleet without clusters.
    pub async fn fleet(&mut self, management: Management) -> Fleet {
        let mut fleet = Fleet {
            profile: self.side.setup.profile.clone(),
            show_secrets: self.side.setup.show_secrets,
            management: management.clone(),
            members: Vec::new(),
            bundles: Vec::new(),
            owners: BTreeMap::new(),
            problems: Vec::new(),
            unknown: Vec::new(),
            assumptions: Vec::new(),
            fetched: BTreeSet::new(),
        };
        for kind in ["GitRepo", "HelmOp", "Bundle"] {
            for document in management.of(FLEET, kind) {
                // An export of a management cluster has the Bundles that its GitRepos and HelmOps made.
                let is_derived = [label::REPO_NAME, label::HELM_OP_NAME]
                    .iter()
                    .any(|key| document.labels().contains_key(*key));
                if kind != "Bundle" || !is_derived {
                    let namespace = document.namespace();
                    let rules = Rules::new(
                        fleet.flat::<Policy>("Policy", namespace),
                        fleet.flat::<GitRepoRestriction>("GitRepoRestriction", namespace),
                    );
                    let made = self.made(kind, document, &rules).await;
                    fleet.add(kind, document, &rules, made);
                }
            }
        }
        fleet.bundles.sort_by(|a, b| a.key.cmp(&b.key));
        fleet.bundles.dedup_by(|later, kept| {
            if later.key == kept.key {
                let message = format!(
                    "{} and {} both make the bundle {}, and overwrite each other",
                    kept.owner.title(),
                    later.owner.title(),
                    short(&kept.key)
                );
                let error = Diagnostic::error("duplicate-bundle", message)
                    .at(later.place())
                    .hint("give one of them another `name`");
                fleet.problems.push(Problem::of(later, None, error));
            }
            later.key == kept.key
        });
        let charts = self.charts.iter().filter(|(_, files)| files.is_ok());
        fleet.fetched = charts
            .map(|(chart, _)| format!("the chart {chart}"))
            .chain(self.repositories.iter().cloned())
            .collect();
        let follows_folder = |repo: &Document| {
            self.side
                .library
                .path_of(repo.value["spec"]["repo"].as_str().unwrap_or_default())
                .is_some()
        };
        if management.of(FLEET, "GitRepo").next().is_some()
            && !management.of(FLEET, "GitRepo").any(follows_folder)
        {
            fleet
                .assumptions
                .push("no GitRepo reads this folder; --source URL=. says that one does".to_owned());
        }
        fleet.problems.sort();
        fleet.problems.dedup();
        fleet
    }

    async fn made(&mut self, kind: &str, document: &Document, rules: &Rules) -> Made {
        let title = format!("{kind} {}", document.key());
        if let Some((_, _, made)) = self
            .read
            .get(&title)
            .filter(|(then, rules_then, _)| then.value == document.value && rules_then == rules)
        {
            return made.clone();
        }
        let mut made = Made::default();
        let mut warnings = Vec::new();
        let outcome = match kind {
            _ if !names::is_subdomain(document.name())
                || !names::is_subdomain(document.namespace()) =>
            {
                Err(Diagnostic::error(
                    "invalid-value",
                    format!("`{}` cannot be a {kind}'s name", document.key()),
                ))
            }
            "GitRepo" => {
                self.git_repo(document, rules, &mut made, &mut warnings)
                    .await
            }
            _ => {
                self.single(kind, document, rules, &mut made, &mut warnings)
                    .await
            }
        };
        let bundle = (kind != "GitRepo").then(|| document.name().to_owned());
        let finding = |diagnostic: Diagnostic| Finding {
            bundle: bundle.clone(),
            diagnostic,
        };
        made.reading
            .warnings
            .extend(warnings.into_iter().map(finding));
        made.reading.failures.extend(outcome.err().map(finding));
        self.read
            .insert(title, (document.clone(), rules.clone(), made.clone()));
        made
    }

    async fn git_repo(
        &mut self,
        document: &Document,
        rules: &Rules,
        made: &mut Made,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let mut spec: GitRepoSpec = document.spec(&GIT_REPO, warnings)?;
        rules.admit_git_repo(&mut spec)?;
        let (library, reference, anyone) =
            (&self.side.library, reference(&spec), Credentials::default());
        let (Reference::Branch(revision)
        | Reference::Tag(revision)
        | Reference::Revision(revision)
        | Reference::Name(revision)) = &reference;
        let url = plain_url(&spec.repo);
        let way = library.way_to(&spec.repo, &reference);
        made.assumption = match way {
            Read::DiskForWantOfBranch => Some(format!("the working tree is `{revision}` of {url}")),
            Read::History(_) if spec.revision.is_empty() => Some(format!(
                "`{revision}` is read from git, not from the working tree, unless you give --branch {revision}"
            )),
            _ => None,
        };
        let checkout = async {
            let commit = self
                .sources
                .git
                .resolve(&spec.repo, &anyone, &reference)
                .await?;
            match way {
                Read::Remote => self.sources.checkout(&spec.repo, &anyone, &commit).await,
                _ => self.sources.git.tree(&spec.repo, &anyone, &commit).await,
            }
        };
        let tree = match checkout.await {
            Ok(tree) => tree,
            Err(error) => {
                let reason = Diagnostic::warning(
                    "repository-unavailable",
                    format!("cannot read `{revision}` of {url}: {}", brief(&error)),
                );
                made.unavailable = Some(reason.hint("`fleetlab fetch` fills the cache, and --source URL=PATH reads it from the disk"));
                return Ok(());
            }
        };
        self.repositories
            .extend((way == Read::Remote).then(|| format!("`{revision}` of {url}")));
        let labels = document.labels();
        let repo = GitRepo {
            namespace: document.namespace(),
            name: document.name(),
            labels: &labels,
            commit: "",
            spec: &spec,
        };
        made.reading = loop {
            let reading = read::read(&repo, &*tree, &self.charts, &self.side.setup.profile);
            if reading.requests.is_empty() {
                break reading;
            }
            self.fetch(
                reading
                    .requests
                    .into_iter()
                    .map(|request| request.chart)
                    .collect(),
            )
            .await;
        };
        if !self.side.setup.image_scans {
            let refusals = made.reading.bundles.iter().filter_map(|bundle| {
                let (place, _) = bundle.origins.option(Layer::Root, &["imageScans"]).filter(|(_, scans)| !scans.items().is_empty())?;
                let error = Diagnostic::error("image-scans", "imagescan is disabled, as it is by default").at(place);
                let diagnostic = error.hint("remove `imageScans`, or set `imageScans: true` in fleetlab.yaml if your Fleet has it switched on");
                Some(Finding { bundle: Some(bundle.name.clone()), diagnostic })
            });
            made.reading.failures.extend(refusals);
        }
        rebase(&mut made.reading, &library.prefix(&spec.repo, &reference));
        Ok(())
    }

    /// A HelmOp, with its charts stored as a GitRepo's would be, or a Bundle.
    async fn single(
        &mut self,
        kind: &str,
        document: &Document,
        rules: &Rules,
        made: &mut Made,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let (namespace, name) = (document.namespace(), document.name());
        let mut bundle = if kind == "HelmOp" {
            let mut spec: HelmOpSpec = document.spec(&HELM_OP, warnings)?;
            rules.admit_helm_op(&mut spec)?;
            Bundle::of_helm_op(namespace, name, &spec)?
        } else {
            let spec = document.spec(&BUNDLE, warnings)?;
            Bundle {
                namespace: namespace.into(),
                name: name.into(),
                labels: document.labels(),
                spec,
                ..Bundle::default()
            }
        };
        bundle.origins.options = document.spec_source();
        warnings.extend(read::lint_options(&bundle, &self.side.setup.profile));
        if bundle.spec.helm_op_options.take().is_some() {
            let layers = bundle
                .spec
                .layers()
                .filter_map(|(_, options)| options.helm.as_ref());
            let charts: BTreeSet<ChartRef> = layers.map(ChartRef::of).collect();
            self.fetch(charts.clone()).await;
            for chart in charts {
                let files = self.charts[&chart]
                    .as_ref()
                    .map_err(|cause| chart.unavailable(cause))?;
                bundle.spec.resources.extend(chart.resources(files));
            }
        }
        made.reading.bundles.push(bundle);
        Ok(())
    }

    async fn fetch(&mut self, mut charts: BTreeSet<ChartRef>) {
        charts.retain(|chart| !self.charts.contains_key(chart));
        let sources = &self.sources;
        let downloads = futures::stream::iter(charts).map(|chart| async move {
            let files = sources.fetch_chart(&chart, &Credentials::default()).await;
            (chart, files.map_err(|error| brief(&error)))
        });
        let fetched: Vec<_> = downloads.buffered(DOWNLOADS).collect().await;
        self.charts.extend(fetched);
    }
}

/// An error of a source, without repeating what was asked for.
fn brief(error: &fleetlab_controller::sources::Error) -> String {
    let text = error.to_string();
    if text.starts_with("offline") {
        "offline, and it is not in the cache".to_owned()
    } else {
        text
    }
}

/// Makes every path start at the previewed folder.
fn rebase(reading: &mut Reading, prefix: &str) {
    for Bundle { origins, .. } in &mut reading.bundles {
        let sources = origins
            .options
            .iter_mut()
            .chain(origins.values_files.values_mut().flatten());
        for file in sources
            .map(|source| &mut source.file)
            .chain([&mut origins.folder])
        {
            *file = path::join(prefix, file);
        }
    }
    for finding in reading.failures.iter_mut().chain(&mut reading.warnings) {
        finding.diagnostic = finding.diagnostic.clone().below(prefix);
    }
}

impl Fleet {
    fn add(&mut self, kind: &'static str, document: &Document, rules: &Rules, made: Made) {
        let Made {
            reading,
            assumption,
            unavailable,
        } = made;
        let git_repo = (kind == "GitRepo").then(|| document.key());
        let problem = |Finding { bundle, diagnostic }| Problem {
            bundle: bundle.map(|name| format!("{}/{name}", document.namespace())),
            git_repo: git_repo.clone(),
            ..Problem::new(diagnostic.or_at(document.place.clone()))
        };
        let has_others = reading.bundles.len() + reading.failures.len() > 1;
        let root = names::release_name(document.name());
        let has_own_options = reading
            .bundles
            .iter()
            .any(|bundle| bundle.name == root && bundle.origins.options.is_some());
        let is_guess = |name: &str| {
            document.provenance == Provenance::MadeUp
                && has_others
                && !has_own_options
                && name == root
        };

        let mut state = if unavailable.is_some() {
            State::Unavailable
        } else {
            State::Read
        };
        self.unknown.extend(unavailable.map(|diagnostic| {
            problem(Finding {
                bundle: None,
                diagnostic,
            })
        }));
        for mut failure in reading.failures {
            let is_in_options = failure
                .diagnostic
                .place
                .as_ref()
                .is_some_and(|place| path::split(&place.file).1.starts_with("fleet.y"));
            if failure.diagnostic.rule == CHART_UNAVAILABLE
                || failure.bundle.as_deref().is_some_and(is_guess) && !is_in_options
            {
                self.unknown.push(problem(failure));
                continue;
            }
            state = if failure.diagnostic.rule == NO_BUNDLES {
                State::Empty
            } else {
                State::Refused
            };
            if git_repo.is_some() && failure.bundle.is_some() {
                failure.diagnostic.message += &format!(
                    ", so Fleet refuses the whole of GitRepo {}",
                    document.name()
                );
            }
            self.problems.push(problem(failure));
        }
        self.problems
            .extend(reading.warnings.into_iter().map(problem));
        self.assumptions
            .extend(assumption.filter(|new| !self.assumptions.contains(new)));
        let owner = Arc::new(Owner {
            kind,
            document: document.clone(),
            state,
        });
        for bundle in reading.bundles {
            // One name for all content keeps random values equal on the two sides of a comparison.
            let targeting = rules
                .admit_bundle(&bundle.spec)
                .and_then(|()| Targeting::new(&bundle, "", rules, &self.profile));
            let workspaces = self.workspaces_of(&bundle);
            self.bundles.push(Planned {
                key: format!("{}/{}", bundle.namespace, bundle.name),
                owner: owner.clone(),
                rules: rules.clone(),
                is_guess: is_guess(&bundle.name),
                reads_cluster: !made_up::keys_read(&bundle.spec).is_empty(),
                profile: self.profile.clone(),
                content: OnceLock::new(),
                mentions: OnceLock::new(),
                asked_for_apis: AtomicBool::new(false),
                targeting,
                workspaces,
                bundle,
            });
        }
        self.owners.insert(owner.title(), owner);
    }

    fn workspaces_of(&mut self, bundle: &Bundle) -> BTreeSet<String> {
        let mut workspaces = BTreeSet::from([bundle.namespace.clone()]);
        for mapping in
            self.flat::<BundleNamespaceMapping>("BundleNamespaceMapping", &bundle.namespace)
        {
            let selectors = [mapping.bundle_selector, mapping.namespace_selector]
                .map(|selector| selector?.compile().ok());
            let [Some(bundles), Some(namespaces)] = selectors else {
                continue;
            };
            let candidates: BTreeSet<&str> = self
                .management
                .of(FLEET, "Cluster")
                .map(Document::namespace)
                .collect();
            for name in candidates
                .into_iter()
                .filter(|_| bundles.matches(&bundle.labels))
            {
                let mut labels = self
                    .management
                    .get(&ObjectId::new("", "Namespace", "", name))
                    .map(Document::labels)
                    .unwrap_or_default();
                labels.insert("kubernetes.io/metadata.name".into(), name.into());
                workspaces.extend(namespaces.matches(&labels).then(|| name.to_owned()));
            }
        }
        workspaces
    }

    /// A namespace's objects of a kind that has no `spec`. One that is malformed is an error.
    fn flat<T: DeserializeOwned + JsonSchema>(
        &mut self,
        kind: &'static str,
        namespace: &str,
    ) -> Vec<T> {
        let documents = self
            .management
            .of(FLEET, kind)
            .filter(|document| document.namespace() == namespace);
        let decoded = documents.map(|document| document.fields(&Shape::of::<T>()));
        decoded
            .filter_map(|fields| {
                fields
                    .map_err(|error| self.problems.push(Problem::new(error)))
                    .ok()
            })
            .collect()
    }
}
