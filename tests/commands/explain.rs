use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::report::autoscaled::{at_its_limit, node_pool};
use crate::running::{Ran, fixture, offline, piped};
use crate::support::objects::{self, FLAG, THREE_ZONES, job, pod, with};
use crate::support::{Cluster, NAMESPACE, Standalone, wait_for, wait_until};

/// With the time in each record set to zeros.
fn timeless(text: &str) -> String {
    let mut parts = text.split("at=");
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| text + "at=0000000000" + part.trim_start_matches(|c: char| c.is_ascii_digit()))
}

#[test]
fn explains_a_job() {
    assert_snapshot!(offline("explain -f job.yaml --config config.yaml").exits(0).text());
}

#[test]
fn explains_cron_jobs_lists_and_reviews() {
    let ran = offline("explain -f workloads.yaml --config config.yaml --config cordon.yaml").exits(0);
    assert_snapshot!(timeless(ran.text()));
}

#[test]
fn catches_the_usual_slips() {
    assert_snapshot!(offline("explain -f slips.yaml --config config.yaml").exits(1).text());
}

#[test]
fn names_the_config_map_behind_each_setting() {
    let system = "mode: audit\nstrategy: none\ndefaultPool: shared\nrolloutPercent: 100\n\
                  workloads: [{name: ours, owner: Job.batch}]";
    let config = objects::manifests(&[("system", "main", system), ("pool", "ci", "strategy: spread")]);
    assert_snapshot!(
        piped("explain -f workloads.yaml --config -", config).exits(0).text().split("\nPod ").next().unwrap()
    );
}

#[test]
fn takes_the_flag_from_a_namespace_beside_the_workload() {
    let namespace = |part: &str| json!({"kind": "Namespace", "metadata": {"name": "default", part: {FLAG: "true"}}});
    let work = job("j", 1, &with(pod("batch"), json!({"metadata": {"annotations": null}})));
    let explain = |part| piped("explain -f - --config config.yaml", format!("{work}\n{}", namespace(part)));
    explain("annotations").exits(0).says("enabled yes zonespread.dev/enabled on the namespace default");
    explain("labels").exits(1).says("is a label on the namespace default");
}

#[test]
fn says_which_kinds_it_cannot_expand() {
    let spark =
        json!({"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "metadata": {"name": "pi"}});
    let line = "explain --config config.yaml -f -";
    piped(line, spark.to_string()).exits(2).says("SparkApplication pi").says("zonespread explain pod/NAME");
    piped(&format!("{line} -f job.yaml"), spark.to_string()).exits(0).says("SparkApplication pi").says("patched");
}

#[test]
fn rejects_bad_input_with_the_cause() {
    let table = [
        ("", "found no Pod"),
        ("kind: Job\nmetadata: {name: j}", "line 1, column 1: Job j: it has no pod template"),
        ("kind: Job\nspec: 5\nmetadata: []", "no pod template"),
        ("kind: Job\nspec: {template: {metadata: {labels: [a]}, spec: {}}}", "must be maps"),
        ("kind: Pod\nmetadata: {}\nspec: {tolerations: 3}", "its pod is malformed: spec.tolerations: invalid type"),
        ("kind: Pod\nmetadata: {}\nspec: {}", "it has no name"),
        ("kind: cronjob", "did you mean CronJob?"),
        ("kind: AdmissionReview\nrequest: {operation: UPDATE}", "no review of a pod's creation"),
        ("metadata: {name: x}", "no `kind`"),
        ("kind: [", "not valid YAML"),
    ];
    for (input, cause) in table {
        piped("explain --config config.yaml -f -", input).exits(2).says(cause);
    }
    offline("explain -f job.yaml --config config.yaml -n other")
        .exits(2)
        .says("in the namespace etl, but -n says other");
    offline("explain -f job.yaml --config broken.yaml").exits(2).says("broken.yaml, line 17");
    piped("explain -f job.yaml --config -", "").exits(0).says("so the defaults apply");
    offline("explain -f job.yaml").exits(2).says("pass --config");
}

#[test]
fn yaml_and_patch_agree_with_the_server() {
    let server = Standalone::start(&format!("{}---\n{}", fixture("config.yaml"), fixture("cordon.yaml")));
    let awkward =
        json!({"a": "1.10", "b": "on", "c": "007", "d": "1e3", "e": "", "f": "null", "g": "two\nlines: \u{1b}"});
    let own_term = json!({"matchExpressions": [{"key": "disk", "operator": "Exists"}]});
    let own_terms = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [own_term, {}]}});
    let pods = [
        with(pod("batch"), json!({"metadata": {"annotations": awkward}})),
        with(pod("batch"), json!({"spec": {"affinity": {"nodeAffinity": own_terms}}})),
        with(pod("batch"), json!({"metadata": {"namespace": "etl", "labels": null}})),
        with(pod("batch"), json!({"spec": {"nodeName": "n"}})),
        with(pod("spark"), json!({"metadata": {"labels": {"spark-app-selector": "app"}}})),
        pod("ci"),
    ];
    for pod in pods {
        let explain = |format| {
            piped(&format!("explain -f - --config config.yaml --config cordon.yaml -o {format}"), pod.to_string())
        };
        let timeless = |pod: &Value| serde_json::from_str::<Value>(&timeless(&pod.to_string())).unwrap();
        let admitted = timeless(&server.admit(&pod));
        let shown = serde_saphyr::from_str::<Value>(&explain("yaml").exits(0).out).unwrap();
        assert_eq!(timeless(&shown), admitted);
        let mut patched = pod.clone();
        json_patch::patch(&mut patched, &serde_json::from_value::<json_patch::Patch>(explain("patch").json()).unwrap())
            .unwrap();
        assert_eq!(timeless(&patched), admitted);
    }
}

