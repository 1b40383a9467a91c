//! The chart with the real Karpenter, Cluster Autoscaler and Kueue: `make test-autoscalers` and `make test-twins`.

mod cloud;
mod cluster_autoscaler;
mod day;
mod karpenter;
mod kubelets;
mod kueue;
mod outcome;
mod pods;
#[path = "../support/mod.rs"]
mod support;

mod cost;
mod faults;
mod node_groups;
mod queues;
mod quick_start;
mod spreading;
mod twins;

const ZONES: [&str; 3] = ["a", "b", "c"];
