//! A gang's home.

use std::sync::Arc;

use super::balance::{self, Need};
use super::chosen::Chosen;
use super::reason::Basis;
use super::subject::Subject;
use super::zones::Zones;
use super::{Note, gang_size, offers, pick};
use crate::config::{Firmness, Strategy};
use crate::model::labels::keys;
use crate::model::text::Text;
use crate::view::{Capacity, GangSize, HomeLease, MAX_HOMES, View, ZoneCapacity};

/// What a review must do about its run's Lease before the home is final.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseRequest {
    pub run: u64,
    /// The home to add, unless another replica has been first. `None` only reads the Lease.
    pub home: Option<Arc<str>>,
    /// The gang's later pods are to go to that home first.
    pub spills: bool,
    /// How many homes the decision saw. If the view has others by now, it is enough to decide again.
    pub homes_seen: usize,
}

impl LeaseRequest {
    /// What the run's Lease is to become. `held` is the one that it has.
    pub fn proposal(&self, held: Option<&HomeLease>, namespace: &str) -> Option<HomeLease> {
        let lease = HomeLease::with_home(held, self.run, namespace, self.home.clone()?);
        Some(HomeLease { has_spilled: lease.has_spilled || self.spills, ..lease })
    }
}

#[derive(Default)]
pub(super) struct Home<'a> {
    pub chosen: Option<Chosen<'a>>,
    pub lease: Option<LeaseRequest>,
}

/// `None` for a blind decision.
pub(super) fn expected_size(subject: Subject<'_>, view: Option<&View>, zones: &Zones<'_>) -> Option<GangSize> {
    let (Subject { pod, pool, workload, context, .. }, view, capacity) = (subject, view?, zones.capacity.as_ref()?);
    let usual =
        || view.usual_gang_size(workload.key_in(context.namespace_name), workload.run, &capacity.shape.requests);
    Some(gang_size::of(pod, pool, usual))
}

pub(super) fn choose<'a>(
    subject: Subject<'a>,
    view: Option<&View>,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    size: Option<&GangSize>,
    notes: &mut Vec<Note<'a>>,
) -> Home<'a> {
    let Some(view) = view else { return Home { chosen: by_hash(subject, zones, weighted), lease: None } };
    // For every pod, since the answer to the first comes from a second decision, which finds the Lease.
    notes.extend(gang_size::warnings(subject.pod));
    match size {
        Some(size) => with_view(subject, view, zones, weighted, size, notes),
        None => blind(subject, view, zones, weighted),
    }
}

/// The first of: the run's volume, its Lease, its pods, the pod's owner, and the least loaded zone that holds the gang.
fn with_view<'a>(
    subject: Subject<'a>,
    view: &View,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    size: &GangSize,
    notes: &mut Vec<Note<'a>>,
) -> Home<'a> {
    let (run, namespace) = (subject.workload.run, subject.context.namespace_name);
    let homes_seen = view.leases.homes(run).len();
    let may_write = !subject.context.lease_failed && homes_seen < MAX_HOMES && !view.leases.is_anothers(run, namespace);
    let write =
        |home: &Chosen<'_>, spills| LeaseRequest { run, home: Some(home.zone.as_str().into()), spills, homes_seen };

    if let Some(home) =
        view.zones_of_runs_volumes(run, namespace).next().and_then(|zone| Chosen::among(zones, &zone, Basis::Volume))
    {
        // The Lease is for a replica that cannot see the volume.
        return Home { lease: (may_write && homes_seen == 0).then(|| write(&home, false)), chosen: Some(home) };
    }
    let stored = by_lease(subject, view, zones);
    if !may_write {
        notes.extend(stored.is_none().then_some(Note::NoLease));
        // Without a Lease, ignore our own assumed pods: other replicas cannot see them.
        let chosen =
            stored.or_else(|| by_pods(subject, view, zones, false)).or_else(|| by_hash(subject, zones, weighted));
        return Home { chosen, lease: None };
    }
    let is_stored = stored.is_some();
    let home = stored
        .or_else(|| by_pods(subject, view, zones, true))
        .or_else(|| by_load(subject, view, zones, weighted, size));
    match home.as_ref().and_then(|home| way_out(subject, view, zones, weighted, size, home)) {
        Some(next) => Home { lease: Some(write(&next, homes_seen > 0)), chosen: Some(next) },
        None => Home { lease: home.as_ref().filter(|_| !is_stored).map(|home| write(home, false)), chosen: home },
    }
}

/// The zone that a gang spills into at admission, where a pin to its home would cost others their place, or us more.
fn way_out<'a>(
    subject: Subject<'a>,
    view: &View,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    size: &GangSize,
    home: &Chosen<'_>,
) -> Option<Chosen<'a>> {
    let (capacity, home) = (zones.capacity.as_ref()?, zones.capacity_of(&home.zone)?);
    let is_pinned = subject.firmness(Strategy::Colocate) == Firmness::Auto && subject.may_be_pinned();
    if !is_pinned || capacity.shape.needs_one_zone() {
        return None;
    }
    if subject.would_preempt_in(home) {
        let with_room = weighted
            .iter()
            .copied()
            .filter(|(zone, _)| capacity.of(zone).is_some_and(|own| zones.has_room_in_any_class(own)));
        let next = by_load(subject, view, zones, &Vec::from_iter(with_room), size)?;
        return Some(Chosen { basis: Basis::NoVictims, ..next });
    }
    let is_cheaper = |zone: &str| capacity.of(zone).is_some_and(|own| own.is_cheaper_than(home));
    if !weighted.iter().any(|(zone, _)| is_cheaper(zone)) || !view.has_only_driver(subject.workload.run) {
        return None;
    }
    let next = by_load(subject, view, zones, weighted, size).filter(|next| is_cheaper(&next.zone))?;
    (home.lasting_room() < size.in_places(&capacity.shape)).then_some(Chosen { basis: Basis::LeavesCostlyHome, ..next })
}

