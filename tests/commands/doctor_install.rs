//! `doctor` names each fault of an install, once it is planted.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use insta::assert_snapshot;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use crate::support::objects::{FLAG, THREE_ZONES};
use crate::support::{Cluster, NAMESPACE, wait_until};

const FAILS_OPEN: &str = "dry run: not-patched";
const NONE: [&str; 0] = [];

impl Cluster {
    fn set_in_webhook(&self, path: &str, value: Value) {
        let patch = json!([{"op": "add", "path": format!("/webhooks/0/{path}"), "value": value}]);
        self.patch(&Self::registration_path("mutating"), &patch);
    }

    /// Stores a certificate that is valid between two days, counted from today, and returns its CA.
    fn store_certificate(&self, secret: &str, from: i64, to: i64) -> Value {
        let (mut ca, ca_key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "test CA");
        let (mut leaf, key) =
            (CertificateParams::new(["zonespread.zonespread.svc".into()]).unwrap(), KeyPair::generate().unwrap());
        let today = OffsetDateTime::from_unix_timestamp(jiff::Timestamp::now().as_second()).unwrap();
        (leaf.not_before, leaf.not_after) = (today + Duration::days(from), today + Duration::days(to));
        let bundle = ca.self_signed(&ca_key).unwrap().pem();
        let data = json!({"tls.crt": leaf.signed_by(&key, &Issuer::new(ca, ca_key)).unwrap().pem(), "tls.key": key.serialize_pem()});
        let path = format!("/api/v1/namespaces/{NAMESPACE}/secrets");
        let _ = self.request("DELETE", &format!("{path}/{secret}"), None);
        self.post(&path, &json!({"metadata": {"name": secret}, "stringData": data}));
        BASE64_STANDARD.encode(bundle).into()
    }

    /// The API server takes a moment to act on a changed registration or namespace.
    #[track_caller]
    fn wait_for_findings(&self, expected: &[&str]) {
        wait_until(&format!("the findings {expected:?}"), || self.findings("") == expected);
    }
}

