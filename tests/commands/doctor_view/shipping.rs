//! The chart on clusters as people have them: mixed architectures, policies and GitOps. `doctor` names what is wrong.

use std::fs;

use serde_json::{Value, json};

use crate::support::objects::with;
use crate::support::work::name_of;
use crate::support::{CHART, Cluster, FENCE_NAMESPACE, Install, NAMESPACE, Process, run, wait_until};

const ARCH: &str = "kubernetes.io/arch";
const ZONES: [&str; 3] = ["a", "b", "c"];

fn with_pins(values: Value) -> Value {
    with(json!({"pins": {"enabled": true}, "webhook": {"failurePolicy": "Ignore"}}), values)
}

/// Stands in for the kubelet.
fn set_state(cluster: &Cluster, fence: &Value, state: &Value) {
    let status =
        json!({"name": "fence", "state": state, "ready": false, "restartCount": 0, "image": "z", "imageID": ""});
    let path = format!("/api/v1/namespaces/{FENCE_NAMESPACE}/pods/{}/status", name_of(fence));
    // The fence may just have been replaced.
    let _ = cluster.request("PATCH", &path, Some(&json!({"status": {"containerStatuses": [status]}})));
}

#[test]
fn names_the_nodes_that_cannot_run_the_image_and_a_selector_keeps_fences_off_them() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let add = |name, zone, labels| cluster.add_node(name, zone, json!({"metadata": {"labels": labels}}));
    add("a-intel", "a", json!({ARCH: "amd64"}));
    add("b-arm", "b", json!({ARCH: "arm64"}));
    // No fence can stand in these zones, and none is asked for.
    add("windows", "w", json!({ARCH: "amd64", "kubernetes.io/os": "windows"}));
    add("fargate", "f", json!({ARCH: "amd64", "eks.amazonaws.com/compute-type": "fargate"}));
    let _install = cluster.install(1, with_pins(json!({})));
    cluster.wait_for_fences(&["a", "b"]);
    cluster.wait_for_view_findings(&[]);
    cluster.command("doctor").says("it has not been seen to run on arm64, where replicas or fences may go: b-arm");

    let doctor_with = |on_arm: Value, words: &str| {
        wait_until(words, || {
            for fence in cluster.fences() {
                let is_on_arm = fence["spec"]["nodeName"] == "b-arm";
                set_state(&cluster, &fence, &if is_on_arm { on_arm.clone() } else { json!({"running": {}}) });
            }
            cluster.command("doctor -o json").out.contains(words)
        });
    };
    doctor_with(json!({"running": {}}), "it runs on arm64");
    let crashing = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    doctor_with(crashing.clone(), "the fence's container does not run on b-arm (CrashLoopBackOff)");
    doctor_with(crashing, "it does not run on arm64 (CrashLoopBackOff), so it is of no use on 1 of the nodes: b-arm");

    cluster.helm("upgrade", with_pins(json!({"nodeSelector": {ARCH: "amd64"}})));
    cluster.wait_for_fences(&["a"]);
    cluster.wait_for_view_findings(&["fences: fence-missing"]);
    cluster.command("doctor").says("there is no fence in b").says("the chart's nodeSelector");
    add("b-intel", "b", json!({ARCH: "amd64"}));
    assert_eq!(cluster.wait_for_fences(&["a", "b"])["b"]["spec"]["nodeName"], "b-intel");
    cluster.wait_for_view_findings(&[]);
}

/// Installs the chart into a fences' namespace that was made beforehand, and that has a policy.
fn meets_a_policy(add_policy: impl Fn(&Cluster), refusal: &str, container: Value) {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    cluster.create_namespace(FENCE_NAMESPACE, json!({}));
    let values = with_pins(json!({"pins": {"existingNamespace": true}}));
    cluster.helm("install", values.clone());
    add_policy(&cluster);
    cluster.wait_for_view_findings(&["fences: fence-refused", "fences: fence-missing"]);
    cluster.command("doctor").says(refusal).says("pins.container");

    // A fresh install, so that the DaemonSet too must pass the policy.
    let uninstall = || run(cluster.tool("helm").args(["uninstall", "zonespread", "--namespace", NAMESPACE]));
    uninstall();
    let _install = cluster.install(1, with(values, json!({"pins": {"container": container}})));
    let fence = &cluster.wait_for_fences(&ZONES)["a"]["spec"]["containers"][0];
    assert_eq!((&fence["args"], &fence["resources"]["limits"]["memory"]), (&json!(["fence"]), &json!("32Mi")));
    cluster.wait_for_view_findings(&[]);
    uninstall();
    assert_eq!(cluster.get(&format!("/api/v1/namespaces/{FENCE_NAMESPACE}"))["status"]["phase"], "Active");
}

