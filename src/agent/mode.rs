//! The five ways to choose a rollout, each as selectors over its scores.

use serde::Serialize;

use super::claim::Claim;
use crate::pool::{Pool, Score};
use crate::select::Selector;

/// Its score; that times its confidence; and its score if it says `PASS`.
pub const SCORES: [&str; 3] = ["result", "sure_result", "passing_result"];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The highest score
    Critic,
    /// The highest score times stated confidence
    Confidence,
    /// A model names the one that is most consistent with the rest
    Usc,
    /// `usc` among the top three that say `PASS`
    Hybrid,
    /// A model writes one answer from them all
    Synthesize,
}

impl Mode {
    pub fn scores(self, claim: &Claim) -> Vec<Score> {
        let passes = claim.status.as_deref() == Some("PASS");
        let values = [Some(claim.score), Some(claim.sure_score()), passes.then_some(claim.score)];
        let is_used = [true, self == Self::Confidence, self == Self::Hybrid];
        let used = SCORES.into_iter().zip(values).zip(is_used).filter(|(_, is_used)| *is_used);
        used.map(|((name, value), _)| Score { name: name.into(), value }).collect()
    }

    /// The last decides, and if it abstains, the one before.
    pub fn selectors(self, pool: &Pool) -> Vec<Selector> {
        let [result, sure, passing] = SCORES.map(String::from);
        let finalists = pool.candidates.iter().filter(|row| {
            row.is_eligible() && row.score(&passing).is_some_and(|it| it.value.is_some())
        });
        let own = match self {
            Self::Confidence => Some(Selector::Best(sure)),
            Self::Usc => Some(Selector::Usc),
            Self::Hybrid if finalists.count() >= 2 => Some(Selector::Hybrid(passing)),
            Self::Synthesize => Some(Selector::Synthesize),
            Self::Critic | Self::Hybrid => None,
        };
        [Selector::First, Selector::Best(result)].into_iter().chain(own).collect()
    }
}
