//! Oracle and selector accuracy, summed one pool at a time.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::pool::{Candidate, Pool, Status};
use crate::select::{Ballot, Selector};
use crate::stats;

/// Accuracy by the number of samples.
pub type Curve = BTreeMap<usize, f64>;

#[derive(Serialize)]
pub struct Figures {
    /// Pools with errors or unbought samples. They are left out of accuracy.
    pub incomplete: u64,
    /// Pools with nothing to check against. So are they.
    pub unchecked: u64,
    /// The pools that accuracy is measured on.
    pub measured: u64,
    /// The share of them with a passing candidate.
    pub coverage: Option<f64>,
    pub oracle: Curve,
    pub selectors: BTreeMap<&'static str, Performance>,
}

#[derive(Serialize)]
pub struct Performance {
    pub accuracy: Option<f64>,
    /// Coverage less accuracy: the right answers that were there and were passed over.
    pub gap: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub abstained: u64,
    pub curve: Curve,
}

#[derive(Default)]
pub struct Tally {
    incomplete: u64,
    unchecked: u64,
    measured: u64,
    covered: u64,
    /// Where the curves end: the size of the first pool, unless a smaller one was known.
    last_k: Option<usize>,
    smallest: Option<usize>,
    oracle: Curve,
    selectors: BTreeMap<Selector, Sums>,
}

#[derive(Default)]
struct Sums {
    right: u64,
    abstained: u64,
    curve: Curve,
}

impl Tally {
    pub fn new(selectors: &BTreeSet<Selector>, last_k: Option<usize>) -> Self {
        let selectors = selectors.iter().map(|&selector| (selector, Sums::default())).collect();
        Self { last_k, selectors, ..Self::default() }
    }

    pub fn smallest(&self) -> Option<usize> {
        self.smallest
    }

    /// Whether a pool turned up that is too small for the curves.
    pub fn needs_recount(&self) -> bool {
        self.smallest != self.last_k
    }

    pub fn add(&mut self, pool: &Pool, rows: &[&Candidate]) {
        if pool.is_short() || rows.is_empty() || rows.iter().any(|row| row.status == Status::Error)
        {
            self.incomplete += 1;
        } else if pool.facts.verifier.is_none() {
            self.unchecked += 1;
        } else {
            self.measure(pool.idx, rows);
        }
    }

    fn measure(&mut self, seed: u64, rows: &[&Candidate]) {
        let n = rows.len();
        let ballots: Vec<_> = rows.iter().copied().map(Ballot::of).collect();
        let passing = rows.iter().filter(|row| row.succeeds()).count();
        self.measured += 1;
        self.covered += u64::from(passing > 0);
        self.smallest = Some(self.smallest.map_or(n, |smallest| smallest.min(n)));
        let last = (*self.last_k.get_or_insert(n)).min(n);
        let ks = || {
            std::iter::successors(Some(1), |k| Some(k * 2))
                .take_while(move |&k| k < last)
                .chain([last])
        };
        for k in ks() {
            *self.oracle.entry(k).or_default() += stats::oracle_at(n, passing, k);
        }
        let is_unanimous = passing == n && ballots.iter().all(|ballot| ballot.group.is_some());
        let mut drawn = Vec::new();
        for (&selector, sums) in &mut self.selectors {
            let choice = selector.choose(&ballots, |at| rows[at].succeeds());
            sums.right += u64::from(choice.is_some_and(|at| rows[at].succeeds()));
            sums.abstained += u64::from(choice.is_none());
            let mut is_right_on = |subset: &[usize]| {
                drawn.clear();
                drawn.extend(subset.iter().map(|&at| ballots[at]));
                let succeeds = |at: usize| rows[subset[at]].succeeds();
                selector.choose(&drawn, succeeds).is_some_and(succeeds)
            };
            for k in ks() {
                *sums.curve.entry(k).or_default() +=
                    if passing == 0 || is_unanimous || selector == Selector::Verified {
                        stats::oracle_at(n, passing, k)
                    } else {
                        stats::share_of_subsets(n, k, seed, &mut is_right_on)
                    };
            }
        }
    }

    /// `unstarted` problems were asked for and have no row.
    pub fn finish(self, unstarted: u64) -> Figures {
        let measured = self.measured;
        // Rounded, so that sums of floats do not show as 0.9299999999999999.
        let tidy = |share: f64| (share * 1e9).round() / 1e9;
        let share = |count: u64| (measured > 0).then(|| tidy(count as f64 / measured as f64));
        let mean = |curve: Curve| {
            curve.into_iter().map(|(k, sum)| (k, tidy(sum / measured as f64))).collect()
        };
        let accuracy = |sums: Sums| Performance {
            accuracy: share(sums.right),
            gap: share(self.covered - sums.right),
            interval: (measured > 0).then(|| stats::interval(sums.right, measured).map(tidy)),
            abstained: sums.abstained,
            curve: mean(sums.curve),
        };
        Figures {
            incomplete: self.incomplete + unstarted,
            unchecked: self.unchecked,
            measured,
            coverage: share(self.covered),
            oracle: mean(self.oracle),
            selectors: self
                .selectors
                .into_iter()
                .map(|(selector, sums)| (selector.name(), accuracy(sums)))
                .collect(),
        }
    }
}
