//! A bundle's files, parsed once and rendered for any number of clusters.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use fleetlab_manifest::{Files, yaml};
use fleetlab_render::helm::{self, Chart, Reads};
use fleetlab_render::template::Entropy;

use super::chart::{Templated, home, template};
use super::{
    Downloads, Facts, Layout, Object, Outcome, Release, Request, Stop, chart_error, finish,
    kustomize, raw, values_from,
};
use crate::origin::Source;
use crate::read::ChartRef;
use crate::spec::{BundleDeploymentOptions, BundleResource, HelmOptions};
use crate::{Diagnostic, Profile, content, path};

/// How many renders of one layout are kept for other clusters with the same inputs.
const REMEMBERED: usize = 8;

type Once<T> = OnceLock<Result<T, Diagnostic>>;

/// The files of a bundle. Any number of threads may render them at once.
#[derive(Debug)]
pub struct Content {
    files: Files,
    profile: Profile,
    layouts: Mutex<BTreeMap<Layout, Arc<Once<Prepared>>>>,
}

/// All that depends on the layout alone.
#[derive(Debug, Default)]
struct Prepared {
    chart: Option<Chart>,
    /// The `templates/` of a bundle with no chart.
    templates: Files,
    /// The charts made up for those, by bundle and commit.
    made_up: Mutex<BTreeMap<(String, String), Chart>>,
    raw_objects: Vec<Object>,
    /// The kustomization's objects, if neither a chart nor a download adds to them.
    kustomized: OnceLock<Result<Vec<Object>, Stop>>,
    warnings: Vec<Diagnostic>,
    recent: Mutex<VecDeque<Arc<Remembered>>>,
}

/// A render, and all that it may have depended on.
#[derive(Debug)]
struct Remembered {
    release: Arc<Release>,
    settings: Settings,
    reads: Reads,
    helm_release: helm::Release,
    entropy: Entropy,
    facts: Facts,
}

/// The parts of a request that always count.
#[derive(Debug, PartialEq)]
struct Settings {
    bundle: String,
    commit: String,
    forced_namespace: bool,
    delete_crd_resources: bool,
    skip_schema_validation: bool,
    owned: bool,
}

impl Content {
    /// The content of a Bundle.
    pub fn new(resources: &[BundleResource], profile: &Profile) -> Result<Self, Diagnostic> {
        Ok(Self::of_files(content::files(resources)?, profile))
    }

    /// The `content` of a Content object.
    pub fn from_gzip(gzipped: &[u8], profile: &Profile) -> Result<Self, Diagnostic> {
        Self::new(&content::unpack(gzipped)?, profile)
    }

    /// The chart that a HelmOp's options name.
    pub fn of_chart(helm: &HelmOptions, chart: &Files, profile: &Profile) -> Self {
        let folder = ChartRef::of(helm).folder();
        let files = chart
            .iter()
            .map(|(name, content)| (format!("{folder}/{name}"), content.clone()));
        Self::of_files(files.collect(), profile)
    }

    fn of_files(files: Files, profile: &Profile) -> Self {
        Self {
            files,
            profile: profile.clone(),
            layouts: Mutex::default(),
        }
    }

    /// The files, by their path in the bundle.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// The `values.yaml` of the chart that the options choose, after those of its unpacked subcharts.
    /// Each comes with the keys that it lies below.
    pub fn defaults(&self, options: &BundleDeploymentOptions) -> Vec<(Vec<String>, Source)> {
        let Some(folder) = Layout::of(&self.files, options).chart else {
            return Vec::new();
        };
        let found = path::below(&self.files, &folder).filter_map(|(file, content)| {
            let steps: Vec<&str> = file.strip_suffix("values.yaml")?.split('/').collect();
            let (nesting, [""]) = steps.as_chunks::<2>() else {
                return None;
            };
            let keys = nesting
                .iter()
                .map(|[charts, name]| (*charts == "charts").then(|| (*name).to_owned()));
            let node = Arc::new(yaml::parse_node(content).ok()?);
            Some((
                keys.collect::<Option<_>>()?,
                Source {
                    file: path::join(&folder, file),
                    node,
                },
            ))
        });
        found.collect()
    }

