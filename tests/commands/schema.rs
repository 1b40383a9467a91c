//! The schema, as a validator reads it, gives the parser's verdicts.

use serde_json::Value;

use crate::running::{offline, piped};
use crate::support::objects::manifests;

fn is_valid(kind: &str, text: &str) -> bool {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:config", offline(&format!("schema {kind}")).exits(0).json()).unwrap();
    let schema = compiler.compile("urn:config", &mut schemas).unwrap();
    schemas.validate(&serde_saphyr::from_str::<Value>(text).unwrap(), schema).is_ok()
}

#[track_caller]
fn assert_verdicts(expected: bool, table: &[(&str, &str)]) {
    for (kind, text) in table {
        let parses = piped("check -", manifests(&[(kind, "a", text)])).code == 0;
        assert_eq!((parses, is_valid(kind, text)), (expected, expected), "the parser and the schema, on {text}");
        assert!(!expected || is_valid("", text), "{text}");
    }
}

#[test]
fn accepts_what_the_parser_accepts() {
    let table = [
        (
            "system",
            "{version: 1, mode: off, rolloutPercent: 100, strategy: rotate, gangStrategy: none, zoneWeights: {a: 0, b: 100}}",
        ),
        (
            "system",
            "{colocation: required, podsWithClaims: preferred, defaultPool: a, poolKeys: [a.io/b], zoneKeys: z}",
        ),
        ("system", "workloads: [{name: a, owner: Job.batch, labels: {a: '*', b: c}, runLabels: [a], gang: true}]"),
        (
            "pool",
            "spread: [{topologyKey: a, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, minDomains: 1, groupBy: [a]}]",
        ),
        ("system", "workloads: [{name: a, annotations: {a: '*', b: 'c d'}, runAnnotations: [a]}]"),
        ("system", "{takeBack: preferences, neutralResources: [a.io/b], balanceBy: nvidia.com/gpu, autoscaled: true}"),
        ("system", "autoCordon: {mode: off, after: 1s, for: 1h30m, minNamespaces: 1, signals: [podsNotStarting]}"),
        (
            "pool",
            "{strategy: balance, balancing: auto, balanceBy: pods, podsWithGates: required, assumedGangSize: 10000}",
        ),
        ("pool", "{aliases: [b], namespaces: [etl, 'team-*', '*']}"),
        ("pool", "spread: [{nodeTaintsPolicy: Ignore, groupBy: run}]"),
        ("pool", "{spread: [], instanceTypes: [m5.large]}"),
        ("pool", "nodeAffinity: {a: b, c: [1, true, ''], d: [{operator: Gt, value: 5}], e: {operator: Exists}}"),
        ("pool", "preferredNodeAffinity: [{weight: 99, match: {a: [b]}}, {weight: 1, match: {a: c}}]"),
        ("pool", "instanceTypes: {m5.large: 100000, m5.xlarge: 1, m5.metal: null}"),
        ("pool", "tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]"),
        ("cordon", "{zone: a, until: '2100-01-01T12:00:00Z', pools: [a], force: true, reason: full}"),
        ("pause", "{until: '2100-01-01T12:00:00Z', pools: [a], podsIn: [b], allChanges: true, reason: outage}"),
        ("pause", "{}"),
    ];
    assert_verdicts(true, &table);
}

#[test]
fn rejects_what_the_parser_rejects() {
    let table = [
        ("system", "version: 2"),
        ("system", "rolloutPercent: 101"),
        ("system", "tolerations: []"),
        ("system", "zoneWeights: {a: 101}"),
        ("system", "workloads: [{name: a, owner: batch/v1}]"),
        ("system", "autoCordon: {after: 300}"),
        ("system", "autoCordon: {signals: []}"),
        ("system", "neutralResources: [cpu]"),
        ("pool", "balanceBy: gpu"),
        ("pool", "assumedGangSize: 10001"),
        ("pool", "namespaces: ['a*b']"),
        ("pool", "strategy: random"),
        ("pool", "spread: [{maxSkew: 0}]"),
        ("pool", "spread: [{groupBy: runs}]"),
        ("pool", "nodeAffinity: {a: []}"),
        ("pool", "nodeAffinity: {a: 'b, c'}"),
        ("pool", "nodeAffinity: {A.io/b: c}"),
        ("pool", "nodeAffinity: {a: [{values: [b]}]}"),
        ("pool", "preferredNodeAffinity: [{weight: 100, match: {a: b}}]"),
        ("pool", "instanceTypes: {m5.large: 0}"),
        ("pool", "instanceTypes: {m5.large: 100001}"),
        ("cordon", "reason: no zone"),
        ("cordon", "{zone: a, until: tomorrow}"),
        ("cordon", "{zone: a, pools: []}"),
        ("pause", "zone: a"),
        ("pause", "podsIn: []"),
        ("pause", "until: tomorrow"),
    ];
    assert_verdicts(false, &table);
}
