//! `select`: scorers and selectors on the pools of a run.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::flags::StepArgs;
use super::step::Step;
use crate::compat::Converted;
use crate::config::{Duty, Experiment};
use crate::digest;
use crate::error::Diagnostic;
use crate::pipeline::Source;
use crate::store::{self, Command, State};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  bestofn select results.parquet --by best:yes_no,usc --judge-model gpt-6.2-sol"
)]
pub struct Args {
    /// The run
    results: PathBuf,
    #[command(flatten)]
    step: StepArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let given = args.step.experiment(Experiment::default())?;
    if given.selection.by.is_none() {
        return Err(Diagnostic::bad_input("no selector is given")
            .hint("name some, as in `--by majority,usc`")
            .into());
    }
    choose(Command::Select, &args.results, given, &args.step)
}

pub fn choose(command: Command, results: &Path, given: Experiment, flags: &StepArgs) -> Result<()> {
    let converted = Converted::of(results, |_| {})?;
    let run = flags.open_from(results, flags.output.path.as_deref(), converted.as_ref())?;
    let (manifest, stored) =
        (run.manifest(), run.stored()?.ok_or_else(|| store::no_checkpoint(results))?);
    let experiment = given.continuing(manifest)?.over(Experiment::judging_of(manifest)?);
    let mut step = Step::new(command, experiment, Duty::Choose)?;

    // Replies are journaled by step, so only the same questions to the same models resume one.
    let stages = &step.stages;
    let models = stages
        .scorers
        .iter()
        .map(|it| &it.settings)
        .chain(stages.consultant.iter().map(|it| &it.settings));
    let choosing = digest::hex(&(&stages.selectors, models.collect::<Vec<_>>()));
    let resumes = |it: &store::Step| it.state != State::Done && it.settings["choosing"] == choosing;
    let index = (0..)
        .zip(&manifest.steps)
        .find(|(_, it)| resumes(it))
        .map_or(manifest.next_step(), |(index, _)| index);
    step.record.settings["choosing"] = choosing.into();
    step.carry_out(run, Source::run(Some(stored), index))?.report(flags.json)
}
