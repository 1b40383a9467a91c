//! Which changes of the config bear on what the cluster view keeps of a stored pod: its workload, its run, its pool,
//! and whether it missed any rules.
//!
//! Cordons, pauses, modes, flags and `rolloutPercent` do not. They are applied when the view is asked.

use super::{Namespace, Pool, Snapshot, UNPOOLED};

impl Snapshot {
    pub fn classifies_like(&self, other: &Self) -> bool {
        let mut names = self.pools.keys().chain(other.pools.keys());
        // A pool with no ConfigMap has the defaults, so one that only sets its mode is no change.
        system_rules(self) == system_rules(other)
            && names.all(|name| self.pool(name).map(pool_rules) == other.pool(name).map(pool_rules))
            && self.resolves_aliases_like(other)
            && other.resolves_aliases_like(self)
    }

    fn resolves_aliases_like(&self, other: &Self) -> bool {
        let mut aliases = self.pools().flat_map(|(_, pool)| &pool.own.aliases);
        aliases.all(|alias| self.resolve(alias) == other.resolve(alias))
    }
}

impl Namespace {
    pub fn classifies_like(&self, other: &Self) -> bool {
        (&self.pool, &self.node_selector, &self.whitelist) == (&other.pool, &other.node_selector, &other.whitelist)
    }
}

// As text, since few of these types can be compared. It is made once for each change of the config.
fn system_rules(config: &Snapshot) -> String {
    let Snapshot { system_is_broken, default_pool, pool_keys, zone_keys, workloads, neutral_resources, .. } = config;
    let pools = (default_pool, pool_keys, config.pools.contains_key(UNPOOLED), pool_rules(&config.defaults));
    format!("{:?}", (system_is_broken, zone_keys, workloads, neutral_resources, pools))
}

fn pool_rules(pool: &Pool) -> String {
    let own = (&pool.own.required, &pool.own.preferred, &pool.own.tolerations, &pool.own.namespaces);
    let strategies = (pool.strategy, pool.gang_strategy, &pool.spread, pool.assumed_gang_size);
    let unweighted = Vec::from_iter(pool.zone_weights.keys().filter(|zone| pool.zone_weight(zone) == 0));
    format!("{:?}", (own, strategies, unweighted, pool.pods_with_claims, pool.pods_with_gates))
}

#[cfg(test)]
mod tests {
    use crate::config::Store;
    use crate::testing::source;

    #[test]
    fn tells_the_changes_that_matter_from_those_that_do_not() {
        let base = source("pool", "batch", "nodeAffinity: {a: b}");
        let before = Store::from_iter([base.clone()]).compile();
        for (kind, name, text, matters) in [
            ("cordon", "c", "zone: a", false),
            ("pause", "p", "allChanges: true", false),
            ("system", "s", "{mode: audit, rolloutPercent: 5, patience: 1m, autoCordon: {mode: off}}", false),
            ("pool", "batch", "{nodeAffinity: {a: [b]}, rolloutPercent: 50, zoneWeights: {a: 3}}", false),
            ("pool", "new", "rolloutPercent: 50", false),
            ("system", "s", "workloads: [{name: w, labels: {a: b}}]", true),
            ("system", "s", "defaultPool: batch", true),
            ("system", "s", "poolKeys: [team]", true),
            ("system", "s", "assumedGangSize: 4", true),
            ("pool", "batch", "nodeAffinity: {a: c}", true),
            ("pool", "batch", "{nodeAffinity: {a: b}, aliases: [old]}", true),
            ("pool", "batch", "{nodeAffinity: {a: b}, namespaces: [etl]}", true),
            ("pool", "new", "nonsense: 1", true),
            ("pool", "unpooled", "", true),
        ] {
            let after = Store::from_iter([base.clone(), source(kind, name, text)]).compile();
            assert_eq!([before.classifies_like(&after), after.classifies_like(&before)], [!matters; 2], "{text}");
        }
    }
}
