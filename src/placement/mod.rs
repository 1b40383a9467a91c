//! The decision: one pure function from a config, a view and a pod to what the pod should gain, and why.
//!
//! Read `decision` first, and then `rules`: together they show every step in order.

mod additions;
mod allowed;
mod assumption;
pub mod balance;
mod change;
mod chosen;
mod decision;
mod earlier;
mod eligibility;
mod enforcement;
pub mod events;
mod gang_size;
mod home;
mod lines;
mod lists;
mod mounts;
mod observe;
mod offers;
mod patch;
mod pick;
pub mod pin;
mod pool;
mod preferences;
mod reason;
pub mod record;
mod rules;
mod selection;
mod spread;
mod stamp;
mod strategy;
mod subject;
mod submission;
mod terms;
#[cfg(test)]
mod tests;
mod wake;
mod workload;
mod zones;

pub use self::decision::{Decision, decide};
pub use self::eligibility::{FlagSource, is_in_rollout};
pub use self::home::LeaseRequest;
pub use self::observe::observe;
pub use self::pin::PinLabels;
pub use self::pool::{PoolChoice, PoolSource, pool_of};
pub use self::reason::{Note, Outcome, Skip};
pub use self::record::Record;
pub use self::rules::Placement;
pub use self::subject::Context;
pub use self::submission::Submission;
pub use self::workload::{Gang, Workload, workload_of};
