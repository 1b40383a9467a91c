//! One shared copy of each name and shape, which thousands of objects repeat.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Profile, Shape};
use crate::model::node_rules::NodeRules;

#[derive(Default)]
pub struct Names {
    texts: Interner<str>,
    rules: Interner<NodeRules<'static>>,
    shapes: Interner<Shape>,
    profiles: Interner<Profile>,
}

impl Names {
    pub fn text(&mut self, text: &str) -> Arc<str> {
        self.texts.get(text).unwrap_or_else(|| self.texts.add(text.into()))
    }

    pub fn profile(&mut self, profile: Arc<Profile>) -> Arc<Profile> {
        self.profiles.get(&profile).unwrap_or_else(|| {
            let mut own = Arc::unwrap_or_clone(profile);
            self.share_parts(&mut own);
            self.profiles.add(Arc::new(own))
        })
    }

    fn share_parts(&mut self, own: &mut Profile) {
        own.shape = self.shapes.get(&own.shape).unwrap_or_else(|| {
            let rules = self.rules.get(&own.shape.rules).unwrap_or_else(|| self.rules.add(own.shape.rules.clone()));
            self.shapes.add(Arc::new(Shape { rules, ..(*own.shape).clone() }))
        });
        let of_hold = own.held_to_zone.iter_mut().flat_map(|held| [&mut held.zone, &mut held.governed_by]);
        let of_batch = own.batch.iter_mut().flat_map(|batch| batch.zone.iter_mut().chain(&mut batch.host));
        for name in [&mut own.namespace].into_iter().chain(&mut own.pool).chain(of_hold).chain(of_batch) {
            *name = self.texts.get(name).unwrap_or_else(|| self.texts.add(name.clone()));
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
    fn get(&self, value: &T) -> Option<Arc<T>> {
        self.0.get(value).cloned()
    }

    fn add(&mut self, shared: Arc<T>) -> Arc<T> {
        // What nothing uses is dropped whenever the set would have to grow, so it stays in proportion to what is used.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|shared| Arc::strong_count(shared) > 1);
            self.0.reserve(self.0.len());
        }
        self.0.insert(shared.clone());
        shared
    }
}