#[test]
fn makes_the_pod_that_the_controller_makes() {
    let Some(cluster) = Cluster::api_server(&[]).map(Cluster::with_controllers) else { return };
    let by_run = format!("{THREE_ZONES}\nspread: [{{groupBy: run}}]");
    let pools = json!({"by-run": by_run, "home": format!("{THREE_ZONES}\nstrategy: colocate")});
    let install = cluster.install(1, json!({"pools": pools}));
    cluster.create_namespace("team", json!({FLAG: "true"}));
    let unflagged = |pool| with(pod(pool), json!({"metadata": {"annotations": null}}));
    cluster.create_job("team", &job("plain", 1, &unflagged("by-run")));
    cluster.create_job(
        "team",
        &with(job("indexed", 1, &unflagged("home")), json!({"spec": {"completionMode": "Indexed"}})),
    );

    let made =
        wait_for("the pods", || Some(cluster.list("/api/v1/namespaces/team/pods")).filter(|pods| pods.len() == 2));
    for (name, real) in ["indexed", "plain"].into_iter().zip(&made) {
        let yaml = cluster.command(&format!("explain job/{name} -n team -o yaml")).exits(0).out;
        let ours: Value = serde_saphyr::from_str(&yaml).unwrap();
        assert!(objects::is_patched(real));
        let metadata = ["generateName", "labels", "annotations", "ownerReferences"].map(|field| ("metadata", field));
        for (part, field) in metadata.into_iter().chain([("spec", "affinity"), ("spec", "topologySpreadConstraints")]) {
            assert_eq!(ours[part][field], real[part][field], "{field} of {name}");
        }
    }

    // kubectl reads YAML 1.1, so it is the judge of what needs quotes.
    let awkward =
        json!({"a": "1.10", "b": "on", "c": "007", "d": "1e3", "e": "y", "f": "1_0", "g": "0x1F", "h": "2027-01-01"});
    let given = with(pod("home"), json!({"metadata": {"labels": awkward}}));
    let yaml = Ran::of(cluster.zonespread(), "explain -f - -o yaml", given.to_string().as_bytes()).exits(0).out;
    let sent =
        Ran::of(cluster.tool("kubectl"), "create --dry-run=server --validate=false -o json -f -", yaml.as_bytes());
    assert_eq!(sent.exits(0).json()["metadata"]["labels"], cluster.dry_run(&given).unwrap()["metadata"]["labels"]);

    let stored = format!("explain pod {} -n team", made[1]["metadata"]["name"].as_str().unwrap());
    cluster.command(&stored).exits(0).says("was patched as job").says("rules are up to date");
    install.configure("cordon", "cordon-b", "zone: b");
    cluster.command(&stored).exits(0).says("out of date: b has been cordoned since");

    assert_eq!(cluster.command("explain jobs -A -o json").exits(0).json()["items"].as_array().unwrap().len(), 2);
    cluster.command("explain job/plain").exits(2).says("the namespace default has no job \"plain\"");
    cluster.command("explain workflow/x").exits(2).says("Pass one of its pods");
    let excluded = Ran::of(cluster.zonespread(), "explain -n zonespread -f -", pod("home").to_string().as_bytes());
    excluded.exits(1).says("does not send pods in zonespread");
}

