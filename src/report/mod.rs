//! What a run shows, as one value. Serializing it gives `--json`, and `table` gives the text.

mod answer;
mod choices;
mod figures;
mod graded;
mod judge_test;
mod pick;
mod savings;
mod table;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

pub use answer::Answer;
pub use graded::Graded;
pub use judge_test::JudgeTest;

use crate::pool::{Candidate, Origin, Pool, Refusal, Status, Usage, Verdict};
use crate::select::Selector;
use crate::store::{Detail, Results, State, journal_path};
use crate::verify;
use choices::Choices;
use figures::{Figures, Tally};
use savings::Savings;

#[derive(Serialize)]
pub struct Report {
    #[serde(skip)]
    pub name: String,
    /// That of the last step; `running` also while a journal shows that a step has begun.
    state: State,
    problems: u64,
    #[serde(flatten)]
    counts: Counts,
    /// Over the rows that were sampled or imported, superseded or not.
    #[serde(flatten)]
    original: Figures,
    /// Over the live rows, if any row was made later.
    #[serde(skip_serializing_if = "Option::is_none")]
    repaired: Option<Figures>,
    #[serde(flatten)]
    choices: Choices,
    #[serde(skip_serializing_if = "Option::is_none")]
    early_stop: Option<Savings>,
    usage: Spending,
}

/// Over every row.
#[derive(Default, Serialize)]
struct Counts {
    candidates: u64,
    superseded: u64,
    status: Statuses,
    verdicts: Verdicts,
    /// Those of the verdicts that are a model's opinion.
    judged: u64,
    refusals: Refusals,
    /// By the stage that ruled them out.
    rejected: BTreeMap<String, u64>,
}

#[derive(Default, Serialize)]
struct Refusals {
    full: u64,
    partial: u64,
}

#[derive(Default, Serialize)]
struct Statuses {
    ok: u64,
    truncated: u64,
    empty: u64,
    error: u64,
}

#[derive(Default, Serialize)]
struct Verdicts {
    pass: u64,
    fail: u64,
    undecided: u64,
}

#[derive(Serialize)]
struct Spending {
    calls: u64,
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    reasoning_tokens: u64,
    /// Null unless the cost of every call is known.
    cost_usd: Option<f64>,
    unconfirmed_usd: f64,
}

impl Report {
    pub fn of(results: &Results) -> Result<Self> {
        let steps = &results.manifest.steps;
        let named =
            steps.iter().filter_map(|step| step.settings["selection"]["by"].as_array()).flatten();
        let selectors: BTreeSet<Selector> =
            named.filter_map(|name| name.as_str()?.parse().ok()).collect();
        let mut pass = Pass::over(results, &selectors, [None; 2])?;
        // Curves end at the smallest pool, which is nearly always the first.
        if (pass.original.needs_recount() || pass.live.needs_recount())
            && pass.savings.rule.is_none()
        {
            pass =
                Pass::over(results, &selectors, [pass.original.smallest(), pass.live.smallest()])?;
        }
        let problems = pass.pools.max(results.manifest.problems);
        let mut usage = Usage::default();
        for step in steps {
            usage += step.usage;
        }
        let state = match steps.iter().map(|step| step.state).next_back() {
            _ if steps.iter().any(|step| step.state == State::Running) => State::Running,
            Some(State::Done) | None if problems > pass.pools => State::Incomplete,
            state => state.unwrap_or(State::Done),
        };
        Ok(Self {
            name: results.path().display().to_string(),
            state,
            problems,
            counts: pass.counts,
            original: pass.original.finish(problems - pass.pools, pass.savings.rule),
            repaired: pass
                .has_later_rows
                .then(|| pass.live.finish(problems - pass.pools, pass.savings.rule)),
            choices: pass.choices,
            early_stop: pass.savings.finish(),
            usage: usage.into(),
        })
    }

    /// Notes that a journal lies beside the file: a step may be ahead of what the file says.
    #[must_use]
    pub fn minding_journal(mut self, results: &Results) -> Self {
        if journal_path(results.path()).exists() {
            self.state = State::Running;
        }
        self
    }

    pub fn is_in_progress(&self) -> bool {
        self.state == State::Running
    }
}

/// One reading of the file.
struct Pass {
    pools: u64,
    counts: Counts,
    original: Tally,
    live: Tally,
    has_later_rows: bool,
    choices: Choices,
    savings: savings::Tally,
}

impl Pass {
    fn over(
        results: &Results,
        selectors: &BTreeSet<Selector>,
        smallest: [Option<usize>; 2],
    ) -> Result<Self> {
        let [original, live] = smallest.map(|smallest| Tally::new(selectors, smallest));
        let mut pass = Self {
            pools: 0,
            counts: Counts::default(),
            original,
            live,
            has_later_rows: false,
            choices: Choices::default(),
            savings: savings::Tally::default(),
        };
        let may_be_repaired = results.manifest.steps.len() > 1;
        for pool in results.pools(Detail::Outcomes)? {
            let pool: Pool = pool?;
            pass.pools += 1;
            pool.candidates.iter().for_each(|candidate| pass.counts.add(candidate));
            let originals = pool.originals();
            pass.has_later_rows |= pool
                .candidates
                .iter()
                .any(|row| matches!(row.origin, Origin::Regen | Origin::Completion));
            pass.choices.add(&pool, selectors);
            pass.savings.add(&pool);
            pass.original.add(&pool, &originals);
            if may_be_repaired {
                pass.live.add(&pool, &pool.live());
            }
        }
        Ok(pass)
    }
}

impl Counts {
    fn add(&mut self, candidate: &Candidate) {
        self.candidates += 1;
        self.superseded += u64::from(candidate.superseded);
        *match candidate.status {
            Status::Ok => &mut self.status.ok,
            Status::Truncated => &mut self.status.truncated,
            Status::Empty => &mut self.status.empty,
            Status::Error => &mut self.status.error,
        } += 1;
        self.judged += u64::from(
            candidate.check.as_ref().is_some_and(|check| check.verifier == verify::FALLBACK),
        );
        self.refusals.full += u64::from(candidate.refusal == Some(Refusal::Full));
        self.refusals.partial += u64::from(candidate.refusal == Some(Refusal::Partial));
        if let Some(stage) = &candidate.rejected_stage {
            *self.rejected.entry(stage.clone()).or_default() += 1;
        }
        match candidate.verdict() {
            Some(Verdict::Pass) => self.verdicts.pass += 1,
            Some(Verdict::Fail) => self.verdicts.fail += 1,
            Some(Verdict::Undecided) => self.verdicts.undecided += 1,
            None => {}
        }
    }
}

impl From<Usage> for Spending {
    fn from(usage: Usage) -> Self {
        let Usage { calls, input_tokens, cached_tokens, output_tokens, reasoning_tokens, .. } =
            usage;
        let (cost_usd, unconfirmed_usd) =
            (usage.cost().map(Into::into), usage.unconfirmed_usd.into());
        Self {
            calls,
            input_tokens,
            cached_tokens,
            output_tokens,
            reasoning_tokens,
            cost_usd,
            unconfirmed_usd,
        }
    }
}
