//! The row that a reply, a failure or an imported message becomes.

use serde_json::json;

use crate::answer::{Parts, split_thinking};
use crate::model::{Finish, Output, Reply};
use crate::pool::{Candidate, Imported, Json, Message, Origin, Refusal, Role, Status};

/// `prompt` is the list of messages that was sent.
pub fn answered(blank: Candidate, prompt: &Json, reply: Reply) -> Candidate {
    let Output { text, reasoning, finish, bill } = reply.output;
    let candidate = with_text(blank, split_thinking(&text), &reasoning, finish);
    let mut message = Message::new(Role::Assistant, candidate.response.clone().unwrap_or_default());
    message
        .fields
        .extend(candidate.reasoning.clone().map(|text| ("reasoning_content".into(), text.into())));
    Candidate {
        messages: Some(prompt.pushed(&message)),
        request: Some(reply.request),
        tokens: bill.map(|bill| bill.tokens),
        latency_ms: Some(reply.latency_ms),
        cost_usd: reply.cost.map(Into::into),
        created_at: reply.created_at,
        ..candidate
    }
}

pub fn failed(blank: Candidate, prompt: &Json, cause: String) -> Candidate {
    Candidate { status: Status::Error, error: Some(cause), messages: Some(prompt.clone()), ..blank }
}

/// A candidate that was made elsewhere.
pub fn import(idx: u32, step: u32, prompt: &Json, imported: Imported) -> Candidate {
    let Imported { message, scores, extra } = imported;
    let refusal = message.text_field("refusal");
    let parts =
        split_thinking(refusal.filter(|_| message.content.is_empty()).unwrap_or(&message.content));
    let finish = match message.text_field("finish_reason") {
        _ if refusal.is_some() => Finish::Refused,
        reason if reason == Some("length") || parts.unfinished => Finish::CutOff,
        _ => Finish::Complete,
    };
    let reasoning = message.text_field("reasoning_content").or(message.text_field("reasoning"));
    let blank = Candidate::new(idx, Origin::Import, step);
    let mut candidate = with_text(blank, parts, reasoning.unwrap_or_default(), finish);
    if candidate.status == Status::Empty && message.calls_tools() {
        candidate.status = Status::Ok;
    }
    Candidate {
        messages: Some(prompt.pushed(&message)),
        details: extra.map(|row| Json::of(&json!({"row": row}))),
        scores,
        ..candidate
    }
}

/// `thinking` is what came apart from the text.
fn with_text(blank: Candidate, parts: Parts, thinking: &str, finish: Finish) -> Candidate {
    let is_blank = parts.response.trim().is_empty();
    let (status, refusal) = match finish {
        Finish::CutOff => (Status::Truncated, None),
        Finish::Filtered if !is_blank => (Status::Truncated, Some(Refusal::Partial)),
        Finish::Filtered | Finish::Refused => (Status::Ok, Some(Refusal::Full)),
        Finish::Complete if is_blank => (Status::Empty, None),
        Finish::Complete => (Status::Ok, None),
    };
    let reasoning = match (thinking.trim(), parts.reasoning) {
        ("", inline) => Some(inline).filter(|text| !text.is_empty()),
        (apart, inline) => Some(format!("{apart}\n\n{inline}").trim_end().into()),
    };
    Candidate { status, refusal, response: Some(parts.response), reasoning, ..blank }
}
