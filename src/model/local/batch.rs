//! Decoding the samples of one prompt together. The prompt is read once, and a row leaves the
//! batch as soon as it ends.

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokenizers::Tokenizer;

use super::chat_template::ChatTemplate;
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::llama::Llama;
use super::{Job, sampler};
use crate::error::Diagnostic;
use crate::model::{Bill, Failure, Finish, Output, Request, Sampling};
use crate::pool::Tokens;

pub struct Decoder {
    model: Llama,
    tokenizer: Tokenizer,
    template: ChatTemplate,
    end_tokens: Vec<u32>,
    sampling: Sampling,
}

struct Row {
    job: Job,
    random: fastrand::Rng,
    tokens: Vec<u32>,
}

impl Decoder {
    /// Fetches the small files first, so that an unusable model is refused before its weights
    /// are downloaded.
    pub async fn load(checkpoint: &Checkpoint, sampling: Sampling) -> Result<Self> {
        let json: Value = checkpoint.json("config.json").await?;
        let config = Config::parse(&json).map_err(|cause| checkpoint.unusable(cause))?;
        let template = ChatTemplate::load(checkpoint, sampling.reasoning).await?;
        let tokenizer = Tokenizer::from_file(checkpoint.required("tokenizer.json").await?);
        let mut tokenizer =
            tokenizer.map_err(|error| checkpoint.unusable(format!("`tokenizer.json`: {error}")))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;

        let generation: Value = checkpoint.json("generation_config.json").await?;
        let listed =
            [&json, &generation].into_iter().flat_map(|file| match &file["eos_token_id"] {
                Value::Array(ids) => ids.as_slice(),
                id => std::slice::from_ref(id),
            });
        let mut end_tokens: Vec<u32> =
            listed.filter_map(|id| id.as_u64()?.try_into().ok()).collect();
        end_tokens.extend(template.end_token().and_then(|token| tokenizer.token_to_id(token)));

        let model = Llama::load(config, &checkpoint.weights().await?)
            .map_err(|error| checkpoint.unusable(error))?;
        Ok(Self { model, tokenizer, template, end_tokens, sampling })
    }

    /// Answers every job. They must share a prompt.
    pub fn run(&self, jobs: Vec<Job>) {
        let Some(first) = jobs.first() else { return };
        let prompt = self.encode(&first.request);
        let row = |job: Job| Row {
            random: fastrand::Rng::with_seed(job.request.seed.into()),
            job,
            tokens: vec![],
        };
        let mut rows: Vec<_> = jobs.into_iter().map(row).collect();
        let outcome = prompt.as_ref().map(|prompt| self.decode(prompt, &mut rows));
        for row in rows {
            let _ = row.job.reply.send(Err(match &outcome {
                Err(cause) => Failure::Prompt((*cause).clone()),
                Ok(result) => {
                    let cause = result.as_ref().err().map(ToString::to_string).unwrap_or_default();
                    Failure::Fatal(Diagnostic::failed(format!(
                        "the embedded model failed: {cause}"
                    )))
                }
            }));
        }
    }

    fn encode(&self, request: &Request) -> Result<Vec<u32>, String> {
        let text = self.template.render(request).map_err(|error| error.to_string())?;
        // The template supplies any special tokens.
        let tokens = self.tokenizer.encode_fast(text, false).map_err(|error| error.to_string())?;
        let (length, context) = (tokens.len(), self.model.config.context());
        if length == 0 || length >= context {
            return Err(format!(
                "the prompt has {length} tokens, and the model's context is {context}"
            ));
        }
        Ok(tokens.get_ids().to_vec())
    }

    /// Takes each row out of `rows` as it is answered.
    fn decode(&self, prompt: &[u32], rows: &mut Vec<Row>) -> Result<()> {
        let room = self.model.config.context() - prompt.len();
        let cap = self.sampling.max_tokens.map_or(room, |cap| room.min(cap as usize));
        let (first, mut cache) = self.model.read_prompt(prompt)?;
        cache.select(&vec![0; rows.len()])?;
        let mut logits = vec![first; rows.len()];
        loop {
            let (mut kept, mut next) = (Vec::new(), Vec::new());
            for (position, (mut row, logits)) in
                (0..).zip(std::mem::take(rows).into_iter().zip(&logits))
            {
                let token = sampler::choose(logits, &self.sampling, row.random.f64());
                row.tokens.push(token);
                if let Some(output) = self.ending(&row.tokens, prompt.len(), cap)? {
                    let _ = row.job.reply.send(Ok(output));
                } else if !row.job.reply.is_closed() {
                    kept.push(position);
                    next.push(token);
                    rows.push(row);
                }
            }
            if rows.is_empty() {
                return Ok(());
            } else if rows.len() < logits.len() {
                cache.select(&kept)?;
            }
            logits = self.model.step(&next, &mut cache)?;
        }
    }

    /// The output, if these tokens end a reply.
    fn ending(&self, tokens: &[u32], prompt: usize, cap: usize) -> Result<Option<Output>> {
        let ended = tokens.last().is_some_and(|last| self.end_tokens.contains(last));
        if !ended && tokens.len() < cap && self.sampling.stop.is_empty() {
            return Ok(None);
        }
        let visible = &tokens[..tokens.len() - usize::from(ended)];
        let mut text = self.tokenizer.decode(visible, true).map_err(|error| anyhow!(error))?;
        let stop = self.sampling.stop.iter().filter_map(|stop| text.find(stop)).min();
        text.truncate(stop.unwrap_or(text.len()));
        let finish = match (ended || stop.is_some(), tokens.len() >= cap) {
            (true, _) => Finish::Complete,
            (_, true) => Finish::CutOff,
            _ => return Ok(None),
        };
        let tokens =
            Tokens { input: prompt as u64, output: tokens.len() as u64, ..Tokens::default() };
        Ok(Some(Output {
            text,
            reasoning: String::new(),
            finish,
            bill: Some(Bill { tokens, ..Bill::default() }),
            ..Output::default()
        }))
    }
}
