//! Automatic cordons, by two replicas.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::objects::{THREE_ZONES, pod, with};
use crate::support::{Cluster, Exporter, Install, Server, run, wait_until};

const LEDGER: &str = "/apis/coordination.k8s.io/v1/namespaces/zonespread/leases/zone-health";
const ZONES: [char; 3] = ['a', 'b', 'c'];

struct Test<'c> {
    cluster: &'c Cluster,
    install: Install<'c>,
}

fn values(may_write: bool) -> Value {
    json!({"clusterView": {"enabled": true, "writeCordons": may_write}, "pools": {"batch": THREE_ZONES}})
}

#[test]
fn cordons_a_sick_zone_and_no_more_than_it_may() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([3, 3, 3]);
    let mut test = Test { cluster: &cluster, install: cluster.install(2, values(false)) };
    // With no scheduler it waits for ever, and its age in the metrics tells of each round.
    cluster.create_pod("default", &pod("batch"));

    test.only_reports_unless_it_is_told_and_allowed_to_cordon();
    test.renews_a_cordon_until_the_zone_recovers();
    test.cordons_none_of_three_sick_zones_and_one_of_two();
    test.leaves_a_deleted_cordon_deleted();
    test.cordons_a_shifted_zone();
    test.cordons_for_pods_that_do_not_start_but_not_for_one_tenants();
}

#[test]
fn cordons_a_zone_that_is_low_on_addresses_and_remembers_that_through_restarts() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.add_nodes([3, 3, 3]);
    let exporter = Exporter::start(&cluster);
    let install = cluster.install(2, with(values(true), json!({"addresses": exporter.values()})));
    let mut test = Test { cluster: &cluster, install };
    cluster.create_pod("default", &pod("batch"));
    test.set_mode("enforce");
    assert_eq!(test.settle(""), "");
    assert_eq!(test.install.replicas[0].metric("addresses_known"), 0.0);

    exporter.set(&[3_000, 2_500, 40]);
    assert_eq!(test.settle("c"), "c");
    wait_until("a good read", || test.install.replicas[0].metric("addresses_known") == 1.0);
    assert!(test.listing()[0]["reason"].as_str().unwrap().contains("addressesLow: 40 addresses are free"));
    assert_eq!(test.install.replicas[0].metric("zone_free_addresses{zone=\"c\""), 40.0);

    // A new replica reads the page at once. Only the Lease tells it that 400 is still low.
    test.restart(|| exporter.set(&[3_000, 2_500, 400]));
    assert_eq!(test.settle("c"), "c");
    run(cluster.zonespread().args(["uncordon", "c"]));
    assert_eq!(test.settle(""), "");
    test.restart(|| exporter.set(&[3_000, 2_500, 10]));
    assert_eq!(test.settle(""), "");
}

