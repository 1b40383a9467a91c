//! A pod's spec, as far as it bears on where the pod can run.

use bounded_static::ToStatic;
use serde::Deserialize;

use super::pod_affinity::{PodAffinity, PodTerm};
use super::{NodeAffinity, NodeSelector, Preferred, Spread, Term};
use crate::model::json::{Listed, Present, kept, or_default};
use crate::model::labels::{Labels, Requirement};
use crate::model::resources::Resources;
use crate::model::taint::Toleration;
use crate::model::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Spec<'a> {
    pub node_name: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    pub node_selector: Labels<'a>,
    pub affinity: Option<Affinity<'a>>,
    #[serde(deserialize_with = "or_default")]
    pub tolerations: Vec<Toleration<'a>>,
    #[serde(rename = "topologySpreadConstraints", deserialize_with = "or_default")]
    pub spread: Vec<Spread<'a>>,
    #[serde(deserialize_with = "or_default")]
    pub priority: i32,
    preemption_policy: Text<'a>,
    pub scheduler_name: Text<'a>,
    pub subdomain: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    pub host_network: bool,
    #[serde(deserialize_with = "or_default")]
    os: Named<'a>,
    /// Kubernetes 1.35 has the first, and later releases the second.
    workload_ref: Option<GroupRef<'a>>,
    scheduling_group: Option<GroupRef<'a>>,
    #[serde(deserialize_with = "or_default")]
    scheduling_gates: Vec<Named<'a>>,
    #[serde(deserialize_with = "kept")]
    pub(super) containers: Vec<Container<'a>>,
    #[serde(deserialize_with = "kept")]
    pub(super) init_containers: Vec<Container<'a>>,
    #[serde(deserialize_with = "or_default")]
    pub(super) overhead: Resources,
    #[serde(deserialize_with = "or_default")]
    pub(super) resources: Bounds,
    /// Only those with a claim.
    #[serde(deserialize_with = "kept")]
    volumes: Vec<Volume<'a>>,
    #[serde(deserialize_with = "kept")]
    resource_claims: Vec<Present>,
}

impl<'a> Spec<'a> {
    pub fn node_affinity(&self) -> Option<&NodeAffinity<'a>> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    pub fn node_affinity_mut(&mut self) -> &mut NodeAffinity<'a> {
        self.affinity.get_or_insert_default().node_affinity.get_or_insert_default()
    }

    /// `None` without required node affinity, which allows every node, where an empty list allows none.
    pub fn required_terms(&self) -> Option<&[Term<'a>]> {
        Some(&self.node_affinity()?.required.as_ref()?.terms)
    }

    /// The `matchExpressions` of the required term of this number.
    pub fn required_rules(&self, term: usize) -> &[Requirement<'a>] {
        self.required_terms().and_then(|terms| terms.get(term)).map_or(&[], |term| &term.match_expressions)
    }

    /// Adds a rule to the required term of this number. A pod that has no term gets one, as number 0.
    pub fn require(&mut self, term: usize, rule: Requirement<'a>) {
        let required =
            self.node_affinity_mut().required.get_or_insert_with(|| NodeSelector { terms: vec![Term::default()] });
        if let Some(term) = required.terms.get_mut(term) {
            term.match_expressions.push(rule);
        }
    }

    pub fn preferred_terms(&self) -> &[Preferred<'a>] {
        self.node_affinity().map_or(&[], |affinity| &affinity.preferred)
    }

    pub fn follows_other_pods(&self) -> bool {
        self.affinity.as_ref().is_some_and(|affinity| !affinity.pod_affinity.required.is_empty())
    }

    /// Its required anti-affinity, with our wake term if it has one. `None` if it has no anti-affinity at all.
    pub fn anti_affinity(&self) -> Option<&[PodTerm<'a>]> {
        Some(&self.affinity.as_ref()?.pod_anti_affinity.as_ref()?.required)
    }

