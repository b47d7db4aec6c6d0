//! The Responses API.

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::{Value, json};

use super::logprobs::{Logprobs, Token};
use crate::model::http::adapt::Names;
use crate::model::http::errors::ApiError;
use crate::model::http::warn_unsent;
use crate::model::http::wire::{self, Body, Reader, Turn, Wire, append, object};
use crate::model::{Finish, Output, Readout, Reasoning, Request, Settings, readout};
use crate::pool::{Message, Role, ToolCall};

pub struct Responses {
    parameters: Body,
    official: bool,
    readout: Readout,
}

impl Responses {
    pub fn new(settings: &Settings, official: bool) -> Self {
        let sampling = &settings.sampling;
        let unsent = [
            ("top_k", sampling.top_k.is_some()),
            ("seed", sampling.seed.is_some()),
            ("stop", !sampling.stop.is_empty()),
        ];
        warn_unsent("the Responses API", unsent);
        let reasoning = match sampling.reasoning {
            Some(Reasoning::OFF) => json!({"effort": "none"}),
            Some(Reasoning::Effort(effort)) => json!({"effort": effort, "summary": "auto"}),
            // The configuration refuses a budget for this API.
            Some(Reasoning::Budget(_)) | None => Value::Null,
        };
        let readout = sampling.readout;
        let parameters = object([
            ("model", settings.model.as_str().into()),
            ("stream", true.into()),
            ("store", false.into()),
            ("max_output_tokens", sampling.max_tokens.into()),
            ("temperature", sampling.temperature.into()),
            ("top_p", sampling.top_p.into()),
            ("reasoning", reasoning),
            (
                "include",
                (readout != Readout::Nothing)
                    .then(|| json!(["message.output_text.logprobs"]))
                    .into(),
            ),
            ("top_logprobs", (readout == Readout::YesNo).then_some(readout::LISTED).into()),
        ]);
        Self { parameters, official, readout }
    }
}

impl Wire for Responses {
    fn route(&self) -> &'static str {
        "/responses"
    }

    fn parameters(&self, request: &Request) -> Body {
        let mut parameters = self.parameters.clone();
        let text = super::format(request).map(|mut format| {
            format["type"] = "json_schema".into();
            json!({"format": format})
        });
        parameters.extend(object([
            ("prompt_cache_key", request.cache_key.as_deref().into()),
            ("text", text.into()),
        ]));
        parameters
    }

    fn conversation(&self, request: &Request, names: &Names) -> Body {
        let mut input = Vec::new();
        for Turn { message, calls, answers, native } in wire::turns(&request.messages, names) {
            let Message { role, content, .. } = message;
            match (role, native) {
                (Role::System, _) => {}
                (Role::Tool, _) => input.push(
                    json!({"type": "function_call_output", "call_id": answers, "output": content}),
                ),
                (_, Some(Value::Array(items))) => input.extend(items.iter().cloned()),
                _ => {
                    // llama.cpp cannot tell an earlier reply from a tool call without its type.
                    let text = json!({"role": role, "content": content, "type": "message"});
                    input.extend(Some(text).filter(|_| calls.is_empty() || !content.is_empty()));
                    input.extend(calls.iter().map(|ToolCall { id, name, arguments }| {
                        json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
                    }));
                }
            }
        }
        // Left unset, `strict` would make every parameter required.
        let tool = |name, description: &str, parameters| json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false});
        let (instructions, tools) =
            (wire::system(&request.messages), wire::tools(request.options.callable(), names, tool));
        object([("instructions", instructions), ("input", input.into()), ("tools", tools)])
    }

    fn reader(&self, _: &Request, body: &Body) -> Box<dyn Reader> {
        let cap = body.get("max_output_tokens").and_then(Value::as_u64).filter(|_| !self.official);
        Box::new(ResponsesReader {
            output: Output::default(),
            items: Vec::new(),
            argument_bytes: 0,
            readout: self.readout,
            cap,
        })
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, default, rename = "type")]
    kind: Cow<'a, str>,
    #[serde(default)]
    delta: Value,
    item: Option<Value>,
    response: Option<Value>,
    error: Option<Value>,
}

struct ResponsesReader {
    /// Built from the deltas, and replaced at the end if the server sends whole items.
    output: Output,
    /// The finished items, since the last event may come without them.
    items: Vec<Value>,
    argument_bytes: usize,
    readout: Readout,
    /// llama.cpp says `completed` even at the token limit, so reaching this counts as cut off.
    cap: Option<u64>,
}

