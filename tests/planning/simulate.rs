//! `zonespread simulate`, on saved clusters.

use serde_json::{Value, json};

use crate::case::{Case, list, pods_per_zone};
use crate::support::objects::{FLAG, THREE_ZONES, ZONE, config_map, job, manifests, node, patched, pod, review, with};

const TYPE: &str = "node.kubernetes.io/instance-type";

/// Four nodes of 16 CPUs in a, of the type `big`, and one each in b and c, of the type `small`.
fn nodes() -> Vec<Value> {
    let typed = |name: &str| {
        let labels = json!({TYPE: if name.starts_with('a') { "big" } else { "small" }});
        with(node(name, &name[..1]), json!({"metadata": {"labels": labels}}))
    };
    ["a0", "a1", "a2", "a3", "b0", "c0"].map(typed).into()
}

fn named(name: String, node: Option<String>, pod: &Value) -> Value {
    with(pod.clone(), json!({"metadata": {"name": name, "namespace": "default"}, "spec": {"nodeName": node}}))
}

/// The nodes, with 24 copies of the pod running in a.
fn snapshot(pod: &Value) -> Vec<Value> {
    let pods = (0..24).map(|index| named(format!("p{index:02}"), Some(format!("a{}", index % 4)), pod));
    nodes().into_iter().chain(pods).collect()
}

fn simulate(pool: &str, objects: &[Value]) -> Case {
    Case::new("simulate").pool("batch", pool).objects("-f", objects)
}

/// The pod as the webhook patched it under an earlier config.
fn admitted(pool: &str, pod: &Value) -> Value {
    let reviewer = zonespread::Reviewer::new(&manifests(&[("pool", "batch", pool)])).unwrap();
    patched(pod, &reviewer.review(&review(pod), 0).unwrap())
}

fn sized(cpu: u32) -> Value {
    let containers = json!([{"name": "work", "resources": {"requests": {"cpu": cpu}}}]);
    with(pod("batch"), json!({"spec": {"containers": containers}}))
}

fn tainted(mut objects: Vec<Value>, prefix: &str) -> Vec<Value> {
    let is_target = |object: &&mut Value| object["metadata"]["name"].as_str().unwrap().starts_with(prefix);
    for node in objects.iter_mut().filter(is_target) {
        node["spec"] = json!({"taints": [{"key": "team", "value": "ci", "effect": "NoSchedule"}]});
    }
    objects
}

/// The exit code, and each group of pods without a node as `count verdict cause source: rule`.
fn findings(case: Case) -> (i32, Vec<String>) {
    let (code, forecast) = case.json();
    let line = |group: &Value| {
        let words = [&group["verdict"], &group["cause"], &group["blame"]["source"], &group["blame"]["rule"]];
        let [verdict, cause, source, rule] = words.map(|word| word.as_str().unwrap_or("-"));
        format!("{} {verdict} {cause} {source}: {rule}", list(&group["pods"]).len())
    };
    (code, list(&forecast["unplaced"]).iter().map(line).collect())
}

#[track_caller]
fn assert_finds(case: Case, code: i32, line: &str) {
    assert_eq!(findings(case), (code, vec![line.to_owned()]));
}

#[test]
fn shows_before_and_after_and_what_is_stranded() {
    let gang =
        with(sized(2), json!({"metadata": {"labels": {"spark-app-selector": "x", "zonespread.dev/pool": "spark"}}}));
    let claim = json!({"spec": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}});
    let mut objects = snapshot(&pod("batch"));
    objects.extend(["a0", "b0", "c0"].map(|node| named(format!("exec-{node}"), Some(node.into()), &gang)));
    objects.push(named("huge".into(), None, &with(sized(64), claim)));
    let case = simulate(&format!("nodeAffinity: {{{ZONE}: b}}"), &objects)
        .pool("spark", &format!("nodeAffinity: {{{ZONE}: [a]}}"));
    let (code, text) = case.text();
    assert_eq!(code, 1);
    insta::assert_snapshot!(text);
}

#[test]
fn passes_a_config_that_only_balances() {
    let (code, forecast) = simulate("spread: [{whenUnsatisfiable: DoNotSchedule}]", &snapshot(&pod("batch"))).json();
    assert_eq!(
        (code, pods_per_zone(&forecast, "before"), pods_per_zone(&forecast, "after")),
        (0, [24, 0, 0, 0], [8, 8, 8, 0])
    );
    assert_eq!(forecast["pools"][0]["zones"][1]["after"]["cpu"], "8");
}

