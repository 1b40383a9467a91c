//! Steps 1 to 4.

use super::*;
use crate::placement::Skip;

fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn annotated(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn owned_by(api_version: &str, kind: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "uid": "o", "controller": true}]}})
}

fn asking(resource: &str, amount: &str) -> Value {
    json!({"spec": {"initContainers": [{"resources": {"limits": {resource: amount}}}]}})
}

#[test]
fn skips_with_the_first_reason() {
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let by_field = json!({"nodeAffinity": {required: {"nodeSelectorTerms": [{"matchFields": [rule("metadata.name", "In", &["n"])]}]}}});
    let table = [
        (json!({"spec": {"nodeName": "n"}}), Skip::NodeName),
        (annotated(json!({"kubernetes.io/config.mirror": ""})), Skip::MirrorPod),
        (owned_by("apps/v1", "DaemonSet"), Skip::DaemonSet),
        (json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "n"}}}), Skip::NamesNodes),
        (json!({"spec": requiring(&[&[], &[rule("kubernetes.io/hostname", "In", &["n"])]])}), Skip::NamesNodes),
        (json!({"spec": {"affinity": by_field}}), Skip::NamesNodes),
        (json!({"spec": {"affinity": {"podAffinity": {required: [{}]}}}}), Skip::PodAffinity),
        (json!({"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/topology"}]}}), Skip::KueueTopology),
        (annotated(json!({"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"})), Skip::ExclusiveTopology),
        (owned_by("apps/v1", "StatefulSet"), Skip::NotBatch),
        (annotated(json!({"zonespread.dev/enabled": " No "})), Skip::FlagOff),
        (annotated(json!({"zonespread.dev/enabled": ""})), Skip::FlagInvalid),
        (annotated(json!({"zonespread.dev/enabled": null})), Skip::NotFlagged),
        (json!({"spec": requiring(&vec![&[rule("k", "Exists", &[])][..]; 5_001])}), Skip::TooLarge),
    ];
    let config = &config(&[("pool", ABC)]);
    for (changes, why) in table {
        let pod = job_pod(changes);
        assert_eq!(with_decision(config, &pod, &Namespace::PLAIN, |decision, _| decision.reason()), <&str>::from(why));
        assert_eq!(admit(config, &pod), pod);
    }
}

#[test]
fn knows_each_framework_and_puts_users_rules_first() {
    let config = config(&[("system", "workloads: [{name: mine, owner: Job.batch, labels: {team: x}, gang: true}]")]);
    let by_label = |key: &str| labelled(json!({key: "r"}));
    let table = [
        (by_label("spark-app-selector"), "spark", true),
        (by_label("ray.io/cluster"), "ray", true),
        (by_label("training.kubeflow.org/job-name"), "kubeflow", true),
        (by_label("jobset.sigs.k8s.io/jobset-uid"), "jobset", true),
        (by_label("jobset.sigs.k8s.io/jobset-name"), "jobset", true),
        (by_label("volcano.sh/job-name"), "volcano", true),
        (by_label("kueue.x-k8s.io/pod-group-name"), "kueue-group", true),
        (by_label("workflows.argoproj.io/workflow"), "argo", false),
        (by_label("dask.org/cluster-name"), "dask", true),
        (by_label("gateway.dask.org/cluster"), "dask", true),
        (by_label("spark.operator/spark-cluster-name"), "spark-cluster", true),
        (labelled(json!({"ray.io/cluster": "r", "ray.io/serve": "false"})), "ray-serve", false),
        (labelled(json!({"execution-id": "e", "node-id": "n0"})), "flyte", false),
        (by_label("nextflow.io/sessionId"), "nextflow", false),
        (by_label("dagster/run-id"), "dagster", false),
        (by_label("job.runner.gitlab.com/pod"), "gitlab", false),
        (by_label("kubernetes.jenkins.io/controller"), "jenkins", false),
        (by_label("tekton.dev/pipelineRun"), "tekton", false),
        (by_label("tekton.dev/taskRun"), "tekton", false),
        (labelled(json!({"dag_id": "d", "task_id": "t"})), "airflow", false),
        (owned_by("actions.github.com/v1alpha1", "EphemeralRunner"), "actions-runner", false),
        (by_label("runner-pod"), "actions-job", false),
        (labelled(json!({"app.kubernetes.io/managed-by": "tron"})), "tron", false),
        (by_label("dag_id"), "job", false),
        (asking("vpc.amazonaws.com/efa", "1"), "job", true),
        (asking("vpc.amazonaws.com/efa", "0"), "job", false),
        (owned_by("other.io/v1", "Job"), "flagged", false),
        (labelled(json!({"team": "x", "spark-app-selector": "r"})), "mine", true),
    ];
    for (changes, name, gang) in table {
        with_decision(&config, &job_pod(changes), &Namespace::PLAIN, |decision, _| {
            assert_eq!(
                decision.selection.workload.map(|workload| (workload.name(), workload.is_gang())),
                Some((name, gang))
            );
        });
    }
}

