//! The chunks of a Chat Completions stream.

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::openai::bill;
use crate::model::openai::logprobs::{Logprobs, Token};
use crate::model::wire::errors::ApiError;
use crate::model::wire::{self, Reader, object};
use crate::model::{Finish, Output, Readout};
use crate::pool::ToolCall;

/// A chunk of a stream, or a whole reply.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Value>,
    prompt_logprobs: Option<Vec<Option<Map<String, Value>>>>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow, alias = "message")]
    delta: Option<Delta<'a>>,
    finish_reason: Option<String>,
    logprobs: Option<Tokens>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Tokens {
    content: Option<Vec<Token>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<Text<'a>>,
    reasoning_content: Option<Text<'a>>,
    reasoning: Option<Text<'a>>,
    refusal: Option<Text<'a>>,
    tool_calls: Option<Vec<Value>>,
    reasoning_details: Option<Vec<Value>>,
}

/// Serde borrows a `Cow` only where it is not directly inside an `Option`.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Chunk<'_> {
    /// The JSON on either side of the text's string, if this chunk says nothing but that text.
    fn envelope(&self, json: &str) -> Option<(String, String)> {
        let Self { choices: Some(choices), usage: None, error: None, .. } = self else {
            return None;
        };
        let [Choice { delta: Some(delta), finish_reason: None, logprobs: None, error: None }] =
            &choices[..]
        else {
            return None;
        };
        let Delta {
            content: Some(Text(Cow::Borrowed(text))),
            reasoning_content: None,
            reasoning: None,
            refusal: None,
            tool_calls: None,
            reasoning_details: None,
        } = delta
        else {
            return None;
        };
        // The text is a slice of the JSON, between its quotes.
        let start = text.as_ptr().addr().checked_sub(json.as_ptr().addr() + 1)?;
        Some((json.get(..start)?.into(), json.get(start + text.len() + 2..)?.into()))
    }
}

#[derive(Default)]
pub struct ChatReader {
    output: Output,
    finished: bool,
    readout: Readout,
    logprobs: Logprobs,
    /// How many characters at the end of the prompt are to be measured.
    echoed: usize,
    /// The `index` that the server gave each call.
    indices: Vec<Option<u64>>,
    reasoning_details: Vec<Value>,
    /// What stood before and after the text of the last chunk that held nothing else.
    envelope: Option<(String, String)>,
}

impl ChatReader {
    /// `echoed` is how many characters at the end of the prompt are to be scored.
    pub fn new(readout: Readout, echoed: usize) -> Self {
        Self { readout, echoed, ..Self::default() }
    }

    /// Most servers send each token in the same envelope, which need not be parsed again.
    fn absorb_repeat(&mut self, json: &str) -> Option<()> {
        let (before, after) = self.envelope.as_ref()?;
        let string = json.strip_prefix(before.as_str())?.strip_suffix(after.as_str())?;
        let inner = string.strip_prefix('"')?.strip_suffix('"')?;
        if inner.bytes().all(|byte| byte != b'"' && byte != b'\\') {
            self.output.text.push_str(inner);
        } else {
            self.output.text.push_str(&serde_json::from_str::<String>(string).ok()?);
        }
        Some(())
    }

    fn absorb(&mut self, json: &str) -> Result<(), ApiError> {
        let chunk: Chunk = wire::parse(json)?;
        self.envelope = chunk.envelope(json).or(self.envelope.take());
        let choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.as_ref().or(choice.as_ref().and_then(|c| c.error.as_ref()))
        {
            return Err(ApiError::from_json(error));
        }
        if let Some(usage) = chunk.usage {
            self.output.bill = bill(&usage, "prompt", "completion").or(self.output.bill);
        }
        self.logprobs.add_echo(&chunk.prompt_logprobs.unwrap_or_default(), self.echoed);
        let Some(Choice { mut delta, finish_reason, logprobs, .. }) = choice else { return Ok(()) };
        for token in logprobs.and_then(|tokens| tokens.content).unwrap_or_default() {
            self.logprobs.add(token);
        }
        if let Some(delta) = &mut delta {
            self.reasoning_details.extend(delta.reasoning_details.take().unwrap_or_default());
            delta.tool_calls.iter().flatten().for_each(|piece| self.absorb_call(piece));
        }
        let output = &mut self.output;
        if let Some(delta) = delta {
            output.text.extend(delta.content.map(|text| text.0));
            // Some servers send the same thinking under both names.
            output.reasoning.extend(delta.reasoning_content.or(delta.reasoning).map(|text| text.0));
            if let Some(Text(refusal)) = delta.refusal.filter(|text| !text.0.is_empty()) {
                output.text.push_str(&refusal);
                output.finish = Finish::Refused;
            }
        }
        match finish_reason.as_deref() {
            None | Some("") => return Ok(()),
            Some("length" | "repetition") => output.finish = Finish::CutOff,
            Some("content_filter") => output.finish = Finish::Filtered,
            Some(reason @ ("error" | "abort" | "server_interrupted")) => {
                return Err(ApiError::broken(format!(
                    "the server ended the reply with `{reason}`"
                )));
            }
            Some(_) => {}
        }
        self.finished = true;
        Ok(())
    }

