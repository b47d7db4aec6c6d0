//! The loop that feeds pools to the stages, takes checkpoints, and publishes at the end.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::task::{JoinSet, unconstrained};

use super::stages::Unfinished;
use super::{Checkpoints, Job, Source, Stages};
use crate::model::Ledger;
use crate::pool::{Candidate, Pool};
use crate::store::{Detail, Run};

const TICK: Duration = Duration::from_millis(100);
/// Enough pools in flight to keep every core busy while the journal commits.
const UNSAMPLED_WINDOW: usize = 256;
/// What this process has done so far.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub problems: u64,
    /// New candidates of problems that have a verifier, and those of them that passed.
    pub checked: u64,
    pub passing: u64,
}

pub struct Driver {
    pub source: Source,
    pub stages: Arc<Stages>,

    pub ledger: Arc<Ledger>,
    /// 0 for never.
    pub checkpoint_every: u64,
}

impl Driver {
    /// Runs until the source is spent or the step is halted. Returns the run, to be finished.
    pub async fn drive(self, run: Run, mut show: impl FnMut(Progress)) -> Result<Run> {
        let halt = &self.ledger.halt;
        // Only a pool's last call may be left, so it takes as many pools as there are slots.
        let slots = self.stages.callers().map(|it| it.settings().limits.concurrency).max();
        let window = slots.map_or(UNSAMPLED_WINDOW, |slots| slots + slots / 4 + 4);
        let mut checkpoints = Checkpoints::new(run, self.checkpoint_every);
        let mut jobs = self.source.jobs(Detail::Everything)?;
        let (mut tasks, mut progress) = (JoinSet::new(), Progress::default());
        let mut ticks = tokio::time::interval(TICK);
        loop {
            while tasks.len() < window && halt.reason().is_none() {
                match jobs.next() {
                    Some(Ok(job)) => drop(tasks.spawn(self.start(job))),
                    Some(Err(error)) => halt.stop(error.into()),
                    None => break,
                }
            }
            tokio::select! {
                task = tasks.join_next() => match task.map(|task| task?) {
                    Some(Ok(finished)) => {
                        progress.problems += finished.problems;
                        progress.checked += finished.checked;
                        progress.passing += finished.passing;
                    }
                    Some(Err(error)) => halt.stop(error.into()),
                    None => break,
                },
                _ = ticks.tick() => {
                    show(progress);
                    checkpoints.advance(progress.problems).await?;
                }
            }
        }
        show(progress);
        checkpoints.into_run().await
    }

    /// Tasks start in no particular order, so a pool that spends first runs here until it has taken
    /// its place in line. Money then goes to the problems in their order.
    fn start(&self, job: Job) -> impl Future<Output = Result<Progress>> + use<> {
        let (stages, ledger, step) =
            (Arc::clone(&self.stages), Arc::clone(&self.ledger), self.source.step);
        let spends = stages.callers().next().is_some();
        let mut task = Box::pin(async move { carry(job, &stages, step, &ledger).await });
        let early = spends.then(|| unconstrained(&mut task).now_or_never()).flatten();
        async move {
            match early {
                Some(finished) => finished,
                None => task.await,
            }
        }
    }
}

/// Takes one pool through the stages and into the journal.
async fn carry(
    Job { mut pool, stored }: Job,
    stages: &Stages,
    step: u32,
    ledger: &Arc<Ledger>,
) -> Result<Progress> {
    let Ok(purchases) = ledger.purchases(&pool.problem.key).await else {
        return Ok(Progress::default());
    };
    let lacks =
        |pool: &Pool| stages.sampler.as_ref().map(|sampler| sampler.order.slots(pool, step).len());
    let lacked = lacks(&pool);
    match stages.run(&mut pool, step, &purchases).await {
        Ok(()) => {}
        Err(Unfinished::Halted) => return Ok(Progress::default()),
        Err(Unfinished::Failed(reason)) => return Err(reason.into()),
    }
    let was_cut_short = ledger.halt.reason().is_some() && lacks(&pool) > Some(0);
    let was_work = (lacked != Some(0) || stages.works_on_every_pool()) && !was_cut_short;
    let counts = |row: &&Candidate| {
        was_work && pool.facts.verifier.is_some() && (lacked.is_none() || row.step == step)
    };
    let rows = || pool.candidates.iter().filter(counts);
    let (checked, passing) =
        (rows().count() as u64, rows().filter(|row| row.succeeds()).count() as u64);
    if !pool.candidates.is_empty() && stored.as_ref() != Some(&pool) {
        // A failure has stopped the step, which is all that can be done about it.
        let _ = ledger.journaled(ledger.journal.finish(pool, purchases.into_used()).await);
    }
    Ok(Progress { problems: was_work.into(), checked, passing })
}
