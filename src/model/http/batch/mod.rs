//! The batch APIs, one HTTP request at a time. A [`Dialect`] says how a vendor's differs.

mod claude;
mod openai;

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::errors::{ApiError, Kind};
use super::wire::Body;
use super::{Client, output};
use crate::error::Diagnostic;
use crate::limits;
use crate::model::{Failure, Output, Overrides, Request};
use crate::pool::Json;

/// An upload may be this slow, on top of the timeout.
const SLOWEST_BYTES_PER_SECOND: u64 = 100_000;

trait Dialect: Sync {
    /// The most requests in a batch, and the most bytes.
    fn limits(&self) -> (usize, usize);
    /// The path of the batches, and the parameter that asks for the next page of them.
    fn route(&self) -> (&'static str, &'static str);
    /// What is submitted for one request to `route`.
    fn entry(&self, id: &str, route: &str, body: &Json) -> String;
    fn remote(&self, batch: &Value) -> Option<Remote>;
    /// From a line of results.
    fn outcome(&self, line: &Value) -> Option<Outcome>;
}

/// A batch as its vendor describes it.
pub struct Remote {
    pub id: String,
    /// Ours, where the vendor keeps it.
    pub token: Option<String>,
    pub requests: u64,
    pub answered: u64,
    pub created_at: Option<i64>,
    pub ended: Option<Ended>,
}

pub struct Ended {
    /// The path of each file of results: a route, an id and a last segment.
    pub files: Vec<(&'static str, String, &'static str)>,
    /// What came of the requests that are in none of them.
    pub rest: Outcome,
}

/// What came of one request. It is stored in the journal.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Reply(Value),
    Error {
        status: u16,
        body: Value,
    },
    Expired,
    Cancelled,
    /// The account's queue had no room for its batch.
    Crowded,
}

impl Outcome {
    /// For an error that comes without a status.
    fn error(body: &Value) -> Self {
        let labels = format!("{}{}", body["type"], body["code"]);
        let statuses = [
            ("authentication", 401),
            ("billing", 402),
            ("permission", 403),
            ("model_not_found", 404),
            ("too_large", 413),
            ("not_found", 404),
            ("invalid", 400),
        ];
        let status = statuses.iter().find(|(label, _)| labels.contains(label));
        Self::Error { status: status.map_or(500, |(_, status)| *status), body: body.clone() }
    }
}

/// Why a request to a batch API failed.
#[derive(Debug)]
pub struct Fault {
    pub reason: Diagnostic,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// It was not carried out, and may be later.
    Busy,
    /// It may have been carried out.
    Unclear,
    NotFound,
    Refused,
}

/// The lines of a file of results, as they arrive.
pub struct Lines<'a> {
    client: &'a Client,
    /// Absent once it has ended.
    response: Option<Response>,
    buffer: Vec<u8>,
    start: usize,
}

