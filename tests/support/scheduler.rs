//! A scheduler that starts after the test has set its scene.

use serde_json::json;

use super::{Cluster, Process};

impl Cluster {
    /// Writes `scheduler.json`. With 0 the scheduler chooses how many nodes to score.
    pub(super) fn configure_scheduler(&self, percentage: u8) {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.path("kubeconfig"), "qps": 1000, "burst": 1000},
            "leaderElection": {"leaderElect": false},
            "percentageOfNodesToScore": percentage,
        });
        std::fs::write(self.path("scheduler.json"), config.to_string()).unwrap();
    }

    pub fn start_scheduler(&self) -> Process {
        self.configure_scheduler(0);
        let mut command = self.tool("kube-scheduler");
        command.args(["--secure-port=0", "--config"]).arg(self.path("scheduler.json"));
        Process::spawn(&mut command, &self.path("late-scheduler.log"))
    }
}
