//! The fields of code problems, from the layouts of HumanEval, MBPP and APPS to the canonical ones.

use std::sync::Once;

use serde_json::{Map, Value, json};

use super::{is_blank, names, unpack, wrong_type};
use crate::answer::code::{Given, Kind, Outline, words};
use crate::error::Diagnostic;
use crate::pool::{Language, Problem, Tests};

/// Each canonical name, then its aliases.
pub const NAMES: [&[&str]; 7] = [
    &["test"],
    &["entry_point"],
    &["test_list"],
    &["tests", "test_cases", "input_output"],
    &["public_tests", "example_test", "public_test_cases"],
    &["language"],
    &["setup"],
];
const INPUTS: [&str; 3] = ["input", "inputs", "stdin"];
const OUTPUTS: [&str; 5] = ["output", "outputs", "stdout", "expected_output", "expected"];
/// What MBPP's tests put around a call of the function.
const WRAPPERS: &str = "abs all any assert bool dict float frozenset in int isinstance len list max min \
                        next not range repr round set sorted str sum tuple type";

/// Leaves a problem as it is unless it turns out to ask for code.
pub fn normalise(problem: &mut Problem) -> Result<(), Diagnostic> {
    let original = problem.extra.clone();
    let fields = &mut problem.extra;
    for aliases in NAMES {
        let is_alias = |key: &&String| {
            aliases.iter().any(|alias| names::is(key, alias)) && !is_blank(&fields[*key])
        };
        if fields.get(aliases[0]).is_none_or(is_blank)
            && let Some(key) = fields.keys().find(is_alias).cloned()
        {
            let value = fields.shift_remove(&key).unwrap_or_default();
            fields.insert(aliases[0].into(), value);
        }
    }
    let has_entry_point = fields.get("entry_point").is_some_and(|name| !is_blank(name));
    for name in ["test_list", "tests", "public_tests"] {
        if let Some(field) = fields.get_mut(name) {
            let given = unpack(field.take());
            *field = match cases(name, given.clone()) {
                Err(error) if name == "tests" && problem.evidence.answer.is_none() => {
                    return Err(error);
                }
                // With an entry point, such lists are its arguments, and no lines of stdin.
                Ok(_)
                    if has_entry_point
                        && given
                            .as_array()
                            .is_some_and(|all| all.iter().any(|case| case["input"].is_array())) =>
                {
                    given
                }
                cases => cases.unwrap_or(given),
            };
        }
    }
    gather_setup(fields);
    detect_language(problem);
    detect_entry_point(problem);
    if problem.task().is_none() {
        if let Some(language) = problem.foreign_language().filter(|_| problem.tests().is_some()) {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| {
                tracing::warn!("tests in {language} cannot be run, so their problems go unchecked");
            });
        }
        problem.extra = original;
    }
    Ok(())
}

/// As a list of `{input, output}`, if that is what this is in any layout.
fn cases(name: &str, given: Value) -> Result<Value, Diagnostic> {
    let part = |case: &'_ Value, aliases: &[&str]| {
        let mut fields = case.as_object()?.iter();
        fields
            .find(|(key, _)| aliases.iter().any(|alias| names::is(key, alias)))
            .map(|(_, value)| value.clone())
    };
    let pairs: Vec<_> = match (&given, part(&given, &INPUTS), part(&given, &OUTPUTS)) {
        // APPS gives the arguments of a function this way too.
        (_, Some(_), Some(_)) if given.get("fn_name").is_some_and(|name| !name.is_null()) => {
            return Ok(given);
        }
        (_, Some(Value::Array(inputs)), Some(Value::Array(outputs)))
            if inputs.len() == outputs.len() =>
        {
            inputs.into_iter().map(Some).zip(outputs.into_iter().map(Some)).collect()
        }
        (_, Some(Value::Array(_)), Some(_)) => {
            return Err(wrong_type(name, "as many outputs as inputs", &given));
        }
        (_, input @ Some(_), output @ Some(_)) => vec![(input, output)],
        (Value::Array(all), ..)
            if all.iter().any(|case| part(case, &INPUTS).and(part(case, &OUTPUTS)).is_some()) =>
        {
            all.iter().map(|case| (part(case, &INPUTS), part(case, &OUTPUTS))).collect()
        }
        _ => return Ok(given),
    };
    let case = |(input, output): (Option<Value>, Option<Value>)| {
        let (input, output) =
            (text(input.unwrap_or_default())?, text(output.filter(|output| !output.is_null())?)?);
        Some(json!({"input": input, "output": output}))
    };
    let cases: Option<Value> = pairs.into_iter().map(case).collect();
    cases.ok_or_else(|| {
        wrong_type(name, "a list of cases, each with text for `input` and `output`", &given)
    })
}

