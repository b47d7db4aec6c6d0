//! Accuracy by split, by strategy and by candidate index, over the original rows.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::entry;
use super::pick::{Pick, Standing};
use crate::pool::{Candidate, Pool};
use crate::select::Selector;
use crate::stats::Mean;

#[derive(Default, Serialize)]
pub struct Slices {
    pub splits: BTreeMap<String, Split>,
    /// The pass rate of the candidates that were given each hint.
    pub strategies: BTreeMap<String, Mean>,
    /// That of the candidates at each place in their pool. It is level unless they differ in origin.
    pub by_index: Vec<Mean>,
}

#[derive(Default, Serialize)]
pub struct Split {
    pub problems: u64,
    pub measured: u64,
    /// oracle@1
    pub pass_rate: Mean,
    pub coverage: Mean,
    pub selectors: BTreeMap<Selector, Mean>,
}

impl Slices {
    pub fn add(&mut self, pool: &Pool, rows: &[&Candidate], selectors: &BTreeSet<Selector>) {
        let split = entry(&mut self.splits, &pool.problem.key.split);
        split.problems += 1;
        if Standing::of(pool, rows) != Standing::Measured {
            return;
        }
        let passing = rows.iter().filter(|row| row.succeeds()).count();
        split.measured += 1;
        split.pass_rate.add(passing as f64 / rows.len() as f64);
        split.coverage.add(passing > 0);
        for selector in selectors {
            let outcome = Pick::of(selector, pool, rows).map(|pick| f64::from(pick.succeeds()));
            split.selectors.entry(selector.clone()).or_default().extend(outcome);
        }
        self.by_index.resize(self.by_index.len().max(rows.len()), Mean::default());
        for (row, place) in rows.iter().zip(&mut self.by_index) {
            place.add(row.succeeds());
            if let Some(strategy) = &row.strategy {
                entry(&mut self.strategies, strategy).add(row.succeeds());
            }
        }
    }

    /// Where a pool stops depends on what came before, so rates over its later rows are not fair.
    pub fn forget_later_rows(&mut self, selectors: impl Fn(&Selector) -> bool) {
        self.by_index.truncate(1);
        self.strategies.clear();
        for split in self.splits.values_mut() {
            split.pass_rate = Mean::default();
            split.selectors.retain(|selector, _| selectors(selector));
        }
    }
}
