//! What a run tells its reader.

mod mask;
mod surroundings;
mod text;
mod why;

pub use mask::Mask;
pub use text::{Reporter, failure, shell_word};
pub use why::explain;

/// `text` with each line that is not empty moved right.
fn indent(text: &str, by: usize) -> String {
    let lines = text
        .lines()
        .map(|line| format!("{:by$}{line}", "").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}
