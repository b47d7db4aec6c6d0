//! Log-probabilities, which both formats list in the same shape.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::Readout;
use crate::model::readout::yes_over_no;
use crate::stats::Mean;

#[derive(Deserialize)]
pub struct Token {
    #[serde(default)]
    token: String,
    logprob: Option<f64>,
    top_logprobs: Option<Vec<Token>>,
}

/// What is kept of the tokens of one reply.
#[derive(Default)]
pub struct Logprobs {
    mean: Mean,
    /// Those that the first word was chosen from.
    rivals: Option<Vec<Token>>,
}

impl Logprobs {
    pub fn add(&mut self, token: Token) {
        self.mean.extend(token.logprob);
        if self.rivals.is_none() && token.token.contains(char::is_alphanumeric) {
            self.rivals = token.top_logprobs;
        }
    }

    /// From vLLM's `prompt_logprobs`: the tokens that spell the last `characters` of the prompt.
    pub fn add_echo(&mut self, prompt: &[Option<Map<String, Value>>], mut characters: usize) {
        for entry in prompt.iter().rev().map_while(|token| token.as_ref()?.values().next()) {
            if characters == 0 {
                break;
            }
            let token = entry["decoded_token"].as_str().unwrap_or_default();
            characters = characters.saturating_sub(token.chars().count());
            let logprob = entry["logprob"].as_f64();
            self.add(Token { token: String::new(), logprob, top_logprobs: None });
        }
    }

    pub fn measure(&self, readout: Readout) -> Option<f64> {
        if readout != Readout::YesNo {
            return self.mean.value();
        }
        let rivals = self.rivals.iter().flatten();
        yes_over_no(&rivals.filter_map(|it| Some((&*it.token, it.logprob?))).collect::<Vec<_>>())
    }
}
