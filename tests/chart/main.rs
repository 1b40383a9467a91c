//! What the chart renders, and its alert rules.

#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::process::{Command, Output};

use serde_json::{Value, json};

use self::support::{CHART, run, skip, tools, zonespread};

fn template(values: &Value) -> Option<Output> {
    let (helm, home) = (tools()?.join("helm"), tempfile::tempdir().unwrap());
    std::fs::write(home.path().join("values.json"), values.to_string()).unwrap();
    let mut command = Command::new(helm);
    command.env_clear().env("HOME", home.path()).current_dir(home.path());
    Some(
        command
            .args(["template", "zonespread", CHART, "--namespace=zonespread", "--values=values.json"])
            .output()
            .unwrap(),
    )
}

fn objects(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}

fn render(values: &Value) -> Option<Vec<Value>> {
    let output = template(values)?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(objects(&String::from_utf8(output.stdout).unwrap()))
}

#[test]
fn the_plain_manifests_are_the_charts_default() {
    let Some(rendered) = render(&json!({})) else { return };
    assert!(rendered == objects(include_str!("../../manifests/zonespread.yaml")), "run `make generate`");
    let chart = objects(include_str!("../../manifests/chart/Chart.yaml"));
    assert_eq!(chart[0]["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn every_option_renders_and_renders_the_same_twice() {
    let on = json!({"enabled": true});
    let values = json!({
        "port": 10250, "certManager": on, "serviceMonitor": on, "alerts": {"enabled": true, "labels": {"release": "p"}},
        "networkPolicy": {"enabled": true, "reviewsFrom": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]},
        "image": {"repository": "example.com/z", "digest": "sha256:00"}, "priorityClassName": "high",
        "pools": {"p": "  # indented\nnodeAffinity: {driver: 1.10}", "removed": null},
    });
    let Some(rendered) = render(&values) else { return };
    assert_eq!(Some(&rendered), render(&values).as_ref());

    let one =
        |kind: &str| rendered.iter().rfind(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"));
    let pod = &one("Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "example.com/z@sha256:00");
    assert_eq!(pod["containers"][0]["args"][1], "--listen=[::]:10250");
    assert_eq!(pod["priorityClassName"], "high");
    assert_eq!(pod["volumes"][0]["secret"]["secretName"], one("Certificate")["spec"]["secretName"]);
    assert_eq!(one("Certificate")["spec"]["dnsNames"], json!(["zonespread.zonespread.svc"]));
    assert_eq!(
        one("MutatingWebhookConfiguration")["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
        "zonespread/zonespread"
    );
    assert!(!one("Role").to_string().contains("secrets") && !one("ClusterRole").to_string().contains("patch"));
    assert_eq!(one("ConfigMap")["data"]["pool.yaml"].as_str().unwrap().trim_end(), values["pools"]["p"]);
    assert_eq!(one("NetworkPolicy")["spec"]["ingress"][1]["from"], values["networkPolicy"]["reviewsFrom"]);
    assert_eq!(one("PrometheusRule")["spec"], objects(include_str!("../../manifests/chart/files/alerts.yaml"))[0]);
    assert_eq!(one("ServiceMonitor")["spec"]["endpoints"][0]["port"], one("Service")["spec"]["ports"][1]["name"]);
}

#[test]
fn rejects_values_that_would_go_wrong() {
    for (values, cause) in [
        (json!({"replica": 3}), "replica"),
        (json!({"webhook": {"failurePolicy": "ignore"}}), "failurePolicy"),
        (json!({"pools": {"p": {"nodeAffinity": {"driver": [1.1]}}}}), "driver"),
        (json!({"hostNetwork": true, "port": 10250}), "kubelet"),
        (json!({"port": 8080}), "must differ"),
        (json!({"addresses": {"url": "http://exporter/metrics"}}), "needs addresses.match"),
        (json!({"pins": {"enabled": false}, "addresses": {"url": "http://e/", "match": "a=b"}}), "clusterView.enabled"),
        (json!({"networkPolicy": {"enabled": true}}), "needs networkPolicy.reviewsFrom"),
        (json!({"addresses": {"url": "https://exporter/metrics"}}), "url"),
        (json!({"addresses": {"match": "pods-.*"}}), "match"),
        (json!({"pools": {"p": {"stratgy": "none"}}}), "pools.p has the unknown field \"stratgy\""),
        (json!({"pools": {"p": "poolKeys: [a]"}}), "pools.p has the unknown field \"poolKeys\""),
        (json!({"system": "mode: enforse"}), "system.mode cannot be \"enforse\""),
        (json!({"system": "mode: [off"}), "system is not a YAML map"),
    ] {
        let Some(output) = template(&values) else { return };
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{values}");
    }
}

#[test]
fn accepts_config_as_people_write_it() {
    let pools = json!({"a": "", "b": "# later\n", "c": {}, "e": "gang_strategy: None", "d": "\u{feff}---\r\nversion: 1\r\nmode: off\r\nstrategy:\r\n"});
    render(&json!({"system": {"mode": false, "poolKeys": "team"}, "pools": pools}));
}

#[test]
fn the_chart_knows_the_configs_fields() {
    let fields = |kind: &str| {
        let schema: Value = serde_json::from_str(&run(zonespread().args(["schema", kind]))).unwrap();
        let lines = schema["properties"].as_object().unwrap().iter().map(|(name, field)| {
            let choices = field["enum"].as_array().into_iter().flatten().filter(|choice| choice.is_string());
            format!("    \"{name}\": {}", Value::from_iter(choices.cloned()))
        });
        format!("  \"{kind}\": {{\n{}\n  }}", Vec::from_iter(lines).join(",\n"))
    };
    let (path, text) =
        (format!("{CHART}/files/fields.json"), format!("{{\n{},\n{}\n}}\n", fields("system"), fields("pool")));
    if std::env::var_os("ZONESPREAD_UPDATE").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run `make generate`");
}

#[test]
fn the_view_and_its_cordons_each_add_only_their_own_rights() {
    let rights = |view: Value| {
        let all = render(&json!({"pins": {"enabled": false}, "clusterView": view}))?;
        let rules = all.iter().flat_map(|object| object["rules"].as_array()).flatten();
        let line = |rule: &Value| {
            let names = rule.get("resourceNames").map(Value::to_string).unwrap_or_default();
            format!("{}{names} {}", rule["resources"], rule["verbs"]).replace('"', "")
        };
        Some(BTreeSet::from_iter(rules.map(line)))
    };
    let Some(plain) = rights(json!({})) else { return };
    let view = rights(json!({"enabled": true})).unwrap();
    assert_eq!(
        Vec::from_iter(&view - &plain),
        [
            "[configmaps][cluster-autoscaler-status] [list,watch]",
            "[ec2nodeclasses] [list,watch]",
            "[leases] [get,list,watch,create,update,delete]",
            "[nodeclasses] [list,watch]",
            "[nodepools,nodeclaims] [list,watch]",
            "[nodes,pods,persistentvolumeclaims,persistentvolumes,events,resourcequotas] [list,watch]",
            "[storageclasses] [list,watch]",
        ]
    );
    let with_cordons = rights(json!({"enabled": true, "writeCordons": true})).unwrap();
    assert_eq!(Vec::from_iter(&with_cordons - &view), ["[configmaps] [create,update]"]);
    assert_eq!(rights(json!({"writeCordons": true})).unwrap(), plain);
}

#[test]
fn a_fence_takes_only_the_architecture_from_the_node_selector() {
    let values = json!({"nodeSelector": {"kubernetes.io/arch": "arm64", "group": "system"}});
    let Some(all) = render(&values) else { return };
    let one = |kind: &str| all.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(one("PodTemplate")["template"]["spec"]["nodeSelector"], json!({"kubernetes.io/arch": "arm64"}));
    assert_eq!(
        one("Deployment")["spec"]["template"]["spec"]["nodeSelector"],
        json!({"kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux", "group": "system"})
    );
}

#[test]
fn passes_the_addresses_flags_and_leaves_the_way_to_the_page_open() {
    let flags = |addresses: Value| {
        let policy = json!({"enabled": true, "reviewsFrom": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]});
        let all = render(&json!({"networkPolicy": policy, "addresses": addresses}))?;
        let spec = |kind: &str| &all.iter().find(|object| object["kind"] == kind).unwrap()["spec"];
        assert_eq!(spec("NetworkPolicy")["policyTypes"], json!(["Ingress"]));
        let args = spec("Deployment")["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
        Some(Value::from_iter(args.iter().filter_map(|arg| arg.as_str().unwrap().strip_prefix("--addresses-"))))
    };
    // Values that are reused from an earlier release have no `addresses`.
    let Some(none) = flags(Value::Null) else { return };
    assert_eq!(none, json!([]));
    let (url, awkward) = ("http://exporter:8080/metrics", r#"name=pods: \d{1,2} #"a""#);
    assert_eq!(
        flags(json!({"url": url, "match": awkward})).unwrap(),
        json!([format!("url={url}"), format!("match={awkward}")])
    );
    assert_eq!(
        flags(json!({"url": url, "match": ["a=1", "b=2"], "metric": "free", "zoneLabel": "zone"})).unwrap(),
        json!([format!("url={url}"), "match=a=1", "match=b=2", "metric=free", "zone-label=zone"])
    );
}

#[test]
fn the_dashboard_is_where_the_sidecar_looks_and_each_alert_links_to_its_runbook() {
    let values =
        json!({"dashboard": {"enabled": true}, "alerts": {"enabled": true, "runbookUrl": "https://example.com/r"}});
    let Some(rendered) = render(&values) else { return };
    let map = rendered.iter().find(|object| object["metadata"]["labels"]["grafana_dashboard"] == "1").unwrap();
    assert_eq!(map["data"]["zonespread.json"], include_str!("../../manifests/chart/files/dashboard.json"));

    let rules = rendered.iter().find(|object| object["kind"] == "PrometheusRule").unwrap();
    for rule in rules["spec"]["groups"][0]["rules"].as_array().unwrap() {
        let name = rule["alert"].as_str().unwrap();
        assert_eq!(rule["annotations"]["runbook_url"], format!("https://example.com/r#{}", name.to_lowercase()));
        assert!(include_str!("../../docs/runbooks.md").contains(&format!("\n## {name}\n")), "{name} has no runbook");
    }
}

#[test]
fn alerts_fire_when_they_should() {
    if Command::new("promtool").arg("--version").output().is_err() {
        return skip("it needs promtool, which is in Debian's package prometheus");
    }
    run(Command::new("promtool").args([
        "test",
        "rules",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/chart/alerts.yaml"),
    ]));
}

#[test]
fn pins_may_write_pods_only_in_a_namespace_that_holds_nothing_else() {
    let Some(all) = render(&json!({})) else { return };
    let writes_pods =
        |rule: &Value| rule["resources"].to_string().contains(r#""pods""#) && rule["verbs"] != json!(["list", "watch"]);
    let writers =
        all.iter().filter(|object| object["rules"].as_array().is_some_and(|rules| rules.iter().any(writes_pods)));
    let places = Vec::from_iter(writers.map(|role| json!([role["kind"], role["metadata"]["namespace"]])));
    assert_eq!(places, [json!(["Role", "zonespread-fences"])]);
    let there = all.iter().filter(|object| object["metadata"]["namespace"] == "zonespread-fences");
    let mut kinds = Vec::from_iter(there.filter_map(|object| object["kind"].as_str()));
    kinds.sort_unstable();
    assert_eq!(kinds, ["DaemonSet", "PodTemplate", "ResourceQuota", "Role", "RoleBinding"]);
    for shared in ["zonespread", "default", "kube-system"] {
        let refusal = template(&json!({"pins": {"enabled": true, "namespace": shared}})).unwrap().stderr;
        assert!(String::from_utf8_lossy(&refusal).contains("a namespace of its own"));
    }
}
