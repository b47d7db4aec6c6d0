//! JSON Lines, a JSON array, or indented objects one after another.

use std::collections::HashMap;
use std::fmt;
use std::io::{BufRead, Read};
use std::ops::ControlFlow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{Error, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};
use serde_json::map::Entry;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Flow, Row, Visitor};
use crate::error::Diagnostic;

/// Keys under which a file that is one object keeps its rows.
const WRAPPERS: [&str; 7] =
    ["data", "rows", "problems", "examples", "questions", "items", "records"];

pub fn read_lines(mut text: impl BufRead, visit: &mut Visitor) -> Result<(), Diagnostic> {
    let mut line = String::new();
    let mut any = false;
    for number in 1_u64.. {
        let at = |error: Diagnostic| error.at(format_args!("line {number}"));
        line.clear();
        if text.read_line(&mut line).map_err(|error| at(Diagnostic::bad_input(error)))? == 0 {
            break;
        }
        // Files that were joined with `cat` keep their byte-order marks.
        let json = line.trim().trim_start_matches('\u{feff}');
        if json.is_empty() {
            continue;
        }
        match object(json) {
            Ok(fields) => {
                if visit_object(fields, visit).map_err(at)?.is_break() {
                    break;
                }
            }
            Err(error) if error.is_eof() && !any => {
                let blank = "\n".repeat(usize::try_from(number).unwrap_or(1) - 1);
                return read_indented((blank + &line).as_bytes().chain(text), visit);
            }
            Err(error) => return Err(at(invalid(&error, true))),
        }
        any = true;
    }
    Ok(())
}

fn read_indented(text: impl Read, visit: &mut Visitor) -> Result<(), Diagnostic> {
    let values = serde_json::Deserializer::from_reader(text).into_iter::<Box<RawValue>>();
    for (number, raw) in (1..).zip(values) {
        let raw = raw.map_err(|error| invalid(&error, false))?;
        if visit_item(&raw, number, visit)?.is_break() {
            break;
        }
    }
    Ok(())
}

pub fn read_array(text: impl Read, visit: &mut Visitor) -> Result<(), Diagnostic> {
    let mut stopped = None;
    let mut parser = serde_json::Deserializer::from_reader(text);
    let parsed = parser.deserialize_seq(Items { visit, stopped: &mut stopped });
    stopped.unwrap_or_else(|| parsed.and_then(|()| parser.end()).map_err(|e| invalid(&e, false)))
}

/// Streams an array. Serde can only be left early by an error, so the real reason goes aside.
struct Items<'a, 'v> {
    visit: &'a mut Visitor<'v>,
    stopped: &'a mut Option<Result<(), Diagnostic>>,
}

impl<'de> serde::de::Visitor<'de> for Items<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut number = 0;
        while let Some(raw) = items.next_element::<Box<RawValue>>()? {
            number += 1;
            let flow = visit_item(&raw, number, self.visit);
            if !matches!(flow, Ok(ControlFlow::Continue(()))) {
                *self.stopped = Some(flow.map(drop));
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

fn visit_item(raw: &RawValue, number: u64, visit: &mut Visitor) -> Flow {
    let fields = object(raw.get()).map_err(|error| invalid(&error, true));
    let flow = fields.and_then(|fields| visit_object(fields, visit));
    flow.map_err(|error| error.at(format_args!("item {number}")))
}

/// An object is a row, unless all that it holds of substance is a list of rows.
fn visit_object(mut fields: Map<String, Value>, visit: &mut Visitor) -> Flow {
    let holds_rows = |key: &&str| {
        let items = fields.get(*key).and_then(Value::as_array);
        items.is_some_and(|items| !items.is_empty() && items.iter().all(Value::is_object))
    };
    let is_row = || fields.keys().any(|key| crate::dataset::layout::names_content(key));
    let wrapper = WRAPPERS.into_iter().find(holds_rows).filter(|_| !is_row());
    let Some(Value::Array(items)) = wrapper.and_then(|key| fields.shift_remove(key)) else {
        return visit(Row { fields, untyped: false });
    };
    for (number, item) in (1..).zip(items) {
        let Value::Object(fields) = item else { continue };
        let flow = visit(Row { fields, untyped: false });
        if flow.map_err(|error| error.at(format_args!("item {number}")))?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// A row. A map would keep the last value of a key that is there twice, and say nothing.
struct Object(Map<String, Value>);

const TWICE: &str = "is in this row twice, with different values";

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Map::new()))
    }
}

impl<'de> serde::de::Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<String, Value>()? {
            match self.0.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(value)),
                Entry::Occupied(entry) if *entry.get() == value => {}
                Entry::Occupied(entry) => {
                    return Err(A::Error::custom(format_args!("`{}` {TWICE}", entry.key())));
                }
            }
        }
        Ok(self)
    }
}

/// Parses a row. A number with more digits than a float holds becomes text, so that it stays exact.
pub fn object(json: &str) -> serde_json::Result<Map<String, Value>> {
    let Object(mut fields) = serde_json::from_str(json)
        .or_else(|error| serde_json::from_str(&repaired(json)).map_err(|_| error))?;
    let is_long = |value: &Value| {
        value.is_f64()
            && (value.as_f64().is_some_and(|n| n.abs() >= 1e15) || value.to_string().len() > 15)
    };
    if fields.values().any(is_long)
        && let Ok(raw) = serde_json::from_str::<HashMap<String, &RawValue>>(json)
    {
        for (key, value) in fields.iter_mut().filter(|(_, value)| is_long(value)) {
            let spelling = raw[key].get();
            if spelling != serde_json::to_string(value)? {
                *value = spelling.into();
            }
        }
    }
    Ok(fields)
}

/// JSON as Python writes it: with `NaN`, and with half of a surrogate pair.
pub fn python_json(json: &str) -> serde_json::Result<Value> {
    json.parse().or_else(|_| repaired(json).parse())
}

/// Python writes a missing number as a bare `NaN`, and a cut emoji as half of a pair. JSON has neither.
fn repaired(json: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#, r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\."]
            .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let [tokens, escapes] = &*PATTERNS;
    let whole = |escape: &Captures| escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned();
    let repair = |token: &Captures| match &token[0] {
        string if string.starts_with('"') => escapes.replace_all(string, whole).into_owned(),
        _ => "null".to_owned(),
    };
    tokens.replace_all(json, repair).into_owned()
}

/// `within_row` drops serde's line number, which counts from the start of the row.
fn invalid(error: &serde_json::Error, within_row: bool) -> Diagnostic {
    let text = error.to_string();
    let cause = match text.split_once(" at line ") {
        _ if error.is_io() => return Diagnostic::bad_input(text),
        _ if text.starts_with("recursion limit") => {
            return Diagnostic::bad_input("a row is nested beyond the limit of 128 levels");
        }
        Some((cause, _)) if cause.ends_with(TWICE) => return Diagnostic::bad_input(cause),
        _ if error.is_data() => "a row must be an object, such as `{\"prompt\": \"…\"}`".into(),
        Some((cause, _)) if within_row => format!("{cause} at column {}", error.column()),
        _ => text,
    };
    Diagnostic::bad_input(format!("invalid JSON: {cause}"))
}
