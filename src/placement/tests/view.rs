//! Decisions by the cluster view: offers, volumes, `balance`, and when a zone is required.

use std::cell::Cell;

use parking_lot::Mutex;

use super::*;
use crate::model::labels::keys::{NODE_POOL, POOL};
use crate::placement::events;
use crate::placement::reason::Basis;
use crate::view::{Blindness, Event, Kind, View};

pub(super) const BALANCE: (&str, &str) = ("system", "strategy: balance");
pub(super) const GPU: &str = "nvidia.com/gpu";

pub(super) struct Cluster {
    pub config: Snapshot,
    pub pins: bool,
    pub view: Mutex<View>,
    serial: Cell<u64>,
}

impl Cluster {
    /// With so many nodes of 16 CPUs in the zones a, b and c.
    pub fn new(entries: &[(&str, &str)], nodes: [usize; 3]) -> Self {
        let cluster = Self { config: config(entries), pins: false, view: Mutex::default(), serial: Cell::new(0) };
        for (zone, count) in ["a", "b", "c"].into_iter().zip(nodes) {
            (0..count).for_each(|index| cluster.add_node(&format!("{zone}-{index}"), zone, json!({})));
        }
        cluster
    }

    pub fn with_pins(self) -> Self {
        Self { pins: true, ..self }
    }

    pub fn apply(&self, event: Event) {
        self.view.lock().apply(event, NOW);
    }

    pub fn add_node(&self, name: &str, zone: &str, changes: Value) {
        self.apply(Event::Node(crate::testing::node(name, zone, changes)));
    }

    pub fn add_gpu_nodes(&self, zones: &[&str]) {
        let gpus = json!({"status": {"allocatable": {GPU: "8"}}});
        zones.iter().for_each(|zone| self.add_node(&format!("gpu-{zone}"), zone, gpus.clone()));
    }

    pub fn add(&self, kind: Kind, object: &Value) {
        let event = events::read(kind, &object.to_string(), &self.config, |_| &Namespace::PLAIN, NOW);
        self.apply(event.unwrap().unwrap());
    }

    /// Runs the pod on a node, and returns its uid.
    pub fn run(&self, pod: Value, node: &str) -> String {
        let uid = format!("uid-{}", self.serial.replace(self.serial.get() + 1));
        let bound = json!({"metadata": {"namespace": "team", "uid": uid}, "spec": {"nodeName": node}, "status": {"phase": "Running"}});
        self.add(Kind::Pod, &with(pod, bound));
        uid
    }

    pub fn load(&self, node: &str, cpus: &str) {
        self.run(job_pod(json!({"spec": requesting("cpu", cpus)})), node);
    }

    /// Binds the claim of [`claim`] to a volume with these required rules.
    pub fn bind_claim(&self, rules: &[Value]) {
        let affinity =
            (!rules.is_empty()).then(|| json!({"required": {"nodeSelectorTerms": [{"matchExpressions": rules}]}}));
        self.add(Kind::Volume, &json!({"metadata": {"name": "v"}, "spec": {"nodeAffinity": affinity}}));
        let claim = json!({"metadata": {"name": "c", "namespace": "team"}, "spec": {"volumeName": "v"}, "status": {"phase": "Bound"}});
        self.add(Kind::VolumeClaim, &claim);
    }