#[test]
fn takes_a_declared_group_or_a_mesh_for_a_gang_unless_ones_own_rule_says_no() {
    let (built_in, own) = (config(&[]), config(&[("system", "workloads: [{name: mine, owner: Job.batch}]")]));
    let workload = |config, changes: &Value, job: &str| {
        let pod = with(job_pod(labelled(json!({"batch.kubernetes.io/controller-uid": job}))), changes.clone());
        with_decision(config, &pod, &Namespace::PLAIN, |decision, _| {
            decision.selection.workload.map(|own| (own.is_gang(), own.run))
        })
        .unwrap()
    };
    let groups = [
        labelled(json!({"scheduling.x-k8s.io/pod-group": "g"})),
        annotated(json!({"scheduling.k8s.io/group-name": "g"})),
        annotated(json!({"kueue.x-k8s.io/pod-group-name": "g"})),
        json!({"spec": {"workloadRef": {"name": "w", "podGroup": "g"}}}),
        json!({"spec": {"schedulingGroup": {"podGroupName": "g"}}}),
    ];
    for group in &groups {
        let (is_gang, run) = workload(&built_in, group, "one");
        assert_eq!((is_gang, run), (true, workload(&built_in, group, "another").1), "{group}");
        assert!(!workload(&own, group, "one").0);
    }
    let indexed = annotated(json!({"batch.kubernetes.io/job-completion-index": "0"}));
    let meshed = with(indexed.clone(), json!({"spec": {"subdomain": "peers"}}));
    let is_gang = |config, changes| workload(config, changes, "one").0;
    assert_eq!(
        [is_gang(&built_in, &indexed), is_gang(&built_in, &meshed), is_gang(&own, &meshed)],
        [false, true, false]
    );
}

#[test]
fn tells_runs_apart_by_labels_then_owner_then_name() {
    let config = config(&[]);
    let run = |run_id: Option<&str>, owner: Option<&str>, name: &str| {
        let labels = json!({"dag_id": "d", "task_id": name, "run_id": run_id});
        let owners = owner.map(|uid| json!([{"uid": uid, "controller": true}]));
        let pod = job_pod(json!({"metadata": {"labels": labels, "ownerReferences": owners, "generateName": name}}));
        with_decision(&config, &pod, &Namespace::PLAIN, |decision, _| decision.selection.workload.unwrap().run)
    };
    assert_eq!(run(Some("1"), Some("x"), "a"), run(Some("1"), None, "b"));
    assert_ne!(run(Some("1"), None, "a"), run(Some("2"), None, "a"));
    assert_eq!(run(None, Some("x"), "a"), run(None, Some("x"), "b"));
    assert_ne!(run(None, Some("x"), "a"), run(None, Some("y"), "a"));
    assert_ne!(run(None, None, "a"), run(None, None, "b"));
}

#[test]
fn finds_the_pool_in_order() {
    let (config, key) = (config(&[("system", "poolKeys: [my/pool]")]), "karpenter.sh/nodepool");
    let pinned = |pool| [rule(key, "In", &[pool])];
    let table = [
        (json!({"metadata": {"labels": {key: "x"}, "annotations": {"zonespread.dev/pool": "p"}}}), "p"),
        (json!({"metadata": {"labels": {"my/pool": "x"}}, "spec": {"nodeSelector": {key: "p"}}}), "p"),
        (json!({"spec": {"nodeSelector": {key: "x", "my/pool": "p"}}}), "p"),
        (json!({"spec": requiring(&[&pinned("p"), &pinned("p")])}), "p"),
        (json!({"spec": requiring(&[&pinned("p"), &pinned("q")])}), "unpooled"),
        (
            json!({"metadata": {"labels": {"my/pool": "", key: "p"}, "annotations": {"zonespread.dev/pool": "a b"}}}),
            "p",
        ),
        (json!({"spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}}), "of-namespace"),
        (json!({"spec": {"nodeSelector": {"disk": "ssd"}}}), "unpooled"),
        (asking("nvidia.com/gpu", "1"), "unpooled"),
        (asking("nvidia.com/gpu", "0"), "of-namespace"),
        (json!({"spec": {"resourceClaims": [{"name": "gpu"}]}}), "unpooled"),
    ];
    let namespace = Namespace { pool: Some("of-namespace".into()), ..Namespace::PLAIN };
    for (changes, pool) in table {
        let mut pod = job_pod(labelled(json!({"zonespread.dev/pool": null})));
        json_patch::merge(&mut pod, &changes);
        with_decision(&config, &pod, &namespace, |decision, _| {
            assert_eq!(decision.selection.pool.unwrap().name, pool, "{changes}")
        });
    }
}

#[test]
fn rolls_out_by_whole_runs_that_stay_in() {
    let enabled = |percent: u8| -> Vec<usize> {
        let config = config(&[("system", &format!("rolloutPercent: {percent}"))]);
        let pod = |run: usize| {
            job_pod(
                json!({"metadata": {"annotations": null, "labels": {"batch.kubernetes.io/controller-uid": run.to_string()}}}),
            )
        };
        (0..400).filter(|run| admit(&config, &pod(*run)) != pod(*run)).collect()
    };
    let (few, many) = (enabled(10), enabled(50));
    assert!((25..=55).contains(&few.len()) && (170..=230).contains(&many.len()), "{} {}", few.len(), many.len());
    assert!(few.iter().all(|run| many.contains(run)));
    assert_eq!(enabled(100).len(), 400);
}

#[test]
fn guesses_nothing_about_a_namespace_that_could_not_be_read() {
    let config = config(&[("system", "rolloutPercent: 100")]);
    let reason =
        |changes| with_decision(&config, &job_pod(changes), &Namespace::UNKNOWN, |decision, _| decision.reason());
    assert_eq!(reason(json!({})), "spread");
    assert_eq!(reason(annotated(json!(null))), "namespace_unknown");
    assert_eq!(reason(labelled(json!(null))), "namespace_unknown");
}
