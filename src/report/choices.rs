//! What can be said of scores and selectors without an answer key.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::pick::Pick;
use crate::pool::Pool;
use crate::select::Selector;

#[derive(Default, Serialize)]
pub struct Choices {
    pub scores: BTreeMap<String, Scored>,
    /// Over the live rows of every pool, checked or not.
    pub choices: BTreeMap<String, Choosing>,
}

#[derive(Default, Serialize)]
pub struct Scored {
    pub scored: u64,
    pub failed: u64,
}

#[derive(Default, Serialize)]
pub struct Choosing {
    pub chosen: u64,
    pub abstained: u64,
    /// A request failed.
    pub errors: u64,
    /// The pools that it has not seen as they are now.
    pub pending: u64,
    /// For `pairwise`: the comparisons that went by order, had no answer, or closed a cycle.
    pub flips: u64,
    pub unusable: u64,
    pub cycles: u64,
}

impl Choices {
    pub fn add(&mut self, pool: &Pool, selectors: &BTreeSet<Selector>) {
        for score in pool.candidates.iter().flat_map(|row| &row.scores) {
            let sums = self.scores.entry(score.name.clone()).or_default();
            *if score.value.is_some() { &mut sums.scored } else { &mut sums.failed } += 1;
        }
        let live = pool.live();
        for selector in selectors {
            let name = selector.to_string();
            let selection = pool.facts.selectors.get(&name);
            let sums = self.choices.entry(name).or_default();
            *match Pick::of(selector, pool, &live) {
                Some(Pick::Chose(_)) => &mut sums.chosen,
                Some(Pick::Abstained) => &mut sums.abstained,
                Some(Pick::Failed) => &mut sums.errors,
                None => &mut sums.pending,
            } += 1;
            let count = |name| selection.map_or(0, |it| it.count(name));
            sums.flips += count("flips");
            sums.unusable += count("unusable");
            sums.cycles += count("cycles");
        }
    }
}
