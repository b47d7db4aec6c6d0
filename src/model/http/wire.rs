//! What a wire format provides, and the pieces that the three share.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::errors::ApiError;
use crate::model::{Output, Request};
use crate::pool::{Message, Role};

pub type Body = Map<String, Value>;

pub trait Wire: Send + Sync {
    /// The path under the base URL.
    fn route(&self) -> &'static str;

    /// The parameters of a request: its body without the conversation.
    fn parameters(&self, request: &Request) -> Body;

    /// The conversation's part of the body, or why this format cannot carry it.
    fn conversation(&self, messages: &[Message]) -> Result<Body, String>;

    /// Headers that depend on the body, besides `Authorization`.
    fn headers(&self, _body: &Body, _key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn reader(&self, body: &Body) -> Box<dyn Reader>;
}

/// Builds an output from the events of a stream.
pub trait Reader: Send {
    /// Breaks at the stream's last event.
    fn event(&mut self, data: &str) -> Result<ControlFlow<()>, ApiError>;

    /// Reads the reply of a server that does not stream.
    fn whole(&mut self, body: &str) -> Result<(), ApiError>;

    /// Whether everything has come, though the stream ended before its last event.
    fn is_complete(&self) -> bool {
        false
    }

    fn output(&mut self) -> &mut Output;
}

/// An object from the pairs whose value is not null.
pub fn object<const N: usize>(pairs: [(&str, Value); N]) -> Body {
    let present = pairs.into_iter().filter(|(_, value)| !value.is_null());
    present.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// A list, or null for an empty one.
pub fn non_empty(items: &[String]) -> Value {
    Some(items).filter(|items| !items.is_empty()).into()
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ApiError> {
    serde_json::from_str(json)
        .map_err(|error| ApiError::broken(format!("malformed reply: {error}")))
}

/// Adds a block of text, with a blank line after the one before.
pub fn append(text: &mut String, block: &str) {
    if !text.is_empty() && !block.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(block);
}

/// The system prompt and the other turns, for the formats that keep them apart.
pub fn split_system(messages: &[Message]) -> Result<(Value, Value), String> {
    let (mut system, mut turns) = (String::new(), Vec::new());
    for message in messages {
        if message.role == Role::Tool || message.calls_tools() {
            return Err("a conversation with tool turns needs `--api chat`".into());
        } else if message.role == Role::System {
            append(&mut system, &message.content);
        } else {
            turns.push(serde_json::json!({"role": message.role, "content": message.content}));
        }
    }
    Ok((Some(system).filter(|system| !system.is_empty()).into(), turns.into()))
}
