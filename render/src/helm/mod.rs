//! Helm 4's charts: loading, values, rendering, archives and repository indexes.
//!
//! ```
//! use fleetlab_render::helm::{Capabilities, Chart, Inputs, Outcome, Release};
//!
//! let files = [
//!     ("Chart.yaml", "name: shop\nversion: 1.0.0"),
//!     ("templates/map.yaml", "kind: ConfigMap\ndata: {{ toJson .Values }}"),
//! ];
//! let chart = Chart::load(&files.map(|(path, text)| (path.into(), text.into())).into())?;
//!
//! let (release, values) = (Release::install("shop", "prod"), serde_json::json!({"zone": "eu"}));
//! let outcome = chart.render(&Inputs::new(&release, &values, &Capabilities::default()))?;
//! let Outcome::Rendered(rendered) = outcome else { unreachable!("offline, nothing is looked up") };
//! assert_eq!(rendered.manifests[0].object["data"]["zone"], "eu");
//! # Ok::<(), fleetlab_render::helm::Error>(())
//! ```

mod archive;
mod capabilities;
mod chart;
mod coalesce;
mod context;
mod document;
mod error;
mod glob;
mod ignore;
mod index;
mod inputs;
mod instance;
mod layout;
mod metadata;
mod order;
mod output;
mod render;
mod schema;
mod values;

pub use archive::{MAX_CHART_BYTES, MAX_FILE_BYTES, package, unpack};
pub use capabilities::{Capabilities, KubeVersion};
pub use chart::Chart;
pub use document::{DeletePolicy, Document, Event, Hook, Sorted, sort};
pub use error::Error;
pub use glob::Glob;
pub use ignore::{Ignore, without_ignored};
pub use index::{Index, IndexEntry, choose_version};
pub use inputs::{Inputs, Lookup, Lookups, Reads, Release};
pub use layout::Crd;
pub use metadata::{Dependency, Maintainer, Metadata};
pub use order::{install_rank, uninstall_rank};
pub use output::split;
pub use render::{Outcome, Rendered};
pub use values::{Assignment, assign, merge_values, parse_values};
