//! What has just happened, and is evidence on a zone. The keeper turns it into stalls and demotions.

use std::sync::Arc;

use super::{PodInfo, Shape, View};
use crate::model::node::Node;
use crate::model::node_pool::Class;

/// Long enough for the keeper to try its write a few times.
const KEPT_SECONDS: i64 = 10;
const MAX_NEWS: usize = 512;
/// An older NodeClaim that a list brings was not launched for the pods that wait now.
const LAUNCH_SECONDS: i64 = 120;

#[derive(Clone, Debug)]
pub enum News {
    /// In a zone that has a stall.
    Bound(Arc<PodInfo>, Arc<str>),
    /// While it was held to a zone, and had been turned down.
    Deleted(Arc<PodInfo>),
    Launch(Arc<Launch>),
}

#[derive(Debug)]
pub struct Launch {
    pub zone: Arc<str>,
    pub class: Class,
    /// When the NodeClaim was created, in seconds since 1970.
    pub at: i64,
    /// The waiting pods that it could hold, each with its pool if it is in one.
    pub waited: Vec<(Arc<Shape>, Option<Arc<str>>)>,
}

impl View {
    /// Each with the second at which the view learnt of it.
    pub fn news(&self) -> impl Iterator<Item = &(i64, News)> {
        self.news.iter().filter(|(at, _)| at + KEPT_SECONDS > self.now)
    }

    pub(super) fn tell(&mut self, news: News) {
        while self.news.front().is_some_and(|(at, _)| at + KEPT_SECONDS <= self.now || self.news.len() >= MAX_NEWS) {
            self.news.pop_front();
        }
        self.news.push_back((self.now, news));
    }

    /// `node` is what a NodeClaim that was just launched is to become.
    pub(super) fn launch_of(&self, node: &Node) -> Option<News> {
        let (zone, at) = (node.zone()?, node.created?.as_second());
        let (class, shapes, mut waited) = (self.class_of(node)?, self.shapes.borrow(), Vec::new());
        // Until it has a node, a zone has no fence, and Karpenter buys there for pods that are pinned elsewhere.
        let fences = &self.ledger.fences;
        let is_unfenced = !fences.is_empty() && fences.get(zone).is_none_or(|fence| fence.host.is_none());
        for group in self.waiting.groups.keys().filter(|group| group.exists()) {
            let shape = &shapes.get(group.shape)?.shape;
            let may_go_there = is_unfenced || !group.is_held_to_zone || group.zone.as_deref() == Some(zone);
            let own = (shape.clone(), group.pool.clone());
            if may_go_there && !waited.contains(&own) && shape.fits_when_empty(node) && shape.rules.matches(node) {
                waited.push(own);
            }
        }
        let is_news = !waited.is_empty() && at + LAUNCH_SECONDS > self.now;
        is_news.then(|| News::Launch(Arc::new(Launch { zone: zone.into(), class, at: at.min(self.now), waited })))
    }
}
