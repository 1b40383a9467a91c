//! Whatever an object holds, the work that it causes grows no faster than its size.
//!
//! Work is counted in instructions, which do not depend on how busy the machine is. To count them, this program runs
//! itself under valgrind.

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use zonespread::Reviewer;

use self::support::objects::{self, THREE_ZONES, ZONE, manifests, patched, review, with};
use self::support::work::{member, node_pool};
use self::support::{run, skip};

const TEST: &str = "work_grows_no_faster_than_size";
/// Set for the run under valgrind: the file that holds its inputs.
const INPUTS: &str = "ZONESPREAD_TEST_WORK";
/// How long each list is. The first gives the work that does not depend on the list.
const LENGTHS: [usize; 3] = [4, 104, 804];
/// How much more an item may cost in the longest list. Sorting adds a little, and comparing all pairs up to eightfold.
const MOST_GROWTH: f64 = 1.35;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Changes to a pod, and other objects by their kind.
type Scene = (Value, Vec<(&'static str, Value)>);
/// Watch events by their kind, and reviews, whose kind is empty.
type Steps = Vec<(String, String)>;

fn list(length: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..length).map(item).collect()
}

fn name(index: usize) -> String {
    format!("n{index:04}")
}

fn names(length: usize) -> Value {
    list(length, |index| name(index).into())
}

fn map(length: usize) -> Value {
    (0..length).map(|index| (name(index), "1")).collect()
}

fn devices(indices: impl Iterator<Item = usize>) -> Value {
    indices.map(|index| (format!("x.io/{}", name(index)), "1")).collect()
}

fn rule(key: &str, operator: &str, values: Value) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

fn absent(length: usize) -> Value {
    list(length, |index| json!({"key": name(index), "operator": "DoesNotExist"}))
}

fn taints(length: usize, prefix: &str) -> Value {
    list(length, |index| json!({"key": format!("{prefix}{}", name(index)), "effect": "NoSchedule"}))
}

fn spec(spec: Value) -> Scene {
    (json!({"spec": spec}), Vec::new())
}

fn affinity(nodes: Value) -> Scene {
    spec(json!({"affinity": {"nodeAffinity": nodes}}))
}

fn required(rules: Value) -> Scene {
    affinity(json!({REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": rules}]}}))
}

fn preferred(rules: Value) -> Value {
    json!({"weight": 100, "preference": {"matchExpressions": rules}})
}

fn reversed(list: Value) -> Value {
    list.as_array().unwrap().iter().rev().cloned().collect()
}

fn with_node((pod, _): Scene, changes: Value) -> Scene {
    (pod, vec![("node", with(objects::node("wide", "a"), changes))])
}

fn with_node_pool((pod, _): Scene, template: Value) -> Scene {
    let template = with(json!({"spec": {"nodeClassRef": {"group": "karpenter.k8s.aws"}}}), template);
    (pod, vec![("node_pool", with(node_pool("wide", &["a"]), json!({"spec": {"template": template}})))])
}

fn container(index: usize) -> Value {
    json!({"name": name(index), "resources": {"limits": devices(index..index + 1)}})
}

fn tolerating(length: usize) -> Scene {
    spec(json!({"tolerations": taints(length, "")}))
}

const CASES: &[(&str, fn(usize) -> Scene)] = &[
    ("containers, each with another resource", |n| spec(json!({"containers": list(n, container)}))),
    ("sidecars among init containers", |n| {
        let one = |index| with(container(index), json!({"restartPolicy": (index % 2 == 0).then_some("Always")}));
        spec(json!({"initContainers": list(n, one)}))
    }),
    ("the pod's own limits", |n| {
        spec(json!({"containers": list(n, container), "resources": {"limits": devices(n..n + n / 4)}}))
    }),
    ("containers and their statuses", |n| {
        let all = list(n, |index| json!({"name": name(index), "resources": {}}));
        (json!({"spec": {"containers": all}, "status": {"containerStatuses": all}}), Vec::new())
    }),
    ("labels, annotations and a nodeSelector", |n| {
        (json!({"metadata": {"labels": map(n), "annotations": map(n)}, "spec": {"nodeSelector": map(n)}}), Vec::new())
    }),
    ("owners and gates", |n| {
        let all = list(n, |index| json!({"name": name(index), "kind": name(index)}));
        (json!({"metadata": {"ownerReferences": all}, "spec": {"schedulingGates": all}}), Vec::new())
    }),
    ("conditions", |n| (json!({"status": {"conditions": list(n, |_| json!({"type": "PodScheduled"}))}}), Vec::new())),
    ("claims", |n| {
        spec(json!({"volumes": list(n, |index| json!({"persistentVolumeClaim": {"claimName": name(index)}}))}))
    }),
    ("spread and anti-affinity", |n| {
        let one = |index| json!({"topologyKey": name(index), "whenUnsatisfiable": "DoNotSchedule"});
        let terms = list(n, |index| json!({"topologyKey": name(index)}));
        spec(json!({"topologySpreadConstraints": list(n, one), "affinity": {"podAntiAffinity": {REQUIRED: terms}}}))
    }),
    ("required terms, and so the record's spans", |n| {
        let terms = list(n / 4, |_| json!({"matchExpressions": absent(1)}));
        affinity(
            json!({REQUIRED: {"nodeSelectorTerms": terms}, PREFERRED: list(n / 4, |_| preferred(json!([rule(ZONE, "Exists", json!([]))])))}),
        )
    }),
    ("rules in a required term", |n| required(absent(n))),
    ("zones in a required term", |n| required(json!([rule(ZONE, "In", names(n))]))),
    ("preferred terms", |n| {
        affinity(json!({PREFERRED: list(n, |index| preferred(json!([rule(&name(index), "In", names(1))])))}))
    }),
    ("rules in a preferred term", |n| affinity(json!({PREFERRED: [preferred(absent(n))]}))),
    ("values in another order", |n| {
        let in_zone = |zone| json!([rule("k", "In", names(n)), rule(ZONE, "In", json!([zone]))]);
        let heaviest = preferred(json!([rule("k", "In", reversed(names(n)))]));
        affinity(
            json!({PREFERRED: [heaviest, preferred(in_zone("a")), preferred(in_zone("b")), preferred(in_zone("c"))]}),
        )
    }),
    ("tolerations and a node's taints", |n| with_node(tolerating(n), json!({"spec": {"taints": taints(n, "")}}))),
    ("rules and a node's labels", |n| {
        let labels = Value::from_iter((n..2 * n).map(|index| (name(index), "1")));
        with_node(required(absent(n)), json!({"metadata": {"labels": labels}}))
    }),
    ("a node's resources", |n| {
        with_node(spec(json!({"containers": list(n, container)})), json!({"status": {"allocatable": devices(0..n)}}))
    }),
    ("tolerations and a NodePool's taints", |n| {
        with_node_pool(tolerating(n), json!({"spec": {"taints": taints(n, ""), "startupTaints": taints(n, "s")}}))
    }),
    ("rules and a NodePool's labels", |n| {
        let rules = list(n, |index| rule(&name(index), "In", json!(["1"])));
        with_node_pool(required(rules), json!({"metadata": {"labels": map(n)}}))
    }),
    ("rules and a NodePool's instance types", |n| {
        let types = list(n, |index| format!("m{index}.large").into());
        let rules = json!([rule("node.kubernetes.io/instance-type", "In", types)]);
        with_node_pool(required(absent(n)), json!({"spec": {"requirements": rules}}))
    }),
    ("a NodePool's zones", |n| {
        with_node_pool(spec(json!({})), json!({"spec": {"requirements": [rule(ZONE, "In", names(n))]}}))
    }),
    ("the zones of two volumes", |n| {
        let reach = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [rule(ZONE, "In", names(n))]}]}});
        let claim = json!({"metadata": {"name": "c"}, "spec": {"volumeName": "v"}, "status": {"phase": "Bound"}});
        let volume = json!({"metadata": {"name": "v"}, "spec": {"nodeAffinity": reach}});
        let (pod, _) = spec(json!({"volumes": list(2, |_| json!({"persistentVolumeClaim": {"claimName": "c"}}))}));
        (pod, vec![("claim", claim), ("volume", volume)])
    }),
];

