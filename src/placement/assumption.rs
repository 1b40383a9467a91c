//! A pod that is being admitted, as the watch will show it.

use super::stamp::Stamp;
use super::subject::Subject;
use super::{Placement, Workload, workload};
use crate::config::Strategy;
use crate::model::pod::Pod;
use crate::view::{self, Assumption, Batch, Phase, PodInfo};

pub(super) fn of(subject: Subject<'_>, placement: &Placement<'_>, stamp: &Stamp) -> Option<Assumption> {
    let Subject { config, pod, pool, choice, workload, context, .. } = subject;
    let (capacity, strategy) = (placement.capacity.as_ref()?, &placement.choice);
    let gang_size = (strategy.applied == Strategy::Colocate).then(|| workload::gang_size(pod, pool));
    let batch = Batch { gang_size, ..stamped(pod, workload, Some(stamp), context.namespace_name) };
    // A zone that alone had room has taken nothing from the others, and must not be held back for it afterwards.
    let had_rival = capacity.zones.iter().any(|offer| offer.room > 0 && Some(&offer.zone) != stamp.zone.as_ref());
    let is_by_load = had_rival && strategy.chosen.as_ref().is_some_and(|chosen| chosen.basis.is_by_load());
    let pod = PodInfo {
        key: stamp.admission?,
        namespace: context.namespace_name.into(),
        created: context.now.as_second(),
        bound: 0,
        phase: if pod.spec.is_gated() { Phase::Held } else { Phase::Waiting },
        shape: capacity.shape.clone(),
        node: None,
        pool: Some(choice.name.into()),
        voter: None,
        batch: Some(Box::new(batch)),
    };
    Some(Assumption { pod, chosen_for: is_by_load.then(|| config.metric_label(choice.name).into()) })
}

/// What is the same for it as for the stored pod.
pub(super) fn stamped(pod: &Pod<'_>, workload: Workload<'_>, stamp: Option<&Stamp>, namespace: &str) -> Batch {
    Batch {
        run: workload.run,
        is_gang: workload.is_gang(),
        is_patched: true,
        admission: stamp.and_then(|stamp| stamp.admission),
        zone: stamp.and_then(|stamp| stamp.zone.clone()),
        is_required: stamp.is_some_and(|stamp| stamp.is_required),
        claims: pod
            .spec
            .claims()
            .flatten()
            .filter(|_| workload.is_gang())
            .map(|name| view::key([namespace, name]))
            .collect(),
        ..Batch::default()
    }
}
