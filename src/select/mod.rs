//! Choosing one candidate of a pool.
//!
//! A selector is given [`Ballot`]s, which hold only what is known without an answer key. The one
//! exception is `verified`, which says so in its name.

mod majority;

use std::str::FromStr;

use serde::Serialize;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::pool::{Candidate, Origin, Outcome, Pool, Selection};
use crate::words::literals;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, EnumIter, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Selector {
    /// Candidate 0: the one-shot baseline.
    First,
    /// The first member of the largest group of equivalent answers.
    Majority,
    /// The first candidate that passes.
    Verified,
}

/// A candidate as a selector sees it.
#[derive(Clone, Copy, Debug)]
pub struct Ballot {
    pub eligible: bool,
    /// `None` is no vote.
    pub group: Option<u32>,
}

impl Ballot {
    pub fn of(candidate: &Candidate) -> Self {
        let votes = candidate.is_eligible() && candidate.origin != Origin::Synthesis;
        Self { eligible: candidate.is_eligible(), group: candidate.answer_group.filter(|_| votes) }
    }
}

impl Selector {
    pub const DEFAULT: [Self; 2] = [Self::First, Self::Majority];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The position of the chosen ballot, or `None` to abstain.
    pub fn choose(self, ballots: &[Ballot], succeeds: impl Fn(usize) -> bool) -> Option<usize> {
        match self {
            Self::First => ballots.first()?.eligible.then_some(0),
            Self::Majority => majority::choose(ballots),
            Self::Verified => (0..ballots.len()).find(|&position| succeeds(position)),
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::iter().find(|selector| selector.name() == name.trim()).ok_or_else(|| {
            format!(
                "unknown selector `{name}`; the selectors are {}",
                literals(Self::iter().map(Self::name))
            )
        })
    }
}

/// Runs these selectors on the live candidates, and with them any that ran on the pool before,
/// since their choices may be out of date.
pub fn run(selectors: &[Selector], pool: &mut Pool) {
    let earlier = pool.facts.selectors.keys().filter_map(|name| name.parse().ok());
    let selectors: std::collections::BTreeSet<Selector> =
        earlier.chain(selectors.iter().copied()).collect();
    let live = pool.live();
    let ballots: Vec<_> = live.iter().copied().map(Ballot::of).collect();
    let select = |selector: Selector| {
        let choice =
            selector.choose(&ballots, |position| live[position].succeeds()).map(|at| live[at].idx);
        let outcome = if choice.is_some() { Outcome::Chosen } else { Outcome::Abstained };
        let candidates = live.iter().map(|candidate| candidate.idx).collect();
        (selector.name().to_owned(), Selection { outcome, choice, cost_usd: None, candidates })
    };
    let selections: Vec<_> = selectors.into_iter().map(select).collect();
    for (name, selection) in selections {
        for candidate in &mut pool.candidates {
            candidate.selected_by.retain(|other| *other != name);
            if selection.choice == Some(candidate.idx) {
                candidate.selected_by.push(name.clone());
            }
        }
        pool.facts.selectors.insert(name, selection);
    }
}