impl Client {
    fn dialect(&self) -> &'static dyn Dialect {
        if self.endpoint.api.is_some() { &openai::Batches } else { &claude::Batches }
    }

    pub fn batch_limits(&self) -> (usize, usize) {
        self.dialect().limits()
    }

    /// The parameters of a request. If it was sent before, they are those of that time, less what
    /// the model has rejected since.
    pub fn batch_parameters(&self, request: &Request, earlier: Option<Body>) -> Body {
        let mut parameters = earlier.unwrap_or_else(|| self.parameters(request));
        self.quirks.apply(&mut parameters);
        parameters
    }

    pub fn batch_body(&self, request: &Request, parameters: &Body) -> Json {
        self.body(request, &unstreamed(parameters))
    }

    /// Whether two requests need the same headers, and so can share a batch.
    pub fn can_share_batch(&self, one: &Body, two: &Body) -> bool {
        self.wire.headers(one, None) == self.wire.headers(two, None)
    }

    pub fn batch_entry(&self, id: &str, body: &Json) -> String {
        self.dialect().entry(id, self.wire.route(), body)
    }

    /// The body that will create a batch. Whatever this uploads costs nothing, so it can be repeated.
    pub async fn stage_batch(&self, token: &str, entries: &[String]) -> Result<Bytes, Fault> {
        if self.endpoint.api.is_none() {
            return Ok(claude::creation(entries).into());
        }
        let lines = entries.join("\n") + "\n";
        let bytes = lines.len();
        let file = Part::bytes(lines.into_bytes()).file_name(format!("bestofn-{token}.jsonl"));
        let form = Form::new().text("purpose", "batch").part("file", file);
        let post = self.signed(Method::POST, self.endpoint.url(openai::FILES, true), &Body::new());
        let id = self.id_in(self.ask(post.multipart(form), bytes).await?).await?;
        Ok(openai::creation(&id, self.wire.route(), token).into())
    }

    /// Returns the vendor's id for it. `parameters` are those of any of its requests.
    pub async fn create_batch(&self, body: Bytes, parameters: &Body) -> Result<String, Fault> {
        let url = self.endpoint.url(self.dialect().route().0, true);
        let post =
            self.signed(Method::POST, url, parameters).header(CONTENT_TYPE, "application/json");
        let bytes = body.len();
        self.id_in(self.ask(post.body(body), bytes).await?).await
    }

    pub async fn poll_batch(&self, id: &str) -> Result<Remote, Fault> {
        let batch = self.json(self.get(self.under(self.dialect().route().0, [id])).await?).await?;
        self.dialect().remote(&batch).ok_or_else(|| unclear("it is not a batch"))
    }

    /// A page of the account's batches, the newest first, and whether there are more.
    pub async fn list_batches(&self, after: Option<&str>) -> Result<(Vec<Remote>, bool), Fault> {
        let (route, cursor) = self.dialect().route();
        let mut url = self.endpoint.url(route, true);
        url.query_pairs_mut()
            .append_pair("limit", "100")
            .extend_pairs(after.map(|id| (cursor, id)));
        let page = self.json(self.get(url).await?).await?;
        let batches = page["data"].as_array().ok_or_else(|| unclear("it is not a list"))?;
        let batches = batches.iter().filter_map(|batch| self.dialect().remote(batch));
        Ok((batches.collect(), page["has_more"] == true))
    }

    pub async fn batch_results(
        &self,
        (route, id, last): &(&str, String, &str),
    ) -> Result<Lines<'_>, Fault> {
        let response = Some(self.get(self.under(route, [id, *last])).await?);
        Ok(Lines { client: self, response, buffer: Vec::new(), start: 0 })
    }

    /// Reads an outcome as if it had just come.
    pub(in crate::model) fn redeem(
        &self,
        request: &Request,
        sent: &Body,
        outcome: Outcome,
    ) -> Result<(Output, Json), Failure> {
        let failure = |error| self.failure(&error, &HeaderMap::new(), sent, &Overrides::default());
        let again = |cause: &str| Failure::Transient {
            cause: cause.into(),
            after: None,
            maybe_billed: false,
        };
        match outcome {
            Outcome::Reply(body) => {
                let mut reader = self.wire.reader(request, sent);
                reader.whole(&body.to_string()).map_err(failure)?;
                Ok((output(reader, request), Json::of(&unstreamed(sent))))
            }
            Outcome::Error { status, body } => {
                match failure(ApiError::from_response(status, &body.to_string())) {
                    Failure::RateLimited { .. } => Err(again("HTTP 429")),
                    failure => Err(failure),
                }
            }
            Outcome::Expired => Err(again("its batch expired")),
            Outcome::Cancelled => Err(again("its batch was cancelled")),
            Outcome::Crowded => Err(Failure::RateLimited { after: None }),
        }
    }

    /// An id comes from the server, so it is encoded to stay one segment.
    fn under<const N: usize>(&self, route: &str, segments: [&str; N]) -> Url {
        let mut url = self.endpoint.url(route, true);
        url.path_segments_mut().expect("it is an HTTP URL").extend(segments);
        url
    }

    async fn get(&self, url: Url) -> Result<Response, Fault> {
        self.ask(self.signed(Method::GET, url, &Body::new()), 0).await
    }

    async fn ask(&self, request: RequestBuilder, bytes: usize) -> Result<Response, Fault> {
        let patience = self.silence + Duration::from_secs(bytes as u64 / SLOWEST_BYTES_PER_SECOND);
        let mut response =
            self.dispatch(request, patience).await.map_err(|failure| match failure {
                Failure::Fatal(reason) => Fault { reason, kind: FaultKind::Refused },
                Failure::Transient { cause, maybe_billed: false, .. } => {
                    Fault { reason: Diagnostic::failed(cause), kind: FaultKind::Busy }
                }
                Failure::Transient { cause, .. } => unclear(cause),
                other => unclear(format!("{other:?}")),
            })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let error = self.error_in(&mut response).await;
        let (url, cause) = (self.endpoint.public_url(), self.cause(&error));
        let reason = Diagnostic::failed(format!("the batch API of `{url}` answered {cause}"));
        let (kind, reason) = match (error.kind(), response.status().as_u16()) {
            (Kind::NoQuota, _) => (
                FaultKind::Refused,
                reason.hint("add credit or raise the limit, then run the same command again"),
            ),
            (Kind::BadKey, _) => (FaultKind::Refused, reason.hint(self.endpoint.key_hint())),
            (_, 404 | 405 | 501) => (
                FaultKind::NotFound,
                reason.hint(
                    "if it has none, leave out `--batch`, or set `batch: false` for its model",
                ),
            ),
            (_, 408 | 429 | 503 | 529) => (FaultKind::Busy, reason),
            (_, 413) => (FaultKind::Refused, reason.hint("lower `--batch-size`")),
            (_, 500..) => (FaultKind::Unclear, reason),
            _ => (FaultKind::Refused, reason),
        };
        Err(Fault { reason, kind })
    }

    async fn json(&self, mut response: Response) -> Result<Value, Fault> {
        let body = self.read_to_end(&mut response, Vec::new(), limits::REPLY_BYTES).await;
        serde_json::from_slice(&body.map_err(|error| unclear(error.message))?).map_err(unclear)
    }

    async fn id_in(&self, response: Response) -> Result<String, Fault> {
        let id = self.json(response).await?["id"].as_str().map(Into::into);
        id.ok_or_else(|| unclear("it has no `id`"))
    }
}

