//! Oracle and selector accuracy, summed one pool at a time.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::pick::{self, Pick};
use crate::pool::{Candidate, Pool, Status, Stop};
use crate::select::Selector;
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
    pub selectors: BTreeMap<String, Performance>,
}

#[derive(Serialize)]
pub struct Performance {
    /// Fewer than the run's, if it has not seen every pool as it is.
    pub measured: u64,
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
    measured: u64,
    covered: u64,
    right: u64,
    abstained: u64,
    curve: Curve,
}

impl Tally {
    pub fn new(selectors: &BTreeSet<Selector>, last_k: Option<usize>) -> Self {
        let selectors =
            selectors.iter().map(|selector| (selector.clone(), Sums::default())).collect();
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
            self.measure(pool, rows);
        }
    }

    fn measure(&mut self, pool: &Pool, rows: &[&Candidate]) {
        let (n, passing) = (rows.len(), rows.iter().filter(|row| row.succeeds()).count());
        self.measured += 1;
        self.covered += u64::from(passing > 0);
        self.smallest = Some(self.smallest.map_or(n, |smallest| smallest.min(n)));
        let last = (*self.last_k.get_or_insert(n)).min(n);
        let ks: Vec<_> = std::iter::successors(Some(1), |k| Some(k * 2))
            .take_while(|&k| k < last)
            .chain([last])
            .collect();
        for &k in &ks {
            *self.oracle.entry(k).or_default() += stats::oracle_at(n, passing, k);
        }
        for (selector, sums) in &mut self.selectors {
            let Some(pick) = Pick::of(selector, pool, rows) else { continue };
            sums.measured += 1;
            sums.covered += u64::from(passing > 0);
            sums.right += u64::from(pick.succeeds());
            sums.abstained += u64::from(pick.row().is_none());
            let chances = selector.is_rule().then(|| pick::curve(selector, rows, &ks, pool.idx));
            for (&k, chance) in ks.iter().zip(chances.unwrap_or_default()) {
                *sums.curve.entry(k).or_default() += chance;
            }
        }
    }

    /// `unstarted` problems were asked for and have no row.
    pub fn finish(self, unstarted: u64, stop: Option<Stop>) -> Figures {
        // Early stopping leaves the easy problems with small pools, so no curve is fair.
        let mean = |curve: Curve, measured| {
            let sums = curve.into_iter().filter(|_| stop.is_none());
            sums.filter_map(|(k, sum)| Some((k, stats::mean(sum, measured)?))).collect()
        };
        let performance = |(selector, sums): (Selector, Sums)| {
            let Sums { measured, covered, right, abstained, curve } = sums;
            let gap = covered.checked_sub(right).filter(|_| selector != Selector::Synthesize);
            let performance = Performance {
                measured,
                accuracy: stats::share(right, measured),
                gap: gap.and_then(|gap| stats::share(gap, measured)),
                interval: stats::interval(right, measured),
                abstained,
                curve: mean(curve, measured),
            };
            (selector.to_string(), performance)
        };
        // A pool that ends with its first pass flatters whatever looks past candidate 0.
        let is_fair = |(it, _): &(Selector, _)| {
            stop != Some(Stop::Verified) || matches!(it, Selector::First | Selector::Verified)
        };
        Figures {
            incomplete: self.incomplete + unstarted,
            unchecked: self.unchecked,
            measured: self.measured,
            coverage: stats::share(self.covered, self.measured),
            oracle: mean(self.oracle, self.measured),
            selectors: self.selectors.into_iter().filter(is_fair).map(performance).collect(),
        }
    }
}
