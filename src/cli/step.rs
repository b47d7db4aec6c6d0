//! Carrying a step out: what every command that changes a run ends in.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::runtime::Runtime;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::progress::Display;
use super::{inspect, signals};
use crate::config::{Connection, Experiment, Generator};
use crate::error::{Diagnostic, Exit};
use crate::halt::Halt;
use crate::model::{Backend, Caller, Ledger};
use crate::pipeline::{Driver, Plan, Source, Stages};
use crate::pool::Usd;
use crate::report::Report;
use crate::sample::{Order, Sampler};
use crate::store::{self, Results, Run, State};
use crate::verify::Checkers;
use crate::words::grouped;

/// What a step buys.
pub struct Sampling {
    pub generator: Generator,
    pub order: Order,
}

/// The models that a step calls besides the generator, and the cap on all of them.
pub struct Spending {
    pub judge: Option<Connection>,
    pub budget: Option<Usd>,
}

impl Spending {
    /// Resolves the models of a step that samples. `order` is given the number of samples.
    pub fn with_sampling(
        experiment: &mut Experiment,
        order: impl FnOnce(u32) -> Order,
    ) -> Result<(Self, Sampling), Diagnostic> {
        let (judge, generator) = (experiment.judge()?, experiment.generator()?);
        let budget = experiment
            .budget([&generator.connection].into_iter().chain(&generator.mock).chain(&judge))?;
        Ok((Self { judge, budget }, Sampling { order: order(generator.n), generator }))
    }

    pub fn without_sampling(experiment: &mut Experiment) -> Result<Self, Diagnostic> {
        let judge = experiment.judge()?;
        Ok(Self { budget: experiment.budget(&judge)?, judge })
    }

    pub fn require_keys(&self, sampling: Option<&Sampling>) -> Result<(), Diagnostic> {
        let own = sampling
            .into_iter()
            .flat_map(|it| [&it.generator.connection].into_iter().chain(&it.generator.mock));
        own.chain(&self.judge)
            .find_map(|connection| connection.missing_key.clone())
            .map_or(Ok(()), Err)
    }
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
    pub spending: Spending,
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
        let Self { mut run, index, record, experiment, source, sampling, spending, json } = self;
        let (sampling, plan) = sampling.unzip();
        let work = plan.as_ref().map_or(source.len(), |plan| plan.problems);
        runtime.block_on(checkers.require(plan.iter().flat_map(|plan| &plan.languages)))?;
        let connect = |connection: Option<Connection>| -> Result<_> {
            let Some(Connection { model, .. }) = connection else { return Ok(None) };
            Ok(Some((runtime.block_on(Backend::connect(&model))?, model)))
        };
        let (generator, mock, prompts) = match sampling {
            Some(Sampling { generator: Generator { connection, mock, prompter, .. }, order }) => {
                (connect(Some(connection))?, connect(mock)?, Some((prompter, order)))
            }
            None => (None, None, None),
        };
        let (judge, halt) = (connect(spending.judge)?, Halt::default());
        signals::watch(runtime, halt.clone())?;
        run.begin(index as usize, record, source.problems)?;

        let earlier = run.manifest().steps[index as usize].usage;
        let model = generator.as_ref().or(judge.as_ref()).map(|(_, model)| model);
        let ledger =
            Arc::new(Ledger::new(Arc::clone(run.journal()), halt, spending.budget, earlier, model));
        let mut display = Display::new(work, model.map(|_| &ledger.traffic));
        let [generator, mock, judge] = [generator, mock, judge]
            .map(|it| it.map(|(backend, model)| Caller::new(backend, model, Arc::clone(&ledger))));
        let sampler = generator.zip(prompts).map(|(caller, (prompter, order))| Sampler {
            caller,
            mock,
            prompter,
            order,
        });
        let selectors = experiment.selectors();
        let stages = Arc::new(Stages {
            step: index,
            sampler,
            checkers,
            judge,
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
