//! The real Karpenter, and the market in which its kwok provider buys.

use std::process::Command;

use serde_json::{Value, json};

use crate::ZONES;
use crate::support::objects::{ZONE, with};
use crate::support::work::{NODE_POOLS, node_pool};
use crate::support::{Cluster, Process, located, run};

pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

#[derive(Clone, Debug)]
pub struct Market {
    /// This zone is a tenth cheaper than the others, which is what makes Karpenter favour it.
    pub cheap: &'static str,
    /// This zone sells nothing.
    pub sold_out: Option<&'static str>,
    /// These zones also sell spot, at a third of the price.
    pub spot: Vec<&'static str>,
    /// This zone has any number of machines that are already paid for.
    pub reserved: Option<&'static str>,
}

impl Market {
    /// Every zone sells on-demand, and nothing else.
    pub const ORDINARY: Self = Self { cheap: "a", sold_out: None, spot: vec![], reserved: None };

    pub fn without(zone: &'static str) -> Self {
        Self { sold_out: Some(zone), ..Self::ORDINARY }
    }

    /// On-demand, in dollars an hour.
    pub fn price(&self, cpus: u32, zone: &str) -> f64 {
        f64::from(cpus) * if zone == self.cheap { 0.036 } else { 0.04 }
    }

    /// Each capacity type and zone that is on sale, with its share of the on-demand price.
    fn offers(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        let on_demand = ZONES.into_iter().map(|zone| ("on-demand", zone, 1.0));
        let spot = self.spot.iter().map(|zone| ("spot", *zone, 1.0 / 3.0));
        let reserved = self.reserved.map(|zone| ("reserved", zone, 1e-6));
        on_demand.chain(spot).chain(reserved).filter(|(_, zone, _)| Some(*zone) != self.sold_out)
    }

    fn instance_types(&self) -> Value {
        Value::from_iter([4, 8, 16, 32].map(|cpus| {
            let offerings = self.offers().map(|(kind, zone, share)| {
                let requirements = [is_in(CAPACITY_TYPE, &[kind]), is_in(ZONE, &[zone])];
                json!({"Price": self.price(cpus, zone) * share, "Available": true, "Requirements": requirements})
            });
            json!({
                "name": format!("m-{cpus}x"), "architecture": "amd64", "operatingSystems": ["linux"],
                "offerings": Value::from_iter(offerings),
                "resources": {"cpu": cpus.to_string(), "memory": format!("{}Gi", 4 * cpus), "pods": "110"},
            })
        }))
    }
}

pub fn is_in(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "In", "values": values})
}

/// With one NodePool, `general`. It allows the zones a, b and c, and each capacity type that some zone sells.
pub fn start(cluster: &Cluster, market: &Market, consolidate_after: &str) -> Process {
    let source = located(
        "ZONESPREAD_TEST_KARPENTER",
        "a checkout of Karpenter that holds its kwok provider's program as `karpenter`",
    );
    run(cluster.tool("kubectl").args(["create", "-f", "pkg/apis/crds", "-f", "kwok/apis/crds"]).current_dir(&source));
    run(cluster.tool("kubectl").args(["wait", "--for=condition=established", "crd", "--all"]));
    let class = json!({
        "apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"},
        "spec": {"nodeRegistrationDelay": "4s"},
    });
    cluster.post("/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses", &class);
    let mut kinds = Vec::from_iter(market.offers().map(|(kind, ..)| kind));
    kinds.dedup();
    let spec = json!({
        "template": {"spec": {"requirements": [is_in(ZONE, &ZONES), is_in(CAPACITY_TYPE, &kinds)]}},
        "disruption": {"consolidateAfter": consolidate_after, "budgets": [{"nodes": "100%"}]},
    });
    cluster.post(NODE_POOLS, &with(node_pool("general", &ZONES), json!({"spec": spec})));

    std::fs::write(cluster.path("types.json"), market.instance_types().to_string()).unwrap();
    let mut command = Command::new(source.join("karpenter"));
    command.args(["--disable-leader-election", "--health-probe-port=0", "--metrics-port=0"]);
    // With that gate on, Karpenter wants an ID for each reservation, and the kwok provider has none.
    command.args(["--feature-gates=ReservedCapacity=false", "--instance-types-file-path"]);
    command.arg(cluster.path("types.json")).env_clear().env("KUBECONFIG", cluster.path("kubeconfig"));
    let karpenter = Process::spawn(&mut command, &cluster.path("karpenter.log"));
    run(cluster.tool("kubectl").args(["wait", "--for=condition=Ready", "nodepool/general", "--timeout=120s"]));
    karpenter
}
