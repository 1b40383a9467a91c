//! What `zonespread simulate` costs on a saved cluster, reading included: `cargo bench --bench simulate`.
//!
//! Times are those of the real binary, and at scale 1 the median of five. For memory and allocations, this program
//! runs itself as `zonespread` under a counting allocator. It reads `/proc`, so it needs Linux.
//! Numbers as arguments replace the scales 1 and 10.

#[path = "../budget/mod.rs"]
mod budget;
mod snapshot;
#[path = "../stored/mod.rs"]
mod stored;

use std::alloc::System;
use std::path::Path;
use std::process::{Command, ExitCode, Output};
use std::time::Instant;

use serde_json::Value;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use self::budget::against;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const AS_ZONESPREAD: &str = "ZONESPREAD_BENCH_CHILD";
const PODS: usize = 17_000;
const NODES: usize = 4_000;
const CASES: [(&str, &[&str]); 3] = [
    ("default", &[]),
    ("a zone lost", &["--lose-zone", "us-west-2a"]),
    ("every node scored", &["--percentage-of-nodes-to-score", "100"]),
];

fn main() -> ExitCode {
    if std::env::var_os(AS_ZONESPREAD).is_some() {
        let code = zonespread::run();
        let stats = ALLOCATOR.stats();
        eprintln!("{} {}", peak_kib(), stats.allocations + stats.reallocations);
        return code;
    }
    // `cargo test --all-targets` runs this unoptimized, and without `--bench`.
    if !std::env::args().any(|arg| arg == "--bench") {
        return ExitCode::SUCCESS;
    }
    let scales: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    println!("| Pods | Nodes | File | Case | Stranded | Wall | CPU | Peak memory | Allocations | Per pod |");
    println!("|---|---|---|---|---|---|---|---|---|---|");
    let mut seconds = Vec::new();
    for scale in if scales.is_empty() { vec![1, 10] } else { scales } {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        snapshot::write(folder.path(), PODS * scale, NODES * scale);
        // Scoring every node is quadratic, and no one runs a scheduler so beyond the 5,000 nodes that it supports.
        let cases = if scale == 1 { &CASES[..] } else { &CASES[..2] };
        let all = Vec::from_iter(cases.iter().map(|(name, flags)| measure(folder.path(), scale, name, flags)));
        seconds.push((scale, all[0]));
    }
    if let [(1, small), (10, large)] = seconds[..] {
        println!("\nThe default case takes {} s of CPU.", against(small, 1.0));
        println!("Ten times the size takes {} times as long.", against(large / small, 12.0));
    }
    ExitCode::SUCCESS
}

/// Prints a row, and returns its seconds of CPU.
fn measure(folder: &Path, scale: usize, name: &str, flags: &[&str]) -> f64 {
    let simulate = |command: &mut Command| -> Output {
        command.args(["simulate", "--config", snapshot::CONFIG, "-f", snapshot::CLUSTER, "-o", "json"]).args(flags);
        let output = command.env("KUBECONFIG", "/nonexistent").current_dir(folder).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
        output
    };
    let timed = |_| {
        let (start, cpu) = (Instant::now(), children_cpu_seconds());
        simulate(&mut Command::new(env!("CARGO_BIN_EXE_zonespread")));
        (start.elapsed().as_secs_f64(), children_cpu_seconds() - cpu)
    };
    let runs = if scale == 1 { 5 } else { 1 };
    let mut times: Vec<_> = (0..runs).map(timed).collect();
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (wall, cpu) = times[runs / 2];

    let counted = simulate(Command::new(std::env::current_exe().unwrap()).env(AS_ZONESPREAD, "1"));
    let forecast: Value = serde_json::from_slice(&counted.stdout).unwrap();
    let (pods, nodes) = (PODS * scale, NODES * scale);
    assert_eq!(forecast["pods"], pods);
    let figures = String::from_utf8(counted.stderr).unwrap();
    let [kib, allocations] = [0, 1].map(|at| figures.split_whitespace().nth(at).unwrap().parse::<usize>().unwrap());
    let file = folder.join(snapshot::CLUSTER).metadata().unwrap().len() / 1_000_000;
    let (stranded, memory, each) = (&forecast["stranded"], kib * 1024 / 1_000_000, allocations / pods);
    println!(
        "| {pods} | {nodes} | {file} MB | {name} | {stranded} | {wall:.2} s | {cpu:.2} s | {memory} MB | {allocations} | {each} |"
    );
    cpu
}

fn peak_kib() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim_end_matches("kB").trim().into()
}

/// The user and system time of the children that have ended: `cutime` and `cstime` in proc(5).
fn children_cpu_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    let ticks: f64 = fields.skip(13).take(2).map(|field| field.parse::<f64>().unwrap()).sum();
    ticks / rustix::param::clock_ticks_per_second() as f64
}
