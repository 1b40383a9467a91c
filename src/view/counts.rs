//! A set that knows how often each member was added.

use foldhash::HashMap;

use super::Key;

#[derive(Default)]
pub struct Counts(HashMap<Key, i32>);

impl Counts {
    /// With a sign of -1, it takes one away.
    pub fn add(&mut self, key: Key, sign: i64) {
        let count = self.0.entry(key).or_default();
        *count += sign as i32;
        if *count <= 0 {
            self.0.remove(&key);
        }
    }

    pub fn contains(&self, key: Key) -> bool {
        self.0.contains_key(&key)
    }
}
