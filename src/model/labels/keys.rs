//! Label and annotation keys.

/// The start of every key that zonespread owns.
pub const PREFIX: &str = "zonespread.dev/";
/// Label on a ConfigMap: `system`, `pool` or `cordon`.
pub const CONFIG: &str = "zonespread.dev/config";
pub const POOL: &str = "zonespread.dev/pool";
pub const GROUP: &str = "zonespread.dev/group";
pub const ENABLED: &str = "zonespread.dev/enabled";
pub const STRATEGY: &str = "zonespread.dev/strategy";
pub const GANG_SIZE: &str = "zonespread.dev/gang-size";
pub const GANG_REQUESTS: &str = "zonespread.dev/gang-requests";
/// Labels on a pinned pod: its zone, the period in which it was created, and the group that it is let go with.
pub const PIN: &str = "zonespread.dev/pin";
pub const SLOT: &str = "zonespread.dev/slot";
pub const COHORT: &str = "zonespread.dev/cohort";
/// Label on a fence: its zone.
pub const FENCE: &str = "zonespread.dev/fence";
/// Label on a zone's second fence, which keeps cohorts out that are pinned to that zone.
pub const CLOSES: &str = "zonespread.dev/closes";
/// Label on the pod whose deletion makes the scheduler try waiting pods again.
pub const WAKE: &str = "zonespread.dev/wake";
/// Label on a Lease that is ours, which says what it is for.
pub const LEASE: &str = "zonespread.dev/lease";
/// Label on a cordon that zonespread wrote itself.
pub const AUTOMATIC: &str = "zonespread.dev/automatic";
pub const DECISION: &str = "zonespread.dev/decision";
pub const AUDIT: &str = "zonespread.dev/audit";

/// Annotations of others.
pub const MIRROR: &str = "kubernetes.io/config.mirror";
pub const EXCLUSIVE_TOPOLOGY: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const OS: &str = "kubernetes.io/os";
pub const ARCH: &str = "kubernetes.io/arch";

/// Keys whose value on a node is its zone's name, the same as under [`ZONE`].
pub const ZONE_NAME_KEYS: [&str; 6] = [
    ZONE,
    "failure-domain.beta.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
    // EKS Auto Mode's, known only from users' notes.
    "topology.ebs.csi.eks.amazonaws.com/zone",
    "topology.gke.io/zone",
    "topology.disk.csi.azure.com/zone",
];
/// A zone key whose values (`usw2-az1`) cannot be matched with names without asking the cloud.
pub const ZONE_ID: &str = "topology.k8s.aws/zone-id";

/// An annotation of the pods of an Indexed Job.
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

pub const NODE_POOL: &str = "karpenter.sh/nodepool";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const POOL_KEYS: [&str; 4] =
    [NODE_POOL, "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"];

/// AKS puts every node that is in no availability zone into the zone `0`. Those nodes may be far apart.
pub fn is_single_zone(zone: &str) -> bool {
    zone != "0"
}

/// AWS's Local and Wavelength Zones, which are in other cities. Their names go on after the region's number, as
/// `us-west-2-lax-1a` does.
pub fn is_outlying_zone(zone: &str) -> bool {
    let mut parts = zone.split('-');
    parts.next().is_some_and(|area| area.len() == 2)
        && parts.skip(1).skip_while(|part| part.parse::<u8>().is_err()).count() >= 3
}

/// The current name of a key that the kubelet also sets, to the same value, under an old name.
pub fn canonical(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/arch" => ARCH,
        "beta.kubernetes.io/os" => OS,
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        _ => key,
    }
}
