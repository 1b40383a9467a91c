//! Prometheus metrics. Every label's values come from the code, the config, nodes or NodePools, never from a pod.

mod pins;
mod samples;
mod series;
mod view;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use strum::{IntoStaticStr, VariantArray, VariantNames};

use self::samples::gauge;
use self::series::{Decided, OfReview};
use super::log;
use crate::admission::Summary;
use crate::config::{ProblemKind, Snapshot};
use crate::live::{Live, clock};
use crate::model::build;
use crate::placement::{Decision, Note, Outcome};

/// Why a connection or a request got no review back. Each is a pod without rules, if the API server was calling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    TooManyConnections,
    HandshakeFailed,
    HandshakeTimeout,
    HeaderTimeout,
    HeadersTooLarge,
    BodyTimeout,
    BodyBroken,
    TooLarge,
    Busy,
    AnswersUnread,
    WriteTimeout,
    NotAReview,
}

type Reason = [(&'static str, &'static str); 1];

pub struct Metrics {
    registry: Registry,
    live: Arc<Live>,
    decisions: Family<OfReview<Decided>, Counter>,
    notes: Family<OfReview<Reason>, Counter>,
    warnings: Family<OfReview<Reason>, Counter>,
    refusals: Family<Reason, Counter>,
    blind: Family<OfReview<Reason>, Counter>,
    pins: Counter,
    duration: Histogram,
}

impl Metrics {
    pub fn new(live: Arc<Live>) -> Self {
        let mut all = Self {
            registry: Registry::with_prefix("zonespread"),
            live: live.clone(),
            decisions: Family::default(),
            notes: Family::default(),
            warnings: Family::default(),
            refusals: Family::default(),
            blind: Family::default(),
            pins: Counter::default(),
            duration: Histogram::new(exponential_buckets(25e-6, 4.0, 9)),
        };
        let registry = &mut all.registry;
        registry.register("decisions", "Reviews of pods, by what was decided", all.decisions.clone());
        registry.register("notes", "Times that a rule, a cordon or a strategy stood back", all.notes.clone());
        registry.register("warnings", "Warnings sent to the creators of pods", all.warnings.clone());
        registry.register("refusals", "Connections and requests that got no review back", all.refusals.clone());
        registry.register(
            "review_duration_seconds",
            "Time from a review's headers to its answer",
            all.duration.clone(),
        );
        if live.cluster.is_some() {
            registry.register("blind_decisions", "Decisions that the cluster view could not inform", all.blind.clone());
            Note::BLIND
                .iter()
                .for_each(|note| drop(all.blind.get_or_create(&OfReview::real([("reason", note.into())]))));
        }
        if live.cluster.as_ref().is_some_and(|cluster| cluster.pins.are_on) {
            registry.register("pins", "Pods that were pinned to a zone", all.pins.clone());
        }
        registry.register_collector(Box::new(State(live)));
        // A series that appears with its first count shows no increase, and would raise no alert.
        for refusal in Refusal::VARIANTS {
            drop(all.refusals.get_or_create(&[("reason", refusal.into())]));
        }
        for note in Note::VARIANTS {
            let is_warning = Note::WARNINGS.iter().any(|warning| <&str>::from(warning) == *note);
            let family = if is_warning { &all.warnings } else { &all.notes };
            drop(family.get_or_create(&OfReview::real([("reason", *note)])));
        }
        all
    }

    pub fn decided(&self, config: &Snapshot, decision: &Decision<'_>, summary: &Summary<'_>, dry_run: bool) {
        let pool = summary.pool.map_or("", |pool| config.metric_label(pool));
        let (outcome, reason) = (summary.outcome, summary.reason);
        let labels = Decided { pool: pool.into(), workload: summary.workload.unwrap_or("").into(), outcome, reason };
        self.decisions.get_or_create(&OfReview { labels, dry_run }).inc();
        // A second pass that keeps the pin changes nothing, and is not counted again.
        if decision.change.pin.is_some() && decision.outcome == Outcome::Patched && !dry_run {
            self.pins.inc();
        }
        for note in &decision.notes {
            let family = if note.is_warning() { &self.warnings } else { &self.notes };
            let labels = OfReview { labels: [("reason", note.into())], dry_run };
            family.get_or_create(&labels).inc();
            if Note::BLIND.contains(note) {
                self.blind.get_or_create(&labels).inc();
            }
        }
    }

