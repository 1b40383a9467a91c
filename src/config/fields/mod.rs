//! Every field of the config. The structs, the parser, the JSON Schema and the suggestions all follow from these
//! tables. The entries of a list have their table beside the rules that hold their fields together.

mod names;
mod node_rules;
mod spread;
mod toleration;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use strum::VariantArray;

use self::names::{alias, balance_by, extended_resource, namespace_pattern};
use self::node_rules::{instance_types, node_rules, preference};
pub use self::spread::{GroupBy, SpreadRule};
pub use self::workload::WorkloadRule;
use super::format::{
    Format, boolean, choice, deadline, duration, duration_within, integer, label_key, list, name, named, record,
    settings, some, switch, table, text, unique, word,
};
use super::model::{AutoCordonMode, BalanceBy, Firmness, Mode, Signal, Strategy, TakeBack};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::pod::Preferred;
use crate::model::taint::Toleration;

fn preferred_or_required() -> Format<Firmness> {
    word(&["preferred", "required"])
        .map(|word| if word == "required" { Firmness::Required } else { Firmness::Preferred })
}

settings! {
    /// The settings that the system gives defaults for, and that a pool may replace.
    #[derive(Debug)]
    pub struct Policy;

    /// A pool's [`Policy`], with the system's and the built-in defaults filled in.
    #[derive(Debug)]
    pub struct Settings {
        /// Audit only annotates. Of the system's and the pool's, the weaker applies.
        "mode" => mode: Mode = switch(Mode::Off), Mode::Enforce;
        /// The share of runs without the flag that count as enabled. Default: 0.
        "rolloutPercent" => rollout_percent: u8 = integer(0..=100_u8), 0;
        /// For independent pods. Default: balance with pins, unless spread is set. Else spread.
        "strategy" => strategy: Strategy = choice::<Strategy>(), Strategy::Spread;
        /// For gangs. Default: colocate.
        "gangStrategy" => gang_strategy: Strategy = choice::<Strategy>(), Strategy::Colocate;
        /// How firmly a run keeps to its home zone. Default: auto.
        "colocation" => colocation: Firmness = choice::<Firmness>(), Firmness::Auto;
        /// How firmly a pod keeps to the zone that balance chose. Default: auto.
        "balancing" => balancing: Firmness = choice::<Firmness>(), Firmness::Auto;
        /// What a zone's load is measured in: cpu, memory, pods or an extended resource. Default: cpu.
        "balanceBy" => balance_by: BalanceBy = balance_by(), BalanceBy::Cpu;
        /// Whether the pool's zones can get new nodes. Default: where an autoscaler is seen that could add one.
        "autoscaled" => autoscaled: Option<bool> = boolean().map(Some), None;
        /// How many percentage points a zone's load may be above its share before new pods go to zones that must grow.
        "maxImbalance" => max_imbalance: Option<u8> = integer(1..=100_u8).map(Some), None;
        /// How long a pod may wait for the zone that was chosen for it. Default: 5m.
        "patience" => patience: SignedDuration =
            duration_within(SignedDuration::from_secs(30)..=SignedDuration::from_mins(30)), SignedDuration::from_mins(5);
        /// The size of a gang that does not state its own. Default: 16.
        "assumedGangSize" => assumed_gang_size: u32 = integer(1..=10_000_u32), 16;
        /// How firm zone rules are for a pod with a volume claim. Default: preferred.
        "podsWithClaims" => pods_with_claims: Firmness = preferred_or_required(), Firmness::Preferred;
        /// How firm zone rules are for a pod with a scheduling gate. Default: preferred.
        "podsWithGates" => pods_with_gates: Firmness = preferred_or_required(), Firmness::Preferred;
        /// For rotate, balance and colocate. A zone that is not named weighs 1.
        "zoneWeights" => zone_weights: Arc<BTreeMap<String, u8>> =
            named("zone", integer(0..=100_u8).called("a zone's weight")).map(BTreeMap::from_iter).map(Arc::new),
            Arc::default();
        /// The constraints of the strategy spread. [] means none.
        "spread" => spread: Arc<[SpreadRule]> = spread::rules().short(), Arc::new([SpreadRule::default()]);
    }
}

table! {
    #[derive(Debug)]
    pub struct SystemConfig {
        /// The pool of a pod that names none. Default: default.
        "defaultPool" => default_pool: Option<String> = name("pool").optional();
        /// Labels that name a pool, tried before the built-in ones.
        "poolKeys" => pool_keys: Vec<String> = list(label_key()).or_default();
        /// Node labels that name a zone, besides the built-in ones.
        "zoneKeys" => zone_keys: Vec<String> = list(label_key()).or_default();
        /// Rules that tell batch pods, tried before the built-in ones.
        "workloads" => workloads: Vec<WorkloadRule> = list(workload::rule()).short().or_default();
        /// Extended resources that say nothing of a pod's hardware, besides the built-in one.
        "neutralResources" => neutral_resources: Vec<String> = list(extended_resource()).short().or_default();
        /// Which of its own rules zonespread removes from a copy of a pod that it has patched. Default: preferences.
        "takeBack" => take_back: TakeBack = choice::<TakeBack>().or(TakeBack::Preferences);
        /// What to do about a sick zone. Needs the cluster view.
        "autoCordon" => auto_cordon: AutoCordon = record::<AutoCordon>().or_default();
    }
    derived {
        policy: Policy = Policy::default();
    }
}

table! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct AutoCordon {
        /// Report gives a metric, an Event and a log line, and enforce a cordon too. Default: report.
        "mode" => mode: AutoCordonMode = switch(AutoCordonMode::Off).or(AutoCordonMode::Report);
        /// How long a symptom must last: longer than the slowest image pull. Default: 5m.
        "after" => after: SignedDuration = duration().or(SignedDuration::from_mins(5));
        /// A cordon's length. Default: 10m.
        "for" => length: SignedDuration = duration().called("`for`").or(SignedDuration::from_mins(10));
        /// How many namespaces the pods that do not start must come from. Default: 3.
        "minNamespaces" => min_namespaces: usize = integer(1..=1000_usize).or(3);
        /// With fewer free addresses than this, a zone is low. Needs --addresses-url. Default: 256.
        "minAddresses" => min_addresses: u32 = integer(1..=1_000_000_u32).or(256);
        /// The symptoms to look for. Default: all.
        "signals" => signals: Vec<Signal> =
            some(choice::<Signal>().called("a signal")).map(unique).or(Signal::VARIANTS.to_vec()).never_blank();
    }
}

table! {
    #[derive(Debug)]
    pub struct PoolConfig {
        /// For each node label: a value, a list of values, or a list of expressions.
        "nodeAffinity" => node_affinity: Vec<Requirement<'static>> = node_rules().or_default();
        /// Nodes to prefer.
        "preferredNodeAffinity" => preferred: Vec<Preferred<'static>> = list(preference()).short().or_default();
        /// A list of types, or each with its pods per node.
        "instanceTypes" => instance_types: Vec<(String, Option<u32>)> = instance_types().or_default().never_blank();
        /// As in a pod.
        "tolerations" => tolerations: Vec<Toleration<'static>> = list(toleration::toleration()).short().or_default();
        /// Other names that mean this pool, such as those of its NodePools.
        "aliases" => aliases: Vec<String> = list(alias()).short().map(unique).or_default();
        /// Who may use the pool: names, or prefixes such as team-*. Default: all.
        "namespaces" => namespaces: Option<Vec<String>> = some(namespace_pattern()).optional().never_blank();
    }
    derived {
        policy: Policy = Policy::default();
        /// `nodeAffinity`, and the rule that `instanceTypes` stands for.
        required: Vec<Requirement<'static>> = Vec::new();
    }
}

table! {
    #[derive(Clone, Debug)]
    pub struct Cordon {
        /// The zone to keep new pods out of.
        "zone" => zone: String = name("zone").required("us-west-2b");
        /// When it ends, such as 2027-01-01T12:00:00Z.
        "until" => until: Option<Timestamp> = deadline().or(None).never_blank();
        /// Default: all.
        "pools" => pools: Option<Vec<String>> = some(name("pool")).optional().never_blank();
        /// Require it even of pods that may need the zone.
        "force" => force: bool = boolean().or(false);
        /// For the listing.
        "reason" => reason: Option<String> = text().optional();
    }
    derived {
        /// The name of its ConfigMap.
        name: String = String::new();
        /// The `NotIn` that keeps a pod out of the zone.
        rule: Requirement<'static> = Requirement::new(keys::ZONE, Operator::NotIn, [""]);
    }
}

table! {
    #[derive(Clone, Debug)]
    pub struct Pause {
        /// When it ends, such as 2027-01-01T12:00:00Z.
        "until" => until: Option<Timestamp> = deadline().or(None).never_blank();
        /// Default: all.
        "pools" => pools: Option<Vec<String>> = some(name("pool")).optional().never_blank();
        /// The namespaces of the pods that it is for. Default: all.
        "podsIn" => pods_in: Option<Vec<String>> = some(name("namespace")).optional().never_blank();
        /// Also add no node rules, tolerations or cordons, as with mode: off.
        "allChanges" => all_changes: bool = boolean().or(false);
        /// For the listing.
        "reason" => reason: Option<String> = text().optional();
    }
    derived {
        /// The name of its ConfigMap.
        name: String = String::new();
    }
}

impl Pause {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn is_for_all_pods(&self) -> bool {
        self.pools.is_none() && self.pods_in.is_none()
    }

    /// `pools` are a pod's own, and the one whose settings it follows.
    pub fn covers(&self, pools: [&str; 2], namespace: &str) -> bool {
        self.pools.as_ref().is_none_or(|names| names.iter().any(|name| pools.contains(&name.as_str())))
            && self.pods_in.as_ref().is_none_or(|names| names.iter().any(|name| name == namespace))
    }
}

impl Cordon {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, pool: &str) -> bool {
        self.pools.as_ref().is_none_or(|pools| pools.iter().any(|name| name == pool))
    }
}
