//! Files that change under a running server.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::objects::{first_required_values, is_patched, manifests, pod};
use crate::support::{Connection, Standalone, run, wait_until, zonespread};

fn in_zone(pool: &str, zone: &str) -> String {
    manifests(&[("pool", pool, &format!("nodeAffinity: {{topology.kubernetes.io/zone: {zone}}}"))])
}

#[test]
fn config_files_reload_and_broken_ones_change_nothing() {
    let server = Standalone::start(&in_zone("batch", "a"));
    let zones = |pool| first_required_values(&server.admit(&pod(pool))).concat();
    let write = |file: &str, text: &str| fs::write(server.path("config").join(file), text).unwrap();

    write("config.yaml", &in_zone("batch", "b"));
    wait_until("the edit", || zones("batch") == "b");

    write("config.yaml", &in_zone("batch", "[]"));
    write("more.yml", &(in_zone("more", "c") + &in_zone("never-good", "[]")));
    wait_until("both rejections", || server.metric(r#"config_errors{reason="rejected"}"#) == 2.0);
    assert_eq!((zones("batch"), zones("more")), ("b".into(), "c".into()));
    assert!(!is_patched(&server.admit(&pod("never-good"))));

    write("more.yml", "kind: [");
    wait_until("the unreadable file", || server.metric(r#"config_errors{reason="unreadable_file"}"#) == 1.0);
    assert_eq!(zones("more"), "c");

    fs::remove_file(server.path("config/more.yml")).unwrap();
    wait_until("the deletion", || zones("more").is_empty());
}

#[test]
fn an_emptied_file_keeps_what_it_held_until_it_is_deleted() {
    let server = Standalone::start(&manifests(&[("system", "system", "mode: off")]));
    let file = server.path("config/config.yaml");
    for (round, blank) in ["", "\u{feff}\r\n"].into_iter().enumerate() {
        fs::write(&file, blank).unwrap();
        wait_until("the warning", || server.process.log().matches("config.yaml is empty").count() > round);
        assert_eq!(server.metric(r#"config_errors{reason="unreadable_file"}"#), 1.0);
        assert!(!is_patched(&server.admit(&pod("batch"))));
    }
    fs::remove_file(&file).unwrap();
    wait_until("the deletion", || is_patched(&server.admit(&pod("batch"))) && server.metric("config_errors") == 0.0);
}

#[test]
fn certificates_reload_through_a_symlink_swap_and_a_bad_pair_changes_nothing() {
    let server = Standalone::start("");
    let serves = |version: &str| {
        Connection::tls(server.address, "localhost", &fs::read(server.path(version).join("ca.crt")).unwrap()).is_ok()
    };
    // As the kubelet does it: each file is a link into `..data`, which is itself a link that is replaced.
    let point = |link: &str, target: &str| {
        symlink(target, server.path("tls/new"))
            .and_then(|()| fs::rename(server.path("tls/new"), server.path(link)))
            .unwrap();
    };
    for version in ["one", "two", "mismatched"] {
        run(zonespread().arg("dev-cert").arg(server.path(version)));
    }
    fs::copy(server.path("one/tls.key"), server.path("mismatched/tls.key")).unwrap();
    point("tls/..data", "../one");
    point("tls/tls.crt", "..data/tls.crt");
    point("tls/tls.key", "..data/tls.key");
    wait_until("the first", || serves("one"));

    point("tls/..data", "../two");
    wait_until("the second", || serves("two"));

    let errors = server.metric("certificate_errors_total");
    point("tls/..data", "../mismatched");
    wait_until("the refusal", || server.metric("certificate_errors_total") > errors);
    assert!(serves("two") && server.is_ready());
}