    pub fn answered(&self, after: Duration) {
        self.duration.observe(after.as_secs_f64());
    }

    pub fn refused(&self, why: Refusal) {
        self.refusals.get_or_create(&[("reason", why.into())]).inc();
    }

    pub fn render(&self) -> String {
        let has_pins = self.live.cluster.as_ref().is_some_and(|cluster| cluster.pins.are_on);
        for labels in series::expected(&self.live.snapshot(), has_pins) {
            drop(self.decisions.get_or_create(&OfReview::real(labels)));
        }
        let mut out = String::new();
        // Writing into a `String` cannot fail.
        let _ = text::encode(&mut out, &self.registry);
        out
    }
}

/// Metrics that are read off the live state at each scrape, so that they cannot drift from it.
struct State(Arc<Live>);

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("live state")
    }
}

impl Collector for State {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let (live, config, now, out) = (&self.0, self.0.snapshot(), clock::now(), &mut out);
        let version = [(vec![("version", build::VERSION), ("commit", build::COMMIT)], 1.0)];
        gauge(out, "build_info", "The release that is running, and its commit where that is known.", version)?;
        gauge(out, "config_info", "The config revision in force.", [(vec![("revision", &*config.revision)], 1.0)])?;

        let shadowed =
            config.problems.iter().filter(|problem| matches!(problem.kind, ProblemKind::Shadowed { .. })).count();
        let errors = [
            ("rejected", (config.problems.len() - shadowed) as f64),
            ("shadowed", shadowed as f64),
            ("unreadable_file", live.unreadable_files.load(Relaxed) as f64),
        ];
        let errors = errors.map(|(reason, count)| (vec![("reason", reason)], count));
        gauge(out, "config_errors", "ConfigMaps and files that are not in force as written.", errors)?;

        let mut cordons = std::collections::BTreeMap::new();
        for cordon in config.cordons.iter().filter(|cordon| cordon.is_live(now)) {
            *cordons
                .entry(vec![("zone", &*cordon.zone), ("force", if cordon.force { "true" } else { "false" })])
                .or_default() += 1.0;
        }
        gauge(out, "cordons", "Cordons in force.", cordons)?;

        let pauses = config.pauses.iter().filter(|pause| pause.is_live(now)).count();
        gauge(out, "pauses", "Pauses in force.", [(Vec::new(), pauses as f64)])?;

        let staleness = live.staleness().into_iter().map(|(watch, age)| (vec![("watch", watch)], age.as_secs_f64()));
        gauge(out, "watch_staleness_seconds", "Time since a watch last heard from the API server.", staleness)?;
        let expiry = live.certificate().map(|serving| (Vec::new(), serving.not_after.as_second() as f64));
        gauge(out, "certificate_expiry_timestamp_seconds", "When the certificate being served expires.", expiry)?;
        let start = live.certificate().map(|serving| (Vec::new(), serving.not_before.as_second() as f64));
        gauge(out, "certificate_start_timestamp_seconds", "When the certificate being served became valid.", start)?;

        for (name, help, count) in [
            (
                "certificate_errors",
                "Failed attempts to load, issue or publish a certificate.",
                &live.certificate_errors,
            ),
            ("panics", "Panics. One during a review admits the pod unchanged.", &log::PANICS),
            ("log_lines_dropped", "Log lines lost because the log's reader fell behind.", &log::DROPPED_LINES),
        ] {
            ConstCounter::new(count.load(Relaxed)).encode(out.encode_descriptor(
                name,
                help,
                None,
                MetricType::Counter,
            )?)?;
        }
        live.cluster.as_ref().map_or(Ok(()), |cluster| view::encode(out, cluster, &config, now))
    }
}
