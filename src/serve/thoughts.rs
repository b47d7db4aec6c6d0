//! The thinking behind recent tool calls.
//!
//! A provider wants it back, signed or encrypted as it came, with the calls' results. A client has no
//! place to keep it.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::Value;

use crate::digest;
use crate::model::NATIVE;
use crate::pool::{Message, ToolCall};

const KEPT_TURNS: usize = 4096;

/// The latest first.
#[derive(Default)]
pub struct Thoughts(Mutex<VecDeque<(String, Value)>>);

impl Thoughts {
    /// `before` is the message that the call answers.
    pub fn keep(&self, before: &Message, call: &ToolCall, native: Value) {
        let mut kept = self.0.lock().expect("no holder panics");
        kept.truncate(KEPT_TURNS - 1);
        kept.push_front((key(before, call), native));
    }

    /// It is sent as it is, so any that comes from the client is dropped.
    pub fn restore(&self, messages: &mut [Message]) {
        for at in 0..messages.len() {
            let call = messages[at].calls().into_iter().next();
            let native = messages[..at]
                .last()
                .zip(call)
                .and_then(|(before, call)| self.find(&key(before, &call)));
            messages[at].fields.shift_remove(NATIVE);
            messages[at].fields.extend(native.map(|native| (NATIVE.to_owned(), native)));
        }
    }

    fn find(&self, wanted: &str) -> Option<Value> {
        let kept = self.0.lock().expect("no holder panics");
        kept.iter().find(|(key, _)| key == wanted).map(|(_, native)| native.clone())
    }
}

/// Some servers number their calls, so an id alone would not tell conversations apart.
fn key(before: &Message, call: &ToolCall) -> String {
    digest::hex(&(&before.content, &call.id))
}
