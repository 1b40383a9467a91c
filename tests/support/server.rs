//! A running `zonespread serve`.

use std::fs;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Connection, Process, Reply, run, wait_for, wait_until, zonespread};

pub struct Server {
    pub process: Process,
    pub address: SocketAddr,
    pub admin: SocketAddr,
}

impl Server {
    /// Starts it, and learns its addresses from its log.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let mut process = Process::spawn(command, log);
        let line: Value = wait_for("the server to listen", || {
            process.assert_running();
            serde_json::from_str(process.log().lines().find(|line| line.contains(r#""listening""#))?).ok()
        });
        let address = |field: &str| line[field].as_str().unwrap().parse().unwrap();
        Self { address: address("listen"), admin: address("admin_listen"), process }
    }

    pub fn get(&self, path: &str) -> Option<Reply> {
        Connection::plain(self.admin).and_then(|mut connection| connection.call("GET", path, b"")).ok()
    }

    pub fn is_ready(&self) -> bool {
        self.get("/readyz").is_some_and(|reply| reply.status == 200)
    }

    pub fn ready(self) -> Self {
        wait_until("the server to be ready", || self.is_ready());
        self
    }

    /// The line of `/metrics` that names the config in force.
    pub fn revision(&self) -> Option<String> {
        let metrics = self.get("/metrics").unwrap().body;
        metrics.lines().find(|line| line.starts_with("zonespread_config_info")).map(String::from)
    }

    /// The most resident memory that it has had. It needs Linux.
    pub fn peak_megabytes(&self) -> f64 {
        self.megabytes("VmHWM:")
    }

    /// The part of its resident memory that is the program's files.
    pub fn program_megabytes(&self) -> f64 {
        self.megabytes("RssFile:")
    }

    fn megabytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    /// The sum of the series whose line starts with `zonespread_` and then `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        let (text, prefix) = (self.get("/metrics").unwrap().body, format!("zonespread_{prefix}"));
        let values = text.lines().filter(|line| line.starts_with(&prefix)).map(|line| line.rsplit(' ').next().unwrap());
        values.map(|value| value.parse::<f64>().unwrap()).sum()
    }
}

/// A server with no cluster: its config and certificate are files in a folder of its own.
pub struct Standalone {
    server: Server,
    pub folder: TempDir,
}

impl Standalone {
    /// The command for a folder that holds `config/` and `tls/`, which are made here.
    pub fn prepare(manifests: &str) -> (Command, TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        run(zonespread().arg("dev-cert").arg(path("tls")));
        fs::create_dir(path("config")).unwrap();
        fs::write(path("config/config.yaml"), manifests).unwrap();
        let mut command = zonespread();
        command.args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--config"]).arg(path("config"));
        command.env("ZONESPREAD_TLS_CERT", path("tls/tls.crt")).env("ZONESPREAD_TLS_KEY", path("tls/tls.key"));
        (command, folder)
    }

    pub fn start(manifests: &str) -> Self {
        Self::start_with(manifests, &[])
    }

    pub fn start_with(manifests: &str, args: &[&str]) -> Self {
        let (mut command, folder) = Self::prepare(manifests);
        Self { server: Server::start(command.args(args), &folder.path().join("log")).ready(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn connect(&self) -> Connection {
        Connection::tls(self.address, "localhost", &fs::read(self.path("tls/ca.crt")).unwrap()).unwrap()
    }

    /// The pod as the API server would store it.
    pub fn admit(&self, pod: &Value) -> Value {
        let reply = self.connect().call("POST", "/mutate?timeout=3s", &super::objects::review(pod)).unwrap();
        assert_eq!(reply.status, 200, "{reply:?}");
        super::objects::patched(pod, reply.body.as_bytes())
    }
}

impl Deref for Standalone {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl DerefMut for Standalone {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.server
    }
}