fn by_load<'a>(
    subject: Subject<'a>,
    view: &View,
    zones: &Zones<'a>,
    weighted: &[(&str, u8)],
    size: &GangSize,
) -> Option<Chosen<'a>> {
    let own = zones.capacity.as_ref()?;
    // The gang is measured in its typical pod. If that fits no node under this pod's rules, it is measured in this pod.
    let (member, count) = size.missing(&own.shape, &own.shape.requests);
    let has_an_offer =
        |found: &Capacity| weighted.iter().any(|(zone, _)| found.of(zone).is_some_and(ZoneCapacity::offers));
    let of_member = if member == own.shape { None } else { offers::for_variant(subject, view, own, member) };
    let (capacity, places) = match &of_member {
        Some(found) if has_an_offer(found) => (found, count.max(1)),
        _ => (own, size.in_places(&own.shape)),
    };
    let is_enforced = zones.will_hold(subject, Strategy::Colocate);
    // Leftover room must not draw a gang that may turn out ten times the size that we expect.
    let growth_is_room = !gang_size::is_stated(subject.pod);
    let need = Need { places, is_gang: true, is_enforced, growth_is_room, is_spill: false };
    // The run breaks a tie, so that two replicas propose the same home even if neither can confirm its Lease.
    let (found, basis) = balance::least_loaded(subject.pool, capacity, weighted, need, subject.workload.run)?;
    Chosen::among(zones, &found.zone, basis)
}

/// A blind decision follows a Lease, and writes none.
fn blind<'a>(subject: Subject<'a>, view: &View, zones: &Zones<'a>, weighted: &[(&str, u8)]) -> Home<'a> {
    let is_a_guess = view.leases.homes(subject.workload.run).len() > 1;
    let chosen = (by_lease(subject, view, zones).map(|home| Chosen { is_a_guess, ..home }))
        .or_else(
            || if view.blindness_to_nodes_or_pods().is_none() { by_pods(subject, view, zones, false) } else { None },
        )
        .or_else(|| by_hash(subject, zones, weighted));
    Home { chosen, lease: read_if_missing(subject, view) }
}

/// For a blind decision with no zones to hash among. The gang's other pods may have been given a home.
pub(super) fn of_lease<'a>(subject: Subject<'a>, view: &View, zones: &Zones<'a>) -> Home<'a> {
    let is_open = |zone: &&Arc<str>| {
        keys::is_single_zone(zone) && zones.required.reaches(zone) && !zones.avoided().any(|other| *other == ***zone)
    };
    let zone = homes(subject, view).find(is_open);
    Home {
        chosen: zone.map(|zone| Chosen { zone: Text::Shared(zone.clone()), basis: Basis::Lease, is_a_guess: true }),
        lease: read_if_missing(subject, view),
    }
}

/// A home that a run has stays, even if the zone has since been given no weight.
fn by_lease<'a>(subject: Subject<'a>, view: &View, zones: &Zones<'a>) -> Option<Chosen<'a>> {
    homes(subject, view).find_map(|zone| Chosen::among(zones, zone, Basis::Lease))
}

/// A Lease serves only its own namespace.
fn homes<'v>(
    Subject { workload, context, .. }: Subject<'_>,
    view: &'v View,
) -> impl Iterator<Item = &'v Arc<str>> + use<'v> {
    let is_own = !view.leases.is_anothers(workload.run, context.namespace_name);
    view.leases.homes_to_try(workload.run).filter(move |_| is_own)
}

fn by_pods<'a>(subject: Subject<'a>, view: &View, zones: &Zones<'a>, with_assumed: bool) -> Option<Chosen<'a>> {
    let namespace = subject.context.namespace_name;
    let mut of_run = view.zones_of_run(subject.workload.run, namespace, with_assumed).into_iter();
    let mut owners = subject.pod.metadata.owner_references.iter().filter(|owner| &*owner.kind == "Pod");
    (of_run.find_map(|zone| Chosen::among(zones, zone, Basis::MostPods))).or_else(|| {
        owners.find_map(|owner| Chosen::among(zones, view.zone_of_pod(namespace, &owner.uid)?, Basis::Owner))
    })
}

fn by_hash<'a>(subject: Subject<'a>, zones: &Zones<'a>, weighted: &[(&str, u8)]) -> Option<Chosen<'a>> {
    Chosen::among(zones, pick::home(subject.workload.run, weighted)?, Basis::Hash)
}

/// A view that is synced would have shown the Lease.
fn read_if_missing(Subject { workload, context, .. }: Subject<'_>, view: &View) -> Option<LeaseRequest> {
    let may_exist = view.leases.get(workload.run).is_none() && !context.lease_failed && view.blindness().is_some();
    may_exist.then_some(LeaseRequest { run: workload.run, home: None, spills: false, homes_seen: 0 })
}
