//! What early stopping saved.

use serde::Serialize;

use crate::pool::{Pool, Spend, Stop};
use crate::stats;

#[derive(Serialize)]
pub struct Savings {
    pub rule: Stop,
    pub mean_samples: f64,
    pub saved_samples: u64,
    /// Each at the mean cost of its problem's other samples. Null unless those are known.
    pub saved_usd: Option<f64>,
}

#[derive(Default)]
pub struct Tally {
    pub rule: Option<Stop>,
    pools: u64,
    samples: u64,
    saved: u64,
    saved_usd: f64,
    is_unpriced: bool,
}

impl Tally {
    pub fn add(&mut self, pool: &Pool) {
        let samples = pool.originals();
        (self.pools, self.samples) = (self.pools + 1, self.samples + samples.len() as u64);
        let Some(rule) = pool.facts.stopped else { return };
        self.rule = self.rule.filter(|&known| known == Stop::Verified).or(Some(rule));
        let saved = u64::from(pool.facts.n.unwrap_or(0)).saturating_sub(samples.len() as u64);
        let spent: Spend = samples.iter().filter_map(|row| row.spend()).sum();
        self.saved += saved;
        self.saved_usd += spent
            .cost_usd
            .map_or(0.0, |cost| f64::from(cost) * saved as f64 / samples.len() as f64);
        self.is_unpriced |= spent.cost_usd.is_none();
    }

    pub fn finish(self) -> Option<Savings> {
        Some(Savings {
            rule: self.rule?,
            mean_samples: stats::share(self.samples, self.pools)?,
            saved_samples: self.saved,
            saved_usd: (!self.is_unpriced).then(|| stats::tidy(self.saved_usd)),
        })
    }
}
