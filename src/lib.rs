//! A Kubernetes mutating admission webhook that decides which availability zones batch pods run in.
//!
//! The product is the `zonespread` binary. The library offers its entry point, [`run`], and [`Reviewer`],
//! which answers reviews without a server.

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
