//! Where the state comes from: the API server, files, and an exporter of free addresses.

pub mod addresses;
pub mod cluster;
pub mod files;
