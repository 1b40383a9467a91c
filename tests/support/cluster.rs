//! Real etcd, kube-apiserver, kube-scheduler and Job controller. Nodes are plain objects, with no kubelet.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{Process, run, tools, wait_until, zonespread};

const ADMIN_TOKEN: &str = "admin-of-this-test";

pub struct Cluster {
    /// First, so that they end before their folder goes.
    processes: Vec<Process>,
    /// etcd and the API server, which a test may stop and start again.
    storage_and_api: Mutex<Vec<Process>>,
    api_args: String,
    pub(super) client: kube::Client,
    pub runtime: Runtime,
    pub api_address: SocketAddr,
    tools: &'static Path,
    folder: TempDir,
    /// Each cluster has a /24 of loopback addresses to itself, and so needs no free ports. This socket claims it.
    _claim: Option<TcpListener>,
    block: [u8; 2],
    next_host: AtomicU8,
}

impl Cluster {
    /// The whole control plane, or `None` after saying why the test is skipped.
    pub fn start() -> Option<Self> {
        Some(Self::api_server(&[])?.with_scheduler().with_controllers())
    }

    /// etcd and the API server alone, with further arguments for the latter.
    pub fn api_server(args: &[&str]) -> Option<Self> {
        let tools = tools()?;
        let (block, claim) = (0..10_000u32)
            .map(|offset| (std::process::id() * 31 + offset).to_le_bytes())
            .map(|[low, high, ..]| [64 + high % 64, low])
            .find_map(|[b, c]| Some(([b, c], TcpListener::bind((Ipv4Addr::new(127, b, c, 1), 19_999)).ok()?)))
            .unwrap();
        // ClusterIPs are loopback addresses, so a process that listens on one is called as a Service is in production.
        let ([b, c], args) = (block, args.join(" "));
        let args = format!(
            "--service-cluster-ip-range=127.{b}.{c}.128/25 --endpoint-reconciler-type=none \
             --disable-admission-plugins=ServiceAccount,TaintNodesByCondition {args}"
        );
        Some(Self { _claim: Some(claim), block, ..Self::api_server_at(tools, ([127, b, c, 1], 16_443).into(), &args) })
    }

    /// etcd and the API server on an address that the caller has to itself.
    pub fn api_server_at(tools: &'static Path, api_address: SocketAddr, args: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (ip, path) = (api_address.ip(), |name: &str| folder.path().join(name));
        run(zonespread().args(["dev-cert", "--host", &ip.to_string()]).arg(folder.path()));
        fs::write(path("tokens.csv"), format!("{ADMIN_TOKEN},admin,admin,system:masters\n")).unwrap();
        write_kubeconfig(&path("kubeconfig"), api_address, ADMIN_TOKEN);

        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let client = runtime.block_on(async {
            let (file, options) = (Kubeconfig::read_from(path("kubeconfig")).unwrap(), KubeConfigOptions::default());
            let mut config = kube::Config::from_custom_kubeconfig(file, &options).await.unwrap();
            (config.default_retry, config.proxy_url) = (false, None);
            kube::Client::try_from(config).unwrap()
        });
        let next_host = AtomicU8::new(2);
        let cluster = Self {
            processes: vec![],
            storage_and_api: Mutex::default(),
            api_args: args.into(),
            client,
            runtime,
            api_address,
            tools,
            folder,
            _claim: None,
            block: [0; 2],
            next_host,
        };
        cluster.start_api_server();
        cluster
    }

    /// Ends the API server and etcd, as a power cut would. etcd's data stays in the folder `etcd`.
    pub fn stop_api_server(&self) {
        self.storage_and_api.lock().unwrap().clear();
    }

    /// Starts etcd and the API server, and waits until they are ready.
    pub fn start_api_server(&self) {
        let (ip, port, args) = (self.api_address.ip(), self.api_address.port(), &self.api_args);
        let (clients, peers) = (format!("http://{ip}:12379"), format!("http://{ip}:12380"));
        let etcd = self.launch(
            "etcd",
            &format!(
                "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients} --advertise-client-urls={clients} \
                 --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
            ),
        );
        let api_server = self.launch(
            "kube-apiserver",
            &format!(
                "--etcd-servers={clients} --bind-address={ip} --advertise-address={ip} --secure-port={port} --cert-dir=. \
                 --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv \
                 --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key \
                 --service-account-issuer=test --authorization-mode=RBAC {args}"
            ),
        );
        let mut both = self.storage_and_api.lock().unwrap();
        *both = vec![api_server, etcd];
        wait_until("the API server", || {
            both.iter_mut().for_each(Process::assert_running);
            ["/readyz", "/api/v1/namespaces/default"].iter().all(|path| self.request("GET", path, None).is_ok())
        });
    }

    pub fn with_scheduler(self) -> Self {
        self.with_scheduler_scoring(0)
    }

    /// `percentage` is its `percentageOfNodesToScore`, where 0 is the default.
    pub fn with_scheduler_scoring(mut self, percentage: u8) -> Self {
        self.configure_scheduler(percentage);
        self.spawn("kube-scheduler", "--config=scheduler.json --secure-port=0");
        self
    }

    pub fn with_controllers(mut self) -> Self {
        self.spawn(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --controllers=job,cronjob,namespace,garbagecollector --secure-port=0 \
             --leader-elect=false --kube-api-qps=1000 --kube-api-burst=1000",
        );
        self
    }

    /// Starts a program of the control plane in the scratch folder.
    pub fn spawn(&mut self, program: &str, args: &str) {
        self.processes.push(self.launch(program, args));
    }

    fn launch(&self, program: &str, args: &str) -> Process {
        let mut command = self.tool(program);
        command.args(args.split_whitespace()).current_dir(self.folder.path());
        Process::spawn(&mut command, &self.path(&format!("{program}.log")))
    }

    /// A file in the cluster's scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A loopback address that nothing else uses, as a pod's own would be.
    pub fn new_address(&self) -> Ipv4Addr {
        Ipv4Addr::new(127, self.block[0], self.block[1], self.next_host.fetch_add(1, Ordering::Relaxed))
    }

    /// kubectl, helm or the like, as this cluster's administrator.
    pub fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(self.tools.join(program));
        command.env_clear().env("HOME", self.folder.path()).env("KUBECONFIG", self.path("kubeconfig"));
        command
    }

    /// The binary under test, as this cluster's administrator.
    pub fn zonespread(&self) -> Command {
        let mut command = zonespread();
        command.env("KUBECONFIG", self.path("kubeconfig"));
        command
    }
}

/// The file must be in the cluster's folder, beside `ca.crt`.
pub fn write_kubeconfig(path: &Path, server: SocketAddr, token: &str) {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": format!("https://{server}"), "certificate-authority": path.with_file_name("ca.crt")}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    fs::write(path, config.to_string()).unwrap();
}
