//! A conversation in Harmony, the format of gpt-oss.

use std::fmt::Write;

use serde_json::Value;

use super::conversation::Turn;
use crate::pool::{Role, Tool};

const CHANNELS: &str =
    "# Valid channels: analysis, commentary, final. Channel must be included for every message.";
const TOKENS: [&str; 7] = ["start", "end", "message", "channel", "constrain", "return", "call"];

/// `None` if a text holds one of the format's tokens, which nothing can escape.
pub fn render(turns: &[Turn], tools: &[Tool], effort: Option<&str>) -> Option<String> {
    let effort = match effort {
        Some("none" | "minimal" | "low") => "low",
        Some("high" | "xhigh" | "max") => "high",
        _ => "medium",
    };
    let (system, rest) =
        turns.split_at(turns.iter().take_while(|turn| turn.role == Role::System).count());
    let routing = if tools.is_empty() {
        ""
    } else {
        "\nCalls to these tools must go to the commentary channel: 'functions'."
    };
    // Each is an author, a channel, a text and the token that ends it.
    let mut messages = vec![(
        "system".to_owned(),
        String::new(),
        format!("Reasoning: {effort}\n\n{CHANNELS}{routing}"),
        "end",
    )];
    let instructions = system.iter().map(|turn| format!("# Instructions\n\n{}", turn.content));
    let developer: Vec<_> =
        instructions.chain((!tools.is_empty()).then(|| namespace(tools))).collect();
    messages.extend(
        (!developer.is_empty())
            .then(|| ("developer".into(), String::new(), developer.join("\n\n"), "end")),
    );
    for (position, Turn { role, content, reasoning, calls, answers }) in rest.iter().enumerate() {
        let mut say = |author: &str, channel: &str, text: &str, end| {
            messages.push((author.into(), channel.into(), text.into(), end));
        };
        if let Some(thinking) = reasoning {
            say("assistant", "analysis", thinking, "end");
        }
        match role {
            Role::User => say("user", "", content, "end"),
            Role::System => say("developer", "", content, "end"),
            Role::Tool => say(
                &format!(
                    "functions.{} to=assistant",
                    answers.as_ref().map_or("", |call| &call.name)
                ),
                "commentary",
                content,
                "end",
            ),
            Role::Assistant if calls.is_empty() => say(
                "assistant",
                "final",
                content,
                if position + 1 == rest.len() { "return" } else { "end" },
            ),
            Role::Assistant if content.trim().is_empty() => {}
            Role::Assistant => say("assistant", "commentary", content, "end"),
        }
        for call in calls {
            say(
                "assistant",
                &format!("commentary to=functions.{}", call.name),
                &call.arguments,
                "call",
            );
        }
    }
    let mut text = String::new();
    for (author, channel, content, end) in messages {
        if [&author, &channel, &content].iter().any(|text| {
            text.contains("<|") && TOKENS.iter().any(|token| text.contains(&format!("<|{token}|>")))
        }) {
            return None;
        }
        let (marker, constraint) = (
            if channel.is_empty() { "" } else { "<|channel|>" },
            if end == "call" { " <|constrain|>json" } else { "" },
        );
        write!(text, "<|start|>{author}{marker}{channel}{constraint}<|message|>{content}<|{end}|>")
            .ok()?;
    }
    Some(text)
}

/// Harmony declares tools in the manner of TypeScript.
fn namespace(tools: &[Tool]) -> String {
    let declare = |Tool { name, description, parameters }: &Tool| {
        let has_any = parameters["properties"].as_object().is_some_and(|all| !all.is_empty());
        let argument =
            if has_any { format!("_: {}", typescript(parameters)) } else { String::new() };
        format!("{}type {name} = ({argument}) => any;\n\n", comment(description))
    };
    format!(
        "# Tools\n\n## functions\n\nnamespace functions {{\n\n{}}} // namespace functions",
        tools.iter().map(declare).collect::<String>()
    )
}

fn comment(text: &str) -> String {
    text.lines().flat_map(|line| ["// ", line, "\n"]).collect()
}

fn typescript(schema: &Value) -> String {
    let field = |(name, inner): (&String, &Value)| {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        format!(
            "{}{name}{}: {},\n",
            comment(inner["description"].as_str().unwrap_or_default()),
            if is_required { "" } else { "?" },
            typescript(inner)
        )
    };
    match (schema["enum"].as_array(), schema["properties"].as_object(), schema["type"].as_str()) {
        (Some(values), ..) => values.iter().map(Value::to_string).collect::<Vec<_>>().join(" | "),
        (_, Some(fields), _) => format!("{{\n{}}}", fields.iter().map(field).collect::<String>()),
        (.., Some("array")) if schema["items"]["enum"].is_array() => {
            format!("({})[]", typescript(&schema["items"]))
        }
        (.., Some("array")) => format!("{}[]", typescript(&schema["items"])),
        (.., Some("integer")) => "number".into(),
        (.., kind) => kind.unwrap_or("any").into(),
    }
}
