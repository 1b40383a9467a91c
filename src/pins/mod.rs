//! Pins: which fences should exist, and whom each lets in. These are pure functions, and every replica runs them.
//!
//! A pod's own affinity cannot change. But the scheduler and the autoscalers also obey the anti-affinity of bound pods,
//! and those can be replaced. So each zone has one tiny pod of ours, its fence, which keeps out the pods that are
//! pinned to other zones. Without a fence a pin is only a preference. So every failure must end in "no fence".
//!
//! One pass takes the [`Ledger`] that the replicas share through two steps. [`lifts::step`] finds the pods that have
//! waited too long, and [`fences::step`] starts a new generation of each fence that is out of date.

pub mod evidence;
pub mod fences;
pub mod hosts;
mod ledger;
pub mod lifts;
pub mod manifest;
mod outlooks;
pub mod overdue;
mod spill;
#[cfg(test)]
mod tests;

pub use self::ledger::{Cause, Fence, Host, Ledger, Lift};
pub use self::outlooks::BadNews;

/// The namespace of the fences, unless another is named.
pub fn default_namespace(webhooks: &str) -> String {
    format!("{}-fences", crate::model::text::clip(webhooks, 56).trim_end_matches('-'))
}
