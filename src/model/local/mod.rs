//! The embedded model: a Hugging Face checkpoint, run on the CPU.
//!
//! One thread owns each model, whichever roles it plays. Requests queue up for a row in its batch.

mod attention;
mod batch;
mod chat_template;
mod checkpoint;
mod config;
mod linear;
mod memory;
mod model;
mod network;
mod sampler;
mod weights;

use std::sync::mpsc;

use anyhow::Result;
use serde_json::json;
use tokio::sync::{Mutex, oneshot};

use super::settings::warn_unsent;
use super::{Failure, Loading, Output, Request, Sampling, Settings};
use crate::error::Diagnostic;
use crate::pool::Json;
use batch::Batch;
use model::Model;

/// Past this many rows, a step is limited by arithmetic and no longer by reading the weights.
const MAX_BATCH: usize = 32;

/// The models that are loaded.
static QUEUES: Mutex<Vec<(String, Loading, mpsc::Sender<Job>)>> = Mutex::const_new(Vec::new());

pub struct Engine {
    queue: mpsc::Sender<Job>,
    settings: Settings,
}

struct Job {
    request: Request,
    sampling: Sampling,
    reply: oneshot::Sender<Result<Output, Failure>>,
}

impl Job {
    fn answer(self, outcome: Result<Output, Failure>) {
        // Whoever asked may have gone.
        let _ = self.reply.send(outcome);
    }
}

impl Engine {
    pub async fn load(settings: &Settings) -> Result<Self> {
        let Settings { model, loading, sampling, .. } = settings;
        warn_unsent("the embedded model", [("extra_body", !sampling.extra_body.is_empty())]);
        let mut queues = QUEUES.lock().await;
        let queue = if let Some((.., queue)) =
            queues.iter().find(|it| (&it.0, &it.1) == (model, loading))
        {
            queue.clone()
        } else {
            let (batch, (queue, jobs)) =
                (Batch::new(Model::load(model, loading).await?), mpsc::channel());
            std::thread::spawn(move || serve(batch, &jobs));
            queues.push((model.clone(), loading.clone(), queue.clone()));
            queue
        };
        Ok(Self { queue, settings: settings.clone() })
    }

    pub(super) async fn send(&self, request: &Request) -> Result<(Output, Json), Failure> {
        let (sampling, (reply, output)) =
            (self.settings.sampling.with(&request.options.overrides), oneshot::channel());
        let sent = json!({
            "model": self.settings.model, "max_tokens": sampling.max_tokens, "temperature": sampling.temperature,
            "top_p": sampling.top_p, "top_k": sampling.top_k, "stop": sampling.stop, "seed": request.seed,
        });
        // If the thread has died, the job is dropped, and with it `reply`.
        let _ = self.queue.send(Job { request: request.clone(), sampling, reply });
        let died = |_| Failure::Fatal(Diagnostic::failed("the embedded model stopped"));
        Ok((output.await.map_err(died)??, Json::of(&sent)))
    }
}

/// Inside rayon's pool, the hundreds of parallel loops in a step start without waking a thread.
fn serve(mut batch: Batch, jobs: &mpsc::Receiver<Job>) {
    loop {
        let next = match batch.len() {
            0 => jobs.recv().ok(),
            1..MAX_BATCH => jobs.try_recv().ok(),
            _ => None,
        };
        match next {
            Some(job) if job.reply.is_closed() => {}
            Some(job) => rayon::scope(|_| batch.admit(job)),
            None if batch.len() == 0 => return,
            None => rayon::scope(|_| batch.step()),
        }
    }
}
