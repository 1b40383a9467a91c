//! Each pool's place in its rotation. It lives beside the config, so that a reload does not reset it.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::config::Snapshot;

#[derive(Debug, Default)]
pub struct Turns(Mutex<HashMap<String, u64>>);

impl Turns {
    /// The pool's next turn, which a dry run sees but does not use up.
    pub fn next(&self, config: &Snapshot, pool: &str, dry_run: bool) -> u64 {
        let key = if config.names_pool(pool) { pool } else { "" };
        let mut turns = self.0.lock();
        let counter = match turns.get_mut(key) {
            Some(counter) => counter,
            None => turns.entry(key.into()).or_default(),
        };
        std::mem::replace(counter, counter.wrapping_add(u64::from(!dry_run)))
    }
}
