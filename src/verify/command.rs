//! The user's own checker: a command that reads one candidate as JSON, and prints a verdict.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Finding;
use crate::error::Diagnostic;
use crate::hook::Hook;
use crate::pool::{Candidate, Problem, Verdict};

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
    let finding = hook.ask(input, "verdict", read).await?;
    Ok(finding.unwrap_or_else(|cause| Finding::new(Verdict::Undecided, cause)))
}

fn read(text: &str) -> Option<Finding> {
    let bare = || Reply { verdict: text.trim().trim_matches('"').into(), detail: None };
    let Reply { verdict, detail } = serde_json::from_str(text).unwrap_or_else(|_| bare());
    let verdict =
        match verdict.as_str().map_or_else(|| verdict.to_string(), str::to_lowercase).as_str() {
            "true" => Verdict::Pass,
            "false" => Verdict::Fail,
            word => word.parse().ok()?,
        };
    Some(Finding { verdict, detail, tests: None })
}
