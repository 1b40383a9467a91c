//! The entries of `spread`.

use std::sync::Arc;

use serde_json::json;

use crate::config::format::{
    Format, Reader, checked_record, choice, integer, label_key, list_schema, same_word, table, unique,
};
use crate::manifest::yaml::Value;
use crate::model::labels::keys;
use crate::model::pod::{InclusionPolicy, WhenUnsatisfiable};

table! {
    #[derive(Debug)]
    pub struct SpreadRule {
        /// The node label to spread over. Default: the zone.
        "topologyKey" => topology_key: String = label_key().or(keys::ZONE.into());
        /// How many more pods one domain may have than another. Default: 1.
        "maxSkew" => max_skew: i32 = integer(1..=i32::MAX).or(1);
        /// Soft or hard. Default: ScheduleAnyway.
        "whenUnsatisfiable" => when_unsatisfiable: WhenUnsatisfiable = choice().or(WhenUnsatisfiable::ScheduleAnyway);
        // Kubernetes' own default, `Ignore`, stalls hard spread when one zone's nodes are tainted.
        /// Honor leaves out nodes that the pod does not tolerate. Default: Honor.
        "nodeTaintsPolicy" => node_taints_policy: InclusionPolicy = choice().or(InclusionPolicy::Honor);
        /// Which pods count together: the pool's, the run's, or those that share these labels.
        "groupBy" => group_by: GroupBy = group_by().or(GroupBy::Pool);
        /// The fewest domains to use. Only with DoNotSchedule.
        "minDomains" => min_domains: Option<i32> = integer(1..=i32::MAX).optional();
    }
}

#[derive(Debug)]
pub enum GroupBy {
    Pool,
    Run,
    Labels(Vec<String>),
}

pub fn rules() -> Format<Arc<[SpreadRule]>> {
    let rule = rule();
    Format::new(list_schema(&rule.schema, 0), move |reader, name, node| {
        if matches!(&node.value, Value::Map(entries) if entries.is_empty()) {
            reader.fail::<()>(node, "`spread: {}` is ambiguous", "write [] for no spread, or [{}] for the default");
        }
        let mut seen = Vec::new();
        let rules = reader.each(node, |reader, item| {
            let rule = rule.read(reader, name, item)?;
            let identity = (rule.topology_key.clone(), rule.when_unsatisfiable);
            if seen.contains(&identity) {
                let message = "a pod cannot have two constraints with the same topologyKey and whenUnsatisfiable";
                return reader.fail(item, message, "remove one, or make one of them hard");
            }
            seen.push(identity);
            Some(rule)
        });
        Some(rules.into())
    })
}

fn rule() -> Format<SpreadRule> {
    checked_record(|reader, fields, rule: SpreadRule| {
        let is_soft =
            fields.is_sound("whenUnsatisfiable") && rule.when_unsatisfiable == WhenUnsatisfiable::ScheduleAnyway;
        if let Some(node) = fields.get("minDomains").filter(|_| is_soft) {
            let help = "add `whenUnsatisfiable: DoNotSchedule`, or remove minDomains";
            reader.fail::<()>(node, "minDomains is allowed only in a hard constraint", help);
        }
        Some(rule)
    })
}

fn group_by() -> Format<GroupBy> {
    let labels = json!({"type": "array", "items": label_key().schema, "minItems": 1});
    Format::new(json!({"anyOf": [{"enum": ["pool", "run"]}, labels]}), |reader, _, node| match node.text() {
        Some(word) if same_word(word, "pool") => Some(GroupBy::Pool),
        Some(word) if same_word(word, "run") => Some(GroupBy::Run),
        // A lone word is not taken for a label key: `groupBy: runs` would silently group by pool.
        Some(_) => reader.fail(
            node,
            format!("groupBy cannot be {}", node.describe()),
            "write pool, run, or a list of pod label keys in brackets",
        ),
        None => Some(GroupBy::Labels(unique(reader.some(node, Reader::label_key)))),
    })
}
