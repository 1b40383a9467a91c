//! The config's JSON Schema, for editors.
//!
//! It knows each field in its usual spelling, where the parser also takes others, and nothing of rules that contradict
//! each other. Tests hold its fields and its verdicts against the parser's.

use serde_json::{Value, json};
use strum::VariantArray;

use crate::config::{Mode, Strategy, Strictness};
use crate::model::labels::Operator;
use crate::model::pod::{InclusionPolicy, WhenUnsatisfiable};
use crate::model::taint::Effect;

const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DOMAIN: &str = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";

pub fn document(schema: Value) -> Value {
    with(schema, json!({"$schema": "http://json-schema.org/draft-07/schema#"}))
}

pub fn any() -> Value {
    json!({"title": "zonespread config", "anyOf": [system(), pool(), cordon()]})
}

fn with(mut schema: Value, more: Value) -> Value {
    json_patch::merge(&mut schema, &more);
    schema
}

fn about(description: &str, schema: Value) -> Value {
    with(schema, json!({"description": description}))
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "additionalProperties": false, "properties": properties, "required": required})
}

fn top(title: &str, properties: Value, required: &[&str]) -> Value {
    let version = json!({"version": about("The format.", json!({"const": 1}))});
    with(object(with(properties, version), required), json!({"title": title}))
}

fn choice<T: VariantArray + Copy + Into<&'static str>>() -> Value {
    json!({"enum": Vec::from_iter(T::VARIANTS.iter().map(|variant| (*variant).into()))})
}

fn integer(minimum: i64, maximum: i64) -> Value {
    json!({"type": "integer", "minimum": minimum, "maximum": maximum})
}

/// One item may stand without the brackets.
fn list(item: Value, fewest: usize) -> Value {
    json!({"anyOf": [{"type": "array", "items": item, "minItems": fewest}, item]})
}

fn map(key: Value, value: Value) -> Value {
    json!({"type": "object", "propertyNames": key, "additionalProperties": value})
}

/// Numbers and booleans are kept as written.
fn scalar(pattern: &str) -> Value {
    json!({"type": ["string", "number", "boolean"], "pattern": format!("^({pattern})$")})
}

fn name() -> Value {
    scalar(NAME)
}

fn label_value() -> Value {
    scalar(&format!("({NAME})?"))
}

fn label_key() -> Value {
    scalar(&format!("({DOMAIN}/)?{NAME}"))
}

fn policy() -> Value {
    let mut mode = choice::<Mode>();
    // YAML 1.1 reads `off` as a boolean.
    mode["enum"].as_array_mut().into_iter().for_each(|words| words.push(false.into()));
    let count = || integer(1, i32::MAX.into());
    let group_by =
        json!({"anyOf": [{"enum": ["pool", "run"]}, {"type": "array", "items": label_key(), "minItems": 1}]});
    let spread = json!({
        "topologyKey": about("The node label to spread over. Default: the zone.", label_key()),
        "maxSkew": about("How many more pods one domain may have than another. Default: 1.", count()),
        "whenUnsatisfiable": about("Soft or hard. Default: ScheduleAnyway.", choice::<WhenUnsatisfiable>()),
        "nodeTaintsPolicy": about("Honor leaves out nodes that the pod does not tolerate. Default: Honor.", choice::<InclusionPolicy>()),
        "groupBy": about("Which pods count together: the pool's, the run's, or those that share these labels.", group_by),
        "minDomains": about("The fewest domains to use. Only with DoNotSchedule.", count()),
    });
    json!({
        "mode": about("Audit only annotates. Of the system's and the pool's, the weaker applies.", mode),
        "rolloutPercent": about("The share of runs without the flag that count as enabled. Default: 0.", integer(0, 100)),
        "strategy": about("For independent pods. Default: spread.", choice::<Strategy>()),
        "gangStrategy": about("For gangs. Default: colocate.", choice::<Strategy>()),
        "colocation": about("How firmly a run keeps to its home zone. Default: preferred.", choice::<Strictness>()),
        "podsWithClaims": about("How firm zone rules are for a pod with a volume claim. Default: preferred.", choice::<Strictness>()),
        "zoneWeights": about("For rotate and colocate. A zone that is not named weighs 1.", map(name(), integer(0, 100))),
        "spread": about("The constraints of the strategy spread. [] means none.", list(object(spread, &[]), 0)),
    })
}

