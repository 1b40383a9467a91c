//! The order in which Karpenter buys: by the NodePool's weight, and then reserved before spot before on-demand.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::model::labels::keys;
use crate::model::node::Node;

/// The better one is greater.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, EnumString, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CapacityType {
    OnDemand,
    Spot,
    Reserved,
}

/// The better one is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Class {
    pub weight: u8,
    #[serde(rename = "type")]
    pub capacity_type: CapacityType,
}

impl CapacityType {
    pub fn of(node: &Node) -> Option<Self> {
        node.label(keys::CAPACITY_TYPE)?.parse().ok()
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.capacity_type.into())?;
        if self.weight > 0 { write!(f, " from a NodePool of weight {}", self.weight) } else { Ok(()) }
    }
}
