//! Helm's errors, placed in the user's files.

use fleetlab_render::helm::Error;

use crate::{Diagnostic, Place, path};

/// `home` is the chart's folder, unless the chart was fetched.
pub fn chart_error(error: &Error, home: Option<&str>) -> Diagnostic {
    let place = |file: &str, line| {
        Some(Place {
            file: path::join(home?, file),
            line,
        })
    };
    let (message, place) = match error {
        Error::File {
            file,
            line,
            message,
        } if home.is_some() => (message.clone(), place(file, *line)),
        Error::Template(failure) => {
            let frame = failure.frames.first();
            (
                error.to_string(),
                frame.and_then(|frame| place(without_chart_name(&frame.file), Some(frame.line))),
            )
        }
        Error::Output { file, .. } => (error.to_string(), place(without_chart_name(file), None)),
        _ => (error.to_string(), None),
    };
    // No values or facts could mend these.
    let is_broken = match error {
        Error::File { .. } => true,
        Error::Template(failure) => {
            failure.frames.len() == 1 && failure.frames[0].expression.is_empty()
        }
        _ => false,
    };
    Diagnostic::error(
        if is_broken {
            "invalid-chart"
        } else {
            "chart-error"
        },
        message,
    )
    .at(place)
}

/// From Helm's `CHART/templates/x.yaml` to the path in the chart.
pub fn without_chart_name(source: &str) -> &str {
    source.split_once('/').map_or(source, |(_, rest)| rest)
}
