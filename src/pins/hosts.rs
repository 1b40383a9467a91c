//! The node on which each zone's fence stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::manifest::Template;
use crate::model::labels::{keys, syntax};
use crate::model::node::Node;
use crate::model::resources::PODS;
use crate::view::{Host, NodeInfo, NodeState, View};

/// For the fence, for its successor while both exist, and for a pod that the scheduler binds meanwhile.
const FREE_PLACES: i64 = 3;

/// A copy of the view's nodes.
pub struct Hosts(Vec<Candidate>);

struct Candidate {
    info: Arc<NodeInfo>,
    pods: i64,
    /// The fence's `nodeSelector` rules it out, as for another architecture.
    is_ruled_out: bool,
}

impl Hosts {
    pub fn of(view: &View) -> Self {
        Self(view.nodes().map(|(info, pods)| Candidate { info: info.clone(), pods, is_ruled_out: false }).collect())
    }

    /// A fence has a `nodeName`, so no scheduler reads its `nodeSelector`. The kubelet would reject it.
    pub fn for_template(mut self, template: &Template) -> Self {
        let selector = template.pod["spec"]["nodeSelector"].as_object();
        for own in &mut self.0 {
            own.is_ruled_out =
                selector.into_iter().flatten().any(|(key, value)| own.info.node.label(key) != value.as_str());
        }
        self
    }

    /// Takes in what the API server has just said of a node. `None` says that it is gone.
    pub fn correct(&mut self, name: &str, node: Option<Node>, now: i64) {
        let before = self.0.iter().position(|own| own.info.node.name == name).map(|index| self.0.swap_remove(index));
        let Some(info) = node.map(|node| NodeInfo::of(node, now)) else { return };
        self.0.push(match before {
            // Only the view knows the NodeClaim which shows that a node that is not Ready is still arriving.
            Some(before) if before.info.starting_since.is_some() && info.state == NodeState::Down => before,
            Some(before) => Candidate { info: Arc::new(info), ..before },
            None => Candidate { info: Arc::new(info), pods: 0, is_ruled_out: false },
        });
    }

    /// The nodes that take pods or that an autoscaler counts on, by zone. Each of these zones needs a fence.
    pub fn by_zone(&self) -> BTreeMap<&str, ZoneHosts<'_>> {
        let mut zones = BTreeMap::<_, ZoneHosts<'_>>::new();
        for own in self
            .0
            .iter()
            .filter(|own| (own.info.takes_pods() || own.info.starting_since.is_some()) && !own.info.node.is_foreign())
        {
            if let Some(zone) = own.info.node.zone() {
                zones.entry(zone).or_default().0.push(own);
            }
        }
        zones.retain(|zone, _| syntax::check_name(zone).is_ok());
        zones
    }
}

#[derive(Default)]
pub struct ZoneHosts<'h>(Vec<&'h Candidate>);

impl ZoneHosts<'_> {
    /// Whether the node is still there, and is neither cordoned, leaving nor down.
    pub fn can_keep(&self, host: &Host) -> bool {
        self.0.iter().any(|own| own.info.node.name == host.name && own.info.node.uid == host.uid && !own.is_ruled_out)
    }

    /// Whether its kubelet would admit the successor of the fence that stands there.
    pub fn can_renew_on(&self, host: &Host) -> bool {
        self.0.iter().any(|own| own.info.node.name == host.name && own.can_run_a_fence(FREE_PLACES - 1))
    }

    /// An arriving node will do: a zone's first node must have its fence before it is Ready, or it takes every waiting pod.
    pub fn best(&self, is_avoided: impl Fn(&str) -> bool) -> Option<Host> {
        let fit = self.0.iter().filter(|own| own.can_run_a_fence(FREE_PLACES) && !is_avoided(&own.info.node.name));
        // The node that is least likely to go.
        let node = &fit
            .min_by_key(|own| {
                let NodeInfo { node, state, .. } = &*own.info;
                (*state != NodeState::Ready, is_autoscaled(node), node.created, &node.name)
            })?
            .info
            .node;
        Some(Host { name: node.name.clone(), uid: node.uid.clone() })
    }
}

impl Candidate {
    fn can_run_a_fence(&self, places: i64) -> bool {
        let node = &self.info.node;
        !self.is_ruled_out && !node.has_pressure && node.allocatable.get(PODS).unwrap_or(0) - self.pods >= places
    }
}

fn is_autoscaled(node: &Node) -> bool {
    node.label(keys::NODE_POOL).is_some()
        || node.taints.iter().any(|taint| &*taint.key == "DeletionCandidateOfClusterAutoscaler")
}
