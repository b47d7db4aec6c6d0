//! The selectors, by name.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::words::literals;

/// The text in a variant is the name of a score.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    /// Candidate 0: the one-shot baseline.
    First,
    /// The first member of the largest group of equivalent answers.
    Majority,
    Best(String),
    /// The best member of the group with the highest total.
    Weighted(String),
    /// A model names the candidate that is most consistent with the rest.
    Usc,
    /// `Usc` among the three with the highest scores.
    Hybrid(String),
    /// `Majority` where the answers can be compared, and otherwise `Usc`.
    Auto,
    /// A model compares them two at a time.
    Pairwise,
    /// A model writes a new answer from them.
    Synthesize,
    /// The first candidate that passes.
    Verified,
}

impl Selector {
    pub const DEFAULT: [Self; 2] = [Self::First, Self::Majority];

    pub fn score(&self) -> Option<&str> {
        match self {
            Self::Best(score) | Self::Weighted(score) | Self::Hybrid(score) => Some(score),
            _ => None,
        }
    }

    /// Whether it is a function of what is stored, and so can be applied to any subset of a pool.
    pub fn is_rule(&self) -> bool {
        matches!(
            self,
            Self::First | Self::Majority | Self::Best(_) | Self::Weighted(_) | Self::Verified
        )
    }

    /// What its calls are journaled and costed under.
    pub fn stage(&self) -> String {
        format!("select:{self}")
    }

    /// Whether it is neither the baseline nor the bound that the others are measured against.
    pub fn is_contender(&self) -> bool {
        !matches!(self, Self::First | Self::Verified)
    }

    /// The one whose choice is the answer, where only one can be given: the last that is listed.
    pub fn deciding(selectors: &[Self]) -> Self {
        selectors.last().cloned().unwrap_or(Self::Auto)
    }

    fn all(score: &str) -> [Self; 10] {
        let [best, weighted, hybrid] =
            [Self::Best, Self::Weighted, Self::Hybrid].map(|it| it(score.into()));
        [
            Self::First,
            Self::Majority,
            best,
            weighted,
            Self::Usc,
            hybrid,
            Self::Auto,
            Self::Pairwise,
            Self::Synthesize,
            Self::Verified,
        ]
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::First => "first",
            Self::Majority => "majority",
            Self::Best(_) => "best:",
            Self::Weighted(_) => "weighted:",
            Self::Usc => "usc",
            Self::Hybrid(_) => "hybrid:",
            Self::Auto => "auto",
            Self::Pairwise => "pairwise",
            Self::Synthesize => "synthesize",
            Self::Verified => "verified",
        })?;
        f.write_str(self.score().unwrap_or_default())
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (kind, score) = name.split_once(':').unwrap_or((name, ""));
        let (kind, score) = (kind.trim(), score.trim());
        let wanted = if score.is_empty() { kind.into() } else { format!("{kind}:{score}") };
        let found = Self::all(score)
            .into_iter()
            .find(|it| it.score() != Some("") && it.to_string() == wanted);
        found.ok_or_else(|| {
            format!("unknown selector `{name}`; the selectors are {}", literals(Self::all("SCORE")))
        })
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
