//! The embedded model: a Hugging Face checkpoint, run on the CPU with candle.
//!
//! One thread owns the network. Requests queue up for it, and those with the same prompt are
//! decoded as one batch.

mod batch;
mod chat_template;
mod checkpoint;
mod config;
mod linear;
mod llama;
mod sampler;

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::sync::oneshot;

use super::http::warn_unsent;
use super::{Failure, Output, Request, Settings};
use crate::error::Diagnostic;
use crate::pool::Json;
use batch::Decoder;
use checkpoint::Checkpoint;

/// Past this many rows, a step is limited by arithmetic and no longer by reading the weights.
const MAX_BATCH: usize = 32;
/// The requests of one pool arrive within moments of each other.
const GATHER: Duration = Duration::from_millis(30);

pub struct Engine {
    queue: mpsc::Sender<Job>,
    settings: Settings,
}

struct Job {
    request: Request,
    reply: oneshot::Sender<Result<Output, Failure>>,
}

impl Engine {
    pub async fn load(settings: &Settings) -> Result<Self> {
        let sampling = &settings.sampling;
        warn_unsent("the embedded model", [("extra_body", !sampling.extra_body.is_empty())]);
        let decoder =
            Decoder::load(&Checkpoint::find(&settings.model).await?, sampling.clone()).await?;
        let (queue, jobs) = mpsc::channel();
        std::thread::spawn(move || serve(&decoder, &jobs));
        Ok(Self { queue, settings: settings.clone() })
    }

    pub(super) async fn send(&self, request: &Request) -> Result<(Output, Json), Failure> {
        let (reply, output) = oneshot::channel();
        // If the thread has died, the job is dropped, and with it `reply`.
        let _ = self.queue.send(Job { request: request.clone(), reply });
        let died = |_| Failure::Fatal(Diagnostic::failed("the embedded model stopped"));
        let output = output.await.map_err(died)??;
        let Settings { model, sampling, .. } = &self.settings;
        let sent = json!({
            "model": model, "max_tokens": sampling.max_tokens, "temperature": sampling.temperature,
            "top_p": sampling.top_p, "top_k": sampling.top_k, "stop": sampling.stop, "seed": request.seed,
        });
        Ok((output, Json::of(&sent)))
    }
}

fn serve(decoder: &Decoder, jobs: &mpsc::Receiver<Job>) {
    let mut waiting = VecDeque::new();
    while let Some(first) = waiting.pop_front().or_else(|| jobs.recv().ok()) {
        waiting.extend(std::iter::from_fn(|| jobs.recv_timeout(GATHER).ok()));
        let mut batch = vec![first];
        for job in std::mem::take(&mut waiting) {
            if batch.len() < MAX_BATCH
                && (&job.request.messages, &job.request.options)
                    == (&batch[0].request.messages, &batch[0].request.options)
            {
                batch.push(job);
            } else {
                waiting.push_back(job);
            }
        }
        batch.retain(|job| !job.reply.is_closed());
        decoder.run(batch);
    }
}
