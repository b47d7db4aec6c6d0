//! The tool verifier: calls must be eligible, and then be the ones expected.

mod eligibility;
mod matching;

pub use eligibility::Rules;

use super::Finding;
use crate::answer::calls;
use crate::error::Diagnostic;
use crate::pool::{Candidate, Problem, Stage, Verdict};

/// Also rules out the candidates that are not eligible.
pub async fn check(
    rules: &Rules,
    problem: &Problem,
    candidates: &mut [&mut Candidate],
) -> Result<Vec<Finding>, Diagnostic> {
    let tools = problem.tools();
    let (mut gate, mut findings) = (eligibility::Gate::new(rules, problem, &tools), Vec::new());
    for candidate in candidates {
        let calls = calls::of(candidate, &tools);
        let outcome = match &calls {
            Ok(calls) => gate.admit(calls).await?,
            Err(reason) => eligibility::Outcome::Rejected(Stage::Representation.rejects(reason)),
        };
        candidate.reject(outcome.rejection());
        let expected = problem.expected_calls().zip(calls.ok());
        findings.push(
            match (
                outcome,
                expected.map(|(expected, calls)| matching::difference(expected, &calls, &tools)),
            ) {
                (eligibility::Outcome::Rejected(_), _) => Finding::rejected(candidate),
                (_, Some(Some(difference))) => Finding::new(Verdict::Fail, difference),
                (eligibility::Outcome::Unknown(reason), _) => {
                    Finding::new(Verdict::Undecided, reason)
                }
                (_, Some(None)) => Finding::new(Verdict::Pass, "makes the expected calls"),
                (_, None) => Finding::new(Verdict::Undecided, "no calls are given to compare with"),
            },
        );
    }
    Ok(findings)
}
