//! `size` and `simulate`, through the binary: on files, and against the real scheduler.

#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod autoscaled;
mod case;
mod random;
mod simulate;
mod size;
