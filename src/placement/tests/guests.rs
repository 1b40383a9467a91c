//! Pods that pick hardware, that wait at a gate, or that others place.

use super::*;
use crate::model::labels::keys::{ENABLED, HOSTNAME, POOL};

const HOST: &str = "{nodeAffinity: {topology.kubernetes.io/zone: [a, b, c], kubernetes.io/arch: amd64}, \
    tolerations: [{key: batch}], preferredNodeAffinity: [{weight: 5, match: {spot: 'yes'}}]}";
const FALLBACK: (&str, &str) = ("system", "{defaultPool: batch, spread: []}");
const IN_POOL: &str = "require kubernetes.io/arch in (amd64); require zone in (a,b,c); \
    prefer spot in (yes) (weight 5); tolerate batch";
const AS_GUEST: &str = "prefer zone in (a,b,c) (weight 100); tolerate batch; [soft_for_guest]";

/// A pod that names no pool.
fn stray(spec: Value) -> Value {
    job_pod(json!({"metadata": {"labels": {POOL: null}}, "spec": spec}))
}

fn outcome(entries: &[(&str, &str)], pod: &Value, namespace: &Namespace) -> (&'static str, String) {
    with_decision(&config(entries), pod, namespace, |decision, pod| (decision.reason(), words(decision, pod)))
}

fn strays_gain(spec: Value) -> String {
    outcome(&[FALLBACK, ("pool", HOST)], &stray(spec), &Namespace::PLAIN).1
}

#[test]
fn a_pod_that_picks_hardware_borrows_zones_softly_and_no_other_node_rule() {
    let specs = [
        json!({"nodeSelector": {"kubernetes.io/arch": "arm64"}}),
        json!({"nodeSelector": {"kubernetes.io/os": "windows"}}),
        json!({"os": {"name": "windows"}}),
        json!({"tolerations": [{"key": "virtual-kubelet.io/provider", "operator": "Exists"}]}),
        requesting("nvidia.com/gpu", "1"),
    ];
    for spec in specs {
        assert_eq!(strays_gain(spec.clone()), AS_GUEST, "{spec}");
        assert_eq!(admit(&config(&[FALLBACK, ("pool", HOST)]), &stray(spec))["metadata"]["labels"][POOL], "unpooled");
    }
}

#[test]
fn what_says_nothing_of_hardware_stays_in_the_pool() {
    assert_eq!(strays_gain(requesting("vpc.amazonaws.com/pod-eni", "1")), IN_POOL);
    assert_eq!(strays_gain(requiring(&[&[rule(HOSTNAME, "NotIn", &["node-7"])]])), IN_POOL);
    let system = ("system", "{defaultPool: batch, spread: [], neutralResources: [example.com/fuse]}");
    assert_eq!(
        outcome(&[system, ("pool", HOST)], &stray(requesting("example.com/fuse", "1")), &Namespace::PLAIN).1,
        IN_POOL
    );
}

#[test]
fn a_namespaces_selector_picks_no_hardware_where_it_names_the_pool() {
    let pod = stray(json!({"nodeSelector": {"team": "data"}}));
    let selecting = Namespace { node_selector: Some("team=data".into()), ..Namespace::PLAIN };
    let naming = Namespace { pool: Some("batch".into()), ..selecting.clone() };
    assert_eq!(outcome(&[FALLBACK, ("pool", HOST)], &pod, &naming).1, IN_POOL);
    assert_eq!(outcome(&[FALLBACK, ("pool", HOST)], &pod, &selecting).1, AS_GUEST);
}

#[test]
fn a_guests_gang_has_the_home_that_it_would_have_in_the_pool() {
    let config = config(&[FALLBACK, ("pool", HOST)]);
    let home = |app: &str, spec| {
        let pod = with(stray(spec), json!({"metadata": {"labels": {"spark-app-selector": app}}}));
        with_decision(&config, &pod, &Namespace::PLAIN, |decision, _| decision.zone().unwrap().to_owned())
    };
    for app in ["one", "two", "three", "four", "five"] {
        assert_eq!(home(app, requesting("nvidia.com/gpu", "1")), home(app, json!({})));
    }
}

#[test]
fn a_config_map_for_unpooled_ends_guests() {
    let sources = [source("system", "s", FALLBACK.1), source("pool", "batch", HOST), source("pool", "unpooled", "{}")];
    let pod = stray(requesting("nvidia.com/gpu", "1"));
    assert_eq!(admit(&Store::from_iter(sources).compile(), &pod), pod);
}

#[test]
fn a_gate_or_an_ephemeral_volume_softens_zones() {
    let entries = [NO_SPREAD, ("pool", ABC)];
    let prefers = "prefer zone in (a,b,c) (weight 100)";
    let kueues = gated(&["kueue.x-k8s.io/admission", "kueue.x-k8s.io/topology"]);
    assert_eq!(gains(&entries, kueues.clone()), format!("{prefers}; [soft_for_gate]"));
    assert_eq!(gains(&entries, json!({"volumes": [{"ephemeral": {}}]})), format!("{prefers}; [soft_for_claim]"));
    assert_eq!(strays_gain(gated(&["any"])), format!("{prefers}; tolerate batch; [soft_for_gate]"));
    let firm = [("system", "{podsWithGates: required, spread: []}"), ("pool", ABC)];
    assert_eq!(gains(&firm, kueues.clone()), "require zone in (a,b,c)");

    let asks =
        json!({"metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": "rack"}}, "spec": kueues});
    assert_eq!(outcome(&entries, &job_pod(asks), &Namespace::PLAIN), ("kueue_topology", String::new()));
}

