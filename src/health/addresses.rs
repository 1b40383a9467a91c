//! From an exporter's page of Prometheus metrics to each zone's count of free addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::labels::syntax;

/// Those of aws-subnet-exporter, and of Cilium's operator.
const KNOWN_METRICS: [&str; 2] = ["aws_subnet_exporter_available_ips", "cilium_operator_ipam_available_ips_per_subnet"];
const KNOWN_ZONE_LABELS: [&str; 2] = ["az", "availability_zone"];
const MAX_AGE: SignedDuration = SignedDuration::from_mins(3);
/// The counts must fit into an annotation.
const MAX_ZONES: usize = 200;

/// The last counts that were read, and why the latest attempt failed, if it did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reading {
    /// When the page was read, or its oldest sample's timestamp if that is earlier.
    pub read_at: Option<Timestamp>,
    pub free: BTreeMap<String, u64>,
    pub error: Option<String>,
}

impl Reading {
    /// A time far ahead comes from a wrong clock, and would otherwise stay current for too long.
    pub fn is_current(&self, now: Timestamp) -> bool {
        self.read_at.is_some_and(|time| now.duration_since(time).abs() <= MAX_AGE)
    }

    /// Why there are no current counts. `None` if there are.
    pub fn why_unknown(&self, now: Timestamp) -> Option<String> {
        if self.is_current(now) {
            return None;
        }
        let age = match self.read_at {
            Some(time) => format!("the last counts are from {time:.0}"),
            None => "the page has never been read".into(),
        };
        Some(self.error.as_ref().map_or_else(|| age.clone(), |error| format!("{age}: {error}")))
    }
}

/// No message quotes the page, since it goes into a Lease and onto terminals.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("line {0} is not in Prometheus' text format")]
    Syntax(usize),
    #[error("the page does not end with a line break, so it may have been cut off")]
    CutOff,
    #[error("the value in line {0} is not a count")]
    NotACount(usize),
    #[error("line {0} repeats an earlier series")]
    Repeated(usize),
    #[error("line {0} names no zone in the label {1}: set --addresses-zone-label")]
    NoZone(usize, String),
    #[error("the sample in line {0} is more than three minutes old")]
    Old(usize),
    #[error("the page names more than {MAX_ZONES} zones")]
    TooManyZones,
    #[error("the page has no series of {0}")]
    NoMetric(String),
    #[error("no series of {0} matches --addresses-match")]
    NoMatch(String),
}

/// `LABEL=REGEX`. As in PromQL, the expression must match the whole value, and a missing label is empty.
#[derive(Clone, Debug)]
pub struct Matcher {
    label: String,
    regex: Regex,
}

impl FromStr for Matcher {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (label, pattern) = text.split_once('=').ok_or("write LABEL=REGEX, such as name=pods-.*")?;
        if pattern.starts_with(['~', '"']) {
            return Err("write LABEL=REGEX with no ~ and no quotes, such as name=pods-.*".into());
        }
        // It is compiled alone first, so that an error shows the user's own text.
        let regex = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        Ok(Self { label: parse_name(label)?, regex: regex.map_err(|error| error.to_string())? })
    }
}

/// The name of a metric or of a label.
pub fn parse_name(name: &str) -> Result<String, String> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ':') {
        return Err("the name of a metric or a label has only letters, digits, '_' and ':'".into());
    }
    Ok(name.into())
}

/// Which series of a page count.
#[derive(Clone, Debug)]
pub struct Query {
    /// `None` for the known ones, as with `zone_label`.
    pub metric: Option<String>,
    pub zone_label: Option<String>,
    /// A series must match all of them.
    pub matchers: Vec<Matcher>,
}

impl Query {
    /// Any fault refuses the whole page. A sum that lacks one subnet would make a healthy zone look low.
    pub fn read(&self, page: &str, now: Timestamp) -> Result<Reading, Error> {
        let metrics = self.metric.as_deref().map_or(KNOWN_METRICS.to_vec(), |metric| vec![metric]);
        let zone_labels = self.zone_label.as_deref().map_or(KNOWN_ZONE_LABELS.to_vec(), |label| vec![label]);
        let samples = samples_of(page, &metrics)?;
        // Two exporters on one page would count the same subnets twice, so only the first metric counts.
        let metric = &samples.first().ok_or_else(|| Error::NoMetric(metrics.join(" or ")))?.metric;
        let is_selected = |sample: &&Sample| {
            sample.metric == *metric && self.matchers.iter().all(|one| one.regex.is_match(sample.label(&one.label)))
        };

        let (mut free, mut seen, mut read_at) = (BTreeMap::<String, u64>::new(), BTreeSet::new(), now);
        for sample in samples.iter().filter(is_selected) {
            let zone =
                zone_labels.iter().map(|label| sample.label(label)).find(|zone| syntax::check_name(zone).is_ok());
            let zone = zone.ok_or_else(|| Error::NoZone(sample.line, zone_labels.join(" or ")))?;
            if !sample.value.is_finite() || sample.value < 0.0 {
                return Err(Error::NotACount(sample.line));
            }
            if !seen.insert(&sample.labels) {
                return Err(Error::Repeated(sample.line));
            }
            read_at = read_at.min(sample.time.unwrap_or(now));
            if now.duration_since(read_at) > MAX_AGE {
                return Err(Error::Old(sample.line));
            }
            let sum = free.entry(zone.into()).or_default();
            *sum = sum.saturating_add(sample.value as u64);
        }
        match free.len() {
            0 => Err(Error::NoMatch(metric.clone())),
            1..=MAX_ZONES => Ok(Reading { read_at: Some(read_at), free, error: None }),
            _ => Err(Error::TooManyZones),
        }
    }
}

struct Sample {
    line: usize,
    metric: String,
    labels: BTreeMap<String, String>,
    value: f64,
    time: Option<Timestamp>,
}

/// Checks every line, and keeps the samples of these metrics.
fn samples_of(page: &str, metrics: &[&str]) -> Result<Vec<Sample>, Error> {
    let mut samples = Vec::new();
    for (text, line) in page.lines().map(str::trim).zip(1..) {
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        let sample = Sample::parse(text, line).ok_or(Error::Syntax(line))?;
        if metrics.contains(&sample.metric.as_str()) {
            samples.push(sample);
        }
    }
    // A cut can turn 3000 into 30.
    if !page.is_empty() && !page.ends_with('\n') && !page.ends_with("# EOF") {
        return Err(Error::CutOff);
    }
    Ok(samples)
}

impl Sample {
    /// The library reads the name and the labels. It knows neither timestamps nor a comma after the last label, which
    /// Prometheus allows, so it is given the line without them.
    fn parse(text: &str, line: usize) -> Option<Self> {
        let (series, numbers) = match text.rsplit_once('}') {
            Some((start, numbers)) => (format!("{}}}", start.trim_end_matches(',')), numbers),
            None => text.split_once([' ', '\t']).map(|(name, numbers)| (name.into(), numbers))?,
        };
        let (value, time) = match *Vec::from_iter(numbers.split_whitespace()) {
            [value] => (value, None),
            [value, time] => (value, Some(Timestamp::from_millisecond(time.parse().ok()?).ok()?)),
            _ => return None,
        };
        let series = series + " 0\n";
        let (_, families) = nom_openmetrics::parser::prometheus(&series).ok()?;
        let sample = families.first()?.samples.first()?;
        let labels = sample.labels().iter().map(|label| (label.name.into(), label.value.clone())).collect();
        Some(Self { line, metric: sample.name().into(), labels, value: value.parse().ok()?, time })
    }

    fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}
