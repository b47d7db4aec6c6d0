//! Numbers that are read from a model, besides its text or in place of it.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What `Output::measure` holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Readout {
    #[default]
    Nothing,
    /// The mean log-probability of the tokens that it writes.
    Logprob,
    /// The same for the conversation's last turn, which is the assistant's.
    Echo,
    /// log P(yes) - log P(no), for the first word that it writes.
    YesNo,
    /// A reward model's score for the conversation's last turn.
    Reward(Route),
}

/// Where a server keeps its reward model.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Route {
    #[default]
    Classify,
    Pooling,
    Rerank,
}

/// How many of the likeliest tokens [`yes_over_no`] is given, which is the most that APIs list.
pub const LISTED: usize = 20;

/// From the likeliest tokens with their log-probabilities, in any spelling of the two words. A word
/// that is not listed is at most as likely as the last that is. With neither, there is no answer.
pub fn yes_over_no(tokens: &[(&str, f64)]) -> Option<f64> {
    let total = |word: &str| {
        let is_word = |token: &str| {
            token.trim_matches(|c: char| !c.is_ascii_alphanumeric()).eq_ignore_ascii_case(word)
        };
        let spellings = tokens.iter().filter(|(token, _)| is_word(token));
        spellings
            .map(|&(_, logprob)| logprob)
            .reduce(|a, b| a.max(b) + (-(a - b).abs()).exp().ln_1p())
    };
    let bound = tokens.iter().map(|&(_, logprob)| logprob).reduce(f64::min);
    let bound = bound.filter(|_| tokens.len() > 1);
    match (total("yes"), total("no")) {
        (None, None) => None,
        (yes, no) => Some(yes.or(bound)? - no.or(bound)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_add_up_and_a_missing_word_is_bounded() {
        let margin = |tokens: &[(&'static str, f64)]| {
            let tokens: Vec<_> = tokens.iter().map(|&(token, p)| (token, p.ln())).collect();
            yes_over_no(&tokens).map(|margin| (margin.exp() * 100.0).round() / 100.0)
        };
        assert_eq!(margin(&[("Yes", 0.5), (" yes", 0.1), ("No", 0.2), ("Not", 0.1)]), Some(3.0));
        assert_eq!(margin(&[("Yes", 0.9), ("The", 0.01)]), Some(90.0));
        assert_eq!(margin(&[("The", 0.9), ("Yesterday", 0.1)]), None);
        assert_eq!(margin(&[("Yes", 0.9)]), None);
    }
}
