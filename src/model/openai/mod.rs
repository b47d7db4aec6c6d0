//! OpenAI's two wire formats.

mod chat;
mod logprobs;
mod responses;
mod reward;

use serde_json::{Value, json};

pub use chat::Chat;
pub use responses::Responses;
pub use reward::Reward;

use super::wire::adapt;
use super::{Bill, Request};
use crate::pool::Tokens;

/// Reads a `usage` object, in which the two formats differ only by their words for the two sides.
fn bill(usage: &Value, input: &str, output: &str) -> Option<Bill> {
    let side = |name| (&usage[format!("{name}_tokens")], &usage[format!("{name}_tokens_details")]);
    let ((input, input_details), (output, output_details)) = (side(input), side(output));
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let tokens = Tokens {
        input: input.as_u64()?,
        cached: count(&input_details["cached_tokens"]),
        output: output.as_u64()?,
        // SGLang puts it at the top.
        reasoning: count(&output_details["reasoning_tokens"])
            .max(count(&usage["reasoning_tokens"])),
    };
    Some(Bill {
        tokens,
        cache_writes: count(&input_details["cache_write_tokens"]),
        long_cache_writes: count(&input_details["cache_write_tokens_details"]["ttl_12h_tokens"]),
        usd: usage["cost"].as_f64(),
    })
}

/// How both formats describe the schema of a reply.
fn format(request: &Request) -> Option<Value> {
    let (schema, strict) = adapt::reply(request.options.schema.as_ref()?);
    Some(json!({"name": "answer", "schema": schema, "strict": strict}))
}
