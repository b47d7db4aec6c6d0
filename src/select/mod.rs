//! Choosing one candidate of a pool.
//!
//! A rule is given [`Ballot`]s, and a model is shown a `Brief` and `Draft`s. None of them holds what
//! only an answer key could tell. The one exception is `verified`, which says so in its name.

mod consult;
mod hearing;
mod pairwise;
mod rules;
mod selector;
mod synthesize;
mod usc;

use std::collections::BTreeSet;

pub use consult::{Consultant, are_comparable};
pub use rules::{ranking, tally};
pub use selector::Selector;

use crate::pool::{Candidate, Pool, Selection};

/// Applies the rules among these selectors to the live candidates, and with them any that ran on
/// the pool before, since their choices may be out of date. Then marks every chosen row.
pub fn settle(selectors: &[Selector], pool: &mut Pool) {
    let earlier = pool.facts.selectors.keys().filter_map(|name| name.parse().ok());
    let rules: BTreeSet<Selector> =
        earlier.chain(selectors.iter().cloned()).filter(Selector::is_rule).collect();
    let live = pool.live();
    let apply = |rule: Selector| (rule.to_string(), rule.apply(&live));
    for (name, selection) in rules.into_iter().map(apply).collect::<Vec<_>>() {
        pool.facts.selectors.insert(name, selection);
    }
    for candidate in &mut pool.candidates {
        let chose =
            |(_, it): &(_, &Selection)| it.choice == Some(candidate.idx) && !candidate.superseded;
        candidate.selected_by =
            pool.facts.selectors.iter().filter(chose).map(|(name, _)| name.clone()).collect();
    }
}

impl Selector {
    /// The last of these names that is not the baseline.
    pub fn latest<'a>(names: impl DoubleEndedIterator<Item = &'a str>) -> Self {
        names
            .filter_map(|name| name.parse().ok())
            .rfind(|it| *it != Self::First)
            .unwrap_or(Self::First)
    }

    /// For a rule.
    pub fn apply(&self, rows: &[&Candidate]) -> Selection {
        let choice = self.choose(&self.ballots(rows), |at| rows[at].succeeds());
        Selection::new(choice.map(|at| rows[at].idx), rows.iter().map(|row| row.idx).collect())
    }

    /// Whether each of these rows that needs its score has been scored, well or not.
    pub fn has_scores(&self, rows: &[&Candidate]) -> bool {
        self.score().is_none_or(|name| {
            rows.iter().all(|row| !row.is_eligible() || row.score(name).is_some())
        })
    }
}
