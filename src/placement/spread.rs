//! The `spread` strategy: the pool's constraints, fitted to one pod.

use super::Note;
use super::subject::Subject;
use super::zones::Zones;
use crate::config::GroupBy;
use crate::model::labels::{LabelSelector, keys};
use crate::model::pod::{InclusionPolicy, Spread, WhenUnsatisfiable};
use crate::view::ZoneCapacity;

pub(super) fn constraints<'a>(subject: Subject<'a>, zones: &Zones<'a>, notes: &mut Vec<Note<'a>>) -> Vec<Spread<'a>> {
    let Subject { config, pod, pool, .. } = subject;
    let may_be_hard = !zones.may_need_any_zone;
    let mut added: Vec<Spread<'a>> = Vec::new();
    for rule in pool.spread.iter() {
        let (key, on_zones) = (rule.topology_key.as_str(), config.is_zone_key(&rule.topology_key));
        let mut own_keys = pod.spec.spread.iter().map(|own| &*own.topology_key);
        if own_keys.any(|own| own == key || on_zones && config.is_zone_key(own)) {
            Note::AlreadySpread.add_to(notes);
            continue;
        }
        if on_zones && zones.avoided().next().is_some() {
            Note::SpreadWouldFeedCordon.add_to(notes);
            continue;
        }
        if on_zones && pod.spec.attraction_keys().any(|key| config.is_zone_key(key)) {
            Note::PrefersOtherPods.add_to(notes);
            continue;
        }
        if on_zones && zones.mounts.makes_lasting_volume {
            Note::ClaimOutlivesPod.add_to(notes);
            continue;
        }
        // The scheduler would score no node for spread at all, and so cancel the author's own soft constraints.
        if zones.missing_keys.contains(&rule.topology_key) {
            Note::NoNodeHasKey.add_to(notes);
            continue;
        }
        // The scheduler would wait for ever for such a zone to catch up.
        let is_counted = |zone: &ZoneCapacity| match rule.node_taints_policy {
            InclusionPolicy::Honor => zone.tolerated_nodes > 0,
            InclusionPolicy::Ignore => zone.selected_nodes > 0,
        };
        let mut offers = zones.capacity.iter().flat_map(|capacity| &capacity.zones);
        let would_stall = offers.any(|offer| is_counted(offer) && !offer.offers());
        if would_stall && may_be_hard && rule.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule {
            Note::SpreadSoftened.add_to(notes);
        }
        let is_soft = !may_be_hard || would_stall;
        let when = if is_soft { WhenUnsatisfiable::ScheduleAnyway } else { rule.when_unsatisfiable };
        // The API server refuses two with the same key and action, which softening can bring about.
        if added.iter().any(|other| &*other.topology_key == key && other.when_unsatisfiable == when) {
            continue;
        }
        // With fewer zones than `minDomains`, the scheduler stops at `maxSkew` pods in each.
        let min_domains = rule.min_domains.filter(|_| !is_soft).and_then(|wanted| {
            let zones = zones.candidates.as_ref().and_then(|known| i32::try_from(known.len()).ok()).unwrap_or(0);
            if on_zones { Some(wanted.min(zones)).filter(|min| *min >= 2) } else { Some(wanted) }
        });
        if min_domains != rule.min_domains {
            Note::MinDomainsLowered.add_to(notes);
        }
        added.push(Spread {
            topology_key: key.into(),
            max_skew: rule.max_skew,
            when_unsatisfiable: when,
            node_affinity_policy: None,
            node_taints_policy: Some(rule.node_taints_policy),
            min_domains,
            label_selector: LabelSelector {
                match_labels: selector(subject, &rule.group_by).into_iter().collect(),
                match_expressions: Vec::new(),
            },
            match_label_keys: Vec::new(),
        });
    }
    added
}

/// Concrete labels that match the pod as it will be. Never none: an empty selector counts no pods.
///
/// `matchLabelKeys` would be shorter, but from 1.34 the API server merges it into the selector and refuses overlaps.
fn selector<'a>(Subject { pod, choice, workload, .. }: Subject<'a>, group_by: &'a GroupBy) -> Vec<(&'a str, &'a str)> {
    let wanted = match group_by {
        GroupBy::Pool => &[],
        GroupBy::Run => workload.run_labels(),
        GroupBy::Labels(labels) => labels.as_slice(),
    };
    let value = |key| if key == keys::POOL || key == keys::GROUP { Some(choice.name) } else { pod.label(key) };
    let found: Option<Vec<_>> = wanted.iter().map(|key| Some((key.as_str(), value(key)?))).collect();
    // The same goes for the author's own `matchLabelKeys`, were the pod to gain a label that they name.
    let may_set = |key| key != keys::GROUP || !pod.spec.merges_label(key);
    let found = found.filter(|labels| !labels.is_empty() && labels.iter().all(|(key, _)| may_set(key)));
    let mut labels =
        found.unwrap_or_else(|| vec![(if may_set(keys::GROUP) { keys::GROUP } else { keys::POOL }, choice.name)]);
    // As the API server will store them, so that a second pass finds them equal.
    labels.sort_unstable();
    labels
}
