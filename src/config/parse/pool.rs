//! The fields that only a pool's ConfigMap has, held to the API server's rules for a pod.

use super::reader::{Fields, Reader};
use super::{policy, unique};
use crate::config::model::PoolConfig;
use crate::config::{Strategy, Strictness};
use crate::manifest::yaml::{Node, Value};
use crate::model::labels::{Operator, Requirement, Requirements, keys};
use crate::model::pod::Preferred;
use crate::model::taint::{Effect, Toleration};

pub const FIELDS: &[&str] = &["nodeAffinity", "preferredNodeAffinity", "instanceTypes", "tolerations"];
pub const EXPRESSION_FIELDS: &[&str] = &["operator", "values", "value"];
pub const PREFERENCE_FIELDS: &[&str] = &["weight", "match"];
pub const TOLERATION_FIELDS: &[&str] = &["key", "operator", "value", "effect", "tolerationSeconds"];

pub fn read(reader: &mut Reader, fields: &Fields<'_>) -> PoolConfig {
    let mut pool = PoolConfig { policy: policy::read(reader, fields), ..PoolConfig::default() };
    if let Some(node) = fields.get("nodeAffinity") {
        pool.required = requirements(reader, node, &[]);
        if !Requirements::from_iter(&pool.required).zone_names().is_satisfiable() {
            let help = format!("they all hold the zone's name: use {} alone", keys::ZONE);
            reader.fail::<()>(node, "the rules on different zone keys contradict each other", help);
        }
    }
    if let Some(node) = reader.filled(fields, "instanceTypes") {
        pool.instance_types = instance_types(reader, node);
        let names = unique(pool.instance_types.iter().map(|(name, _)| name.clone()).collect());
        let rule = [Requirement::new(keys::INSTANCE_TYPE, Operator::In, names)];
        if !pool.instance_types.is_empty() && !Requirements::from_iter(&pool.required).admits(&rule) {
            reader.fail::<()>(node, "nodeAffinity allows none of these instance types", "list them in one place only");
        }
        pool.required.extend(rule);
    }
    if let Some(node) = fields.get("preferredNodeAffinity").filter(|node| reader.is_short(node)) {
        pool.preferred = reader.each(node, |reader, item| preference(reader, item, &pool.required));
    }
    if let Some(node) = fields.get("tolerations").filter(|node| reader.is_short(node)) {
        pool.tolerations = reader.each(node, toleration);
    }

    // Judged by the text, so that a faulty zone list is not also reported as a missing one.
    let zones = fields.get("nodeAffinity").and_then(|node| node.get(keys::ZONE));
    let mut on_zones = pool.required.iter().filter(|rule| &*rule.key == keys::ZONE).peekable();
    let lists_zones =
        zones.is_some() && (on_zones.peek().is_none() || on_zones.any(|rule| rule.operator == Operator::In));
    for (field, value, is_set) in [
        ("strategy", "rotate", pool.policy.strategy == Some(Strategy::Rotate)),
        ("colocation", "required", pool.policy.colocation == Some(Strictness::Required)),
    ] {
        if let Some(node) = fields.get(field).filter(|_| is_set && !lists_zones) {
            let help = format!("list them under nodeAffinity: `{}: [...]`", keys::ZONE);
            reader.fail::<()>(node, format!("`{field}: {value}` needs zones to choose from"), help);
        }
    }
    pool
}

