//! The cluster view and zone health at Kubernetes' limit of 5,000 nodes and 150,000 pods, which the mock serves.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::budget::against;
use crate::measure::{Cost, Load, cpu_micros, in_turns, latencies, millis_of};
use crate::mock::{EVENTS_PER_STEP, Mock, PINS, PODS, VIEW, assert_complete};
use crate::stream;
use crate::support::objects::{DECISION, POOL, patched, review, with};
use crate::support::samples::job_pod;
use crate::support::{Connection, Server, wait_until};

const REVIEW_INTERVAL: Duration = Duration::from_millis(2);
const EVENTS_PER_SECOND: f64 = 1_000.0;
pub const DURATION: Duration = Duration::from_secs(10);
/// More than the view keeps, so that each new one evicts another.
const SHAPES: usize = 1_000;
pub const LATENCIES: &str = "| While | Reviews | Blind | p50 | p99 | Worst |\n|---|---|---|---|---|---|";

/// An 8 KB Job's pod in a pool with `balance`.
pub fn pod(changes: Value) -> Value {
    with(with(job_pod(8_000), json!({"metadata": {"namespace": "team-0"}})), changes)
}

pub fn connect(mock: &Mock, server: &Server) -> Connection {
    Connection::tls(server.address, "localhost", &mock.ca).unwrap()
}

/// 2,000 pods of 192 shapes come again and again. The view counts each once: it takes it out and puts it back.
pub fn compare_reviews() {
    let mock = Mock::start("");
    let blind = mock.replica(&[]);
    println!(
        "With the view off: {} calls for the view's objects, peak memory {:.1} MB\n",
        mock.view_calls(),
        blind.peak_megabytes()
    );
    let (seeing, pinning) = (mock.replica(VIEW), mock.replica(PINS));
    let folder = tempfile::tempdir().unwrap();
    let floor = Server::start(
        Command::new(std::env::current_exe().unwrap()).args(["baseline", "floor"]).arg(mock.tls_folder()),
        &folder.path().join("log"),
    );
    let of_pool = |pool: &str| json!({POOL: pool});
    let cases = [
        ("balance", "balance", of_pool("batch")),
        ("spread", "spread", of_pool("spread")),
        ("a gang with a home", "colocate", json!({POOL: "batch", "spark-app-selector": "app"})),
    ];
    let mut loads = vec![Load::of(&floor, &mock.ca, &stream::reviews(8_000, |pod| pod))];
    for (_, strategy, labels) in &cases {
        let changes = json!({"metadata": {"labels": labels}});
        let pod = pod(changes.clone());
        let answer = connect(&mock, &seeing).call("POST", "/mutate", &review(&pod)).unwrap().body;
        let record = patched(&pod, answer.as_bytes())["metadata"]["annotations"][DECISION].to_string();
        assert!(record.contains(&format!("strategy={strategy}")), "{record}");
        let reviews = stream::reviews(8_000, |pod| with(pod, changes.clone()));
        loads.extend([&blind, &seeing, &pinning].map(|server| Load::of(server, &mock.ca, &reviews)));
    }
    let costs = in_turns(&loads);
    assert_eq!(seeing.metric("blind_decisions"), 0.0);
    assert!(pinning.metric("pins_total") > 0.0);
    println!(
        "| Known shape | View off | Times the floor | View on | Times the view off | Pins on | Times the view on |"
    );
    println!("|---|---|---|---|---|---|---|");
    for ((name, ..), [Cost { micros: off, .. }, Cost { micros: on, .. }, Cost { micros: pins, .. }]) in
        cases.iter().zip(costs[1..].as_chunks().0)
    {
        let ratios = [off / costs[0].micros, on / off, pins / on];
        println!(
            "| {name} | {off:.1} µs | {:.2} | {on:.1} µs | {:.2} | {pins:.1} µs | {:.2} |",
            ratios[0], ratios[1], ratios[2]
        );
    }
}

/// The time to answer each of 1,000 pods that differ in their requests.
pub fn send_new_shapes(mock: &Mock, server: &Server, pod: &Value) -> Vec<f64> {
    let (mut connection, mut pod) = (connect(mock, server), pod.clone());
    let send = |index| {
        pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = format!("{}Mi", 2_000 + index).into();
        let body = review(&pod);
        millis_of(|| assert!(connection.call("POST", "/mutate", &body).unwrap().body.contains("JSONPatch")))
    };
    (0..SHAPES).map(send).collect()
}

pub fn measure_new_shapes() {
    let mock = Mock::start("");
    let server = mock.replica(VIEW);
    let rule = json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [crate::stored::node_name(7)]});
    let required = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    println!("| New shape | p50 | p99 | Worst |\n|---|---|---|---|");
    for (name, changes) in
        [("a Job's pod", json!({})), ("a retry that rules out one host", json!({"spec": {"affinity": affinity}}))]
    {
        println!("| {name} | {} |", latencies(&send_new_shapes(&mock, &server, &pod(changes))));
    }
    assert_eq!(server.metric("blind_decisions"), 0.0);
}

