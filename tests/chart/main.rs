//! What the chart renders, and its alert rules.

#[path = "../support/mod.rs"]
mod support;

use std::process::{Command, Output};

use serde_json::{Value, json};

use self::support::{CHART, run, skip, tools};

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
    ] {
        let Some(output) = template(&values) else { return };
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{values}");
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
