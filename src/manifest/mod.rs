//! What people write and save: YAML with positions, the objects in it, and the pods that a workload makes.

pub mod diagnostic;
pub mod objects;
pub mod workload;
pub mod yaml;
