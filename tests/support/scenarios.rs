//! Work for the real scheduler, which the tests assert on and the demo draws. Each starts from an empty cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Cluster;
use super::objects::{job, with};

pub const PODS: usize = 90;

impl Cluster {
    /// One Job of 90 pods: its pods per zone.
    pub fn run_job(&self, pod: &Value) -> [usize; 3] {
        self.clear();
        self.create_job("default", &job("work", PODS, pod));
        self.pods_per_zone(PODS)
    }

    /// One pod in each of 90 namespaces: the pods per zone. `before_each` runs between the pods.
    pub fn run_in_many_namespaces(&self, pod: &Value, before_each: impl Fn(usize)) -> [usize; 3] {
        self.clear();
        for index in 0..PODS {
            let namespace = format!("team-{index}");
            if self.request("GET", &format!("/api/v1/namespaces/{namespace}"), None).is_err() {
                self.create_namespace(&namespace, json!({}));
            }
            before_each(index);
            self.create_pod(&namespace, pod);
        }
        self.pods_per_zone(PODS)
    }

    /// Spark applications of `size` pods each: how many stayed in one zone, and the pods per zone.
    pub fn run_gangs(&self, pod: &Value, size: usize) -> (usize, [usize; 3]) {
        self.clear();
        for index in 0..PODS {
            let labels = json!({"spark-app-selector": format!("app-{}", index / size)});
            self.create_pod("default", &with(pod.clone(), json!({"metadata": {"labels": labels}})));
        }
        let mut zones_by_gang = BTreeMap::<_, BTreeSet<_>>::new();
        for (pod, zone) in self.placements(PODS) {
            zones_by_gang.entry(pod["metadata"]["labels"]["spark-app-selector"].to_string()).or_default().insert(zone);
        }
        (
            zones_by_gang.values().filter(|zones| zones.len() == 1 && !zones.contains(&None)).count(),
            self.pods_per_zone(PODS),
        )
    }
}
