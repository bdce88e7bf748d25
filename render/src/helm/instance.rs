//! A chart as one render sees it: with its subcharts aliased, switched on or off, and imported from.

use serde_json::Value as Json;

use super::Dependency;
use super::chart::Loaded;
use super::coalesce::{Nulls, coalesce, fill};
use crate::template::error::Result;
use crate::template::heap::Heap;
use crate::template::value::{Map, Numbers, Value};

pub(super) struct Instance<'a> {
    pub chart: &'a Loaded,
    /// The chart's alias, or else its name.
    pub name: &'a str,
    pub children: Vec<Instance<'a>>,
    /// The entries of `dependencies` that are enabled.
    pub dependencies: Vec<&'a Dependency>,
    /// The chart's own values with its subcharts' and its imports, if it has dependencies.
    merged_values: Option<Map<'a>>,
}

/// What an instance counts for in the run's budget, which stops aliases from multiplying for ever.
const INSTANCE_STEPS: usize = 5_000;

impl<'a> Instance<'a> {
    /// The chart with the subcharts that `values` enable.
    pub fn resolve(heap: &'a Heap, chart: &'a Loaded, values: Map<'a>) -> Result<Self> {
        let mut root = Self::unresolved(heap, chart, &chart.metadata.name)?;
        root.enable(heap, values, "")?;
        root.import(heap)?;
        Ok(root)
    }

    fn unresolved(heap: &Heap, chart: &'a Loaded, name: &'a str) -> Result<Self> {
        heap.spend(INSTANCE_STEPS)?;
        let children = chart
            .subcharts
            .iter()
            .map(|child| Self::unresolved(heap, child, &child.metadata.name));
        Ok(Self {
            chart,
            name,
            children: children.collect::<Result<_>>()?,
            dependencies: chart.metadata.dependencies.iter().collect(),
            merged_values: None,
        })
    }

    /// A copy of the values that the chart starts from.
    pub fn defaults(&self, heap: &'a Heap) -> Result<Map<'a>> {
        match (self.merged_values, &self.chart.values) {
            (Some(merged), _) => merged.deep_copy(0),
            (None, Json::Object(own)) => Ok(Map::from_json(heap, own, Numbers::Floats)),
            (None, _) => Ok(Map::new(heap)),
        }
    }

    /// Applies aliases, tags and conditions. `prefix` leads from the top of `values` to this chart's.
    fn enable(&mut self, heap: &'a Heap, values: Map<'a>, prefix: &str) -> Result<()> {
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let fits = |wanted: &Dependency, chart: &Loaded| {
            wanted.name == chart.metadata.name && wanted.admits(&chart.metadata.version)
        };
        self.children.retain(|child| {
            !self
                .dependencies
                .iter()
                .any(|wanted| fits(wanted, child.chart))
        });
        for &wanted in &self.dependencies {
            if let Some(chart) = self
                .chart
                .subcharts
                .iter()
                .find(|chart| fits(wanted, chart))
            {
                self.children
                    .push(Self::unresolved(heap, chart, wanted.alias_or_name())?);
            }
        }
        let values = values.deep_copy(0)?;
        coalesce(heap, self, values, Nulls::Remove)?;
        let disabled: Vec<_> = self
            .dependencies
            .extract_if(.., |wanted| !is_enabled(wanted, values, prefix))
            .collect();
        self.children.retain(|child| {
            !disabled
                .iter()
                .any(|wanted| wanted.alias_or_name() == child.name)
        });
        self.children
            .iter_mut()
            .try_for_each(|child| child.enable(heap, values, &format!("{prefix}{}.", child.name)))
    }

    /// Applies `import-values`, from the leaves up. What the parent sets itself wins.
    fn import(&mut self, heap: &'a Heap) -> Result<()> {
        self.children
            .iter_mut()
            .try_for_each(|child| child.import(heap))?;
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let (values, imported) = (Map::new(heap), Map::new(heap));
        coalesce(heap, self, values, Nulls::Keep)?;
        for dependency in &self.dependencies {
            for (child, parent) in dependency.imports() {
                let Some(table) =
                    values.table(format!("{}.{child}", dependency.alias_or_name()).as_bytes())
                else {
                    continue;
                };
                let wrap = |inner, key: &'a str| {
                    Map::from_entries(heap, [(key.as_bytes(), Value::Map(inner))])
                };
                let table = table.deep_copy(0)?;
                let placed = if parent == "." {
                    table
                } else {
                    parent.rsplit('.').fold(table, wrap)
                };
                fill(heap, imported, placed, Nulls::Keep, 0)?;
            }
        }
        let values = values.deep_copy(0)?;
        fill(heap, values, imported, Nulls::Keep, 0)?;
        self.merged_values = Some(values);
        Ok(())
    }
}

/// The first condition that is set decides. Failing that, a dependency is off if all its set tags are.
fn is_enabled(dependency: &Dependency, values: Map<'_>, prefix: &str) -> bool {
    let flag = |value| {
        if let Some(Value::Bool(flag)) = value {
            Some(flag)
        } else {
            None
        }
    };
    let mut conditions = dependency
        .condition
        .trim()
        .split(',')
        .filter(|path| !path.is_empty());
    let condition =
        conditions.find_map(|path| flag(values.leaf(format!("{prefix}{path}").as_bytes())));
    let tags = || {
        dependency
            .tags
            .iter()
            .filter_map(|tag| flag(values.table(b"tags")?.get(tag)))
            .max()
    };
    condition.or_else(tags).unwrap_or(true)
}
