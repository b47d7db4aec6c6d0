//! One attempt at a streamed request, in any of the three wire formats.

pub mod adapt;
pub mod endpoint;
pub mod errors;
mod headers;
mod quirks;
mod sse;
pub mod wire;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Response, Url};
use serde_json::Value;
use tokio::time::timeout;

use super::{Api, Failure, Observer, Output, Readout, Request, Settings, claude, openai};
use crate::error::Diagnostic;
use crate::pool::Json;
use crate::{net, words};
use adapt::Names;
use endpoint::Endpoint;
use errors::{ApiError, Kind};
use quirks::{Quirk, Quirks};
use wire::{Body, Reader, Wire};

/// Far above any model's output limit. It keeps a server that never stops from filling memory.
const MAX_REPLY_BYTES: usize = 32 << 20;
/// Keep-alives are not silence, but a reply that adds no text for this many timeouts is stuck.
const STUCK: u32 = 6;
const MAX_ERROR_BYTES: usize = 64 << 10;

pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
    url: Url,
    wire: Box<dyn Wire>,
    settings: Settings,
    account: Vec<(&'static str, String)>,
    silence: Duration,
    quirks: Quirks,
    /// Once the server has answered, a failure to connect is an outage and not a wrong address.
    reached: AtomicBool,
}

