//! Calling a model.
//!
//! A [`Caller`] is the only way to do it, and takes every request down one path:
//! journal ▸ budget ▸ pace ▸ retry ▸ provider. A [`Backend`] is the provider at the end of it: an
//! HTTP API in one of three wire formats, the embedded engine, or the Claude CLI.

mod call;
mod claude;
pub mod cli;
mod http;
#[cfg(feature = "local")]
mod local;
mod openai;
mod price;
mod readout;
mod settings;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use call::{Batches, Caller, Calls, Ledger, Lost, Purchases, Traffic};
pub use http::endpoint::{Endpoint, Key};
pub use http::models::list_models;
pub use price::{Price, Rates};
pub use readout::{Readout, Route};
pub use settings::{
    Api, Batching, Limits, Loading, Overrides, Precision, Provider, Reasoning, Sampling, Settings,
};

use crate::error::Diagnostic;
use crate::pool::{Json, Message, Role, Spend, Tokens, Tool, ToolCall, Usd};
use http::replicas::{Home, Replicas};

/// One call. The sampling settings belong to the model's [`Settings`].
#[derive(Clone, Debug)]
pub struct Request {
    pub messages: Arc<[Message]>,
    pub options: Arc<Options>,
    pub seed: u32,
    /// Set when other requests share this long prompt, so that caching it pays.
    pub cache_key: Option<String>,
    home: Home,
}

/// What a request asks for besides text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Options {
    pub tools: Vec<Tool>,
    /// The reply must be JSON of this shape.
    pub schema: Option<Value>,
    /// Earlier turns had the tools, and this one may call none.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_last_turn: bool,
    #[serde(skip_serializing_if = "Overrides::is_empty")]
    pub overrides: Overrides,
}

impl Options {
    fn callable(&self) -> &[Tool] {
        if self.is_last_turn { &[] } else { &self.tools }
    }
}

/// What a model answered. It is stored in the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub output: Output,
    /// The parameters really sent.
    pub request: Json,
    pub latency_ms: u64,
    pub cost: Option<Usd>,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub created_at: DateTime<Utc>,
}

impl Reply {
    fn new(output: Output, request: Json, latency: Duration, model: &Settings) -> Self {
        Self {
            cost: output.bill.and_then(|bill| model.cost(&bill)),
            output,
            request,
            latency_ms: latency.as_millis().try_into().unwrap_or(u64::MAX),
            created_at: Utc::now().trunc_subsecs(6),
        }
    }

    pub fn spend(&self) -> Spend {
        Spend::of_call(self.output.bill.map(|bill| bill.tokens), self.latency_ms, self.cost)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    pub text: String,
    pub reasoning: String,
    pub finish: Finish,
    pub bill: Option<Bill>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// With calls: the turn in the API's own shape, which it must be sent back in.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub native: Value,
    /// The number that the model's [`Readout`] asks for, if it gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measure: Option<f64>,
}

/// The field of a message that holds [`Output::native`].
pub const NATIVE: &str = "bestofn_native";

impl Output {
    fn bytes(&self) -> usize {
        self.text.len()
            + self.reasoning.len()
            + self.calls.iter().map(|call| call.arguments.len() + 1).sum::<usize>()
    }

