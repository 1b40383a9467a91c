//! A zone's new nodes that have yet to become Ready. Karpenter counts them as room for as long as they exist.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::view::{NodeInfo, View};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewNodes {
    pub zone: String,
    /// Those that are older than `patience`, the oldest first.
    pub overdue_nodes: Vec<String>,
    /// NodeClaims that have no Node. Only the overdue ones, unless the zone has no Node at all.
    pub node_claims: Vec<String>,
    pub is_overdue: bool,
    /// Without one, no fence can stand there, and so the zone cannot be closed.
    pub has_node: bool,
}

impl NewNodes {
    /// `None` if there is nothing to name.
    pub fn of(view: &View, zone: &str, patience: SignedDuration, now: Timestamp) -> Option<Self> {
        let all = Vec::from_iter(view.starting_nodes().filter(|own| own.node.zone() == Some(zone)));
        all.first()?;
        let has_node = view.nodes().any(|(own, _)| own.node.zone() == Some(zone));
        let is_overdue =
            |own: &NodeInfo| own.starting_since.is_some_and(|since| since + patience.as_secs() <= now.as_second());
        let named = Vec::from_iter(all.into_iter().filter(|own| is_overdue(own) || !has_node));
        let names = |are_claims| {
            named.iter().filter(|own| own.is_only_claimed == are_claims).map(|own| own.node.name.clone()).collect()
        };
        (!named.is_empty()).then(|| Self {
            zone: zone.into(),
            overdue_nodes: names(false),
            node_claims: names(true),
            is_overdue: named.iter().any(|own| is_overdue(own)),
            has_node,
        })
    }
}
