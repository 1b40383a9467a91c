//! A gang's home.

use std::sync::Arc;

use super::balance::{self, Need};
use super::reason::Basis;
use super::subject::Subject;
use super::terms::Terms;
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
    /// Another home of the run may be the one with nodes for this pod, and nothing shows which.
    pub is_a_guess: bool,
}

/// The home, if there is one, and what must be done about the Lease before that is final.
pub(super) type Choice<'a> = (Option<Home<'a>>, Option<LeaseRequest>);

/// For a blind decision, where no zones are listed to hash among. The gang's other pods may have been given a home.
pub(super) fn of_lease<'a>(subject: Subject<'a>, view: &View, zones: &Zones<'a>, terms: &Terms<'a>) -> Choice<'a> {
    let mut homes = view.leases.get(subject.workload.run).into_iter().flat_map(|lease| &lease.homes);
    let zone = homes.find(|zone| terms.reaches(zone) && !zones.avoided.contains(&&***zone));
    let home = zone.map(|zone| Home { zone: Text::Shared(zone.clone()), basis: Basis::Lease, is_a_guess: true });
    (home, read(subject, view))
}

/// A synced watch would have shown the Lease.
fn read(Subject { workload, context, .. }: Subject<'_>, view: &View) -> Option<LeaseRequest> {
    let may_exist = view.leases.get(workload.run).is_none() && !context.lease_failed && view.blindness().is_some();
    may_exist.then_some(LeaseRequest { run: workload.run, home: None, homes_seen: 0 })
}

pub(super) fn choose<'a>(
    subject: Subject<'a>,
    view: Option<&View>,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    notes: &mut Vec<Note<'a>>,
) -> Choice<'a> {
    let (run, has_failed) = (subject.workload.run, subject.context.lease_failed);
    // A home that a run has stays, even if the zone has since been given no weight.
    let allowed = |zone: &str, basis| {
        let zone = zones.known.iter().flatten().find(|known| known.as_str() == zone)?.clone();
        Some(Home { zone, basis, is_a_guess: false })
    };
    let hashed = || allowed(pick::home(run, weighted)?, Basis::Hash);
    let Some(view) = view else { return (hashed(), None) };
    // For every pod, since the answer to the first comes from a second decision, which finds the Lease.
    notes.extend(workload::stated_size(subject.pod).map_while(Result::err).map(Note::InvalidGangSize));

    let homes = view.leases.get(run).map_or(&[][..], |lease| &lease.homes);
    let leased = homes.iter().find_map(|zone| allowed(zone, Basis::Lease));
    let of_pods = |with_unseen| {
        let mut owners = subject.pod.metadata.owner_references.iter().filter(|owner| &*owner.kind == "Pod");
        (view.zones_of_run(run, with_unseen).into_iter().find_map(|zone| allowed(zone, Basis::MostPods)))
            .or_else(|| owners.find_map(|owner| allowed(view.zone_of_pod(&owner.uid)?, Basis::Owner)))
    };
    let Some(survey) = &zones.survey else {
        let home = leased.map(|home| Home { is_a_guess: homes.len() > 1, ..home });
        let home = home.or_else(|| view.blindness().is_none().then(|| of_pods(false))?);
        return (home.or_else(hashed), read(subject, view));
    };
    let may_write = !has_failed && homes.len() < MAX_HOMES;
    let write = |home: &Home<'_>| LeaseRequest { run, home: Some(home.zone.as_str().into()), homes_seen: homes.len() };
    if let Some(home) = view.zone_of_runs_volume(run).and_then(|zone| allowed(zone, Basis::Volume)) {
        // For a replica that cannot see the volume.
        let request = (may_write && homes.is_empty()).then(|| write(&home));
        return (Some(home), request);
    }
    if leased.is_some() {
        return (leased, None);
    }

    // What this replica has only proposed counts for nothing where no Lease will bear it out.
    let found = of_pods(may_write);
    if !may_write {
        notes.push(Note::NoLease);
        return (found.or_else(hashed), None);
    }
    let home = found.or_else(|| {
        let size = workload::gang_size(subject.pod, subject.pool);
        let (offer, basis) = balance::least_loaded(subject, survey, weighted, Need::Gang { size })?;
        allowed(&offer.zone, basis)
    });
    let request = home.as_ref().map(write);
    (home, request)
}
