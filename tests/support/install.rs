//! The chart, installed by Helm. Its pods are stood in for by processes with the Deployment's arguments
//! and its ServiceAccount's token, behind a relay on the Service's address.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::cluster::write_kubeconfig;
use super::objects::{self, with};
use super::{Cluster, Relay, Server, run, wait_until, zonespread};

pub const NAMESPACE: &str = "zonespread";
pub const FENCE_NAMESPACE: &str = "zonespread-fences";
pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart");
/// Not the chart's 443, which only root may listen on.
const SERVICE_PORT: u16 = 14_443;

pub struct Install<'c> {
    pub cluster: &'c Cluster,
    pub replicas: Vec<Server>,
    pub service: Relay,
}

impl Cluster {
    /// `helm install` or `helm upgrade`. Pins are off unless the values ask for them, so that a test names each part
    /// that it needs.
    pub fn helm(&self, verb: &str, values: Value) {
        run(&mut self.helm_command(verb, CHART, with(json!({"pins": {"enabled": false}}), values)));
    }

    /// Unless the values say otherwise, a call that fails refuses the pod.
    pub fn helm_command(&self, verb: &str, chart: &str, values: Value) -> std::process::Command {
        let defaults = json!({
            "service": {"port": SERVICE_PORT}, "port": 18_443, "adminPort": 18_080,
            "webhook": {"failurePolicy": "Fail", "timeoutSeconds": 30},
        });
        std::fs::write(self.path("values.json"), with(defaults, values).to_string()).unwrap();
        let mut helm = self.tool("helm");
        helm.args([verb, "zonespread", chart, "--create-namespace", "--namespace", NAMESPACE, "--values"]);
        helm.arg(self.path("values.json"));
        helm
    }

    /// Installs the chart, starts replicas, and waits until the API server gets answers from them.
    pub fn install(&self, replicas: usize, values: Value) -> Install<'_> {
        self.helm("install", values);
        Install::start(self, replicas)
    }

    pub fn service_address(&self) -> SocketAddr {
        let service = self.get(&format!("/api/v1/namespaces/{NAMESPACE}/services/zonespread"));
        let port = service["spec"]["ports"][0]["port"].as_u64().unwrap() as u16;
        SocketAddr::new(service["spec"]["clusterIP"].as_str().unwrap().parse().unwrap(), port)
    }

    /// Starts a replica on an address of its own, which reaches the API server at `api`.
    pub fn start_replica(&self, api: SocketAddr) -> Server {
        let (mut command, log) = self.replica_command(api, None);
        Server::start(&mut command, &log)
    }

    /// The command and the log file of a replica. With `listen` it answers reviews there, with no relay in between.
    pub fn replica_command(
        &self,
        api: SocketAddr,
        listen: Option<SocketAddr>,
    ) -> (std::process::Command, std::path::PathBuf) {
        let deployment = self.get(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/zonespread"));
        let (spec, ip) = (&deployment["spec"]["template"]["spec"], self.new_address().to_string());
        let account = spec["serviceAccountName"].as_str().unwrap();
        let kubeconfig = self.kubeconfig_of(account, api);

        let args = spec["containers"][0]["args"].as_array().unwrap().iter().filter_map(Value::as_str);
        let args = args.map(|arg| match listen {
            Some(address) if arg.starts_with("--listen=") => format!("--listen={address}"),
            _ => arg.replace("[::]", &ip),
        });
        let mut command = zonespread();
        command.args(args).env("KUBECONFIG", kubeconfig);
        (command, self.path(&format!("{ip}.log")))
    }

    /// A kubeconfig with the token of a ServiceAccount in the webhook's namespace.
    pub fn kubeconfig_of(&self, account: &str, api: SocketAddr) -> std::path::PathBuf {
        let grant =
            self.post(&format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token"), &json!({"spec": {}}));
        let kubeconfig = self.path(&format!("{}.kubeconfig", self.new_address()));
        write_kubeconfig(&kubeconfig, api, grant["status"]["token"].as_str().unwrap());
        kubeconfig
    }

    pub fn wait_for_webhook(&self) {
        self.wait_for_effect(&objects::pod("probe"), objects::is_patched);
    }

    /// The PEM `caBundle` of the mutating or the validating registration.
    pub fn ca_bundle(&self, kind: &str) -> Vec<u8> {
        let registration = self.get(&Self::registration_path(kind));
        BASE64_STANDARD.decode(registration["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap_or("")).unwrap()
    }

    pub fn registration_path(kind: &str) -> String {
        format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/zonespread")
    }
}

impl<'c> Install<'c> {
    /// Starts the replicas all at once.
    pub fn start(cluster: &'c Cluster, count: usize) -> Self {
        let service = Relay::start(cluster.runtime.handle(), cluster.service_address());
        let commands: Vec<_> = (0..count).map(|_| cluster.replica_command(cluster.api_address, None)).collect();
        let replicas = std::thread::scope(|scope| {
            let start = |(mut command, log): (_, std::path::PathBuf)| {
                scope.spawn(move || Server::start(&mut command, &log).ready())
            };
            let starting: Vec<_> = commands.into_iter().map(start).collect();
            starting.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        let install = Self { cluster, replicas, service };
        install.update_endpoints();
        cluster.wait_for_webhook();
        install
    }

    /// Routes the Service to the replicas that are ready.
    pub fn update_endpoints(&self) {
        self.service.route_to(self.replicas.iter().filter(|replica| replica.is_ready()).map(|replica| replica.address));
    }

    /// Changes a ConfigMap, and waits until every replica has the change in force.
    #[track_caller]
    pub fn configure(&self, kind: &str, name: &str, text: &str) {
        let before: Vec<_> = self.replicas.iter().map(Server::revision).collect();
        self.cluster.put_config(kind, name, text).unwrap();
        wait_until("a new revision", || self.replicas.iter().all(|replica| !before.contains(&replica.revision())));
    }
}
