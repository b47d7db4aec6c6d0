//! Publishing a run now and then, while its step goes on.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::store::Run;

/// A checkpoint rewrites the whole file, so the next waits this many times as long as the last
/// took. That keeps their total cost a fixed share of the run, however large it grows.
const CHECKPOINT_SPACING: u32 = 20;
const SHORTEST_SPACING: Duration = Duration::from_secs(1);

/// Lends the run to a background thread whenever a checkpoint is due.
pub struct Checkpoints {
    idle: Option<Run>,
    busy: Option<JoinHandle<(Run, Duration)>>,
    every: u64,
    due_at_problems: u64,
    due_at_time: Instant,
}

impl Checkpoints {
    pub fn new(run: Run, every: u64) -> Self {
        Self {
            idle: Some(run),
            busy: None,
            every,
            due_at_problems: every,
            due_at_time: Instant::now() + SHORTEST_SPACING,
        }
    }

    pub async fn advance(&mut self, problems: u64) -> Result<()> {
        if let Some(finished) = self.busy.take_if(|busy| busy.is_finished()) {
            let (run, took) = finished.await?;
            self.idle = Some(run);
            self.due_at_time = Instant::now() + (took * CHECKPOINT_SPACING).max(SHORTEST_SPACING);
        }
        let is_due = self.every > 0
            && problems >= self.due_at_problems
            && Instant::now() >= self.due_at_time;
        if let Some(mut run) = self.idle.take_if(|_| is_due) {
            self.due_at_problems = problems.saturating_add(self.every);
            self.busy = Some(spawn_blocking(move || {
                let started = Instant::now();
                // The journal has the work, so the step can go on. If that fails too, it stops.
                if let Err(error) = run.checkpoint() {
                    tracing::warn!("no checkpoint was taken: {error}");
                }
                (run, started.elapsed())
            }));
        }
        Ok(())
    }

    /// A batch may take hours, so what is finished is published first, however recent the last time.
    pub async fn before_a_wait(&mut self, problems: u64) -> Result<()> {
        if let Some(busy) = self.busy.take() {
            self.idle = Some(busy.await?.0);
        }
        self.due_at_time = Instant::now();
        self.advance(problems).await
    }

    pub async fn into_run(self) -> Result<Run> {
        match (self.idle, self.busy) {
            (Some(run), _) => Ok(run),
            (_, busy) => Ok(busy.expect("the run is either idle or lent").await?.0),
        }
    }
}
