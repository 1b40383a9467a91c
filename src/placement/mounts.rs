//! What a pod's volumes say about its zone.

use super::subject::Subject;
use crate::config::Strictness;
use crate::model::text::Text;
use crate::model::volume::Reach;
use crate::view::{self, View};

#[derive(Clone, Default)]
pub(super) struct Mounts {
    /// The zones in which its bound volumes can be mounted. `None` if they allow every zone.
    pub zones: Option<Vec<Text<'static>>>,
    /// Some volume could be in any zone, or on one node.
    pub has_unknown: bool,
    /// A claim is not bound yet, and will outlive the pod. Its volume is then made in the pod's zone, and ties later
    /// pods to it, which may need other hardware.
    pub makes_lasting_volume: bool,
}

impl Mounts {
    /// Without a view, every volume is unknown.
    pub fn of(Subject { pod, pool, workload, context, .. }: Subject<'_>, view: Option<&View>) -> Self {
        let Some(view) = view else { return Self { has_unknown: pod.spec.has_claim(), ..Self::default() } };
        let (mut known, mut has_unknown, mut has_unbound) = (Reach::Anywhere, false, false);
        // An `ephemeral` volume has no claim yet, and goes with its pod.
        for claim in pod.spec.claims().map(|name| Some(view::key([context.namespace_name, name?]))) {
            has_unbound |= claim.is_some_and(|claim| !view.volumes.is_bound(claim));
            match claim.map_or(&Reach::Other, |claim| view.volumes.reach(claim)) {
                Reach::Other => has_unknown = true,
                reach => known = known.and(reach),
            }
        }
        let (zones, has_unknown) = match known {
            Reach::Anywhere => (None, has_unknown),
            Reach::Zones(zones) => (Some(zones), has_unknown),
            Reach::Other => (None, true),
        };
        // Spark makes its executors' claims, and deletes them with the application.
        let is_lasting = workload.name() != "spark" && pool.pods_with_claims == Strictness::Preferred;
        Self { zones, has_unknown, makes_lasting_volume: has_unbound && is_lasting }
    }

    pub fn allow(&self, zone: &str) -> bool {
        self.zones.as_ref().is_none_or(|zones| zones.iter().any(|own| own.as_str() == zone))
    }
}
