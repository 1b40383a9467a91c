//! The settings that both the system and a pool may hold.

use std::sync::Arc;

use super::reader::{Fields, Reader, same_word};
use crate::config::model::Policy;
use crate::config::{GroupBy, Mode, SpreadRule};
use crate::manifest::yaml::{Node, Value};
use crate::model::pod::WhenUnsatisfiable;
use crate::model::text::parse_flag;

pub const FIELDS: &[&str] =
    &["mode", "rolloutPercent", "strategy", "gangStrategy", "colocation", "podsWithClaims", "zoneWeights", "spread"];
pub const SPREAD_FIELDS: &[&str] =
    &["topologyKey", "maxSkew", "whenUnsatisfiable", "nodeTaintsPolicy", "groupBy", "minDomains"];

pub fn read(reader: &mut Reader, fields: &Fields<'_>) -> Policy {
    Policy {
        mode: fields.get("mode").and_then(|node| mode(reader, node)),
        rollout_percent: fields.get("rolloutPercent").and_then(|node| reader.integer(node, "rolloutPercent", 0..=100)),
        strategy: fields.get("strategy").and_then(|node| reader.choice(node, "strategy")),
        gang_strategy: fields.get("gangStrategy").and_then(|node| reader.choice(node, "gangStrategy")),
        colocation: fields.get("colocation").and_then(|node| reader.choice(node, "colocation")),
        pods_with_claims: fields.get("podsWithClaims").and_then(|node| reader.choice(node, "podsWithClaims")),
        zone_weights: fields.get("zoneWeights").and_then(|node| {
            let weights = reader.entries(node)?.iter().filter_map(|(zone, weight)| {
                if reader.is_stray_field(zone) {
                    return None;
                }
                reader.name(zone, "zone").zip(reader.integer(weight, "a zone's weight", 0..=100))
            });
            Some(Arc::new(weights.collect()))
        }),
        spread: fields.get("spread").filter(|node| reader.is_short(node)).map(|node| spread(reader, node).into()),
    }
}

fn mode(reader: &mut Reader, node: &Node) -> Option<Mode> {
    // YAML 1.1 tools read `off` as a boolean, and write it back as `false`.
    match node.text().and_then(parse_flag) {
        Some(false) => Some(Mode::Off),
        _ => reader.choice(node, "mode"),
    }
}

fn spread(reader: &mut Reader, node: &Node) -> Vec<SpreadRule> {
    if matches!(&node.value, Value::Map(entries) if entries.is_empty()) {
        reader.fail::<()>(node, "`spread: {}` is ambiguous", "write [] for no spread, or [{}] for the default");
    }
    let mut seen = Vec::new();
    reader.each(node, |reader, item| {
        let rule = spread_rule(reader, item)?;
        let identity = (rule.topology_key.clone(), rule.when_unsatisfiable);
        if seen.contains(&identity) {
            let message = "a pod cannot have two constraints with the same topologyKey and whenUnsatisfiable";
            return reader.fail(item, message, "remove one, or make one of them hard");
        }
        seen.push(identity);
        Some(rule)
    })
}

fn spread_rule(reader: &mut Reader, node: &Node) -> Option<SpreadRule> {
    let fields = reader.fields(node, SPREAD_FIELDS)?;
    let default = SpreadRule::default();
    let topology_key = fields.get("topologyKey").map_or(Some(default.topology_key), |node| reader.label_key(node));
    let max_skew =
        fields.get("maxSkew").map_or(Some(default.max_skew), |node| reader.integer(node, "maxSkew", 1..=i32::MAX));
    let when = (fields.get("whenUnsatisfiable"))
        .map_or(Some(default.when_unsatisfiable), |node| reader.choice(node, "whenUnsatisfiable"));
    let taints = (fields.get("nodeTaintsPolicy"))
        .map_or(Some(default.node_taints_policy), |node| reader.choice(node, "nodeTaintsPolicy"));
    let group_by = fields.get("groupBy").map_or(Some(default.group_by), |node| group_by(reader, node));
    let min_domains = fields.get("minDomains").and_then(|node| {
        if when == Some(WhenUnsatisfiable::ScheduleAnyway) {
            let help = "add `whenUnsatisfiable: DoNotSchedule`, or remove minDomains";
            return reader.fail(node, "minDomains is allowed only in a hard constraint", help);
        }
        reader.integer(node, "minDomains", 1..=i32::MAX)
    });
    Some(SpreadRule {
        topology_key: topology_key?,
        max_skew: max_skew?,
        when_unsatisfiable: when?,
        node_taints_policy: taints?,
        group_by: group_by?,
        min_domains,
    })
}

fn group_by(reader: &mut Reader, node: &Node) -> Option<GroupBy> {
    match node.text() {
        Some(word) if same_word(word, "pool") => Some(GroupBy::Pool),
        Some(word) if same_word(word, "run") => Some(GroupBy::Run),
        // A lone word is not taken for a label key: `groupBy: runs` would silently group by pool.
        Some(_) => reader.fail(
            node,
            format!("groupBy cannot be {}", node.describe()),
            "write pool, run, or a list of pod label keys in brackets",
        ),
        None => Some(GroupBy::Labels(super::unique(reader.some(node, Reader::label_key)))),
    }
}
