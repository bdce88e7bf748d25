//! Reads GitRepos, HelmOps and Bundles, and fetches what they name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use fleetlab_controller::sources::{Credentials, Reference, Sources};
use fleetlab_manifest::object::ObjectId;
use fleetlab_plan::decode::Shape;
use fleetlab_plan::origin::Layer;
use fleetlab_plan::policy::Rules;
use fleetlab_plan::read::{self, ChartRef, Charts, Finding, GitRepo, Reading};
use fleetlab_plan::release::Downloads;
use fleetlab_plan::spec::{BundleSpec, GitRepoRestriction, GitRepoSpec, HelmOpSpec, Policy, label};
use fleetlab_plan::{Bundle, Diagnostic, names, path};
use futures::StreamExt;
use serde_json::Value;

use super::documents::{Document, FLEET, Management, texts};
use super::{Fleet, GIT_REPO, Planned, Problem, Side, as_stored};
use crate::preview::sources::{Read, plain_url};
use crate::preview::words::short;

/// Ends the reason for whatever `--offline` could not read.
pub const NOT_CACHED: &str = "offline, and it is not in the cache";

/// How many charts or files are fetched at once.
const DOWNLOADS: usize = 8;

static HELM_OP: LazyLock<Shape> = LazyLock::new(Shape::of::<HelmOpSpec>);
static BUNDLE: LazyLock<Shape> = LazyLock::new(Shape::of::<BundleSpec>);

/// Reads owners, and remembers what it has read and fetched.
pub struct Reader<'a> {
    side: &'a Side,
    sources: Sources,
    charts: Charts,
    files: Downloads,
    repositories: BTreeSet<String>,
    read: BTreeMap<String, (Document, Rules, Made)>,
}

/// What one owner makes.
#[derive(Clone, Default)]
pub struct Made {
    pub reading: Reading,
    pub assumption: Option<String>,
    pub unavailable: Option<Diagnostic>,
    pub values_secret: Option<Value>,
}

impl<'a> Reader<'a> {
    pub fn new(side: &'a Side) -> Self {
        Self {
            side,
            sources: side.library.sources(),
            charts: Charts::new(),
            files: Downloads::new(),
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
            has_all_repos: false,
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
                    let mut made = self.made(kind, document, &rules).await;
                    made.load_values(&management);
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
        self.download(&mut fleet.bundles).await;
        let charts = self.charts.iter().filter(|(_, files)| files.is_ok());
        let files = self.files.iter().filter(|(_, file)| file.is_ok());
        fleet.fetched = charts
            .map(|(chart, _)| format!("the chart {chart}"))
            .chain(files.map(|(url, _)| format!("the file {}", read::without_secrets(url))))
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
        let (library, reference, anyone) = (
            &self.side.library,
            Reference::of(&spec),
            Credentials::default(),
        );
        let revision = reference.name();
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

    /// Gives each bundle the files that its kustomizations name by URL.
    async fn download(&mut self, bundles: &mut [Planned]) {
        let named: Vec<_> = bundles.iter().map(Planned::named_urls).collect();
        let mut urls: BTreeSet<&String> = named.iter().flatten().collect();
        urls.retain(|url| !self.files.contains_key(*url));
        let charts = &self.sources.charts;
        let downloads = futures::stream::iter(urls).map(|url| async move {
            let file = charts.remote_file(url).await;
            (url.clone(), file.map_err(|error| brief(&error)))
        });
        let fetched: Vec<_> = downloads.buffered(DOWNLOADS).collect().await;
        self.files.extend(fetched);
        for (planned, urls) in bundles.iter_mut().zip(&named) {
            let own = urls
                .iter()
                .map(|url| (url.clone(), self.files[url].clone()));
            planned.downloads = Arc::new(own.collect());
        }
    }
}

impl Made {
    /// A Bundle with a `valuesHash` has its values in the Secret of its name.
    fn load_values(&mut self, management: &Management) {
        let bundles = &mut self.reading.bundles;
        let Some(mut bundle) = bundles.pop_if(|bundle| !bundle.spec.values_hash.is_empty()) else {
            return;
        };
        let id = ObjectId::new("", "Secret", &bundle.namespace, &bundle.name);
        let Some(secret) = management.get(&id).map(|secret| as_stored(&secret.value)) else {
            let reason = format!(
                "the values are in the Secret {}/{}, which nothing supplies",
                id.namespace, id.name
            );
            self.unavailable = Some(Diagnostic::warning("values-unsupplied", reason));
            return;
        };
        match bundle.load_values(&texts(&secret["data"])) {
            Ok(()) => bundles.push(bundle),
            Err(diagnostic) => self.reading.failures.push(Finding {
                bundle: Some(bundle.name),
                diagnostic,
            }),
        }
        self.values_secret = Some(secret);
    }
}

/// An error of a source, without repeating what was asked for.
fn brief(error: &fleetlab_controller::sources::Error) -> String {
    let text = error.to_string();
    if text.starts_with("offline") {
        NOT_CACHED.to_owned()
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
