//! What two pods must have in common for one's trouble to say something about the other.

use serde::{Deserialize, Serialize};

use crate::model::labels::keys;
use crate::model::resources::is_extended;
use crate::view::key::key;
use crate::view::shape::{Shape, Unmodelled};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Likeness {
    /// A digest of the node rules and of the names of the devices. Rules on zones are left out, and so are tolerations.
    pub hardware: u64,
    /// Its CPU, its memory, its devices, and its other bytes, such as ephemeral storage.
    sizes: [i64; 4],
    unmodelled: Unmodelled,
}

impl Likeness {
    pub fn of(Shape { rules, requests, .. }: &Shape, unmodelled: Unmodelled) -> Self {
        let required = rules.terms.iter().flatten().flat_map(|term| &term.match_expressions);
        let parts = (required.filter(|rule| !keys::ZONE_NAME_KEYS.contains(&&*rule.key)))
            .map(|rule| key([&*rule.key, rule.operator.into()].into_iter().chain(rule.values.iter().map(|own| &**own))))
            .chain(rules.selector.iter().map(|(name, value)| key([name, value])))
            .chain(requests.devices().map(|device| key([device])));
        let [cpu, memory] = requests.cpu_and_memory();
        let sum = |is_counted: fn(&str) -> bool| {
            requests.iter().filter(|(name, _)| is_counted(name)).fold(0, |sum: i64, (_, own)| sum.saturating_add(own))
        };
        let bytes = sum(|name| name == "ephemeral-storage" || name.starts_with("hugepages-"));
        Self { hardware: parts.fold(0, u64::wrapping_add), sizes: [cpu, memory, sum(is_extended), bytes], unmodelled }
    }

    pub fn with(self, unmodelled: Unmodelled) -> Self {
        Self { unmodelled, ..self }
    }

    /// Whether `other` would probably get stuck where this did: it wants the same nodes, and at least half as much.
    pub fn covers(&self, other: &Self) -> bool {
        self.hardware == other.hardware
            && other.unmodelled.includes(self.unmodelled)
            && self.sizes.iter().zip(other.sizes).all(|(own, other)| other.saturating_mul(2) >= *own)
    }
}
