//! Chat Completions, as OpenAI, vLLM, SGLang, llama.cpp, Ollama and OpenRouter speak it.

mod reader;

use serde_json::{Value, json};

use crate::model::settings::warn_unsent;
use crate::model::wire::adapt::Names;
use crate::model::wire::{self, Body, Reader, Turn, Wire, non_empty, object};
use crate::model::{Readout, Reasoning, Request, Settings, readout};
use crate::pool::ToolCall;
use reader::ChatReader;

pub struct Chat {
    parameters: Body,
    official: bool,
    readout: Readout,
}

impl Chat {
    pub fn new(settings: &Settings, official: bool) -> Self {
        let sampling = &settings.sampling;
        warn_unsent("OpenAI", [("top_k", official && sampling.top_k.is_some())]);
        // Ollama ignores the newer name, and OpenAI's reasoning models reject the older one.
        let cap = if official { "max_completion_tokens" } else { "max_tokens" };
        let reasoning = match sampling.reasoning {
            Some(Reasoning::Effort(effort)) => ("reasoning_effort", effort.into()),
            Some(Reasoning::Budget(tokens)) => ("thinking_token_budget", tokens.into()),
            None => ("reasoning_effort", Value::Null),
        };
        let readout = sampling.readout;
        let mut parameters = object([
            ("model", settings.model.as_str().into()),
            ("stream", true.into()),
            ("stream_options", json!({"include_usage": true})),
            (cap, sampling.max_tokens.into()),
            ("temperature", sampling.temperature.into()),
            ("top_p", sampling.top_p.into()),
            ("top_k", sampling.top_k.filter(|_| !official).into()),
            ("stop", non_empty(&sampling.stop)),
            reasoning,
        ]);
        match readout {
            Readout::Logprob => parameters.extend(object([("logprobs", true.into())])),
            Readout::YesNo => parameters.extend(object([
                ("logprobs", true.into()),
                ("top_logprobs", readout::LISTED.into()),
            ])),
            // vLLM's way to read a text without writing one. It is not streamed.
            Readout::Echo => {
                parameters.retain(|name, _| !name.starts_with("stream"));
                parameters.extend(object([
                    ("prompt_logprobs", 0.into()),
                    ("add_generation_prompt", false.into()),
                    ("continue_final_message", true.into()),
                ]));
            }
            Readout::Nothing | Readout::Reward(_) => {}
        }
        Self { parameters, official, readout }
    }
}

impl Wire for Chat {
    fn route(&self) -> &'static str {
        "/chat/completions"
    }

    fn parameters(&self, request: &Request) -> Body {
        let mut parameters = self.parameters.clone();
        let cache_key = request.cache_key.as_deref().filter(|_| self.official);
        parameters.extend(object([
            ("seed", request.seed.into()),
            ("prompt_cache_key", cache_key.into()),
            (
                "response_format",
                super::format(request)
                    .map(|format| json!({"type": "json_schema", "json_schema": format}))
                    .into(),
            ),
        ]));
        parameters
    }

    fn conversation(&self, request: &Request, names: &Names) -> Body {
        let turn = |Turn { message, calls, answers, native }: Turn| {
            let mut turn = object([
                ("role", json!(message.role)),
                ("content", message.content.as_str().into()),
                ("tool_calls", ToolCall::to_chat(&calls).into()),
                ("tool_call_id", answers.into()),
            ]);
            turn.extend(native.and_then(Value::as_object).cloned().unwrap_or_default());
            Value::from(turn)
        };
        let tool = |name, description: &str, parameters| json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}});
        let turns = wire::turns(&request.messages, names).into_iter().map(turn);
        object([
            ("messages", turns.collect()),
            ("tools", wire::tools(request.options.callable(), names, tool)),
        ])
    }

    fn reader(&self, request: &Request, _: &Body) -> Box<dyn Reader> {
        let echoed = request.messages.last().filter(|_| self.readout == Readout::Echo);
        let echoed = echoed.map_or(0, |turn| turn.content.trim().chars().count());
        Box::new(ChatReader::new(self.readout, echoed))
    }
}