#[test]
fn tells_no_match_from_full_and_names_the_rule() {
    let objects = snapshot(&pod("batch"));
    let typo = simulate(&format!("{THREE_ZONES}\ninstanceTypes: [bigg]"), &objects);
    assert_finds(typo, 1, &format!("24 stranded no_node_matches config: {TYPE} in (bigg)"));
    let narrow = simulate(&format!("nodeAffinity: {{{ZONE}: c}}"), &objects);
    assert_finds(narrow, 1, &format!("8 stranded nodes_full config: {ZONE} in (c)"));
    let hard =
        simulate("spread: [{whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Ignore}]", &tainted(objects, "c"));
    assert_finds(hard, 1, &format!("22 stranded hard_spread config: spread over {ZONE} (maxSkew 1, DoNotSchedule)"));
}

#[test]
fn names_a_resource_that_no_allowed_node_has() {
    let mut objects = nodes();
    objects[0]["status"]["allocatable"]["nvidia.com/gpu"] = "1".into();
    let containers = json!([{"resources": {"limits": {"nvidia.com/gpu": 1}}}]);
    let new = [job("train", 1, &with(pod("batch"), json!({"spec": {"containers": containers}})))];
    let (code, forecast) = simulate("instanceTypes: [small]", &objects).objects("--add", &new).json();
    let group = &forecast["unplaced"][0];
    assert_eq!((code, &group["cause"], &group["lacking"]), (1, &json!("nodes_too_small"), &json!("nvidia.com/gpu")));
}

#[test]
fn adds_every_role_of_an_operators_kind() {
    let spark = include_str!("../../manifests/examples/workloads/spark.yaml");
    let (code, forecast) = simulate(THREE_ZONES, &nodes()).file("--add", spark).json();
    assert_eq!((code, pods_per_zone(&forecast, "after").iter().sum::<u64>()), (0, 5));
    let (code, forecast) =
        simulate(THREE_ZONES, &nodes()).file("--add", &spark.replace("cores: 2", "cores: 17")).json();
    assert_eq!(pods_per_zone(&forecast, "after")[3], 4, "{code}: {forecast}");
}

#[test]
fn judges_a_patched_pod_on_what_its_author_wrote() {
    let (only_a, only_b) = (format!("nodeAffinity: {{{ZONE}: a}}"), format!("nodeAffinity: {{{ZONE}: b}}"));
    let after = |pod: &Value| pods_per_zone(&simulate(&only_b, &snapshot(pod)).json().1, "after");
    let ours = admitted(&only_a, &pod("batch"));
    assert_eq!(after(&ours), [0, 16, 0, 8]);
    let authors = with(pod("batch"), json!({"spec": {"affinity": ours["spec"]["affinity"]}}));
    assert_eq!(after(&admitted(&only_a, &authors)), [24, 0, 0, 0]);
}

#[test]
fn tells_apart_pods_that_share_a_spec() {
    let mut objects = snapshot(&pod("batch"));
    objects[7]["metadata"]["managedFields"] = json!([{"fieldsV1": {"f:spec": {"f:nodeName": {}}}}]);
    objects[9]["metadata"]["annotations"][FLAG] = "false".into();
    objects[11]["metadata"]["labels"]["zonespread.dev/pool"] = "other".into();
    let (_, forecast) = simulate("instanceTypes: [none]", &objects).json();
    assert_eq!((&forecast["pods"], &forecast["stranded"]), (&json!(23), &json!(21)));
    assert_eq!(forecast["leftOut"], json!([{"what": "cannot_move", "pods": 1}]));
}

#[test]
fn blames_a_toleration_that_the_config_drops() {
    let tolerant = "tolerations: [{key: team, operator: Exists}]";
    let in_a = with(pod("batch"), json!({"spec": {"nodeSelector": {ZONE: "a"}}}));
    let objects = tainted(snapshot(&admitted(tolerant, &in_a)), "a");
    assert_eq!(findings(simulate(tolerant, &objects)), (0, vec![]));
    assert_finds(simulate("", &objects), 1, "24 stranded no_node_matches dropped_toleration: team=ci:NoSchedule");
}

#[test]
fn does_not_count_a_pod_that_would_wait_anyway() {
    let mut objects = nodes();
    objects.push(named("lost".into(), None, &with(pod("batch"), json!({"spec": {"nodeSelector": {"disk": "tape"}}}))));
    assert_finds(simulate(THREE_ZONES, &objects), 0, "1 pending_anyway no_node_matches pod: disk in (tape)");
    let too_many = simulate(THREE_ZONES, &nodes()).objects("--add", &[job("work", 100, &pod("batch"))]);
    assert_finds(too_many, 0, "4 pending_anyway nodes_full -: -");
}

