//! `inspect`: the report of a run.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::compat::Converted;
use crate::report::Report;
use crate::store::{self, Results};
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  bestofn inspect results.parquet --json")]
pub struct Args {
    /// The results file
    results: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if !args.results.exists() && store::journal_path(&args.results).exists() {
        return Err(store::no_checkpoint(&args.results).into());
    }
    let converted = Converted::of(&args.results, |_| {})?;
    let results = Results::open(converted.as_ref().map_or(&args.results, Converted::path))?;
    let mut report = Report::of(&results)?.minding_journal(&results);
    report.name = args.results.display().to_string();
    if args.json && report.is_in_progress() {
        tracing::info!("This run is in progress, or was killed. This is its last checkpoint.");
    }
    print(&report, args.json)
}

pub fn print(report: &(impl Serialize + Display), json: bool) -> Result<()> {
    Ok(terminal::data(&if json {
        serde_json::to_string_pretty(report)?
    } else {
        report.to_string()
    })?)
}
