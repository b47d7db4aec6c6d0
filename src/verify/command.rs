//! The user's own checker: a command that reads one candidate as JSON, and prints a verdict.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Finding;
use crate::error::Diagnostic;
use crate::hook::Hook;
use crate::pool::{Candidate, Problem, Verdict};
use crate::words::excerpt;

#[derive(Deserialize)]
struct Reply {
    verdict: Value,
    detail: Option<String>,
}

pub async fn check(
    hook: &Hook,
    problem: &Problem,
    candidate: &Candidate,
) -> Result<Finding, Diagnostic> {
    let Candidate { response, answer, messages, .. } = candidate;
    let input =
        json!({"problem": problem, "response": response, "answer": answer, "messages": messages});
    ask(hook, &input).await
}

pub async fn ask(hook: &Hook, input: &Value) -> Result<Finding, Diagnostic> {
    let printed = hook.ask(input).await?;
    Ok(printed.and_then(|printed| read(&printed)).unwrap_or_else(|cause| {
        hook.warn_once(&cause);
        Finding::new(Verdict::Undecided, format!("the command {cause}"))
    }))
}

/// All of the output, or else its last line, so that a checker may log before it answers.
fn read(printed: &str) -> Result<Finding, String> {
    let finding = |text: &str| {
        let bare = || Reply { verdict: text.trim().trim_matches('"').into(), detail: None };
        let Reply { verdict, detail } = serde_json::from_str(text).unwrap_or_else(|_| bare());
        let verdict = match verdict
            .as_str()
            .map_or_else(|| verdict.to_string(), str::to_lowercase)
            .as_str()
        {
            "true" => Verdict::Pass,
            "false" => Verdict::Fail,
            word => word.parse().ok()?,
        };
        Some(Finding { verdict, detail, tests: None })
    };
    let last = printed.trim().lines().next_back().unwrap_or_default();
    finding(printed)
        .or_else(|| finding(last))
        .ok_or_else(|| format!("printed `{}`, which is no verdict", excerpt(last, 100)))
}
