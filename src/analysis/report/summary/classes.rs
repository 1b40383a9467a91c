//! The class that a pool's work runs in today, against the class that each zone would get for it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::node_pool::Class;
use crate::view::ZoneClass;

#[derive(Debug, Default)]
pub(super) struct Classes {
    /// The millicores that the pool's pods request on Karpenter's nodes, by class and zone.
    pub today: BTreeMap<(Class, String), i64>,
    /// For each of the pool's shapes that a NodePool could serve there.
    pub by_zone: BTreeMap<String, Vec<ZoneClass>>,
    /// That of on-demand nodes from the lightest NodePool.
    pub worst: Option<Class>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum ClassChange {
    NoWorse,
    Worse {
        today: String,
        there: String,
    },
    /// No launch and no node shows what is on sale there.
    Unknown,
}

impl Classes {
    /// That of most of the work.
    fn usual(&self) -> Option<Class> {
        let mut sums = BTreeMap::<Class, i64>::new();
        self.today.iter().for_each(|((class, _), millicores)| *sums.entry(*class).or_default() += millicores);
        sums.into_iter().max_by_key(|(_, millicores)| *millicores).map(|(class, _)| class)
    }

    pub fn change_in(&self, zone: &str) -> ClassChange {
        let (Some(today), Some(classes)) = (self.usual(), self.by_zone.get(zone)) else { return ClassChange::Unknown };
        let on_nodes = self.today.keys().filter(|(_, own)| own == zone).map(|(class, _)| *class).max();
        // The objects give only the best that it could get.
        let seen = classes.iter().filter_map(|own| own.newest).max().or(on_nodes);
        let best = classes.iter().map(|own| own.best).max();
        match seen.into_iter().chain(best).min() {
            Some(there) if there < today => ClassChange::Worse { today: today.to_string(), there: there.to_string() },
            _ if seen.is_some() || self.worst == Some(today) => ClassChange::NoWorse,
            _ => ClassChange::Unknown,
        }
    }
}