impl Client {
    pub fn new(endpoint: &Endpoint, settings: &Settings) -> anyhow::Result<Self> {
        let wire = wire_for(endpoint, settings);
        let url = endpoint.url(wire.route(), wire.is_under_version());
        let account =
            [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")]
                .into_iter()
                .filter(|_| endpoint.api.is_some() && endpoint.key.is_some())
                .filter_map(|(header, name)| Some((header, net::variable(name)?)));
        Ok(Self {
            http: net::client(&url)?,
            account: account.collect(),
            endpoint: endpoint.clone(),
            url,
            wire,
            settings: settings.clone(),
            silence: settings.limits.timeout,
            quirks: Quirks::default(),
            reached: AtomicBool::new(false),
        })
    }

    pub(super) async fn send(
        &self,
        request: &Request,
        observer: &impl Observer,
    ) -> Result<(Output, Json), Failure> {
        let (overrides, sampling) = (&request.options.overrides, &self.settings.sampling);
        let own = || {
            wire_for(
                &self.endpoint,
                &Settings { sampling: sampling.with(overrides), ..self.settings.clone() },
            )
        };
        let mut sent = if overrides.is_empty() {
            self.wire.parameters(request)
        } else {
            own().parameters(request)
        };
        if overrides.must_call {
            sent.insert(
                "tool_choice".into(),
                if self.endpoint.api.is_some() {
                    "required".into()
                } else {
                    serde_json::json!({"type": "any"})
                },
            );
        }
        merge(&mut sent, &sampling.extra_body);
        self.quirks.apply(&mut sent);
        let names = Names::of(&request.options.tools);
        let mut response = self.post(&sent, self.wire.conversation(request, &names)).await?;
        self.reached.store(true, Ordering::Relaxed);
        let status = response.status();
        observer.answered(headers::quotas(response.headers()), status.as_u16() == 429);
        if !status.is_success() {
            let body = self.read_to_end(&mut response, Vec::new(), MAX_ERROR_BYTES).await;
            let body = body.unwrap_or_default();
            let error = ApiError::from_response(status.as_u16(), &String::from_utf8_lossy(&body));
            return Err(self.failure(&error, response.headers(), &sent, overrides));
        }
        let mut reader = self.wire.reader(request, &sent);
        match self.read(response, &mut *reader, observer).await {
            Ok(()) => {
                let mut output = reader.finish();
                tracing::trace!("reply {}", Json::of(&output).text());
                for (number, call) in output.calls.iter_mut().enumerate() {
                    names.restore(&mut call.name);
                    if call.id.is_empty() {
                        call.id = format!("call_{}_{number}", request.messages.len());
                    }
                }
                Ok((output, Json::of(&sent)))
            }
            Err(error) => Err(self.failure(&error, &HeaderMap::new(), &sent, overrides)),
        }
    }

    async fn post(&self, parameters: &Body, conversation: Body) -> Result<Response, Failure> {
        #[derive(serde::Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            parameters: &'a Body,
            #[serde(flatten)]
            conversation: Body,
        }

        let body = Json::of(&Whole { parameters, conversation });
        tracing::trace!("POST {} {}", net::public(&self.url), body.text());
        let key = self.endpoint.key.as_ref().map(|key| key.0.as_str());
        let mut post = self.http.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(key) = key {
            post = post.bearer_auth(key);
        }
        for (name, value) in self.account.iter().chain(&self.wire.headers(parameters, key)) {
            post = post.header(*name, value);
        }
        match timeout(self.silence, post.body(body.text().to_owned()).send()).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) if error.is_connect() || error.is_builder() => {
                Err(self.unreachable(error))
            }
            Ok(Err(error)) => Err(Failure::broken(net::cause(error))),
            Err(_) => Err(Failure::broken(self.silent().message)),
        }
    }

    async fn read(
        &self,
        mut response: Response,
        reader: &mut dyn Reader,
        observer: &impl Observer,
    ) -> Result<(), ApiError> {
        let mut next = self.chunk(&mut response).await?;
        let started = Instant::now();
        while next.as_ref().is_some_and(|chunk| chunk.trim_ascii().is_empty())
            && started.elapsed() < self.silence * STUCK
        {
            next = self.chunk(&mut response).await?;
        }
        if let Some(start) =
            next.as_ref().filter(|chunk| chunk.trim_ascii_start().starts_with(b"{"))
        {
            let body = self.read_to_end(&mut response, start.to_vec(), MAX_REPLY_BYTES).await?;
            return reader.whole(&String::from_utf8_lossy(&body));
        }
        let mut events = sse::Decoder::default();
        let mut progress = (0, started);
        loop {
            // At the end, a blank line completes an event that the server left open.
            let chunk = next.as_deref().unwrap_or(b"\n\n");
            let flow = events.feed(chunk, |data| match str::from_utf8(data) {
                Ok(data) => reader.event(data),
                Err(_) => reader.event(&String::from_utf8_lossy(data)),
            })?;
            let written = reader.written();
            if flow.is_break() {
                break;
            } else if written + events.pending() > MAX_REPLY_BYTES {
                return Err(too_large());
            } else if next.is_none() {
                let early = || ApiError::broken("the reply ended before it was complete");
                return reader.is_complete().then_some(()).ok_or_else(early);
            } else if written > progress.0 {
                progress = (written, Instant::now());
                observer.began();
            } else if progress.1.elapsed() > self.silence * STUCK {
                return Err(ApiError::broken(format!(
                    "the reply did not grow for {:?}",
                    self.silence * STUCK
                )));
            }
            next = match self.chunk(&mut response).await {
                Err(_) if reader.is_complete() => return Ok(()),
                result => result?,
            };
        }
        // The connection can be used again only if its body is read to the end.
        let _ = timeout(Duration::from_millis(100), response.bytes()).await;
        Ok(())
    }

    async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, ApiError> {
        let chunk = timeout(self.silence, response.chunk()).await.map_err(|_| self.silent())?;
        chunk.map_err(|error| {
            ApiError::broken(format!("the reply broke off: {}", net::cause(error)))
        })
    }

    async fn read_to_end(
        &self,
        response: &mut Response,
        mut body: Vec<u8>,
        limit: usize,
    ) -> Result<Vec<u8>, ApiError> {
        while let Some(chunk) = self.chunk(response).await? {
            body.extend_from_slice(&chunk);
            if body.len() > limit {
                return Err(too_large());
            }
        }
        Ok(body)
    }

    fn silent(&self) -> ApiError {
        ApiError::broken(format!("the server was silent for {:?}", self.silence))
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let cause = format!("cannot reach `{}`: {}", self.endpoint.public_url(), net::cause(error));
        if self.reached.load(Ordering::Relaxed) {
            return Failure::Transient { cause, after: None, maybe_billed: false };
        }
        Failure::Fatal(
            Diagnostic::failed(cause).hint("check that the server is up, and check its URL"),
        )
    }

    fn failure(
        &self,
        error: &ApiError,
        headers: &HeaderMap,
        sent: &Body,
        own: &super::Overrides,
    ) -> Failure {
        let words = words::excerpt(&self.endpoint.redact(&error.message), 300);
        let cause = match error.status {
            Some(status) if words.is_empty() => format!("HTTP {status}"),
            Some(status) => format!("HTTP {status}: {words}"),
            None => words,
        };
        let url = self.endpoint.public_url();
        let fatal = |what: String, hint: &str| {
            Failure::Fatal(Diagnostic::failed(format!("{what} ({cause})")).hint(hint))
        };
        let after = headers::retry_after(headers);
        match (error.kind(), headers::should_retry(headers)) {
            (Kind::NoQuota, _) => fatal(
                "the account's quota is used up".into(),
                "add credit or raise the limit, then run the same command again",
            ),
            (Kind::RateLimit, None | Some(true)) => Failure::RateLimited { after },
            (Kind::Transient, None) | (_, Some(true)) => {
                // A gateway that gives up may leave the model behind it running.
                let maybe_billed = error.in_stream || matches!(error.status, Some(504 | 524));
                Failure::Transient { cause, after, maybe_billed }
            }
            (Kind::BadKey, _) => {
                fatal(format!("`{url}` refused access"), &self.endpoint.key_hint())
            }
            (Kind::UnknownModel, _) => fatal(
                format!("`{url}` has no model `{}`", self.settings.model),
                "check the name against the provider's list of models",
            ),
            (Kind::WrongUrl, _) => fatal(
                format!("`{}` is not served", net::public(&self.url)),
                "check that model's URL, `api` and name",
            ),
            (_, _) if error.in_stream => Failure::Rejected { cause, maybe_billed: true },
            (Kind::BadPrompt, _) => Failure::Prompt(cause),
            (Kind::BadRequest, _)
                if !quirks::blames_request(error, sent, own)
                    && self.adjust(error, sent, &cause) =>
            {
                Failure::Adjusted
            }
            _ => Failure::Rejected { cause, maybe_billed: false },
        }
    }

    fn adjust(&self, error: &ApiError, sent: &Body, cause: &str) -> bool {
        let learnt = self.quirks.learn(error, sent);
        if let Some((Quirk::Drop(name), true)) = learnt {
            tracing::warn!(
                "`{}` rejects `{name}`, so it is left out ({cause})",
                self.settings.model
            );
        }
        learnt.is_some()
    }
}

