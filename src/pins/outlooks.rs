//! What the view says about a waiting pod's chances in a zone, once it has said so for long enough.
//!
//! A lift is for good, and the watches bring their news in any order. For a moment a NodePool is at its limit and the
//! NodeClaim that took it there is not yet seen. When new nodes fill up, Karpenter needs a moment to launch more.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::overdue::{Outlook, Waiter};
use super::spill;
use crate::view::{Blindness, Capacity, Kind, Shape, View};

/// One pass asks the view about this many shapes, and about this many that take a scan of the nodes. Cohorts are taken
/// in a new order each second, and `patience` needs no question.
const MAX_SHAPES: usize = 256;
const MAX_NEW_SHAPES: usize = 24;
/// How long a bad outlook must last before it counts.
const CANNOT_GROW_SECONDS: i64 = 2;
const NOTHING_LAUNCHED_SECONDS: i64 = 15;
/// A bad outlook that nobody has asked about for this long begins anew.
const FORGET_SECONDS: i64 = 30;
/// An API server that has just started can say for a moment that NodePools do not exist.
const NODE_POOLS_MAY_RETURN_SECONDS: i64 = 60;

/// What a replica remembers from one pass to the next.
#[derive(Default)]
pub struct BadNews {
    /// By the hash of a shape, a pool and a zone: the first and the last second of its bad outlook.
    seen: HashMap<u64, (i64, i64)>,
    last_saw_node_pools: Option<i64>,
}

/// Pods of one shape share one copy of it.
type ShapeAndPool = (*const Shape, Arc<str>);

/// The view's answers in one pass.
pub(super) struct Outlooks<'v> {
    view: &'v Mutex<View>,
    bad_news: &'v mut BadNews,
    now: i64,
    /// Each with the hash of its key.
    known: HashMap<ShapeAndPool, Option<(Capacity, u64)>>,
    new_shapes: usize,
    has_node_pools: bool,
    sees_node_claims: bool,
    knows_what_can_grow: bool,
}

fn hash(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

impl<'v> Outlooks<'v> {
    pub fn new(view: &'v Mutex<View>, bad_news: &'v mut BadNews, now: i64) -> Self {
        bad_news.seen.retain(|_, (_, last)| now - *last <= FORGET_SECONDS);
        let locked = view.lock();
        let has_node_pools = locked.has_node_pools();
        if has_node_pools {
            bad_news.last_saw_node_pools = Some(now);
        }
        let may_return =
            !has_node_pools && bad_news.last_saw_node_pools.is_some_and(|at| now - at < NODE_POOLS_MAY_RETURN_SECONDS);
        let is_behind = |kind| matches!(locked.blindness_to(kind), Some(Blindness::NotSynced | Blindness::Stale));
        let kinds = [Kind::NodePool, Kind::NodeClaim, Kind::Ec2NodeClass, Kind::AutoModeNodeClass];
        let knows_what_can_grow = !may_return && !kinds.into_iter().any(is_behind);
        let sees_node_claims = locked.blindness_to(Kind::NodeClaim).is_none();
        Self {
            view,
            bad_news,
            now,
            known: HashMap::default(),
            new_shapes: 0,
            has_node_pools,
            sees_node_claims,
            knows_what_can_grow,
        }
    }

    pub fn of(&mut self, waiter: Waiter<'_>, zone: &str, was_just_opened: bool) -> Outlook {
        let key = (Arc::as_ptr(&waiter.pod.shape), waiter.held.governed_by.clone());
        if self.knows_what_can_grow && !self.known.contains_key(&key) && self.known.len() < MAX_SHAPES {
            let view = self.view.lock();
            let is_new = !view.knows_shape(&waiter.pod.shape);
            if !is_new || self.new_shapes < MAX_NEW_SHAPES {
                self.new_shapes += usize::from(is_new);
                let capacity = spill::capacity(waiter, 0, &view);
                self.known.insert(key.clone(), capacity.map(|own| (own, hash((&waiter.pod.shape, &key.1)))));
            }
            // Lets a review that waits for the lock go first.
            MutexGuard::unlock_fair(view);
        }
        let Some(Some((capacity, subject))) = self.known.get(&key) else { return Outlook::MayYetRun };
        let outlook = Outlook::of(capacity.of(zone), self.sees_node_claims, was_just_opened);
        let subject = hash((subject, zone, was_just_opened));
        let must_last = match outlook {
            Outlook::MayYetRun => {
                self.bad_news.seen.remove(&subject);
                return outlook;
            }
            // Nothing can be done for a pod whose zone is required, so all that matters is to send no more.
            Outlook::CannotGrow if waiter.held.pin.is_none() => 0,
            // Only news of a NodePool can come before the news that puts it right.
            Outlook::CannotGrow if !self.has_node_pools => 0,
            Outlook::CannotGrow => CANNOT_GROW_SECONDS,
            Outlook::NothingLaunched => NOTHING_LAUNCHED_SECONDS.min(waiter.pool.patience.as_secs() / 6),
        };
        let (first, last) = self.bad_news.seen.entry(subject).or_insert((self.now, self.now));
        *last = self.now;
        if self.now - *first >= must_last { outlook } else { Outlook::MayYetRun }
    }
}
