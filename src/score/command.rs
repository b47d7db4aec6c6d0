//! The user's own scorer: a command that reads one candidate as JSON, and prints a number.

use serde_json::{Value, json};

use super::Mark;
use crate::error::Diagnostic;
use crate::hook::Hook;
use crate::pool::{Brief, Draft};

pub async fn mark(hook: &Hook, brief: &Brief, draft: &Draft) -> Result<Mark, Diagnostic> {
    let input = json!({"problem": brief, "response": draft.response, "answer": draft.answer});
    Ok(match hook.ask(&input, "number", read).await? {
        Ok(score) => Mark::new(Ok::<_, String>(score)),
        Err(cause) => Mark::unanswered(&cause),
    })
}

fn read(text: &str) -> Option<f64> {
    let named = || text.parse::<Value>().ok()?["score"].as_f64();
    text.trim().parse().ok().or_else(named).filter(|score| score.is_finite())
}
