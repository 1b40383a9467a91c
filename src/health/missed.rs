//! Whether a pod with no record should have had one. The metrics and `report` both ask here.

use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use crate::config::{Mode, Namespace, Snapshot, Strategy};
use crate::model::text::parse_flag;
use crate::placement::is_in_rollout;
use crate::view::{Census, Phase, PodInfo, Shape};

type Growing<'a> = Box<dyn Fn(&str) -> Vec<Arc<str>> + 'a>;
/// Whether a node outside the zone could hold the shape.
type HasNodeOutside<'a> = Box<dyn Fn(&Shape, &str) -> bool + 'a>;

pub struct Misses<'a> {
    config: &'a Snapshot,
    now: Timestamp,
    /// `None` if the webhook has no view.
    zones: Option<Zones<'a>>,
}

struct Zones<'a> {
    growing: Growing<'a>,
    has_node_outside: HasNodeOutside<'a>,
    /// What `growing` said for each pool.
    known: HashMap<Arc<str>, Vec<Arc<str>>>,
}

impl<'a> Misses<'a> {
    pub fn without_view(config: &'a Snapshot, now: Timestamp) -> Self {
        Self { config, now, zones: None }
    }

    /// `growing` is [`super::growing_zones`].
    pub fn new(
        config: &'a Snapshot,
        census: &'a Census,
        growing: impl Fn(&str) -> Vec<Arc<str>> + 'a,
        now: Timestamp,
    ) -> Self {
        let zones_for = census.zones_for();
        let has_node_outside =
            Box::new(move |shape: &Shape, zone: &str| zones_for(shape).iter().any(|own| *own != zone));
        let zones = Zones { growing: Box::new(growing), has_node_outside, known: HashMap::default() };
        Self { config, now, zones: Some(zones) }
    }

    /// The pool that would patch the pod if it were created now. `namespace` gives `None` for one whose pods are not
    /// sent to the webhook.
    pub fn pool_of<'p, N: Deref<Target = Namespace>>(
        &mut self,
        pod: &'p PodInfo,
        namespace: impl FnOnce(&str) -> Option<N>,
    ) -> Option<&'p str> {
        let batch = pod.batch.as_ref()?;
        let missed = batch.missed.as_ref()?;
        let pause = self.config.pause_for([&missed.pool, &missed.governed_by], &pod.namespace, self.now);
        let pool = self.config.pool(&missed.governed_by).filter(|pool| pool.mode == Mode::Enforce)?;
        let namespace_flag = namespace(&pod.namespace)?.flag.as_deref().map(|flag| parse_flag(flag) == Some(true));
        let is_enabled = missed.flag.or(namespace_flag).unwrap_or_else(|| is_in_rollout(pool, batch.run));
        if !is_enabled || pause.is_some_and(|pause| pause.all_changes) {
            return None;
        }
        let own = &pool.own;
        let has_rules = !(own.required.is_empty() && own.preferred.is_empty() && own.tolerations.is_empty());
        let gets_a_zone = match &mut self.zones {
            _ if has_rules => true,
            // Without the view, a gang has a home only among the zones that it lists.
            None => !batch.is_gang || pool.gang_strategy != Strategy::Colocate || !pod.shape.rules.allows_zone(""),
            // It gets its zone when the gate is removed.
            Some(_) if pod.phase == Phase::Gated => false,
            Some(_) if batch.is_gang => true,
            Some(zones) => !zones.has_only_one(&missed.governed_by, &pod.shape),
        };
        gets_a_zone.then_some(&missed.governed_by)
    }
}

impl Zones<'_> {
    /// Whether the NodePools and the nodes leave nothing to choose. Without pins, the webhook then writes no record.
    fn has_only_one(&mut self, pool: &Arc<str>, shape: &Shape) -> bool {
        let growing = self.known.entry(pool.clone()).or_insert_with(|| (self.growing)(pool));
        matches!(growing.as_slice(), [only] if !(self.has_node_outside)(shape, only))
    }
}
