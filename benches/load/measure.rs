//! Load on another process, readings of it, and their statistics.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::support::{Connection, Process, Server};

const CONNECTIONS: usize = 16;
const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(700);

/// As many reviews as a server can answer, over TLS on 16 keep-alive connections.
pub struct Load<'a> {
    server: &'a Server,
    ca: &'a [u8],
    requests: Vec<Vec<u8>>,
}

pub struct Cost {
    /// Of CPU, for each review.
    pub micros: f64,
    /// Reviews a second.
    pub rate: f64,
}

impl<'a> Load<'a> {
    /// The reviews are sent in turn, again and again.
    pub fn of(server: &'a Server, ca: &'a [u8], reviews: &[Vec<u8>]) -> Self {
        let request = |review: &Vec<u8>| Connection::request("POST", "/mutate?timeout=3s", review);
        Self { server, ca, requests: reviews.iter().map(request).collect() }
    }

    fn round(&self) -> Cost {
        let (Self { server, ca, requests }, sent) = (self, &AtomicUsize::new(0));
        let connections = [(); CONNECTIONS].map(|()| Connection::tls(server.address, "localhost", ca).unwrap());
        let (cpu, started) = (cpu_micros(&server.process), Instant::now());
        let send = |mut connection: Connection| {
            let next = || &requests[sent.fetch_add(1, Relaxed) % requests.len()];
            let once = || connection.send(next()).and_then(|()| connection.reply()).unwrap().status;
            let statuses = std::iter::repeat_with(once).inspect(|status| assert_eq!(*status, 200));
            statuses.take_while(|_| started.elapsed() < ROUND).count() + 1
        };
        let count: usize = std::thread::scope(|scope| {
            let threads = connections.map(|connection| scope.spawn(move || send(connection)));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        Cost {
            micros: (cpu_micros(&server.process) - cpu) / count as f64,
            rate: count as f64 / started.elapsed().as_secs_f64(),
        }
    }
}

/// The median cost of each. They take turns, so that a change in the machine's speed falls on all alike.
pub fn in_turns(loads: &[Load<'_>]) -> Vec<Cost> {
    let rounds: [Vec<_>; ROUNDS] = std::array::from_fn(|_| loads.iter().map(Load::round).collect());
    let median = |row: usize, figure: fn(&Cost) -> f64| quantile(rounds.iter().map(|round| figure(&round[row])), 0.5);
    (0..loads.len())
        .map(|row| Cost { micros: median(row, |cost| cost.micros), rate: median(row, |cost| cost.rate) })
        .collect()
}

/// The CPU time of all its threads so far, in user space and in the kernel.
pub fn cpu_micros(process: &Process) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let ticks: u64 =
        stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).map(|n| n.parse::<u64>().unwrap()).sum();
    ticks as f64 * 1e6 / rustix::param::clock_ticks_per_second() as f64
}

pub fn quantile(samples: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * fraction).round() as usize]
}

/// The median, the p99 and the worst of some times in milliseconds, as three cells of a table.
pub fn latencies(millis: &[f64]) -> String {
    [0.5, 0.99, 1.0].map(|fraction| format!("{:.2} ms", quantile(millis.iter().copied(), fraction))).join(" | ")
}

pub fn millis_of(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}
