//! What a run shows, as one value. Serializing it gives `--json`, and `view` has its other forms.
//!
//! Each part is summed one pool at a time, so memory does not grow with the run.

mod answer;
mod choices;
mod comparison;
mod costs;
mod counts;
mod diagnosis;
mod figures;
mod graded;
mod judge_test;
mod missed;
mod pick;
mod repair;
mod savings;
mod slices;
mod texts;
pub mod view;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

pub use answer::Answer;
pub use comparison::Comparison;
pub use graded::Graded;
pub use judge_test::JudgeTest;
pub use missed::Missed;

use crate::pool::{Candidate, Origin, Pool};
use crate::select::Selector;
use crate::store::{Detail, Results, State};
use choices::Choices;
use costs::{Spending, Stages};
use counts::Counts;
use diagnosis::Finding;
use figures::{Figures, Tally};
use repair::Repair;
use savings::Savings;
use slices::Slices;
use texts::{Diversity, Quality};

#[derive(Clone, Default)]
pub struct Options {
    /// Leaves out whatever needs the texts, which are most of a file.
    pub is_brief: bool,
    /// Measures the live rows in place of the original ones.
    pub is_repaired: bool,
    /// The points of the curves, if not the powers of two.
    pub ks: Vec<usize>,
    /// If not those of the run.
    pub selectors: Vec<Selector>,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    is_brief: bool,
    /// That of the last step; `running` also while a journal shows that a step has begun.
    state: State,
    problems: u64,
    #[serde(flatten)]
    counts: Counts,
    /// Over the rows that were sampled or imported, superseded or not.
    #[serde(flatten)]
    original: Figures,
    /// Over the live rows, if any row was made or evicted later.
    #[serde(skip_serializing_if = "Option::is_none")]
    repaired: Option<Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completion: Option<Repair>,
    #[serde(flatten)]
    slices: Slices,
    #[serde(flatten)]
    choices: Choices,
    diversity: Diversity,
    quality: Quality,
    #[serde(skip_serializing_if = "Option::is_none")]
    early_stop: Option<Savings>,
    usage: Spending,
    stages: Stages,
    diagnosis: Vec<Finding>,
    /// The original rows, and the pools that hold them.
    #[serde(skip)]
    samples: (u64, u64),
}

impl Options {
    fn rows<'a>(&self, pool: &'a Pool) -> Vec<&'a Candidate> {
        if self.is_repaired { pool.live() } else { pool.originals() }
    }

    pub fn selectors(&self, results: &Results) -> BTreeSet<Selector> {
        let own = results.manifest.selectors().filter(|_| self.selectors.is_empty());
        own.filter_map(|name| name.parse().ok()).chain(self.selectors.iter().cloned()).collect()
    }
}

impl Report {
    pub fn of(results: &Results, options: &Options) -> Result<Self> {
        let mut pass = Pass::over(results, options, [None; 2])?;
        let stop = pass.savings.rule;
        // Curves end at the smallest pool, which is nearly always the first.
        if (pass.original.needs_recount() || pass.live.needs_recount()) && stop.is_none() {
            pass = Pass::over(results, options, [pass.original.smallest(), pass.live.smallest()])?;
        }
        let (steps, problems) =
            (&results.manifest.steps, pass.pools.max(results.manifest.problems));
        let state = match steps.iter().map(|step| step.state).next_back() {
            _ if steps.iter().any(|step| step.state == State::Running) => State::Running,
            Some(State::Done) | None if problems > pass.pools => State::Incomplete,
            state => state.unwrap_or(State::Done),
        };
        let finish = |tally: Tally| tally.finish(problems - pass.pools, stop, !options.is_brief);
        let (original, repaired) = (
            finish(pass.original),
            (pass.has_later_rows && !options.is_repaired).then(|| finish(pass.live)),
        );
        if stop.is_some() {
            pass.slices.forget_later_rows(|selector| original.selectors.contains_key(selector));
        }
        let mut report = Self {
            name: results.path().display().to_string(),
            is_brief: options.is_brief,
            state,
            problems,
            counts: pass.counts,
            stages: pass.stages.finish(&original),
            original,
            repaired,
            completion: results
                .manifest
                .has_completion()
                .then(|| Repair::of(results, &options.selectors(results)))
                .transpose()?,
            slices: pass.slices,
            choices: pass.choices.finish(),
            diversity: pass.diversity,
            quality: pass.quality,
            early_stop: pass.savings.finish(),
            usage: Spending::of(steps),
            diagnosis: Vec::new(),
            samples: (pass.samples, pass.pools),
        };
        report.diagnosis = diagnosis::of(&report);
        if let Some(beyond) = options.ks.iter().find(|k| !report.original.oracle.contains_key(k)) {
            let cause = if stop.is_some() {
                "a run that stopped early has no curves"
            } else {
                "curves end at the smallest measured pool"
            };
            tracing::warn!("there is no figure at k = {beyond}: {cause}");
        }
        for figures in report
            .repaired
            .iter_mut()
            .chain([&mut report.original])
            .filter(|_| !options.ks.is_empty())
        {
            figures.keep_points(&options.ks);
        }
        Ok(report)
    }

