//! Steps 5 to 7.

use super::*;

fn own_spread(changes: Value) -> Value {
    let mut constraint = json!({"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
    json_patch::merge(&mut constraint, &changes);
    json!({"topologySpreadConstraints": [constraint]})
}

#[test]
fn the_author_wins_each_set_whole() {
    let pool = (
        "pool",
        "{nodeAffinity: {topology.kubernetes.io/zone: [a, b], kubernetes.io/arch: amd64, disk: ssd}, spread: []}",
    );
    let node_rules = "require kubernetes.io/arch in (amd64); require disk in (ssd)";
    let table = [
        (json!({}), format!("{node_rules}; require zone in (a,b)")),
        (
            json!({"nodeSelector": {"kubernetes.io/arch": "arm64"}}),
            "require zone in (a,b); [node_rules_conflict]".into(),
        ),
        (json!({"nodeSelector": {ZONE: "a"}}), format!("{node_rules}; [authors_zones]")),
        (requiring(&[&[rule("topology.k8s.aws/zone-id", "NotIn", &["x"])]]), format!("{node_rules}; [authors_zones]")),
        (requiring(&[&[rule(ZONE, "NotIn", &["a", "b"])]]), format!("{node_rules}; [zone_rules_conflict]")),
        (requiring(&[&[]]), String::new()),
    ];
    for (spec, expected) in table {
        assert_eq!(gains(&[pool], spec), expected);
    }
}

#[test]
fn adds_no_toleration_or_preference_twice() {
    let pool = "{tolerations: [{key: k, value: v}, {key: j}, {key: j}], preferredNodeAffinity: [{weight: 5, match: {x: [a, b]}}]}";
    let preferred =
        json!([{"weight": 5, "preference": {"matchExpressions": [rule("x", "In", &["b", "a"])], "matchFields": []}}]);
    let spec = json!({
        "tolerations": [{"key": "k", "operator": "Equal", "value": "v", "effect": ""}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
    });
    assert_eq!(gains(&[("pool", pool), NO_SPREAD], spec), "tolerate j");
}

#[test]
fn cordons_never_take_the_last_zone() {
    let (c, forced_c) = (("cordon", "zone: c"), ("cordon", "{zone: c, force: true}"));
    let all = [("pool", ABC), NO_SPREAD, ("cordon", "zone: a"), ("cordon", "zone: b"), c];
    let expected = "require zone in (a,b,c); require zone notin (a); require zone notin (b); [cordon_leaves_no_zone]";
    assert_eq!(gains(&all, json!({})), expected);
    assert_eq!(
        gains(&[c], json!({})),
        "prefer zone notin (c) (weight 100); [cordon_only_preferred]; [spread_would_feed_cordon]"
    );
    assert_eq!(gains(&[forced_c, c], json!({})), format!("require zone notin (c); {SOFT}"));
    let pinned = |zone| json!({"nodeSelector": {"topology.ebs.csi.aws.com/zone": zone}});
    assert_eq!(gains(&[forced_c, NO_SPREAD], pinned("c")), "[cordon_leaves_no_zone]");
    assert_eq!(gains(&[forced_c, NO_SPREAD], pinned("a")), "[cordon_out_of_reach]");
}

#[test]
fn a_cordon_ends_at_its_time_and_keeps_to_its_pools() {
    let applies = |cordon| gains(&[("cordon", cordon)], json!({})) != SOFT;
    assert!(applies("{zone: c, until: 2030-01-01T00:00:01Z, pools: [batch]}"));
    assert!(!applies("{zone: c, until: 2030-01-01T00:00:00Z}"));
    assert!(!applies("{zone: c, pools: [other]}"));
}

#[test]
fn a_pod_that_may_need_any_zone_only_prefers() {
    let hard = &format!("{ABC}\nspread: [{{whenUnsatisfiable: DoNotSchedule, minDomains: 2}}, {{maxSkew: 9}}]");
    let prefers = "prefer zone in (a,b,c) (weight 100)";
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": ZONE}]}}});
    let table = [
        (claim(), format!("{prefers}; {SOFT}; [soft_for_claim]; [min_domains_lowered]")),
        (apart, format!("{prefers}; {SOFT}; [soft_for_anti_affinity]; [min_domains_lowered]")),
        (own_spread(json!({"minDomains": 4})), format!("{prefers}; [soft_for_own_spread]; [already_spread]")),
        (
            own_spread(json!({"nodeAffinityPolicy": "Ignore"})),
            format!("{prefers}; [soft_for_own_spread]; [already_spread]"),
        ),
        (own_spread(json!({"minDomains": 3})), "require zone in (a,b,c); [already_spread]".into()),
    ];
    for (spec, expected) in table {
        assert_eq!(gains(&[("pool", hard)], spec), expected);
    }
    let forced = [("pool", ABC), NO_SPREAD, ("cordon", "{zone: c, force: true}")];
    assert_eq!(gains(&forced, claim()), format!("require zone notin (c); {prefers}; [soft_for_claim]"));
    assert_eq!(
        gains(&[("pool", ABC), ("system", "{podsWithClaims: required, spread: []}")], claim()),
        "require zone in (a,b,c)"
    );
}

#[test]
fn min_domains_follows_the_pods_zones() {
    let system = ("system", "spread: [{whenUnsatisfiable: DoNotSchedule, minDomains: 3}]");
    let spread = |zones: &[&str]| gains(&[system], requiring(&[&[rule(ZONE, "In", zones)]]));
    assert_eq!(spread(&["a", "b", "c", "d"]), "spread over zone (maxSkew 1, DoNotSchedule, minDomains 3)");
    assert_eq!(spread(&["a", "b"]), "spread over zone (maxSkew 1, DoNotSchedule, minDomains 2); [min_domains_lowered]");
    assert_eq!(spread(&["a"]), "spread over zone (maxSkew 1, DoNotSchedule); [min_domains_lowered]");
    assert_eq!(gains(&[system], json!({})), spread(&["a"]));
}

#[test]
fn groups_by_the_pool_where_a_label_is_missing() {
    let group = |by| gains(&[("system", &format!("spread: [{{groupBy: {by}}}]"))], json!({}));
    assert_eq!(group("run"), format!("{SOFT} among batch.kubernetes.io/controller-uid=run-1"));
    assert_eq!(group("[batch.kubernetes.io/controller-uid, team]"), SOFT);
}

#[test]
fn rotate_and_colocate_say_why_they_stand_back() {
    let prefers = preferring(&[(1, rule(ZONE, "In", &["a"]))]);
    for strategy in ["strategy: rotate", "strategy: colocate"] {
        let entries = [("system", strategy), ("pool", ABC)];
        assert_eq!(gains(&entries, json!({"nodeSelector": {ZONE: "a"}})), "[authors_zones]; [single_zone]");
        assert_eq!(gains(&entries, prefers.clone()), "require zone in (a,b,c); [prefers_own_zones]");
        assert_eq!(gains(&entries, own_spread(json!({}))), "require zone in (a,b,c); [already_spread]");
        let weighted =
            |weights| gains(&[("system", &format!("{strategy}\nzoneWeights: {weights}")), ("pool", ABC)], json!({}));
        assert_eq!(weighted("{a: 0, c: 0}"), "require zone in (a,b,c); prefer zone in (b) (weight 100)");
        assert_eq!(weighted("{a: 0, b: 0, c: 0}"), "require zone in (a,b,c); [no_weighted_zone]");
    }
    assert_eq!(gains(&[("system", "strategy: rotate")], json!({})), format!("{SOFT}; [zones_unknown]"));
    assert_eq!(gains(&[("system", "strategy: colocate")], json!({})), "[zones_unknown]");
}

#[test]
fn required_colocation_is_a_second_preference_for_a_pod_with_a_claim() {
    let entries = [("system", "{strategy: colocate, colocation: required, zoneWeights: {a: 0, b: 0}}"), ("pool", ABC)];
    assert_eq!(gains(&entries, json!({})), "require zone in (a,b,c); require zone in (c)");
    assert_eq!(
        gains(&entries, claim()),
        "prefer zone in (a,b,c) (weight 99); prefer zone in (c) (weight 100); [soft_for_claim]"
    );
}

#[test]
fn leaves_a_pod_alone_that_would_grow_too_large() {
    let types: Vec<_> = (0..500).map(|index| format!("type-{index}.xlarge")).collect();
    let pool = format!("instanceTypes: {}", json!(types));
    let with_terms = |count| gains(&[("pool", &pool)], requiring(&vec![&[rule("k", "Exists", &[])][..]; count]));
    assert!(with_terms(50).starts_with("require") && with_terms(100).is_empty());
}
