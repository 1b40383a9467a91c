//! AdmissionReview in, AdmissionReview out.
//!
//! kube's own types do not serve here: they lose the uid when the pod does not parse, and send `patch` as numbers.

mod mutate;
mod request;
mod response;
pub mod reviewer;
mod size;
mod summary;
#[cfg(test)]
mod tests;
mod trim;
mod turns;
mod validate;

pub use mutate::{Answer, mutate};
pub use request::{Error, Request, ReviewText};
pub use summary::Summary;
pub use turns::Turns;
pub use validate::validate;
