//! Readings of another process, and their statistics.

use std::fs;

use crate::support::Server;

/// The CPU time of all its threads so far, in user space and in the kernel.
pub fn cpu_micros(server: &Server) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", server.process.id())).unwrap();
    let ticks: u64 =
        stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).map(|n| n.parse::<u64>().unwrap()).sum();
    ticks as f64 * 1e6 / rustix::param::clock_ticks_per_second() as f64
}

pub fn quantile(samples: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * fraction).round() as usize]
}