fn reviewer(has_view: bool) -> Reviewer {
    let mut reviewer = Reviewer::new(&manifests(&[("pool", "batch", THREE_ZONES)])).unwrap();
    if has_view {
        let nodes = ["a", "b", "c"].map(|zone| ("node", objects::node(zone, zone)));
        for (kind, object) in nodes.into_iter().chain([("node_pool", node_pool("general", &["a", "b", "c"]))]) {
            reviewer.see(kind, &object.to_string(), 0).unwrap();
        }
    }
    reviewer
}

/// The other objects come. Then the pod is reviewed twice, waits, and runs.
fn steps((changes, others): Scene) -> Steps {
    let pod = with(with(member("gang", 1), json!({"metadata": {"uid": "u"}})), changes);
    let admitted = patched(&pod, &reviewer(true).review(&review(&pod), 0).unwrap());
    let bound = with(admitted.clone(), json!({"spec": {"nodeName": "a"}, "status": {"phase": "Running"}}));
    let reviews = [&pod, &admitted].map(|pod| (String::new(), String::from_utf8(review(pod)).unwrap()));
    let event = |(kind, object): (&str, Value)| (kind.to_owned(), object.to_string());
    others.into_iter().map(event).chain(reviews).chain([("pod", admitted), ("pod", bound)].map(event)).collect()
}