/// Prints the times of 500 reviews a second, each of another pod, for as long as `work` takes.
///
/// A review's time starts when it is due, so a stall counts against every review that it held back.
pub fn probe(name: &str, mock: &Mock, server: &Server, work: impl FnOnce()) {
    let (is_done, blind) = (AtomicBool::new(false), server.metric("blind_decisions"));
    let text = String::from_utf8(review(&pod(json!({})))).unwrap();
    let send = || {
        let (mut connection, started, mut millis) = (connect(mock, server), Instant::now(), Vec::new());
        while !is_done.load(Relaxed) {
            let due = started + REVIEW_INTERVAL * (millis.len() as u32 + 1);
            let body = text.replacen("705ab4f5", &format!("{:08x}", millis.len()), 1);
            sleep(due.saturating_duration_since(Instant::now()));
            assert!(connection.call("POST", "/mutate", body.as_bytes()).unwrap().body.contains("JSONPatch"));
            millis.push(due.elapsed().as_secs_f64() * 1e3);
        }
        millis
    };
    let millis = std::thread::scope(|scope| {
        let sender = scope.spawn(send);
        // The sender must end even if the work fails.
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Relaxed);
        worked.and(sender.join()).unwrap()
    });
    let blind = server.metric("blind_decisions") - blind;
    println!("| {name} | {} | {blind} | {} |", millis.len(), latencies(&millis));
}

pub fn measure_relists() {
    let mock = Mock::start("");
    let started = Instant::now();
    let server = mock.replica(PINS);
    let first = (started.elapsed().as_secs_f64(), server.peak_megabytes());
    println!("{LATENCIES}");
    let relists = [1, 2, 3].map(|turn| {
        let millis = millis_of(|| {
            probe(&format!("relist {turn}"), &mock, &server, || {
                mock.compact(PODS / 10);
                wait_until("the relist's last page", || mock.lists_of_pods() > turn);
                assert_complete(&server);
            });
        });
        (millis / 1e3, server.peak_megabytes())
    });
    println!("\n| With pods of {} bytes | Took | Peak memory |\n|---|---|---|", mock.pod_bytes());
    for (name, (seconds, memory)) in
        ["first list", "relist 1", "relist 2", "relist 3"].iter().zip([first].iter().chain(&relists))
    {
        println!("| {name} | {seconds:.1} s | {memory:.1} MB |");
    }
    println!("\nPeak memory in MB: {}", against(server.peak_megabytes(), 80.0));
}

/// Sends 1,000 pod events a second, and fails if the replica falls a second behind.
fn churn(mock: &Mock, from_step: usize) -> usize {
    let (started, per_second, mut step) = (Instant::now(), EVENTS_PER_SECOND / EVENTS_PER_STEP as f64, from_step);
    while started.elapsed() < DURATION {
        sleep(Duration::from_secs_f64(1.0 / per_second));
        step = from_step + (started.elapsed().as_secs_f64() * per_second) as usize;
        mock.advance_to(step);
    }
    assert!((mock.lag() as f64) < per_second, "the watch is {} events behind", mock.lag() * EVENTS_PER_STEP);
    step
}

/// The share of one core that the server takes meanwhile, in percent.
pub fn cpu_percent(server: &Server, work: impl FnOnce()) -> f64 {
    let before = cpu_micros(&server.process);
    let millis = millis_of(work);
    (cpu_micros(&server.process) - before) / millis / 10.0
}

/// With a full cache of shapes, since each binding updates them all.
pub fn measure_events() {
    let mock = Mock::start("");
    let server = mock.replica(VIEW);
    send_new_shapes(&mock, &server, &pod(json!({})));
    let mut step = 0;
    let idle = cpu_percent(&server, || sleep(DURATION));
    let busy = cpu_percent(&server, || step = churn(&mock, step));
    println!("With no reviews it takes {idle:.1}% of a core when idle, and {busy:.1}% under the events\n\n{LATENCIES}");
    probe("1,000 pod events a second", &mock, &server, || step = churn(&mock, step));
    assert_complete(&server);
    println!("\npeak memory: {:.1} MB", server.peak_megabytes());
}

/// `after: 5s` has the zones judged every second, which is five times as often as by default. It also lets a pod vote
/// for only 20 s after the mock has started, so the reviews come first.
pub fn measure_health() {
    let mock = Mock::start("autoCordon: {after: 5s}");
    let server = mock.replica(VIEW);
    wait_until("the zones to be judged", || server.metric("pool_pods") > 0.0);
    println!("{LATENCIES}");
    probe("the zones are judged every second, under those events", &mock, &server, || _ = churn(&mock, 0));

    let scrape = |_| {
        sleep(Duration::from_millis(20));
        millis_of(|| assert!(server.get("/metrics").unwrap().body.contains("zonespread_zone_sick")))
    };
    let (millis, text) = (Vec::from_iter((0..200).map(scrape)), server.get("/metrics").unwrap().body);
    let series = text.lines().filter(|line| !line.starts_with('#')).count();
    println!(
        "\n| Scrape | p50 | p99 | Worst |\n|---|---|---|---|\n| /metrics, {series} series | {} |",
        latencies(&millis)
    );
    println!("\npeak memory: {:.1} MB", server.peak_megabytes());
}
