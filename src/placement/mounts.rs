//! What a pod's volumes say about its zone.

use super::subject::Subject;
use crate::model::text::Text;
use crate::model::volume::Reach;
use crate::view::{self, View};

#[derive(Clone, Default)]
pub(super) struct Mounts {
    /// The zones in which its bound volumes can be mounted. `None` if they allow every zone.
    pub zones: Option<Vec<Text<'static>>>,
    /// Some volume could be in any zone, or on one node.
    pub has_unknown: bool,
}

impl Mounts {
    /// Without a view, every volume is unknown.
    pub fn of(Subject { pod, context, .. }: Subject<'_>, view: Option<&View>) -> Self {
        let Some(view) = view else { return Self { zones: None, has_unknown: pod.spec.has_claim() } };
        let (mut known, mut has_unknown) = (Reach::Anywhere, false);
        for claim in pod.spec.claims() {
            match claim.map_or(&Reach::Other, |name| view.volumes.reach(view::key([context.namespace_name, name]))) {
                Reach::Other => has_unknown = true,
                reach => known = known.and(reach),
            }
        }
        match known {
            Reach::Anywhere => Self { zones: None, has_unknown },
            Reach::Zones(zones) => Self { zones: Some(zones), has_unknown },
            Reach::Other => Self { zones: None, has_unknown: true },
        }
    }

    pub fn allow(&self, zone: &str) -> bool {
        self.zones.as_ref().is_none_or(|zones| zones.iter().any(|own| own.as_str() == zone))
    }
}
