use crate::testing::source;

fn parsed(kind: &str, text: &str) -> String {
    format!("{:?}", source(kind, "x", text).parse().unwrap_or_else(|faults| panic!("{text}: {faults:?}")))
}

fn faults(kind: &str, text: &str) -> Vec<String> {
    let faults = source(kind, "x", text).parse().err().unwrap_or_else(|| panic!("accepted: {text}"));
    faults.iter().map(ToString::to_string).collect()
}

#[test]
fn accepts_config_as_people_type_it() {
    let clean = r#"{"mode": "off", "nodeAffinity": {"driver": ["1.10", "true", "007"]},
        "spread": [{"maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}]}"#;
    for typed in [
        "\u{FEFF}# note\r\nmode: false\r\nnode_affinity:\r\n  driver: [1.10, true, 007]\r\n\
         spread:\r\n- max_skew: '2'\r\n  when_unsatisfiable: donotschedule\r\n",
        "---\nversion: 1\nmode: OFF\ntolerations:\nnodeAffinity: {driver: [{operator: in, values: [1.10, true, 007]}]}\n\
         spread: {<<: {maxSkew: 2.0}, whenUnsatisfiable: DO_NOT_SCHEDULE}\n...\n",
        &clean.replace("        ", "\t"),
    ] {
        assert_eq!(parsed("pool", typed), parsed("pool", clean), "{typed}");
    }
}

#[test]
fn accepts_anchors_single_values_and_nothing() {
    assert_eq!(parsed("pool", "nodeAffinity: {a: &v [x], b: *v}"), parsed("pool", "nodeAffinity: {a: x, b: x}"));
    assert_eq!(parsed("cordon", "{zone: c, pools: null, until: ~}"), parsed("cordon", "zone: c"));
    assert!(parsed("pool", "nodeAffinity: {mode: [{operator: In, values: [fast]}]}").contains("fast"));
    assert_eq!(parsed("system", "# nothing yet\n"), parsed("system", "{}"));
    assert_eq!(
        parsed("cordon", "{zone: c, pools: p, force: Yes, until: 2027-01-01 13:00:00+01:00}"),
        parsed("cordon", "{zone: c, pools: [p], force: true, until: '2027-01-01T12:00:00Z'}"),
    );
}

#[test]
fn accepts_what_only_looks_like_a_slip() {
    assert_eq!(parsed("cordon", "{zone: c, until: 9999-12-31T23:59:59Z}"), parsed("cordon", "zone: c"));
    assert_eq!(
        parsed("system", "auto_cordon: {mode: false, for: 1h 30m, signals: nodes-down}"),
        parsed("system", "autoCordon: {mode: 'off', for: 90m, signals: [nodesDown]}"),
    );
    for group in ["v3io.iguazio.com", "v2.edp.epam.com"] {
        assert!(parsed("system", &format!("workloads: [{{name: w, owner: Run.{group}}}]")).contains(group));
    }
    assert!(parsed("pool", "nodeAffinity: {autoscaled: fast}").contains("fast"));
}

#[test]
fn rejects_each_fault_once_with_its_cause() {
    let table = [
        ("pool", "nodeAfinity: {}", "line 1, column 1: unknown field \"nodeAfinity\" (did you mean `nodeAffinity`?)"),
        ("pool", "allChanges: true", "it belongs in a pause ConfigMap"),
        ("pool", "reason: a", "it belongs in a cordon or pause ConfigMap"),
        ("pause", "namespaces: [a]", "in a pause, write `podsIn`"),
        ("pause", "for: 2h", "write `until` and a time"),
        ("pause", "pool: a", "did you mean `pools`?"),
        ("pool", "defaultPool: a", "it belongs in the system ConfigMap"),
        ("pool", "mode: on", "mode cannot be \"on\""),
        ("pool", "mode: off\nmode: audit", "line 2, column 1: \"mode\" is given twice"),
        ("pool", "spread: [{max_skew: 1, maxSkew: 2}]", "`maxSkew` is given twice"),
        ("pool", "version: 2", "format version \"2\" is not known"),
        ("pool", "mode: off\n---\nmode: audit", "a second document"),
        ("pool", "mode: [", "not valid YAML"),
        ("pool", "mode:off", "with a space after the colon"),
        ("pool", "nodeAffinity: {a: []}", "the list is empty"),
        ("pool", "nodeAffinity: {a: }", "expected a value, found nothing"),
        ("pool", "nodeAffinity:\n  a: x, y", "write a list"),
        ("pool", "nodeAffinity: {a/b/c: x}", "not a valid label key"),
        ("pool", "nodeAffinity: {kubernetes.io/hostname: n}", "cannot have a rule on"),
        ("pool", "nodeAffinity: {a: [{operator: Gt, value: -1}]}", "the bound cannot be"),
        ("pool", "nodeAffinity: {a: [{operator: Lt, values: [1, 2]}]}", "exactly one value"),
        ("pool", "nodeAffinity: {a: [{operator: Exists, value: x}]}", "takes no values"),
        ("pool", "nodeAffinity: {a: [{operator: NotIn}]}", "needs a value"),
        ("pool", "nodeAffinity: {a: [{operator: Gt, value: 5}, {operator: Lt, value: 6}]}", "contradict each other"),
        ("pool", "nodeAffinity: {kubernetes.io/arch: a, beta.kubernetes.io/arch: b}", "contradict each other"),
        ("pool", "{nodeAffinity: {a: x}, preferredNodeAffinity: [{weight: 1, match: {a: y}}]}", "required rules"),
        ("pool", "{nodeAffinity: {node.kubernetes.io/instance-type: x}, instanceTypes: [y]}", "allows none"),
        ("pool", "instanceTypes: []", "the list is empty"),
        ("pool", "instanceTypes: {a: 0}", "pods per node cannot be"),
        ("pool", "preferredNodeAffinity: [{weight: 100, match: {a: b}}]", "from 1 to 99"),
        ("pool", "preferredNodeAffinity: [{weight: 1, match: {}}]", "`match` is empty"),
        ("pool", "{strategy: rotate, nodeAffinity: {topology.kubernetes.io/zone: []}}", "the list is empty"),
        ("pool", "tolerations: [{value: x}]", "has no key"),
        ("pool", "tolerations: [{key: k, operator: Exists, value: x}]", "takes no value"),
        ("pool", "tolerations: [{key: k, tolerationSeconds: 5}]", "NoExecute"),
        ("system", "spread: [{}, {maxSkew: 2}]", "two constraints"),
        ("system", "spread: {}", "ambiguous"),
        ("system", "spread: [{minDomains: 2}]", "only in a hard constraint"),
        ("system", "spread: [{maxSkew: 0}]", "maxSkew cannot be"),
        ("system", "spread: [{groupBy: runs}]", "groupBy cannot be"),
        ("system", "rolloutPercent: 0.5", "from 0 to 100"),
        ("system", "zoneWeights: {a: 101}", "from 0 to 100"),
        ("system", "workloads: [{name: all}]", "every pod"),
        ("system", "workloads: [{name: w, owner: batch/v1/Job}]", "not a Kind.group"),
        ("system", "workloads: [{name: w, labels: {zonespread.dev/pool: '*'}}]", "writes the label"),
        ("cordon", "force: true", "`zone` is missing"),
        ("cordon", "{zone: c, until: 2027-01-01}", "UTC offset"),
        ("cordon", "{zone: c, pools: []}", "the list is empty"),
        ("cordon", "zone: c\npools:\n# - batch\nforce: true", "`pools` is empty"),
        ("cordon", "zone: c\nuntil:", "`until` is empty"),
        ("pool", "instanceTypes:\nmode: audit", "`instanceTypes` is empty"),
        ("pool", "nodeAffinity:\n  a: b\n  mode: audit", "indent it less"),
        ("pool", "instanceTypes:\n  a: 1\n  rolloutPercent: 10", "indent it less"),
        ("pool", "zoneWeights:\n  a: 1\n  rollout_percent: 10", "indent it less"),
        ("pool", "nodeAffinity: {key: disk, operator: Exists}", "put the node label first"),
        ("pool", "nodeAffinity: {topology.kubernetes.io/zone: a, topology.gke.io/zone: b}", "different zone keys"),
        ("system", "workloads: [{name: w, owner: Job}]", "not a Kind.group"),
        ("system", "workloads: [{name: w, owner: Job.v1.batch}]", "not a Kind.group"),
        ("system", "workloads: [{name: w, owner: Pod.v1}]", "not a Kind.group"),
        ("system", "workloads: [{name: w, owner: SparkApplication.v1beta2.sparkoperator.k8s.io}]", "not a Kind.group"),
        ("system", "workloads: [{name: w, annotations: {zonespread.dev/decision: '*'}}]", "writes the annotation"),
        ("system", "spread: [{whenUnsatisfiable: Never, minDomains: 2}]", "whenUnsatisfiable cannot be"),
        ("system", "takeBack: preference", "did you mean `preferences`?"),
        ("system", "neutralResources: [cpu]", "not an extended resource"),
        ("system", "autoCordon: enforce", "expected a map"),
        ("system", "autoCordon:\n  after: 300", "line 2, column 10: after cannot be \"300\" (give a duration"),
        ("system", "autoCordon: {for: 500ms}", "from 1s to 24h"),
        ("system", "autoCordon: {for: -5m}", "from 1s to 24h"),
        ("system", "autoCordon: {signals: []}", "the list is empty"),
        ("system", "autoCordon: {signals: [nodeDown]}", "did you mean `nodesDown`?"),
        ("system", "autoCordon:\nminNamespaces: 2", "it belongs in the system's `autoCordon`"),
        ("system", "aliases: [a]", "it belongs in the top level of a pool"),
        ("system", "pool_node_affinities: {default: {}}", "give each pool a ConfigMap"),
        ("system", "topology_spread_constraints: []", "here it is `spread`"),
        ("pool", "balanceBy: gpu", "such as nvidia.com/gpu"),
        ("pool", "assumedGangSize: 0", "from 1 to 10000"),
        ("pool", "podsWithGates: auto", "podsWithGates cannot be"),
        ("pool", "aliases: [unpooled]", "cannot be an alias"),
        ("pool", "namespaces: ['*-prod']", "cannot match a namespace"),
        ("pool", "namespaces: etl, ml", "cannot match a namespace"),
        ("pool", "namespaces: []", "the list is empty"),
        ("pool", "namespaces:\n# - etl\nmode: audit", "`namespaces` is empty"),
        ("pool", "nodeAffinity:\n  a: b\n  balanceBy: cpu", "indent it less"),
        ("pool", "tolerations: [{key: k, operator: Gt, value: 5}]", "operator cannot be"),
        ("pools", "", "did you mean `pool`?"),
    ];
    for (kind, text, expected) in table {
        let found = faults(kind, text);
        assert!(found.len() == 1 && found[0].contains(expected), "{text}: {found:?}");
    }
}

#[test]
fn rejects_with_every_fault_at_once() {
    assert_eq!(faults("pool", "mode: x\nstrategy: y\nz: 1\nspread: [{maxSkew: 0, groupBy: []}]").len(), 5);
}

#[test]
fn rejects_an_oversized_config() {
    assert!(faults("pool", &"#".repeat(300 << 10))[0].contains("the limit is 262144"));
    assert!(faults("pool", &format!("tolerations: [{}]", "{key: k},".repeat(101)))[0].contains("the limit is 100"));
}
