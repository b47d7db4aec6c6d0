//! What a model has shown that it rejects, so that later requests leave it out.

use std::sync::RwLock;

use crate::model::Overrides;
use crate::model::wire::Body;
use crate::model::wire::errors::ApiError;

/// The parameters that a request can do without, in the order in which they are suspected: a
/// message that names two, such as `temperature` and `thinking`, blames the first.
const OPTIONAL: [&str; 19] = [
    "top_k",
    "top_p",
    "temperature",
    "presence_penalty",
    "frequency_penalty",
    "seed",
    "stop",
    "stop_sequences",
    "stream_options",
    "prompt_cache_key",
    "cache_control",
    "logprobs",
    "include",
    "reasoning.summary",
    "reasoning_effort",
    "thinking_token_budget",
    "reasoning",
    "output_config.effort",
    "thinking",
];

/// The token cap is never dropped, but Chat Completions has two names for it.
const CAPS: [(&str, &str); 2] =
    [("max_tokens", "max_completion_tokens"), ("max_completion_tokens", "max_tokens")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    Drop(&'static str),
    Rename(&'static str, &'static str),
}

#[derive(Default)]
pub struct Quirks(RwLock<Vec<Quirk>>);

impl Quirks {
    pub fn apply(&self, body: &mut Body) {
        for quirk in self.0.read().expect("no holder panics").iter() {
            match *quirk {
                Quirk::Drop(path) => {
                    if let Some((outer, inner)) = path.split_once('.') {
                        let parameters =
                            body.get_mut(outer).and_then(|outer| outer.as_object_mut());
                        if parameters.is_some_and(|left| {
                            left.shift_remove(inner).is_some() && left.is_empty()
                        }) {
                            body.shift_remove(outer);
                        }
                    } else {
                        body.shift_remove(path);
                    }
                }
                Quirk::Rename(from, to) => {
                    let value = body.shift_remove(from);
                    body.extend(value.map(|value| (to.to_owned(), value)));
                }
            }
        }
    }

    /// Finds the parameter of `sent` that an error is about. Also says whether that is news.
    pub fn learn(&self, error: &ApiError, sent: &Body, is_chat: bool) -> Option<(Quirk, bool)> {
        let quirk = blame(error, sent, is_chat)?;
        let mut known = self.0.write().expect("no holder panics");
        if matches!(quirk, Quirk::Rename(from, to) if known.contains(&Quirk::Rename(to, from))) {
            return None;
        }
        let is_new = !known.contains(&quirk);
        if is_new {
            known.push(quirk);
        }
        Some((quirk, is_new))
    }
}

/// Whether an error is about a value that one request chose, which says nothing of the next.
pub fn blames_request(error: &ApiError, sent: &Body, own: &Overrides) -> bool {
    let is_own = match blame(error, sent, false) {
        Some(Quirk::Drop("temperature")) => own.temperature.is_some(),
        Some(Quirk::Drop("top_p")) => own.top_p.is_some(),
        Some(Quirk::Drop("stop" | "stop_sequences")) => own.stop.is_some(),
        _ => false,
    };
    is_own && !is_unknown(error) && !error.mentions("deprecated")
}

fn is_unknown(error: &ApiError) -> bool {
    let words = ["unsupported", "supported", "unknown", "unrecognized", "permitted"];
    words.iter().any(|word| error.mentions(word))
}

fn blame(error: &ApiError, sent: &Body, is_chat: bool) -> Option<Quirk> {
    let is_cap = |(from, _): &(&str, &str)| sent.contains_key(*from) && error.mentions(from);
    if let Some((from, to)) = CAPS.into_iter().find(is_cap) {
        // Otherwise it is the value that is wrong, which the user has to settle.
        let wrong_name = is_chat && is_unknown(error);
        return wrong_name.then_some(Quirk::Rename(from, to));
    }
    let was_sent = |path: &&str| match path.split_once('.') {
        Some((outer, inner)) => sent.get(outer).is_some_and(|outer| outer.get(inner).is_some()),
        None => sent.contains_key(*path),
    };
    // A request that lists the likeliest tokens has no other purpose.
    let is_needed =
        |path: &str| matches!(path, "logprobs" | "include") && sent.contains_key("top_logprobs");
    let mut suspects = OPTIONAL.into_iter().filter(was_sent).filter(|path| !is_needed(path));
    match error.param.as_deref().filter(|param| !param.is_empty()) {
        Some(param) => {
            suspects.find(|path| param == *path || param.starts_with(&format!("{path}.")))
        }
        None => suspects.find(|path| {
            let is_effort = *path == "output_config.effort"
                && (error.mentions("effort")
                    || error.mentions("output_config") && !error.mentions("format"));
            let is_include = *path == "include" && error.mentions("logprobs");
            is_effort || is_include || path.split('.').all(|name| error.mentions(name))
        }),
    }
    .map(Quirk::Drop)
}
