//! The math verifier: a candidate passes if its extracted answer equals the gold answer.

use std::collections::HashMap;

use super::Finding;
use crate::answer::math::Comparison;
use crate::pool::{Problem, Verdict};

pub fn check<'a>(
    problem: &Problem,
    answers: impl Iterator<Item = Option<&'a str>>,
) -> Vec<Finding> {
    let context = crate::answer::context(&problem.question);
    let gold = context.read_gold(problem.evidence.answer.as_deref().unwrap_or_default());
    // The candidates of a pool repeat each other's answers.
    let mut seen = HashMap::new();
    let check = |answer: Option<&'a str>| {
        let Some(answer) = answer else {
            return Finding::new(Verdict::Fail, "no final answer was found");
        };
        match *seen.entry(answer).or_insert_with(|| context.read(answer).compare_to_gold(&gold)) {
            Comparison::Equal => Finding::new(Verdict::Pass, "equals the gold answer"),
            Comparison::Different => Finding::new(Verdict::Fail, "differs from the gold answer"),
            Comparison::Undecided(reason) => Finding::new(Verdict::Undecided, reason),
        }
    };
    answers.map(check).collect()
}