impl Test<'_> {
    fn only_reports_unless_it_is_told_and_allowed_to_cordon(&mut self) {
        self.set_mode("enforce");
        self.set_down("c");
        assert_eq!(self.settle("c"), "");
        assert!(self.install.replicas.iter().any(|replica| replica.process.log().contains("clusterView.writeCordons")));
        let events = self.cluster.list("/api/v1/namespaces/zonespread/events?fieldSelector=reason=ZoneSick");
        assert!(events[0]["message"].as_str().unwrap().contains("c is sick, by nodesDown: 3 of 3 nodes"));

        self.set_mode("report");
        self.cluster.helm("upgrade", values(true));
        self.restart(|| ());
        assert_eq!(self.settle("c"), "");
        assert!(self.install.replicas.iter().all(|replica| replica.process.log().contains("a zone is sick")));
    }

    fn renews_a_cordon_until_the_zone_recovers(&self) {
        let is_kept_out = |pod: &Value| pod["spec"]["affinity"].to_string().contains(r#""NotIn","values":["c"]"#);
        self.set_mode("enforce");
        self.cluster.wait_for_effect(&pod("batch"), is_kept_out);
        let first = self.listing().remove(0);
        assert!(first["automatic"] == true && first["reason"].as_str().unwrap().contains("3 of 3 nodes"), "{first}");
        wait_until("a renewal", || self.listing()[0]["until"] != first["until"]);
        assert_eq!(self.settle("c"), "c");
        assert!(self.install.replicas.iter().all(|replica| replica.metric("auto_cordons") == 1.0));

        self.set_down("");
        self.cluster.wait_for_effect(&pod("batch"), |pod| !is_kept_out(pod));
        assert_eq!((self.settle(""), &self.listing()[0]["expired"]), (String::new(), &json!(true)));
    }

    fn cordons_none_of_three_sick_zones_and_one_of_two(&self) {
        self.set_down("abc");
        assert_eq!(self.settle(""), "");
        self.set_down("bc");
        assert_eq!(self.settle("bc").len(), 1);
        self.set_down("");
        wait_until("its end", || self.cordoned().is_empty());
    }

    fn leaves_a_deleted_cordon_deleted(&mut self) {
        let cluster = self.cluster;
        self.set_down("a");
        assert_eq!(self.settle("a"), "a");
        run(cluster.zonespread().args(["uncordon", "a"]));
        assert_eq!(self.settle(""), "");
        self.restart(|| ());
        assert_eq!(self.settle(""), "");

        // New evidence brings it back. This time it is deleted while no replica is there to see.
        self.set_down("a");
        assert_eq!(self.settle("a"), "a");
        self.restart(|| cluster.delete(&Cluster::config_path("auto-cordon-a")));
        assert_eq!(self.settle(""), "");
        self.set_down("");
    }

    fn cordons_a_shifted_zone(&self) {
        let set_unschedulable = |value: bool| {
            for index in 0..3 {
                self.cluster.patch(&format!("/api/v1/nodes/b-{index}"), &json!({"spec": {"unschedulable": value}}));
            }
        };
        set_unschedulable(true);
        assert_eq!(self.settle("b"), "b");
        set_unschedulable(false);
        wait_until("its end", || self.cordoned().is_empty());
    }

    fn cordons_for_pods_that_do_not_start_but_not_for_one_tenants(&self) {
        self.cluster.patch(LEDGER, &json!({"metadata": {"annotations": {"zonespread.dev/ledger": "garbage"}}}));
        (0..20).for_each(|index| self.bind("default", index, ZONES[index % 2], true));
        // A vote lasts four times `after`, and these must last until the end of the test.
        self.install.configure("system", "system", "autoCordon: {mode: enforce, after: 1h, for: 6s}");
        (20..30).for_each(|index| self.bind("default", index, 'c', false));
        assert_eq!(self.settle(""), "");
        for namespace in ["second", "third"] {
            self.cluster.create_namespace(namespace, json!({}));
            self.bind(namespace, 0, 'c', false);
        }
        assert_eq!(self.settle("c"), "c");
        assert!(self.listing().iter().any(|item| item["reason"].as_str().unwrap().contains("12 of 12 runs")));
    }

    fn set_mode(&self, mode: &str) {
        self.install.configure("system", "system", &format!("autoCordon: {{mode: {mode}, after: 2s, for: 6s}}"));
    }

    fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.install.replicas.clear();
        meanwhile();
        let start = |_| self.cluster.start_replica(self.cluster.api_address).ready();
        self.install.replicas = (0..2).map(start).collect();
        self.install.update_endpoints();
        self.cluster.wait_for_webhook();
    }

    /// The nodes of these zones are down from now, and the others Ready. They are evidence only once all have changed.
    fn set_down(&self, zones: &str) {
        for since in [Timestamp::now() + SignedDuration::from_hours(1), Timestamp::now()] {
            for (zone, index) in ZONES.into_iter().flat_map(|zone| [0, 1, 2].map(|index| (zone, index))) {
                let status = if zones.contains(zone) { "Unknown" } else { "True" };
                let conditions = json!([{"type": "Ready", "status": status, "lastTransitionTime": since}]);
                let path = format!("/api/v1/nodes/{zone}-{index}/status");
                self.cluster.patch(&path, &json!({"status": {"conditions": conditions}}));
            }
        }
    }

    /// As the scheduler and the kubelet would have, two hours ago.
    fn bind(&self, namespace: &str, index: usize, zone: char, has_started: bool) {
        let name = format!("run-{index}");
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        self.cluster
            .create_pod(namespace, &with(pod("batch"), json!({"metadata": {"name": name, "generateName": null}})));
        let target = json!({"kind": "Node", "name": format!("{zone}-{}", index % 3)});
        self.cluster.post(&format!("{path}/binding"), &json!({"metadata": {"name": name}, "target": target}));
        let (phase, sandbox) = if has_started { ("Running", "True") } else { ("Pending", "False") };
        let conditions = json!([
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": Timestamp::now() - SignedDuration::from_hours(2)},
            {"type": "PodReadyToStartContainers", "status": sandbox},
        ]);
        self.cluster.patch(&format!("{path}/status"), &json!({"status": {"phase": phase, "conditions": conditions}}));
    }

    /// Waits until each replica finds just these zones sick, has done so for longer than `after`, and has acted on it.
    /// Returns the zones that are then cordoned.
    #[track_caller]
    fn settle(&self, sick: &str) -> String {
        let mut since = [None; 2];
        wait_until(&format!("the verdict {sick:?}"), || {
            let has_lasted = |(replica, since): (&Server, &mut Option<f64>)| {
                let is_sick = |zone: &char| replica.metric(&format!("zone_sick{{zone=\"{zone}\"")) > 0.0;
                let clock = replica.metric("pool_oldest_waiting_seconds");
                let agrees = clock > 0.0 && String::from_iter(ZONES.into_iter().filter(is_sick)) == sick;
                *since = agrees.then(|| since.unwrap_or(clock));
                since.is_some_and(|since| clock >= since + 4.0)
            };
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.install.replicas.iter().zip(&mut since).map(has_lasted).filter(|has| *has).count() == 2
        });
        self.cordoned()
    }

    fn listing(&self) -> Vec<Value> {
        let listing = run(self.cluster.zonespread().args(["cordon", "--output=json"]));
        serde_json::from_value(serde_json::from_str::<Value>(&listing).unwrap()["items"].take()).unwrap()
    }

    fn cordoned(&self) -> String {
        self.listing().iter().filter(|item| item["expired"] == false).filter_map(|item| item["zone"].as_str()).collect()
    }
}
