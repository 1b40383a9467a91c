//! From a pod to the few facts that the view keeps of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use bounded_static::ToBoundedStatic;
use jiff::Timestamp;

use super::assumption::stamped;
use super::lists::{Item, List};
use super::record::removal;
use super::{Context, PinLabels, Record, Workload, eligibility, gang_size, pick, pool, rules, selection, workload};
use crate::config::{Namespace, Snapshot, Strategy, UNPOOLED};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::node_rules::NodeRules;
use crate::model::pod::{Pod, Preferred};
use crate::model::text::{Text, parse_flag};
use crate::view::{self, Batch, HeldToZone, Missed, Phase, PodInfo, Profile, Repels, Shape, Unmodelled};

/// A stored pod. One written by hand, with no uid or time, goes by its name and counts as created `now`.
pub fn observe(config: &Snapshot, mut pod: Pod<'_>, namespace: &Namespace, now: Timestamp) -> PodInfo {
    let namespace_name: Arc<str> = pod.namespace().into();
    let (node, phase) = (pod.node().map(|name| view::key([name])), phase(&pod));
    if !pod.metadata.author_set_node_name() {
        pod.spec.node_name = Text::default();
    }
    let (record, workload) = (Record::of(&pod), workload::workload_of(config, &pod, &namespace_name));
    let (is_free, context) = (eligibility::follows(&pod) == Ok(None), Context::new(&namespace_name, namespace, now));
    let batch = workload.map(|workload| batch(config, &pod, workload, record.as_ref(), context));

    let may_use = |name: &&str| node.is_some() || config.pool(name).is_some_and(|pool| pool.admits(&namespace_name));
    let pool = pod.label(keys::POOL).filter(may_use).map(Arc::from);
    // A pod on the host's network needs no address, so it starts in a full subnet too.
    let has_vote = is_free && !pod.spec.host_network && !is_drawn(config, &pod, record.as_ref());
    let voter = has_vote
        .then(|| workload.map_or_else(|| pick::hash([&*namespace_name, workload::owner_or_name(&pod)]), |own| own.run));

    let held_to_zone =
        if phase == Phase::Waiting { held_to_zone(config, &pod, record.as_ref(), context) } else { None };
    let is_placeholder = pod.spec.priority < 0 && workload.is_none();

    let passing: Vec<Item> = record.iter().flat_map(|record| passing_rules(record, &pod)).collect();
    removal::remove(&mut pod.spec, &passing, &mut []);
    // Each of a DaemonSet's pods has rules of its own, and a new shape takes a scan of the nodes. Until such a pod is
    // bound it counts as fitting nowhere, which misses one place on one node. Once any follower is, nothing reads its rules.
    let is_read = if node.is_some() { is_free } else { !eligibility::names_its_nodes(&pod) };
    let rules = is_read.then(|| NodeRules::of(&pod.spec)).filter(|rules| rules.size() <= Shape::MAX_RULES_SIZE);
    let rules =
        rules.map_or_else(|| NodeRules { terms: Some(Vec::new()), ..NodeRules::default() }, |rules| rules.to_static());
    let created = pod.metadata.creation_timestamp.0.unwrap_or(now);
    let bound = match node {
        Some(_) => pod.status.scheduled().and_then(|own| own.last_transition_time.0).unwrap_or(created).as_second(),
        // A gated pod's zone is chosen when its last gate is removed.
        None => record
            .as_ref()
            .and_then(|own| own.stamp.as_ref())
            .map_or(i64::MIN, |own| own.at.min(now.as_second()))
            .max(created.as_second()),
    };
    let is_a_tenants = node.is_some() && !pod.spec.host_network && &*namespace_name != "kube-system";
    let mut addresses = pod.status.addresses().filter(|_| is_a_tenants).map(view::address_key);
    PodInfo {
        key: pod
            .metadata
            .uid
            .if_set()
            .map_or_else(|| view::key([&*namespace_name, &pod.metadata.name]), |uid| view::key([uid])),
        created: created.as_second(),
        bound,
        addresses: std::array::from_fn(|_| addresses.next().unwrap_or(0)),
        is_turned_down: phase == Phase::Waiting
            && pod.status.is_unschedulable()
            && (!pod.spec.has_another_scheduler() || pod.status.has_stock_refusal()),
        phase,
        node,
        profile: Arc::new(Profile {
            is_daemon: ["DaemonSet", "Node"].iter().any(|kind| pod.metadata.is_owned_by(kind)),
            priority: pod.spec.priority,
            repels: repels(&pod),
            shape: Arc::new(Shape::new(rules, &pod)),
            unmodelled: Unmodelled::of(&pod.spec),
            nominated: pod
                .status
                .nominated_node_name
                .if_set()
                .filter(|_| phase == Phase::Waiting)
                .map(|name| view::key([name])),
            is_placeholder,
            held_to_zone,
            namespace: namespace_name,
            pool,
            voter,
            batch,
        }),
    }
}

