//! A gang's home.

use std::sync::Arc;

use super::balance::{self, Need};
use super::reason::Basis;
use super::subject::Subject;
use super::zones::Zones;
use super::{Note, pick, workload};
use crate::model::text::Text;
use crate::view::{MAX_HOMES, View};

/// What a review must do about its run's Lease before the home is settled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseRequest {
    pub run: u64,
    /// The home to add, unless another replica has been first. `None` only reads the Lease.
    pub home: Option<Arc<str>>,
    /// How many homes the decision saw. If the view has others by now, it is enough to decide again.
    pub homes_seen: usize,
}

pub(super) struct Home<'a> {
    pub zone: Text<'a>,
    pub basis: Basis,
    pub lease: Option<LeaseRequest>,
}

pub(super) fn choose<'a>(
    subject: Subject<'a>,
    view: Option<&View>,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    notes: &mut Vec<Note<'a>>,
) -> Option<Home<'a>> {
    let (run, has_failed) = (subject.workload.run, subject.context.lease_failed);
    // A home that a run has stays, even if the zone has since been given no weight.
    let allowed = |zone: &str| zones.known.iter().flatten().find(|known| known.as_str() == zone).cloned();
    let settled = |zone, basis| Some(Home { zone, basis, lease: None });
    let hashed = |lease| Some(Home { zone: allowed(pick::home(run, weighted)?)?, basis: Basis::Hash, lease });
    let Some(view) = view else { return hashed(None) };

    if let Some(zone) = view.zone_of_runs_volume(run).filter(|_| zones.survey.is_some()).and_then(|zone| allowed(zone))
    {
        return settled(zone, Basis::Volume);
    }
    let lease = view.leases.get(run);
    if let Some(zone) = lease.iter().flat_map(|lease| &lease.homes).find_map(|zone| allowed(zone)) {
        return settled(zone, Basis::Lease);
    }
    let Some(survey) = &zones.survey else {
        // A synced watch would have shown the Lease.
        let may_exist = lease.is_none() && !has_failed && view.blindness().is_some();
        return hashed(may_exist.then_some(LeaseRequest { run, home: None, homes_seen: 0 }));
    };
    if has_failed || lease.is_some_and(|lease| lease.homes.len() >= MAX_HOMES) {
        notes.push(Note::NoLease);
        return hashed(None);
    }

    let owners = subject.pod.metadata.owner_references.iter().filter(|owner| &*owner.kind == "Pod");
    let (zone, basis) = (view.zones_of_run(run).into_iter().map(|zone| (zone, Basis::MostPods)))
        .chain(owners.filter_map(|owner| Some((view.zone_of_pod(&owner.uid)?, Basis::Owner))))
        .find(|(zone, _)| allowed(zone).is_some())
        .or_else(|| {
            notes.extend(workload::stated_size(subject.pod).map_while(Result::err).map(Note::InvalidGangSize));
            let size = workload::gang_size(subject.pod, subject.pool);
            balance::least_loaded(subject, survey, weighted, Need::Gang { size })
                .map(|(offer, basis)| (&offer.zone, basis))
        })?;
    let request =
        LeaseRequest { run, home: Some(zone.clone()), homes_seen: lease.map_or(0, |lease| lease.homes.len()) };
    Some(Home { zone: Text::Shared(zone.clone()), basis, lease: Some(request) })
}
