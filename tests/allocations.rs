//! A cap on allocations for each review. Unlike time, they are the same on every run.
//!
//! The counter is the process's, so this program has one test.

mod support;

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use zonespread::Reviewer;

use self::support::objects::review;
use self::support::samples::{job_pod, pod_with_terms, pools, service_pod};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
fn allocations_are_few_and_depend_on_neither_size_nor_pools() {
    let (one, thousand) = (Reviewer::new(&pools(1)).unwrap(), Reviewer::new(&pools(1000)).unwrap());
    let count = |reviewer: &Reviewer, pod| {
        let body = review(&pod);
        // The least of three, in case the test runner's own thread allocates meanwhile.
        let once = |_| {
            let region = Region::new(ALLOCATOR);
            reviewer.review(&body, 0).unwrap();
            let used = region.change();
            used.allocations + used.reallocations
        };
        (0..3).map(once).min().unwrap()
    };
    let (patched, skipped) = (count(&one, job_pod(8_000)), count(&one, service_pod(8_000)));
    assert!(patched <= 34 && skipped <= 8, "{patched} when patched, {skipped} when skipped");
    assert_eq!(count(&one, job_pod(1_000_000)), patched);
    assert_eq!(count(&thousand, job_pod(8_000)), patched);
    let per_term = (count(&one, pod_with_terms(1000)) - count(&one, pod_with_terms(500))) / 500;
    assert!(per_term <= 34, "{per_term} for each term");
}
