//! A pod that is being admitted, as the watch will show it.

use std::sync::Arc;

use super::enforcement::Enforcement;
use super::stamp::Stamp;
use super::subject::Subject;
use super::{Placement, Workload};
use crate::model::pod::Pod;
use crate::view::{self, Assumption, Batch, HeldToZone, Phase, PodInfo, Profile, Repels, Unmodelled};

pub(super) fn of(subject: Subject<'_>, placement: &Placement<'_>, stamp: &Stamp) -> Option<Assumption> {
    let Subject { config, pod, choice, workload, context, .. } = subject;
    let capacity = placement.capacity.as_ref()?;
    let gang_size = placement.choice.gang_size.clone();
    let batch = Batch {
        gang_size,
        host: choice.host.map(Into::into),
        ..stamped(pod, workload, Some(stamp), context.namespace_name)
    };
    // A zone that alone had room has taken nothing from the others, so this choice must not count against it.
    let had_rival = capacity.zones.iter().any(|own| own.room > 0 && Some(&own.zone) != stamp.zone.as_ref());
    let is_by_load = had_rival && placement.choice.chosen.as_ref().is_some_and(|chosen| chosen.basis.is_by_load());
    let is_held = matches!(placement.enforcement, Some(Enforcement::Required | Enforcement::Pinned));
    let profile = Profile {
        namespace: context.namespace_name.into(),
        shape: capacity.shape.clone(),
        unmodelled: Unmodelled::of(&pod.spec),
        is_placeholder: false,
        is_daemon: false,
        priority: pod.spec.priority,
        repels: Repels::Nobody,
        nominated: None,
        pool: Some(choice.name.into()),
        voter: None,
        batch: Some(batch),
        // No pin is lifted before the pod is stored, so it matters only that the pod stays in its zone.
        held_to_zone: stamp
            .zone
            .clone()
            .filter(|_| is_held)
            .map(|zone| Box::new(HeldToZone { zone, ..HeldToZone::default() })),
    };
    let pod = PodInfo {
        key: stamp.admission?,
        created: context.now.as_second(),
        bound: 0,
        phase: if subject.stays_gated() { Phase::Gated } else { Phase::Waiting },
        is_turned_down: false,
        addresses: [0; 2],
        node: None,
        profile: Arc::new(profile),
    };
    Some(Assumption { pod, chosen_for: is_by_load.then(|| config.metric_label(choice.governed_by()).into()) })
}

/// What is the same for it as for the stored pod.
pub(super) fn stamped(pod: &Pod<'_>, workload: Workload<'_>, stamp: Option<&Stamp>, namespace: &str) -> Batch {
    let claims = pod.spec.claims().flatten().map(|name| view::key([namespace, name]));
    Batch {
        run: workload.run,
        workload: workload.key_in(namespace),
        is_gang: workload.is_gang(),
        is_patched: true,
        admission: stamp.and_then(|stamp| stamp.admission),
        zone: stamp.and_then(|stamp| stamp.zone.clone()),
        claims: if workload.is_gang() { claims.collect() } else { Box::default() },
        ..Batch::default()
    }
}
