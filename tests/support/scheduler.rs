//! A scheduler that starts after the test has set its scene.

use super::{Cluster, Process};

impl Cluster {
    pub fn start_scheduler(&self) -> Process {
        let mut command = self.tool("kube-scheduler");
        command.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]).arg(self.path("kubeconfig"));
        Process::spawn(&mut command, &self.path("late-scheduler.log"))
    }
}
