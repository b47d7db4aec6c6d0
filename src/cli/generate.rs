//! `generate`: a dataset through every stage.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::preflight;
use super::step::{Sampling, SamplingArgs, Step, StepArgs};
use crate::config::{self, Generation, Trust};
use crate::dataset::Purpose;
use crate::error::Diagnostic;
use crate::model::Provider;
use crate::pipeline::Source;
use crate::sample::Order;
use crate::store::{self, Command, Existing, Manifest, Results, Run};

const DEFAULT_OUTPUT: &str = "results.parquet";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  bestofn generate --dataset problems.jsonl --model gpt-6-luna -n 8 -o run.parquet"
)]
pub struct Args {
    /// The problems: a JSON Lines, JSON, CSV, TSV or Parquet file, a folder, or a glob
    #[arg(long, value_name = "SOURCE")]
    dataset: Option<PathBuf>,
    /// Samples per problem [default: 4]
    #[arg(
        short,
        visible_short_alias = 'N',
        long = "num-candidates",
        alias = "n",
        value_name = "N"
    )]
    n: Option<u32>,
    /// Show the first prompt, the number of calls and the range of the cost, and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    step: StepArgs,
    #[command(flatten)]
    slice: config::Dataset,
    #[command(flatten)]
    sampling: SamplingArgs,
}

pub fn run(args: Args, provider: Option<Provider>) -> Result<()> {
    let mut flags = args.sampling.flags(provider)?;
    flags.generation.n = args.n;
    flags.dataset = config::Dataset { source: args.dataset, ..args.slice };
    let mut experiment = args.step.experiment(flags)?;
    let output = experiment.output.path.get_or_insert_with(|| DEFAULT_OUTPUT.into()).clone();
    let dataset = experiment.dataset.resolve()?;
    let generator = experiment.generation.resolve(Trust::User)?;
    let sampling = Sampling {
        order: Order::Fill { n: generator.n },
        budget: experiment.budget(&generator)?,
        generator,
    };
    if !args.dry_run {
        preflight::require_key(&sampling)?;
    }
    preflight::keep_apart(&dataset.source, &output)?;
    let staging = dataset.stage(Purpose::Sample)?;
    let record = store::Step::new(Command::Generate, experiment.record());

    if args.dry_run {
        let continues = output.exists() && args.step.existing() == Existing::Continue;
        let stored = continues.then(|| Results::open(&output)).transpose()?;
        let index =
            stored.as_ref().map_or(Ok(0), |stored| place(&stored.manifest, &record, &output))?;
        let source = Source::dataset(staging, stored, index, false)?;
        return preflight::describe(
            &preflight::plan(&source, index, &sampling, &experiment)?,
            &sampling,
            &output,
        );
    }
    let run = Run::open(&output, args.step.existing())?;
    let index = place(run.manifest(), &record, &output)?;
    let source = Source::dataset(staging, run.stored()?, index, false)?;
    let plan = preflight::plan(&source, index, &sampling, &experiment)?;
    // New samples would take the indices under which those replies are journaled.
    let regen = run.manifest().latest(Command::Regen);
    if plan.calls > 0 && regen.map_or(Ok(0), |(regen, _)| run.unused_replies(regen))? > 0 {
        return Err(preflight::unfinished_regen("paid replies waiting").into());
    }
    preflight::confirm(&plan, &sampling, args.sampling.yes)?;
    Step {
        run,
        index,
        record,
        experiment,
        source,
        sampling: Some((sampling, plan)),
        json: args.step.json,
    }
    .carry_out()
}

/// A run has one `generate` step, which every later `generate` continues.
fn place(manifest: &Manifest, new: &store::Step, output: &Path) -> Result<u32, Diagnostic> {
    let output = output.display();
    let Some((index, earlier)) = manifest.latest(Command::Generate) else {
        let imported =
            || Run::occupied(format!("`{output}` holds candidates that were made elsewhere"));
        return if manifest.steps.is_empty() { Ok(0) } else { Err(imported()) };
    };
    let changes = Generation::changes(&earlier.settings, &new.settings);
    // If no request was ever answered, there is nothing to be inconsistent with.
    if changes.is_empty() || earlier.usage.calls == 0 {
        return Ok(index);
    }
    Err(Run::occupied(format!(
        "`{output}` was sampled with other settings: {}",
        changes.join("; ")
    )))
}
