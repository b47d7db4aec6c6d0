//! The events of a Messages stream.

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::http::errors::ApiError;
use crate::model::http::wire::{self, Reader, append};
use crate::model::{Bill, Finish, Output};
use crate::pool::Tokens;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, default, rename = "type")]
    kind: Cow<'a, str>,
    /// A block and a change to one have the same fields.
    #[serde(alias = "content_block")]
    delta: Option<Delta>,
    message: Option<Value>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    stop_reason: Option<String>,
}

#[derive(Default)]
pub struct MessagesReader {
    output: Output,
    /// The counts are cumulative, so a later one replaces an earlier one.
    usage: Map<String, Value>,
    stopped: bool,
}

impl MessagesReader {
    fn absorb(&mut self, delta: Delta, starts_block: bool) -> Result<(), ApiError> {
        let output = &mut self.output;
        output.text.extend(delta.text);
        match delta.thinking {
            Some(thinking) if starts_block => {
                append(&mut output.reasoning, &thinking);
                if thinking.is_empty() && !output.reasoning.is_empty() {
                    output.reasoning.push_str("\n\n");
                }
            }
            thinking => output.reasoning.extend(thinking),
        }
        output.finish = match delta.stop_reason.as_deref() {
            None => return Ok(()),
            Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => Finish::CutOff,
            Some("refusal") => Finish::Filtered,
            Some(reason @ "schema_enforcement_failed") => {
                return Err(ApiError::broken(format!(
                    "the server ended the reply with `{reason}`"
                )));
            }
            Some(_) => Finish::Complete,
        };
        self.stopped = true;
        Ok(())
    }

    fn count(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        self.output.bill = bill(&self.usage.clone().into());
    }
}

/// Anthropic counts cached tokens beside the input, and we count them within it.
fn bill(usage: &Value) -> Option<Bill> {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let cached = count(&usage["cache_read_input_tokens"]);
    let cache_writes = count(&usage["cache_creation_input_tokens"]);
    let tokens = Tokens {
        input: usage["input_tokens"].as_u64()?.saturating_add(cached).saturating_add(cache_writes),
        cached,
        output: usage["output_tokens"].as_u64()?,
        reasoning: count(&usage["output_tokens_details"]["thinking_tokens"]),
    };
    let long_cache_writes = count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]);
    Some(Bill { tokens, cache_writes, long_cache_writes, usd: None })
}

impl Reader for MessagesReader {
    fn event(&mut self, data: &str) -> Result<ControlFlow<()>, ApiError> {
        let event: Event = wire::parse(data)?;
        if let Some(error) = event.error {
            return Err(ApiError::from_json(&error));
        }
        match &*event.kind {
            "message_start" => self.count(&event.message.unwrap_or_default()["usage"]),
            "content_block_start" => self.absorb(event.delta.unwrap_or_default(), true)?,
            "content_block_delta" => self.absorb(event.delta.unwrap_or_default(), false)?,
            "message_delta" => {
                self.absorb(event.delta.unwrap_or_default(), false)?;
                self.count(&event.usage.unwrap_or_default());
            }
            "message_stop" => return Ok(ControlFlow::Break(())),
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn whole(&mut self, body: &str) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Whole {
            #[serde(default)]
            content: Vec<Delta>,
            stop_reason: Option<String>,
            usage: Option<Value>,
            error: Option<Value>,
        }

        let Whole { content, stop_reason, usage, error } = wire::parse(body)?;
        if let Some(error) = error {
            return Err(ApiError::from_json(&error));
        }
        for block in content.into_iter().chain([Delta { stop_reason, ..Delta::default() }]) {
            self.absorb(block, true)?;
        }
        self.count(&usage.unwrap_or_default());
        self.stopped.then_some(()).ok_or_else(|| ApiError::broken("the reply has no stop reason"))
    }

    fn output(&mut self) -> &mut Output {
        &mut self.output
    }
}
