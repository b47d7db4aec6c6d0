//! Verifiers: the only code that compares candidates with a problem's evidence.

mod math;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::pool::{Check, Pool, Problem, Status, Verdict};

/// The registry. A new verifier is a variant here, and a module.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verifier {
    /// Choose for each problem from its fields
    #[default]
    Auto,
    /// Compare the final answer with the gold answer
    Math,
}

impl Verifier {
    /// The verifier that checks this problem; `None` if it has nothing to check against.
    pub fn for_problem(self, problem: &Problem) -> Option<Self> {
        match self {
            Self::Auto | Self::Math => problem.evidence.answer.is_some().then_some(Self::Math),
        }
    }

    /// Gives a verdict to each whole candidate that has none.
    pub fn check(self, pool: &mut Pool) {
        let verifier = self.for_problem(&pool.problem);
        pool.facts.verifier = verifier.map(|verifier| verifier.to_string());
        let (Some(verifier), Some(gold)) = (verifier, &pool.problem.evidence.answer) else {
            return;
        };
        let mut math = math::Checker::new(&pool.problem.question, gold);
        for candidate in
            pool.candidates.iter_mut().filter(|c| c.status == Status::Ok && c.check.is_none())
        {
            let (verdict, detail): (Verdict, _) = math.check(candidate.answer.as_deref());
            candidate.check = Some(Check {
                verdict,
                verifier: verifier.to_string(),
                detail: Some(detail.into()),
            });
        }
    }
}