    /// The terms of its author's required anti-affinity.
    pub fn own_anti_affinity(&self) -> impl Iterator<Item = &PodTerm<'a>> {
        self.anti_affinity().into_iter().flatten().filter(|term| !term.is_wake())
    }

    pub fn anti_affinity_keys(&self) -> impl Iterator<Item = &str> {
        self.own_anti_affinity().map(|term| &*term.topology_key)
    }

    /// The place of our wake term in its required anti-affinity.
    pub fn wake_term(&self) -> Option<usize> {
        self.anti_affinity()?.iter().position(PodTerm::is_wake)
    }

    pub fn remove_wake_term(&mut self) {
        let side = self.affinity.as_mut().and_then(|affinity| affinity.pod_anti_affinity.as_mut());
        side.into_iter().for_each(|side| side.required.retain(|term| !term.is_wake()));
    }

    /// The terms of its preferred pod affinity.
    pub fn attractions(&self) -> impl Iterator<Item = &PodTerm<'a>> {
        self.affinity.iter().flat_map(|affinity| affinity.pod_affinity.preferred())
    }

    pub fn attraction_keys(&self) -> impl Iterator<Item = &str> {
        self.attractions().map(|term| &*term.topology_key)
    }

    /// Whether the API server merges the pod's value for this label into one of its selectors, after webhooks have run.
    pub fn merges_label(&self, key: &str) -> bool {
        let sides = self.affinity.iter().flat_map(|own| [&own.pod_affinity].into_iter().chain(&own.pod_anti_affinity));
        let terms = sides.flat_map(|side| side.required.iter().chain(side.preferred()));
        (terms.flat_map(|term| term.match_label_keys.iter().chain(&term.mismatch_label_keys)))
            .chain(self.spread.iter().flat_map(|own| &own.match_label_keys))
            .any(|named| &**named == key)
    }

    pub fn os(&self) -> Option<&str> {
        self.os.name.if_set()
    }

    /// The name of the group that it is to be scheduled with, and which replica of that group.
    pub fn group(&self) -> Option<(&str, Option<&str>)> {
        let group = self.scheduling_group.as_ref().or(self.workload_ref.as_ref())?;
        Some((group.pod_group_name.if_set().or(group.name.if_set())?, group.pod_group_replica_key.if_set()))
    }

    pub fn is_gated(&self) -> bool {
        !self.scheduling_gates.is_empty()
    }

    /// Takes the gates that an earlier version of the pod had.
    pub fn take_gates_of(&mut self, earlier: Self) {
        self.scheduling_gates = earlier.scheduling_gates;
    }

    pub fn has_gate(&self, name: &str) -> bool {
        self.scheduling_gates.iter().any(|gate| &*gate.name == name)
    }

    pub fn has_another_scheduler(&self) -> bool {
        !["", "default-scheduler"].contains(&&*self.scheduler_name)
    }

    /// Whether the scheduler would evict pods of a negative priority for it.
    pub fn preempts_placeholders(&self) -> bool {
        self.priority >= 0 && self.may_preempt() && !self.has_another_scheduler()
    }

    pub fn may_preempt(&self) -> bool {
        &*self.preemption_policy != "Never"
    }

    pub fn has_claim(&self) -> bool {
        !self.volumes.is_empty()
    }

    /// The names of its claims. That of an `ephemeral` volume, which is made after the pod, is `None`.
    pub fn claims(&self) -> impl Iterator<Item = Option<&str>> {
        self.volumes.iter().map(|volume| Some(&*volume.persistent_volume_claim.as_ref()?.claim_name))
    }

    /// The storage class of each `ephemeral` volume. It is `None` for the default class.
    pub fn ephemeral_classes(&self) -> impl Iterator<Item = Option<&str>> {
        let templates = self.volumes.iter().filter_map(|volume| volume.ephemeral.as_ref());
        templates.map(|own| own.volume_claim_template.spec.storage_class_name.as_deref())
    }

    pub fn has_resource_claim(&self) -> bool {
        !self.resource_claims.is_empty()
    }

    pub fn has_host_port(&self) -> bool {
        self.all_containers().any(|container| !container.ports.is_empty())
    }

    /// The extended resources that it asks for. Charts often write `nvidia.com/gpu: 0`, which asks for nothing.
    pub fn devices(&self) -> impl Iterator<Item = &str> {
        let bounds = self.all_containers().map(|container| &container.resources);
        bounds.flat_map(|bounds| bounds.requests.devices().chain(bounds.limits.devices()))
    }

    pub(super) fn all_containers(&self) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().chain(&self.init_containers)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Affinity<'a> {
    node_affinity: Option<NodeAffinity<'a>>,
    #[serde(deserialize_with = "or_default")]
    pod_affinity: PodAffinity<'a>,
    pod_anti_affinity: Option<PodAffinity<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct GroupRef<'a> {
    name: Text<'a>,
    pod_group_name: Text<'a>,
    pod_group_replica_key: Text<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Named<'a> {
    name: Text<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Volume<'a> {
    persistent_volume_claim: Option<ClaimSource<'a>>,
    ephemeral: Option<Ephemeral<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Ephemeral<'a> {
    #[serde(deserialize_with = "or_default")]
    volume_claim_template: ClaimTemplate<'a>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ClaimTemplate<'a> {
    #[serde(deserialize_with = "or_default")]
    spec: ClaimSource<'a>,
}

impl Listed for Volume<'_> {
    fn is_kept(&self) -> bool {
        self.persistent_volume_claim.is_some() || self.ephemeral.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ClaimSource<'a> {
    claim_name: Text<'a>,
    /// Only in a template.
    storage_class_name: Option<Text<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Container<'a> {
    #[serde(deserialize_with = "crate::model::json::scalar")]
    pub name: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    pub resources: Bounds,
    pub restart_policy: Text<'a>,
    /// Only those on the host.
    #[serde(deserialize_with = "kept")]
    ports: Vec<Port>,
}

impl Listed for Container<'_> {}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    #[serde(deserialize_with = "or_default")]
    host_port: i64,
}

impl Listed for Port {
    fn is_kept(&self) -> bool {
        self.host_port != 0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, ToStatic)]
#[serde(default)]
pub(super) struct Bounds {
    #[serde(deserialize_with = "or_default")]
    pub requests: Resources,
    #[serde(deserialize_with = "or_default")]
    pub limits: Resources,
}
