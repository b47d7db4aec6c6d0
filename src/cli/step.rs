//! What the commands that change a run share: their flags, and carrying a step out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::runtime::Runtime;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::progress::Display;
use super::{inspect, signals};
use crate::config::{self, Experiment, Generation, Generator};
use crate::error::{Diagnostic, Exit};
use crate::halt::Halt;
use crate::model::{Backend, Caller, Ledger, Provider};
use crate::pipeline::{Driver, Plan, Source, Stages};
use crate::pool::Usd;
use crate::report::Report;
use crate::sample::{Order, Sampler};
use crate::store::{self, Existing, Results, Run, State};
use crate::verify::Checkers;
use crate::words::grouped;

#[derive(clap::Args)]
pub struct StepArgs {
    /// An experiment file; a flag beats its key
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    verification: config::Verification,
    #[command(flatten)]
    selection: config::Selection,
    #[command(flatten)]
    sandbox: config::Sandbox,
    #[command(flatten)]
    pub output: config::Output,
    /// Start over, and move what is at the output path to a backup
    #[arg(long)]
    overwrite: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct SamplingArgs {
    #[command(flatten)]
    generation: Generation,
    #[command(flatten)]
    budget: config::Budget,
    /// Go ahead with a very large run without asking
    #[arg(short, long, help_heading = "Spending")]
    pub yes: bool,
}

impl StepArgs {
    /// The experiment file under these flags and the command's own.
    pub fn experiment(&self, own: Experiment) -> Result<Experiment, Diagnostic> {
        let (verification, selection) = (self.verification.clone(), self.selection.clone());
        let flags = Experiment {
            verification,
            selection,
            sandbox: self.sandbox.clone(),
            output: self.output.clone(),
            ..own
        };
        Ok(flags.over(Experiment::load(self.config.as_deref())?))
    }

    pub fn existing(&self) -> Existing {
        if self.overwrite { Existing::StartOver } else { Existing::Continue }
    }
}

impl SamplingArgs {
    /// `fixed` is the provider that the command names, as in `claude generate`.
    pub fn flags(&self, fixed: Option<Provider>) -> Result<Experiment, Diagnostic> {
        let mut generation = self.generation.clone();
        if let Some((fixed, flag)) =
            fixed.zip(generation.provider).filter(|(fixed, flag)| fixed != flag)
        {
            return Err(Diagnostic::bad_input(format!(
                "`--provider {flag}` contradicts `bestofn {fixed}`"
            )));
        }
        generation.provider = fixed.or(generation.provider);
        generation.read_files(None)?;
        Ok(Experiment { generation, budget: self.budget.clone(), ..Experiment::default() })
    }
}

/// What a step buys.
pub struct Sampling {
    pub generator: Generator,
    pub order: Order,
    pub budget: Option<Usd>,
}

/// A step that is ready to begin.
pub struct Step {
    pub run: Run,
    /// Its place among the run's steps: that of an earlier one to resume it.
    pub index: u32,
    pub record: store::Step,
    pub experiment: Experiment,
    pub source: Source,
    /// With what it will buy, if the step samples.
    pub sampling: Option<(Sampling, Plan)>,
    pub json: bool,
}

impl Step {
    /// Drives the pipeline, publishes, and prints the report. Anything short of done is an error.
    pub fn carry_out(self) -> Result<()> {
        let runtime = tokio::runtime::Runtime::new()?;
        let checkers = Arc::new(self.experiment.checkers()?);
        let (done, closing) = (CancellationToken::new(), Arc::clone(&checkers));
        // Containers take a moment to go, and the file can be published meanwhile.
        let closed = runtime
            .spawn(done.clone().cancelled_owned().then(async move |()| closing.close().await));
        let ended = self.carry_out_with(&runtime, checkers, done.drop_guard());
        runtime.block_on(closed)?;
        ended
    }

    fn carry_out_with(
        self,
        runtime: &Runtime,
        checkers: Arc<Checkers>,
        checking: DropGuard,
    ) -> Result<()> {
        let Self { mut run, index, record, experiment, source, sampling, json } = self;
        let (sampling, plan) = sampling.unzip();
        let work = plan.as_ref().map_or(source.len(), |plan| plan.problems);
        runtime.block_on(checkers.require(plan.iter().flat_map(|plan| &plan.languages)))?;
        let backend = sampling
            .as_ref()
            .map(|sampling| runtime.block_on(Backend::connect(&sampling.generator.model)));
        let backend = backend.transpose()?;
        let halt = Halt::default();
        signals::watch(runtime, halt.clone())?;
        run.begin(index as usize, record, source.problems)?;

        let earlier = run.manifest().steps[index as usize].usage;
        let budget = sampling.as_ref().and_then(|sampling| sampling.budget);
        let model = sampling.as_ref().map(|sampling| &sampling.generator.model);
        let ledger = Arc::new(Ledger::new(Arc::clone(run.journal()), halt, budget, earlier, model));
        let sampler =
            sampling.zip(backend).map(|(Sampling { generator, order, .. }, backend)| Sampler {
                caller: Caller::new(backend, generator.model, Arc::clone(&ledger)),
                prompter: generator.prompter,
                order,
            });
        let mut display = Display::new(work, sampler.is_some().then_some(&ledger.traffic));
        let selectors = experiment.selectors();
        let stages = Arc::new(Stages {
            step: index,
            sampler,
            checkers,
            selectors,
            ledger: Arc::clone(&ledger),
        });
        let driver = Driver { source, stages, checkpoint_every: experiment.checkpoint_every() };
        let run = runtime.block_on(driver.drive(run, |progress| display.show(progress)))?;
        drop((display, checking));

        let (path, shortfall) = (run.path().to_owned(), shortfall(&ledger));
        let finished =
            run.finish(if shortfall.is_none() { State::Done } else { State::Incomplete });
        match (finished, shortfall) {
            // What stopped the step is also why it could not be published.
            (_, Some(reason)) if reason.exit < Exit::Incomplete => Err(reason.into()),
            (Err(error), _) => Err(error),
            (Ok(()), shortfall) => {
                report(&path, json)?;
                shortfall.map_or(Ok(()), |reason| Err(reason.into()))
            }
        }
    }
}

/// Why the step is not done, if it is not.
fn shortfall(ledger: &Ledger) -> Option<Diagnostic> {
    let outcomes = ledger.traffic.outcomes();
    let (answered, failed) = (outcomes.usage.calls, outcomes.retryable + outcomes.permanent);
    if let Some(reason) = ledger.halt.reason() {
        return Some(reason.clone());
    } else if outcomes.retryable > 0 {
        let [answered, total, failed] = [answered, answered + failed, failed].map(grouped);
        let message =
            format!("{answered} of {total} candidates done; {failed} failed ({})", outcomes.cause);
        return Some(
            Diagnostic::new(Exit::Incomplete, message)
                .hint("run the same command again to fill them"),
        );
    } else if failed > 0 && outcomes.is_fruitless() {
        return Some(outcomes.none_succeeded());
    } else if failed > 0 {
        tracing::warn!(
            "{} failed for good, the last with {}",
            crate::words::count(failed, "request"),
            outcomes.cause
        );
    }
    None
}

/// A step that stopped before it had anything to keep leaves no file.
fn report(path: &Path, json: bool) -> Result<()> {
    if path.exists() {
        inspect::print(&Report::of(&Results::open(path)?)?, json)?;
    }
    Ok(())
}