    /// The turn that a conversation goes on from.
    pub fn to_message(&self) -> Message {
        let mut message = Message::new(Role::Assistant, &self.text);
        message.fields = wire::object([
            ("reasoning_content", Some(&*self.reasoning).filter(|text| !text.is_empty()).into()),
            ("tool_calls", ToolCall::to_chat(&self.calls).into()),
            (NATIVE, self.native.clone()),
        ]);
        message
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    #[default]
    Complete,
    /// A token limit, or anything else that ended the reply before the model did.
    CutOff,
    /// The model declined, and the API says so.
    Refused,
    /// The provider's filter stopped the reply.
    Filtered,
}

/// The usage that a provider reports, with the details that affect the price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bill {
    pub tokens: Tokens,
    /// Input tokens that were written to the prompt cache.
    pub cache_writes: u64,
    /// Those of them that are kept for longer than the default, at a higher price.
    pub long_cache_writes: u64,
    /// The provider's own figure, where it gives one.
    pub usd: Option<f64>,
}

/// Why one attempt gave no reply, sorted by what to do about it.
#[derive(Debug)]
enum Failure {
    /// Wait, without using up an attempt.
    RateLimited { after: Option<Duration> },
    /// Try again.
    Transient { cause: String, after: Option<Duration>, maybe_billed: bool },
    /// The provider will leave out a parameter that was rejected. Try again at once.
    Adjusted,
    /// This prompt cannot be answered, though others can.
    Prompt(String),
    /// This request failed for good, for a reason that may hold for all of them.
    Rejected { cause: String, maybe_billed: bool },
    /// No request can succeed.
    Fatal(Diagnostic),
}

impl Failure {
    /// A reply that began and did not finish.
    fn broken(cause: impl std::fmt::Display) -> Self {
        Self::Transient { cause: cause.to_string(), after: None, maybe_billed: true }
    }
}

/// What a response's headers say is left of a limit.
#[derive(Clone, Copy, Debug)]
struct Quota {
    remaining: f64,
    reset: Duration,
}

/// What a provider tells the caller while a request is under way.
trait Observer: Sync {
    /// The server answered with these limits, accepting the request or not.
    fn answered(&self, quotas: [Option<Quota>; 2], rate_limited: bool);
    /// The model has read the prompt and begun to write.
    fn began(&self);
}

enum Backend {
    Http(Box<http::Client>),
    Replicas(Replicas),
    Cli(Box<cli::Oracle>),
    #[cfg(feature = "local")]
    Local(Box<local::Engine>),
}

impl Backend {
    /// Prepares a client, or downloads and loads the embedded model.
    #[cfg_attr(not(feature = "local"), expect(clippy::unused_async))]
    async fn connect(settings: &Settings) -> anyhow::Result<Self> {
        Ok(match &settings.endpoints[..] {
            [only] => Self::Http(Box::new(http::Client::new(only, settings)?)),
            [_, ..] => Self::Replicas(Replicas::new(settings)?),
            #[cfg(feature = "local")]
            [] => Self::Local(Box::new(local::Engine::load(settings).await?)),
            #[cfg(not(feature = "local"))]
            [] => return Err(no_engine().into()),
        })
    }

    /// Makes one attempt. Returns the output and the parameters sent.
    async fn send(
        &self,
        request: &Request,
        observer: &impl Observer,
    ) -> Result<(Output, Json), Failure> {
        match self {
            Self::Http(client) => client.send(request, observer).await,
            Self::Replicas(replicas) => Box::pin(replicas.send(request, observer)).await,
            Self::Cli(oracle) => Box::pin(oracle.send(request)).await,
            #[cfg(feature = "local")]
            Self::Local(engine) => {
                // The samples of a prompt share a batch, so none should wait for another.
                observer.began();
                engine.send(request).await
            }
        }
    }
}

/// Says whether the embedded engine has this model at hand, or could download it.
pub fn examine_cache(model: &str) -> Result<String, Diagnostic> {
    #[cfg(feature = "local")]
    return crate::hub::examine_cache(model);
    #[cfg(not(feature = "local"))]
    Err(no_engine().at(format_args!("`{model}`")))
}

#[cfg(not(feature = "local"))]
fn no_engine() -> Diagnostic {
    Diagnostic::bad_input("this build has no embedded model")
        .hint("build with the `local` feature, which is a default")
}

/// About how many tokens a prompt has, at four bytes each.
pub fn likely_tokens(messages: &[Message]) -> u64 {
    messages.iter().map(|message| message.content.len() as u64 / 4 + 4).sum()
}