impl ResponsesReader {
    fn conclude(&mut self, response: &Value, status: &str) -> Result<(), ApiError> {
        if !response["error"].is_null() {
            return Err(ApiError::from_json(&response["error"]));
        }
        let listed = response["output"].as_array().filter(|items| !items.is_empty());
        let items = listed.unwrap_or(&self.items);
        let (whole, output) = (read_items(items), &mut self.output);
        output.measure = logprobs(items).measure(self.readout);
        if !whole.calls.is_empty() {
            (output.calls, output.native) = (whole.calls, items.clone().into());
            // What was streamed may have been only an aside.
            output.text.clear();
        }
        if !whole.text.is_empty() || !whole.reasoning.is_empty() && output.text.is_empty() {
            (output.text, output.finish) = (whole.text, whole.finish);
        }
        if !whole.reasoning.is_empty() {
            output.reasoning = whole.reasoning;
        }
        output.bill = super::bill(&response["usage"], "input", "output");
        let at_cap = output.bill.zip(self.cap).is_some_and(|(bill, cap)| bill.tokens.output >= cap);
        match (status, response["incomplete_details"]["reason"].as_str()) {
            ("incomplete", Some("content_filter")) => output.finish = Finish::Filtered,
            ("incomplete", _) => output.finish = Finish::CutOff,
            ("completed", _) if at_cap => output.finish = Finish::CutOff,
            ("completed", _) => {}
            _ => return Err(ApiError::broken(format!("the reply has the status `{status}`"))),
        }
        Ok(())
    }
}

fn logprobs(items: &[Value]) -> Logprobs {
    let mut logprobs = Logprobs::default();
    let parts = items.iter().filter_map(|item| item["content"].as_array()).flatten();
    let tokens = parts.filter_map(|part| part["logprobs"].as_array()).flatten();
    tokens.filter_map(|token| Token::deserialize(token).ok()).for_each(|token| logprobs.add(token));
    logprobs
}

fn read_items(items: &[Value]) -> Output {
    let mut output = Output::default();
    for item in items {
        let parts = |key: &str| item[key].as_array().into_iter().flatten();
        let text =
            |part: &Value| part["text"].as_str().or(part["refusal"].as_str()).map(str::to_owned);
        match item["type"].as_str() {
            Some("reasoning") => {
                let raw = parts("content").next().is_some();
                for part in parts(if raw { "content" } else { "summary" }).filter_map(text) {
                    append(&mut output.reasoning, &part);
                }
            }
            Some("message") => {
                let is_aside = item["phase"] == "commentary";
                let target = if is_aside { &mut output.reasoning } else { &mut output.text };
                append(target, &parts("content").filter_map(text).collect::<String>());
                if parts("content").any(|part| part["type"] == "refusal") {
                    output.finish = Finish::Refused;
                }
            }
            Some("function_call") => {
                output.calls.extend(ToolCall::read(item).map(|call| ToolCall {
                    id: item["call_id"].as_str().map_or(call.id.clone(), Into::into),
                    ..call
                }));
            }
            _ => {}
        }
    }
    output
}

impl Reader for ResponsesReader {
    fn event(&mut self, data: &str) -> Result<ControlFlow<()>, ApiError> {
        let event: Event = wire::parse(data)?;
        if event.kind == "error" || event.error.is_some() {
            return Err(ApiError::from_json(&wire::parse(data)?));
        }
        let delta = event.delta.as_str().unwrap_or_default();
        match event.kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" => self.output.text.push_str(delta),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                self.output.reasoning.push_str(delta);
            }
            "refusal.delta" => {
                self.output.text.push_str(delta);
                self.output.finish = Finish::Refused;
            }
            "function_call_arguments.delta" => self.argument_bytes += delta.len(),
            "output_item.done" => self.items.extend(event.item),
            ending @ ("completed" | "incomplete" | "failed" | "cancelled") => {
                let response = event.response.unwrap_or_default();
                let status = response["status"].as_str().filter(|_| ending == "completed");
                return self.conclude(&response, status.unwrap_or(ending)).map(ControlFlow::Break);
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn whole(&mut self, body: &str) -> Result<(), ApiError> {
        let response: Value = wire::parse(body)?;
        self.conclude(&response, response["status"].as_str().unwrap_or("missing"))
    }

    fn written(&self) -> usize {
        self.output.bytes() + self.argument_bytes
    }

    fn finish(self: Box<Self>) -> Output {
        self.output
    }
}
