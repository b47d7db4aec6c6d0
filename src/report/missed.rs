//! The problems where a right answer was there, and a selector passed it over.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use anyhow::Result;
use serde::Serialize;

use super::Options;
use super::pick::{Pick, Standing};
use super::view::table::Table;
use crate::error::Diagnostic;
use crate::pool::{Candidate, Pool};
use crate::select::Selector;
use crate::store::{Detail, Results};
use crate::words::{excerpt, literals};

const ANSWER_CHARACTERS: usize = 40;

#[derive(Serialize)]
pub struct Missed(Vec<Miss>);

#[derive(Serialize)]
pub struct Miss {
    problem_id: String,
    split: String,
    pub selector: Selector,
    passing: usize,
    candidates: usize,
    /// Null where it abstained.
    chosen: Option<u32>,
    chosen_answer: Option<String>,
    right_answer: Option<String>,
}

impl Missed {
    /// Of the selectors that are asked for, or else of all but `first`.
    pub fn of(results: &Results, options: &Options) -> Result<Self> {
        let mut selectors = options.selectors(results);
        if options.selectors.is_empty() && selectors.iter().any(Selector::is_contender) {
            selectors.retain(Selector::is_contender);
        }
        let (mut misses, mut unseen) = (Vec::new(), selectors.clone());
        results.visit(Detail::Responses, |pool| {
            let rows = pool.originals();
            unseen.retain(|it| {
                Standing::of(&pool, &rows) != Standing::Measured
                    || Pick::of(it, &pool, &rows).is_none()
            });
            misses.extend(Miss::all_in(&pool, &selectors));
            Ok(())
        })?;
        if unseen == selectors {
            let error = Diagnostic::bad_input(format!(
                "no checked pool has been through {}",
                literals(unseen)
            ));
            return Err(error
                .hint("misses need verdicts, and a selector that `select` has run")
                .into());
        } else if !unseen.is_empty() {
            tracing::warn!("no checked pool has been through {}", literals(unseen));
        }
        Ok(Self(misses))
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new(
            "Missed",
            ["problem", "split", "selector", "passing", "chosen", "its answer", "a right answer"],
        );
        for it in &self.0 {
            let chosen = it.chosen.map_or_else(|| "none".into(), |idx| idx.to_string());
            let names = [
                excerpt(&it.problem_id, 200),
                it.split.clone(),
                it.selector.to_string(),
                format!("{} of {}", it.passing, it.candidates),
                chosen,
            ];
            table.push(names.into_iter().chain(
                [&it.chosen_answer, &it.right_answer].map(|it| it.clone().unwrap_or_default()),
            ));
        }
        table
    }
}

impl Miss {
    pub fn all_in(pool: &Pool, selectors: &BTreeSet<Selector>) -> Vec<Self> {
        let rows = pool.originals();
        let right = rows.iter().find(|row| row.succeeds());
        let Some(right) = right.filter(|_| Standing::of(pool, &rows) == Standing::Measured) else {
            return Vec::new();
        };
        let answer = |row: &Candidate| Some(excerpt(row.answer.as_deref()?, ANSWER_CHARACTERS));
        let miss = |selector: &Selector| {
            let chosen = Pick::of(selector, pool, &rows).filter(|pick| !pick.succeeds())?.row();
            Some(Self {
                problem_id: pool.problem.key.id.clone(),
                split: pool.problem.key.split.clone(),
                selector: selector.clone(),
                passing: rows.iter().filter(|row| row.succeeds()).count(),
                candidates: rows.len(),
                chosen: chosen.map(|row| row.idx),
                chosen_answer: chosen.and_then(answer),
                right_answer: answer(right),
            })
        };
        selectors.iter().filter_map(miss).collect()
    }
}

impl Display for Missed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return write!(f, "No selector passed over a right answer.");
        }
        write!(f, "{}\n`--problem ID` shows one of them.", self.table())
    }
}
