//! One shared copy of each name and shape, which thousands of objects repeat.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Batch, PodInfo, Shape};
use crate::model::node_rules::NodeRules;

#[derive(Default)]
pub struct Names {
    texts: Interner<str>,
    rules: Interner<NodeRules<'static>>,
    shapes: Interner<Shape>,
    batches: Interner<Batch>,
}

impl Names {
    pub fn text(&mut self, text: &str) -> Arc<str> {
        self.texts.share(text, || text.into())
    }

    pub fn share_with(&mut self, pod: &mut PodInfo) {
        let rules = &pod.shape.rules;
        pod.shape = self.shapes.share(&*pod.shape, || {
            Arc::new(Shape { rules: self.rules.share(&**rules, || rules.clone()), ..(*pod.shape).clone() })
        });
        if let Some(held) = &mut pod.held_to_zone {
            (held.zone, held.governed_by) = (self.text(&held.zone), self.text(&held.governed_by));
        }
        if let Some(batch) = &mut pod.batch {
            *batch = self.batches.share(&**batch, || {
                let mut share = |name: &Arc<str>| self.texts.share(&**name, || name.clone());
                let (zone, host) = (batch.zone.as_ref().map(&mut share), batch.host.as_ref().map(&mut share));
                Arc::new(Batch { zone, host, ..(**batch).clone() })
            });
        }
        for name in [Some(&mut pod.namespace), pod.pool.as_mut()].into_iter().flatten() {
            *name = self.texts.share(&**name, || name.clone());
        }
    }
}

struct Interner<T: ?Sized>(HashSet<Arc<T>>);

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(HashSet::default())
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T>
where
    Arc<T>: Borrow<T>,
{
    fn share(&mut self, value: &T, copy: impl FnOnce() -> Arc<T>) -> Arc<T> {
        if let Some(shared) = self.0.get(value) {
            return shared.clone();
        }
        // What nothing uses is dropped whenever the set would have to grow, so it stays in proportion to what is used.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|shared| Arc::strong_count(shared) > 1);
            self.0.reserve(self.0.len());
        }
        let shared = copy();
        self.0.insert(shared.clone());
        shared
    }
}
