//! Why a NodePool launches no node for a pod.

use std::fmt;
use std::sync::Arc;

use super::nodes::RESERVED;
use crate::model::quantity::Quantity;
use crate::model::resources::{CPU, MEMORY};

/// The closest miss sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    AtLimit {
        resource: Arc<str>,
        limit: i64,
    },
    NotReady,
    NoReservation,
    /// An extended resource, or reserved capacity.
    NoSuchHardware(Arc<str>),
    Static,
    Taint(Arc<str>),
    Requirement(Arc<str>),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLimit { resource, limit } => match &**resource {
                CPU => write!(f, "is at its limit of {} cpu", Quantity::from_millis(*limit)),
                MEMORY => write!(f, "is at its limit of {}Gi memory", *limit as f64 / f64::from(1 << 30)),
                _ => write!(f, "is at its limit of {limit} {resource}"),
            },
            Self::NoReservation => f.write_str("has no reservation there that could hold the pod"),
            Self::NotReady => f.write_str("is not Ready"),
            Self::NoSuchHardware(name) if &**name == RESERVED => f.write_str("has no node with reserved capacity"),
            Self::NoSuchHardware(name) => write!(f, "has no node with {name}, and the pod does not select it"),
            Self::Static => f.write_str("has a fixed number of nodes"),
            Self::Taint(key) => write!(f, "has the taint {key}"),
            Self::Requirement(key) => write!(f, "disagrees with the pod on {key}"),
        }
    }
}
