//! Numbers for things that many pods share, so that each is worked out once and compared as an integer.

use std::hash::Hash;

use indexmap::IndexMap;

/// An index into the `IndexMap` or `IndexSet` that gave it out.
pub type Id = usize;

/// One bit for each node.
pub type NodeSet = fixedbitset::FixedBitSet;

/// [`BLOCK`] nodes of a [`NodeSet`]. The scheduling loop works on whole blocks.
pub type Block = fixedbitset::Block;
pub const BLOCK: usize = Block::BITS as usize;

/// The nodes in the block of this index.
pub fn nodes_in(index: usize, mut block: Block) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let node = (block != 0).then(|| index * BLOCK + block.trailing_zeros() as usize)?;
        block &= block - 1;
        Some(node)
    })
}

/// The node's place in its block.
pub fn bit(node: usize) -> Block {
    1 << (node % BLOCK)
}

/// The key's index. `make` is called only for a key that is new.
pub fn id_of<K: Hash + Eq, V>(map: &mut IndexMap<K, V>, key: K, make: impl FnOnce(&K) -> V) -> Id {
    let entry = map.entry(key);
    let id = entry.index();
    entry.or_insert_with_key(make);
    id
}
