//! `explain` on operators' kinds, and the workload rules that the manual offers.

use serde_json::{Value, json};

use crate::running::{fixture, offline, piped};
use crate::support::objects::{FLAG, THREE_ZONES, ZONE, pod, with};
use crate::support::{Cluster, wait_until};

const EXAMPLES: &str = "../../../manifests/examples";
const EXPLAIN: &str = "explain --config ../../../manifests/examples/config -f -";

fn example(name: &str) -> Value {
    serde_saphyr::from_str(&fixture(&format!("{EXAMPLES}/workloads/{name}.yaml"))).unwrap()
}

/// The example as another kind, with its spec under `path`.
fn wrapped(name: &str, kind: &str, path: &str) -> Value {
    let mut object = with(example(name), json!({"kind": kind}));
    object["spec"] = json!({path: object["spec"].take()});
    object
}

fn items(line: &str, input: &Value, code: i32) -> Vec<Value> {
    piped(&format!("{line} -o json"), input.to_string()).exits(code).json()["items"].as_array().unwrap().clone()
}

fn summary(item: &Value) -> String {
    let decision = &item["decision"];
    format!("{} {} {} {}", item["role"], item["pods"], decision["workload"], decision["strategy"]).replace('"', "")
}

#[test]
fn makes_one_pod_for_each_role_and_gives_a_gang_one_home() {
    let kubeflow = |kind, field: &str| {
        let specs = example("pytorch")["spec"]["pytorchReplicaSpecs"].take();
        with(example("pytorch"), json!({"kind": kind, "spec": {"pytorchReplicaSpecs": null, field: specs}}))
    };
    let flags = ["driver", "executor"].map(|role| (format!("spark.kubernetes.{role}.annotation.{FLAG}"), "true"));
    let apache = json!({
        "apiVersion": "spark.apache.org/v1", "kind": "SparkApplication", "metadata": {"name": "pi"},
        "spec": {"sparkConf": Value::from_iter(flags)},
    });
    let scheduled = wrapped("spark", "ScheduledSparkApplication", "template");
    let (spark, argo) =
        (["driver 1 spark colocate", "executor 4 spark colocate"], ["extract 1 argo spread", "load 1 argo spread"]);
    let (ray, training) =
        (["head 1 ray colocate", "small 3 ray colocate"], ["master 1 kubeflow colocate", "worker 3 kubeflow colocate"]);
    let table: [(Value, &[&str]); 13] = [
        (example("spark"), &spark),
        (scheduled, &spark),
        (apache, &["driver 1 spark colocate", "executor 2 spark colocate"]),
        (example("argo"), &argo),
        (wrapped("argo", "CronWorkflow", "workflowSpec"), &argo),
        (example("ray"), &ray),
        (wrapped("ray", "RayJob", "rayClusterSpec"), &ray),
        (wrapped("ray", "RayService", "rayClusterConfig"), &["head 1 ray-serve spread", "small 3 ray-serve spread"]),
        (example("pytorch"), &training),
        (kubeflow("TFJob", "tfReplicaSpecs"), &training),
        (kubeflow("MPIJob", "mpiReplicaSpecs"), &training),
        (example("jobset"), &["workers 6 jobset colocate"]),
        (example("volcano"), &["frames 5 volcano colocate"]),
    ];
    for (object, expected) in table {
        let items = items(EXPLAIN, &object, 0);
        assert_eq!(Vec::from_iter(items.iter().map(summary)), expected, "{}", object["kind"]);
        assert!(items.iter().all(|item| item["pod"]["spec"]["affinity"] == items[0]["pod"]["spec"]["affinity"]));
    }
}

#[test]
fn catches_a_gang_that_is_partly_flagged_and_a_flag_in_the_wrong_place() {
    let partly = with(example("spark"), json!({"spec": {"executor": {"annotations": null}}}));
    piped(EXPLAIN, partly.to_string())
        .exits(1)
        .says("SparkApplication default/pi, executor (4 pods): unchanged")
        .says("the role driver is flagged and the role executor is not");
    let on_top = with(partly, json!({"metadata": {"annotations": {FLAG: "true"}}}));
    piped(EXPLAIN, on_top.to_string()).exits(1).says("move it to spec.executor.annotations");

    let mut on_job = example("jobset");
    let job = &mut on_job["spec"]["replicatedJobs"][0]["template"];
    job["metadata"] = job["spec"]["template"]["metadata"].take();
    piped(EXPLAIN, on_job.to_string())
        .exits(1)
        .says("spec.replicatedJobs[0].template.spec.template.metadata.annotations");

    // Argo's steps are independent, so it is no slip to flag only some.
    let mut steps = example("argo");
    steps["spec"]["templates"][1]["metadata"] = steps["spec"]["podMetadata"].take();
    piped(EXPLAIN, steps.to_string()).exits(0).says("extract (1 pod): patched").says("load (1 pod): unchanged");
}

