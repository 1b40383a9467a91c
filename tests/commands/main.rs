//! The operator's commands, run as the real binary: on files, and against a real control plane.

#[path = "../support/mod.rs"]
mod support;

mod addresses;
mod check;
mod cordon;
mod doctor_install;
mod doctor_pools;
mod doctor_view;
mod explain;
mod frameworks;
mod habits;
mod reaching;
mod reference;
mod report;
mod roles;
mod running;
mod schema;
mod waiting;
