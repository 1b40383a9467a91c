//! Finds, or installs, the control plane's binaries.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

const BINARIES: [&str; 6] = ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", "helm"];
const DEFAULT_VERSION: &str = "1.34.3";

/// Says that this test did not run, past the test runner's capture. In CI that is a failure.
pub fn skip(why: &str) {
    assert!(env::var_os("CI").is_none_or(|ci| ci.is_empty() || ci == "false"), "CI may not skip a test: {why}");
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", std::thread::current().name().unwrap_or("a test"));
}

/// The folder that holds the binaries, or `None` after saying how to get them.
pub fn tools() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| env::var_os("ZONESPREAD_TEST_BIN").map(PathBuf::from).or_else(install));
    let Some(folder) = folder else {
        skip(&format!(
            "it needs a control plane. On Linux, install micromamba, mamba or conda, or set ZONESPREAD_TEST_BIN to a folder with {}",
            BINARIES.join(", ")
        ));
        return None;
    };
    BINARIES.iter().for_each(|name| assert!(folder.join(name).exists(), "{} has no {name}", folder.display()));
    Some(folder)
}

fn install() -> Option<PathBuf> {
    let version = env::var("ZONESPREAD_TEST_KUBERNETES").unwrap_or_else(|_| DEFAULT_VERSION.into());
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let prefix = cache.join(format!("kubernetes-{version}"));
    fs::create_dir_all(cache).unwrap();
    let lock = fs::File::create(cache.join("install.lock")).unwrap();
    lock.lock().unwrap();
    if !prefix.join("complete").exists() {
        let works =
            |program: &&str| cfg!(target_os = "linux") && Command::new(program).arg("--version").output().is_ok();
        let installer = ["micromamba", "mamba", "conda"].into_iter().find(works)?;
        let _ = writeln!(std::io::stderr(), "installing Kubernetes {version} from conda-forge with {installer}");
        let _ = fs::remove_dir_all(&prefix);
        super::run(
            Command::new(installer)
                .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
                .arg(&prefix)
                .args([format!("kubernetes-server={version}"), format!("kubernetes-client={version}")])
                .args(["etcd", "kubernetes-helm"]),
        );
        fs::write(prefix.join("complete"), "").unwrap();
    }
    Some(prefix.join("bin"))
}

/// A program that the user has brought.
pub fn located(variable: &str, what: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable} to {what}: see docs/development.md")).into()
}