    pub fn context(&self) -> Context<'_> {
        let admission = self.serial.replace(self.serial.get() + 1);
        Context { admission, pins: self.pins, is_second_pass: true, ..Context::new("team", &Namespace::PLAIN, NOW) }
    }

    pub fn look<T>(&self, pod: &Value, look: impl FnOnce(&Decision<'_>, &Pod<'_>) -> T) -> T {
        in_view(&self.config, Some(&self.view.lock()), pod, self.context(), look)
    }

    pub fn patched(&self, pod: &Value) -> Value {
        let mut after = pod.clone();
        json_patch::patch(&mut after, &self.look(pod, |decision, pod| decision.patch(pod))).unwrap();
        after
    }

    pub fn gains(&self, spec: Value) -> String {
        self.look(&job_pod(json!({"spec": spec})), words)
    }

    /// The chosen zone and why, for a pod that the view then counts.
    pub fn admit(&self, pod: &Value) -> String {
        let (choice, assumption) = self.look(pod, |decision, _| {
            let basis = basis(decision);
            (format!("{} {basis:?}", decision.zone().unwrap()), decision.change.assumption.clone())
        });
        assumption.into_iter().for_each(|assumption| self.view.lock().assume(assumption, NOW));
        choice
    }

    /// How many of a burst of pods each zone is chosen for.
    pub fn burst(&self, count: usize, spec: Value) -> [usize; 3] {
        let choices: Vec<_> = (0..count).map(|_| self.admit(&job_pod(json!({"spec": spec})))).collect();
        ["a", "b", "c"].map(|zone| choices.iter().filter(|choice| choice.starts_with(zone)).count())
    }

    /// How the zone of a pod of one CPU is enforced, and why.
    pub fn enforcement(&self, changes: Value) -> String {
        let pod = with(job_pod(json!({"spec": requesting("cpu", "1")})), changes);
        let all =
            self.look(&pod, |decision, _| format!("{:?}", decision.placement.as_ref().unwrap().enforcement.unwrap()));
        Vec::from_iter(all.split(|c: char| !c.is_ascii_alphabetic()).take(2)).join(" ").trim().into()
    }
}

pub(super) fn basis(decision: &Decision<'_>) -> Basis {
    decision.placement.as_ref().unwrap().choice.chosen.as_ref().unwrap().basis
}

#[test]
fn balance_evens_out_the_load_over_the_weights_with_no_zone_listed() {
    let cluster = Cluster::new(&[BALANCE], [9, 3, 3]);
    cluster.load("a-0", "6");
    assert_eq!(cluster.burst(24, requesting("cpu", "1")), [4, 10, 10]);
    let weighted = Cluster::new(&[("system", "{strategy: balance, zoneWeights: {a: 2, c: 0}}")], [3, 3, 3]);
    assert_eq!(weighted.burst(24, requesting("cpu", "1")), [16, 8, 0]);
}

#[test]
fn balance_counts_by_the_pools_measure_and_only_its_pods() {
    for (measure, expected) in [("cpu", "b Room"), ("pods", "a Room")] {
        let cluster = Cluster::new(&[("system", &format!("{{strategy: balance, balanceBy: {measure}}}"))], [2, 2, 0]);
        [("a-0", "8"), ("b-0", "1"), ("b-0", "1")].iter().for_each(|(node, cpus)| cluster.load(node, cpus));
        cluster.run(job_pod(json!({"metadata": {"labels": {POOL: "other"}}, "spec": requesting("cpu", "12")})), "b-1");
        assert_eq!(cluster.admit(&job_pod(json!({}))), expected);
    }
}

#[test]
fn balance_takes_room_then_growth_then_any_offer() {
    let pod = job_pod(json!({"spec": requesting("cpu", "8")}));
    let cluster = Cluster::new(&[BALANCE, ("pool", "nodeAffinity: {topology.kubernetes.io/zone: [a, b]}")], [0; 3]);
    cluster.add_node("a-0", "a", json!({"metadata": {"labels": {NODE_POOL: "any"}}}));
    assert_eq!([(); 3].map(|()| cluster.admit(&pod)), ["a Room", "a Room", "b Growth"]);

    let fixed = Cluster::new(&[BALANCE, ("pool", ABC)], [1, 1, 0]);
    [("a-0", "16"), ("b-0", "12")].iter().for_each(|(node, cpus)| fixed.load(node, cpus));
    assert_eq!(fixed.admit(&pod), "b Offer");
}

#[test]
fn an_empty_zone_takes_no_more_than_halfway_between_its_share_and_all() {
    let cluster = Cluster::new(&[BALANCE], [20, 20, 20]);
    (0..10).for_each(|index| ["a", "b"].iter().for_each(|zone| cluster.load(&format!("{zone}-{index}"), "16")));
    let [_, _, c] = cluster.burst(90, requesting("cpu", "1"));
    assert!((55..=62).contains(&c), "{c}");
}

#[test]
fn a_zone_is_not_held_back_for_what_it_took_while_it_alone_had_room() {
    let cluster = Cluster::new(&[BALANCE], [9, 1, 0]);
    cluster.load("b-0", "16");
    assert_eq!(cluster.burst(40, requesting("cpu", "100m")), [40, 0, 0]);
    cluster.add_node("b-1", "b", json!({}));
    assert_eq!(cluster.burst(5, requesting("cpu", "100m")), [5, 0, 0]);
}

