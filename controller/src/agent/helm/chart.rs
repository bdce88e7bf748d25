//! A chart as release records embed it, which is most of each.

use std::cell::{LazyCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::{Rc, Weak};

use anyhow::{Context, Result};
use fleetlab_plan::release::Object;
use serde_json::Value;
use serde_json::value::RawValue;

use super::gzip::Start;
use crate::agent::cluster::Manifest;

/// How a record begins.
pub(super) const LEAD: &str = r#"{"chart":{"#;

/// A record up to the chart's metadata, which differs from bundle to bundle.
pub(super) type Opening = LazyCell<Start, Box<dyn FnOnce() -> Start>>;

/// A chart's part of a record. Every revision made from the chart shares it.
pub struct StoredChart {
    pub(super) opening: Rc<Opening>,
    pub(super) metadata: Value,
    /// The objects of its latest render, most of which the next cluster's has too.
    latest: RefCell<Vec<Rc<Manifest>>>,
}

impl StoredChart {
    pub(super) fn new(chart: &RawValue) -> Result<Self> {
        let mut members: BTreeMap<&str, &RawValue> = serde_json::from_str(chart.get())?;
        let metadata = members
            .remove("metadata")
            .context("the chart has no metadata")?;
        let mut opening = String::from(LEAD);
        for (name, member) in members {
            opening.extend(["\"", name, "\":", member.get(), ","]);
        }
        let pack = move || Start::new(opening.as_bytes());
        Ok(Self {
            opening: Rc::new(Opening::new(Box::new(pack))),
            metadata: Value::Object(serde_json::from_str(metadata.get())?),
            latest: RefCell::default(),
        })
    }

    pub(super) fn manifests(&self, objects: &[Object]) -> Vec<Rc<Manifest>> {
        let mut latest = self.latest.borrow_mut();
        let share = |(index, object): (usize, &Object)| {
            let known = latest.get(index).filter(|known| known.is(&object.value));
            known.map_or_else(|| Manifest::new(object.value.clone()), Rc::clone)
        };
        let manifests: Vec<_> = objects.iter().enumerate().map(share).collect();
        latest.clone_from(&manifests);
        manifests
    }
}

/// The charts in use, by which a record is read without unpacking its chart.
#[derive(Default)]
pub struct Charts(RefCell<BTreeMap<Rc<str>, Weak<Opening>>>);

impl Charts {
    /// The chart with this JSON, known from now on for as long as it is held.
    pub fn add(&self, chart: &RawValue) -> Result<StoredChart> {
        let mut chart = StoredChart::new(chart)?;
        let mut openings = self.0.borrow_mut();
        openings.retain(|_, opening| opening.strong_count() > 0);
        match openings.get(&chart.opening.text).and_then(Weak::upgrade) {
            Some(known) => chart.opening = known,
            None => {
                drop(openings.insert(chart.opening.text.clone(), Rc::downgrade(&chart.opening)))
            }
        }
        Ok(chart)
    }

    /// The known opening that a Secret's text has, and the JSON that follows it.
    pub(super) fn recognize(&self, text: &str) -> Option<(Rc<Opening>, String)> {
        let openings = self.0.borrow();
        let mut before = openings.range::<str, _>((Bound::Unbounded, Bound::Included(text)));
        let opening = before.next_back()?.1.upgrade()?;
        let rest = opening.unpack_rest(text)?;
        Some((opening, rest))
    }
}
