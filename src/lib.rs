//! A Kubernetes mutating admission webhook that decides which availability zones batch pods run in.
//!
//! The product is the `zonespread` binary. The library offers its entry point, [`run`], and [`Reviewer`],
//! which answers reviews without a server.

// The edges do the I/O and read the clock.
mod cli;
mod cluster;
mod files;
mod live;
mod server;

// The core is pure, and imports none of the edges.
mod admission;
mod check;
mod config;
mod cordon;
mod diagnostic;
mod doctor;
mod explain;
mod inventory;
mod json;
mod labels;
mod objects;
mod pki;
mod placement;
mod pod;
mod quantity;
mod replay;
mod report;
mod reviewer;
mod schema;
mod simulate;
mod sizing;
#[cfg(test)]
mod testing;
mod text;
mod workload;
mod yaml;

pub use cli::run;
pub use reviewer::{Error, Reviewer};
