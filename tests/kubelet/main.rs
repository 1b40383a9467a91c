//! The chart under a real kubelet and containerd, with its defaults: `make test-kubelet`.
//!
//! Here the replicas are real pods, with the chart's probes, security context and in-cluster credentials.

mod node;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};

use self::support::objects::{DECISION, is_patched, job, pod, with};
use self::support::{CHART, Cluster, Connection, FENCE_NAMESPACE, NAMESPACE, run, tools, wait_for, wait_until};

fn kubectl(cluster: &Cluster, line: &str) -> std::process::Command {
    let mut kubectl = cluster.tool("kubectl");
    kubectl.args(line.split_whitespace());
    kubectl
}

fn main() {
    // Before the network goes, since it may have to install them.
    let tools = tools().expect("there is no control plane");
    node::isolate();
    // With aggregator routing, the API server calls a Service's endpoints itself, in place of kube-proxy.
    let args = "--service-cluster-ip-range=10.96.0.0/24 --enable-aggregator-routing";
    let mut cluster = Cluster::api_server_at(tools, (node::ADDRESS, 443).into(), args).with_scheduler();
    cluster.spawn(
        "kube-controller-manager",
        "--kubeconfig=kubeconfig --root-ca-file=ca.crt --secure-port=0 --leader-elect=false",
    );
    let _node = node::start(&cluster);

    install(&cluster);
    places_a_gang_that_runs(&cluster);
    println!("{}", run(cluster.zonespread().arg("doctor")));
    misses_no_pod_through_a_restart(&cluster);
    reports_a_fence_that_crashes_and_runs_one_with_a_probe(&cluster);
    fences_run_end_by_themselves_and_go_on_uninstall(&cluster);

    // The containers' cgroups would outlast our namespaces.
    run(&mut kubectl(&cluster, "delete deployments,jobs --all --all-namespaces --cascade=foreground --timeout=180s"));
}

fn install(cluster: &Cluster) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster.post("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE, "labels": labels}}));
    let values = json!({"image": {"repository": "localhost/zonespread", "tag": "test"}});
    run(cluster.helm_command("install", CHART, values).args(["--wait", "--timeout=180s"]));
    cluster.wait_for_webhook();
    wait_for_metric(cluster, "zonespread_view_synced 1");
}

fn wait_for_metric(cluster: &Cluster, sample: &str) {
    for replica in cluster.list(&format!("/api/v1/namespaces/{NAMESPACE}/pods")) {
        let admin = (replica["status"]["podIP"].as_str().unwrap().parse::<std::net::IpAddr>().unwrap(), 18_080).into();
        wait_until(sample, || {
            let metrics = Connection::plain(admin).unwrap().call("GET", "/metrics", b"").unwrap().body;
            metrics.lines().any(|line| line.replace("{}", "").starts_with(sample))
        });
    }
}

