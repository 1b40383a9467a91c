//! The unfinished pods, in shards: a copy of all is cheap, and a change after it copies only one shard.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashSet;

use super::{Key, Phase, PodInfo};

const SHARDS: usize = 256;
/// Short pods start and go within seconds, and some owners delete a pod that is stuck. Both are evidence on their zone.
const DEPARTED_PER_SHARD: usize = 32;

/// A pod has its key, so a set of these takes half the memory of a map.
#[derive(Clone)]
struct ByKey(Arc<PodInfo>);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl Hash for ByKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key.hash(state);
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}

#[derive(Clone, Default)]
struct Shard {
    pods: HashSet<ByKey>,
    departed: VecDeque<(Arc<PodInfo>, i64)>,
}

#[derive(Clone)]
pub struct Pods([Arc<Shard>; SHARDS]);

impl Default for Pods {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Arc::default()))
    }
}

impl Pods {
    pub fn get(&self, key: Key) -> Option<&Arc<PodInfo>> {
        self.0[key as usize % SHARDS].pods.get(&key).map(|own| &own.0)
    }

    pub fn insert(&mut self, pod: Arc<PodInfo>) {
        self.shard(pod.key).pods.replace(ByKey(pod));
    }

    pub fn remove(&mut self, key: Key) -> Option<Arc<PodInfo>> {
        self.get(key)?;
        self.shard(key).pods.take(&key).map(|own| own.0)
    }

    /// Keeps a pod that has gone for a while, if it has a vote and the kubelet had reported on its sandbox.
    pub fn remember(&mut self, pod: Arc<PodInfo>, now: i64) {
        if pod.voter.is_some() && matches!(pod.phase, Phase::Running | Phase::Starting { has_sandbox: Some(_) }) {
            let departed = &mut self.shard(pod.key).departed;
            departed.truncate(DEPARTED_PER_SHARD - 1);
            departed.push_front((pod, now));
        }
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|shard| shard.pods.len()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = &PodInfo> {
        self.0.iter().flat_map(|shard| &shard.pods).map(|pod| &*pod.0)
    }

    pub fn departed(&self) -> impl Iterator<Item = (&PodInfo, i64)> {
        self.0.iter().flat_map(|shard| &shard.departed).map(|(pod, left)| (&**pod, *left))
    }

    fn shard(&mut self, key: Key) -> &mut Shard {
        Arc::make_mut(&mut self.0[key as usize % SHARDS])
    }
}
