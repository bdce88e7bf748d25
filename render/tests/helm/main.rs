//! Templates and charts, through the crate's public interface.

mod archives;
mod certificates;
mod charts;
mod limits;
mod recorded;
mod templates;

use fleetlab_manifest::Files;
use fleetlab_render::helm::{Capabilities, Chart, Error, Inputs, Outcome, Release, Rendered};
use serde_json::Value;

/// Files that each start with a line `-- PATH`. Unless there is one, a `Chart.yaml` is added.
fn files(listing: &str) -> Files {
    let listing =
        format!("\n-- Chart.yaml\n{{apiVersion: v2, name: top, version: 1.0.0}}\n{listing}");
    let file = |part: &str| {
        let (path, text) = part.split_once('\n').unwrap_or((part, ""));
        (
            path.to_owned(),
            format!("{}\n", text.trim_end_matches('\n')).into(),
        )
    };
    listing.split("\n-- ").skip(1).map(file).collect()
}

/// A chart whose notes are `template`.
fn chart_with_notes(template: &str) -> Chart {
    let mut files = files("");
    files.insert("templates/NOTES.txt".into(), template.to_owned().into());
    Chart::load(&files).unwrap()
}

fn finished(outcome: Outcome) -> Rendered {
    match outcome {
        Outcome::Rendered(rendered) => *rendered,
        Outcome::Needs(lookup) => panic!("the render needs {lookup:?}"),
    }
}

fn render(chart: &Chart, values: &Value) -> Result<Rendered, Error> {
    let (release, capabilities) = (Release::install("rel", "demo"), Capabilities::default());
    chart
        .render(&Inputs::new(&release, values, &capabilities))
        .map(finished)
}
