mod pause;

use insta::assert_snapshot;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::running::{Ran, offline};
use crate::support::objects::{THREE_ZONES, ZONE, config_map, pod, unflagged, with};
use crate::support::{Cluster, NAMESPACE};

#[test]
fn lists_the_cordons() {
    assert_snapshot!(offline("cordon --config cordon.yaml --config risky.yaml").exits(0).text());
    offline("cordons --config config.yaml").exits(0).says("No zone is cordoned.");
}

#[test]
fn cordons_a_zone_and_lifts_it() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let pools = json!({"batch": THREE_ZONES, "ci": THREE_ZONES, "only-b": format!("nodeAffinity: {{{ZONE}: b}}")});
    let _install = cluster.install(1, json!({"pools": pools}));
    cluster.add_nodes([1, 1, 0]);
    cluster.add_node("gpu", "b", json!({"metadata": {"labels": {"karpenter.sh/nodepool": "gpu"}}}));
    let listed = || cluster.command("cordon -o json").exits(0).json()["items"].as_array().unwrap().clone();
    let avoids = |pod: &Value| pod["spec"]["affinity"].to_string().contains("NotIn");

    cluster.command("cordon B").exits(2).says("no node or pool has the zone \"B\": did you mean b?");
    cluster.command("cordon b --pool bacth").exits(2).says("did you mean batch?");
    cluster.command("cordon b -n default").exits(2).says("runs in the namespace zonespread, not in default");
    cluster.command("cordon b --for 0s").exits(2).says("--for must be");
    assert_snapshot!(cluster.command("cordon b --dry-run").exits(1).text());
    cluster.command("cordon b --dry-run --force").exits(1).says("gpu has no other zone, so its new pods stay Pending");
    // Only a pool has it, as where Karpenter has yet to launch a node.
    cluster.command("cordon c --dry-run").exits(0).says("batch new pods go to a, b");
    assert!(listed().is_empty());

    let (started, mut command) = (Timestamp::now(), cluster.zonespread());
    command.args(["cordon", "--reason", "subnet: full\n# really"]);
    Ran::of(command, "b --for 2h --pool batch,ci", b"").exits(0).says("b is cordoned for batch, ci");
    cluster.wait_for_effect(&pod("batch"), avoids);
    let first = &listed()[0];
    let lasts = started.duration_until(first["until"].as_str().unwrap().parse().unwrap());
    assert!(lasts >= SignedDuration::from_mins(119) && lasts < SignedDuration::from_hours(3), "{lasts}");
    assert_eq!((&first["reason"], &first["pools"]), (&json!("subnet: full\n# really"), &json!(["batch"])));

    cluster.command("cordon b --pool batch --force").exits(0);
    assert_eq!((listed().len(), &listed()[0]["until"], &listed()[0]["force"]), (2, &Value::Null, &json!(true)));
    cluster.command("cordon a").exits(0).says("batch new pods go to c");
    cluster.command("cordon c --dry-run").exits(1).says("batch has no other zone");

    cluster.command("uncordon a --pool ci").exits(1).says("a stays cordoned by cordon-a");
    cluster.command("uncordon a --dry-run").exits(0).says("would delete");
    cluster.command("uncordon b --pool ci").exits(0).says("deleted the ConfigMap cordon-b.ci.");
    assert_eq!(listed().len(), 2);
    cluster.command("uncordon a").exits(0);
    cluster.command("uncordon b -n zonespread").exits(0);
    cluster.wait_for_effect(&pod("batch"), |pod| !avoids(pod));
    cluster.command("uncordon b").exits(0).says("b has no such cordon");
    cluster.command("uncordon bb").exits(2).says("did you mean b?");

    cluster.put_config("pool", "cordon-a", "").unwrap();
    cluster.command("cordon a").exits(2).says("exists, and is not a cordon");

    says_what_will_really_happen(&cluster);
    overrules_an_automatic_cordon(&cluster);

    // The pool lists no zones, which only the cluster view makes up for.
    cluster.create_pod("default", &pod("default"));
    cluster.command("cordon b --pool default --dry-run").says("0 would be kept out, 1 would only prefer");
    cluster.helm("upgrade", json!({"pools": pools, "clusterView": {"enabled": true}}));
    cluster
        .command("cordon b --pool default --dry-run")
        .says("new pods go to a")
        .says("if today's 1 pod came again, 1 would be kept out");
}

fn says_what_will_really_happen(cluster: &Cluster) {
    for (name, setting) in [("trial", "mode: audit"), ("paused", "mode: off"), ("partly", "rolloutPercent: 1")] {
        cluster.put_config("pool", name, &format!("{THREE_ZONES}\n{setting}")).unwrap();
    }
    let claim = json!({"spec": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}});
    let runner = with(unflagged(pod("batch")), json!({"metadata": {"labels": {"runner-pod": "r"}}}));
    for pod in [pod("batch"), pod("batch"), with(pod("batch"), claim), runner, pod("trial"), pod("paused")] {
        cluster.create_pod("default", &pod);
    }
    let cordon = "cordon b --pool batch,trial,paused,partly";
    assert_snapshot!(cluster.command(&format!("{cordon} --dry-run")).exits(0).text());
    let pools = &cluster.command(&format!("{cordon} -o json")).exits(0).json()["pools"];
    assert_eq!(pools[0]["pods"], json!({"keptOut": 2, "discouraged": 1, "unaffected": 1}));
    assert_eq!([1, 3].map(|index| &pools[index]["effect"]), ["required", "mode_audit"]);
    cluster.command("cordon").says("no effect on paused: zonespread does not change their pods");
    assert!(!cluster.command("uncordon b").exits(0).out.contains("automatic"));
}

fn overrules_an_automatic_cordon(cluster: &Cluster) {
    let label = json!({"metadata": {"labels": {"zonespread.dev/automatic": "true"}}});
    let map = with(config_map("cordon", "auto-cordon-b", "{zone: b, reason: nodes are down}"), label);
    cluster.post(&format!("/api/v1/namespaces/{NAMESPACE}/configmaps"), &map);
    cluster.command("cordon").says("automatic: `zonespread uncordon` overrules it nodes are down");
    cluster.command("uncordon b").exits(0).says("That overrules the automatic cordon");
    cluster.command("cordon").says("No zone is cordoned.");
}
