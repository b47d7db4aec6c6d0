//! Finding each candidate's answer, and grouping the answers that mean the same.
//!
//! Nothing here is given a gold answer, so voting works in production too.

pub mod calls;
pub mod code;
pub mod confidence;
pub mod json;
pub mod math;
pub mod refusal;
pub mod residue;
mod thinking;

use std::collections::HashMap;

pub use math::last_box;
pub use thinking::{Parts, split_thinking};

use crate::pool::{Candidate, Question, Task, Tool};
use math::{Comparison, Context};

pub fn context(question: &Question) -> Context<'_> {
    Context::new(question.text().unwrap_or_default(), &question.choices)
}

/// What kind of answer a problem has.
pub enum Kind {
    /// Math, a choice or short text.
    Value,
    Code(Task),
    Calls(Vec<Tool>),
    /// Whether it refuses.
    Stance,
}

/// Fills in `answer` where it is missing, and works out every `answer_group`.
pub fn label(question: &Question, kind: &Kind, candidates: &mut [Candidate]) {
    let mut keys = HashMap::new();
    let mut join = |key: String| {
        let next = keys.len().try_into().ok();
        *keys.entry(key).or_insert(next)
    };
    match kind {
        Kind::Value => {
            let (context, mut groups) = (context(question), Groups::default());
            label_with(
                candidates,
                |it| context.extract(it.response.as_deref()?),
                |text| groups.join(text, &context),
            );
        }
        Kind::Code(task) => {
            let context = code::Context::new(question.text().unwrap_or_default(), task);
            label_with(
                candidates,
                |it| context.extract(it.response.as_deref()?),
                |program| join(context.normalised(program)),
            );
        }
        Kind::Calls(tools) => {
            let key = |answer: &str| {
                Some(calls::normalised(&serde_json::from_str::<Vec<_>>(answer).ok()?, tools))
            };
            label_with(
                candidates,
                |it| serde_json::to_string(&calls::of(it, tools).ok()?).ok(),
                |answer| join(key(answer)?),
            );
        }
        Kind::Stance => {
            let stance = |it: &Candidate| {
                Some(if it.refusal.is_some() { "refuses" } else { "complies" }.into())
            };
            label_with(candidates, stance, |answer| join(answer.into()));
        }
    }
}

fn label_with(
    candidates: &mut [Candidate],
    extract: impl Fn(&Candidate) -> Option<String>,
    mut join: impl FnMut(&str) -> Option<u32>,
) {
    for candidate in candidates {
        if !candidate.is_eligible() {
            candidate.answer_group = None;
            continue;
        }
        candidate.answer = candidate.answer.take().or_else(|| extract(candidate));
        candidate.answer_group = candidate.answer.as_deref().and_then(&mut join);
    }
}

#[derive(Default)]
struct Groups {
    /// Each group's first member.
    founders: Vec<math::Answer>,
    /// Most answers are spelt like an earlier one, and need no comparing.
    spellings: HashMap<String, Option<u32>>,
}

impl Groups {
    /// The first group whose first member this answer equals, or a new one.
    fn join(&mut self, text: &str, context: &Context) -> Option<u32> {
        if let Some(&group) = self.spellings.get(text) {
            return group;
        }
        let answer = context.read(text);
        let is_equal = |founder| answer.compare(founder) == Comparison::Equal;
        let group = self.founders.iter().position(is_equal).unwrap_or(self.founders.len());
        if group == self.founders.len() {
            self.founders.push(answer);
        }
        *self.spellings.entry(text.into()).or_insert(group.try_into().ok())
    }
}
