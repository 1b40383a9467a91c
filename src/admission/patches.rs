//! Writes a patch as JSON, and remembers the parts that many pods have in common.
//!
//! json-patch holds each value as a tree. To build, write and free the trees for what a pod gains costs twice what the decision
//! does, and gives the same bytes for pod after pod.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use json_patch::PatchOperation;
use parking_lot::Mutex;

use crate::placement::{Gain, PatchParts};

/// With [`MAX_ENTRY_BYTES`], they hold 2 MiB at most.
const MAX_ENTRIES: usize = 512;
const MAX_ENTRY_BYTES: usize = 4 << 10;

/// The JSON of each gain's operations, by its [`Key`].
#[derive(Debug, Default)]
pub struct Patches(Mutex<HashMap<Vec<u8>, Vec<u8>>>);

impl Patches {
    /// `None` if the pod stays as it is.
    pub(super) fn to_json(&self, PatchParts { removals, gains, record }: &PatchParts<'_, '_>) -> Option<Vec<u8>> {
        if removals.is_empty() && gains.is_none() && record.is_empty() {
            return None;
        }
        // Most patches fit, so the buffer need not grow four times on the way.
        let mut json = Vec::with_capacity(1_000);
        json.push(b'[');
        write(removals, &mut json)?;
        gains.iter().flatten().try_for_each(|gain| self.write_gain(gain, &mut json))?;
        write(record, &mut json)?;
        json.pop_if(|last| *last == b',')?;
        json.push(b']');
        Some(json)
    }

    fn write_gain(&self, gain: &Gain<'_, '_>, json: &mut Vec<u8>) -> Option<()> {
        let mut key = Key(Vec::with_capacity(1_000));
        gain.hash(&mut key);
        let known = || self.0.lock();
        if let Some(written) = known().get(key.0.as_slice()) {
            json.extend_from_slice(written);
            return Some(());
        }
        let start = json.len();
        write(&gain.operations()?, json)?;
        let written = json.get(start..)?;
        if key.0.len() + written.len() <= MAX_ENTRY_BYTES {
            let mut known = known();
            if known.len() == MAX_ENTRIES {
                known.clear();
            }
            known.insert(key.0.as_slice().into(), written.into());
        }
        Some(())
    }
}

/// Each with a comma after it.
fn write(operations: &[PatchOperation], json: &mut Vec<u8>) -> Option<()> {
    operations.iter().try_for_each(|operation| {
        serde_json::to_writer(&mut *json, operation).ok()?;
        json.push(b',');
        Some(())
    })
}

/// All the bytes that a value hashes. Unlike their digest, they cannot be those of another tenant's gain.
struct Key(Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh64::xxh64(&self.0, 0)
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::config::{Namespace, Store};
    use crate::model::pod::Pod;
    use crate::placement::{Context, decide};
    use crate::testing::{job_pod, source};

    #[test]
    fn a_remembered_patch_is_the_one_that_json_patch_would_write() {
        let pool = "{nodeAffinity: {disk: ssd}, tolerations: [{key: batch, operator: Exists}],
            spread: [{topologyKey: topology.kubernetes.io/zone, groupBy: [team]}]}";
        let (config, patches) = (Store::from_iter([source("pool", "batch", pool)]).compile(), Patches::default());
        let rule = json!({"key": "rack", "operator": "Exists"});
        let required = |terms| {
            let selector = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            json!({"affinity": {"nodeAffinity": selector}})
        };
        let host = json!({"key": "metadata.name", "operator": "NotIn", "values": ["n"]});
        let specs = [
            json!({}),
            json!({"affinity": {}}),
            json!({"affinity": {"nodeAffinity": {}}}),
            required(json!([{"matchExpressions": [rule]}])),
            required(json!([{"matchFields": [host]}])),
            required(json!(vec![json!({"matchExpressions": [rule]}); 50])),
            json!({"tolerations": [{"key": "other", "operator": "Exists"}]}),
            json!({"topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]}),
        ];
        let mut most = 0;
        for team in (0..80).flat_map(|team| [team; 2]) {
            for spec in &specs {
                let pod = job_pod(json!({"metadata": {"labels": {"team": team.to_string()}}, "spec": spec}));
                let pod = Pod::deserialize(&pod).unwrap();
                let decision = decide(&config, None, &pod, Context::new("n", &Namespace::PLAIN, Timestamp::UNIX_EPOCH));
                let json = patches.to_json(&decision.patch_parts(&pod).unwrap()).unwrap();
                assert_eq!(String::from_utf8(json).unwrap(), serde_json::to_string(&decision.patch(&pod)).unwrap());
                most = most.max(patches.0.lock().len());
            }
        }
        assert_eq!(most, MAX_ENTRIES);
        // The pod of 50 terms is too large to remember.
        assert!(patches.0.lock().values().all(|json| json.len() < MAX_ENTRY_BYTES));
    }
}
