//! A set of nodes, one bit each.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeSet(Vec<u64>);

impl NodeSet {
    /// Those of the first `count` nodes that pass. Sets are united only with those of the same count.
    pub fn of(count: usize, mut passes: impl FnMut(usize) -> bool) -> Self {
        let mut set = Self::none(count);
        (0..count).filter(|node| passes(*node)).for_each(|node| set.0[node / 64] |= 1 << (node % 64));
        set
    }

    pub fn none(count: usize) -> Self {
        Self(vec![0; count.div_ceil(64)])
    }

    pub fn contains(&self, node: usize) -> bool {
        self.0.get(node / 64).is_some_and(|word| word >> (node % 64) & 1 == 1)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(own, other)| own & other != 0)
    }

    pub fn intersect(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    /// Intersects, and says whether any node is left.
    pub fn narrow(&mut self, other: &Self) -> bool {
        self.intersect(other);
        self.0.iter().any(|word| *word != 0)
    }

    pub fn unite(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    /// The members in the range, in order. It skips 64 other nodes at a time.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut index = range.start / 64;
        let mut word = self.0.get(index).map_or(0, |word| word & u64::MAX << (range.start % 64));
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *self.0.get(index)?;
            }
            let node = index * 64 + word.trailing_zeros() as usize;
            word &= word - 1;
            (node < range.end).then_some(node)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn walks_any_range() {
        let is_member = |node: usize| node.is_multiple_of(7) && !(60..140).contains(&node);
        let set = NodeSet::of(200, is_member);
        for range in [0..200, 0..0, 7..8, 8..14, 50..150, 64..128, 196..200, 200..200] {
            assert!(set.within(range.clone()).eq(range.filter(|node| is_member(*node))));
        }
    }
}
