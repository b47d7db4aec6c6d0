//! The prompts that `bestofn` writes itself, from the templates under `prompts/`.
//!
//! What came from a model or a dataset goes into them as JSON, so it cannot close a delimiter.

use std::sync::LazyLock;

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

use crate::pool::{Message, Role};

pub const FALLBACK: &str = include_str!("../prompts/fallback.jinja");
pub const MOCK_TOOL: &str = include_str!("../prompts/mock_tool.jinja");
#[cfg(feature = "local")]
pub const PLAIN_MODEL: &str = include_str!("../prompts/plain_model.jinja");
pub const REFUSAL: &str = include_str!("../prompts/refusal.jinja");
pub const TASK: &str = include_str!("../prompts/task.jinja");

/// The longest text that is quoted whole, in bytes.
const LONGEST_QUOTE: usize = 24_000;

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    // Jinja's own `tojson` is for HTML, and would make code hard to read.
    environment.add_filter("json", |value: minijinja::Value| {
        serde_json::to_string(&value).unwrap_or_default()
    });
    environment
});

pub fn render(template: &str, variables: &impl Serialize) -> String {
    ENVIRONMENT.render_str(template, Serde(variables)).expect("the built-in templates are valid")
}

/// A conversation of that one message.
pub fn question(template: &str, variables: &impl Serialize) -> Vec<Message> {
    vec![Message::new(Role::User, render(template, variables))]
}

/// A long text loses its start, since the answer is at its end.
pub fn shortened(text: &str) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(LONGEST_QUOTE)) {
        0 => text.into(),
        start => format!("[…] {}", &text[start..]),
    }
}
