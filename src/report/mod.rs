//! What a run tells its reader.

mod coverage;
mod cucumber;
pub mod html;
mod junit;
mod mask;
mod record;
mod results;
mod surroundings;
mod text;
mod why;

pub use coverage::{Coverage, Covered};
pub(crate) use mask::MASKED;
pub use mask::Mask;
pub use record::{Record, Recorder, Recording};
pub use results::Results;
pub use text::{Reporter, failure, shell_word};
pub use why::explain;

/// A value may be a whole file.
const LONGEST_LINE: usize = 600;

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

/// `text` with each line that is not empty moved right.
fn indent(text: &str, by: usize) -> String {
    let lines = text
        .lines()
        .map(|line| format!("{:by$}{line}", "").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}