#[test]
fn does_not_count_a_pod_that_only_a_fresh_start_leaves_over() {
    let pods = [("p0", "b0", 8), ("p1", "b0", 8), ("p2", "c0", 16)];
    let pods = pods.map(|(name, node, cpu)| named(name.into(), Some(node.into()), &sized(cpu)));
    assert_finds(simulate("", &[&nodes()[4..], &pods].concat()), 0, "1 left_over nodes_full -: -");
}

#[test]
fn takes_a_zone_or_an_instance_type_away() {
    let objects = snapshot(&pod("batch"));
    let (code, forecast) = simulate(THREE_ZONES, &objects).args("--lose-zone a").json();
    assert_eq!((code, &forecast["lostNodes"], pods_per_zone(&forecast, "after")), (0, &json!(4), [0, 12, 12, 0]));
    assert_finds(simulate(THREE_ZONES, &objects).args("--lose-zone a,b"), 1, "8 stranded nodes_full -: -");
    assert_finds(simulate("", &objects).args("--lose-zone a,b,c"), 1, "24 stranded no_node_matches -: -");
    let pinned = simulate("instanceTypes: [big]", &objects).args("--lose-instance-type big");
    assert_finds(pinned, 1, &format!("24 stranded no_node_matches config: {TYPE} in (big)"));
    assert_eq!(
        findings(simulate("instanceTypes: [big, small]", &objects).args("--lose-instance-type big")),
        (0, vec![])
    );
}

#[test]
fn counts_the_room_of_other_pods_but_not_of_finished_ones() {
    let service = with(sized(10), json!({"metadata": {"annotations": null}}));
    let mut objects = snapshot(&pod("batch"));
    objects.push(named("web".into(), Some("b0".into()), &service));
    objects.push(named("done".into(), Some("b0".into()), &with(service, json!({"status": {"phase": "Succeeded"}}))));
    let (_, forecast) = simulate(&format!("nodeAffinity: {{{ZONE}: b}}"), &objects).json();
    assert_eq!(pods_per_zone(&forecast, "after"), [0, 6, 0, 18]);
}

#[test]
fn looks_ahead_to_the_end_of_a_rollout() {
    let unflagged = with(pod("batch"), json!({"metadata": {"labels": {"runner-pod": "r"}, "annotations": null}}));
    let mut objects = snapshot(&unflagged);
    let (code, text) = simulate("{mode: audit, instanceTypes: [none]}", &objects).text();
    assert!(code == 0 && text.contains("has not reached 24 pods: --everyone"), "{text}");
    assert_eq!(simulate("{mode: audit, instanceTypes: [none]}", &objects).args("--everyone").json().1["stranded"], 24);
    assert_eq!(simulate("{mode: off, instanceTypes: [none]}", &objects).args("--everyone").json().1["stranded"], 0);
    objects.push(json!({"kind": "Namespace", "metadata": {"name": "default", "annotations": {FLAG: "true"}}}));
    assert_eq!(simulate("instanceTypes: [none]", &objects).json().1["stranded"], 24);
}

#[test]
fn names_what_the_files_leave_out_of_the_clusters_config() {
    let mut objects = snapshot(&pod("batch"));
    let (_, text) = simulate(THREE_ZONES, &objects).text();
    assert!(text.contains("The cluster's own config is not known"), "{text}");
    assert_eq!(simulate(THREE_ZONES, &objects).json().1["omitted"], Value::Null);

    let cluster = [
        ("system", "system", "mode: audit"),
        ("cordon", "full", "zone: b"),
        ("cordon", "over", "{zone: c, until: 2020-01-01T00:00:00Z}"),
        ("pool", "batch", ""),
        ("pool", "ci", ""),
    ];
    objects.extend(cluster.map(|(kind, name, text)| config_map(kind, name, text)));
    let omitted = json!([
        {"what": "system", "configMap": "system"},
        {"what": "cordon", "configMap": "full", "zone": "b"},
        {"what": "pool", "configMap": "ci", "pool": "ci"},
    ]);
    assert_eq!(simulate(THREE_ZONES, &objects).json().1["omitted"], omitted);
    assert!(simulate(THREE_ZONES, &objects).text().1.contains("leaves out the cluster's cordon on b"));
    let whole = Case::new("simulate").file("--config", &manifests(&cluster)).objects("-f", &objects);
    assert_eq!(whole.json().1["omitted"], json!([]));
}

