//! Where the state comes from: the API server, and files.

pub mod cluster;
pub mod files;
