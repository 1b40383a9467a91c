//! The decision: one pure function from a config, a view and a pod to what the pod should gain, and why.

mod additions;
mod assumption;
mod balance;
mod decision;
mod earlier;
mod eligibility;
pub mod events;
mod firmness;
mod home;
mod lines;
mod lists;
mod observe;
mod patch;
mod pick;
mod pool;
mod preferences;
mod reason;
pub mod record;
mod sight;
mod spread;
mod stamp;
mod strategy;
mod subject;
mod submission;
mod terms;
#[cfg(test)]
mod tests;
mod workload;
mod zones;

pub use self::decision::{Decision, decide};
pub use self::eligibility::{FlagSource, is_in_rollout};
pub use self::home::LeaseRequest;
pub use self::observe::observe;
pub use self::pool::{PoolChoice, PoolSource, pool_of};
pub use self::reason::{Note, Outcome, Skip};
pub use self::record::Record;
pub use self::strategy::StrategyChoice;
pub use self::subject::Context;
pub use self::submission::Submission;
pub use self::workload::{Gang, Workload, workload_of};
