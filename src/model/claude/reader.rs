//! The events of a Messages stream.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::wire::errors::ApiError;
use crate::model::wire::{self, Reader, append};
use crate::model::{Bill, Finish, Output};
use crate::pool::{Tokens, ToolCall};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, default, rename = "type")]
    kind: Cow<'a, str>,
    index: Option<u64>,
    content_block: Option<Value>,
    delta: Option<Delta>,
    message: Option<Value>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

/// Where a block gathers its `partial_json`.
const PARTIAL: &str = "partial_json";

#[derive(Default)]
pub struct MessagesReader {
    /// Kept whole, since thinking must be sent back as it came.
    blocks: BTreeMap<u64, Map<String, Value>>,
    written: usize,
    /// The counts are cumulative, so a later one replaces an earlier one.
    usage: Map<String, Value>,
    finish: Option<Finish>,
}

impl MessagesReader {
    fn extend(&mut self, index: u64, Delta { text, thinking, signature, partial_json, .. }: Delta) {
        let block = self.blocks.entry(index).or_default();
        for (key, more) in [
            ("text", text),
            ("thinking", thinking),
            ("signature", signature),
            (PARTIAL, partial_json),
        ] {
            let Some(more) = more else { continue };
            self.written += more.len();
            match block.get_mut(key) {
                Some(Value::String(text)) => text.push_str(&more),
                _ => drop(block.insert(key.into(), more.into())),
            }
        }
    }

    fn stop(&mut self, reason: Option<&str>) -> Result<(), ApiError> {
        self.finish = Some(match reason {
            None => return Ok(()),
            Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => Finish::CutOff,
            Some("refusal") => Finish::Filtered,
            Some(reason @ "schema_enforcement_failed") => {
                return Err(ApiError::broken(format!(
                    "the server ended the reply with `{reason}`"
                )));
            }
            Some(_) => Finish::Complete,
        });
        Ok(())
    }

    fn count(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }
}

/// Anthropic counts cached tokens beside the input, and we count them within it.
pub fn bill(usage: &Value) -> Option<Bill> {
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
        let index = event.index.unwrap_or(0);
        match &*event.kind {
            "message_start" => self.count(&event.message.unwrap_or_default()["usage"]),
            "content_block_start" => {
                if let Some(Value::Object(block)) = event.content_block {
                    self.written += data.len();
                    self.blocks.insert(index, block);
                }
            }
            "content_block_delta" => self.extend(index, event.delta.unwrap_or_default()),
            "message_delta" => {
                self.stop(event.delta.unwrap_or_default().stop_reason.as_deref())?;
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
            content: Vec<Map<String, Value>>,
            stop_reason: Option<String>,
            usage: Option<Value>,
            error: Option<Value>,
        }

        let Whole { content, stop_reason, usage, error } = wire::parse(body)?;
        if let Some(error) = error {
            return Err(ApiError::from_json(&error));
        }
        self.blocks = (0..).zip(content).collect();
        self.stop(stop_reason.as_deref())?;
        self.count(&usage.unwrap_or_default());
        self.finish.map(drop).ok_or_else(|| ApiError::broken("the reply has no stop reason"))
    }

    fn written(&self) -> usize {
        self.written
    }

    fn finish(self: Box<Self>) -> Output {
        let mut output = Output {
            finish: self.finish.unwrap_or_default(),
            bill: bill(&self.usage.into()),
            ..Output::default()
        };
        let mut native = Vec::new();
        for mut block in self.blocks.into_values() {
            let streamed = block.shift_remove(PARTIAL).filter(|json| json != "");
            let mut block = Value::from(block);
            output.text.push_str(block["text"].as_str().unwrap_or_default());
            append(&mut output.reasoning, block["thinking"].as_str().unwrap_or_default());
            if let Some(mut call) = ToolCall::read(&block).filter(|_| block["type"] == "tool_use") {
                if let Some(Value::String(arguments)) = streamed {
                    call.arguments = arguments;
                }
                block["input"] = call.parsed_arguments().unwrap_or_default().into();
                output.calls.push(call);
            }
            // The API writes empty text blocks, and refuses to read them.
            native.extend(Some(block).filter(|block| block["text"] != ""));
        }
        if !output.calls.is_empty() {
            output.native = native.into();
        }
        output
    }
}
