//! The three kinds of config, as their authors wrote them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use strum::{Display, IntoStaticStr, VariantArray};

use crate::model::labels::{Requirement, keys};
use crate::model::pod::{InclusionPolicy, Preferred, WhenUnsatisfiable};
use crate::model::taint::Toleration;

#[derive(Clone, Debug)]
pub enum Document {
    System(Arc<SystemConfig>),
    Pool(Arc<PoolConfig>),
    Cordon(Arc<Cordon>),
}

/// Ordered from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Off,
    Audit,
    Enforce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Strategy {
    Spread,
    Rotate,
    Colocate,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Strictness {
    Preferred,
    Required,
}

/// The settings that the system gives defaults for, and that a pool may replace.
#[derive(Debug, Default)]
pub struct Policy {
    pub mode: Option<Mode>,
    pub rollout_percent: Option<u8>,
    pub strategy: Option<Strategy>,
    pub gang_strategy: Option<Strategy>,
    pub colocation: Option<Strictness>,
    pub pods_with_claims: Option<Strictness>,
    pub zone_weights: Option<Arc<BTreeMap<String, u8>>>,
    pub spread: Option<Arc<[SpreadRule]>>,
}

#[derive(Debug)]
pub struct SpreadRule {
    pub topology_key: String,
    pub max_skew: i32,
    pub when_unsatisfiable: WhenUnsatisfiable,
    pub node_taints_policy: InclusionPolicy,
    pub group_by: GroupBy,
    pub min_domains: Option<i32>,
}

impl Default for SpreadRule {
    fn default() -> Self {
        Self {
            topology_key: keys::ZONE.into(),
            max_skew: 1,
            when_unsatisfiable: WhenUnsatisfiable::ScheduleAnyway,
            // Kubernetes' own default, `Ignore`, stalls hard spread when one zone's nodes are tainted.
            node_taints_policy: InclusionPolicy::Honor,
            group_by: GroupBy::Pool,
            min_domains: None,
        }
    }
}

#[derive(Debug)]
pub enum GroupBy {
    Pool,
    Run,
    Labels(Vec<String>),
}

#[derive(Debug, Default)]
pub struct SystemConfig {
    pub policy: Policy,
    pub default_pool: Option<String>,
    pub pool_keys: Vec<String>,
    pub zone_keys: Vec<String>,
    pub workloads: Vec<WorkloadRule>,
}

#[derive(Clone, Debug)]
pub struct WorkloadRule {
    pub name: String,
    /// Kind and API group, which is empty for the core group.
    pub owner: Option<(String, String)>,
    /// `None` matches any value.
    pub labels: Vec<(String, Option<String>)>,
    pub run_labels: Vec<String>,
    pub gang: bool,
}

#[derive(Debug, Default)]
pub struct PoolConfig {
    pub policy: Policy,
    /// `nodeAffinity`, and the rule that `instanceTypes` stands for.
    pub required: Vec<Requirement<'static>>,
    pub preferred: Vec<Preferred<'static>>,
    /// Each type with its pods per node, where that is given.
    pub instance_types: Vec<(String, Option<u32>)>,
    pub tolerations: Vec<Toleration<'static>>,
}

#[derive(Debug)]
pub struct Cordon {
    /// The name of its ConfigMap.
    pub name: String,
    pub zone: String,
    pub until: Option<Timestamp>,
    /// `None` for all pools.
    pub pools: Option<Vec<String>>,
    pub force: bool,
    pub reason: Option<String>,
    /// The `NotIn` that keeps a pod out of the zone.
    pub rule: Requirement<'static>,
}

impl Cordon {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, pool: &str) -> bool {
        self.pools.as_ref().is_none_or(|pools| pools.iter().any(|name| name == pool))
    }
}
