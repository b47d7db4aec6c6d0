//! What a selector makes of some of a pool's rows.

use crate::pool::{Candidate, Outcome, Pool};
use crate::select::Selector;
use crate::stats;

#[derive(Clone, Copy)]
pub enum Pick<'a> {
    Chose(&'a Candidate),
    Abstained,
    /// Its request failed.
    Failed,
}

impl<'a> Pick<'a> {
    /// `None` if it has not seen these rows, or they lack its score.
    pub fn of(selector: &Selector, pool: &'a Pool, rows: &[&'a Candidate]) -> Option<Self> {
        if selector.is_rule() {
            let choice = selector.choose(&selector.ballots(rows), |at| rows[at].succeeds());
            return selector
                .has_scores(rows)
                .then(|| choice.map_or(Self::Abstained, |at| Self::Chose(rows[at])));
        }
        let selection = pool.facts.selectors.get(&selector.to_string())?;
        let saw_these = selection.candidates.iter().eq(rows.iter().map(|row| &row.idx));
        saw_these.then(|| match selection.choice.and_then(|idx| pool.get(idx)) {
            Some(row) => Self::Chose(row),
            None if selection.outcome == Outcome::Error => Self::Failed,
            None => Self::Abstained,
        })
    }

    pub fn row(self) -> Option<&'a Candidate> {
        if let Self::Chose(row) = self { Some(row) } else { None }
    }

    pub fn succeeds(self) -> bool {
        self.row().is_some_and(Candidate::succeeds)
    }
}

/// A rule's chance of success among k of the rows, for each of `ks`.
pub fn curve(rule: &Selector, rows: &[&Candidate], ks: &[usize], seed: u64) -> Vec<f64> {
    let (ballots, n) = (rule.ballots(rows), rows.len());
    let passing = rows.iter().filter(|row| row.succeeds()).count();
    let votes_everywhere = || {
        ballots
            .iter()
            .all(|it| it.group.is_some() && (rule.score().is_none() || it.score.is_some()))
    };
    let ranked: Vec<f64> = match rule {
        Selector::First => rows.iter().rev().map(|row| row.succeeds().into()).collect(),
        Selector::Best(_) => {
            let mut scored: Vec<_> = (0..n)
                .map(|at| (ballots[at].score, ballots[at].score.is_some() && rows[at].succeeds()))
                .collect();
            scored.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("scores are finite"));
            let ties = scored.chunk_by(|a, b| a.0 == b.0);
            ties.flat_map(|tie| {
                std::iter::repeat_n(
                    tie.iter().filter(|it| it.1).count() as f64 / tie.len() as f64,
                    tie.len(),
                )
            })
            .collect()
        }
        _ if *rule == Selector::Verified || passing == 0 || passing == n && votes_everywhere() => {
            return ks.iter().map(|&k| stats::oracle_at(n, passing, k)).collect();
        }
        _ => {
            let mut drawn = Vec::new();
            let mut is_right_on = |subset: &[usize]| {
                drawn.clear();
                drawn.extend(subset.iter().map(|&at| ballots[at]));
                rule.choose(&drawn, |_| false).is_some_and(|at| rows[subset[at]].succeeds())
            };
            return ks
                .iter()
                .map(|&k| stats::share_of_subsets(n, k, seed, &mut is_right_on))
                .collect();
        }
    };
    ks.iter().map(|&k| stats::best_at(&ranked, k)).collect()
}
