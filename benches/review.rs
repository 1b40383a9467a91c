//! Reviews without the server: time, bytes and allocations.
//!
//! `cargo bench --bench review -- --save-baseline NAME` saves a base, and `-- --baseline NAME` compares with it.

mod stream;
#[path = "../tests/support/mod.rs"]
mod support;

use std::alloc::System;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use zonespread::Reviewer;

use self::stream::POOLS;
use self::support::objects::{review, unflagged};
use self::support::samples::{SIZES, pod_with_terms, pools};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Allocations and bytes, by case.
type Counts = BTreeMap<String, (usize, usize)>;

fn main() {
    let (few, thousand) = (Reviewer::new(&pools(POOLS)).unwrap(), Reviewer::new(&pools(1000)).unwrap());
    let mut cases = Vec::new();
    for (size, bytes) in SIZES {
        cases.push((format!("patched {size}"), &few, stream::reviews(bytes, |pod| pod)));
        cases.push((format!("skipped {size}"), &few, stream::reviews(bytes, unflagged)));
    }
    let usual = stream::reviews(8_000, |pod| pod);
    cases.push(("patched 8 KB, untrimmable".into(), &few, stream::untrimmable(&usual)));
    cases.push(("patched 8 KB, 1000 pools".into(), &thousand, usual));
    for terms in [1, 10, 100, 1000] {
        cases.push((format!("{terms} terms"), &few, vec![review(&pod_with_terms(terms))]));
    }

    let criterion =
        Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    let mut criterion = criterion.configure_from_args();
    let (mut group, mut counts) = (criterion.benchmark_group("review"), Counts::new());
    for (name, reviewer, bodies) in &cases {
        let mut turns = bodies.iter().cycle();
        group.throughput(Throughput::Bytes(bodies[0].len() as u64));
        group.bench_function(name, |bencher| bencher.iter(|| reviewer.review(turns.next().unwrap(), 0).unwrap()));
        let region = Region::new(ALLOCATOR);
        bodies.iter().for_each(|body| drop(reviewer.review(body, 0).unwrap()));
        let used = region.change();
        let [allocations, bytes] =
            [used.allocations + used.reallocations, used.bytes_allocated].map(|all| all / bodies.len());
        counts.insert(name.clone(), (allocations, bytes));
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