    /// Renders a release, or says which fact is missing. Paths in errors start at the bundle's folder.
    pub fn render(&self, request: &Request<'_>, facts: &Facts) -> Result<Outcome, Diagnostic> {
        match self.release(request, facts) {
            Ok(release) => Ok(Outcome::Rendered(release)),
            Err(Stop::Needs(need)) => Ok(Outcome::Needs(need)),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    fn release(&self, request: &Request<'_>, facts: &Facts) -> Result<Arc<Release>, Stop> {
        let options = request.options;
        let layout = Layout::of(&self.files, options);
        let cell = lock(&self.layouts)
            .entry(layout.clone())
            .or_default()
            .clone();
        let prepared = cell
            .get_or_init(|| self.prepare(&layout))
            .as_ref()
            .map_err(Clone::clone)?;
        let values = values_from::supplied(request, facts, &self.profile)?;
        let helm_release = helm::Release {
            name: super::name(request.bundle, options),
            namespace: options.release_namespace().into(),
            revision: request.revision,
            is_upgrade: request.is_upgrade,
        };
        let settings = Settings {
            bundle: request.bundle.into(),
            commit: request.commit.into(),
            forced_namespace: !options.namespace.is_empty(),
            delete_crd_resources: options.delete_crd_resources,
            skip_schema_validation: options.helm().skip_schema_validation,
            owned: request.owned,
        };
        let recent = lock(&prepared.recent).clone();
        let mut same = recent
            .iter()
            .filter(|earlier| earlier.settings == settings && earlier.release.values == values);
        if let Some(earlier) =
            same.find(|earlier| earlier.holds_for(&helm_release, request.entropy, facts))
        {
            return Ok(earlier.release.clone());
        }

        let chart = prepared.chart(request)?;
        let Templated {
            crds,
            mut objects,
            notes,
            reads,
            unchecked,
        } = match (&layout.chart, prepared.templates.is_empty()) {
            (None, true) => Templated::default(),
            (folder, _) => template(
                &chart,
                folder.as_deref().unwrap_or_default(),
                &helm_release,
                &values,
                request,
                facts,
            )?,
        };
        let mut warnings = prepared.warnings.clone();
        warnings.extend(unchecked.into_iter().map(|message| {
            Diagnostic::warning("schema-not-checked", message).hint(
                "Fleet's agent must reach that address, unless `helm.skipSchemaValidation` is set",
            )
        }));
        if let Some(folder) = &layout.kustomization {
            let dir = options.kustomize_dir();
            let mut build = |rendered, downloads: &Downloads| {
                let (files, profile) = (&self.files, &self.profile);
                kustomize::build(
                    files,
                    folder,
                    dir,
                    rendered,
                    downloads,
                    profile,
                    &mut warnings,
                )
            };
            let alone = || build(Vec::new(), &Downloads::new());
            let is_alone = objects.is_empty();
            objects = match is_alone.then(|| prepared.kustomized.get_or_init(alone)) {
                None | Some(Err(Stop::Needs(_))) => build(objects, &facts.downloads)?,
                Some(built) => built.clone()?,
            };
        }
        objects.extend_from_slice(&prepared.raw_objects);
        let (objects, hooks) = finish::finish(objects, &crds, request, facts, &mut warnings)?;
        let (name, namespace) = (helm_release.name.clone(), helm_release.namespace.clone());
        let release = Arc::new(Release {
            name,
            namespace,
            values,
            crds,
            objects,
            hooks,
            notes,
            chart,
            warnings,
        });

        let remembered = Remembered {
            release: release.clone(),
            settings,
            reads,
            helm_release,
            entropy: request.entropy,
            facts: facts.clone(),
        };
        let mut recent = lock(&prepared.recent);
        recent.truncate(REMEMBERED - 1);
        recent.push_front(Arc::new(remembered));
        Ok(release)
    }

    fn prepare(&self, layout: &Layout) -> Result<Prepared, Diagnostic> {
        let mut prepared = Prepared::default();
        if let Some(folder) = &layout.chart {
            let files = path::below(&self.files, folder)
                .map(|(name, content)| (name.to_owned(), content.clone()));
            prepared.chart = Some(
                Chart::load(&files.collect()).map_err(|error| chart_error(&error, home(folder)))?,
            );
        } else if layout.is_raw() {
            let files = raw::with_overlays(&self.files, &layout.overlays, &mut prepared.warnings)?;
            for (file, content) in raw::own_files(&files).filter(|(file, _)| raw::is_manifest(file))
            {
                if file.starts_with("templates/") {
                    prepared.templates.insert(file.clone(), content.clone());
                } else {
                    prepared.raw_objects.extend(raw::objects(
                        file,
                        content,
                        &self.profile,
                        &mut prepared.warnings,
                    )?);
                }
            }
        }
        Ok(prepared)
    }
}

impl Prepared {
    fn chart(&self, request: &Request<'_>) -> Result<Chart, Diagnostic> {
        if let Some(chart) = &self.chart {
            return Ok(chart.clone());
        }
        let key = (request.bundle.to_owned(), request.commit.to_owned());
        let mut made_up = lock(&self.made_up);
        if let Some(chart) = made_up.get(&key) {
            return Ok(chart.clone());
        }
        let version = format!("v0.0.0+git-{:0<12.12}", request.commit);
        let metadata =
            serde_json::json!({"apiVersion": "v2", "name": request.bundle, "version": version});
        let mut files = self.templates.clone();
        files.insert("Chart.yaml".into(), metadata.to_string().into());
        let chart = Chart::load(&files).map_err(|error| chart_error(&error, Some("")))?;
        Ok(made_up.entry(key).or_insert(chart).clone())
    }
}

impl Remembered {
    fn holds_for(&self, release: &helm::Release, entropy: Entropy, facts: &Facts) -> bool {
        let (reads, then, known) = (&self.reads, &self.helm_release, &self.facts);
        let serves =
            |facts: &Facts, name| facts.api_versions.as_ref().map(|all| all.contains(name));
        (&then.name, &then.namespace) == (&release.name, &release.namespace)
            && (!reads.revision || then.revision == release.revision)
            && (!reads.is_upgrade || then.is_upgrade == release.is_upgrade)
            && (!reads.kube_version || known.kube_version == facts.kube_version)
            && (!reads.all_api_versions || known.api_versions == facts.api_versions)
            && known.downloads == facts.downloads
            && (reads.impurity.is_pure() || self.entropy == entropy)
            && reads
                .api_versions
                .iter()
                .all(|name| serves(known, name) == serves(facts, name))
            && reads
                .lookups
                .iter()
                .all(|lookup| known.objects.get(lookup) == facts.objects.get(lookup))
            && known
                .scopes
                .iter()
                .all(|(kind, scope)| facts.scopes.get(kind) == Some(scope))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
