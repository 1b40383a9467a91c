//! Numbers for things that many pods share, so that each is worked out once and compared as an integer.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::{Index, IndexMut};

/// An index into the [`Table`] that gave it out.
pub type Id = usize;

/// One value for each distinct key, numbered in order of first sight.
pub struct Table<K, V> {
    ids: HashMap<K, Id>,
    values: Vec<V>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { ids: HashMap::new(), values: Vec::new() }
    }
}

impl<K: Hash + Eq, V> Table<K, V> {
    /// The key is copied, and `make` is called, only for a key that is new.
    pub fn id<Q>(&mut self, key: &Q, make: impl FnOnce() -> V) -> Id
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.find(key).unwrap_or_else(|| {
            self.ids.insert(key.to_owned(), self.values.len());
            self.values.push(make());
            self.values.len() - 1
        })
    }

    pub fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<Id>
    where
        K: Borrow<Q>,
    {
        self.ids.get(key).copied()
    }

    pub fn values(&self) -> &[V] {
        &self.values
    }
}

impl<K, V> Index<Id> for Table<K, V> {
    type Output = V;

    fn index(&self, id: Id) -> &V {
        &self.values[id]
    }
}

impl<K, V> IndexMut<Id> for Table<K, V> {
    fn index_mut(&mut self, id: Id) -> &mut V {
        &mut self.values[id]
    }
}

/// Strings, by number.
pub type Names = Table<String, String>;

impl Names {
    pub fn name(&mut self, name: &str) -> Id {
        self.id(name, || name.into())
    }
}
