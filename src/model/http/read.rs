//! Reading a response within its limits of time and size, whether it is streamed or whole.

use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::Response;
use tokio::time::timeout;

use super::{Client, sse};
use crate::model::Observer;
use crate::model::wire::Reader;
use crate::model::wire::errors::ApiError;
use crate::{limits, net};

/// Keep-alives are not silence, but a reply that adds no text for this many timeouts is stuck.
const STUCK: u32 = 6;
const MAX_ERROR_BYTES: usize = 64 << 10;

impl Client {
    pub(super) async fn error_in(&self, response: &mut Response) -> ApiError {
        let body =
            self.read_to_end(response, Vec::new(), MAX_ERROR_BYTES).await.unwrap_or_default();
        ApiError::from_response(response.status().as_u16(), &String::from_utf8_lossy(&body))
    }

    pub(super) async fn read(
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

    pub(super) async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, ApiError> {
        let chunk = timeout(self.silence, response.chunk()).await.map_err(|_| self.silent())?;
        chunk.map_err(|error| {
            ApiError::broken(format!("the reply broke off: {}", net::cause(error)))
        })
    }

    pub(super) async fn read_to_end(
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

pub fn too_large() -> ApiError {
    ApiError::hopeless(format!("the reply is over {} MB", limits::REPLY_BYTES >> 20))
}