fn wire_for(endpoint: &Endpoint, settings: &Settings) -> Box<dyn Wire> {
    match (settings.sampling.readout, endpoint.api) {
        (Readout::Reward(route), _) => {
            Box::new(openai::Reward { model: settings.model.clone(), route })
        }
        (_, Some(Api::Chat)) => Box::new(openai::Chat::new(settings, endpoint.is_official())),
        (_, Some(Api::Responses)) => {
            Box::new(openai::Responses::new(settings, endpoint.is_official()))
        }
        (_, None) => Box::new(claude::Messages::new(settings)),
    }
}

fn too_large() -> ApiError {
    ApiError::hopeless(format!("the reply is over {} MB", MAX_REPLY_BYTES >> 20))
}

/// Lays `extra_body` over a body. Objects are merged, and null removes a parameter.
fn merge(body: &mut Body, extra: &Body) {
    for (key, value) in extra {
        match (body.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(extra)) => merge(inner, extra),
            (_, Value::Null) => drop(body.shift_remove(key)),
            _ => drop(body.insert(key.clone(), value.clone())),
        }
    }
}

/// Warns once about each setting that the user gave and a format has no place for.
pub fn warn_unsent<const N: usize>(api: &str, settings: [(&str, bool); N]) {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    for (name, _) in settings.into_iter().filter(|(_, is_set)| *is_set) {
        let warning = format!("{api} has no `{name}`, so it is left out");
        if WARNED.lock().expect("no holder panics").insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }
}