/// A stream, which may be given as a number or as a list of its lines.
fn text(stream: Value) -> Option<String> {
    match stream {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text),
        Value::Array(lines) => lines.into_iter().map(|line| Some(text(line)? + "\n")).collect(),
        Value::Object(_) => None,
        scalar => Some(scalar.to_string()),
    }
}

fn gather_setup(fields: &mut Map<String, Value>) {
    let parts = ["test_imports", "test_setup_code", "setup"]
        .map(|name| fields.get(name).cloned().map(unpack));
    let setup: String =
        parts.into_iter().flatten().filter_map(|part| text(json!([part]))).collect();
    if fields.keys().any(|name| name == "test_imports" || name == "test_setup_code")
        && !setup.trim().is_empty()
    {
        fields.retain(|name, _| name != "test_imports" && name != "test_setup_code");
        fields.insert("setup".into(), setup.trim().into());
    }
}

fn detect_language(problem: &mut Problem) {
    if problem.extra.get("language").is_some_and(|language| !is_blank(language)) {
        return;
    }
    let parses = |source: &str, language| Outline::of(source, language).error.is_none();
    let language = match problem.tests() {
        Some(Tests::Source(source)) if source.contains("console.assert") => "javascript",
        Some(Tests::Source(source))
            if !source.contains("def ")
                && !parses(&source, Language::Python)
                && parses(&source, Language::JavaScript) =>
        {
            "javascript"
        }
        None if problem.setup().to_lowercase().contains("create table")
            && problem.evidence.answer.as_deref().is_some_and(is_query) =>
        {
            "sql"
        }
        _ => return,
    };
    problem.extra.insert("language".into(), language.into());
}

fn is_query(text: &str) -> bool {
    words(text).any(|word| word.eq_ignore_ascii_case("select"))
}

/// The function that the prompt ends in, or else the one that a `test_list` calls.
fn detect_entry_point(problem: &mut Problem) {
    let (Some(task), Some(Tests::Source(tests))) = (problem.task(), problem.tests()) else {
        return;
    };
    if task.entry_point.is_some() {
        return;
    }
    let given = problem.question.text().and_then(|prompt| Given::find(prompt, task.language));
    let prompt = Outline::of(given.as_ref().map_or("", |given| &given.closed), task.language);
    let unfinished = prompt.statements.iter().rfind(|statement| statement.kind == Kind::Stub);
    let called = || {
        let (tests, setup) =
            (Outline::of(&tests, task.language), Outline::of(problem.setup(), task.language));
        let calls =
            tests.tokens.windows(3).filter(|it| it[0] != "." && it[2] == "(").map(|it| it[1]);
        let is_name = |name: &&str| name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let calls: Vec<_> = calls
            .filter(is_name)
            .filter(|name| !tests.defines(name) && !setup.defines(name))
            .collect();
        let own = calls.iter().find(|name| !WRAPPERS.split(' ').any(|wrapper| wrapper == **name));
        own.or(calls.last())
            .map(|name| (*name).to_owned())
            .filter(|_| problem.extra.contains_key("test_list"))
    };
    if let Some(name) = unfinished
        .and_then(|stub| stub.binds.first())
        .map(|name| (*name).to_owned())
        .or_else(called)
    {
        problem.extra.insert("entry_point".into(), name.into());
    }
}
