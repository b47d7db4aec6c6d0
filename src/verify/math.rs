//! The math verifier: a candidate passes if its extracted answer equals the gold answer.

use std::collections::HashMap;

use crate::answer::math::{Answer, Comparison, Context};
use crate::pool::{Question, Verdict};

pub struct Checker<'a> {
    context: Context<'a>,
    gold: Answer,
    /// The candidates of a pool repeat each other's answers.
    seen: HashMap<String, Comparison>,
}

impl<'a> Checker<'a> {
    pub fn new(question: &'a Question, gold: &str) -> Self {
        let context = crate::answer::context(question);
        Self { gold: context.read_gold(gold), context, seen: HashMap::new() }
    }

    /// The verdict, and why.
    pub fn check(&mut self, answer: Option<&str>) -> (Verdict, &'static str) {
        let Some(answer) = answer else { return (Verdict::Fail, "no final answer was found") };
        let compare = || self.context.read(answer).compare_to_gold(&self.gold);
        match *self.seen.entry(answer.into()).or_insert_with(compare) {
            Comparison::Equal => (Verdict::Pass, "equals the gold answer"),
            Comparison::Different => (Verdict::Fail, "differs from the gold answer"),
            Comparison::Undecided(reason) => (Verdict::Undecided, reason),
        }
    }
}