#[test]
fn a_zone_that_offers_nothing_is_not_chosen_and_softens_hard_spread() {
    let rotating = Cluster::new(&[("system", "strategy: rotate"), ("pool", ABC)], [1, 1, 1]);
    assert!(rotating.gains(requesting(GPU, "1")).ends_with("[no_offer]"));
    rotating.add_gpu_nodes(&["a", "b"]);
    let zones = rotating.look(&job_pod(json!({"spec": requesting(GPU, "1")})), |decision, _| {
        Vec::from_iter(decision.placement.as_ref().unwrap().zones.iter().flatten().map(ToString::to_string))
    });
    assert_eq!(zones, ["a", "b"]);

    let unlabelled = Cluster::new(&[], [0; 3]);
    unlabelled.add_node("n", "", json!({"metadata": {"labels": {ZONE: null}}}));
    assert_eq!(unlabelled.gains(json!({})), "[no_offer]; [no_node_has_key]");

    let hard = Cluster::new(&[("system", "spread: [{whenUnsatisfiable: DoNotSchedule}, {topologyKey: rack}]")], [1; 3]);
    hard.add_gpu_nodes(&["a", "b"]);
    assert_eq!(hard.gains(requesting(GPU, "1")), format!("{SOFT}; [spread_softened]; [no_node_has_key]"));
    assert_eq!(hard.gains(json!({})), "spread over zone (maxSkew 1, DoNotSchedule); [no_node_has_key]");
}

#[test]
fn a_cordon_is_required_where_another_zone_has_a_node_for_the_pod() {
    let cluster = Cluster::new(&[NO_SPREAD, ("cordon", "zone: c")], [1, 1, 1]);
    cluster.add_gpu_nodes(&["c"]);
    assert_eq!(cluster.gains(json!({})), "require zone notin (c)");
    assert_eq!(cluster.gains(requesting(GPU, "1")), "prefer zone notin (c) (weight 100); [cordon_only_preferred]");
}

#[test]
fn a_bound_claim_says_where_the_pod_can_run() {
    let cluster = Cluster::new(&[NO_SPREAD, ("pool", "nodeAffinity: {topology.kubernetes.io/zone: [b, c]}")], [1; 3]);
    let soft = "prefer zone in (b,c) (weight 100); [soft_for_claim]";
    assert_eq!(cluster.gains(claim()), soft);
    let table = [
        (vec![], "require zone in (b,c)"),
        (vec![rule(ZONE, "In", &["a"])], "[volumes_zones]"),
        (vec![rule("kubernetes.io/hostname", "In", &["a-0"])], soft),
    ];
    for (rules, expected) in table {
        cluster.bind_claim(&rules);
        assert_eq!(cluster.gains(claim()), expected);
    }
}

#[test]
fn a_blind_view_decides_as_no_view_does_and_says_so() {
    let entries = [BALANCE, ("pool", ABC)];
    let cluster = Cluster::new(&entries, [120, 0, 0]);
    let table =
        [(Blindness::NotSynced, "not_synced"), (Blindness::Stale, "stale"), (Blindness::Forbidden, "forbidden")];
    for (why, note) in table {
        cluster.view.lock().set_blindness(Kind::Pod, Some(why));
        assert_eq!(cluster.gains(json!({})), format!("{}; [view_{note}]", gains(&entries, json!({}))));
    }
}

#[test]
fn auto_only_prefers_without_pins_however_large_the_cluster() {
    assert_eq!(Cluster::new(&[BALANCE], [50, 50, 50]).enforcement(json!({})), "Preferred NoPins");
}

#[test]
fn with_pins_the_default_is_balance_unless_spread_is_set() {
    let is_balanced = |entries: &[_], pins| {
        let cluster = Cluster { pins, ..Cluster::new(entries, [1, 1, 1]) };
        cluster.look(&job_pod(json!({})), |decision, _| decision.zone().is_some())
    };
    assert!(is_balanced(&[], true) && !is_balanced(&[], false));
    assert!(["system", "pool"].iter().all(|kind| !is_balanced(&[(kind, "spread: [{maxSkew: 2}]")], true)));
}

