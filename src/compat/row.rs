//! One row of a Python results file. Its types were inferred, so each may be any other.

use serde_json::{Map, Value, json};

use crate::error::Diagnostic;
use crate::pool::{
    Candidate, Check, Imported, Json, Message, Origin, Pool, Problem, Refusal, Role, Status,
    Verdict,
};
use crate::{dataset, sample};

type Row = Map<String, Value>;

fn text(row: &Row, name: &str) -> Option<String> {
    match row.get(name)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

fn flag(row: &Row, name: &str) -> Option<bool> {
    Some(matches!(text(row, name)?.to_lowercase().as_str(), "true" | "1" | "1.0"))
}

/// A column of JSON text.
fn nested(row: &Row, name: &str) -> Result<Value, Diagnostic> {
    let parsed = text(row, name).map(|json| dataset::python_json(&json)).transpose();
    parsed
        .map(Option::unwrap_or_default)
        .map_err(|error| Diagnostic::bad_input(format!("`{name}` is not JSON: {error}")))
}

/// Harmony's content may be a list of parts.
fn content(message: &Value) -> String {
    let part =
        |part: &Value| part.as_str().or(part["text"].as_str()).unwrap_or_default().to_owned();
    message["content"]
        .as_array()
        .map_or_else(|| part(&message["content"]), |parts| parts.iter().map(part).collect())
}

pub fn problem(row: &Row) -> Result<Problem, Diagnostic> {
    let (input, metadata) = (nested(row, "input_messages")?, nested(row, "source_metadata")?);
    // The other turns are its persona and its instructions.
    let prompt = input
        .as_array()
        .and_then(|turns| turns.iter().rfind(|turn| turn["role"] == "user"))
        .map(content);
    let (split, gold) = (text(row, "split"), text(row, "ground_truth_answer"));
    let mut fields = json!({"id": row["query_id"], "prompt": prompt.unwrap_or_else(|| "-".into()), "source_metadata": metadata});
    match (metadata.get("tools"), split.as_deref()) {
        (Some(tools), _)
            if tools.get(0).is_some()
                || tools.as_str().is_some_and(|json| json.contains("name")) =>
        {
            (fields["tools"], fields["reference"]) = (tools.clone(), gold.into());
        }
        (_, Some("code")) => {
            (fields["language"], fields["reference"]) = ("python".into(), gold.into());
        }
        _ => fields["answer"] = gold.into(),
    }
    dataset::problem_of(serde_json::from_value(fields).unwrap_or_default(), split.as_deref())
}

/// The next candidate of a pool, with the verdict that it had. Its other columns go into its details.
pub fn candidate(mut row: Row, pool: &Pool) -> Result<Candidate, Diagnostic> {
    let output = nested(&row, "output_messages")?;
    let turns = || output.as_array().into_iter().flatten().filter(|turn| turn["role"] != "tool");
    let on = |is_wanted: fn(&str) -> bool| {
        let texts = turns()
            .filter(|turn| is_wanted(turn["channel"].as_str().unwrap_or("final")))
            .map(content);
        texts.collect::<Vec<_>>().join("\n\n")
    };
    let mut message = Message::new(Role::Assistant, on(|channel| channel == "final"));
    message.fields.insert("reasoning_content".into(), on(|channel| channel != "final").into());
    message.fields.extend(
        turns()
            .find_map(|turn| turn.get("tool_calls"))
            .map(|calls| ("tool_calls".into(), calls.clone())),
    );

    let verifier =
        format!("python:{}", text(&row, "verification_verifier_name").unwrap_or_default());
    let verdict = flag(&row, "verification_is_verified")
        .map(|passed| if passed { Verdict::Pass } else { Verdict::Fail });
    let check =
        verdict.map(|verdict| Check { verdict, verifier, detail: text(&row, "verification_info") });
    let (model, refusal) = (
        text(&row, "model"),
        flag(&row, "refusal_is_refusal").and_then(|it| it.then_some(Refusal::Full)),
    );
    let kind = text(&row, "refusal_type")
        .filter(|kind| ["safety", "capability", "unclear"].contains(&kind.as_str()));
    row.retain(|name, _| {
        !["source_metadata", "ground_truth_answer", "query_id", "split", "model"]
            .contains(&name.as_str())
    });

    let (idx, prompt) = (
        pool.candidates.len().try_into().unwrap_or(u32::MAX),
        Json::of(&pool.problem.question.conversation()),
    );
    let mut candidate =
        sample::import(idx, 0, &prompt, Imported { message, scores: Vec::new(), extra: Some(row) });
    candidate.set_detail(
        "refusal",
        refusal.map(|_| json!({"by": "patterns", "kind": kind.as_deref().unwrap_or("other")})),
    );
    Ok(Candidate {
        origin: Origin::Sample,
        check: check.filter(|_| candidate.status == Status::Ok),
        model,
        refusal,
        ..candidate
    })
}
