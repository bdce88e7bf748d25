//! `fleetlab steps`.

use std::io::Write;
use std::process::ExitCode;

use crate::steps::Steps;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    /// Only the steps that mention this word
    word: Option<String>,
    /// Print the whole reference in Markdown
    #[arg(long, conflicts_with = "word")]
    markdown: bool,
}

/// Runs the command.
pub fn run(args: &Args, steps: &Steps) -> anyhow::Result<ExitCode> {
    let word = args.word.as_deref().unwrap_or_default();
    let text = if args.markdown {
        steps.markdown()
    } else {
        steps.listing(word)
    };
    if text.is_empty() {
        eprintln!("no step mentions \"{word}\"");
        return Ok(ExitCode::FAILURE);
    }
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
