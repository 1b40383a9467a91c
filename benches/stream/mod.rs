//! Reviews of pods that all differ, as a busy cluster sends them.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::objects::{POOL, review, with};
use crate::support::samples::job_pod;

/// How many pools of [`crate::support::samples::pools`] the pods are in.
pub const POOLS: usize = 20;
/// More than a CPU's cache holds.
const BYTES: usize = 16_000_000;

/// Reviews of about `bytes` each. Every pod is of another Job, and `change` has the last word on it.
pub fn reviews(bytes: usize, change: impl Fn(Value) -> Value) -> Vec<Vec<u8>> {
    let (mut random, base) = (StdRng::seed_from_u64(1), job_pod(bytes));
    let one = |index: usize| {
        let text = String::from_utf8(review(&change(varied(base.clone(), &mut random)))).unwrap();
        text.replacen("705ab4f5", &format!("{index:08x}"), 1).into_bytes()
    };
    (0..(BYTES / bytes).min(2_000)).map(one).collect()
}

/// With their bulk under other keys, so that all of it goes through serde_json.
pub fn untrimmable(reviews: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let renamed = |text: &str| text.replace("\"managedFields\"", "\"anotherFields\"").replace("\"env\"", "\"etc\"");
    reviews.iter().map(|review| renamed(str::from_utf8(review).unwrap()).into_bytes()).collect()
}

fn varied(mut pod: Value, random: &mut StdRng) -> Value {
    let (job, uid) = (format!("export-{}", random.random::<u32>()), format!("{:036x}", random.random::<u128>()));
    let pool = Some(random.random_range(0..POOLS)).filter(|pool| *pool > 0);
    let labels = json!({
        POOL: pool.map_or("batch".into(), |pool| format!("pool-{pool}")),
        "batch.kubernetes.io/controller-uid": uid, "controller-uid": uid,
        "batch.kubernetes.io/job-name": job, "job-name": job,
    });
    let owner = &mut pod["metadata"]["ownerReferences"][0];
    (owner["name"], owner["uid"]) = (job.as_str().into(), uid.into());
    pod["spec"]["containers"][0]["resources"]["requests"] = json!({
        "cpu": format!("{}m", 250 * random.random_range(1..=8)), "memory": format!("{}Mi", 256 * random.random_range(1..=8)),
    });
    let spot =
        json!({"matchExpressions": [{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]}]});
    let preferred = json!([{"weight": random.random_range(1..=100), "preference": spot}]);
    let required = json!({"nodeSelectorTerms": [spot]});
    let own_rules = [
        json!({}),
        json!({}),
        json!({"nodeSelector": {"kubernetes.io/os": "linux"}}),
        json!({"tolerations": null}),
        json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}),
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}),
    ];
    let namespace = format!("team-{}", random.random_range(0..50));
    let metadata = json!({"generateName": format!("{job}-"), "namespace": namespace, "labels": labels});
    with(pod, json!({"metadata": metadata, "spec": own_rules.choose(random)}))
}