/// With no replica, nothing repairs what is planted.
#[test]
fn names_each_broken_link() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    assert_eq!(cluster.findings(""), ["registration: not-registered"]);
    cluster.command("report").exits(2).says("not registered").says("--webhook-namespace");

    cluster.helm("install", json!({"webhook": {"failurePolicy": "Ignore"}}));
    assert_snapshot!(cluster.command("doctor").exits(1).text());
    cluster.set_endpoints(false);
    assert_eq!(cluster.findings(""), ["endpoints: no-endpoints", "caBundle: no-ca-bundle", FAILS_OPEN]);
    cluster.set_endpoints(true);

    for (from, to, code) in [(-9, -1, "expired"), (-89, 1, "expiring"), (1, 9, "not-yet-valid")] {
        cluster.set_in_webhook("clientConfig/caBundle", cluster.store_certificate("zonespread-tls", from, to));
        assert_eq!(cluster.findings(""), [&format!("certificate: {code}"), FAILS_OPEN]);
    }
    let secret = format!("/api/v1/namespaces/{NAMESPACE}/secrets/zonespread-tls");
    cluster.patch(&secret, &json!({"stringData": {"tls.crt": "placeholder"}}));
    assert_eq!(cluster.findings(""), ["certificate: bad-certificate", FAILS_OPEN]);
    assert_eq!(cluster.findings("--allow bad-certificate,not-patched"), NONE);
    cluster.command("doctor --allow expird").exits(2).says("expired");
    cluster.store_certificate("zonespread-tls", -1, 89);
    assert_eq!(cluster.findings(""), ["caBundle: untrusted", FAILS_OPEN]);
    cluster.set_in_webhook("clientConfig/caBundle", BASE64_STANDARD.encode("placeholder").into());
    assert_eq!(cluster.findings(""), ["caBundle: bad-ca-bundle", FAILS_OPEN]);

    let injected = json!({"metadata": {"annotations": {"cert-manager.io/inject-ca-from": "zonespread/zonespread"}}});
    cluster.patch(&Cluster::registration_path("mutating"), &injected);
    cluster.set_in_webhook("clientConfig/caBundle", cluster.store_certificate("zonespread-cert-manager", -1, 89));
    assert_eq!(cluster.findings(""), [FAILS_OPEN]);

    cluster.put_config("pool", "batch", "stratgy: none").unwrap();
    cluster.command("doctor").exits(1).says("the ConfigMap batch is rejected").says("did you mean `strategy`?");
    assert_eq!(cluster.findings("--allow not-patched,unproven"), ["config: config-rejected"]);
    cluster.put_config("pool", "batch", "").unwrap();
    cluster.put_config("system", "first", "").unwrap();
    cluster.put_config("system", "second", "").unwrap();
    assert_eq!(cluster.findings(""), ["config: config-shadowed", FAILS_OPEN]);
    cluster.delete(&Cluster::config_path("second"));

    let mut copy = cluster.get(&Cluster::registration_path("mutating"));
    copy["metadata"] = json!({"name": "zz-copy"});
    let registrations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.post(registrations, &copy);
    assert_eq!(cluster.findings(""), ["registration: several-installs", FAILS_OPEN]);
    cluster.delete(&format!("{registrations}/zz-copy"));

    // Only Kueue's registration has a say, and only if it is called after ours.
    let hook = |name: &str, group: &str, resource: &str| {
        json!({
            "name": name, "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "kueue-system", "name": "kueue"}},
            "objectSelector": {"matchLabels": {"never": "set"}},
            "rules": [{"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
        })
    };
    let kueues = [hook("mpod.kb.io", "", "pods"), hook("mworkload.kb.io", "kueue.x-k8s.io", "workloads")];
    cluster.post(registrations, &json!({"metadata": {"name": "kueue"}, "webhooks": kueues}));
    cluster.post(registrations, &json!({"metadata": {"name": "zz-other"}, "webhooks": kueues[..1]}));
    assert_eq!(cluster.findings(""), [FAILS_OPEN]);
    cluster.post(registrations, &json!({"metadata": {"name": "zz-kueue"}, "webhooks": kueues}));
    assert_eq!(cluster.findings(""), ["registration: before-kueue", FAILS_OPEN]);
    cluster.delete(&format!("{registrations}/zz-kueue"));

    cluster.set_in_webhook("failurePolicy", "Fail".into());
    cluster.wait_for_findings(&["dry run: call-failed"]);
    cluster.set_in_webhook("rules/0/operations", json!(["UPDATE"]));
    cluster.set_in_webhook("clientConfig/service/port", 14_444.into());
    cluster.wait_for_findings(&["registration: wrong-rules", "endpoints: wrong-port", FAILS_OPEN]);
    cluster.delete(&format!("/api/v1/namespaces/{NAMESPACE}/services/zonespread"));
    assert!(cluster.findings("").contains(&"endpoints: no-service".into()));
}

#[test]
fn proves_a_working_install_whatever_the_config() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install = cluster.install(1, json!({"webhook": {"failurePolicy": "Ignore"}}));
    cluster.set_endpoints(true);
    cluster.add_nodes([1, 1, 1]);
    cluster.patch(
        "/api/v1/namespaces/default",
        &json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );
    cluster.command("doctor").exits(0).says("a pod in default came back patched");
    cluster.command("doctor -n zonespread").exits(0);

    install.configure("system", "system", "mode: audit");
    cluster.command("doctor").exits(0).says("came back audited");
    install.configure("system", "system", "strategy: none");
    cluster.command("doctor").exits(0).says("with nothing to add");
    install.configure("system", "system", "mode: off");
    cluster.command("doctor").exits(1).says("it proves nothing: the mode is off");
    install.configure("system", "system", "");
    install.configure("pool", "batch", THREE_ZONES);
    assert_eq!(cluster.findings(""), NONE);

    // A pod that the webhook spares for its namespace's sake does not show a stale config.
    install.configure("pool", "a", "tolerations: [{key: spot, operator: Exists}]");
    let whitelist = r#"[{"operator": "Exists", "effect": "NoExecute"}]"#;
    cluster.create_namespace("strict", json!({"scheduler.alpha.kubernetes.io/tolerationsWhitelist": whitelist}));
    cluster.command("doctor -n strict").exits(0).says("whitelist lacks the pool's toleration");
    install.configure("pool", "a", "mode: off");
    cluster.delete("/api/v1/namespaces/strict");

    // A policy that refuses one pool's toleration is told from one that refuses every pod.
    let admission = "/apis/admissionregistration.k8s.io/v1";
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let rule = json!({"expression": "!object.spec.tolerations.exists(t, t.key == 'gpu')", "message": "no GPU nodes"});
    let policy = json!({"matchConstraints": {"resourceRules": [pods]}, "validations": [rule]});
    cluster
        .post(&format!("{admission}/validatingadmissionpolicies"), &json!({"metadata": {"name": "p"}, "spec": policy}));
    let binding = json!({"metadata": {"name": "p"}, "spec": {"policyName": "p", "validationActions": ["Deny"]}});
    cluster.post(&format!("{admission}/validatingadmissionpolicybindings"), &binding);
    for pool in ["after-batch", "gpu"] {
        install.configure("pool", pool, "tolerations: [{key: gpu, operator: Exists}]");
        cluster.wait_for_findings(&["dry run: patch-refused"]);
        cluster.command("doctor").says(&format!("a pod of the pool {pool} is refused")).says("no GPU nodes");
        install.configure("pool", pool, "mode: off");
    }

    // A quota that refuses every pod sends the dry run on to the next namespace.
    let quotas = "/api/v1/namespaces/default/resourcequotas";
    cluster.post(quotas, &json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}));
    cluster.patch(&format!("{quotas}/none/status"), &json!({"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}));
    cluster.command("doctor -n default").exits(1).says("the pod was refused in default");
    cluster.command("doctor").exits(0).says("a pod in kube-");

    cluster.set_in_webhook("namespaceSelector", json!({"matchLabels": {"batch": "yes"}}));
    cluster.command("doctor").exits(1).says("selects no namespace");
    cluster.create_namespace("team", json!({FLAG: "true"}));
    assert_eq!(cluster.findings(""), ["registration: flagged-but-excluded", "dry run: unproven"]);
    cluster.patch("/api/v1/namespaces/team", &json!({"metadata": {"labels": {"batch": "yes"}}}));
    cluster.wait_for_findings(&NONE);
    assert!(cluster.list("/api/v1/pods").is_empty());

    // As behind a firewall: every link looks sound, and no call arrives.
    install.service.route_to([]);
    install.service.drop_connections();
    cluster.wait_for_findings(&[FAILS_OPEN]);
    cluster.set_in_webhook("matchConditions", json!([{"name": "never", "expression": "false"}]));
    cluster.command("doctor").exits(1).says("matchConditions or objectSelector may leave it out");
}

#[test]
fn sees_a_replica_whose_config_is_stale() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    cluster.helm("install", json!({}));
    let link = crate::support::Relay::start(cluster.runtime.handle(), (cluster.api_address.ip(), 0).into());
    link.route_to([cluster.api_address]);
    let (mut command, log) = cluster.replica_command(link.address, Some(cluster.service_address()));
    let _replica = crate::support::Server::start(&mut command, &log).ready();
    cluster.wait_for_webhook();
    cluster.set_endpoints(true);

    link.route_to([]);
    link.drop_connections();
    cluster.put_config("system", "system", "strategy: rotate").unwrap();
    assert_eq!(cluster.findings(""), ["dry run: stale-config"]);

    link.route_to([cluster.api_address]);
    // The webhook's own account may read little of this, and what it may not is no finding.
    let account = command.get_envs().find(|(name, _)| *name == "KUBECONFIG").unwrap().1.unwrap();
    let ran = cluster.command(&format!("doctor --webhook-namespace {NAMESPACE} --kubeconfig {}", account.display()));
    ran.exits(0).says("unknown nodes the API server answered 403").says("unknown dry run nothing shows that pods are");
}

#[test]
fn shows_a_pause_and_does_not_blame_the_webhook_for_it() {
    let Some(cluster) = Cluster::api_server(&[]) else { return };
    let install = cluster.install(1, json!({}));
    cluster.set_endpoints(true);
    install.configure("pause", "pause", "{reason: zone b is sold out, until: 2999-01-01T00:00:00Z}");
    cluster.command("doctor").says("chooses no zone for any pod, until 2999").says("zone b is sold out");
    for text in ["pools: [batch]", "allChanges: true", "{allChanges: true, podsIn: [default]}"] {
        install.configure("pause", "pause", text);
        for flags in ["", "-n default"] {
            assert_eq!(cluster.findings(flags), ["pause: paused"], "{text} {flags}");
        }
    }
    cluster.command("doctor").says("changes nothing in pods in the namespace default").says("came back patched");
    install.configure("pause", "pause", "until: 2020-01-01T00:00:00Z");
    assert_eq!(cluster.findings(""), NONE);
}
