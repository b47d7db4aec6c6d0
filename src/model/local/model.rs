//! A network with its tokenizer and template: from conversations to tokens, and back.

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokenizers::Tokenizer;

use super::chat_template::ChatTemplate;
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::memory;
use super::network::Network;
use super::weights::Weights;
use crate::model::readout::yes_over_no;
use crate::model::{Loading, Readout, Request, Sampling};

const YES_AND_NO: [&str; 10] =
    ["yes", "Yes", "YES", " yes", " Yes", "no", "No", "NO", " no", " No"];

pub struct Model {
    pub network: Network,
    tokenizer: Tokenizer,
    template: ChatTemplate,
    pub end_tokens: Vec<u32>,
}

impl Model {
    /// Fetches the small files first, so that an unusable model is refused before its weights are
    /// downloaded.
    pub async fn load(name: &str, loading: &Loading) -> Result<Self> {
        let checkpoint = Checkpoint::find(name, "config.json").await?;
        let json: Value = checkpoint.json("config.json").await?;
        let config = Config::parse(&json).map_err(|cause| checkpoint.unusable(cause))?;
        memory::check(&config, &json, loading).map_err(|cause| checkpoint.unusable(cause))?;
        let template = ChatTemplate::load(&checkpoint).await?;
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
        let network = Network::load(config, Weights::open(&checkpoint, loading).await?);
        Ok(Self {
            network: network.map_err(|error| checkpoint.unusable(error))?,
            tokenizer,
            template,
            end_tokens,
        })
    }

    /// The prompt's tokens, and those of a last turn that is to be measured and not answered.
    pub fn encode(&self, request: &Request, sampling: &Sampling) -> Result<[Vec<u32>; 2], String> {
        let (messages, echoed) = request
            .messages
            .split_at(request.messages.len() - usize::from(sampling.readout == Readout::Echo));
        let text = self
            .template
            .render(messages, &request.options, sampling.reasoning)
            .map_err(|error| error.to_string())?;
        let tokens =
            [self.tokens(&text)?, self.tokens(echoed.first().map_or("", |turn| &turn.content))?];
        let (length, context) = (tokens[0].len() + tokens[1].len(), self.network.config.context());
        if tokens[0].is_empty() || length >= context {
            return Err(format!(
                "the prompt has {length} tokens, and the model's context is {context}"
            ));
        }
        Ok(tokens)
    }

    /// The template supplies any special tokens.
    fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        Ok(self
            .tokenizer
            .encode_fast(text, false)
            .map_err(|error| error.to_string())?
            .get_ids()
            .to_vec())
    }

    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer.decode(tokens, true).map_err(|error| anyhow!(error))
    }

    /// Over every spelling that is one token.
    pub fn yes_over_no(&self, logits: &[f32]) -> Option<f64> {
        let token = |word: &'static str| {
            let [token] = self.tokens(word).ok()?[..] else { return None };
            (self.decode(&[token]).ok()?.trim() == word.trim()).then_some((token, word))
        };
        let spellings: std::collections::BTreeMap<_, _> =
            YES_AND_NO.into_iter().filter_map(token).collect();
        let logit = |(token, word)| Some((word, f64::from(*logits.get(token as usize)?)));
        yes_over_no(&spellings.into_iter().filter_map(logit).collect::<Vec<_>>())
    }
}
