//! What completion found in a run's pools, and what it changed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::figures::Difference;
use super::pick::{Pick, Standing};
use crate::pool::{Candidate, Dropped, Motif, Origin, Pool, Quality, Tags};
use crate::select::Selector;
use crate::stats::{self, Mean, Sample};
use crate::store::{Detail, Results};

/// Of each pool's latest round.
#[derive(Default, Serialize)]
pub struct Repair {
    pub tags: Summary,
    pub pools: u64,
    /// Pools that were tagged and no more.
    pub untouched: u64,
    pub kept: u64,
    pub dropped: BTreeMap<Dropped, u64>,
    /// Rows that gave their place to a completion.
    pub replaced: u64,
    /// Rows that were over the cap.
    pub trimmed: u64,
    pub coverage: Option<Change>,
    pub selectors: BTreeMap<Selector, Change>,
}

/// Of the pools as they were before.
#[derive(Default, Serialize)]
pub struct Summary {
    pub quality: BTreeMap<Quality, u64>,
    pub motifs: BTreeMap<Motif, u64>,
    pub problem_motifs: BTreeMap<Motif, u64>,
    pub motifs_per_pool: Mean,
    pub all_fragment_pools: u64,
}

#[derive(Serialize)]
pub struct Change {
    pub problems: u64,
    pub before: f64,
    pub after: f64,
    #[serde(flatten)]
    pub difference: Difference,
}

#[derive(Default)]
struct Pairs {
    right: [u64; 2],
    differences: Sample,
}

impl Pairs {
    fn add(&mut self, [before, after]: [bool; 2]) {
        self.right = [self.right[0] + u64::from(before), self.right[1] + u64::from(after)];
        self.differences.add(f64::from(after) - f64::from(before));
    }

    fn finish(&self) -> Option<Change> {
        let problems = self.differences.count;
        let [before, after] = self.right.map(|right| stats::share(right, problems));
        Some(Change {
            problems,
            before: before?,
            after: after?,
            difference: Difference::of(&self.differences, true)?,
        })
    }
}

impl Repair {
    pub fn of(results: &Results, selectors: &BTreeSet<Selector>) -> Result<Self> {
        let (mut repair, mut coverage) = (Self::default(), Pairs::default());
        let mut picks: BTreeMap<_, Pairs> = BTreeMap::new();
        results.visit(Detail::Responses, |pool| {
            let after = pool.live();
            let Some(round) = &pool.facts.completion else {
                repair.untouched += u64::from(pool.facts.motif.is_some());
                repair.tags.add(&pool, &after);
                return Ok(());
            };
            let before: Vec<_> = round.rows(&pool).collect();
            repair.tags.add(&pool, &before);
            repair.count(&pool, &before, pool.candidates.iter().filter(|row| round.made(row)));
            // Rows that were sampled again since then are no credit to completion.
            let is_later = |row: &&Candidate| row.origin == Origin::Regen && row.step > round.step;
            if Standing::of(&pool, &after) != Standing::Measured || after.iter().any(is_later) {
                return Ok(());
            }
            coverage.add([&before, &after].map(|rows| rows.iter().any(|row| row.succeeds())));
            for selector in selectors {
                if let [Some(before), Some(after)] =
                    [&before, &after].map(|rows| Pick::of(selector, &pool, rows))
                {
                    picks.entry(selector).or_default().add([before.succeeds(), after.succeeds()]);
                }
            }
            Ok(())
        })?;
        let selectors = picks
            .into_iter()
            .filter_map(|(it, pairs)| Some((it.clone(), pairs.finish()?)))
            .collect();
        Ok(Self { coverage: coverage.finish(), selectors, ..repair })
    }

    fn count<'a>(
        &mut self,
        pool: &Pool,
        before: &[&Candidate],
        made: impl Iterator<Item = &'a Candidate>,
    ) {
        self.pools += 1;
        for row in made {
            match row.detail(Dropped::DETAIL) {
                Some(reason) => *self.dropped.entry(reason).or_default() += 1,
                None => self.kept += 1,
            }
        }
        for evicted in before.iter().filter(|row| row.superseded) {
            let successor = pool.candidates.iter().find(|row| row.replaces == Some(evicted.idx));
            self.trimmed += u64::from(successor.is_none());
            self.replaced +=
                u64::from(successor.is_some_and(|row| row.origin == Origin::Completion));
        }
    }
}

impl Summary {
    fn add(&mut self, pool: &Pool, rows: &[&Candidate]) {
        let tags: Vec<Tags> = rows.iter().filter_map(|row| row.detail(Tags::DETAIL)).collect();
        let Some(motif) = pool.facts.motif.as_ref().filter(|_| !tags.is_empty()) else { return };
        *self.problem_motifs.entry(motif.label).or_default() += 1;
        for tags in &tags {
            *self.quality.entry(tags.quality.label).or_default() += 1;
            *self.motifs.entry(tags.motif.label).or_default() += 1;
        }
        self.motifs_per_pool
            .add(tags.iter().map(|it| it.motif.label).collect::<BTreeSet<_>>().len() as f64);
        self.all_fragment_pools +=
            u64::from(tags.iter().all(|it| it.quality.label == Quality::Fragment));
    }
}
