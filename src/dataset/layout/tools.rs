//! The fields of tool-calling and refusal problems, under their canonical names.

use serde_json::{Map, Value};

use super::{names, unpack, wrong_type};
use crate::error::Diagnostic;
use crate::pool::{Tool, ToolCall};

const TOOLS: [&str; 3] = ["tools", "function", "functions"];
/// The later ones are calls only beside tools.
const CALLS: [&str; 4] = ["expected_calls", "ground_truth", "answers", "answer"];
pub const NAMES: [&str; 5] = [TOOLS[0], TOOLS[1], TOOLS[2], CALLS[0], "should_refuse"];

/// Runs before the gold answer is read, since that goes by some of the same names.
pub fn take_expected_calls(fields: &mut Map<String, Value>) -> Result<(), Diagnostic> {
    let has_tools =
        find(fields, &TOOLS, is_objects).is_some_and(|(_, tools)| tools != Value::Array(vec![]));
    let is_calls = |calls: &Value| is_objects(calls) || calls.is_object();
    let Some((key, calls)) =
        find(fields, &CALLS[..if has_tools { CALLS.len() } else { 1 }], is_calls)
    else {
        let malformed = fields.get(CALLS[0]).filter(|calls| !calls.is_null() && *calls != "");
        return malformed
            .map_or(Ok(()), |calls| Err(wrong_type(CALLS[0], "a list of calls", calls)));
    };
    let calls = if calls.is_object() { vec![calls].into() } else { calls };
    let is_bfcl = |call: &Value| {
        call.as_object().is_some_and(|call| call.len() == 1 && call.values().all(Value::is_object))
    };
    let is_call = |call: &Value| {
        ToolCall::read(call).map_or_else(|| is_bfcl(call), |call| call.parsed_arguments().is_ok())
    };
    if let Some(odd) = calls.as_array().into_iter().flatten().find(|call| !is_call(call)) {
        return Err(wrong_type(&key, "a list of `{name, arguments}`", odd));
    }
    fields.shift_remove(&key);
    fields.insert(CALLS[0].into(), calls);
    Ok(())
}

/// Runs after the id is derived, which goes by the fields as they were given.
pub fn normalise(fields: &mut Map<String, Value>) -> Result<(), Diagnostic> {
    if let Some((key, tools)) =
        find(fields, &TOOLS, |tools| is_objects(tools) || Tool::read(tools).is_some())
    {
        let tools = if tools.is_object() { vec![tools].into() } else { tools };
        if let Some(odd) =
            tools.as_array().into_iter().flatten().find(|tool| Tool::read(tool).is_none())
        {
            return Err(wrong_type(&key, "a list of `{name, description, parameters}`", odd));
        }
        fields.shift_remove(&key);
        fields.insert(TOOLS[0].into(), tools);
    }
    if let Some((key, given)) = find(fields, &NAMES[4..], |given| !given.is_null() && given != "") {
        let should_refuse = match given
            .as_str()
            .map_or_else(|| given.to_string(), |text| text.trim().to_lowercase())
            .as_str()
        {
            "true" | "yes" | "1" | "1.0" => true,
            "false" | "no" | "0" | "0.0" => false,
            _ => return Err(wrong_type(&key, "true or false", &given)),
        };
        fields.shift_remove(&key);
        fields.insert(NAMES[4].into(), should_refuse.into());
    }
    Ok(())
}

/// The first field with one of these names whose value fits, unpacked if a cell holds it as text.
fn find(
    fields: &Map<String, Value>,
    names: &[&str],
    fits: impl Fn(&Value) -> bool,
) -> Option<(String, Value)> {
    let fitting =
        names.iter().flat_map(|name| fields.iter().filter(|(key, _)| names::is(key, name)));
    fitting.map(|(key, value)| (key.clone(), unpack(value.clone()))).find(|(_, value)| fits(value))
}

fn is_objects(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_object))
}
