//! One attempt at a streamed request, in any of the three wire formats.

pub mod batch;
pub mod endpoint;
mod failure;
mod headers;
pub mod models;
mod quirks;
mod read;
pub mod replicas;
mod sse;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::wire::adapt::Names;
use super::wire::{Body, Reader, Wire};
use super::{Api, Failure, Observer, Output, Readout, Request, Settings, claude, openai};
use crate::net;
use crate::pool::Json;
use endpoint::{Endpoint, Family};
use quirks::Quirks;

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
                .filter(|_| matches!(endpoint.family, Family::OpenAi(_)) && endpoint.key.is_some())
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
            let choice = match self.endpoint.family {
                Family::OpenAi(_) => json!("required"),
                Family::Claude => json!({"type": "any"}),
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
    match (settings.sampling.readout, endpoint.family) {
        (Readout::Reward(route), _) => {
            Box::new(openai::Reward { model: settings.model.clone(), route })
        }
        (_, Family::OpenAi(Api::Chat)) => {
            Box::new(openai::Chat::new(settings, endpoint.is_official()))
        }
        (_, Family::OpenAi(Api::Responses)) => {
            Box::new(openai::Responses::new(settings, endpoint.is_official()))
        }
        (_, Family::Claude) => Box::new(claude::Messages::new(settings)),
    }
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
