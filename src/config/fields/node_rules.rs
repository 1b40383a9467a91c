//! A pool's rules on node labels, held to the API server's rules for a pod.

use serde_json::json;

use crate::config::format::{
    Format, Reader, Table, checked_record, choice, integer, label_key, label_value, list_schema, map_schema, merged,
    name, named, object, some, table, unique, unread,
};
use crate::manifest::yaml::{Node, Value};
use crate::model::labels::{Operator, Requirement, Requirements, keys};
use crate::model::pod::Preferred;

table! {
    struct Expression {
        /// How the label is compared.
        "operator" => operator: Option<Operator> = choice::<Operator>().map(Some).required("In");
        /// None for Exists and DoesNotExist, and one whole number for Gt and Lt.
        "values" => values: Option<Node> = unread(list_schema(&label_value().schema, 0)).optional();
        /// The same as values.
        "value" => value: Option<Node> = unread(list_schema(&label_value().schema, 1)).optional();
    }
}

table! {
    struct Preference {
        // Karpenter tries only the heaviest term first, and that must be the zone's.
        /// Below 100, which is the zone's.
        "weight" => weight: i32 = integer(1..=99).required("50");
        /// Node labels, as in nodeAffinity.
        "match" => rules: Vec<Requirement<'static>> = some_node_rules().required("{karpenter.sh/capacity-type: spot}");
    }
}

pub fn preference() -> Format<Preferred<'static>> {
    checked_record(|_, _, Preference { weight, rules }| Some(Preferred::new(weight, rules)))
}

fn some_node_rules() -> Format<Vec<Requirement<'static>>> {
    let rules = node_rules();
    let schema = merged(rules.schema.clone(), &json!({"minProperties": 1}));
    rules.with_schema(schema).and_then(|reader, node, rules| match node.entries() {
        [] => reader.fail(node, "`match` is empty, so it matches no node", "give at least one node label"),
        _ => Some(rules),
    })
}

/// A map from node label to rules, which must not contradict each other.
pub fn node_rules() -> Format<Vec<Requirement<'static>>> {
    let forms = [list_schema(&label_value().schema, 1), list_schema(&object(Expression::properties()), 1)];
    Format::new(map_schema(&label_key().schema, &json!({"anyOf": forms})), |reader, _, node| {
        let mut all: Vec<Requirement<'static>> = Vec::new();
        for (key_node, value) in reader.entries(node).filter(|_| reader.is_short(node))? {
            let Some(key) = node_label(reader, key_node) else { continue };
            // The long form cannot be a slip of indentation, so it serves for a label that has a field's name.
            let is_long_form = value.items().iter().chain([value]).any(|rule| rule.get("operator").is_some());
            if !is_long_form && reader.is_stray_field(key_node) {
                continue;
            }
            let rules = rules_for(reader, &key, value);
            let earlier = all.iter().filter(|rule| keys::canonical(&rule.key) == keys::canonical(&key));
            if Requirements::from_iter(earlier.chain(&rules)).is_satisfiable() {
                all.extend(rules);
            } else {
                let message = format!("the rules on {key} contradict each other");
                reader.fail::<()>(key_node, message, "no node could match: loosen or remove one");
            }
        }
        Some(all)
    })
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
    let mut fields = reader.fields(node, Expression::NAMES)?;
    let Expression { operator, values, value } = Expression::read(reader, &mut fields);
    let given = match (&values, &value) {
        (Some(_), Some(value)) => return reader.fail(value, "both `value` and `values` are given", "keep one of them"),
        (values, value) => values.as_ref().or(value.as_ref()),
    };
    let operator = operator?;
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

/// Each type with its pods per node, where that is given.
pub fn instance_types() -> Format<Vec<(String, Option<u32>)>> {
    let count = integer(1..=100_000_u32).called("pods per node");
    let schema = merged(count.schema.clone(), &json!({"type": ["integer", "null"]}));
    let count = Format::new(schema, move |reader, name, node| match node.is_null() {
        true => Some(None),
        false => count.read(reader, name, node).map(Some),
    });
    let (plain, counted) = (some(name("instance type").map(|name| (name, None))), named("instance type", count));
    let schema = json!({"anyOf": [plain.schema, merged(counted.schema.clone(), &json!({"minProperties": 1}))]});
    Format::new(schema, move |reader, name, node| match &node.value {
        Value::Map(entries) if entries.is_empty() => {
            reader.fail(node, "there are no instance types", "give at least one, or remove the field")
        }
        Value::Map(_) => counted.read(reader, name, node),
        _ => plain.read(reader, name, node),
    })
}
