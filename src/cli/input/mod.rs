//! Where the commands get their objects and their config: from files, or from the cluster.

mod cluster;
mod config;
pub mod files;
pub mod history;
pub mod inventory;
pub mod partial;
pub mod reach;
pub mod saved;
pub mod view;

pub use cluster::{ClusterArgs, Scope, namespace_name};
pub use config::{ConfigArgs, WEBHOOK};

pub use crate::sources::cluster::client::Connection;
