//! Pins: which fences should exist, and whom each lets in. These are pure functions, and every replica runs them.
//!
//! A pod's own affinity cannot change. But the scheduler and the autoscalers also obey the anti-affinity of bound pods,
//! and those can be replaced. So each zone has one tiny pod of ours, its fence, which keeps out the pods that are
//! pinned to other zones. Without a fence a pin is only a preference. So every failure must end in "no fence".
//!
//! A [`Survey`] is what the view knows of the waiting pods. [`plan`] takes it and the [`Ledger`] that the replicas share,
//! and says what to write, create and delete. Read `plan` first, and then `judge`.
//!
//! [`Ledger`]: crate::view::Ledger

mod caps;
mod costly;
mod evidence;
pub mod fences;
pub mod hosts;
mod judge;
mod lifts;
pub mod manifest;
mod memory;
mod outlook;
mod plan;
pub mod spill;
mod survey;
#[cfg(test)]
pub mod tests;
mod waiter;

pub use self::lifts::Lifted;
pub use self::memory::Memory;
pub use self::plan::{Fences, Plan, plan};
pub use self::survey::Survey;

/// The namespace of the fences, unless another is named.
pub fn default_namespace(webhooks: &str) -> String {
    format!("{}-fences", crate::model::text::clip(webhooks, 56).trim_end_matches('-'))
}
