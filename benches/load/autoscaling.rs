//! What an autoscaler and pins add: node events, and the pass over waiting pods.

use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::mock::{Mock, NODE_CLAIMS, NODES, PINS, PODS, VIEW};
use crate::population;
use crate::stored::uid;
use crate::support::objects::{patched, review, with};
use crate::support::wait_until;
use crate::support::work::{PIN, label};
use crate::view::{DURATION, LATENCIES, connect, cpu_percent, pod, probe, send_new_shapes};

/// With a full cache of shapes, since each changed node is matched against them all.
pub fn measure_node_events() {
    let mock = Mock::start("");
    let server = mock.replica(VIEW);
    send_new_shapes(&mock, &server, &pod(json!({})));
    println!("{LATENCIES}");
    probe("100 node events a second", &mock, &server, || {
        let started = Instant::now();
        for index in 0..100 * DURATION.as_secs() as usize {
            sleep((started + Duration::from_millis(10) * index as u32).saturating_duration_since(Instant::now()));
            let relabelled = json!({"metadata": {"labels": {"generation": (index % 7).to_string()}}});
            mock.send("nodes", &with(population::node(index % NODES), relabelled));
        }
    });

    // A node that has not arrived counts for 15 minutes.
    let created = Timestamp::now() - SignedDuration::from_secs(15 * 60 - 5);
    for index in 0..NODE_CLAIMS {
        mock.send(
            "nodeclaims",
            &with(population::node_claim(index), json!({"metadata": {"creationTimestamp": created}})),
        );
    }
    sleep(Duration::from_secs(2));
    probe("500 nodes that never arrived expire in one second", &mock, &server, || sleep(Duration::from_secs(6)));
}

/// The pods are of 100 sizes, and wait for nodes that are on their way. So each is looked at, and no pin is lifted.
pub fn measure_pass_over_pins() {
    const WAITING: usize = 10_000;
    const PASSES_PER_SECOND: f64 = 2.0;
    let mock = Mock::start("patience: 30m");
    let server = mock.replica(PINS);
    let mut connection = connect(&mock, &server);
    let status = json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    let sample =
        pod(json!({"metadata": {"creationTimestamp": Timestamp::now(), "managedFields": null}, "status": status}));
    for index in 0..WAITING {
        let mut pod = with(sample.clone(), json!({"metadata": {"uid": uid(10 * PODS + index)}}));
        let container = &mut pod["spec"]["containers"][0];
        (container["env"], container["resources"]) =
            (json!([]), json!({"requests": {"cpu": format!("{}m", 100 + index % 100)}}));
        let body = String::from_utf8(review(&pod)).unwrap().replacen("705ab4f5", &format!("f{index:07x}"), 1);
        let admitted = patched(&pod, connection.call("POST", "/mutate", body.as_bytes()).unwrap().body.as_bytes());
        assert!(label(&admitted, PIN).is_some());
        mock.send("pods", &admitted);
    }
    wait_until("the waiting pods", || server.metric("pins_waiting") == WAITING as f64);
    wait_until("the fences", || server.metric("fence{") == 3.0);
    let millis = cpu_percent(&server, || sleep(DURATION)) * 10.0 / PASSES_PER_SECOND;
    println!("All of the replica's CPU, for each pass: {millis:.1} ms\n\n{LATENCIES}");
    probe("10,000 pinned pods wait", &mock, &server, || sleep(DURATION));
    assert_eq!((server.metric("pins_waiting"), server.metric("fence_errors")), (WAITING as f64, 0.0));
}
