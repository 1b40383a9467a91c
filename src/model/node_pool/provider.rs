//! The labels that Karpenter and its cloud provider put on a node without being asked.

use crate::model::labels::keys;

/// The API group of each provider's node class, which is also the domain of its labels. The second is EKS Auto Mode.
pub const EC2_GROUPS: [&str; 2] = ["karpenter.k8s.aws", "eks.amazonaws.com"];

const CORE: &[&str] = &[
    keys::NODE_POOL,
    keys::INSTANCE_TYPE,
    keys::ARCH,
    keys::OS,
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/region",
    keys::CAPACITY_TYPE,
    "karpenter.sh/registered",
    "karpenter.sh/initialized",
    "node.kubernetes.io/windows-build",
];

/// After `instance-`.
const EC2_INSTANCE: &[&str] = &[
    "accelerator-count",
    "accelerator-manufacturer",
    "accelerator-name",
    "capability-flex",
    "category",
    "cpu",
    "cpu-manufacturer",
    "cpu-sustained-clock-speed-mhz",
    "ebs-bandwidth",
    "encryption-in-transit-supported",
    "family",
    "generation",
    "gpu-count",
    "gpu-manufacturer",
    "gpu-memory",
    "gpu-name",
    "hypervisor",
    "local-nvme",
    "memory",
    "network-bandwidth",
    "size",
    "tenancy",
];

const EC2_OTHER: &[&str] = &[
    "capacity-reservation-id",
    "capacity-reservation-interruptible",
    "capacity-reservation-type",
    "nitro-sandbox",
    "placement-group-id",
    "placement-group-partition",
];

/// The API group of a NodePool's node class. It is empty where the NodePool names none, and is then taken for EC2's.
#[derive(Clone, Debug, PartialEq)]
pub struct Provider(pub String);

impl Provider {
    pub fn is_ec2(&self) -> bool {
        self.0.is_empty() || EC2_GROUPS.contains(&&*self.0)
    }

    /// Karpenter launches no node for a pod that requires a label which is neither one of these nor the NodePool's.
    pub fn sets(&self, key: &str) -> bool {
        if CORE.contains(&key) || keys::ZONE_NAME_KEYS.contains(&key) {
            return true;
        }
        let (domain, name) = key.split_once('/').unwrap_or_default();
        if !self.is_ec2() {
            // Other providers' lists are not known here, so their own domains pass.
            return domain == self.0 || self.0 == "karpenter.azure.com" && domain == "kubernetes.azure.com";
        }
        let is_own = EC2_GROUPS.contains(&domain) && ["", domain].contains(&&*self.0);
        let is_known = name.strip_prefix("instance-").is_some_and(|part| EC2_INSTANCE.contains(&part))
            || EC2_OTHER.contains(&name)
            || ["karpenter.k8s.aws/ec2nodeclass", "eks.amazonaws.com/nodeclass", "eks.amazonaws.com/compute-type"]
                .contains(&key);
        key == keys::ZONE_ID || is_own && is_known
    }
}
