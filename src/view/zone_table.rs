//! The zones that have a node, each under a small number.

use std::sync::Arc;

use super::node_info::NodeInfo;
use crate::model::labels::{keys, syntax};

/// While this many zones have nodes, a node in a further one counts as being in none.
pub const MAX_ZONES: usize = 128;
/// The number that stands for no zone.
pub const NO_ZONE: usize = 0;

#[derive(Default)]
pub struct Zone {
    pub name: Arc<str>,
    /// AWS's ID for it, as its nodes have it.
    pub id: Option<Box<str>>,
    /// With the NodeClaims that have no node yet. At 0 the number is free for another zone.
    members: i64,
    nodes: i64,
    cordoned: i64,
    impaired: i64,
}

pub struct ZoneTable {
    zones: Vec<Zone>,
    /// Changes when a zone comes or goes.
    pub revision: u64,
}

impl Default for ZoneTable {
    fn default() -> Self {
        Self { zones: vec![Zone::default()], revision: 0 }
    }
}

impl Zone {
    /// AWS's zonal shift cordons every node of a zone. With fewer than three nodes, that is more likely a routine drain.
    pub fn is_shifted(&self) -> bool {
        self.impaired > 0 || self.nodes >= 3 && self.cordoned == self.nodes
    }

    fn count(&mut self, info: &NodeInfo, sign: i64) {
        self.members += sign;
        if !info.is_only_claimed {
            self.nodes += sign;
            self.cordoned += sign * i64::from(!info.is_schedulable);
            self.impaired += sign * i64::from(info.node.is_in_impaired_zone());
        }
    }
}

impl ZoneTable {
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Zone)> {
        self.zones.iter().enumerate().filter(|(number, zone)| *number != NO_ZONE && zone.members > 0)
    }

    pub fn find(&self, name: &str) -> Option<(usize, &Zone)> {
        self.iter().find(|(_, zone)| *zone.name == *name)
    }

    pub fn number_of(&self, name: &str) -> Option<usize> {
        self.find(name).map(|(number, _)| number)
    }

    pub fn name(&self, number: usize) -> Option<&Arc<str>> {
        if number == NO_ZONE { None } else { self.zones.get(number).map(|zone| &zone.name) }
    }

    /// Counts the node in its zone, and returns that zone's number.
    pub fn add(&mut self, info: &NodeInfo) -> usize {
        let Some(name) = info.node.zone().filter(|zone| syntax::check_name(zone).is_ok()) else { return NO_ZONE };
        let number = self.find(name).map(|(number, _)| number).or_else(|| self.open(name));
        let Some((number, zone)) = number.and_then(|number| Some((number, self.zones.get_mut(number)?))) else {
            return NO_ZONE;
        };
        zone.count(info, 1);
        if let (None, Some(id)) = (&zone.id, info.node.label(keys::ZONE_ID)) {
            zone.id = Some(id.into());
            self.revision += 1;
        }
        number
    }

    pub fn remove(&mut self, number: usize, info: &NodeInfo) {
        if let Some(zone) = self.zones.get_mut(number).filter(|_| number != NO_ZONE) {
            zone.count(info, -1);
            self.revision += u64::from(zone.members == 0);
        }
    }

    fn open(&mut self, name: &str) -> Option<usize> {
        let free = self.zones.iter().skip(1).position(|zone| zone.members == 0).map(|position| position + 1);
        let number = free.or((self.zones.len() <= MAX_ZONES).then_some(self.zones.len()))?;
        self.zones.resize_with(self.zones.len().max(number + 1), Zone::default);
        *self.zones.get_mut(number)? = Zone { name: name.into(), ..Zone::default() };
        self.revision += 1;
        Some(number)
    }
}
