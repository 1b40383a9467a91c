//! Kubernetes' own concepts, once each: pods, nodes, labels and quantities.

pub mod autoscaler;
pub mod build;
pub mod json;
pub mod labels;
pub mod metadata;
pub mod node;
pub mod node_claim;
pub mod node_pool;
pub mod node_rules;
pub mod pod;
pub mod quantity;
pub mod quota;
pub mod resources;
pub mod taint;
pub mod text;
pub mod volume;