    /// Notes that a journal lies beside the file: a step may be ahead of what the file says.
    #[must_use]
    pub fn minding_journal(mut self, results: &Results) -> Self {
        if results.has_journal() {
            self.state = State::Running;
        }
        self
    }

    pub fn is_in_progress(&self) -> bool {
        self.state == State::Running
    }

    /// The mean size of a pool.
    fn n(&self) -> f64 {
        self.samples.0 as f64 / self.samples.1.max(1) as f64
    }

    /// What one problem costs with a selector and `k` samples, in the unit of the stages.
    fn cost_at(&self, selector: &Selector, k: f64) -> f64 {
        self.stages.cost(selector, k / self.n(), self.samples.0 as f64)
            / self.samples.1.max(1) as f64
    }
}

/// One reading of the file.
#[derive(Default)]
struct Pass {
    pools: u64,
    samples: u64,
    counts: Counts,
    original: Tally,
    live: Tally,
    has_later_rows: bool,
    slices: Slices,
    choices: Choices,
    diversity: Diversity,
    quality: Quality,
    savings: savings::Tally,
    stages: Stages,
}

impl Pass {
    fn over(results: &Results, options: &Options, smallest: [Option<usize>; 2]) -> Result<Self> {
        let (selectors, problems) = (options.selectors(results), results.manifest.problems);
        let [original, live] =
            smallest.map(|smallest| Tally::new(&selectors, problems, &options.ks, smallest));
        let mut pass =
            Self { original, live, choices: Choices::new(&selectors), ..Self::default() };
        let may_be_repaired = results.manifest.may_replace_rows();
        results.visit(
            if options.is_brief { Detail::Outcomes } else { Detail::Responses },
            |pool| {
                let (originals, live) = (options.rows(&pool), pool.live());
                (pass.pools, pass.samples) =
                    (pass.pools + 1, pass.samples + originals.len() as u64);
                pool.candidates.iter().for_each(|row| pass.counts.add(row));
                pass.has_later_rows |= pool.candidates.iter().any(|row| {
                    matches!(row.origin, Origin::Regen | Origin::Completion)
                        || row.superseded && row.origin.is_original()
                });
                pass.original.add(&pool, &originals);
                if may_be_repaired {
                    pass.live.add(&pool, &live);
                }
                pass.choices.add(&pool, &live);
                pass.savings.add(&pool);
                pass.stages.add(&pool);
                pass.diversity.add(&pool, &originals, problems);
                if !options.is_brief {
                    pass.slices.add(&pool, &originals, &selectors);
                    for row in originals {
                        pass.quality.add(row);
                    }
                }
                Ok(())
            },
        )?;
        Ok(pass)
    }
}

/// As `BTreeMap::entry`, without a copy of a name that is there already.
fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    if !map.contains_key(name) {
        map.insert(name.into(), T::default());
    }
    map.get_mut(name).expect("it is there now")
}
