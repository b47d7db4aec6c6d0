//! Tool names and schemas, made into what an API accepts.
//!
//! A schema only loses constraints here. Replies are checked against the whole of it afterwards.

use serde_json::{Map, Value, json};

use crate::digest;
use crate::pool::{Tool, subschemas};

const LONGEST_NAME: usize = 64;
/// Any other keyword makes some model refuse the request.
const STANDARD: &str = "type description title default enum const format properties required items prefixItems \
    additionalProperties patternProperties anyOf oneOf allOf not $ref $defs definitions minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern minItems maxItems uniqueItems";
/// What both vendors can enforce while they sample.
const ENFORCEABLE: &str = "type description title enum const properties required items additionalProperties anyOf $ref $defs definitions";

/// The name under which each tool is sent.
pub struct Names<'a>(Vec<(&'a str, String)>);

impl<'a> Names<'a> {
    pub fn of(tools: &'a [Tool]) -> Self {
        let sent = |tool: &Tool| {
            let plain = plain(&tool.name);
            let clashes = tools
                .iter()
                .any(|other| other.name != tool.name && self::plain(&other.name) == plain);
            if plain.len() > LONGEST_NAME || clashes && plain != tool.name {
                return format!("{:.55}_{:.8}", plain, digest::hex(&tool.name));
            }
            plain
        };
        Self(tools.iter().map(|tool| (tool.name.as_str(), sent(tool))).collect())
    }

    pub fn sent(&self, name: &str) -> String {
        let known = self.0.iter().find(|(own, _)| *own == name);
        known.map_or_else(|| format!("{:.LONGEST_NAME$}", plain(name)), |(_, sent)| sent.clone())
    }

    pub fn restore(&self, name: &mut String) {
        if let Some((own, _)) = self.0.iter().find(|(_, sent)| sent == name) {
            *name = (*own).into();
        }
    }
}

/// With only the characters that a name or an id may have.
pub fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// A tool's parameters. Neither vendor takes a choice of schemas at the top.
pub fn parameters(tool: &Tool) -> Value {
    let mut schema = tool.parameters.clone();
    reduce(&mut schema, STANDARD, &mut |_| {});
    if let Some(top) = schema.as_object_mut() {
        top.retain(|keyword, _| {
            !["anyOf", "oneOf", "allOf", "not", "enum"].contains(&keyword.as_str())
        });
        top.entry("properties").or_insert_with(|| json!({}));
    }
    schema
}

/// A schema for a reply, and whether OpenAI can enforce it: only if every property is named
/// and required.
pub fn reply(schema: &Value) -> (Value, bool) {
    let (mut schema, mut is_strict) = (schema.clone(), true);
    reduce(&mut schema, ENFORCEABLE, &mut |schema| {
        if let Some(count) = schema.get("properties").and_then(Value::as_object).map(Map::len) {
            is_strict &=
                schema.get("required").and_then(Value::as_array).map(Vec::len) == Some(count);
        }
        let (is_listed, others) =
            (schema.contains_key("properties"), schema.get("additionalProperties"));
        let is_object = is_listed || schema.get("type").is_some_and(|kind| kind == "object");
        let is_map = others.map_or(!is_listed, |it| it.is_object() || it == true && !is_listed);
        if is_object && is_map {
            is_strict = false;
        } else if is_object {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    (schema, is_strict)
}

fn reduce(schema: &mut Value, keywords: &str, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(choices) = schema.get("oneOf").filter(|_| !keywords.contains("oneOf")).cloned() {
        schema.entry("anyOf").or_insert(choices);
    }
    schema.retain(|keyword, _| keywords.split(' ').any(|known| known == keyword));
    if schema.get("type").is_some_and(|kind| kind == "array") {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    visit(schema);
    for inner in subschemas(schema) {
        reduce(inner, keywords, visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_keeps_its_keys() {
        for map in [
            json!({"type": "object"}),
            json!({"type": "object", "additionalProperties": {"type": "integer"}}),
        ] {
            assert_eq!(reply(&map), (map, false));
        }
    }

    #[test]
    fn names_stay_apart_and_come_back() {
        let long = "é".repeat(70);
        let tools =
            ["a.b", "a_b", "c.d", &long].map(|name| Tool::read(&json!({"name": name})).unwrap());
        let names = Names::of(&tools);
        assert_eq!([names.sent("a_b"), names.sent("c.d")], ["a_b", "c_d"]);
        for tool in &tools {
            let mut name = names.sent(&tool.name);
            assert!(name.len() <= LONGEST_NAME && name == plain(&name));
            names.restore(&mut name);
            assert_eq!(name, tool.name);
        }
    }
}
