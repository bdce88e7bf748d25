//! Gives a simulated agent the files that the preview has already fetched.

use std::rc::Rc;

use async_trait::async_trait;
use bytes::Bytes;
use fleetlab_controller::sources::{Charts, Credentials, Error, Published, Result, Sources};
use fleetlab_plan::release::Downloads;

use super::Part;
use crate::backend::Outside;

struct Fetched(Downloads);

/// All that these deployments may reach beyond the simulation's own hosts.
pub fn outside(hosts: Sources, sets: &[Vec<Part<'_>>]) -> Outside {
    let parts = sets.iter().flatten();
    let files = parts.flat_map(|part| Downloads::clone(&part.planned.downloads));
    Outside {
        sources: Sources {
            charts: Rc::new(Fetched(files.collect())),
            ..hosts
        },
        is_project: Box::new(|_, _| false),
    }
}

fn not_fetched() -> Error {
    Error::Unavailable("the simulator fetches nothing".into())
}

#[async_trait(?Send)]
impl Charts for Fetched {
    async fn versions(&self, _: &str, _: &str, _: &Credentials) -> Result<Vec<Published>> {
        Err(not_fetched())
    }

    async fn archive(&self, _: &str, _: &Credentials) -> Result<Bytes> {
        Err(not_fetched())
    }

    async fn remote_file(&self, url: &str) -> Result<Bytes> {
        let file = self.0.get(url).and_then(|file| file.as_ref().ok());
        file.cloned().ok_or_else(not_fetched)
    }
}