/// valgrind counts what happens in here, and writes one file for each call.
#[inline(never)]
fn counted([blind, seeing]: &mut [Reviewer; 2], steps: &Steps) {
    for (kind, json) in steps {
        if kind.is_empty() {
            [&*blind, &*seeing].iter().for_each(|reviewer| drop(reviewer.review(json.as_bytes(), 0).unwrap()));
        } else {
            // An object past a limit is refused.
            let _ = seeing.see(kind, json, 0);
        }
    }
}

fn instructions(folder: &Path, all: &[Steps]) -> Vec<f64> {
    fs::write(folder.join("inputs"), serde_json::to_vec(all).unwrap()).unwrap();
    run(Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=counts", "--toggle-collect=work::counted"])
        .arg("--dump-after=work::counted")
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", TEST])
        .env(INPUTS, "inputs")
        .current_dir(folder));
    let count = |call: usize| {
        let text = fs::read_to_string(folder.join(format!("counts.{call}"))).unwrap();
        text.lines().find_map(|line| line.strip_prefix("summary: ")).unwrap().parse().unwrap()
    };
    (1..=all.len()).map(count).collect()
}

#[test]
fn work_grows_no_faster_than_size() {
    if let Some(inputs) = std::env::var_os(INPUTS) {
        let all: Vec<Steps> = serde_json::from_slice(&fs::read(inputs).unwrap()).unwrap();
        return all.iter().for_each(|steps| counted(&mut [false, true].map(reviewer), steps));
    }
    if Command::new("valgrind").arg("--version").output().is_err() {
        return skip("it needs valgrind");
    }
    let all = Vec::from_iter(CASES.iter().flat_map(|(_, scene)| LENGTHS.map(|length| steps(scene(length)))));
    let counts = instructions(tempfile::tempdir().unwrap().path(), &all);
    let mut too_steep = Vec::<&str>::new();
    for ((what, _), counts) in CASES.iter().zip(counts.as_chunks::<3>().0) {
        let [short, long] = [1, 2].map(|at| (counts[at] - counts[0]) / (LENGTHS[at] - LENGTHS[0]) as f64);
        println!("{what}: {short:.0} instructions an item in a short list, and {long:.0} in a long one");
        assert!(short > 0.0, "{what}: the list was not read");
        too_steep.extend((long > MOST_GROWTH * short).then_some(*what));
    }
    assert!(too_steep.is_empty(), "{too_steep:?}");
}
