//! The vocabulary, as plain data with no I/O.
//!
//! A *problem* is a prompt and whatever checks it, a *candidate* is one answer, and a *pool* is a
//! problem with its candidates. The serialized form of these types is stored in journals, so a
//! change to it must still read what earlier versions wrote.

mod candidate;
mod code;
mod json;
mod message;
mod problem;
mod tools;
mod usage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use candidate::{Candidate, Check, Origin, Refusal, Rejection, Score, Stage, Status, Verdict};
pub use code::{Case, Language, Shape, Task, Tests};
pub use json::Json;
pub use message::{Message, Role};
pub use problem::{Entry, Evidence, Imported, Problem, ProblemKey, Question, letter};
pub use tools::{Tool, ToolCall, subschemas};
pub use usage::{Tokens, Usage, Usd};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    pub idx: u64,
    pub problem: Problem,
    pub facts: Facts,
    /// In order of `idx`.
    pub candidates: Vec<Candidate>,
}

/// What is known about a pool as a whole: the `pool` column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// How many samples were asked for. With fewer, the pool is incomplete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n: Option<u32>,
    /// Absent when there is nothing to check against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verifier: Option<String>,
    /// What its prompt asked for. Adding a gold answer later must not change the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    pub selectors: BTreeMap<String, Selection>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// The kind of answer that a prompt asks for. It tells whether there is a gold answer, and nothing
/// about what that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Form {
    Choice,
    Value,
    Code,
    Free,
}

/// What one selector made of the live candidates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub outcome: Outcome,
    pub choice: Option<u32>,
    pub cost_usd: Option<f64>,
    /// The candidates that the selector saw.
    pub candidates: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Chosen,
    Abstained,
    Error,
}

impl Pool {
    pub fn get(&self, idx: u32) -> Option<&Candidate> {
        self.position(idx).ok().map(|at| &self.candidates[at])
    }

    /// Adds a candidate, in place of any that has its index, and supersedes the one it replaces.
    /// A failed request supersedes nothing.
    pub fn put(&mut self, candidate: Candidate) {
        let replaced = candidate.replaces.filter(|_| !candidate.is_failed_replacement());
        if let Some(Ok(at)) = replaced.map(|idx| self.position(idx)) {
            self.candidates[at].superseded = true;
        }
        match self.position(candidate.idx) {
            Ok(at) => self.candidates[at] = candidate,
            Err(at) => self.candidates.insert(at, candidate),
        }
    }

    /// The candidates that were made without a look at any verdict, superseded or not.
    pub fn originals(&self) -> Vec<&Candidate> {
        self.candidates.iter().filter(|candidate| candidate.origin.is_original()).collect()
    }

    /// The candidates that are not superseded. A replacement stands where its original stood.
    pub fn live(&self) -> Vec<&Candidate> {
        let mut live: Vec<_> = self
            .candidates
            .iter()
            .filter(|c| !c.superseded && !c.is_failed_replacement())
            .collect();
        live.sort_by_cached_key(|candidate| self.ancestor(candidate));
        live
    }

    pub fn form(&self) -> Form {
        self.facts.form.unwrap_or_else(|| match self.problem.evidence.answer {
            _ if self.problem.task().is_some() => Form::Code,
            _ if !self.problem.question.choices.is_empty() => Form::Choice,
            Some(_) => Form::Value,
            None => Form::Free,
        })
    }

    /// Whether fewer samples exist than were asked for.
    pub fn is_short(&self) -> bool {
        self.facts.n.is_some_and(|n| self.originals().len() < n as usize)
    }

    /// About how much memory it takes. A conversation repeats the prompt and the reply.
    pub fn approximate_bytes(&self) -> usize {
        let conversations = self.candidates.iter().filter_map(|row| row.messages.as_ref());
        let text: usize = conversations.map(|conversation| conversation.text().len()).sum();
        let extra = self.problem.extra.values().map(json::approximate_bytes).sum::<usize>();
        size_of_val(&self.candidates[..]) + 2 * text + extra
    }

    /// Forgets every extracted answer and verdict, so that they are worked out again.
    pub fn forget_checks(&mut self) {
        for candidate in &mut self.candidates {
            // Any other rejection is of the reply's form, which was settled when it was sampled.
            let is_unauthorized = candidate.rejected_stage.as_deref() == Some("authorization");
            if is_unauthorized || self.facts.verifier.as_deref() == Some("tool") {
                candidate.reject(None);
            }
            candidate.answer = None;
            candidate.check = None;
        }
    }

    fn ancestor<'a>(&'a self, mut candidate: &'a Candidate) -> u32 {
        let earlier = |c: &Candidate| self.get(c.replaces.filter(|&idx| idx < c.idx)?);
        while let Some(replaced) = earlier(candidate) {
            candidate = replaced;
        }
        candidate.idx
    }

    fn position(&self, idx: u32) -> Result<usize, usize> {
        self.candidates.binary_search_by_key(&idx, |candidate| candidate.idx)
    }
}