fn phase(pod: &Pod<'_>) -> Phase {
    match pod.node() {
        _ if pod.status.has_finished() => Phase::Finished,
        None if pod.metadata.deletion_timestamp.0 => Phase::Finished,
        None if pod.spec.is_gated() => Phase::Gated,
        None => Phase::Waiting,
        Some(_) if pod.status.has_started() => Phase::Running,
        // The kubelet takes the sandbox down when it stops a pod.
        Some(_) if pod.metadata.deletion_timestamp.0 => Phase::Starting { has_sandbox: None },
        Some(_) => Phase::Starting { has_sandbox: pod.status.has_sandbox() },
    }
}

fn repels(pod: &Pod<'_>) -> Repels {
    let mut terms = pod.spec.own_anti_affinity().filter(|term| &*term.topology_key != keys::HOSTNAME).peekable();
    if terms.peek().is_none() || pod.label(keys::FENCE).is_some() {
        Repels::Nobody
    } else if terms.any(|term| term.may_match_other_namespaces()) {
        Repels::AnyNamespace
    } else {
        Repels::OwnNamespace
    }
}

fn batch(
    config: &Snapshot,
    pod: &Pod<'_>,
    workload: Workload<'_>,
    record: Option<&Record>,
    context: Context<'_>,
) -> Batch {
    let stamp = record.and_then(|record| record.stamp.as_ref());
    let has_home = record.is_some_and(|record| record.strategy == <&str>::from(Strategy::Colocate)) && stamp.is_some();
    let choice = || pool::choose(config, pod, context.namespace_name, context.namespace, &mut Vec::new());
    Batch {
        is_patched: record.is_some(),
        host: if pod.label(keys::POOL) == Some(UNPOOLED) { choice().host.map(Into::into) } else { None },
        gang_size: has_home.then(|| gang_size::of(pod, choice().rules.unwrap_or(&config.defaults), || stamp?.expects)),
        missed: if record.is_none() { missed(config, pod, context) } else { None },
        ..stamped(pod, workload, stamp, context.namespace_name)
    }
}

/// The labels alone make a pin, since they are all that a fence reads. The pod may be a copy that we never saw.
fn held_to_zone(
    config: &Snapshot,
    pod: &Pod<'_>,
    record: Option<&Record>,
    context: Context<'_>,
) -> Option<Box<HeldToZone>> {
    let required = record.and_then(|record| record.stamp.as_ref()).filter(|stamp| stamp.is_required);
    let (zone, pin) = match PinLabels::of(pod) {
        Some(labels) => (labels.zone, Some(labels.pin)),
        None => (required?.zone.clone()?, None),
    };
    let choice = pool::choose(config, pod, context.namespace_name, context.namespace, &mut Vec::new());
    let cordons = record.into_iter().flat_map(|record| record.rules(pod)).filter_map(|(_, rule)| cordoned_zone(rule));
    Some(Box::new(HeldToZone {
        zone,
        pin,
        governed_by: choice.governed_by().into(),
        excluded_zones: BTreeSet::from_iter(cordons).into_iter().map(Into::into).collect(),
        has_wake_term: pod.spec.wake_term().is_some(),
    }))
}

fn cordoned_zone<'r>(rule: &'r Requirement<'_>) -> Option<&'r str> {
    match (&*rule.key, rule.operator, rule.values.as_slice()) {
        (keys::ZONE, Operator::NotIn, [zone]) => Some(zone),
        _ => None,
    }
}

/// Step 4 is left out: its settings change while pods run, so whoever counts missed pods takes it then.
fn missed(config: &Snapshot, pod: &Pod<'_>, context: Context<'_>) -> Option<Box<Missed>> {
    let notes = &mut Vec::new();
    let subject = selection::before_the_flag(config, pod, context, notes).1.ok()?;
    let (additions, _) = rules::for_pod(subject, None, notes).ok()?;
    // With no zones listed, only the view gives a gang its home.
    if additions.is_empty() && !(subject.workload.is_gang() && notes.contains(&super::Note::ZonesUnknown)) {
        return None;
    }
    let flag = pod.annotation(keys::ENABLED).map(|flag| parse_flag(flag) == Some(true));
    Some(Box::new(Missed { pool: subject.choice.name.into(), governed_by: subject.choice.governed_by().into(), flag }))
}

/// Whether its author's preferences or its volumes have a say in its zone.
fn is_drawn(config: &Snapshot, pod: &Pod<'_>, record: Option<&Record>) -> bool {
    let is_ours = |index| record.is_some_and(|record| record.items().binary_search(&(List::Preferred, index)).is_ok());
    let on_zones = |term: &Preferred<'_>| term.rules().iter().any(|rule| config.is_zone_key(&rule.key));
    pod.spec.preferred_terms().iter().enumerate().any(|(index, term)| on_zones(term) && !is_ours(index))
        || pod.spec.attraction_keys().any(|key| config.is_zone_key(key))
        || pod.spec.has_claim()
}

/// Our cordons and our required zone, which say nothing of where the pod could run.
fn passing_rules<'p>(record: &'p Record, pod: &'p Pod<'_>) -> impl Iterator<Item = Item> {
    let passing = record.rules(pod).filter(|(_, rule)| {
        cordoned_zone(rule).is_some() || record.stamp.as_ref().is_some_and(|stamp| stamp.requires_zone(rule))
    });
    passing.map(|(item, _)| item)
}
