//! One review without the server: time, bytes and allocations.
//!
//! `cargo bench --bench review -- --save-baseline NAME` saves a base, and `-- --baseline NAME` compares with it.

#[path = "../tests/support/mod.rs"]
mod support;

use std::alloc::System;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use zonespread::Reviewer;

use self::support::objects::review;
use self::support::samples::{SIZES, job_pod, pod_with_terms, pools, service_pod, untrimmable_review};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Allocations and bytes, by case.
type Counts = BTreeMap<String, (usize, usize)>;

fn main() {
    let (one, thousand) = (Reviewer::new(&pools(1)).unwrap(), Reviewer::new(&pools(1000)).unwrap());
    let mut cases = Vec::new();
    for (size, bytes) in SIZES {
        cases.push((format!("patched {size}"), &one, review(&job_pod(bytes))));
        cases.push((format!("skipped {size}"), &one, review(&service_pod(bytes))));
    }
    cases.push(("patched 8 KB, 1000 pools".into(), &thousand, review(&job_pod(8_000))));
    cases.push(("patched 8 KB, untrimmable".into(), &one, untrimmable_review()));
    cases.extend([1, 10, 100, 1000].map(|terms| (format!("{terms} terms"), &one, review(&pod_with_terms(terms)))));

    let criterion =
        Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    let mut criterion = criterion.configure_from_args();
    let (mut group, mut counts) = (criterion.benchmark_group("review"), Counts::new());
    for (name, reviewer, body) in &cases {
        group.throughput(Throughput::Bytes(body.len() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| reviewer.review(body, 0).unwrap()));
        let region = Region::new(ALLOCATOR);
        reviewer.review(body, 0).unwrap();
        let used = region.change();
        counts.insert(name.clone(), (used.allocations + used.reallocations, used.bytes_allocated));
    }
    group.finish();
    report(cases.iter().map(|(name, ..)| name), &counts);
}

/// Keeps its bases under the same names and flags as Criterion keeps those for time.
fn report<'a>(order: impl Iterator<Item = &'a String>, counts: &Counts) {
    let flag = |name: &str| std::env::args().skip_while(|arg| arg != name).nth(1);
    let name = flag("--baseline").or_else(|| flag("--save-baseline")).unwrap_or_else(|| "base".into());
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("allocations-{name}.json"));
    let base: Counts = std::fs::read(&file).map(|text| serde_json::from_slice(&text).unwrap()).unwrap_or_default();
    println!("{:26} {:>11} {:>9}   against `{name}`", "", "allocations", "bytes");
    for case in order {
        let (allocations, bytes) = counts[case];
        let change = |(was, was_bytes): &(usize, usize)| {
            format!("{:+}, {:+} bytes", allocations as isize - *was as isize, bytes as isize - *was_bytes as isize)
        };
        println!("{case:26} {allocations:11} {bytes:9}   {}", base.get(case).map_or("no base yet".into(), change));
    }
    if flag("--baseline").is_none() {
        std::fs::write(file, serde_json::to_vec(counts).unwrap()).unwrap();
    }
}