/// The pool lists no zones, so only the view can have told of `a`.
fn places_a_gang_that_runs(cluster: &Cluster) {
    let tainted = json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}});
    cluster.post("/api/v1/nodes", &with(support::objects::node("other", "b"), tainted));
    wait_for_metric(cluster, r#"zonespread_view_objects{kind="node"} 2"#);
    let container = json!({"name": "work", "image": node::IDLE_IMAGE, "resources": {"requests": {"cpu": "10m"}}});
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 1});
    let member = with(pod("batch"), json!({"metadata": {"labels": {"spark-app-selector": "run"}}, "spec": spec}));
    cluster.create_job("default", &job("gang", 3, &member));
    let is_running = |pod: &Value| pod["status"]["phase"] == "Running";
    let pods = wait_for("the gang to run", || {
        Some(cluster.list("/api/v1/namespaces/default/pods"))
            .filter(|pods| pods.len() == 3 && pods.iter().all(is_running))
    });
    for pod in pods {
        assert!(
            pod["spec"]["affinity"].to_string().contains(r#"["a"]"#),
            "{}",
            pod["metadata"]["annotations"][DECISION]
        );
    }
    assert!(!cluster.list(&format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases")).is_empty());
    cluster.delete("/api/v1/nodes/other");
}

fn misses_no_pod_through_a_restart(cluster: &Cluster) {
    let names = || {
        Vec::from_iter(
            cluster
                .list(&format!("/api/v1/namespaces/{NAMESPACE}/pods"))
                .iter()
                .map(|pod| pod["metadata"]["name"].clone()),
        )
    };
    let (old, mut patched) = (names(), 0);
    run(&mut kubectl(cluster, "--namespace zonespread rollout restart deployment/zonespread"));
    wait_until("the old replicas to go", || {
        assert!(is_patched(&cluster.dry_run(&pod("probe")).unwrap()));
        patched += 1;
        names().iter().all(|name| !old.contains(name))
    });
    let replicas = cluster.list(&format!("/api/v1/namespaces/{NAMESPACE}/pods"));
    assert!(
        replicas.len() == 2 && replicas.iter().all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0)
    );
    println!("through a rolling restart, all {patched} pods were patched");
}

fn reports_a_fence_that_crashes_and_runs_one_with_a_probe(cluster: &Cluster) {
    let with_container = |container: Value| {
        let values =
            json!({"image": {"repository": "localhost/zonespread", "tag": "test"}, "pins": {"container": container}});
        run(&mut cluster.helm_command("upgrade", CHART, values));
    };
    // A fence takes a new template only when it is replaced.
    let replace_until = |what: &str, is_new: &dyn Fn(&Value) -> bool| {
        wait_until(what, || {
            let fence = cluster.wait_for_fences(&["a"]).remove("a").unwrap();
            let is_done = is_new(&fence["spec"]["containers"][0]);
            if !is_done {
                run(&mut kubectl(cluster, &format!("--namespace {FENCE_NAMESPACE} delete pods --all")));
            }
            is_done
        })
    };
    let doctor =
        || String::from_utf8(cluster.zonespread().args(["doctor", "-o", "json"]).output().unwrap().stdout).unwrap();
    with_container(json!({"args": ["no-such-command"]}));
    replace_until("a fence that crashes", &|container| container["args"][0] == "no-such-command");
    wait_until("doctor to report it", || doctor().contains("fence-crashes"));

    with_container(json!({"readinessProbe": {"exec": {"command": ["/program", "--version"]}, "timeoutSeconds": 5}}));
    replace_until("a fence with a probe", &|container| container["readinessProbe"].is_object());
    wait_until("it to be ready", || {
        cluster.fences().iter().any(|pod| pod["status"]["containerStatuses"][0]["ready"] == true)
    });
    assert!(!doctor().contains("fence-crashes"));
    println!("doctor reported a fence that crashed, and a fence passed its probe");
}

/// Their namespace enforces the restricted Pod Security Standard.
fn fences_run_end_by_themselves_and_go_on_uninstall(cluster: &Cluster) {
    let phase = || cluster.fences().first().map(|fence| fence["status"]["phase"].clone());
    let wait_for_a_running_fence = || wait_until("a fence to run", || phase().is_some_and(|phase| phase == "Running"));
    let namespace = format!("/api/v1/namespaces/{FENCE_NAMESPACE}");
    assert_eq!(cluster.get(&namespace)["metadata"]["labels"]["pod-security.kubernetes.io/enforce"], "restricted");
    wait_for_a_running_fence();

    run(&mut kubectl(cluster, "--namespace zonespread scale deployment/zonespread --replicas=0"));
    wait_until("the replicas to go", || cluster.list(&format!("/api/v1/namespaces/{NAMESPACE}/pods")).is_empty());
    // A pod's deadline may be shortened, which spares this test ten minutes.
    let fence = cluster.wait_for_fences(&["a"]).remove("a").unwrap();
    assert_eq!(fence["spec"]["activeDeadlineSeconds"], 600);
    let path = format!("{namespace}/pods/{}", fence["metadata"]["name"].as_str().unwrap());
    cluster.patch(&path, &json!({"spec": {"activeDeadlineSeconds": 20}}));
    wait_until("the kubelet to end the fence", || cluster.get(&path)["status"]["phase"] == "Failed");
    assert_eq!(cluster.get(&path)["status"]["reason"], "DeadlineExceeded");

    run(&mut kubectl(cluster, "--namespace zonespread scale deployment/zonespread --replicas=2"));
    wait_for_a_running_fence();
    run(cluster.tool("helm").args(["uninstall", "zonespread", "--namespace", NAMESPACE]));
    wait_until("the fences' namespace to go", || cluster.request("GET", &namespace, None).is_err());
    println!("the fence ran, ended at its deadline, came back, and went with the chart");
}
