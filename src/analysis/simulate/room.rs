//! What pods request, what nodes have left, and the scheduler's two scores for resources.

use super::nodes::Nodes;
use crate::model::node::Node;
use crate::model::pod::Pod;
use crate::model::quantity::Quantity;
use crate::model::resources::Resources;

/// Its score for even use is of the node with the pod on it. From 1.36 it is of the change that the pod makes.
pub const SCHEDULER_VERSION: &str = "1.34";

/// What the score for free room, but no filter, assumes of a container that requests nothing.
const UNSTATED_CPU: Quantity = Quantity::from_millis(100);
const UNSTATED_MEMORY: Quantity = Quantity::from_units(200 << 20);

/// Millicores and bytes.
type Pair = [i64; 2];

/// Of one pod, or of all that are on a node.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub stated: Resources,
    assumed: Pair,
}

impl Request {
    pub fn of(pod: &Pod<'_>) -> Self {
        let unstated = Resources::new(UNSTATED_CPU, UNSTATED_MEMORY);
        Self { stated: pod.requests(), assumed: pod.requests_assuming(&unstated).cpu_and_memory() }
    }
}

/// The room on every node.
pub struct Room<'a> {
    nodes: Vec<&'a Node>,
    requested: Vec<Request>,
}

impl<'a> Room<'a> {
    pub fn empty(nodes: &Nodes<'a>) -> Self {
        Self { nodes: nodes.all.clone(), requested: vec![Request::default(); nodes.len()] }
    }

    pub fn take(&mut self, node: usize, request: &Request) {
        let requested = &mut self.requested[node];
        requested.stated += &request.stated;
        requested.assumed = sum(requested.assumed, request.assumed);
    }

    /// A resource that the node has too little of.
    pub fn lack<'r>(&self, node: usize, request: &'r Request) -> Option<&'r str> {
        request.stated.lacking(&self.nodes[node].allocatable, &self.requested[node].stated)
    }

    /// Up to 100 for the share of CPU and memory that would stay free, and up to 100 for their even use.
    pub fn score(&self, node: usize, request: &Request) -> u32 {
        let (capacity, requested) = (self.nodes[node].allocatable.cpu_and_memory(), &self.requested[node]);
        let own = request.stated.cpu_and_memory();
        let (stated, assumed) = (sum(requested.stated.cpu_and_memory(), own), sum(requested.assumed, request.assumed));
        let free =
            |index: usize| ((capacity[index] - assumed[index]).max(0) as f64 * 100.0 / capacity[index] as f64) as u32;
        let used = |index: usize| (stated[index] as f64 / capacity[index] as f64).min(1.0);
        let (free, gap) = match capacity.map(|amount| amount > 0) {
            [true, true] => ((free(0) + free(1)) / 2, (used(0) - used(1)).abs()),
            [true, false] => (free(0), 0.0),
            [false, true] => (free(1), 0.0),
            [false, false] => (0, 0.0),
        };
        free + if own == [0; 2] { 0 } else { ((1.0 - gap / 2.0) * 100.0) as u32 }
    }
}

fn sum(a: Pair, b: Pair) -> Pair {
    [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{node, parsed};

    #[test]
    fn scores_even_use_with_the_pod_and_not_the_change_that_it_makes() {
        let request = |cpu: u8, memory: &str| {
            let containers = json!([{"resources": {"requests": {"cpu": cpu, "memory": memory}}}]);
            Request::of(&parsed(&json!({"metadata": {}, "spec": {"containers": containers}})))
        };
        let node = node("n", "a", json!({}));
        let mut room = Room { nodes: vec![&node; 2], requested: vec![Request::default(); 2] };
        room.take(0, &request(4, "16Gi"));
        room.take(1, &request(8, "0"));
        // It changes neither node's balance, and leaves each half free.
        assert_eq!([0, 1].map(|node| room.score(node, &request(4, "16Gi"))), [50 + 100, 50 + 75]);
    }
}
