//! What tokens cost.

use std::str::FromStr;

use genai_prices::{PriceRequest, UsageKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bill, Endpoint, Provider, Sampling};
use crate::pool::{Tokens, Usd};

/// Both vendors charge this multiple of the input rate for a write to the prompt cache.
const CACHE_WRITE: f64 = 1.25;

/// Both charge this share of every rate for a request in a batch.
const BATCH_SHARE: f64 = 0.5;

/// The `price` key, in dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    /// The input rate by default, since the discount differs from model to model.
    #[serde(
        default,
        alias = "cached",
        alias = "cache_read",
        skip_serializing_if = "Option::is_none"
    )]
    pub cached_input: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

impl Rates {
    pub fn is_valid(&self) -> bool {
        let rates = [Some(self.input), Some(self.output), self.cached_input, self.cache_write];
        rates.into_iter().flatten().all(|rate| rate.is_finite() && rate >= 0.0)
    }
}

impl FromStr for Rates {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rates =
            text.split(',').map(|rate| rate.trim().parse()).collect::<Result<Vec<f64>, _>>();
        match rates.as_deref() {
            Ok(&[input, output]) => {
                Ok(Self { input, output, cached_input: None, cache_write: None })
            }
            Ok(&[input, output, cached]) => {
                Ok(Self { input, output, cached_input: Some(cached), cache_write: None })
            }
            _ => Err("expected INPUT,OUTPUT[,CACHED] in dollars per million tokens"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Price {
    source: Source,
    /// What a write to the longer-lived cache costs, as a multiple of the input rate.
    long_write: f64,
    /// Whether the user's `extra_body` can ask for that cache.
    may_write_long: bool,
    /// How much of the rates is charged.
    share: f64,
}

#[derive(Clone, Debug)]
enum Source {
    Given(Rates),
    /// An entry of the `genai-prices` table.
    Listed {
        vendor: String,
        model: String,
        tier: Option<String>,
    },
}

impl Price {
    /// The given rates, or else the table's. The embedded model is in no table.
    pub fn find(
        given: Option<Rates>,
        provider: Provider,
        model: &str,
        endpoint: Option<&Endpoint>,
        sampling: &Sampling,
    ) -> Option<Self> {
        let is_claude = provider == Provider::Claude;
        let listed = || {
            let (url, usage) = (endpoint?.public_url(), genai_prices::Usage::new());
            let request = || PriceRequest::new(model, &usage);
            // The table takes a while to load, so it is asked only what it could know. An unknown
            // host is taken for a proxy if the model is one that only its vendor serves.
            let is_proprietary =
                model.starts_with("claude") || model.starts_with("gpt") && !model.contains("oss");
            let by_host = || request().with_provider_api_url(&url);
            let by_name = || {
                request().with_provider_id(if model.starts_with("claude") {
                    "anthropic"
                } else {
                    "openai"
                })
            };
            let requests = [url.starts_with("https").then(by_host), is_proprietary.then(by_name)];
            let entry = requests
                .iter()
                .flatten()
                .find_map(|request| genai_prices::calculate(request).ok())?;
            let tier = sampling.extra_body.get("service_tier").and_then(|tier| tier.as_str());
            let (vendor, tier) = (entry.provider_id, tier.map(Into::into));
            Some(Source::Listed { vendor, model: model.into(), tier })
        };
        Some(Self {
            source: given.map(Source::Given).or_else(listed)?,
            long_write: if is_claude { 2.0 } else { 2.5 },
            may_write_long: sampling.extra_body.keys().any(|key| key.contains("cache")),
            share: 1.0,
        })
    }

    #[must_use]
    pub fn in_batches(self) -> Self {
        Self { share: BATCH_SHARE, ..self }
    }

    /// Whether the user set it, in which case it outranks a figure that the provider reports.
    pub fn is_given(&self) -> bool {
        matches!(self.source, Source::Given(_))
    }

    /// Reasoning tokens are part of the output, and cost the same.
    pub fn of(&self, bill: &Bill) -> Option<Usd> {
        let Tokens { input, cached, output, .. } = bill.tokens;
        let cached = cached.min(input);
        let written = bill.cache_writes.min(input - cached);
        // Each long-lived write is priced as an ordinary one, plus the difference.
        let surcharge =
            bill.long_cache_writes.min(written) as f64 * (self.long_write - CACHE_WRITE);
        let [input, cached, written, output] = [input, cached, written, output].map(|n| n as f64);
        let dollars = match &self.source {
            Source::Given(rates) => {
                let cost = (input + surcharge - cached - written) * rates.input
                    + cached * rates.cached_input.unwrap_or(rates.input)
                    + written * rates.cache_write.unwrap_or(rates.input * CACHE_WRITE)
                    + output * rates.output;
                cost / 1e6
            }
            Source::Listed { vendor, model, tier } => {
                let usage = genai_prices::Usage::from([
                    (UsageKey::INPUT_TOKENS, input + surcharge),
                    (UsageKey::CACHE_READ_TOKENS, cached),
                    (UsageKey::CACHE_WRITE_TOKENS, written),
                    (UsageKey::OUTPUT_TOKENS, output),
                ]);
                let mut request = PriceRequest::new(model, &usage).with_provider_id(vendor);
                if let Some(tier) = tier {
                    request = request.with_price_context("service_tier", tier);
                }
                genai_prices::calculate(&request).ok()?.total_price
            }
        };
        Some((dollars * self.share).into())
    }

    /// The cost without any caching.
    pub fn plain(&self, input: u64, output: u64) -> Option<Usd> {
        self.of(&Bill { tokens: Tokens { input, output, ..Tokens::default() }, ..Bill::default() })
    }

    /// The most that this many tokens can cost.
    pub fn worst(&self, input: u64, output: u64) -> Option<Usd> {
        let tokens = Tokens { input, output, ..Tokens::default() };
        let long_cache_writes = if self.may_write_long { input } else { 0 };
        let written = self.of(&Bill { tokens, cache_writes: input, long_cache_writes, usd: None });
        written.max(self.plain(input, output))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn price(provider: Provider, model: &str, given: Option<Rates>) -> Option<Price> {
        let endpoint = Endpoint::official(provider);
        Price::find(given, provider, model, Some(&endpoint), &Sampling::default())
    }

    fn bill(long_cache_writes: u64) -> Bill {
        let tokens = Tokens { input: 10_000, cached: 6_000, output: 2_000, reasoning: 1_500 };
        Bill { tokens, cache_writes: 3_000, long_cache_writes, usd: None }
    }

    #[test]
    fn the_table_prices_each_kind_of_token() {
        // $2 in, $0.20 read, $2.50 or $4 written, $10 out.
        let sonnet = price(Provider::Claude, "claude-sonnet-5", None).unwrap();
        assert_eq!(sonnet.of(&bill(0)), Some((0.002 + 0.0012 + 0.0075 + 0.02).into()));
        assert_eq!(sonnet.of(&bill(3_000)), Some((0.002 + 0.0012 + 0.012 + 0.02).into()));
    }

    #[test]
    fn given_rates_override_the_table() {
        let given = price(Provider::Openai, "gpt-6-luna", "1,10,0.1".parse().ok()).unwrap();
        assert_eq!(given.of(&bill(0)), Some((0.001 + 0.0006 + 0.003_75 + 0.02).into()));
        assert!(given.worst(10_000, 2_000) > given.of(&bill(0)));
    }

    #[test]
    fn a_model_newer_than_the_table_does_not_get_an_older_price() {
        assert!(price(Provider::Openai, "gpt-6.3-astra", None).is_none());
        assert!(price(Provider::Claude, "claude-opus-5-6", None).is_none());
        assert!(price(Provider::Claude, "claude-sonnet-5-6", None).is_none());
    }
}
