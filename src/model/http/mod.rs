//! One attempt at a streamed request, in any of the three wire formats.

pub mod adapt;
pub mod batch;
pub mod endpoint;
pub mod errors;
mod failure;
mod headers;
pub mod models;
mod quirks;
pub mod replicas;
mod sse;
pub mod wire;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Api, Failure, Observer, Output, Readout, Request, Settings, claude, openai};
use crate::pool::Json;
use crate::{limits, net};
use adapt::Names;
use endpoint::Endpoint;
use errors::ApiError;
use quirks::Quirks;
use wire::{Body, Reader, Wire};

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
        let (sent, overrides) = (self.parameters(request), &request.options.overrides);
        let body = self.body(request, &sent);
        tracing::trace!("POST {} {}", net::public(&self.url), body.text());
        let post = self
            .signed(Method::POST, self.url.clone(), &sent)
            .header(CONTENT_TYPE, "application/json");
        let mut response = self.dispatch(post.body(body.text().to_owned()), self.silence).await?;
        observer.answered(headers::quotas(response.headers()), response.status().as_u16() == 429);
        if !response.status().is_success() {
            let error = self.error_in(&mut response).await;
            return Err(self.failure(&error, response.headers(), &sent, overrides));
        }
        let mut reader = self.wire.reader(request, &sent);
        match self.read(response, &mut *reader, observer).await {
            Ok(()) => Ok((output(reader, request), Json::of(&sent))),
            Err(error) => Err(self.failure(&error, &HeaderMap::new(), &sent, overrides)),
        }
    }

    fn parameters(&self, request: &Request) -> Body {
        let (overrides, sampling) = (&request.options.overrides, &self.settings.sampling);
        let mut sent = if overrides.is_empty() {
            self.wire.parameters(request)
        } else {
            let own = Settings { sampling: sampling.with(overrides), ..self.settings.clone() };
            wire_for(&self.endpoint, &own).parameters(request)
        };
        if overrides.must_call {
            let choice = if self.endpoint.api.is_some() {
                json!("required")
            } else {
                json!({"type": "any"})
            };
            sent.insert("tool_choice".into(), choice);
        }
        merge(&mut sent, &sampling.extra_body);
        self.quirks.apply(&mut sent);
        sent
    }

    fn body(&self, request: &Request, parameters: &Body) -> Json {
        #[derive(serde::Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            parameters: &'a Body,
            #[serde(flatten)]
            conversation: Body,
        }

        let conversation = self.wire.conversation(request, &Names::of(&request.options.tools));
        Json::of(&Whole { parameters, conversation })
    }

    /// With the key, and the headers that these parameters need.
    fn signed(&self, method: Method, url: Url, parameters: &Body) -> RequestBuilder {
        let key = self.endpoint.key.as_ref().map(|key| key.0.as_str());
        let mut request = self.http.request(method, url);
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        for (name, value) in self.account.iter().chain(&self.wire.headers(parameters, key)) {
            request = request.header(*name, value);
        }
        request
    }

    async fn dispatch(
        &self,
        request: RequestBuilder,
        patience: Duration,
    ) -> Result<Response, Failure> {
        match timeout(patience, request.send()).await {
            Ok(Ok(response)) => {
                self.reached.store(true, Ordering::Relaxed);
                Ok(response)
            }
            Ok(Err(error)) if error.is_connect() || error.is_builder() => {
                Err(self.unreachable(error))
            }
            Ok(Err(error)) => Err(Failure::broken(net::cause(error))),
            Err(_) => Err(Failure::broken(self.silent().message)),
        }
    }

    async fn error_in(&self, response: &mut Response) -> ApiError {
        let body =
            self.read_to_end(response, Vec::new(), MAX_ERROR_BYTES).await.unwrap_or_default();
        ApiError::from_response(response.status().as_u16(), &String::from_utf8_lossy(&body))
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
            let body = self.read_to_end(&mut response, start.to_vec(), limits::REPLY_BYTES).await?;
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
            } else if written + events.pending() > limits::REPLY_BYTES {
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
}

fn output(reader: Box<dyn Reader>, request: &Request) -> Output {
    let (mut output, names) = (reader.finish(), Names::of(&request.options.tools));
    tracing::trace!("reply {}", Json::of(&output).text());
    for (number, call) in output.calls.iter_mut().enumerate() {
        names.restore(&mut call.name);
        if call.id.is_empty() {
            call.id = format!("call_{}_{number}", request.messages.len());
        }
    }
    output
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
    ApiError::hopeless(format!("the reply is over {} MB", limits::REPLY_BYTES >> 20))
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
