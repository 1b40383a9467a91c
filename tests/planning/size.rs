//! `zonespread size`

use serde_json::{Value, json};

use crate::case::Case;
use crate::support::Cluster;
use crate::support::objects::{node, with};

const EC2: &str = include_str!("fixtures/ec2.json");
const TWO_SIZES: &str = "{m6id.24xlarge: 2, m6id.12xlarge: 1}";

fn size(types: &str) -> Case {
    Case::new("size").args("--pool ci").pool("ci", &format!("instanceTypes: {types}"))
}

fn typed_node(name: &str, instance_type: &str, cpu: &str, memory: &str) -> Value {
    let labels = json!({"node.kubernetes.io/instance-type": instance_type});
    with(
        node(name, "a"),
        json!({"metadata": {"labels": labels}, "status": {"allocatable": {"cpu": cpu, "memory": memory}}}),
    )
}

#[test]
fn reproduces_the_published_sizes() {
    let (_, two) = size(TWO_SIZES).file("-f", EC2).json();
    assert_eq!(two["requests"], json!({"cpu": "42", "memory": "155Gi"}));
    assert_eq!([0, 1].map(|index| two["instanceTypes"][index]["packingPercent"]["cpu"].clone()), [88, 88]);
    assert_eq!(two["boundBy"], json!({"cpu": "m6id.12xlarge", "memory": "m6id.24xlarge"}));
    assert_eq!(size("{m7gd.16xlarge: 4}").file("-f", EC2).json().1["requests"], json!({"cpu": "14", "memory": "51Gi"}));
}

#[test]
fn shows_each_type_and_a_block_to_paste() {
    insta::assert_snapshot!(size("{m6id.24xlarge: 2, m6id.12xlarge: 1, m7gd.16xlarge: }").file("-f", EC2).text().1);
}

#[test]
fn takes_each_constant_from_a_flag() {
    let usable = |flags: &str| {
        let (_, answer) = size("[m6id.12xlarge]").file("-f", EC2).args(flags).json();
        answer["instanceTypes"][0]["usable"].clone()
    };
    let whole = "--memory-percent 100 --daemonset-cpu 1 --daemonset-memory 1Gi --kubelet-memory 2Gi \
                 --kubelet-memory-per-pod 512Mi --kubelet-cpu 1,500m --kubelet-cpu-per-core 250m";
    assert_eq!(
        usable(&format!("{whole} --max-pods 10 --reserve-by-max-pods")),
        json!({"cpu": "34", "memory": "184Gi"})
    );
    // As Karpenter does by default: for the 234 pods that have an address, whatever maxPods says.
    assert_eq!(usable(&format!("{whole} --max-pods 10"))["memory"], "72Gi");
    assert_eq!(usable(&format!("{whole} --reserved-addresses 29 --host-pods 4"))["memory"], "183Gi");
    assert_eq!(size(TWO_SIZES).file("-f", EC2).args("--share-percent 50").json().1["requests"]["cpu"], "23");
}

#[test]
fn prefers_the_smallest_real_node_to_an_estimate() {
    let nodes = [
        typed_node("a", "m6id.12xlarge", "40", "200Gi"),
        typed_node("b", "m6id.12xlarge", "47", "100Gi"),
        typed_node("joining", "m6id.12xlarge", "0", "0"),
    ];
    let (_, answer) = size(TWO_SIZES).objects("-f", &nodes).file("-f", EC2).json();
    assert_eq!(answer["requests"], json!({"cpu": "35", "memory": "89Gi"}));
    assert_eq!([0, 1].map(|index| answer["instanceTypes"][index]["source"].clone()), ["ec2", "nodes"]);
}

#[test]
fn accepts_the_entries_that_a_query_picks_out() {
    let entries = serde_json::from_str::<Value>(EC2).unwrap()["InstanceTypes"].to_string();
    assert_eq!(size(TWO_SIZES).file("-f", &entries).json().1["requests"]["cpu"], "42");
}

#[test]
fn reads_the_nodes_of_a_cluster() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.post("/api/v1/nodes", &typed_node("a", "n2-standard-16", "15890m", "59Gi"));
    let case =
        Case::of(cluster.zonespread(), "size").args("--pool ci").pool("ci", "instanceTypes: {n2-standard-16: 2}");
    assert_eq!(case.json().1["requests"], json!({"cpu": "7", "memory": "26Gi"}));
}

#[test]
fn rejects_with_the_cause() {
    size("[m6id.24xlarg]")
        .file("-f", EC2)
        .assert_rejected(r#"no shape for m6id.24xlarg (there is one for "m6id.24xlarge")"#);
    size("{m6id.12xlarge: 500}").file("-f", EC2).assert_rejected("cannot hold 500 pods: it takes at most 234");
    size(TWO_SIZES).file("-f", &EC2.replace("SizeInMiB", "Size")).assert_rejected("has no MemoryInfo.SizeInMiB");
    size(TWO_SIZES).file("-f", &EC2.replace("NetworkInfo", "Other")).assert_rejected("give --max-pods");
    size(TWO_SIZES).file("-f", r#"{"Reservations": []}"#).assert_rejected("expected Nodes, or the output of");
    size(TWO_SIZES)
        .objects("-f", &[typed_node("a", "x", "4", "8GB")])
        .assert_rejected(r#"Node a: "8GB" is not a quantity"#);
    size(TWO_SIZES).file("-f", EC2).args("--share-percent 0").assert_rejected("above 0 and up to 100");
    Case::new("size").args("--pool bach").pool("batch", "").file("-f", EC2).assert_rejected("did you mean batch?");
    Case::new("size").args("--pool ci").pool("ci", "").file("-f", EC2).assert_rejected("lists no instanceTypes");
}
