//! When a problem has had enough samples.
//!
//! Samples count in the order of their indices, since in order of arrival short answers would win.

use std::collections::HashMap;

use crate::pool::{Candidate, Stop};

#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    pub rule: Stop,
    /// The lead in votes, or the number of passes, that ends a problem.
    pub goal: usize,
}

impl Stopping {
    /// The fewest samples that could end it, of the `left` that remain. Buying no more than these
    /// at once wastes none.
    pub fn still_needs(self, samples: &[&Candidate], left: usize) -> usize {
        let needed = match self.rule {
            Stop::Verified => {
                self.goal.saturating_sub(samples.iter().filter(|it| it.succeeds()).count())
            }
            Stop::Agreement => {
                let lead = lead(samples.iter().filter_map(|it| it.answer_group));
                // Past this, the rest could not turn the vote even if all went against it.
                let unassailable = (left + 1).saturating_sub(lead).div_ceil(2);
                self.goal.saturating_sub(lead).min(unassailable)
            }
        };
        needed.min(left)
    }
}

/// The votes of the largest group, less those of the next.
fn lead(votes: impl Iterator<Item = u32>) -> usize {
    let mut groups = HashMap::<_, usize>::new();
    votes.for_each(|group| *groups.entry(group).or_default() += 1);
    let mut sizes: Vec<_> = groups.into_values().collect();
    sizes.sort_unstable();
    sizes.pop().unwrap_or(0) - sizes.pop().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waves_end_where_single_samples_would() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let stopping = Stopping { rule: Stop::Agreement, goal: random.usize(1..6) };
            let vote = |group| Candidate {
                answer_group: Some(group).filter(|&it| it < 3),
                ..Candidate::default()
            };
            let pool: Vec<_> = (0..random.usize(1..20)).map(|_| vote(random.u32(..4))).collect();
            let pool: Vec<_> = pool.iter().collect();
            let mut bought = 0;
            while let more @ 1.. = stopping.still_needs(&pool[..bought], pool.len() - bought) {
                bought += more;
            }
            let is_clear = |&k: &usize| {
                let lead = lead(pool[..k].iter().filter_map(|it| it.answer_group));
                lead >= stopping.goal || lead > pool.len() - k
            };
            assert_eq!(bought, (0..pool.len()).find(is_clear).unwrap_or(pool.len()));
        }
    }
}
