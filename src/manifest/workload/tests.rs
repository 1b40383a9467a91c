use super::*;
use crate::model::labels::keys;

fn job(spec: Value) -> Result<PodTemplate, Error> {
    let mut job = json!({"metadata": {"name": "j"}, "spec": {"template": {"spec": {}}}});
    json_patch::merge(&mut job["spec"], &spec);
    Ok(expand("Job", &job, "default")?.remove(0))
}

#[test]
fn counts_the_pods_that_run_at_once() {
    let specs = [json!({}), json!({"parallelism": 8}), json!({"parallelism": 8, "completions": 3})];
    assert_eq!(specs.map(|spec| job(spec).unwrap().count), [1, 8, 3]);
    assert!(matches!(job(json!({"parallelism": -1})), Err(Error::Count(field)) if field == "parallelism"));
}

#[test]
fn accepts_unquoted_values_and_names_them() {
    let template = job(json!({"template": {"metadata": {"annotations": {keys::ENABLED: true}}}})).unwrap();
    assert_eq!(template.json["metadata"]["annotations"][keys::ENABLED], "true");
    assert_eq!(template.unquoted, [keys::ENABLED]);
}

#[test]
fn rejects_a_job_of_another_group() {
    let other = json!({"apiVersion": "jobs.example.com/v1", "spec": {"tasks": []}});
    assert!(matches!(expand("Job", &other, "default"), Err(Error::UnknownKind)));
}

fn pods(kind: &str, spec: Value) -> Result<Vec<PodTemplate>, Error> {
    expand(kind, &json!({"metadata": {"name": "x"}, "spec": spec}), "default")
}

#[test]
fn every_kind_is_described_once() {
    let kinds: Vec<_> = operator_kinds().collect();
    assert!(kinds.contains(&("batch.volcano.sh", "Job")), "kinds.yaml does not parse");
    assert_eq!(std::collections::BTreeSet::from_iter(&kinds).len(), kinds.len());
}

#[test]
fn works_out_sparks_requests_as_spark_does() {
    let executor =
        |spec| pods("SparkApplication", spec).unwrap().remove(1).json["spec"]["containers"][0]["resources"].take();
    let table = [
        (json!({}), "1", "1408Mi"),
        (json!({"type": "Scala", "executor": {"cores": 4, "memory": "10g"}}), "4", "11264Mi"),
        (
            json!({"type": "Python", "executor": {"cores": 4, "coreRequest": "3500m", "memory": "10G"}}),
            "3500m",
            "14336Mi",
        ),
        (json!({"executor": {"memory": "512m", "memoryOverhead": "100"}}), "1", "612Mi"),
        (json!({"memoryOverheadFactor": "0.5", "sparkConf": {"spark.executor.memory": "2g"}}), "1", "3072Mi"),
    ];
    for (spec, cpu, memory) in table {
        assert_eq!(executor(spec.clone())["requests"], json!({"cpu": cpu, "memory": memory}), "{spec}");
    }
    assert_eq!(
        executor(json!({"executor": {"gpu": {"name": "amd.com/gpu", "quantity": 2}}}))["limits"]["amd.com/gpu"],
        2
    );
    let by_conf =
        json!({"spark.executor.resource.gpu.vendor": "nvidia.com", "spark.executor.resource.gpu.amount": "1"});
    assert_eq!(executor(json!({"sparkConf": by_conf}))["limits"]["nvidia.com/gpu"], "1");
}

#[test]
fn gives_an_argo_step_its_own_settings_before_the_workflows_and_only_the_volumes_that_it_mounts() {
    let spec = json!({
        "nodeSelector": {"a": "workflow", "b": "workflow"},
        "volumes": [{"name": "unused", "persistentVolumeClaim": {"claimName": "c"}}],
        "volumeClaimTemplates": [{"metadata": {"name": "work"}}],
        "templates": [
            {"name": "main", "tolerations": [{"key": "k"}], "dag": {"tasks": [{"templateRef": {"name": "t"}}]}},
            {"name": "plain", "container": {"image": "i"}},
            {"name": "own", "nodeSelector": {"a": "own"}, "script": {"volumeMounts": [{"name": "work"}]}},
        ],
    });
    let [plain, own] = <[_; 2]>::try_from(pods("Workflow", spec).unwrap()).unwrap();
    assert_eq!(
        (&plain.json["spec"]["nodeSelector"]["a"], &plain.json["spec"]["volumes"]),
        (&json!("workflow"), &Value::Null)
    );
    assert_eq!(own.json["spec"]["nodeSelector"], json!({"a": "own"}));
    assert_eq!(
        own.json["spec"]["volumes"],
        json!([{"name": "work", "persistentVolumeClaim": {"claimName": "x-work"}}])
    );
    assert_eq!(
        own.role.unwrap().unread,
        ["spec.templates[0].tolerations", "spec.templates[0].dag.tasks[0].templateRef"]
    );
}

#[test]
fn counts_ray_workers_within_their_bounds() {
    let count = |mut group: Value| {
        group["template"] = json!({"spec": {}});
        pods("RayCluster", json!({"workerGroupSpecs": [group]})).unwrap()[0].count
    };
    let groups = [json!({}), json!({"minReplicas": 2}), json!({"replicas": 9, "maxReplicas": 3, "numOfHosts": 4})];
    assert_eq!(groups.map(count), [0, 2, 12]);
}

#[test]
fn rejects_a_malformed_role_with_its_path() {
    let table = [
        (
            "RayCluster",
            json!({"workerGroupSpecs": [{"groupName": "g"}]}),
            "spec.workerGroupSpecs[0] has no pod template",
        ),
        ("RayCluster", json!({"workerGroupSpecs": "none"}), "spec.workerGroupSpecs must be a list"),
        ("RayJob", json!({"clusterSelector": {}}), "describes no pod"),
        (
            "TFJob",
            json!({"tfReplicaSpecs": {"PS": {"replicas": "two", "template": {"spec": {}}}}}),
            "PS.replicas is not a whole",
        ),
        (
            "TFJob",
            json!({"tfReplicaSpecs": {"PS": {"template": {"metadata": {"labels": []}, "spec": {}}}}}),
            "must be maps",
        ),
        ("SparkApplication", json!({"driver": {"memory": "4Gi"}}), "spec.driver.memory must be a size"),
        ("SparkApplication", json!({"driver": {"labels": ["a"]}}), "spec.driver.labels must be a map"),
        ("SparkApplication", json!({"type": "scala"}), "spec.type must be Java, Scala, Python or R"),
        ("SparkApplication", json!({"driver": 5}), "spec.driver must be a map"),
        ("SparkApplication", json!({"driver": {"template": {"spec": 5}}}), "no pod template"),
        ("JobSet", json!({"replicatedJobs": [{"name": "a", "template": {"spec": 5}}]}), "no pod template"),
        ("Pytorchjob", json!({}), "did you mean PyTorchJob?"),
    ];
    for (kind, spec, cause) in table {
        let error = pods(kind, spec).unwrap_err().to_string();
        assert!(error.contains(cause), "{kind}: {error}");
    }
}

#[test]
fn rejects_a_name_that_the_api_server_would() {
    let error = expand("SparkApplication", &json!({"metadata": {"name": "Café"}, "spec": {}}), "default").unwrap_err();
    assert!(error.to_string().contains("metadata.name must be lower-case"), "{error}");
}
