//! NVIDIA's Nemotron post-training datasets, whose rows are finished conversations.

use serde_json::{Map, Value, json};

use crate::answer::{last_box, split_thinking};

pub const V1: &str = "nvidia/Nemotron-Post-Training-Dataset-v1";
const V2: &str = "nvidia/Nemotron-Post-Training-Dataset-v2";
pub const USUAL_SPLITS: [&str; 3] = ["math", "code", "tool_calling"];
/// Some prompts were withheld, and are `-` or empty.
const SHORTEST_PROMPT: usize = 5;

pub fn is_it(name: &str) -> bool {
    [V1, V2].iter().any(|known| known.eq_ignore_ascii_case(name))
}

pub fn lacks(name: &str, split: &str) -> bool {
    V2.eq_ignore_ascii_case(name) && split == "tool_calling"
}

/// Rewrites a row under the canonical names, and says whether it has a prompt.
pub fn convert(row: &mut Map<String, Value>, split: &str, shortest: Option<usize>) -> bool {
    let Some(Value::Array(turns)) = row.shift_remove("messages") else { return false };
    let first = |role| turns.iter().find(|turn| turn["role"] == role).unwrap_or(&Value::Null);
    let text = |role| first(role)["content"].as_str().unwrap_or_default().trim();
    if text("user") == "-"
        || text("user").chars().count() < shortest.unwrap_or(SHORTEST_PROMPT).max(1)
    {
        return false;
    }
    let opening = ["system", "user"].into_iter().filter(|role| !text(role).is_empty());
    row.insert(
        "messages".into(),
        opening.map(|role| json!({"role": role, "content": text(role)})).collect(),
    );

    let unpacked =
        |value: Value| value.as_str().and_then(|json| json.parse().ok()).unwrap_or(value);
    let mut metadata = row
        .shift_remove("metadata")
        .map(unpacked)
        .and_then(|it| it.as_object().cloned())
        .unwrap_or_default();
    let mut take = |key| metadata.shift_remove(key).filter(|value| !value.is_null() && value != "");
    let reference = split_thinking(text("assistant")).response;
    let (field, gold, is_model_written) =
        if let Some(tools) = take("tools").map(unpacked).filter(|tools| tools.get(0).is_some()) {
            row.insert("tools".into(), tools);
            let calls = first("assistant")["tool_calls"].as_array().cloned().unwrap_or_default();
            ("expected_calls", Some(calls.into()), true)
        } else if split == "code" {
            let language = if ["```cpp", "```c++"].iter().any(|fence| reference.contains(fence)) {
                "cpp"
            } else {
                "python"
            };
            ("language", Some(language.into()), false)
        } else if let Some(expected) = take("expected_answer") {
            ("answer", Some(expected), false)
        } else {
            ("answer", last_box(&reference).map(Into::into), true)
        };
    if let Some(gold) = gold {
        row.insert(field.into(), gold);
        row.extend(is_model_written.then(|| ("gold_source".into(), "model".into())));
    }
    row.extend([("metadata".into(), metadata.into()), ("reference".into(), reference.into())]);
    true
}
