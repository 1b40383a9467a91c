//! Kubernetes' own concepts, once each: pods, nodes, labels and quantities.

pub mod json;
pub mod labels;
pub mod pod;
pub mod quantity;
pub mod text;
