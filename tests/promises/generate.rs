//! Random pods and configs, drawn from few enough keys and values that their rules often meet.

use proptest::collection::{btree_map, vec};
use proptest::option::{of, weighted};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::nodes::{EBS_ZONE, ZONE_ID};
use super::objects::{FLAG, POOL, ZONE, manifests};

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const ZONES: &[&str] = &["a", "b", "c", "d"];
const ZONE_KEYS: &[&str] = &[ZONE, ZONE, ZONE, ZONE, ZONE, EBS_ZONE, ZONE_ID];
const NODE_KEYS: &[&str] = &["kubernetes.io/arch", "node.kubernetes.io/instance-type", "generation"];
const STRATEGIES: &[&str] = &["spread", "rotate", "balance", "colocate", "none"];
const STRICTNESS: &[&str] = &["preferred", "required"];

#[derive(Clone, Debug)]
pub struct Case {
    pub manifests: String,
    /// What made the record of a copy, or of a forgery: a forger can write whatever any config would have.
    pub earlier_manifests: String,
    pub pod: Value,
}

fn values_of(key: &str) -> &'static [&'static str] {
    match key {
        ZONE | EBS_ZONE => ZONES,
        ZONE_ID => &["id-a", "id-b", "id-c"],
        "generation" => &["4", "5", "6"],
        _ => &["x", "y", "z"],
    }
}

/// Drops the nulls that stand for absent fields.
fn compact(mut value: Value) -> Value {
    if let Value::Object(map) = &mut value {
        map.retain(|_, field| !field.is_null());
        map.values_mut().for_each(|field| *field = compact(field.take()));
    } else if let Value::Array(items) = &mut value {
        items.iter_mut().for_each(|item| *item = compact(item.take()));
    }
    value
}

fn rule_on(keys: Vec<&'static str>) -> impl Strategy<Value = Value> {
    let operators = &["In", "In", "In", "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"][..];
    (select(keys), select(operators)).prop_flat_map(|(key, operator)| {
        let operator = if key != "generation" && matches!(operator, "Gt" | "Lt") { "In" } else { operator };
        let count = match operator {
            "In" | "NotIn" => 1..=3,
            "Gt" | "Lt" => 1..=1,
            _ => 0..=0,
        };
        subsequence(values_of(key), count)
            .prop_map(move |values| json!({"key": key, "operator": operator, "values": values}))
    })
}

fn any_rule() -> impl Strategy<Value = Value> {
    rule_on([ZONE_KEYS, NODE_KEYS, NODE_KEYS].concat())
}

fn tolerations() -> impl Strategy<Value = Vec<Value>> {
    let all = vec![
        json!({"key": "batch", "operator": "Exists"}),
        json!({"key": "spot", "value": "yes", "effect": "NoSchedule"}),
        json!({"key": "spot", "operator": "Equal", "value": "yes", "effect": "NoExecute", "tolerationSeconds": 5}),
    ];
    subsequence(all, 0..=2)
}

/// Topology key, action and minDomains, as the API server allows them together.
fn constraints() -> impl Strategy<Value = Vec<Value>> {
    let key = (
        select(&[ZONE, ZONE, EBS_ZONE, "kubernetes.io/hostname"][..]),
        select(&["ScheduleAnyway", "DoNotSchedule"][..]),
    );
    btree_map(key, of(1..5), 0..3).prop_map(|all| {
        let constraint = |((key, action), min): ((&str, &str), Option<i32>)| {
            json!({"topologyKey": key, "whenUnsatisfiable": action, "maxSkew": 1, "minDomains": min.filter(|_| action == "DoNotSchedule")})
        };
        all.into_iter().map(constraint).collect()
    })
}

fn system() -> impl Strategy<Value = Value> {
    let groups = select(vec![json!("pool"), json!("run"), json!(["team"]), json!([POOL, "team"])]);
    let choices =
        (select(STRATEGIES), of(select(STRATEGIES)), of(select(STRICTNESS)), weighted(0.2, select(STRICTNESS)));
    let rest =
        (weighted(0.05, Just("audit")), 0..=100, btree_map(select(ZONES), 0..3, 0..3), of(constraints()), groups);
    let opt_outs = (weighted(0.2, select(STRICTNESS)), weighted(0.2, Just("preferences")), of(select(STRICTNESS)));
    (choices, rest, opt_outs).prop_map(|((strategy, gang, colocation, claims), (mode, percent, weights, mut spread, group), (gates, take_back, balancing))| {
        spread.iter_mut().flatten().for_each(|rule| rule["groupBy"] = group.clone());
        json!({
            "mode": mode, "rolloutPercent": percent, "strategy": strategy, "gangStrategy": gang, "colocation": colocation,
            "podsWithClaims": claims, "zoneWeights": weights, "spread": spread, "defaultPool": "batch",
            "podsWithGates": gates, "balancing": balancing, "takeBack": take_back,
        })
    })
}

fn pool() -> impl Strategy<Value = Value> {
    let preferred = select(vec![json!([]), json!([{"weight": 9, "match": {"spot": "yes"}}])]);
    (weighted(0.8, rule_on(ZONE_KEYS.into())), vec(rule_on(NODE_KEYS.into()), 0..3), tolerations(), preferred).prop_map(
        |(zones, others, tolerations, preferred)| {
            let entry = |rule: Value| {
                let expression = json!([{"operator": rule["operator"], "values": rule["values"]}]);
                (rule["key"].as_str().unwrap().to_owned(), expression)
            };
            let affinity: serde_json::Map<_, _> = zones.into_iter().chain(others).map(entry).collect();
            json!({"nodeAffinity": affinity, "tolerations": tolerations, "preferredNodeAffinity": preferred})
        },
    )
}

