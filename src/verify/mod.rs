//! Verifiers: the only code that compares candidates with a problem's evidence.

mod code;
mod command;
mod math;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use clap::ValueEnum;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::error::Diagnostic;
use crate::hook::Hook;
use crate::pool::{Candidate, Check, Language, Pool, Problem, Status, Task, Verdict};
use crate::{answer, sandbox};

/// The registry. A new verifier is a variant here, and a module.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ValueEnum,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verifier {
    /// Choose for each problem from its fields
    #[default]
    Auto,
    /// Compare the final answer with the gold answer
    Math,
    /// Run the program against the problem's tests, in a sandbox
    Code,
    /// Ask your own checker, given by `--command`
    Command,
}

/// The chosen verifier, with whatever it needs to run.
pub struct Checkers {
    verifier: Verifier,
    command: Option<Hook>,
    code: code::Checker,
}

/// What a verifier made of one candidate.
#[derive(Clone)]
struct Finding {
    verdict: Verdict,
    detail: Option<String>,
    tests: Option<serde_json::Value>,
}

impl Finding {
    fn new(verdict: Verdict, detail: impl Display) -> Self {
        Self { verdict, detail: Some(detail.to_string()), tests: None }
    }
}

impl Verifier {
    /// The verifier that checks this problem; `None` if it has nothing to check against.
    pub fn for_problem(self, problem: &Problem) -> Option<Self> {
        match self {
            Self::Auto | Self::Code if problem.task().is_some() => Some(Self::Code),
            Self::Auto | Self::Math => problem.evidence.answer.is_some().then_some(Self::Math),
            Self::Code => None,
            Self::Command => Some(self),
        }
    }
}

impl Checkers {
    pub fn new(
        verifier: Verifier,
        command: Option<Hook>,
        sandbox: sandbox::Settings,
        tolerance: Option<f64>,
    ) -> Self {
        Self { verifier, command, code: code::Checker::new(sandbox, tolerance) }
    }

    /// Fails unless programs in these languages can be run.
    pub async fn require(
        &self,
        languages: impl Iterator<Item = &Language>,
    ) -> Result<(), Diagnostic> {
        try_join_all(languages.map(|&language| self.code.require(language))).await.map(drop)
    }

    /// Extracts the answers that are missing, and gives a verdict to each whole candidate that has
    /// none. An error means that no verdicts are to be had.
    pub async fn check(&self, pool: &mut Pool) -> Result<(), Diagnostic> {
        let verifier = self.verifier.for_problem(&pool.problem);
        let name = verifier.map(<&str>::from);
        if pool.facts.verifier.as_deref() != name {
            pool.forget_checks();
            pool.facts.verifier = name.map(Into::into);
        }
        let Pool { problem, candidates, .. } = pool;
        let task = problem.task().filter(|_| verifier != Some(Verifier::Math));
        answer::label(&problem.question, task.as_ref(), candidates);

        let waiting: Vec<_> = candidates
            .iter_mut()
            .filter(|it| it.status == Status::Ok && it.check.is_none())
            .collect();
        let findings = match (verifier, &task, &self.command) {
            _ if waiting.is_empty() => return Ok(()),
            (Some(Verifier::Math), ..) => {
                math::check(problem, waiting.iter().map(|it| it.answer.as_deref()))
            }
            (Some(Verifier::Code), Some(task), _) => {
                Box::pin(self.check_code(problem, task, &waiting)).await?
            }
            (Some(Verifier::Command), _, Some(hook)) => {
                try_join_all(
                    waiting.iter().map(|candidate| command::check(hook, problem, candidate)),
                )
                .await?
            }
            _ => return Ok(()),
        };
        for (candidate, Finding { verdict, detail, tests }) in waiting.into_iter().zip(findings) {
            candidate.check =
                Some(Check { verdict, verifier: name.unwrap_or_default().into(), detail });
            candidate.set_detail("tests", tests);
        }
        Ok(())
    }

    /// Identical programs run once.
    async fn check_code(
        &self,
        problem: &Problem,
        task: &Task,
        candidates: &[&mut Candidate],
    ) -> Result<Vec<Finding>, Diagnostic> {
        let suite = self.code.suite(problem, task, problem.tests()).await?;
        let programs = || candidates.iter().map(|candidate| candidate.answer.as_deref());
        let distinct: BTreeSet<_> = programs().collect();
        let checks =
            distinct.iter().map(|&program| self.code.check(&suite, task.language, program));
        let findings: BTreeMap<_, _> = distinct.iter().zip(try_join_all(checks).await?).collect();
        Ok(programs().map(|program| findings[&program].clone()).collect())
    }

    /// Ends whatever was started for checking.
    pub async fn close(&self) {
        self.code.sandbox.close().await;
    }
}
