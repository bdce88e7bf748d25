//! What follows from the set of enabled subcharts alone, and so is shared by all renders with that set.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;
use fleetlab_manifest::yaml::{self, Budget};

use super::chart::{Loaded, Source};
use super::instance::Instance;
use super::output::Latest;
use super::render::OPTIONS;
use super::{Document, Error};
use crate::template::library::{Library, Table};
use crate::template::syntax::{self, Unit};

/// How many sets of subcharts a chart remembers.
const KEPT_LAYOUTS: usize = 32;

/// The path and the version of each chart of a layout.
type Members = Vec<(String, String)>;

#[derive(Debug, Default)]
pub(super) struct Layouts(Mutex<BTreeMap<Members, Arc<Layout>>>);

#[derive(Debug, Default)]
pub(super) struct Layout {
    pub library: Library,
    /// In the order in which they run.
    pub pages: Vec<Page>,
    pub crds: Vec<Crd>,
}

/// A template whose output counts: any but a partial.
#[derive(Debug)]
pub(super) struct Page {
    pub name: Arc<str>,
    pub base_path: Arc<str>,
    /// Its chart's place in the tree of instances, parents first.
    pub chart: usize,
    /// Its place among the pages by name.
    pub rank: usize,
    latest: Latest,
}

/// A file of `crds/`. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Crd {
    /// As `CHART/crds/x.yaml`.
    pub source: String,
    pub text: Bytes,
    documents: Arc<OnceLock<Result<Vec<Document>, Error>>>,
    /// Shared by all such files of a layout.
    budget: Arc<Mutex<Budget>>,
}

impl Crd {
    /// The file's documents, parsed at most once for all renders of its chart.
    pub fn documents(&self) -> Result<&[Document], Error> {
        let parsed = self.documents.get_or_init(|| {
            let text =
                yaml::decode(&self.text).map_err(|error| Error::yaml(&self.source, error))?;
            let mut budget = self.budget.lock().unwrap_or_else(PoisonError::into_inner);
            Latest::default().split(&self.source.as_str().into(), text.as_bytes(), &mut budget)
        });
        parsed.as_deref().map_err(Clone::clone)
    }
}

impl Page {
    pub fn documents(&self, output: &[u8], budget: &mut Budget) -> Result<Vec<Document>, Error> {
        self.latest.split(&self.name, output, budget)
    }
}

impl Layouts {
    pub fn of(&self, root: &Instance<'_>) -> Result<Arc<Layout>, Error> {
        let mut charts = Vec::new();
        flatten(root, root.name.into(), &mut charts);
        let key = charts
            .iter()
            .map(|(path, chart)| (path.clone(), chart.metadata.version.clone()))
            .collect();
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(layout) = known.get(&key) {
            return Ok(layout.clone());
        }
        let layout = Arc::new(Layout::new(&charts)?);
        if known.len() >= KEPT_LAYOUTS {
            known.pop_first();
        }
        known.insert(key, layout.clone());
        Ok(layout)
    }
}

fn flatten<'a>(instance: &Instance<'a>, path: String, charts: &mut Vec<(String, &'a Loaded)>) {
    charts.push((path.clone(), instance.chart));
    for child in &instance.children {
        flatten(child, format!("{path}/charts/{}", child.name), charts);
    }
}

fn is_partial(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with('_'))
}

impl Layout {
    fn new(charts: &[(String, &Loaded)]) -> Result<Self, Error> {
        let mut layout = Self::default();
        let crd_budget = Arc::default();
        let mut templates = BTreeMap::<(usize, Arc<str>), (usize, &Source)>::new();
        for (index, (path, chart)) in charts.iter().enumerate() {
            let is_library = chart.metadata.chart_type == "library";
            for source in chart
                .templates
                .iter()
                .filter(|source| !is_library || is_partial(&source.path))
            {
                let name = format!("{path}/{}", source.path);
                templates.insert((name.matches('/').count(), name.into()), (index, source));
            }
            layout.crds.extend(crds(path, chart, &crd_budget));
        }
        // Subcharts often bring copies of one library.
        let mut compiled = Table::<&Bytes, &Arc<Unit>>::default();
        // The deepest go first, so that a parent's definitions replace its subcharts'.
        for ((_, name), (chart, source)) in templates.into_iter().rev() {
            let unit = match source
                .unit
                .get()
                .or_else(|| compiled.get(&source.text).copied())
            {
                Some(unit) => unit.clone(),
                None => Arc::new(syntax::compile(&name, &source.text, &OPTIONS)?),
            };
            let unit = source.unit.get_or_init(|| unit);
            compiled.insert(&source.text, unit);
            layout
                .library
                .add(name.clone(), source.text.clone(), unit.clone());
            if !is_partial(&name) {
                let base_path = format!("{}/templates", charts[chart].0).into();
                layout.pages.push(Page {
                    name,
                    base_path,
                    chart,
                    rank: 0,
                    latest: Latest::default(),
                });
            }
        }
        let mut by_name: Vec<_> = layout.pages.iter_mut().collect();
        by_name.sort_by(|a, b| a.name.cmp(&b.name));
        by_name
            .into_iter()
            .enumerate()
            .for_each(|(rank, page)| page.rank = rank);
        Ok(layout)
    }
}

/// In the order in which a walk of the folder meets them.
fn crds(path: &str, chart: &Loaded, budget: &Arc<Mutex<Budget>>) -> Vec<Crd> {
    let is_manifest = |file: &str| {
        let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    };
    let files = chart
        .files
        .iter()
        .filter(|(file, _)| file.starts_with("crds/") && is_manifest(file));
    let mut crds: Vec<_> = files
        .map(|(file, text)| Crd {
            source: format!("{path}/{file}"),
            text: text.clone(),
            documents: Arc::default(),
            budget: budget.clone(),
        })
        .collect();
    crds.sort_by(|a, b| a.source.split('/').cmp(b.source.split('/')));
    crds
}
