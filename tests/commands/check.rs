use insta::assert_snapshot;
use serde_json::json;

use crate::running::{fixture, offline, piped};
use crate::support::objects::manifests;

#[test]
fn accepts_a_clean_config() {
    assert_eq!(
        offline("check --strict config.yaml cordon.yaml").exits(0).text(),
        "4 ConfigMaps: 0 errors, 0 warnings\n"
    );
}

#[test]
fn reports_every_error_with_its_line() {
    assert_snapshot!(offline("check broken.yaml").exits(1).text());
}

#[test]
fn warns_of_what_is_legal_but_risky() {
    assert_snapshot!(offline("check risky.yaml").exits(0).text());
}

#[test]
fn fails_on_warnings_only_if_strict() {
    let open = manifests(&[("pool", "open", "strategy: spread")]);
    piped("check --strict -", manifests(&[("pool", "balanced", "mode: audit")])).exits(0);
    piped("check --strict -", &open).exits(1).says("lists no zones");
    piped("check --strict --allow spread-without-zones -", &open).exits(0).says("0 warnings");
}

#[test]
fn keeps_its_lines_in_a_file_from_windows() {
    let text = format!("\u{FEFF}{}", fixture("broken.yaml").replace('\n', "\r\n"));
    let found =
        piped("check -o json -", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).exits(1).json();
    let lines = found["findings"].as_array().unwrap().iter().map(|finding| finding["line"].clone());
    assert_eq!(serde_json::Value::from_iter(lines), json!([8, 9, 11, 17, 27]));
}

#[test]
fn rejects_two_configs_for_one_pool_across_files() {
    piped("check config.yaml -", manifests(&[("pool", "spark", "")])).exits(1).says("pool-spark configures the same");
}

#[test]
fn rejects_paths_that_hold_no_config() {
    offline("check job.yaml").exits(1).says("no ConfigMap here");
    offline("check missing.yaml").exits(2).says("cannot read missing.yaml");
}

#[test]
fn warns_of_settings_that_would_do_nothing() {
    const ZONES: &str = "nodeAffinity: {topology.kubernetes.io/zone: [a, b]}";
    let codes = |entries: &[(&str, &str, &str)]| {
        let found = piped("check --allow spread-without-zones -o json -", manifests(entries)).exits(0).json();
        Vec::from_iter(found["findings"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap().to_owned()))
    };
    for text in ["strategy: rotate", "strategy: balance", "colocation: required", "balancing: required"] {
        assert_eq!(codes(&[("pool", "p", text)]), ["choice-without-zones"], "{text}");
        assert!(codes(&[("pool", "p", &format!("{text}\n{ZONES}"))]).is_empty(), "{text}");
    }
    let zeros = "zoneWeights: {a: 0, b: 0}";
    assert_eq!(codes(&[("pool", "p", &format!("{zeros}\n{ZONES}"))]), ["zero-weights"]);
    assert_eq!(codes(&[("system", "s", zeros), ("pool", "default", ZONES)]), ["zero-weights"]);
    assert_eq!(codes(&[("system", "s", zeros)]), ["zero-weights"]);
    assert!(codes(&[("pool", "p", &format!("zoneWeights: {{a: 0}}\n{ZONES}"))]).is_empty());

    assert_eq!(codes(&[("pool", "p", "aliases: [x]"), ("pool", "q", "aliases: [x, p]")]), ["shadowed-alias"; 2]);
    assert!(codes(&[("pool", "batch", "aliases: [batch2]"), ("cordon", "c", "{zone: a, pools: [batch2]}")]).is_empty());
    assert_eq!(
        codes(&[("system", "s", "workloads: [{name: w, owner: Workflow.v1alpha1.argoproj.io}]")]),
        ["version-in-owner"]
    );
    assert_eq!(codes(&[("pause", "p", "until: 2020-01-01T00:00:00Z")]), ["expired-pause"]);
    let mistyped = "{pools: [bacth], podsIn: [Team, team]}";
    assert_eq!(codes(&[("pool", "batch", ""), ("pause", "p", mistyped)]), ["unknown-name"; 2]);
    assert_eq!(codes(&[("pool", "p", "nodeAffinity: {autoscaled: true}")]), ["misspelt-label"]);
}

#[test]
fn warns_of_a_mode_that_has_slipped_out_from_under_auto_cordon() {
    let check = |text| piped("check --strict -", manifests(&[("system", "s", text)]));
    for text in ["autoCordon:\nmode: off", "auto_cordon:\n  after: 9m\nmode: false", "mode: off\nautoCordon: {for: 9m}"]
    {
        check(text).exits(1).says("turns the whole webhook off").says("--allow misplaced-mode");
    }
    check("autoCordon:\nmode: enforce").exits(1).says("only reports");
    for text in [
        "mode: off",
        "autoCordon:\n  mode: off",
        "autoCordon: {mode: report}\nmode: off",
        "autoCordon: {for: 9m}\nmode: enforce",
    ] {
        check(text).exits(0);
    }
}
