//! The user's own scorer: a command that reads one candidate as JSON, and prints a number.

use serde_json::{Value, json};

use super::Mark;
use crate::error::Diagnostic;
use crate::hook::Hook;
use crate::pool::{Brief, Draft};
use crate::words::excerpt;

pub async fn mark(hook: &Hook, brief: &Brief, draft: &Draft) -> Result<Mark, Diagnostic> {
    let input = json!({"problem": brief, "response": draft.response, "answer": draft.answer});
    let score = hook.ask(&input).await?.and_then(|printed| read(&printed));
    if let Err(cause) = &score {
        hook.warn_once(cause);
        return Ok(Mark::unanswered(&format!("the command {cause}")));
    }
    Ok(Mark::new(score))
}

/// All of the output, or else its last line, so that a scorer may log before it answers.
fn read(printed: &str) -> Result<f64, String> {
    let number = |text: &str| {
        let named = || text.parse::<Value>().ok()?["score"].as_f64();
        text.trim().parse().ok().or_else(named).filter(|score| score.is_finite())
    };
    let last = printed.trim().lines().next_back().unwrap_or_default();
    number(printed)
        .or_else(|| number(last))
        .ok_or_else(|| format!("printed `{}`, which is no number", excerpt(last, 100)))
}