impl Lines<'_> {
    /// The next request's id and outcome. A line that cannot be read is a fault, since taking its
    /// request for lost would buy it twice.
    pub async fn next(&mut self) -> Result<Option<(String, Outcome)>, Fault> {
        loop {
            let rest = &self.buffer[self.start..];
            if let Some(end) = memchr::memchr(b'\n', rest) {
                self.start += end + 1;
                if rest[..end].trim_ascii().is_empty() {
                    continue;
                }
                let line: Value = serde_json::from_slice(&rest[..end]).map_err(unclear)?;
                let read = line["custom_id"]
                    .as_str()
                    .map(Into::into)
                    .zip(self.client.dialect().outcome(&line));
                return read
                    .map(Some)
                    .ok_or_else(|| unclear("a line of results has no id or no outcome"));
            } else if rest.len() > limits::REPLY_BYTES {
                return Err(unclear(super::too_large().message));
            }
            let Some(response) = &mut self.response else { return Ok(None) };
            let chunk =
                self.client.chunk(response).await.map_err(|error| unclear(error.message))?;
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.buffer.extend_from_slice(chunk.as_deref().unwrap_or(b"\n"));
            self.response.take_if(|_| chunk.is_none());
        }
    }
}

pub fn unclear(cause: impl std::fmt::Display) -> Fault {
    let reason = Diagnostic::failed(format!("no usable answer came from the batch API ({cause})"));
    Fault { reason, kind: FaultKind::Unclear }
}

fn unstreamed(parameters: &Body) -> Body {
    let mut parameters = parameters.clone();
    parameters.retain(|key, _| !["stream", "stream_options"].contains(&key.as_str()));
    parameters
}