pub fn system() -> Value {
    let workload = json!({
        "name": about("Its name in records, logs and metrics.", name()),
        "owner": about("The Kind.group of an owner, such as Job.batch.", scalar(&format!(r"[A-Z][A-Za-z0-9]*(\.{DOMAIN})?"))),
        "labels": about("Labels that the pod must have; \"*\" is any value.", map(label_key(), scalar(&format!(r"\*|({NAME})?")))),
        "runLabels": about("The labels whose values name one run.", list(label_key(), 0)),
        "gang": about("Whether a run's pods belong together.", json!({"type": "boolean"})),
    });
    let own = json!({
        "defaultPool": about("The pool of a pod that names none. Default: default.", name()),
        "poolKeys": about("Labels that name a pool, tried before the built-in ones.", list(label_key(), 0)),
        "zoneKeys": about("Node labels that name a zone, besides the built-in ones.", list(label_key(), 0)),
        "workloads": about("Rules that tell batch pods, tried before the built-in ones.", list(object(workload, &["name"]), 0)),
    });
    top("zonespread system config", with(policy(), own), &[])
}

fn node_rules() -> Value {
    let values = |fewest| list(label_value(), fewest);
    let expression =
        object(json!({"operator": choice::<Operator>(), "values": values(0), "value": values(1)}), &["operator"]);
    map(label_key(), json!({"anyOf": [values(1), list(expression, 1)]}))
}

pub fn pool() -> Value {
    let preference = json!({
        "weight": about("Below 100, which is the zone's.", integer(1, 99)),
        "match": about("Node labels, as in nodeAffinity.", with(node_rules(), json!({"minProperties": 1}))),
    });
    let toleration = json!({
        "key": scalar(&format!("(({DOMAIN}/)?{NAME})?")),
        "operator": {"enum": ["Equal", "Exists"]},
        "value": label_value(),
        "effect": choice::<Effect>(),
        "tolerationSeconds": {"type": "integer"},
    });
    let counts =
        with(map(name(), with(integer(1, 100_000), json!({"type": ["integer", "null"]}))), json!({"minProperties": 1}));
    let own = json!({
        "nodeAffinity": about("For each node label: a value, a list of values, or a list of expressions.", node_rules()),
        "preferredNodeAffinity": about("Nodes to prefer.", list(object(preference, &["weight", "match"]), 0)),
        "instanceTypes": about("A list of types, or each with its pods per node.", json!({"anyOf": [list(name(), 1), counts]})),
        "tolerations": about("As in a pod.", list(object(toleration, &[]), 0)),
    });
    top("zonespread pool config", with(policy(), own), &[])
}

pub fn cordon() -> Value {
    let own = json!({
        "zone": about("The zone to keep new pods out of.", name()),
        "until": about("When it ends, such as 2027-01-01T12:00:00Z.", json!({"type": "string", "format": "date-time"})),
        "pools": about("Default: all.", list(name(), 1)),
        "force": about("Require it even of pods that may need the zone.", json!({"type": "boolean"})),
        "reason": about("For the listing.", json!({"type": "string"})),
    });
    top("zonespread cordon", own, &["zone"])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::config::{self, CORDON_FIELDS};

    #[test]
    fn has_the_fields_that_the_parser_has() {
        let item = |field: &str| format!("/properties/{field}/anyOf/1");
        let table: [(Value, String, &[&[&str]]); 8] = [
            (system(), String::new(), &[&["version"], config::policy::FIELDS, config::system::FIELDS]),
            (pool(), String::new(), &[&["version"], config::policy::FIELDS, config::pool::FIELDS]),
            (cordon(), String::new(), &[&["version"], CORDON_FIELDS]),
            (system(), item("workloads"), &[config::system::WORKLOAD_FIELDS]),
            (pool(), item("spread"), &[config::policy::SPREAD_FIELDS]),
            (pool(), item("preferredNodeAffinity"), &[config::pool::PREFERENCE_FIELDS]),
            (pool(), item("tolerations"), &[config::pool::TOLERATION_FIELDS]),
            (node_rules(), "/additionalProperties/anyOf/1/anyOf/1".into(), &[config::pool::EXPRESSION_FIELDS]),
        ];
        for (schema, path, fields) in table {
            let found = schema.pointer(&path).unwrap()["properties"].as_object().unwrap().keys().map(String::as_str);
            assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(fields.concat()), "{path}");
        }
    }
}
