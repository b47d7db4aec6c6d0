//! The errors of every server, read into one shape and sorted by what to do about them.

use serde_json::Value;

/// An account that is out of money says so with a 429, which waiting will not cure.
const NO_QUOTA: [&str; 6] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "billing_not_active",
    "spend_limit_exceeded",
    "spend_limit_reached",
];

/// Phrases for a prompt that is too long or against policy.
const BAD_PROMPT: [&str; 15] = [
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "exceed_context",
    "maximum model length",
    "prompt is too long",
    "input is too long",
    "string_above_max_length",
    "request too large",
    "invalid_prompt",
    "_policy",
    "content_filter",
    "content filter",
];

#[derive(Debug, Default)]
pub struct ApiError {
    /// Absent when the error came inside a stream, and names no status.
    pub status: Option<u16>,
    /// The request was accepted, and failed later.
    pub in_stream: bool,
    pub message: String,
    /// The parameter at fault, if the server names one.
    pub param: Option<String>,
    /// Its types and codes, joined.
    labels: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    NoQuota,
    BadKey,
    UnknownModel,
    WrongUrl,
    BadPrompt,
    RateLimit,
    Transient,
    BadRequest,
}

impl ApiError {
    pub fn from_response(status: u16, body: &str) -> Self {
        let error = serde_json::from_str(body).map_or_else(
            |_| Self { message: page_title(body).into(), ..Self::default() },
            |json| Self::from_json(&json),
        );
        Self { status: Some(status), in_stream: false, ..error }
    }

    /// From an error object, or an object that holds one under `error`.
    pub fn from_json(json: &Value) -> Self {
        let json = json.get(0).unwrap_or(json);
        let error = json.get("error").filter(|error| !error.is_null()).unwrap_or(json);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let message =
            [&error["message"], &error["detail"]].into_iter().find(|value| !value.is_null());
        let labels = [&error["type"], &error["code"], &error["details"]["error_code"]];
        Self {
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()),
            in_stream: true,
            message: text(message.unwrap_or(error)),
            param: error["param"].as_str().map(Into::into),
            labels: labels.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
        }
    }

    /// A stream that is malformed or cut short.
    pub fn broken(cause: impl std::fmt::Display) -> Self {
        Self { message: cause.to_string(), status: None, in_stream: true, ..Self::default() }
    }

    /// A stream that is not worth asking for again.
    pub fn hopeless(cause: String) -> Self {
        Self { labels: "invalid_request".into(), ..Self::broken(cause) }
    }

    pub fn kind(&self) -> Kind {
        let words = format!("{} {}", self.labels, self.message).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let no_such = says(&[
            "not_found",
            "not found",
            "not exist",
            "unknown model",
            "invalid model",
            "not a valid model",
        ]);
        match self.status {
            _ if says(&NO_QUOTA) => Kind::NoQuota,
            Some(402) => Kind::NoQuota,
            Some(401) => Kind::BadKey,
            // The words of a busy server can sound like those for a bad prompt.
            Some(429) if says(&["request too large"]) => Kind::BadPrompt,
            Some(500..) if says(&["context_length_exceeded", "exceed_context"]) => Kind::BadPrompt,
            None | Some(..429 | 430..500) if says(&BAD_PROMPT) => Kind::BadPrompt,
            Some(413) => Kind::BadPrompt,
            Some(403) if says(&["moderation", "flagged"]) => Kind::BadPrompt,
            Some(400 | 403 | 404) if no_such && says(&["model"]) => Kind::UnknownModel,
            Some(403) => Kind::BadKey,
            Some(300..400 | 404 | 405 | 501) if !self.in_stream => Kind::WrongUrl,
            Some(429) if !self.in_stream => Kind::RateLimit,
            Some(408 | 409 | 429 | 500..) => Kind::Transient,
            Some(400..) => Kind::BadRequest,
            _ if says(&["invalid_request"]) => Kind::BadRequest,
            _ => Kind::Transient,
        }
    }

    /// Whether the message has this name in it as a whole word.
    pub fn mentions(&self, name: &str) -> bool {
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        self.message.to_lowercase().split(|c| !is_part(c)).any(|word| word == name)
    }
}

/// A proxy's error page says all that it has to say in its title.
fn page_title(body: &str) -> &str {
    let title = body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    title.map_or(body, |(title, _)| title)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_sorted_by_their_cure() {
        for (status, body, kind) in [
            (429, r#"{"error":{"type":"insufficient_quota","message":"x"}}"#, Kind::NoQuota),
            (
                429,
                r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#,
                Kind::NoQuota,
            ),
            (429, r#"{"error":{"code":"rate_limit_exceeded","message":"slow"}}"#, Kind::RateLimit),
            (
                429,
                r#"{"error":{"message":"Request too large for gpt on tokens per min"}}"#,
                Kind::BadPrompt,
            ),
            (400, r#"{"error":{"message":"prompt is too long: 9 > 8"}}"#, Kind::BadPrompt),
            (400, r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#, Kind::BadPrompt),
            (
                404,
                r#"{"error":{"type":"not_found_error","message":"model: x"}}"#,
                Kind::UnknownModel,
            ),
            (404, r#"{"error":"model 'x' not found"}"#, Kind::UnknownModel),
            (404, r#"{"detail":"Not Found"}"#, Kind::WrongUrl),
            (502, "<html><title>Bad Gateway</title></html>", Kind::Transient),
            (529, r#"{"error":{"type":"overloaded_error"}}"#, Kind::Transient),
            (
                503,
                r#"{"error":{"message":"no room; try increasing context size"}}"#,
                Kind::Transient,
            ),
            (429, r#"{"error":{"code":"rate_limit_policy"}}"#, Kind::RateLimit),
            (422, "{}", Kind::BadRequest),
        ] {
            assert_eq!(ApiError::from_response(status, body).kind(), kind, "{body}");
        }
    }
}
