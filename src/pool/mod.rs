//! The vocabulary, as plain data with no I/O.
//!
//! A *problem* is a prompt and whatever checks it, a *candidate* is one answer, and a *pool* is a
//! problem with its candidates. The serialized form of these types is stored in journals, so a
//! change to it must still read what earlier versions wrote.

mod candidate;
mod json;
mod message;
mod problem;
mod usage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use candidate::{Candidate, Check, Origin, Refusal, Score, Status, Verdict};
pub use json::Json;
pub use message::{Message, Role};
pub use problem::{Entry, Evidence, Imported, Problem, ProblemKey, Question, letter};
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
    pub selectors: BTreeMap<String, Selection>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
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
    pub fn new(idx: u64, problem: Problem) -> Self {
        Self { idx, problem, ..Self::default() }
    }

    pub fn get(&self, idx: u32) -> Option<&Candidate> {
        self.position(idx).ok().map(|at| &self.candidates[at])
    }

    /// Adds a candidate, in place of any that has its index, and supersedes the one it replaces.
    pub fn put(&mut self, candidate: Candidate) {
        if let Some(Ok(at)) = candidate.replaces.map(|idx| self.position(idx)) {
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
        let mut live: Vec<_> = self.candidates.iter().filter(|c| !c.superseded).collect();
        live.sort_by_cached_key(|candidate| self.ancestor(candidate));
        live
    }

    /// Whether fewer samples exist than were asked for.
    pub fn is_short(&self) -> bool {
        self.facts.n.is_some_and(|n| self.originals().len() < n as usize)
    }

    /// Forgets every extracted answer and verdict, so that they are worked out again.
    pub fn forget_checks(&mut self) {
        for candidate in &mut self.candidates {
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
