//! One real node: containerd and a kubelet, in namespaces of their own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::objects::ZONE;
use crate::support::{Cluster, Process, run, wait_until};

/// The node's address, the API server's, and the `kubernetes` Service's: so pods need no kube-proxy to reach it.
pub const ADDRESS: [u8; 4] = [10, 96, 0, 1];
pub const IDLE_IMAGE: &str = "localhost/idle:test";
const IS_INSIDE: &str = "ZONESPREAD_TEST_INSIDE";

/// The folder under which Debian's packages are installed, or unpacked.
fn runtime() -> PathBuf {
    std::env::var_os("ZONESPREAD_TEST_RUNTIME").map_or("/".into(), PathBuf::from)
}

fn search_path() -> OsString {
    let own = std::env::var_os("PATH").unwrap_or_default();
    let all =
        ["usr/bin", "usr/sbin"].map(|folder| runtime().join(folder)).into_iter().chain(std::env::split_paths(&own));
    std::env::join_paths(all).unwrap()
}

fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).env_clear().env("PATH", search_path());
    command
}

/// Starts this program again with its own network, mounts and processes, all of which end with it.
pub fn isolate() {
    if std::env::var_os(IS_INSIDE).is_none() {
        for file in ["usr/bin/containerd", "usr/sbin/runc", "usr/lib/cni/ptp"].map(|file| runtime().join(file)) {
            assert!(file.exists(), "there is no {}: see docs/development.md", file.display());
        }
        assert!(rustix::process::geteuid().is_root(), "a kubelet needs root");
        let mut unshare = Command::new("unshare");
        unshare.args("--net --mount --uts --cgroup --pid --fork --kill-child --mount-proc".split(' '));
        panic!(
            "unshare: {}",
            unshare.arg(std::env::current_exe().unwrap()).env(IS_INSIDE, "1").env("TMPDIR", "/run").exec()
        );
    }
    let sh = |line: &str| drop(run(&mut command(line)));
    sh("mount --make-rshared /");
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
    for folder in ["/run", "/var/lib", "/var/log", "/sys/fs/cgroup"] {
        sh(&format!("mount -t tmpfs none {folder}"));
    }
    // Mounted afresh, each hierarchy has our own cgroup as its root.
    for fields in mounts.lines().map(|line| Vec::from_iter(line.split(' '))) {
        if let [_, folder, kind @ ("cgroup" | "cgroup2"), options, ..] = fields[..] {
            fs::create_dir_all(folder).unwrap();
            sh(&format!("mount -t {kind} -o {options} none {folder}"));
        }
    }
    // The kubelet would set these for the whole machine. It finds them set already, in files of our own.
    for folder in ["vm", "kernel"] {
        sh(&format!("mount --bind -o ro /proc/sys/{folder} /proc/sys/{folder}"));
    }
    for (setting, value) in [("vm/overcommit_memory", "1"), ("kernel/panic", "10"), ("kernel/panic_on_oops", "1")] {
        let file = format!("/run/{}", setting.replace('/', "."));
        fs::write(&file, value).unwrap();
        sh(&format!("mount --bind {file} /proc/sys/{setting}"));
    }
    sh("ip link set lo up");
    sh("ip link add uplink type veth peer name far-end");
    sh(&format!("ip address add {}/24 dev uplink", std::net::Ipv4Addr::from(ADDRESS)));
    ["uplink", "far-end"].iter().for_each(|link| sh(&format!("ip link set {link} up")));
    sh("ip route add default dev uplink");
}

/// Starts the node, with an image of the binary and one that only sleeps, and waits until it is Ready.
pub fn start(cluster: &Cluster) -> [Process; 2] {
    let plugin = json!({"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}});
    fs::create_dir("/run/cni.d").unwrap();
    fs::write(
        "/run/cni.d/pods.conflist",
        json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [plugin]}).to_string(),
    )
    .unwrap();
    let config = format!(
        "version = 2
         disabled_plugins = ['io.containerd.internal.v1.opt']
         [plugins.'io.containerd.grpc.v1.cri']
         sandbox_image = '{IDLE_IMAGE}'
         disable_apparmor = true
         restrict_oom_score_adj = true
         containerd.snapshotter = 'native'
         cni = {{conf_dir = '/run/cni.d', bin_dir = '{}'}}",
        runtime().join("usr/lib/cni").display()
    );
    fs::write("/run/containerd.toml", config).unwrap();
    let mut containerd =
        Process::spawn(&mut command("containerd --config /run/containerd.toml"), &cluster.path("containerd.log"));
    wait_until("containerd", || {
        containerd.assert_running();
        command("ctr version").output().unwrap().status.success()
    });
    load_image(IDLE_IMAGE, Path::new("/bin/sleep"), &["infinity"]);
    load_image("localhost/zonespread:test", Path::new(env!("CARGO_BIN_EXE_zonespread")), &[]);

    // It manages neither cgroups, disk space nor iptables, which a machine inside a container may not let it.
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "featureGates": {"KubeletInUserNamespace": true}, "oomScoreAdj": 0, "failSwapOn": false,
        "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "makeIPTablesUtilChains": false,
        "localStorageCapacityIsolation": false, "imageGCHighThresholdPercent": 100, "evictionHard": {"memory.available": "1Mi"},
    });
    fs::write("/run/kubelet.json", config.to_string()).unwrap();
    let mut kubelet = cluster.tool("kubelet");
    kubelet.env("PATH", search_path()).args(["--config=/run/kubelet.json", "--hostname-override=node"]);
    kubelet.args([format!("--node-labels={ZONE}=a"), format!("--node-ip={}", cluster.api_address.ip())]);
    let mut kubelet =
        Process::spawn(kubelet.arg("--kubeconfig").arg(cluster.path("kubeconfig")), &cluster.path("kubelet.log"));
    wait_until("the node", || {
        kubelet.assert_running();
        cluster
            .tool("kubectl")
            .args(["wait", "node/node", "--for=condition=Ready", "--timeout=1s"])
            .output()
            .unwrap()
            .status
            .success()
    });
    [kubelet, containerd]
}

/// As the Dockerfile's last stage, but with the libraries that a test build needs.
fn load_image(name: &str, program: &Path, args: &[&str]) {
    let buildah = |line: &str| {
        command(&format!("buildah --root /run/images --runroot /run/building --storage-driver vfs {line}"))
    };
    let container = run(&mut buildah("from scratch")).trim().to_owned();
    run(buildah(&format!("copy {container}")).arg(program).arg("/program"));
    for library in run(command("ldd").arg(program)).split_whitespace().filter(|word| word.starts_with('/')) {
        run(buildah(&format!("copy {container}")).arg(fs::canonicalize(library).unwrap()).arg(library));
    }
    let entrypoint = json!([&["/program"], args].concat());
    run(&mut buildah(&format!("config --user 65532:65532 --entrypoint {entrypoint} {container}")));
    run(&mut buildah(&format!("commit {container} docker-archive:/run/{container}.tar:{name}")));
    run(&mut command(&format!("ctr --namespace k8s.io images import --snapshotter native /run/{container}.tar")));
}