    /// A piece goes on with the call that has its index, unless it brings another id or name.
    fn absorb_call(&mut self, piece: &Value) {
        let (calls, index) = (&mut self.output.calls, piece["index"].as_u64());
        let [id, name] = [&piece["id"], &piece["function"]["name"]]
            .map(|text| text.as_str().unwrap_or_default());
        let goes_on = |&at: &usize| {
            if id.is_empty() {
                name.is_empty() || calls[at].name.is_empty() || index.is_some()
            } else {
                calls[at].id == id
            }
        };
        let at = self
            .indices
            .iter()
            .rposition(|known| *known == index)
            .filter(goes_on)
            .unwrap_or(calls.len());
        if at == calls.len() {
            calls.push(ToolCall { id: id.into(), ..ToolCall::default() });
            self.indices.push(index);
        }
        if !name.is_empty() {
            calls[at].name = name.into();
        }
        match &piece["function"]["arguments"] {
            Value::String(more) => calls[at].arguments.push_str(more),
            Value::Null => {}
            whole => calls[at].arguments = whole.to_string(),
        }
    }

    /// Without a finish reason or any text, what came was not a reply.
    fn require_reply(&self) -> Result<(), ApiError> {
        let is_reply =
            self.finished || !self.output.text.is_empty() || !self.output.calls.is_empty();
        is_reply.then_some(()).ok_or_else(|| ApiError::broken("the reply holds no choice"))
    }
}

impl Reader for ChatReader {
    fn event(&mut self, data: &str) -> Result<ControlFlow<()>, ApiError> {
        if data.starts_with("[DONE]") {
            return self.require_reply().map(ControlFlow::Break);
        }
        if self.absorb_repeat(data).is_some() {
            return Ok(ControlFlow::Continue(()));
        }
        self.absorb(data).map(ControlFlow::Continue)
    }

    fn whole(&mut self, body: &str) -> Result<(), ApiError> {
        self.absorb(body)?;
        self.require_reply()
    }

    fn is_complete(&self) -> bool {
        self.finished
    }

    fn written(&self) -> usize {
        self.output.bytes()
    }

    fn finish(self: Box<Self>) -> Output {
        let Self { mut output, reasoning_details, readout, logprobs, .. } = *self;
        output.measure = logprobs.measure(readout);
        if !output.calls.is_empty() {
            // Servers differ in which name they read, and a model forgets what is not sent back.
            let thinking = || Some(&*output.reasoning).filter(|text| !text.is_empty()).into();
            let details = Some(reasoning_details).filter(|details| !details.is_empty()).into();
            output.native = object([
                ("reasoning_content", thinking()),
                ("reasoning", thinking()),
                ("reasoning_details", details),
            ])
            .into();
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_envelope_gives_the_same_text_as_parsing() {
        let mut reader = ChatReader::default();
        for string in [r#""a""#, r#""\n\u00e9""#, "null", r#""b","reasoning":"c""#, r#""d""#] {
            let chunk = format!(r#"{{"choices":[{{"delta":{{"content":{string}}}}}]}}"#);
            assert!(reader.event(&chunk).unwrap().is_continue());
        }
        assert!(reader.envelope.is_some());
        assert_eq!((&*reader.output.text, &*reader.output.reasoning), ("a\nébd", "c"));
    }
}
