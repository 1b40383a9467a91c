//! Each command under each of the chart's two roles, and under a team's.

use serde_json::json;

use crate::running::Ran;
use crate::support::objects::{THREE_ZONES, pod, with};
use crate::support::{Cluster, NAMESPACE, wait_until, write_kubeconfig, zonespread};

#[test]
fn a_reader_sees_what_an_administrator_does_and_only_an_operator_may_cordon() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let subject = |name| json!([{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}]);
    let roles = json!({"enabled": true, "readers": subject("reader"), "operators": subject("operator")});
    let values = json!({"pins": {"enabled": true}, "pools": {"batch": THREE_ZONES}, "userRoles": roles});
    let _install = cluster.install(1, values);
    cluster.set_endpoints(true);
    cluster.add_nodes([1, 1, 1]);
    cluster.wait_for_fences(&["a", "b", "c"]);
    cluster.create_pod("default", &pod("batch"));

    let [reader, operator] = ["reader", "operator"].map(|name| {
        cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts"), &json!({"metadata": {"name": name}}));
        let kubeconfig = cluster.kubeconfig_of(name, cluster.api_address);
        move |line: &str| {
            let mut command = zonespread();
            command.env("KUBECONFIG", &kubeconfig);
            Ran::of(command, line, b"")
        }
    });
    wait_until("the bindings", || reader("cordon").code == 0 && operator("cordon").code == 0);
    for role in [&reader, &operator] {
        for line in ["explain -f job.yaml", "report -A", "simulate", "cordon"] {
            let (theirs, administrators) = (role(line), cluster.command(line));
            assert!(theirs.code < 2 && !theirs.out.contains("forbidden"), "{line}: {theirs:?}");
            assert_eq!((theirs.code, theirs.err), (administrators.code, administrators.err), "{line}");
        }
    }
    // Neither may read the certificate's key, create a pod or ask for the replicas' rights.
    let open = "0 errors, 0 warnings Not checked, or only in part: certificate, caBundle, dry run, cluster view, pins";
    assert!(!operator("doctor").exits(0).says(open).out.contains("pins, fences"));
    reader("doctor").exits(0).says(&format!("{open}, fences"));

    reader("cordon a --for 1h").exits(2).says("forbidden");
    operator("cordon a --for 1h").exits(0);
    operator("cordon a --for 2h").exits(0);
    reader("uncordon a").exits(2).says("forbidden");
    operator("uncordon a").exits(0);
}

#[test]
fn a_team_learns_why_its_pod_waits_with_rights_only_in_its_namespace() {
    let Some(cluster) = Cluster::start() else { return };
    let pool = format!("{THREE_ZONES}\nautoscaled: true");
    let _install = cluster.install(1, json!({"pins": {"enabled": true}, "pools": {"batch": pool}}));
    cluster.add_nodes([1, 1, 1]);
    cluster.create_namespace("team", json!({}));
    let (rbac, name) = ("/apis/rbac.authorization.k8s.io/v1/namespaces/team", json!({"name": "dev"}));
    cluster.post("/api/v1/namespaces/team/serviceaccounts", &json!({"metadata": name}));
    let rules = json!([{"apiGroups": ["", "batch"], "resources": ["pods", "jobs"], "verbs": ["get", "list"]}]);
    cluster.post(&format!("{rbac}/roles"), &json!({"metadata": name, "rules": rules}));
    let (role, subject) =
        (json!({"kind": "Role", "name": "dev"}), json!({"kind": "ServiceAccount", "name": "dev", "namespace": "team"}));
    cluster.post(&format!("{rbac}/rolebindings"), &json!({"metadata": name, "roleRef": role, "subjects": [subject]}));
    let grant = cluster.post("/api/v1/namespaces/team/serviceaccounts/dev/token", &json!({"spec": {}}));
    let kubeconfig = cluster.path("team.kubeconfig");
    write_kubeconfig(&kubeconfig, cluster.api_address, grant["status"]["token"].as_str().unwrap());
    let team = |line: &str| {
        let mut command = zonespread();
        command.env("KUBECONFIG", &kubeconfig);
        Ran::of(command, line, b"")
    };

    // The second pod of the gang finds its zone full, and no autoscaler runs here.
    let containers = json!([{"name": "work", "image": "work", "resources": {"requests": {"cpu": "12"}}}]);
    let labels = json!({"spark-app-selector": "spark-4f1c", "spark-app-name": "daily-sales"});
    let member = with(pod("batch"), json!({"metadata": {"labels": labels}, "spec": {"containers": containers}}));
    cluster.wait_for_effect(&member, |pod| pod["metadata"]["labels"]["zonespread.dev/pin"].is_string());
    cluster.wait_for_fences(&["a", "b", "c"]);
    let create = |name| cluster.create_pod("team", &with(member.clone(), json!({"metadata": {"name": name}})));
    let stored = |name| cluster.get(&format!("/api/v1/namespaces/team/pods/{name}")).to_string();
    let zone = create("driver")["metadata"]["labels"]["zonespread.dev/pin"].as_str().unwrap().to_owned();
    wait_until("the driver's node", || stored("driver").contains("\"nodeName\""));
    create("executor");
    wait_until("the scheduler", || stored("executor").contains("anti-affinity"));
    team("explain pod/driver -n team").exits(0).says("on the node");

    for flags in ["", "--webhook-namespace zonespread"] {
        (team(&format!("explain pod/executor -n team {flags}")).exits(0))
            .says("Pod team/executor: Pending with no node for")
            .says(&format!("given the zone {zone}, pinned"))
            .says("The pin is lifted after the pool's patience")
            .says(&format!("is how the scheduler sees the pin to {zone}"))
            .says("A new pod like it: not known without zonespread's config")
            .says("You may not read: - zonespread's config")
            .says("- the nodes");
        let report = team(&format!("report -n team -o json {flags}")).exits(1).json();
        assert_eq!([&report["pending"][0]["cause"], &report["pending"][0]["advice"]], ["pin", "wait"]);
        assert_eq!(report["unseen"], json!(["config", "nodes", "other_pods", "namespaces", "install", "leases"]));
    }
    team("report -n team").exits(1).says("team/daily-sales").says("Pins that wait").says("You may not read");
    team("report -n team --summary").exits(0).says("Pool batch: 2 pods").says("You may not read");
    team("report -A").exits(2).says("forbidden");
    team("explain -f job.yaml").exits(2).says("`zonespread explain pod/NAME` needs no config");
    team("explain pod/executor -n team -o patch").exits(2);

    let ran = cluster.command("explain pod/executor -n team").exits(0).says("The pin is lifted by 20");
    assert!(
        !ran.says(&format!("no node in {zone} has room yet")).says("A new run would go to").out.contains("Not seen")
    );
    cluster.put_config("cordon", "cordon", &format!("zone: {zone}")).unwrap();
    wait_until("the lift", || cluster.command("report -n team").out.contains("Pins that were lifted"));
    cluster.command("report -n team").says("because the zone was cordoned");
    cluster.command("explain pod/executor -n team").says(&format!("the pin to {zone} was lifted at"));
}
