//! The `generation` section: its keys, how two sets of them combine, and how they differ.

use std::path::Path;

use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::list;
use crate::dataset::{locate, text};
use crate::error::Diagnostic;
use crate::model::{Api, Provider, Rates, Reasoning};
use crate::sample::{Example, is_default_template};
use crate::words::excerpt;

/// The keys that shape a reply. Samples drawn under different values do not belong in one pool.
const IDENTITY: [&str; 14] = [
    "provider",
    "model",
    "system",
    "persona",
    "template",
    "few_shot",
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "stop",
    "max_tokens",
    "reasoning",
    "extra_body",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize, Args)]
#[serde(deny_unknown_fields, default, expecting = "keys such as `model:`")]
pub struct Generation {
    /// Who runs the model [default: openai]
    #[arg(long, help_heading = "Model")]
    pub provider: Option<Provider>,
    /// The model's name; for `local`, a Hub name or a folder
    #[arg(short, long, help_heading = "Model")]
    pub model: Option<String>,
    /// A compatible server, such as `http://localhost:8000/v1`
    #[arg(long, value_name = "URL", help_heading = "Model")]
    pub base_url: Option<String>,
    /// The wire format for `openai` [default: responses on OpenAI's host, chat elsewhere]
    #[arg(long, help_heading = "Model")]
    pub api: Option<Api>,
    /// The environment variable that holds the key
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    pub api_key_env: Option<String>,

    /// A system prompt
    #[arg(long, value_name = "TEXT", help_heading = "Prompt")]
    pub system: Option<String>,
    /// A persona to put before the system prompt: a file, or the text itself
    #[arg(short, long, value_name = "FILE|TEXT", help_heading = "Prompt")]
    pub persona: Option<String>,
    /// A Jinja template over `prompt` and `choices`: a file, or the text itself
    #[arg(long, value_name = "FILE|TEXT", help_heading = "Prompt")]
    pub template: Option<String>,
    #[arg(skip)]
    pub few_shot: Option<Vec<Example>>,

    // Each command has its own flag for this.
    #[arg(skip)]
    pub n: Option<u32>,
    /// How random the sampling is
    #[arg(short, long, help_heading = "Sampling")]
    pub temperature: Option<f64>,
    /// Sample from the likeliest tokens that add up to this probability
    #[arg(long, value_name = "P", help_heading = "Sampling")]
    pub top_p: Option<f64>,
    /// Sample from this many of the likeliest tokens
    #[arg(long, value_name = "K", help_heading = "Sampling")]
    pub top_k: Option<u32>,
    /// Gives every candidate another seed
    #[arg(long, help_heading = "Sampling")]
    pub seed: Option<u64>,
    /// End a reply at this text; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Sampling")]
    #[serde(deserialize_with = "list::verbatim")]
    pub stop: Option<Vec<String>>,
    /// The longest reply, thinking included
    #[arg(long, value_name = "TOKENS", help_heading = "Sampling")]
    pub max_tokens: Option<u32>,
    /// How much to think: none, minimal, low, medium, high, xhigh, max, or a number of tokens
    #[arg(long, value_name = "EFFORT", help_heading = "Sampling")]
    pub reasoning: Option<Reasoning>,
    #[arg(skip)]
    pub extra_body: Option<Map<String, Value>>,

    /// Requests in flight at once [default: 16]
    #[arg(short, long, value_name = "COUNT", help_heading = "Traffic")]
    pub concurrency: Option<u32>,
    /// Try again after a server has been silent for this long [default: 600]
    #[arg(long, value_name = "SECONDS", help_heading = "Traffic")]
    pub timeout: Option<f64>,
    /// How often to try a failed request again; rate limits do not count [default: 10]
    #[arg(long, value_name = "COUNT", help_heading = "Traffic")]
    pub retries: Option<u32>,
    /// Send at most this many requests a minute
    #[arg(long, value_name = "COUNT", help_heading = "Traffic")]
    pub rpm: Option<f64>,
    /// Use at most this many tokens a minute
    #[arg(long, value_name = "COUNT", help_heading = "Traffic")]
    pub tpm: Option<f64>,
    /// Dollars per million tokens, in place of the built-in table
    #[arg(long, value_name = "INPUT,OUTPUT[,CACHED]", help_heading = "Spending")]
    pub price: Option<Rates>,
}

impl Generation {
    /// Replaces a persona or a template that names a file with the file's text.
    pub fn read_files(&mut self, folder: Option<&Path>) -> Result<(), Diagnostic> {
        for (key, value) in [("persona", &mut self.persona), ("template", &mut self.template)] {
            let Some(value) =
                value.as_mut().filter(|value| !value.contains('\n') && !value.contains("{{"))
            else {
                continue;
            };
            let path = locate(Path::new(value), folder);
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            let looks_like_path =
                ["txt", "md", "jinja", "j2"].iter().any(|known| extension == *known)
                    || value.contains('/') && !value.contains(' ');
            if path.is_file() || looks_like_path {
                let text = text::read_to_string(&path).map_err(|error| {
                    Diagnostic::bad_input(format!("cannot read the {key} `{value}`: {error}"))
                        .hint("paths are tried from the working directory, then from the experiment file's folder")
                })?;
                text.trim().clone_into(value);
            }
        }
        Ok(())
    }

    /// These settings where they are set, and otherwise those of `base`. What belongs to another
    /// provider or another model is not inherited.
    #[must_use]
    pub fn over(self, mut base: Self) -> Self {
        fn differ<T: PartialEq>(a: Option<&T>, b: Option<&T>) -> bool {
            a.zip(b).is_some_and(|(a, b)| a != b)
        }
        if differ(self.provider.as_ref(), base.provider.as_ref()) {
            (base.model, base.base_url, base.api, base.api_key_env) = (None, None, None, None);
            (base.price, base.extra_body) = (None, None);
        } else if differ(self.model.as_ref(), base.model.as_ref()) {
            base.price = None;
        }
        layered!(self, base; Self {
            provider, model, base_url, api, api_key_env, system, persona, template, few_shot, n,
            temperature, top_p, top_k, seed, stop, max_tokens, reasoning, extra_body,
            concurrency, timeout, retries, rpm, tpm, price,
        })
    }

    /// How the sampling in one step's record differs from that in another's, in words.
    pub fn changes(before: &Value, now: &Value) -> Vec<String> {
        let describe = |key: &&str| {
            let (before, now) = (&before["generation"][key], &now["generation"][key]);
            let show = |value: &Value| match value {
                Value::Null => "unset".into(),
                Value::String(text) => format!("`{}`", excerpt(text, 60)),
                other => format!("`{}`", excerpt(&other.to_string(), 60)),
            };
            let is_default = |value: &Value| {
                *key == "template" && value.as_str().is_some_and(is_default_template)
            };
            (before != now && !(is_default(before) && is_default(now))).then(|| {
                match (show(before), show(now)) {
                    (before, now) if before == now => format!("the text of `{key}` has changed"),
                    (before, now) => format!("`{key}` was {before} and is now {now}"),
                }
            })
        };
        IDENTITY.iter().filter_map(describe).collect()
    }
}