#[test]
fn says_what_it_does_not_take_into_account() {
    let patched = with(example("argo"), json!({"spec": {"podSpecPatch": "nodeSelector: {a: b}"}}));
    piped(EXPLAIN, patched.to_string()).exits(0).says("not taken into account: spec.podSpecPatch");
    assert!(piped(&format!("{EXPLAIN} -o yaml"), patched.to_string()).exits(0).err.contains("spec.podSpecPatch"));
    piped(EXPLAIN, example("spark").to_string()).exits(0).says("follow from its name, which is made up here");
    let elsewhere = with(example("argo"), json!({"spec": {"templates": null, "workflowTemplateRef": {"name": "t"}}}));
    piped(EXPLAIN, elsewhere.to_string()).exits(2).says("cannot tell which pods Workflow etl- would make");
}

#[test]
fn the_example_rules_match_their_frameworks_pods() {
    offline(&format!("check --strict {EXAMPLES}/rules.yaml")).exits(0);
    let line = format!("explain --config {EXAMPLES}/rules.yaml --config {EXAMPLES}/config/pools.yaml -f -");
    let explain = |owner: &str, labels: Value| {
        let owners = json!([{"apiVersion": "apps/v1", "kind": owner, "name": owner, "uid": owner, "controller": true}]);
        items(&line, &with(pod("batch"), json!({"metadata": {"labels": labels, "ownerReferences": owners}})), 0)
            .remove(0)
    };
    let home = |item: &Value| item["pod"]["spec"]["affinity"].to_string();

    let flink =
        |owner, app: usize| explain(owner, json!({"type": "flink-native-kubernetes", "app": format!("a{app}")}));
    let member = |owner, group: usize| {
        let prefix = "leaderworkerset.sigs.k8s.io";
        explain(owner, json!({format!("{prefix}/name"): "llm", format!("{prefix}/group-index"): group.to_string()}))
    };
    for (name, make) in [("flink", &flink as &dyn Fn(_, _) -> _), ("leader-worker-set", &member)] {
        let runs = [0, 1, 2, 3, 4].map(|run| [make("ReplicaSet", run), make("StatefulSet", run)]);
        assert!(runs.iter().all(|[a, b]| a["decision"]["workload"] == name && home(a) == home(b)), "{name}");
        assert!(runs.iter().any(|[pod, _]| home(pod) != home(&runs[0][0])), "{name}");
    }
    let synced =
        explain("Service", json!({"vcluster.loft.sh/managed-by": "dev", "batch.kubernetes.io/controller-uid": "u"}));
    assert_eq!(
        (&synced["decision"]["workload"], &synced["decision"]["strategy"]),
        (&json!("vcluster-job"), &json!("spread"))
    );
}

#[test]
fn the_paasta_example_leaves_a_pod_in_its_habitat_unspread() {
    let spread = |selector: Value| {
        let pod = with(example("tron"), json!({"spec": {"nodeSelector": selector}}));
        items(EXPLAIN, &pod, 0).remove(0)["pod"]["spec"]["affinity"].to_string().contains(ZONE)
    };
    assert!(spread(json!({})));
    assert!(!spread(json!({"yelp.com/habitat": "uswest2cprod"})) && !spread(json!({"yelp.com/eni_config": "c"})));
}

#[test]
fn fetches_an_operators_object_by_name() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.helm("install", json!({"pools": {"batch": THREE_ZONES}}));
    let names =
        json!({"kind": "RayCluster", "listKind": "RayClusterList", "plural": "rayclusters", "singular": "raycluster"});
    let crd = json!({"metadata": {"name": "rayclusters.ray.io"}, "spec": {"group": "ray.io", "scope": "Namespaced", "names": names}});
    cluster.post(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &with(serde_json::from_str(&fixture("nodepool-crd.json")).unwrap(), crd),
    );
    let path = "/apis/ray.io/v1/namespaces/default/rayclusters";
    wait_until("the CRD", || cluster.request("POST", path, Some(&example("ray"))).is_ok());
    wait_until("discovery", || cluster.command("explain raycluster/tune").code == 0);
    cluster.command("explain rayclusters.ray.io -A").exits(0).says("RayCluster default/tune, small (3 pods): patched");
    cluster.command("explain rayjob/tune").exits(2).says("Pass one of its pods");
}
