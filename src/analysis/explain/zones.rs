//! What the cluster view knew of each zone.

use serde::Serialize;

use crate::analysis::replay::Replay;
use crate::analysis::report::Facts;
use crate::model::node_rules::NodeRules;
use crate::placement::Note;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ZoneRow {
    pub zone: String,
    /// In words.
    pub offer: String,
    pub nodes: i64,
    pub grows: bool,
    /// Whether the zone can get a node for the pod, with the reason.
    pub growth: String,
    /// What Karpenter is expected to launch there for the pod.
    pub class: Option<String>,
    /// The zone that can grow in a better class, if there is one.
    pub cheaper_zone: Option<String>,
    pub stalled: bool,
    pub sick: bool,
    pub room: i64,
    /// `None` for a zone that weighs 0.
    pub load: Option<f64>,
    pub balance_by: String,
    #[serde(rename = "chosen")]
    pub is_chosen: bool,
}

/// Empty for a blind decision, unless it is blind because no zone offers the pod anything. The rows then say why.
pub(super) fn of(replay: &Replay<'_>, facts: &Facts<'_>) -> Vec<ZoneRow> {
    let decision = &replay.decision;
    let capacity = if decision.notes.contains(&Note::NoOffer) {
        facts.capacity(replay, &NodeRules::of(&replay.patched().spec))
    } else {
        decision.capacity().cloned()
    };
    let Some((capacity, pool)) = capacity.zip(decision.selection.pool.and_then(|choice| choice.rules)) else {
        return Vec::new();
    };
    let rows = capacity.zones.iter().map(|own| ZoneRow {
        zone: own.zone.to_string(),
        offer: match (own.nodes, if own.grows() { ", can grow" } else { "" }) {
            (0, "") => "none".into(),
            (1, growth) => format!("1 node{growth}"),
            (count, growth) => format!("{count} nodes{growth}"),
        },
        nodes: own.nodes,
        grows: own.grows(),
        growth: own.growth.to_string(),
        class: own.class.map(|class| class.expected().to_string()),
        cheaper_zone: capacity
            .zones
            .iter()
            .find(|other| other.is_cheaper_than(own))
            .map(|other| other.zone.to_string()),
        stalled: own.is_stalled,
        sick: own.is_sick,
        room: own.room,
        load: Some(pool.zone_weight(&own.zone))
            .filter(|weight| *weight > 0)
            .map(|weight| own.load.abs() / f64::from(weight)),
        balance_by: capacity.measure.to_string(),
        is_chosen: decision.zone() == Some(&own.zone),
    });
    rows.collect()
}