#[test]
fn names_a_pool_that_matches_no_pod() {
    let case = || simulate("mode: off", &snapshot(&pod("batch"))).pool("bacth", "instanceTypes: [none]");
    assert_eq!(case().json().1["unusedPools"], json!(["bacth"]));
    let (_, text) = case().text();
    assert!(text.contains("The pool bacth matches no pod") && text.contains("The config patches no pod."), "{text}");
}

#[test]
fn counts_the_pods_whose_rules_change() {
    let rotate = format!("{THREE_ZONES}\nstrategy: rotate");
    let objects = snapshot(&admitted(&rotate, &pod("batch")));
    let changed = |pool: &str| simulate(pool, &objects).json().1["changed"].clone();
    assert_eq!([changed(&rotate), changed(THREE_ZONES), changed("mode: off")], [0, 24, 24]);
}

/// Few domains, many, and one for each node are counted in three ways.
#[test]
fn spreads_over_any_number_of_domains() {
    let racked = |index: usize| {
        let labels =
            json!({"metadata": {"labels": {"rack": format!("r{}", index % 50), "row": format!("r{}", index % 5)}}});
        with(node(&format!("n{index}"), if index.is_multiple_of(50) { "b" } else { "a" }), labels)
    };
    let mut objects = Vec::from_iter((0..150).map(racked));
    let work = |count| [job("work", count, &pod("batch"))];
    let spread = |key: &str, action: &str| {
        format!("spread: [{{topologyKey: {key}, whenUnsatisfiable: {action}, nodeTaintsPolicy: Ignore}}]")
    };
    let after = |pool: String, objects: &[Value], count| {
        let case = simulate(&pool, objects).objects("--add", &work(count)).args("--percentage-of-nodes-to-score 100");
        pods_per_zone(&case.json().1, "after")
    };
    assert_eq!(after(spread("rack", "ScheduleAnyway"), &objects, 50), [49, 1, 0, 0]);
    assert_eq!(after(spread("kubernetes.io/hostname", "ScheduleAnyway"), &objects, 300), [294, 6, 0, 0]);
    objects.iter_mut().step_by(5).for_each(|node| node["spec"] = json!({"unschedulable": true}));
    for (key, open) in [("row", 4), ("rack", 40), ("kubernetes.io/hostname", 120)] {
        assert_eq!(after(spread(key, "DoNotSchedule"), &objects, 200), [open, 0, 0, 200 - open], "{key}");
    }
}

#[test]
fn decides_with_the_cluster_view_if_asked() {
    let after = |pool: &str, objects: &[Value], pod: &Value, flags: &str| {
        let (_, forecast) = simulate(pool, objects).objects("--add", &[job("work", 12, pod)]).args(flags).json();
        pods_per_zone(&forecast, "after")
    };
    // A service that carries the pool's label is load, and stays.
    let service = with(sized(6), json!({"metadata": {"annotations": null}}));
    let loaded = [nodes(), vec![named("web".into(), Some("a0".into()), &service)]].concat();
    let balance = format!("{THREE_ZONES}\nstrategy: balance");
    assert_eq!(after(&balance, &loaded, &pod("batch"), ""), [4, 4, 4, 0]);
    assert_eq!(after(&balance, &loaded, &pod("batch"), "--cluster-view"), [0, 6, 6, 0]);
    let required = format!("{balance}\nbalancing: required");
    assert_eq!(after(&required, &nodes(), &pod("batch"), "--cluster-view --lose-zone c"), [6, 6, 0, 0]);
    // Only one zone can hold the gang, and the pool lists none.
    let gang = with(sized(4), json!({"metadata": {"labels": {"spark-app-selector": "x"}}}));
    assert_eq!(after("colocation: required", &nodes(), &gang, "--cluster-view"), [12, 0, 0, 0]);
}

#[test]
fn gives_a_new_pod_its_namespaces_node_selector() {
    let annotations = json!({"scheduler.alpha.kubernetes.io/node-selector": format!("{TYPE}=small")});
    let namespace = json!({"kind": "Namespace", "metadata": {"name": "default", "annotations": annotations}});
    let work = job("work", 12, &pod("batch"));
    let saved = simulate(THREE_ZONES, &[nodes(), vec![namespace.clone()]].concat());
    let beside = simulate(THREE_ZONES, &nodes()).objects("--add", &[namespace]);
    for case in [saved, beside] {
        let (_, forecast) = case.objects("--add", std::slice::from_ref(&work)).json();
        assert_eq!(pods_per_zone(&forecast, "after"), [0, 6, 6, 0]);
    }
}

