//! Tests on a real control plane. The webhook is installed from the chart, holds only its RBAC, and is called
//! through its Service.

mod balance;
mod config;
mod continuity;
mod copies;
mod dashboard;
mod faults;
mod fences;
mod growth;
mod health;
mod install;
mod pins;
mod placement;
mod runbooks;
#[path = "../support/mod.rs"]
mod support;
mod tenants;
mod upgrade;
mod view;