#[test]
fn a_follower_gets_tolerations_alone_and_fargates_pod_nothing() {
    let follows = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{}]}}});
    for spec in [follows.clone(), json!({"nodeName": "n"}), json!({"nodeSelector": {HOSTNAME: "n"}})] {
        assert_eq!(gains(&[("pool", HOST)], spec), "tolerate batch; [follower]");
    }
    let reason = |changes| outcome(&[("pool", HOST)], &job_pod(changes), &Namespace::PLAIN).0;
    assert_eq!(reason(json!({"metadata": {"annotations": {ENABLED: null}}, "spec": follows})), "pod_affinity");
    assert_eq!(reason(json!({"spec": {"schedulerName": "fargate-scheduler"}})), "fargate");
    assert_eq!(reason(json!({"metadata": {"labels": {"eks.amazonaws.com/fargate-profile": "p"}}})), "fargate");
}

#[test]
fn a_whitelist_that_lacks_a_toleration_leaves_the_pod_unchanged() {
    let under = |list: &'static str| {
        let namespace =
            Namespace::from_metadata(|_| None, |key| key.ends_with("/tolerationsWhitelist").then_some(list));
        outcome(&[NO_SPREAD, ("pool", HOST)], &job_pod(json!({})), &namespace)
    };
    assert_eq!(under(r#"[{"key": "other"}]"#), ("toleration_forbidden", "[toleration_forbidden]".into()));
    assert_eq!(under("not JSON").0, "toleration_forbidden");
    assert_eq!([under(r#"[{"key": "batch", "operator": "Exists"}]"#).1, under("[]").1], [IN_POOL; 2]);
}

#[test]
fn a_closed_pool_lends_its_tolerations_by_no_route() {
    let pool = |allowed| format!("{{aliases: [other], namespaces: ['{allowed}'], tolerations: [{{key: batch}}]}}");
    let named = Namespace { pool: Some("other".into()), ..Namespace::PLAIN };
    let routes = [
        (job_pod(json!({})), &Namespace::PLAIN),
        (job_pod(json!({"metadata": {"labels": {POOL: "other"}}})), &Namespace::PLAIN),
        (stray(json!({})), &named),
        (stray(requesting("nvidia.com/gpu", "1")), &Namespace::PLAIN),
        (stray(json!({"nodeName": "n"})), &Namespace::PLAIN),
    ];
    for (pod, namespace) in routes {
        assert!(
            outcome(&[FALLBACK, ("pool", &pool("ml-*"))], &pod, namespace).1.starts_with("[pool_forbidden]"),
            "{pod}"
        );
        assert!(outcome(&[FALLBACK, ("pool", &pool("te*"))], &pod, namespace).1.starts_with("tolerate batch"), "{pod}");
    }
}

#[test]
fn sets_no_label_that_the_authors_match_label_keys_name() {
    let naming = |key: &str| json!({"topologySpreadConstraints": [{"topologyKey": HOSTNAME, "whenUnsatisfiable": "ScheduleAnyway", "matchLabelKeys": [key]}]});
    let config = config(&[("system", "defaultPool: batch"), ("pool", ABC)]);
    let after = admit(&config, &job_pod(json!({"spec": naming("zonespread.dev/group")})));
    assert!(after["metadata"]["labels"]["zonespread.dev/group"].is_null());
    assert_eq!(after["spec"]["topologySpreadConstraints"][1]["labelSelector"]["matchLabels"], json!({POOL: "batch"}));
    assert_eq!(admit(&config, &stray(naming(POOL))), stray(naming(POOL)));
}

#[test]
fn a_guest_is_not_drawn_into_a_cordoned_zone_nor_held_out_of_its_own_by_its_hosts_cordon() {
    let (gpu, only_a) = (requesting("nvidia.com/gpu", "1"), ("pool", "nodeAffinity: {topology.kubernetes.io/zone: a}"));
    let under = |cordon, spec: &Value| {
        outcome(&[FALLBACK, only_a, ("cordon", cordon)], &stray(spec.clone()), &Namespace::PLAIN).1
    };
    let avoids = "prefer zone notin (a) (weight 100); [cordon_only_preferred]";
    assert_eq!([under("zone: a", &gpu), under("{zone: a, pools: [batch]}", &gpu)], [avoids; 2]);
    assert_eq!(under("{zone: a, force: true}", &gpu), "require zone notin (a)");

    let listing = with(gpu, requiring(&[&[rule(ZONE, "In", &["a", "b"])]]));
    assert_eq!(under("zone: a", &listing), "require zone notin (a); [authors_zones]");
    assert_eq!(
        under("{zone: a, pools: [batch]}", &listing),
        "prefer zone notin (a) (weight 100); [authors_zones]; [cordon_only_preferred]"
    );
}

#[test]
fn a_label_that_names_an_alias_is_still_the_authors() {
    let config = config(&[("pool", "aliases: [big]")]);
    let mut after = admit(&config, &job_pod(json!({"metadata": {"labels": {POOL: "big"}}})));
    crate::placement::record::undo(&mut after).unwrap();
    assert_eq!(after["metadata"]["labels"][POOL], "batch");
}
