//! A Kubernetes mutating admission webhook that decides which availability zones batch pods run in.
//!
//! The product is the `zonespread` binary. The library serves that binary, the tests and the benchmarks. It is no API
//! for users, and any release may change it.

// The edges do the I/O and read the clock.
mod cli;
mod live;
mod server;
mod sources;

// The core is pure. `tests/layout.rs` holds the order in which these may import each other.
mod admission;
mod analysis;
mod config;
mod health;
mod manifest;
mod model;
mod pins;
mod pki;
mod placement;
#[cfg(test)]
mod testing;
mod view;

pub use admission::reviewer::{Error, Reviewer};
pub use cli::run;