fn cordon() -> impl Strategy<Value = Value> {
    let until = weighted(0.2, select(&["2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"][..]));
    (select(ZONES), any::<bool>(), until)
        .prop_map(|(zone, force, until)| json!({"zone": zone, "force": force, "until": until}))
}

fn affinity() -> impl Strategy<Value = Value> {
    let not_a_node = json!([{"key": "metadata.name", "operator": "NotIn", "values": ["n"]}]);
    let term = (weighted(0.9, vec(any_rule(), 0..4)), weighted(0.1, Just(not_a_node)))
        .prop_map(|(rules, fields)| json!({"matchExpressions": rules, "matchFields": fields}));
    let preferred = (1..=100, any_rule())
        .prop_map(|(weight, rule)| json!({"weight": weight, "preference": {"matchExpressions": [rule]}}));
    let node = (weighted(0.7, vec(term, 1..4)), weighted(0.3, vec(preferred, 0..2))).prop_map(|(terms, preferred)| {
        json!({REQUIRED: terms.map(|terms| json!({"nodeSelectorTerms": terms})), PREFERRED: preferred, "future": 1})
    });
    let apart = json!({REQUIRED: [{"topologyKey": ZONE, "labelSelector": {"matchLabels": {"team": "t"}}}]});
    let together = vec![apart.clone(), json!({PREFERRED: [{"weight": 9, "podAffinityTerm": apart[REQUIRED][0]}]})];
    (weighted(0.85, node), weighted(0.1, Just(apart)), weighted(0.15, select(together))).prop_map(
        |(node, apart, together)| json!({"nodeAffinity": node, "podAntiAffinity": apart, "podAffinity": together}),
    )
}

fn spec() -> impl Strategy<Value = Value> {
    let selector = select([ZONE_KEYS, NODE_KEYS, NODE_KEYS].concat())
        .prop_flat_map(|key| select(values_of(key)).prop_map(move |value| json!({key: value})));
    let spread = (constraints(), weighted(0.2, Just("Ignore"))).prop_map(|(mut all, policy)| {
        all.iter_mut().for_each(|own| own["nodeAffinityPolicy"] = json!(policy));
        all
    });
    let claim = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let gates = subsequence(
        vec![json!({"name": "kueue.x-k8s.io/admission"}), json!({"name": "kueue.x-k8s.io/topology"})],
        1..=2,
    );
    let gpu = json!({"limits": {"nvidia.com/gpu": "1"}});
    let needs = (weighted(0.25, Just(claim)), weighted(0.15, gates), weighted(0.1, Just(gpu)));
    (weighted(0.25, selector), weighted(0.65, affinity()), weighted(0.3, spread), of(tolerations()), needs)
        .prop_map(|(selector, affinity, spread, tolerations, (volumes, gates, resources))| {
            json!({
                "schedulingGates": gates,
                "containers": [{"name": "c", "image": "i", "resources": resources}], "future": {"field": [1]}, "nodeSelector": selector,
                "affinity": affinity, "topologySpreadConstraints": spread, "tolerations": tolerations, "volumes": volumes,
            })
        })
}

fn metadata() -> impl Strategy<Value = Value> {
    let labels = (weighted(0.75, Just("batch")), weighted(0.3, 0..50), of(Just("t")), weighted(0.1, Just("stale")))
        .prop_map(|(pool, app, team, group)| {
            json!({POOL: pool, "spark-app-selector": app.map(|app| format!("app-{app}")), "team": team, "zonespread.dev/group": group})
        });
    let annotations = (weighted(0.95, Just("true")), weighted(0.2, select([STRATEGIES, &["unknown"]].concat())))
        .prop_map(|(flag, strategy)| json!({FLAG: flag, "zonespread.dev/strategy": strategy}));
    let job = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "u", "controller": true}]);
    (weighted(0.9, labels), weighted(0.9, annotations), weighted(0.8, Just(job))).prop_map(|(labels, annotations, owners)| {
        json!({"generateName": "p-", "labels": labels, "annotations": annotations, "ownerReferences": owners})
    })
}

fn config() -> impl Strategy<Value = String> {
    (system(), pool(), vec(cordon(), 0..4)).prop_map(|(system, pool, cordons)| {
        let named = [("system", "system", system), ("pool", "batch", pool)].into_iter();
        let all = named
            .chain(["one", "two", "three"].into_iter().zip(cordons).map(|(name, cordon)| ("cordon", name, cordon)));
        let texts: Vec<_> = all.map(|(kind, name, config)| (kind, name, compact(config).to_string())).collect();
        manifests(&texts.iter().map(|(kind, name, text)| (*kind, *name, text.as_str())).collect::<Vec<_>>())
    })
}

pub fn case() -> impl Strategy<Value = Case> {
    (config(), config(), metadata(), spec()).prop_map(|(manifests, earlier_manifests, metadata, spec)| Case {
        manifests,
        earlier_manifests,
        pod: compact(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})),
    })
}
