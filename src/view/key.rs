//! What the view keeps objects under, in place of their names.

use xxhash_rust::xxh64::xxh64;

/// A digest of what identifies an object: a pod's uid, a claim's namespace and name, or another's name. A Lease's is its run.
pub type Key = u64;

pub fn key<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> Key {
    parts.into_iter().fold(0, |seed, part| xxh64(part.as_ref().as_bytes(), seed))
}