#[test]
fn a_value_gets_the_fences_past_a_limit_range() {
    let add = |cluster: &Cluster| {
        let limits = json!([{"type": "Container", "min": {"cpu": "1m"}}]);
        let path = format!("/api/v1/namespaces/{FENCE_NAMESPACE}/limitranges");
        cluster.post(&path, &json!({"metadata": {"name": "least"}, "spec": {"limits": limits}}));
    };
    meets_a_policy(add, "minimum cpu usage per Container is 1m", json!({"resources": {"requests": {"cpu": "1m"}}}));
}

#[test]
fn a_value_gets_the_fences_past_a_policy_that_wants_probes() {
    let add = |cluster: &Cluster| {
        let rule = |group, resource| json!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]});
        let expression = "(has(object.spec.template) ? object.spec.template.spec : object.spec).containers.all(c, has(c.livenessProbe))";
        let policy = json!({
            "matchConstraints": {
                "resourceRules": [rule("", "pods"), rule("apps", "daemonsets")],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": FENCE_NAMESPACE}},
            },
            "validations": [{"expression": expression, "message": "a probe is required"}],
        });
        let (path, metadata) = ("/apis/admissionregistration.k8s.io/v1/validatingadmission", json!({"name": "probes"}));
        cluster.post(&format!("{path}policies"), &json!({"metadata": metadata, "spec": policy}));
        let binding = json!({"policyName": "probes", "validationActions": ["Deny"]});
        cluster.post(&format!("{path}policybindings"), &json!({"metadata": metadata, "spec": binding}));
    };
    let probe = json!({"livenessProbe": {"exec": {"command": ["/zonespread", "--version"]}}});
    meets_a_policy(add, "a probe is required", probe);
}

/// Applies the rendered chart through a kustomization that moves everything into one namespace.
fn kustomize_into(cluster: &Cluster, namespace: &str) {
    let mut helm = cluster.tool("helm");
    helm.args(["template", "zonespread", CHART, "--namespace", NAMESPACE]);
    let rendered = run(helm.arg("--set=service.port=14443,port=18443,adminPort=18080"));
    let folder = cluster.path("overlay");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("all.yaml"), rendered).unwrap();
    fs::write(folder.join("kustomization.yaml"), format!("namespace: {namespace}\nresources: [all.yaml]")).unwrap();
    run(cluster.tool("kubectl").args(["apply", "--kustomize"]).arg(folder));
}

#[test]
fn a_right_to_create_pods_beside_the_secret_is_an_error() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([1, 1, 1]);
    kustomize_into(&cluster, NAMESPACE);
    let _install = Install::start(&cluster, 1);
    cluster.set_endpoints(true);
    assert!(cluster.findings("").contains(&"rights: pods-beside-secret".into()));
    cluster.command("doctor").says("error rights the replicas may create pods").says("remove `namespace:`");
    assert!(cluster.list("/api/v1/pods").is_empty());
}

/// The kustomization moves the replicas, and leaves their arguments as they were.
#[test]
fn replicas_refuse_to_keep_fences_in_the_namespace_that_they_run_in() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    kustomize_into(&cluster, FENCE_NAMESPACE);
    cluster.command("doctor").says("are told to keep fences, in their own namespace zonespread-fences");

    // A pod learns its namespace from its ServiceAccount, and a process from its context.
    run(cluster.tool("kubectl").args(["config", "set-context", "--current", "--namespace", FENCE_NAMESPACE]));
    let deployment = cluster.get(&format!("/apis/apps/v1/namespaces/{FENCE_NAMESPACE}/deployments/zonespread"));
    let (args, ip) =
        (&deployment["spec"]["template"]["spec"]["containers"][0]["args"], cluster.new_address().to_string());
    let args = args.as_array().unwrap().iter().map(|arg| arg.as_str().unwrap().replace("[::]", &ip));
    let mut replica = Process::spawn(cluster.zonespread().args(args), &cluster.path("replica.log"));
    assert_eq!(replica.wait().code(), Some(2));
    assert!(replica.log().contains("--fence-namespace"), "{}", replica.log());
}
