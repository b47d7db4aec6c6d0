//! The one pipeline. A command chooses a [`Source`] of pools and some [`Stages`], and the driver
//! streams the one through the other into a run.

mod driver;
mod plan;
mod source;

use std::future::pending;
use std::sync::Arc;

use anyhow::Result;

pub use driver::{Driver, Progress};
pub use plan::Plan;
pub use source::Source;

use crate::model::{Caller, Ledger};
use crate::pool::{Candidate, Pool};
use crate::sample::Sampler;
use crate::select::{self, Selector};
use crate::verify::Checkers;

/// A pool on its way in.
pub struct Job {
    pool: Pool,
    /// The pool as the file has it. If the stages leave it so, it is not written again.
    stored: Option<Pool>,
}

/// What a step does to each pool: sample, extract, verify, select.
pub struct Stages {
    pub step: u32,
    pub sampler: Option<Sampler>,
    pub checkers: Arc<Checkers>,
    pub judge: Option<Caller>,
    pub selectors: Vec<Selector>,
    pub ledger: Arc<Ledger>,
}

/// What became of one pool, for the progress display.
#[derive(Default)]
struct Finished {
    /// Whether it counts towards the step's total.
    was_work: bool,
    checked: u64,
    passing: u64,
}

impl Stages {
    async fn run(&self, Job { mut pool, stored }: Job) -> Result<Finished> {
        let Ok(purchases) = self.ledger.purchases(&pool.problem.key).await else {
            return Ok(Finished::default());
        };
        let lacks = |pool: &Pool| {
            self.sampler.as_ref().map(|sampler| sampler.order.slots(pool, self.step).len())
        };
        let lacked = lacks(&pool);
        if let Some(sampler) = &self.sampler {
            sampler.fill(&mut pool, self.step, &purchases).await?;
        }
        let (halt, judge) =
            (&self.ledger.halt, self.judge.as_ref().map(|judge| (judge, &purchases)));
        let spends = self.sampler.is_some() || judge.is_some();
        tokio::select! {
            biased;
            checked = self.checkers.check(&mut pool, judge) => checked?,
            // The next step replays such a pool from the journal.
            _ = halt.unless_abandoned(pending::<()>()) => return Ok(Finished::default()),
            _ = halt.unless_stopped(pending::<()>()), if !spends => return Ok(Finished::default()),
        }
        select::run(&self.selectors, &mut pool);

        let was_cut_short = self.ledger.halt.reason().is_some() && lacks(&pool) > Some(0);
        let was_work = lacked != Some(0) && !was_cut_short;
        let counts = |row: &&Candidate| {
            was_work && pool.facts.verifier.is_some() && (lacked.is_none() || row.step == self.step)
        };
        let rows = || pool.candidates.iter().filter(counts);
        let (checked, passing) =
            (rows().count() as u64, rows().filter(|row| row.succeeds()).count() as u64);
        if !pool.candidates.is_empty() && stored.as_ref() != Some(&pool) {
            // A failure has stopped the step, which is all that can be done about it.
            let _ = self
                .ledger
                .journaled(self.ledger.journal.finish(pool, purchases.into_used()).await);
        }
        Ok(Finished { was_work, checked, passing })
    }
}
