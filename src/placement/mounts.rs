//! What a pod's volumes say about its zone.

use super::subject::Subject;
use crate::config::Firmness;
use crate::model::text::Text;
use crate::model::volume::Reach;
use crate::view::{self, View};

#[derive(Clone, Default)]
pub(super) struct Mounts {
    /// The zones in which its bound volumes can be mounted. `None` if they allow every zone.
    pub zones: Option<Vec<Text<'static>>>,
    /// Some volume could be in any zone, or on one node.
    pub has_unknown: bool,
    /// Some volume is where we cannot tell, or will be made without regard to the pod's zone.
    pub may_be_elsewhere: bool,
    /// A claim is not bound yet, and will outlive the pod. Its volume is then made in the pod's zone, and ties later
    /// pods to it, which may need other hardware.
    pub makes_lasting_volume: bool,
}

impl Mounts {
    /// Without a view, every volume is unknown.
    pub fn of(Subject { pod, pool, workload, context, .. }: Subject<'_>, view: Option<&View>) -> Self {
        let Some(view) = view else { return Self { has_unknown: pod.spec.has_claim(), ..Self::default() } };
        let (mut known, mut has_unbound) = (Reach::Anywhere, false);
        // An `ephemeral` volume has no claim yet, and goes with its pod.
        let mut has_unknown = pod.spec.ephemeral_classes().next().is_some();
        let mut may_be_elsewhere =
            pod.spec.ephemeral_classes().any(|class| !view.volumes.class_waits(class.map(|name| view::key([name]))));
        for claim in pod.spec.claims().flatten().map(|name| view::key([context.namespace_name, name])) {
            let is_bound = view.volumes.is_bound(claim);
            has_unbound |= !is_bound;
            match view.reach_of(claim) {
                Reach::Other => {
                    has_unknown = true;
                    may_be_elsewhere |= is_bound || !view.volumes.waits_for_pod(claim);
                }
                reach => known = known.and(&reach),
            }
        }
        may_be_elsewhere |= known == Reach::Other;
        let (zones, has_unknown) = match known {
            Reach::Anywhere => (None, has_unknown),
            Reach::Zones(zones) => (Some(zones), has_unknown),
            Reach::Other => (None, true),
        };
        // Spark makes its executors' claims, and deletes them with the application.
        let is_lasting = workload.name() != "spark" && pool.pods_with_claims == Firmness::Preferred;
        Self { zones, has_unknown, may_be_elsewhere, makes_lasting_volume: has_unbound && is_lasting }
    }

    pub fn allow(&self, zone: &str) -> bool {
        self.zones.as_ref().is_none_or(|zones| zones.iter().any(|own| own.as_str() == zone))
    }
}
