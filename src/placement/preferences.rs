//! The preferred terms for a pod's zones and for its chosen zone, and what each weighs.
//!
//! Karpenter reads only a pod's heaviest preference, and the scheduler adds them all up. So the heaviest must name the
//! chosen zone without hiding another wish from Karpenter, and the sum must leave the author's wish ahead of our zone.

use std::borrow::Cow;

use super::additions::Additions;
use super::subject::Subject;
use super::zones::Zones;
use crate::model::labels::{Operator, Requirement, Requirements, keys};
use crate::model::pod::Preferred;
use crate::model::text::Text;

const HEAVIEST: i32 = 100;

/// One term for the wanted zones and against the avoided ones. Where the two clash, the cordons win.
pub(super) fn soft_zones<'a>(
    Subject { pod, .. }: Subject<'a>,
    zones: &Zones<'a>,
    has_choice: bool,
    additions: &mut Additions<'a>,
) {
    let wanted = zones.preferred_pool_zones;
    let avoid = zones.avoided().next().map(|_| Requirement::new(keys::ZONE, Operator::NotIn, zones.avoided()));
    let agree = Requirements::from_iter(wanted.iter().chain(&avoid)).is_satisfiable();
    let rules: Vec<_> = if agree { wanted } else { &[] }.iter().cloned().chain(avoid).collect();
    // A pod whose record found no room still has ours, perhaps at the other weight.
    if !rules.is_empty()
        && !pod.spec.preferred_terms().iter().any(|own| own.weight >= HEAVIEST - 1 && own.rules() == rules)
    {
        additions.prefer(pod, Cow::Owned(Preferred::new(HEAVIEST - i32::from(has_choice), rules)));
    }
}

pub(super) fn chosen_zone<'a>(
    subject @ Subject { pod, .. }: Subject<'a>,
    zone: &Text<'a>,
    additions: &mut Additions<'a>,
) {
    let rule = Requirement::new(keys::ZONE, Operator::In, [zone.clone()]);
    let authors = || pod.spec.preferred_terms().iter().filter(|term| !term.preference.is_empty());
    let fits_zone = |term: &&Preferred<'_>| Requirements::from_iter(term.rules()).zone_names().allows(zone);
    let pools = subject.pool_preferences().iter().filter(fits_zone);
    // Of equals, the first: `max_by_key` takes the last.
    let heaviest =
        authors().rev().max_by_key(|term| term.weight).or_else(|| pools.rev().max_by_key(|term| term.weight));

    let mut both = heaviest.map(|term| term.preference.clone()).unwrap_or_default();
    both.match_expressions.insert(0, rule.clone());
    additions.prefer(pod, Cow::Owned(Preferred { weight: HEAVIEST, preference: both }));
    if heaviest.is_some() {
        let weight = authors().map(|term| (term.weight / 4).max(1)).min().unwrap_or(HEAVIEST - 1);
        additions.prefer(pod, Cow::Owned(Preferred::new(weight, vec![rule])));
    }
}