#[test]
fn required_holds_a_guest_only_where_a_node_is_in_view() {
    let system = ("system", "{strategy: balance, balancing: required, defaultPool: batch, zoneWeights: {b: 0, c: 0}}");
    let cluster = Cluster::new(&[system, ("pool", &format!("{ABC}\nautoscaled: true"))], [1; 3]);
    let guest = json!({"metadata": {"labels": {POOL: null}}, "spec": requesting(GPU, "1")});
    assert_eq!(cluster.enforcement(guest.clone()), "Preferred MayNeedAnotherZone");
    cluster.add_gpu_nodes(&["a"]);
    assert_eq!(cluster.enforcement(guest.clone()), "Required");
    assert_eq!(cluster.enforcement(with(guest, json!({"spec": gated(&["g"])}))), "Preferred MayNeedAnotherZone");
}

#[test]
fn a_second_pass_keeps_a_required_zone_though_the_load_has_changed() {
    let cluster = Cluster::new(&[("system", "{strategy: balance, balancing: required}")], [4, 4, 4]);
    let first = cluster.patched(&job_pod(json!({})));
    let pin = &first["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let zone = pin["nodeSelectorTerms"][0]["matchExpressions"][0]["values"][0].as_str().unwrap();
    cluster.load(&format!("{zone}-0"), "16");
    assert_eq!(cluster.patched(&first), first);
}

#[test]
fn rules_too_many_to_hold_against_every_node_are_decided_blind() {
    let hosts = Vec::from_iter((0..2_000).map(|index| format!("node-{index}")));
    let spec = requiring(&[&[json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": hosts})]]);
    assert_eq!(Cluster::new(&[NO_SPREAD], [1; 3]).gains(spec), "[rules_too_large]");
}

#[test]
fn a_burst_of_more_shapes_than_the_view_holds_is_balanced_all_the_same() {
    let cluster = Cluster::new(&[BALANCE], [20, 20, 20]);
    let admit = |millicores| cluster.admit(&job_pod(json!({"spec": requesting("cpu", &format!("{millicores}m"))})));
    let choices = Vec::from_iter((1_000..1_600).map(admit));
    for zone in ["a", "b", "c"] {
        assert!((195..=205).contains(&choices.iter().filter(|choice| choice.starts_with(zone)).count()));
    }
}

#[test]
fn a_pod_waits_from_when_its_gate_is_lifted_and_one_for_a_named_node_takes_no_room() {
    let cluster = Cluster::new(&[BALANCE], [1, 0, 0]);
    let pod = job_pod(json!({"spec": requesting("cpu", "1")}));
    let room = || cluster.look(&pod, |decision, _| decision.capacity().unwrap().zones[0].room);
    let old = with(pod.clone(), json!({"metadata": {"uid": "old", "creationTimestamp": "2029-01-01T00:00:00Z"}}));
    let table = [
        (with(old.clone(), json!({"spec": gated(&["queue"])})), 16),
        (old.clone(), 15),
        (old, 15),
        (with(pod.clone(), json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "a-0"}}})), 15),
    ];
    for (stored, expected) in table {
        cluster.add(Kind::Pod, &stored);
        assert_eq!(room(), expected, "{stored}");
    }
}

#[test]
fn a_guest_whose_hardware_is_outside_its_hosts_zones_keeps_to_the_cordons() {
    let guest = job_pod(json!({"metadata": {"labels": {POOL: null}}, "spec": requesting(GPU, "1")}));
    for cordoned in ["a", "d"] {
        let cordon = format!("zone: {cordoned}");
        let cluster =
            Cluster::new(&[("system", "{defaultPool: batch, spread: []}"), ("pool", ABC), ("cordon", &cordon)], [1; 3]);
        cluster.add_gpu_nodes(&[cordoned, "e"]);
        assert_eq!(cluster.look(&guest, words), format!("require zone notin ({cordoned}); [soft_for_guest]"));
    }
}

#[test]
fn no_node_shows_that_a_pod_with_a_local_disk_can_leave_a_cordoned_zone() {
    let cluster = Cluster::new(&[("system", "{podsWithClaims: required, spread: []}"), ("cordon", "zone: a")], [1; 3]);
    cluster.bind_claim(&[rule("kubernetes.io/hostname", "In", &["a-0"])]);
    assert_eq!(cluster.gains(claim()), "prefer zone notin (a) (weight 100); [cordon_only_preferred]");
}
