//! The rules that span a pool's fields.

use crate::config::fields::{Policy, PoolConfig};
use crate::config::format::{Fields, Reader, Table, same_word, unique};
use crate::config::model::{Firmness, Strategy};
use crate::manifest::diagnostic::Diagnostic;
use crate::manifest::yaml::Node;
use crate::model::labels::{Operator, Requirement, Requirements, keys};

pub fn read(reader: &mut Reader, fields: &mut Fields<'_>) -> PoolConfig {
    let mut pool = PoolConfig { policy: Policy::read(reader, fields), ..PoolConfig::read(reader, fields) };
    pool.required = pool.node_affinity.clone();
    let affinity = Requirements::from_iter(&pool.node_affinity);
    if let Some(node) = fields.get("nodeAffinity").filter(|_| !affinity.zone_names().is_satisfiable()) {
        let help = format!("they all hold the zone's name: use {} alone", keys::ZONE);
        reader.fail::<()>(node, "the rules on different zone keys contradict each other", help);
    }
    if let Some(node) = fields.get("instanceTypes").filter(|_| !pool.instance_types.is_empty()) {
        let names = unique(pool.instance_types.iter().map(|(name, _)| name.clone()).collect());
        let rule = [Requirement::new(keys::INSTANCE_TYPE, Operator::In, names)];
        if !affinity.admits(&rule) {
            reader.fail::<()>(node, "nodeAffinity allows none of these instance types", "list them in one place only");
        }
        pool.required.extend(rule);
    }
    // After a fault the list lacks an item, so its items would not pair with their nodes.
    if let Some(node) = fields.get("preferredNodeAffinity").filter(|_| fields.is_sound("preferredNodeAffinity")) {
        let mut terms = pool.preferred.iter();
        reader.each(node, |reader, item| check_preference(reader, item, terms.next()?.rules(), &pool.required));
    }
    pool
}

fn check_preference(
    reader: &mut Reader,
    item: &Node,
    own: &[Requirement<'_>],
    required: &[Requirement<'_>],
) -> Option<()> {
    let (_, labels) = item.entries().iter().find(|(key, _)| key.text().is_some_and(|key| same_word(key, "match")))?;
    for (node, _) in labels.entries() {
        let key = node.text()?;
        let on_key = own.iter().chain(required).filter(|rule| keys::canonical(&rule.key) == keys::canonical(key));
        if !Requirements::from_iter(on_key).is_satisfiable() {
            let message = format!("the rules on {key} contradict the pool's required rules");
            reader.fail::<()>(node, message, "no node could match: loosen or remove one");
        }
    }
    Some(())
}

impl PoolConfig {
    /// Each field that chooses among zones although the pool lists none, with a warning for it.
    pub fn choices_without_zones(&self) -> Vec<(&'static str, Diagnostic)> {
        if self.required.iter().any(|rule| &*rule.key == keys::ZONE && rule.operator == Operator::In) {
            return Vec::new();
        }
        let Policy { strategy, colocation, balancing, .. } = self.policy;
        let chooses = strategy.filter(|strategy| matches!(strategy, Strategy::Rotate | Strategy::Balance));
        let requires = |firmness: Option<Firmness>| firmness.filter(|it| *it == Firmness::Required).map(<&str>::from);
        let warn = |(field, value): (&'static str, Option<&str>)| {
            let message = format!("`{field}: {}` needs zones to choose from, and the pool lists none", value?);
            let help = format!("turn on the cluster view, or list them under nodeAffinity: `{}: [...]`", keys::ZONE);
            Some((field, Diagnostic::new(None, message).help(help)))
        };
        [
            ("strategy", chooses.map(<&str>::from)),
            ("colocation", requires(colocation)),
            ("balancing", requires(balancing)),
        ]
        .into_iter()
        .filter_map(warn)
        .collect()
    }
}
