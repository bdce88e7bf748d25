//! From a repository to bundles.

mod bundle;
mod charts;
mod discover;
mod files;
mod ignore;
mod lint;
mod options;
mod repository;

use std::collections::BTreeSet;

pub use charts::{ChartRef, ChartRequest, Charts, without_secrets};
pub use discover::has_paths;
pub use lint::lint_options;

use crate::origin::Origins;
use crate::spec::{FleetYaml, GitRepoSpec, ImageScanSpec, Labels};
use crate::{Bundle, Diagnostic, Place, Profile, Tree};
use discover::Site;
use repository::Repository;

/// The rule for a GitRepo whose paths hold nothing to deploy.
pub const NO_BUNDLES: &str = "no-bundles";

/// The rule for a remote chart that could not be fetched.
pub const CHART_UNAVAILABLE: &str = "chart-unavailable";

/// A GitRepo at one commit.
#[derive(Clone, Copy, Debug)]
pub struct GitRepo<'a> {
    /// Its workspace.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its labels, which its bundles inherit.
    pub labels: &'a Labels,
    /// The commit's ID, or nothing.
    pub commit: &'a str,
    /// Its spec, with the defaults of its namespace filled in.
    pub spec: &'a GitRepoSpec,
}

/// What a repository holds. One broken bundle hides no other.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The bundles that could be read, by name.
    pub bundles: Vec<Bundle>,
    /// The ImageScans that they declare, with their names.
    pub image_scans: Vec<(String, ImageScanSpec)>,
    /// Charts to fetch before reading again. The bundles that need them are left out.
    pub requests: Vec<ChartRequest>,
    /// Any one of these makes Fleet refuse the whole commit.
    pub failures: Vec<Finding>,
    /// What is read otherwise than its author probably meant.
    pub warnings: Vec<Finding>,
}

/// A diagnostic, and the bundle that it is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The bundle's name, unless it is about the GitRepo.
    pub bundle: Option<String>,
    /// What was found.
    pub diagnostic: Diagnostic,
}

/// Reads the bundles of a GitRepo.
pub fn read(repo: &GitRepo<'_>, tree: &dyn Tree, charts: &Charts, profile: &Profile) -> Reading {
    let repository = Repository::new(tree);
    let mut reading = Reading::default();
    let mut warnings = Vec::new();
    let sites = discover::discover(&repository, repo.spec, profile, &mut warnings);
    let of_repo = |diagnostic| Finding {
        bundle: None,
        diagnostic,
    };
    reading.warnings.extend(warnings.into_iter().map(of_repo));
    for site in &sites
        .map_err(|error| reading.failures.push(of_repo(error)))
        .unwrap_or_default()
    {
        let mut reader = Reader::new(repo, &repository, site, charts, profile);
        let outcome = reader.bundle();
        let of_bundle = |diagnostic| Finding {
            bundle: Some(reader.name.clone()),
            diagnostic,
        };
        match outcome {
            Ok(bundle) => reading.bundles.extend(bundle),
            Err(error) => reading.failures.push(of_bundle(error)),
        }
        reading
            .warnings
            .extend(reader.warnings.into_iter().map(of_bundle));
        reading.image_scans.append(&mut reader.image_scans);
        reading.requests.append(&mut reader.requests);
    }
    if reading.bundles.is_empty() && reading.failures.is_empty() && reading.requests.is_empty() {
        let paths = discover::patterns(repo.spec).collect::<Vec<_>>().join(" ");
        let message = format!("no resource found at the following paths to deploy: [{paths}]");
        let error = Diagnostic::error(NO_BUNDLES, message)
            .hint("have the GitRepo's `paths` name folders with files to deploy");
        reading.failures.push(of_repo(error));
    }
    reading.tidy();
    reading
}

/// Each bundle's default name, its options and their file, leaving out those that cannot be read.
pub fn outline(repo: &GitRepo<'_>, tree: &dyn Tree) -> Vec<(String, FleetYaml, Origins)> {
    let (repository, charts, profile) = (Repository::new(tree), Charts::new(), Profile::fleetlab());
    let sites =
        discover::discover(&repository, repo.spec, &profile, &mut Vec::new()).unwrap_or_default();
    let outlines = sites.iter().filter_map(|site| {
        let mut reader = Reader::new(repo, &repository, site, &charts, &profile);
        let (options, origins) = reader.options().ok()?;
        Some((reader.name, options, origins))
    });
    outlines.collect()
}

impl Reading {
    fn tidy(&mut self) {
        self.bundles.sort_by(|a, b| a.name.cmp(&b.name));
        self.bundles.dedup_by(|later, kept| {
            let clash = later.name == kept.name;
            if clash {
                let (name, folder) = (&kept.name, &kept.origins.folder);
                let message = format!("the bundle in `{folder}` is also called `{name}`, and only one of the two is deployed");
                let place = later.origins.near(crate::origin::Layer::Root, &["name"]);
                let place = place.unwrap_or_else(|| Place::file(&later.origins.folder));
                let diagnostic = Diagnostic::warning("duplicate-bundle", message).at(place).hint("give one a `name` of its own");
                self.warnings.push(Finding { bundle: Some(name.clone()), diagnostic });
            }
            clash
        });
        self.requests.sort();
        self.requests.dedup();
        // A nested bundle's files are read for its parents too.
        let mut seen = BTreeSet::new();
        self.warnings
            .retain(|finding| seen.insert(finding.diagnostic.clone()));
    }
}

/// Reads one bundle.
struct Reader<'a> {
    repo: &'a GitRepo<'a>,
    repository: &'a Repository<'a>,
    site: &'a Site,
    charts: &'a Charts,
    profile: &'a Profile,
    name: String,
    updates_dependencies: bool,
    image_scans: Vec<(String, ImageScanSpec)>,
    requests: Vec<ChartRequest>,
    warnings: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    fn new(
        repo: &'a GitRepo<'a>,
        repository: &'a Repository<'a>,
        site: &'a Site,
        charts: &'a Charts,
        profile: &'a Profile,
    ) -> Self {
        Self {
            repo,
            repository,
            site,
            charts,
            profile,
            name: site.name(repo.name),
            updates_dependencies: true,
            image_scans: Vec::new(),
            requests: Vec::new(),
            warnings: Vec::new(),
        }
    }
}
