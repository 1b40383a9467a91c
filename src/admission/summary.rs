//! What the server says of a decision.

use serde::Serialize;

use crate::config::Snapshot;
use crate::model::text::clip;
use crate::placement::Decision;

/// A decision in a few words: the audit annotations, the log line and the metric labels.
#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    pub outcome: &'static str,
    pub reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<&'a str>,
    /// The codes of its notes, joined by commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    pub revision: &'a str,
}

impl<'a> Summary<'a> {
    pub fn of(config: &'a Snapshot, decision: &'a Decision<'_>) -> Self {
        let codes: Vec<&str> = decision.notes.iter().map(Into::into).collect();
        Self {
            outcome: decision.outcome.into(),
            reason: decision.reason(),
            workload: decision.selection.workload.map(|workload| workload.name()),
            pool: decision.selection.pool.map(|pool| pool.name),
            strategy: decision.placement.as_ref().map(|placement| placement.choice.applied.into()),
            zone: decision.zone().map(|zone| clip(zone, 63)),
            notes: (!codes.is_empty()).then(|| codes.join(",")),
            revision: &config.revision,
        }
    }
}
