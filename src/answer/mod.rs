//! Finding each candidate's answer, and grouping the answers that mean the same.
//!
//! Nothing here is given a gold answer, so voting works in production too.

pub mod code;
pub mod math;
mod thinking;

use std::collections::HashMap;

pub use math::last_box;
pub use thinking::{Parts, split_thinking};

use crate::pool::{Candidate, Question, Task};
use math::{Comparison, Context};

pub fn context(question: &Question) -> Context<'_> {
    Context::new(question.text().unwrap_or_default(), &question.choices)
}

/// Fills in `answer` where it is missing, and works out every `answer_group`.
pub fn label(question: &Question, task: Option<&Task>, candidates: &mut [Candidate]) {
    if let Some(task) = task {
        let context = code::Context::new(question.text().unwrap_or_default(), task);
        let mut groups = HashMap::new();
        let join = |program: &str| {
            let next = groups.len().try_into().ok();
            *groups.entry(context.normalised(program)).or_insert(next)
        };
        label_with(candidates, |reply| context.extract(reply), join);
    } else {
        let (context, mut groups) = (context(question), Groups::default());
        label_with(candidates, |reply| context.extract(reply), |text| groups.join(text, &context));
    }
}

fn label_with(
    candidates: &mut [Candidate],
    extract: impl Fn(&str) -> Option<String>,
    mut join: impl FnMut(&str) -> Option<u32>,
) {
    for candidate in candidates.iter_mut().filter(|candidate| candidate.is_eligible()) {
        if candidate.answer.is_none() {
            candidate.answer = candidate.response.as_deref().and_then(&extract);
        }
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
