//! What the completing model is asked, and telling when it only says that back.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Attempt, tag};
use crate::answer::{math, residue};
use crate::pool::{Brief, Message, Motif, Quality};
use crate::prompts;

const MOST_ATTEMPTS: usize = 3;
const LONGEST_ATTEMPT: usize = 2_000;
/// An echo shares this much of its runs of four words with the prompt.
const ECHOED_SHARE: f64 = 0.9;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Variant {
    /// Ask for one short solution
    #[default]
    Default,
    /// Ask to finish the most promising attempt
    #[value(alias = "finish-best")]
    FinishBest,
    /// Ask to follow the problem's motif
    #[value(alias = "motif-guided")]
    MotifGuided,
    /// The control: send the pool's own prompt again, with no attempts
    Resample,
}

/// Partial solutions are shown first, since they have the most to build on.
pub fn question(brief: &Brief, attempts: &[Attempt], variant: Variant) -> Vec<Message> {
    let motif = tag::motif(brief.question.text().unwrap_or_default()).label;
    let mut texts = HashSet::new();
    let is_new =
        |it: &&Attempt| !it.text.trim().is_empty() && texts.insert(it.text.trim().to_owned());
    let mut tagged: Vec<_> = attempts.iter().filter(is_new).map(|it| (it, tag::tags(it))).collect();
    let present: BTreeSet<_> = tagged.iter().map(|(_, tags)| tags.motif.label).collect();
    tagged.sort_by_key(|(attempt, tags)| {
        let order = [Quality::PartialSolution, Quality::Fragment, Quality::CompleteAttempt];
        (
            order.iter().position(|&it| it == tags.quality.label),
            tags.motif.label != motif,
            Reverse(attempt.text.len()),
        )
    });
    let shown = tagged.iter().take(MOST_ATTEMPTS).map(|(attempt, tags)| {
        let text = prompts::shortened_to(attempt.text.trim(), LONGEST_ATTEMPT);
        json!({"quality": tags.quality.label, "motif": tags.motif.label, "attempt": text})
    });
    let variables = json!({
        "problem": brief.instruction(),
        "has_choices": !brief.question.choices.is_empty(),
        "motif": in_words(motif),
        "present": present.into_iter().map(in_words).collect::<Vec<_>>(),
        "attempts": shown.collect::<Vec<_>>(),
        "variant": variant,
    });
    prompts::question(prompts::COMPLETE, &variables)
}

fn in_words(motif: Motif) -> &'static str {
    match motif {
        Motif::EquationSetup => "setting up an equation",
        Motif::RatioOrProportion => "ratio or proportion",
        Motif::TemporalOrAgeShift => "shifting a time or an age",
        Motif::ReverseReasoning => "reasoning backwards",
        Motif::UnitConversion => "converting units",
        Motif::CountAggregation => "counting up a total",
        Motif::ArithmeticFinish => "plain arithmetic",
        Motif::OtherOrUnclear => "general reasoning",
    }
}

/// A solution that comes to the same words as a complete attempt is no echo: it is a vote.
pub fn is_echo(reply: &str, prompt: &[Message]) -> bool {
    let words = |text: &str| -> Vec<String> {
        let text = text.replace("\\n", " ").to_lowercase();
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty())
            .map(Into::into)
            .collect()
    };
    let (said, asked) =
        (words(reply), prompt.iter().flat_map(|turn| words(&turn.content)).collect::<Vec<_>>());
    let known: HashSet<_> = asked.windows(4).collect();
    let shared = said.windows(4).filter(|run| known.contains(run)).count();
    let is_copied = shared > 0 && shared as f64 >= ECHOED_SHARE * said.windows(4).len() as f64;
    is_copied
        && (!math::marks_answer(reply)
            || residue::leaks_instructions(reply)
            || residue::has_scaffolding(reply))
}
