//! Kubeconfigs as people have them, and the cause where the cluster cannot be reached.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::running::{Ran, fixture};
use crate::support::zonespread;

fn closed_port() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// Two files, as in a `KUBECONFIG` list: the cluster is in one, and the user and the context in the other.
fn kubeconfigs(folder: &tempfile::TempDir, user: Value) -> [PathBuf; 2] {
    let ca = BASE64_STANDARD.encode(rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
    let cluster = json!({"server": format!("https://{}", closed_port()), "certificate-authority-data": ca});
    let contexts = json!([{"name": "x", "context": {"cluster": "c", "user": "u"}}]);
    [
        ("clusters", json!({"clusters": [{"name": "c", "cluster": cluster}]})),
        ("users", json!({"current-context": "x", "contexts": contexts, "users": [{"name": "u", "user": user}]})),
    ]
    .map(|(name, config)| {
        std::fs::write(folder.path().join(name), config.to_string()).unwrap();
        folder.path().join(name)
    })
}

fn doctor(listed: &[PathBuf], variables: &[(&str, &str)]) -> Ran {
    let mut command = zonespread();
    command.env("KUBECONFIG", std::env::join_paths(listed).unwrap()).envs(variables.iter().copied());
    Ran::of(command, "doctor", b"").exits(2)
}

#[test]
fn skips_a_missing_file_in_the_list_but_not_a_broken_one() {
    let folder = tempfile::tempdir().unwrap();
    let ([clusters, users], other) = (kubeconfigs(&folder, json!({})), folder.path().join("other"));
    let listed = [other.clone(), clusters, PathBuf::new(), users];
    doctor(&listed, &[]).says("cannot reach the API server: Connection refused");
    doctor(&listed[..1], &[]).says("cannot find a cluster").says("/other");
    std::fs::write(other, "clusters: [").unwrap();
    doctor(&listed, &[]).says("cannot find a cluster");
}

#[test]
fn names_a_client_certificate_of_version_1() {
    let (folder, key) = (tempfile::tempdir().unwrap(), rcgen::KeyPair::generate().unwrap().serialize_pem());
    let [certificate, key] = [fixture("x509-v1.crt"), key].map(|pem| BASE64_STANDARD.encode(pem));
    let user = json!({"client-certificate-data": certificate, "client-key-data": key});
    assert!(
        !doctor(&kubeconfigs(&folder, user), &[]).says("client certificate is X.509 v1").err.contains("private key")
    );
}

#[test]
fn names_the_proxy_but_not_its_password() {
    let (folder, proxy) = (tempfile::tempdir().unwrap(), closed_port());
    let (listed, url) = (kubeconfigs(&folder, json!({})), format!("http://me:hunter2@{proxy}"));
    let ran = doctor(&listed, &[("HTTPS_PROXY", &url)]).says(&format!("through the proxy http://{proxy}"));
    assert!(!ran.err.contains("hunter2"));
    assert!(!doctor(&listed, &[("HTTPS_PROXY", &url), ("NO_PROXY", "127.0.0.1")]).err.contains("proxy"));
}
