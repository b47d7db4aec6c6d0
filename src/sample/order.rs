//! Which candidates a step buys for a pool.
//!
//! The answer depends on the pool and the order alone, so a resumed step asks for the same
//! indices again and finds its replies in the journal.

use std::collections::HashSet;

use serde::Serialize;

use super::Stopping;
use crate::pool::{Candidate, Origin, Pool, Status, Verdict};

#[derive(Clone, Debug)]
pub enum Order {
    /// Until the pool has this many samples, or may stop.
    Fill {
        n: u32,
        stopping: Option<Stopping>,
    },
    Replace(Replace),
}

/// The rows that `regen` replaces: the live ones that pass every filter.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Replace {
    /// Empty for all of them.
    pub splits: Vec<String>,
    pub failed_only: bool,
    pub unsolved: bool,
    pub errors_only: bool,
    /// How many new rows a pool gets, if not one for each that matches.
    pub n: Option<u32>,
}

/// The place of a candidate that is to be bought.
pub struct Slot {
    pub idx: u32,
    pub origin: Origin,
    pub replaces: Option<u32>,
}

impl Slot {
    pub fn sample(idx: u32) -> Self {
        Self { idx, origin: Origin::Sample, replaces: None }
    }

    fn refill(failed: &Candidate) -> Self {
        Self { idx: failed.idx, origin: failed.origin, replaces: failed.replaces }
    }
}

impl Order {
    /// All that it may yet buy.
    pub fn slots(&self, pool: &Pool, step: u32) -> Vec<Slot> {
        match *self {
            Self::Fill { n, stopping: Some(_) } if !self.wave(pool, step).is_empty() => {
                lacking(pool, n as usize)
            }
            _ => self.wave(pool, step),
        }
    }

    /// What it buys next.
    pub fn wave(&self, pool: &Pool, step: u32) -> Vec<Slot> {
        match *self {
            Self::Fill { n, stopping: None } => lacking(pool, n as usize),
            Self::Fill { n, stopping: Some(stopping) } => {
                let rows: Vec<_> = places(pool).take(n as usize).map(|idx| pool.get(idx)).collect();
                let whole: Vec<_> = rows
                    .iter()
                    .map_while(|row| row.filter(|row| row.status != Status::Error))
                    .collect();
                let next = whole.len() + stopping.still_needs(&whole, rows.len() - whole.len());
                // An earlier wave may have left holes.
                lacking(
                    pool,
                    next.max(rows.iter().rposition(Option::is_some).map_or(0, |last| last + 1)),
                )
            }
            Self::Replace(ref replace) => replace.slots(pool, step),
        }
    }

    pub fn stops_early(&self) -> bool {
        matches!(self, Self::Fill { stopping: Some(_), .. })
    }
}

/// The indices that samples have or may get.
fn places(pool: &Pool) -> impl Iterator<Item = u32> {
    (0..u32::MAX).filter(|&idx| pool.get(idx).is_none_or(|row| row.origin == Origin::Sample))
}

/// Those of the first `n` samples that are missing or failed.
fn lacking(pool: &Pool, n: usize) -> Vec<Slot> {
    let is_lacking = |&idx: &u32| pool.get(idx).is_none_or(|row| row.status == Status::Error);
    places(pool).take(n).filter(is_lacking).map(Slot::sample).collect()
}

impl Replace {
    fn slots(&self, pool: &Pool, step: u32) -> Vec<Slot> {
        // A resumed step must judge the pool as it was when the step began.
        let (made, earlier): (Vec<_>, Vec<_>) = pool
            .candidates
            .iter()
            .filter(|row| row.origin != Origin::Synthesis)
            .partition(|row| row.step == step);
        let was_live = |row: &&Candidate| {
            !row.superseded || made.iter().any(|new| new.replaces == Some(row.idx))
        };
        let was_solved = earlier.iter().copied().filter(was_live).any(Candidate::succeeds);
        let in_split = self.splits.is_empty() || self.splits.contains(&pool.problem.key.split);
        // Where nothing can pass, nothing is unsolved.
        if !in_split || self.unsolved && (was_solved || pool.facts.verifier.is_none()) {
            return Vec::new();
        }
        // A row whose replacement failed is replaced by refilling that one.
        let replaced: HashSet<_> = pool.candidates.iter().filter_map(|row| row.replaces).collect();
        let is_target = |row: &&&Candidate| {
            !row.superseded && !replaced.contains(&row.idx) && self.matches(row)
        };
        let targets: Vec<_> = earlier.iter().filter(is_target).collect();
        let wanted = match self.n {
            Some(n) if !(targets.is_empty() && made.is_empty()) => {
                (n as usize).saturating_sub(made.len())
            }
            _ => targets.len(),
        };
        let mut free = pool.next_idx()..;
        let slot = |position: usize| match targets.get(position) {
            Some(target) if target.status == Status::Error => Slot::refill(target),
            target => Slot {
                idx: free.next().unwrap_or(u32::MAX),
                origin: Origin::Regen,
                replaces: target.map(|target| target.idx),
            },
        };
        let retries =
            made.iter().filter(|row| row.status == Status::Error).map(|row| Slot::refill(row));
        retries.chain((0..wanted).map(slot)).collect()
    }

    fn matches(&self, row: &Candidate) -> bool {
        let has_failed = row.status != Status::Ok || row.verdict() == Some(Verdict::Fail);
        (has_failed || !self.failed_only) && (row.status == Status::Error || !self.errors_only)
    }
}
