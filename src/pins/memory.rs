//! What a replica remembers from one plan to the next.
//!
//! A lift is for good, and the watches bring their news in any order. For a moment a NodePool is at its limit and the
//! NodeClaim that took it there is not yet seen. When new nodes fill up, Karpenter needs a moment to launch more.
//! So some news counts only once it has lasted.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashMap, HashSet};

use crate::view::Key;

/// News that nobody has asked about for this long begins anew.
const FORGET_SECONDS: i64 = 30;
/// An API server that has just started can say for a moment that NodePools do not exist.
const NODE_POOLS_MAY_RETURN_SECONDS: i64 = 60;

#[derive(Clone, Default)]
pub struct Memory {
    /// By the hash of its subject: the first and the last second at which it was so.
    news: HashMap<u64, (i64, i64)>,
    last_saw_node_pools: Option<i64>,
    /// The pods whose zone is required, and that have been counted against it.
    pub(super) stranded: HashSet<Key>,
    now: i64,
}

impl Memory {
    /// A copy for the plan at this second.
    pub(super) fn at(&self, now: i64, has_node_pools: bool) -> Self {
        let mut next = Self {
            now,
            last_saw_node_pools: has_node_pools.then_some(now).or(self.last_saw_node_pools),
            ..self.clone()
        };
        next.news.retain(|_, (_, last)| now - *last <= FORGET_SECONDS);
        next
    }

    /// For a plan whose ledger was not stored.
    pub fn with_evidence_of(self, earlier: &Self) -> Self {
        Self { stranded: earlier.stranded.clone(), ..self }
    }

    pub(super) fn may_node_pools_return(&self) -> bool {
        self.last_saw_node_pools.is_some_and(|at| (1..NODE_POOLS_MAY_RETURN_SECONDS).contains(&(self.now - at)))
    }

    /// Notes whether something is so of the subject now, and says whether it has been for this many seconds.
    pub(super) fn has_lasted(&mut self, subject: impl Hash, is_so: bool, seconds: i64) -> bool {
        let subject = foldhash::quality::FixedState::default().hash_one(subject);
        if !is_so {
            self.news.remove(&subject);
            return false;
        }
        let (first, last) = self.news.entry(subject).or_insert((self.now, self.now));
        *last = self.now;
        self.now - *first >= seconds
    }
}
