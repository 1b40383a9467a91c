//! Every error in a set of config manifests, and what is legal but risky, each with its place in the file.

mod risks;

use jiff::Timestamp;
use serde::Serialize;

pub use self::risks::Risk;
use crate::config::manifests::{self, Manifests};
use crate::config::{ProblemKind, Source, Store};
use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::model::labels::keys;
use crate::model::text::{Quoted, parse_flag};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub severity: Severity,
    /// Only warnings have one.
    pub code: Option<Risk>,
    pub file: Option<String>,
    #[serde(flatten)]
    pub at: Option<Position>,
    pub config_map: Option<String>,
    pub message: String,
    pub help: Option<String>,
}

impl Finding {
    fn new(code: Option<Risk>, file: Option<&str>, Diagnostic { at, message, help }: Diagnostic) -> Self {
        let severity = code.map_or(Severity::Error, |_| Severity::Warning);
        Self { severity, code, file: file.map(Into::into), at, config_map: None, message, help }
    }

    /// `fault` has its position within the ConfigMap's data entry.
    fn within(source: &Source, code: Option<Risk>, fault: Diagnostic) -> Self {
        let file = source.file.as_ref().map(|(file, _)| &**file);
        let placed = Self::new(code, file, Diagnostic { at: source.locate(fault.at), ..fault });
        Self { config_map: Some(source.name.clone()), ..placed }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub config_maps: usize,
    /// In the order of the files, and of the lines in each.
    pub findings: Vec<Finding>,
}

impl Checked {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// Checks files, each given as name and text, as one config.
pub fn check(files: &[(String, String)], now: Timestamp) -> Checked {
    let (mut findings, mut sources) = (Vec::new(), Vec::new());
    for (file, text) in files {
        let (found, faults) = read(file, text);
        let mut note = |code, fault| findings.push(Finding::new(code, Some(file), fault));
        faults.into_iter().for_each(|fault| note(None, fault));
        found.warnings.into_iter().for_each(|warning| note(Some(Risk::Ignored), warning));
        for (name, namespace) in found.namespaces {
            if let Some(flag) = namespace.flag.filter(|flag| parse_flag(flag).is_none()) {
                let message =
                    format!("on the Namespace {name}, {} is {}, which counts as no", keys::ENABLED, Quoted(&flag));
                note(Some(Risk::InvalidFlag), Diagnostic::new(None, message).help("write \"true\" or \"false\""));
            }
        }
        sources.extend(found.sources);
    }

    let snapshot = Store::from_iter(sources.iter().cloned()).compile();
    for problem in &snapshot.problems {
        let faults = match &problem.kind {
            ProblemKind::Rejected { faults, .. } => faults.clone(),
            ProblemKind::Shadowed { by } => {
                let message = format!(
                    "this ConfigMap is ignored, because {by} configures the same pool or system, and comes first"
                );
                vec![Diagnostic::new(None, message).help("merge the two, or give this one a pool of its own")]
            }
        };
        findings.extend(faults.into_iter().map(|fault| Finding::within(&problem.source, None, fault)));
    }
    for source in
        sources.iter().filter(|source| !snapshot.problems.iter().any(|problem| problem.source.id == source.id))
    {
        let risks = risks::find(source, &snapshot, now);
        findings.extend(risks.into_iter().map(|(risk, warning)| Finding::within(source, Some(risk), warning)));
    }
    findings
        .sort_by_key(|finding| (files.iter().position(|(file, _)| Some(file) == finding.file.as_ref()), finding.at));

    let mut checked = Checked { config_maps: sources.len(), findings };
    // A path that has gone stale must not pass for a valid config.
    if sources.is_empty() && checked.count(Severity::Error) == 0 {
        let fault = Diagnostic::new(None, format!("no ConfigMap here has the label {}", keys::CONFIG))
            .help("check the path; for a chart, pipe `helm template` into `zonespread check -`");
        checked.findings.push(Finding::new(None, None, fault));
    }
    checked
}

/// The server refuses a file with a fault outside its data entries as a whole. Here each of its documents is then read
/// alone, so that one fault hides none in the others.
fn read(file: &str, text: &str) -> (Manifests, Vec<Diagnostic>) {
    let whole_faults = match manifests::read(file, text) {
        Ok(found) => return (found, Vec::new()),
        Err(faults) => faults,
    };
    let (mut all, mut faults, mut lines_before, mut start) = (Manifests::default(), Vec::new(), 0, 0);
    for end in text.match_indices("\n---").map(|(at, _)| at + 1).chain([text.len()]) {
        let document = text.get(std::mem::replace(&mut start, end)..end).unwrap_or_default();
        let shift = |at: &mut Position| at.line += lines_before;
        let shifted = |mut fault: Diagnostic| {
            fault.at.iter_mut().for_each(shift);
            fault
        };
        match manifests::read(file, document) {
            Ok(found) => {
                all.warnings.extend(found.warnings.into_iter().map(shifted));
                all.namespaces.extend(found.namespaces);
                for mut source in found.sources {
                    source.id = format!("{}\0{lines_before:010}", source.id);
                    source.file.iter_mut().for_each(|(_, at)| shift(at));
                    source.entries.iter_mut().flat_map(|entry| &mut entry.at).for_each(shift);
                    all.sources.push(source);
                }
            }
            Err(own) => faults.extend(own.into_iter().map(shifted)),
        }
        lines_before += document.matches('\n').count();
    }
    (all, if faults.is_empty() { whole_faults } else { faults })
}
