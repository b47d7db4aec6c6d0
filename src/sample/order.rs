//! Which candidates a step buys for a pool.
//!
//! The answer depends on the pool and the order alone, so a resumed step asks for the same
//! indices again and finds its replies in the journal.

use std::collections::HashSet;

use serde::Serialize;

use crate::pool::{Candidate, Origin, Pool, Status, Verdict};

#[derive(Clone, Debug)]
pub enum Order {
    /// Until the pool has this many samples.
    Fill {
        n: u32,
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
    pub fn slots(&self, pool: &Pool, step: u32) -> Vec<Slot> {
        match self {
            Self::Fill { n } => {
                let is_sample =
                    |&idx: &u32| pool.get(idx).is_none_or(|row| row.origin == Origin::Sample);
                let is_lacking =
                    |&idx: &u32| pool.get(idx).is_none_or(|row| row.status == Status::Error);
                (0..u32::MAX)
                    .filter(is_sample)
                    .take(*n as usize)
                    .filter(is_lacking)
                    .map(Slot::sample)
                    .collect()
            }
            Self::Replace(replace) => replace.slots(pool, step),
        }
    }
}

impl Replace {
    fn slots(&self, pool: &Pool, step: u32) -> Vec<Slot> {
        // A resumed step must judge the pool as it was when the step began.
        let (made, earlier): (Vec<_>, Vec<_>) =
            pool.candidates.iter().partition(|row| row.step == step);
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
        // The indices below N stay reserved for the samples that `generate` has yet to buy.
        let mut free =
            pool.candidates.last().map_or(0, |last| last.idx + 1).max(pool.facts.n.unwrap_or(0))..;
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
