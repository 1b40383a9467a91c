//! A stored pod's status, as far as it says whether the pod waits, has started, or has been resized.

use std::collections::BTreeMap;
use std::net::IpAddr;

use bounded_static::ToStatic;
use serde::Deserialize;

use super::spec::Bounds;
use crate::model::json::{Listed, kept, or_default};
use crate::model::metadata::Condition;
use crate::model::resources::Resources;
use crate::model::text::Text;

#[derive(Clone, Debug, Default, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Status<'a> {
    pub(super) phase: Text<'a>,
    /// The node on which the scheduler is making room for it.
    pub nominated_node_name: Text<'a>,
    #[serde(deserialize_with = "kept")]
    conditions: Vec<PodCondition<'a>>,
    #[serde(deserialize_with = "kept")]
    container_statuses: Vec<ContainerStatus<'a>>,
    #[serde(deserialize_with = "kept")]
    init_container_statuses: Vec<ContainerStatus<'a>>,
    /// Before 1.33, in place of the condition `PodResizePending`.
    resize: Text<'a>,
    #[serde(rename = "podIPs", deserialize_with = "kept")]
    pub(super) pod_ips: Vec<Address<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Address<'a> {
    ip: Text<'a>,
}

impl Listed for Address<'_> {}

const SCHEDULED: &str = "PodScheduled";
const SANDBOX: &str = "PodReadyToStartContainers";
const RESIZE: &str = "PodResizePending";

#[derive(Clone, Debug, Deserialize, ToStatic)]
#[serde(transparent, bound(deserialize = "'de: 'a"))]
struct PodCondition<'a>(Condition<'a>);

impl Listed for PodCondition<'_> {
    fn is_kept(&self) -> bool {
        [SCHEDULED, RESIZE, SANDBOX].contains(&&*self.0.r#type)
    }
}

#[derive(Clone, Debug, Default, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ContainerStatus<'a> {
    name: Text<'a>,
    resources: Option<Bounds>,
    #[serde(deserialize_with = "or_default")]
    allocated_resources: Resources,
}

impl Listed for ContainerStatus<'_> {
    fn is_kept(&self) -> bool {
        self.resources.is_some()
    }
}

impl<'a> Status<'a> {
    /// It then holds no place on a node.
    pub fn has_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    /// Whether its containers have been started, though they may have ended since.
    pub fn has_started(&self) -> bool {
        matches!(&*self.phase, "Running" | "Succeeded")
    }

    /// Whether the kubelet has made the pod's sandbox, for which it needs an address. `None` if it has not said.
    pub fn has_sandbox(&self) -> Option<bool> {
        self.condition(SANDBOX)?.holds()
    }

    /// Its message is what the scheduler said when it last turned the pod down.
    pub fn scheduled(&self) -> Option<&Condition<'a>> {
        self.condition(SCHEDULED)
    }

    /// Whether its scheduler has tried it, and found no node.
    pub fn is_unschedulable(&self) -> bool {
        self.scheduled().is_some_and(|own| own.holds() == Some(false) && &*own.reason == "Unschedulable")
    }

    /// Whether the scheduler's last word is kube-scheduler's own, whatever name that runs under. Volcano calls a pod
    /// unschedulable that is only queued, in other words than these.
    pub fn has_stock_refusal(&self) -> bool {
        let message = self.scheduled().and_then(|own| own.message.strip_prefix("0/"));
        message.is_some_and(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(" nodes are available")
        })
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.pod_ips.iter().filter_map(|own| own.ip.parse().ok())
    }

    /// What the kubelet has given each running container, which during a resize is not what its spec asks for.
    pub(super) fn held(&self) -> BTreeMap<&str, Resources> {
        let mut by_name = BTreeMap::new();
        for status in self.container_statuses.iter().chain(&self.init_container_statuses) {
            let mut held = status.allocated_resources.clone();
            status.resources.iter().for_each(|bounds| held.merge(&bounds.requests, i64::max));
            by_name.insert(&*status.name, held);
        }
        by_name
    }

    pub(super) fn is_resize_infeasible(&self) -> bool {
        self.condition(RESIZE).map_or(&*self.resize, |condition| &condition.reason) == "Infeasible"
    }

    fn condition(&self, kind: &str) -> Option<&Condition<'a>> {
        self.conditions.iter().map(|own| &own.0).find(|condition| &*condition.r#type == kind)
    }
}