/// A map from node label to rules. They must not contradict each other, or `alongside`.
fn requirements(reader: &mut Reader, node: &Node, alongside: &[Requirement<'static>]) -> Vec<Requirement<'static>> {
    let mut all: Vec<Requirement<'static>> = Vec::new();
    for (key_node, value) in reader.entries(node).filter(|_| reader.is_short(node)).unwrap_or_default() {
        let Some(key) = node_label(reader, key_node) else { continue };
        // The long form cannot be a slip of indentation, so it serves for a label that has a field's name.
        let is_long_form = value.items().iter().chain([value]).any(|rule| rule.get("operator").is_some());
        if !is_long_form && reader.is_stray_field(key_node) {
            continue;
        }
        let rules = rules_for(reader, &key, value);
        let on_key = |rule: &&Requirement<'_>| keys::canonical(&rule.key) == keys::canonical(&key);
        let own = all.iter().filter(on_key).chain(&rules);
        let rival = if !Requirements::from_iter(own.clone()).is_satisfiable() {
            Some("each other")
        } else {
            let is_met = Requirements::from_iter(own.chain(alongside.iter().filter(on_key))).is_satisfiable();
            (!is_met && !rules.is_empty()).then_some("the pool's required rules")
        };
        match rival {
            Some(rival) => {
                let message = format!("the rules on {key} contradict {rival}");
                reader.fail::<()>(key_node, message, "no node could match: loosen or remove one");
            }
            None => all.extend(rules),
        }
    }
    all
}

fn node_label(reader: &mut Reader, node: &Node) -> Option<String> {
    match node.text() {
        Some(keys::HOSTNAME) => reader.fail(
            node,
            format!("a pool cannot have a rule on {}", keys::HOSTNAME),
            "Karpenter ignores pods that name nodes: label the nodes, and select that label",
        ),
        Some("requiredDuringSchedulingIgnoredDuringExecution" | "nodeSelectorTerms" | "matchExpressions") => {
            let help = format!("map each node label to its values: `{}: [a, b]`", keys::ZONE);
            reader.fail(node, "this is the form that a pod takes, not a node label", help)
        }
        _ => reader.label_key(node),
    }
}

/// A value, a list of values, or a list of expressions.
fn rules_for(reader: &mut Reader, key: &str, node: &Node) -> Vec<Requirement<'static>> {
    let is_map = |node: &Node| matches!(node.value, Value::Map(_));
    if is_map(node) || node.items().iter().any(is_map) {
        let is_short = reader.is_short(node);
        return if is_short { reader.each(node, |reader, item| expression(reader, key, item)) } else { Vec::new() };
    }
    let values = unique(reader.some(node, Reader::label_value));
    Vec::from_iter((!values.is_empty()).then(|| Requirement::new(key.to_owned(), Operator::In, values)))
}

fn expression(reader: &mut Reader, key: &str, node: &Node) -> Option<Requirement<'static>> {
    let fields = reader.fields(node, EXPRESSION_FIELDS)?;
    let given = match (fields.get("values"), fields.get("value")) {
        (Some(_), Some(value)) => return reader.fail(value, "both `value` and `values` are given", "keep one of them"),
        (values, value) => values.or(value),
    };
    let operator: Operator =
        reader.require(&fields, "operator", "operator: In").and_then(|node| reader.choice(node, "operator"))?;
    let name: &str = operator.into();
    let values = match (operator, given) {
        (Operator::Exists | Operator::DoesNotExist, given) => {
            if let Some(given) = given.filter(|given| !matches!(&given.value, Value::List(items) if items.is_empty())) {
                return reader.fail(given, format!("{name} takes no values"), "remove them, or use In or NotIn");
            }
            Vec::new()
        }
        (_, None) => return reader.fail(node, format!("{name} needs a value"), "add `values: [...]`"),
        (Operator::In | Operator::NotIn, Some(given)) => {
            Some(unique(reader.some(given, Reader::label_value))).filter(|values| !values.is_empty())?
        }
        (Operator::Gt | Operator::Lt, Some(given)) => {
            if given.items().len() > 1 {
                return reader.fail(given, format!("{name} takes exactly one value"), "keep one of them");
            }
            // Not negative, because the bound must also be a label value.
            vec![reader.some(given, |reader, item| reader.integer(item, "the bound", 0..=i64::MAX)).pop()?.to_string()]
        }
    };
    Some(Requirement::new(key.to_owned(), operator, values))
}

fn instance_types(reader: &mut Reader, node: &Node) -> Vec<(String, Option<u32>)> {
    let Value::Map(entries) = &node.value else {
        return reader.some(node, |reader, item| Some((reader.name(item, "instance type")?, None)));
    };
    if entries.is_empty() {
        reader.fail::<()>(node, "there are no instance types", "give at least one, or remove the field");
    }
    let entry = |(name, count): &(Node, Node)| {
        if reader.is_stray_field(name) {
            return None;
        }
        let count = if count.is_null() { None } else { reader.integer(count, "pods per node", 1..=100_000) };
        Some((reader.name(name, "instance type")?, count))
    };
    entries.iter().filter_map(entry).collect()
}

fn preference(reader: &mut Reader, node: &Node, required: &[Requirement<'static>]) -> Option<Preferred<'static>> {
    let fields = reader.fields(node, PREFERENCE_FIELDS)?;
    // Up to 99: Karpenter tries only the heaviest term first, and that must be the zone's.
    let weight =
        reader.require(&fields, "weight", "weight: 50").and_then(|node| reader.integer(node, "weight", 1..=99));
    let rules = reader.require(&fields, "match", "match: {karpenter.sh/capacity-type: spot}")?;
    if matches!(&rules.value, Value::Map(entries) if entries.is_empty()) {
        return reader.fail(rules, "`match` is empty, so it matches no node", "give at least one node label");
    }
    let rules = requirements(reader, rules, required);
    Some(Preferred::new(weight?, rules))
}

fn toleration(reader: &mut Reader, node: &Node) -> Option<Toleration<'static>> {
    let fields = reader.fields(node, TOLERATION_FIELDS)?;
    let given = |name| fields.get(name).filter(|node| node.text() != Some(""));
    let key = given("key").map_or(Some(String::new()), |node| reader.label_key(node));
    let operator = given("operator").map_or(Some(""), |node| reader.word(node, "operator", &["Equal", "Exists"]));
    let value = given("value").map_or(Some(String::new()), |node| reader.label_value(node));
    let effect = given("effect").map_or(Some(""), |node| reader.choice::<Effect>(node, "effect").map(Into::into));
    let seconds = given("tolerationSeconds").and_then(|node| {
        if effect.is_some_and(|effect| effect != "NoExecute") {
            return reader.fail(node, "tolerationSeconds needs the effect NoExecute", "set it, or remove the seconds");
        }
        reader.integer(node, "tolerationSeconds", i64::MIN..=i64::MAX)
    });
    match (operator?, given("key"), given("value")) {
        ("Exists", _, Some(value)) => reader.fail(value, "Exists takes no value", "remove it, or use Equal"),
        ("" | "Equal", None, _) => reader.fail(node, "this toleration has no key", "add one, or `operator: Exists`"),
        (operator, ..) => Some(Toleration {
            key: key?.into(),
            operator: operator.into(),
            value: value?.into(),
            effect: effect?.into(),
            toleration_seconds: seconds,
        }),
    }
}