#[test]
fn takes_back_the_rules_of_a_copy() {
    let copy = job("copy", 4, &admitted(&format!("nodeAffinity: {{{ZONE}: a}}"), &pod("batch")));
    for flags in ["", "--cluster-view"] {
        let case = simulate(&format!("nodeAffinity: {{{ZONE}: b}}"), &nodes()).args(flags);
        assert_eq!(pods_per_zone(&case.objects("--add", std::slice::from_ref(&copy)).json().1, "after"), [0, 4, 0, 0]);
    }
}

#[test]
fn takes_a_pool_with_only_guests_as_tried() {
    let guest = with(pod("batch"), json!({"metadata": {"labels": null}, "spec": {"nodeSelector": {TYPE: "big"}}}));
    let (_, forecast) = Case::new("simulate").pool("default", THREE_ZONES).objects("-f", &snapshot(&guest)).json();
    assert_eq!((&forecast["pools"][0]["name"], &forecast["unusedPools"]), (&json!("unpooled"), &json!([])));
}

#[test]
fn places_a_saved_job_only_if_it_was_never_stored() {
    let stored = with(job("old", 7, &pod("batch")), json!({"metadata": {"uid": "u"}}));
    assert_eq!(simulate("", &nodes()).objects("-f", &[stored, job("new", 5, &pod("batch"))]).json().1["pods"], 5);
}

#[test]
fn takes_each_manifest_with_a_generate_name_for_a_run_of_its_own() {
    let talking = with(pod("batch"), json!({"spec": {"subdomain": "run"}}));
    let indexed = with(job("", 2, &talking), json!({"spec": {"completionMode": "Indexed"}}));
    let spec = json!({"driver": {"cores": 1}, "executor": {"cores": 1, "instances": 2}});
    let spark = json!({"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "spec": spec});
    for manifest in [indexed, spark] {
        let six = vec![with(manifest, json!({"metadata": {"name": null, "generateName": "run-"}})); 6];
        let (_, forecast) = simulate(THREE_ZONES, &nodes()).objects("--add", &six).json();
        assert_eq!(forecast["pools"][0]["gangs"]["after"]["total"], 6, "{forecast}");
    }
}

#[test]
fn names_a_config_file_that_adds_nothing() {
    let warnings = |text: &str| simulate("", &snapshot(&pod("batch"))).file("--config", text).warnings();
    for text in ["", "# nothing yet\n", "{kind: Secret}"] {
        assert!(warnings(text).contains("file-3 holds no ConfigMap labelled"), "{text:?}");
    }
    assert_eq!(warnings(&manifests(&[("system", "system", "")])), "");
}

#[test]
fn keeps_text_from_pods_inert() {
    let odd = with(pod("batch"), json!({"spec": {"nodeSelector": {"disk": "\u{1b}[2J"}}}));
    let (_, text) = simulate("", &[nodes(), vec![named("a\u{1b}[31m".into(), None, &odd)]].concat()).text();
    assert!(text.contains(r"disk in (\u{1b}[2J)") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn rejects_with_the_cause() {
    simulate("", &nodes()).args("--lose-instance-type smal").assert_rejected(r#""smal": did you mean "small"?"#);
    simulate("", &nodes()).args("--lose-zone us-east-1a").assert_rejected("no node has the zone");
    simulate("", &[job("work", 1, &pod("batch"))]).assert_rejected("there are no nodes");
    simulate("", &nodes()).file("-f", "").assert_rejected("file-3: the file is empty");
    simulate("", &[json!({"kind": "Nodes"})]).assert_rejected(r#"ignored 1 object of the kind "Nodes""#);
    simulate("stratgey: none", &nodes()).assert_rejected("the config is not valid");
    simulate("", &nodes())
        .objects("--add", &[job("work", 2_000_000_000, &pod("batch"))])
        .assert_rejected("at most 1000000");
    simulate("", &nodes()).objects("--add", &nodes()).assert_rejected("--add found no Job");
    let odd = with(pod("batch"), json!({"spec": {"overhead": {"cpu": "lots"}}}));
    simulate("", &snapshot(&odd)).assert_rejected(r#"Pod default/p00: spec.overhead.cpu: "lots" is not a quantity"#);
}