#[test]
fn shows_the_zones_as_the_installs_view_has_them_and_writes_no_lease() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let pool = format!("{THREE_ZONES}\nstrategy: balance");
    let _install = cluster.install(1, json!({"clusterView": {"enabled": true}, "pools": {"batch": pool}}));
    cluster.add_nodes([100, 4, 0]);
    (0..3).for_each(|_| drop(cluster.create_pod("default", &with(pod("batch"), json!({"spec": {"nodeName": "a-0"}})))));
    let explain = |flags: &str, pod: &Value| {
        Ran::of(cluster.zonespread(), &format!("explain -f - {flags}"), pod.to_string().as_bytes()).exits(0)
    };

    let work = job("nightly", 30, &pod("batch"));
    assert_snapshot!(explain("", &work).text().split("\n\n  metadata:").next().unwrap());
    assert!(!explain("--cluster-view=false", &work).says("balance needs the cluster view").out.contains("room"));

    let gang = with(pod("batch"), json!({"metadata": {"labels": {"spark-app-selector": "app"}}}));
    explain("", &gang).says("least loaded with room");
    let homes = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases?labelSelector=zonespread.dev/lease=home";
    assert_eq!(cluster.list(homes), [] as [Value; 0]);
    cluster.wait_for_effect(&gang, |pod| pod["metadata"]["annotations"].to_string().contains("zone=b"));
    cluster.create_pod("default", &gang);
    explain("", &gang).says("the run's Lease names it");
}

#[test]
fn reads_a_pod_that_the_first_release_patched() {
    let cases: Value = serde_json::from_str(include_str!("../../src/placement/tests/released.json")).unwrap();
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.create_namespace("team", json!({}));
    cluster.create_pod("team", &cases[2]["patched"]);
    cluster.helm("install", json!({"pools": {"batch": THREE_ZONES}}));
    cluster.command("explain pod p -n team").exits(0).says("was patched as spark").says("out of date");
    let copy = Ran::of(cluster.zonespread(), "explain -f -", cases[2]["patched"].to_string().as_bytes());
    copy.exits(0).says("is taken back").says("- preferredDuringSchedulingIgnoredDuringExecution:");
}

