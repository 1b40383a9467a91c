//! Numbers for things that many pods share, so that each is worked out once and compared as an integer.

use std::hash::Hash;

use indexmap::IndexMap;

/// An index into the `IndexMap` or `IndexSet` that gave it out.
pub type Id = usize;

/// One bit for each node.
pub type NodeSet = fixedbitset::FixedBitSet;

/// The key's index. `make` is called only for a key that is new.
pub fn id_of<K: Hash + Eq, V>(map: &mut IndexMap<K, V>, key: K, make: impl FnOnce(&K) -> V) -> Id {
    let entry = map.entry(key);
    let id = entry.index();
    entry.or_insert_with_key(make);
    id
}
