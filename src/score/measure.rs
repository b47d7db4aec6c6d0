//! Scores that are a number read from a model: `reward`, `yes_no` and `logprob`.

use std::sync::Arc;

use serde_json::json;

use super::Mark;
use crate::model::{Caller, Purchases, Readout};
use crate::pool::{Brief, Draft, Message, Role};
use crate::prompts;

pub async fn mark(
    caller: &Caller,
    stage: &str,
    brief: &Brief,
    draft: &Draft,
    purchases: &Purchases,
) -> Option<Mark> {
    let answered = |prompt: Vec<Message>| {
        [prompt, vec![Message::new(Role::Assistant, &draft.response)]].concat()
    };
    let (messages, lack) = match caller.settings().sampling.readout {
        Readout::YesNo => {
            (yes_no_question(brief, draft), "no log-probability came for `yes` or `no`")
        }
        Readout::Reward(_) => (answered(brief.conversation()), "the reply holds no single score"),
        _ => (
            answered(draft.prompt.clone()),
            "the server gives log-probabilities only while it samples",
        ),
    };
    match caller.ask((stage, draft.idx, 0), messages, &Arc::default(), purchases).await {
        Ok(reply) => Some(Mark::new(reply.output.measure.ok_or(lack))),
        Err(lost) => Mark::of_lost(&lost),
    }
}

pub fn yes_no_question(brief: &Brief, draft: &Draft) -> Vec<Message> {
    let [problem, solution] =
        [&brief.instruction(), &draft.response].map(|text| prompts::shortened(text));
    prompts::question(prompts::YES_NO, &json!({"problem": problem, "solution": solution}))
}