#[test]
fn shows_the_pin_and_why_a_zone_cannot_grow() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let subjects = json!([{"kind": "ServiceAccount", "name": "reader", "namespace": NAMESPACE}]);
    let pools = json!({"batch": "strategy: balance\npatience: 2m"});
    cluster.helm("install", json!({"pins": {"enabled": true}, "pools": pools, "userRoles": {"readers": subjects}}));
    let work = pod("batch").to_string();
    let explain = |flags: &str| Ran::of(cluster.zonespread(), &format!("explain -f - {flags}"), work.as_bytes());
    let ran = explain("").exits(0).says("none of the pod's zones has a node for it, or is known to grow");
    assert!(!ran.out.contains("needs the cluster view"));

    // A reader whose role is from before NodePools and Events were read.
    cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts"), &json!({"metadata": {"name": "reader"}}));
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/zonespread-reader";
    let mut rules = cluster.get(role)["rules"].as_array().unwrap().clone();
    rules.retain(|rule| !["nodepools", "events"].iter().any(|plural| rule.to_string().contains(plural)));
    cluster.patch(role, &json!({"rules": rules}));
    let kubeconfig = cluster.kubeconfig_of("reader", cluster.api_address);
    let unseen = || {
        let line = format!("explain -f - -o json --kubeconfig {}", kubeconfig.display());
        piped(&line, &work).exits(0).json()["unseen"].to_string()
    };
    assert!(unseen().contains("events") && !unseen().contains("\"autoscaler"));
    let crd = serde_json::from_str(&fixture("nodepool-crd.json")).unwrap();
    cluster.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
    let (path, general) = ("/apis/karpenter.sh/v1/nodepools", node_pool(&["a", "b"]));
    wait_until("the CRD", || cluster.request("POST", path, Some(&general)).is_ok());
    wait_until("discovery", || unseen().contains("\"autoscaler"));

    (explain("").exits(0))
        .says("pinned: fences keep it out")
        .says("within 2m (patience)")
        .says("a, b can grow, by the NodePool general")
        .says("+ zonespread.dev/pin:");
    assert!(!explain("--pins=false").says("only preferred").out.contains("zonespread.dev/pin"));
    explain("--pins --cluster-view=false").exits(2).says("--pins needs the cluster view");
    cluster.patch(&format!("{path}/general"), &at_its_limit(general));
    explain("").exits(0).says("a, b cannot grow: the NodePool general is at its limit of 16 cpu");
}

#[test]
fn accepts_every_key_that_zonespread_reads_or_writes() {
    let labels = json!({"zonespread.dev/pin": "a", "zonespread.dev/slot": "1", "zonespread.dev/cohort": "1"});
    let metadata = json!({"labels": labels, "annotations": {"zonespread.dev/gang-requests": "cpu=8"}});
    piped("explain -f - --config config.yaml", with(pod("batch"), json!({"metadata": metadata})).to_string()).exits(0);
}

#[test]
fn shows_a_pause_for_the_pods_that_it_covers() {
    let config = |text| objects::manifests(&[("pause", "stop", text)]);
    let explain = |text| piped("explain -f job.yaml --config config.yaml --config -", config(text)).exits(0);
    explain("podsIn: [etl]").says("paused for all pods in the namespace etl").says("strategy none, not spread");
    explain("allChanges: true").says("It changes no new pod");
    assert!(!explain("podsIn: [web]").out.contains("paused"));
}

#[test]
fn starts_with_the_state_of_a_pod_that_exists() {
    let stored = with(pod("batch"), json!({"metadata": {"name": "p", "creationTimestamp": "2025-01-01T00:00:00Z"}}));
    let table = [
        (json!({}), "cause not zonespread"),
        (json!({"spec": {"schedulingGates": [{"name": "queue"}]}}), "behind a scheduling gate"),
        (json!({"spec": {"nodeName": "n"}, "status": {"phase": "Running"}}), "default/p: Running on the node n"),
        (json!({"status": {"phase": "Failed"}}), "default/p: Failed given nothing"),
    ];
    for (changes, words) in table {
        let ran = piped("explain -f - --config config.yaml", with(stored.clone(), changes).to_string()).exits(0);
        ran.says(words).says("zonespread did not change this pod").says("A new pod like it: patched");
    }
}

#[test]
fn says_why_a_gangs_pod_gets_no_zone() {
    let member = with(pod("open"), json!({"metadata": {"labels": {"spark-app-selector": "app"}}}));
    let explain =
        |changes| piped("explain -f - --config config.yaml", with(member.clone(), changes).to_string()).exits(0);
    let table = [
        (json!({}), "no zones are known for it. List the pool's zones"),
        (
            json!({"metadata": {"annotations": {"zonespread.dev/strategy": "none"}}}),
            "its strategy is none, not colocate",
        ),
        (json!({"metadata": {"annotations": {FLAG: "false"}}}), "the flag says no"),
        (json!({"spec": {"nodeSelector": {objects::ZONE: "a"}}}), "the pod has only one"),
    ];
    for (changes, why) in table {
        explain(changes).says(&format!("gets no zone, so nothing keeps it with the others: {why}"));
    }
    assert!(!explain(json!({"metadata": {"labels": {objects::POOL: "spark"}}})).out.contains("gets no zone"));
}
