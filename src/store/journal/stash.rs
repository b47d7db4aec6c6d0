//! Finished pools that cost nothing, kept in memory while they fit.
//!
//! A kill loses them, and they are worked out again. That is far cheaper than journaling them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::pool::Pool;

const CAPACITY_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub struct Stash {
    pools: BTreeMap<u64, Arc<Pool>>,
    bytes: usize,
}

impl Stash {
    /// Hands the pool back if there is no room.
    pub fn offer(&mut self, pool: Pool) -> Option<Pool> {
        let bytes = self.bytes + pool.approximate_bytes();
        if bytes > CAPACITY_BYTES {
            return Some(pool);
        }
        self.bytes = bytes;
        self.pools.insert(pool.idx, Arc::new(pool));
        None
    }

    pub fn is_empty(&self) -> bool {
        self.pools.is_empty()
    }

    /// Forgets the pools of an earlier copy.
    pub fn forget(&mut self, published: &Self) {
        self.pools.retain(|idx, _| !published.pools.contains_key(idx));
        self.bytes -= published.bytes;
    }

    /// Its pools among others, all in order of `problem_idx`.
    pub fn merged<E>(
        &self,
        others: impl Iterator<Item = Result<Pool, E>>,
    ) -> impl Iterator<Item = Result<Arc<Pool>, E>> {
        let (mut ours, mut others) = (self.pools.values().peekable(), others.peekable());
        std::iter::from_fn(move || {
            let is_first = |pool: &&Arc<Pool>| {
                others
                    .peek()
                    .is_none_or(|other| other.as_ref().is_ok_and(|other| pool.idx < other.idx))
            };
            ours.next_if(is_first).cloned().map(Ok).or_else(|| Some(others.next()?.map(Arc::new)))
        })
    }
}
