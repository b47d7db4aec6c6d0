//! Self-consistency: the most common answer wins.

use super::Ballot;

/// The first member of the largest group. A tie goes to the group that appears first.
pub fn choose(ballots: &[Ballot]) -> Option<usize> {
    let mut votes: Vec<(u32, usize)> = ballots
        .iter()
        .enumerate()
        .filter_map(|(position, ballot)| Some((ballot.group?, position)))
        .collect();
    votes.sort_unstable();
    let groups = votes.chunk_by(|a, b| a.0 == b.0);
    groups.min_by_key(|group| (std::cmp::Reverse(group.len()), group[0].1)).map(|group| group[0].1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn winner(groups: &[Option<u32>]) -> Option<usize> {
        choose(&groups.iter().map(|&group| Ballot { eligible: true, group }).collect::<Vec<_>>())
    }

    #[test]
    fn the_largest_group_wins_and_ties_go_to_the_earliest() {
        assert_eq!(winner(&[Some(0), Some(1), Some(1)]), Some(1));
        assert_eq!(winner(&[None, Some(5), Some(2), Some(2), Some(5)]), Some(1));
        assert_eq!(winner(&[None, None]), None);
    }
}
