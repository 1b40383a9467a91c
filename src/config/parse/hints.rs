//! What to say of a key that is not a field of the map that holds it.

use crate::config::fields::{AutoCordon, Cordon, Pause, Policy, PoolConfig, SpreadRule, SystemConfig};
use crate::config::format::{Table, Vocabulary, same_word};

pub const VOCABULARY: Vocabulary = Vocabulary { hint, is_reserved };

const PLACES: [(&[&str], &str); 8] = [
    (Policy::NAMES, "the top level of a system or pool ConfigMap"),
    (SystemConfig::NAMES, "the system ConfigMap"),
    (PoolConfig::NAMES, "the top level of a pool ConfigMap"),
    (&["until", "pools", "reason"], "a cordon or pause ConfigMap"),
    (Cordon::NAMES, "a cordon ConfigMap"),
    (Pause::NAMES, "a pause ConfigMap"),
    (SpreadRule::NAMES, "an entry of `spread`"),
    (AutoCordon::NAMES, "the system's `autoCordon`"),
];

/// Fields that someone who writes a cordon or a pause may try, with the one that is meant.
const LOOKALIKES: [(&str, &str); 3] = [
    ("for", "; in a cordon or a pause, write `until` and a time"),
    ("namespaces", "; in a pause, write `podsIn`"),
    ("mode", "; in a pause, `allChanges: true` does what `mode: off` does"),
];

/// Fields of PaaSTA's system and service config, and of a pod, with what stands for each here.
const FOREIGN: [(&str, &str); 7] = [
    ("pool_node_affinities", "give each pool a ConfigMap, and put its labels and values under `nodeAffinity`"),
    ("topology_spread_constraints", "here it is `spread`, whose entries take the same fields"),
    (
        "enable_tron_tsc",
        "Tron's pods are spread once they are flagged: annotate their namespace, or set `rolloutPercent`",
    ),
    ("node_selectors", "here it is `nodeAffinity`, in a pool's ConfigMap"),
    ("node_selector", "here it is `nodeAffinity`, in a pool's ConfigMap"),
    (
        "node_selectors_preferred",
        "here it is `preferredNodeAffinity`, in a pool's ConfigMap, with `match` for `preferences`",
    ),
    ("deploy_whitelist", "list the zones under a pool's `nodeAffinity`"),
];

/// Fields that the first release took for node labels, as someone's nodes may have them. `check` warns of these.
const ALSO_LABELS: &[&str] = &["aliases", "namespaces", "autoscaled", "balancing"];

fn is_among(names: &[&str], typed: &str) -> bool {
    names.iter().any(|name| same_word(name, typed))
}

fn hint(typed: &str) -> Option<String> {
    let place = PLACES.iter().find(|(names, _)| is_among(names, typed));
    let foreign = || FOREIGN.iter().find(|(name, _)| same_word(name, typed)).map(|(_, hint)| hint.to_string());
    let meant = LOOKALIKES.iter().find(|(name, _)| same_word(name, typed)).map_or("", |(_, meant)| meant);
    place.map(|(_, place)| format!("it belongs in {place}{meant}")).or_else(foreign)
}

pub fn is_pool_field(typed: &str) -> bool {
    is_among(Policy::NAMES, typed) || is_among(PoolConfig::NAMES, typed)
}

fn is_reserved(typed: &str) -> bool {
    is_pool_field(typed) && !is_among(ALSO_LABELS, typed)
}
