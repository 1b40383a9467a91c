//! Steps 5 and 6 with the cluster view: zones that are known from offers, bound volumes, and firm cordons.

use std::sync::Arc;

use bounded_static::ToBoundedStatic;

use super::Note;
use super::additions::Additions;
use super::subject::Subject;
use super::terms::Terms;
use super::zones::{self, Mounts, Zones};
use crate::model::node_rules::NodeRules;
use crate::model::pod::Term;
use crate::model::text::Text;
use crate::model::volume::Reach;
use crate::view::{self, Offer, Question, Shape, Survey, View};

pub(super) fn settle<'a>(
    subject: Subject<'a>,
    view: &mut View,
    terms: &mut Terms<'a>,
    additions: &Additions<'a>,
    notes: &mut Vec<Note<'a>>,
) -> Zones<'a> {
    if let Some(why) = view.blindness() {
        notes.push(why.into());
        return zones::settle(subject, Mounts::unknown(subject.pod), terms, notes).0;
    }
    view.advance(subject.context.now);
    let (mut zones, planned) = zones::settle(subject, mounts(subject, view), terms, notes);
    if let Some(tied) = &zones.mounts.zones {
        zones.known = Some(
            tied.iter()
                .filter(|zone| terms.reaches(zone) && !zones.avoided.contains(&zone.as_str()))
                .cloned()
                .collect(),
        );
    }

    let wished = shape(subject, planned.as_ref().unwrap_or(terms), additions);
    if wished.rules.size() > Shape::MAX_RULES_SIZE {
        notes.push(Note::RulesTooLarge);
        return zones;
    }
    let mut survey = ask(subject, view, &zones, wished, terms);
    // The zones are only a wish, and what the pod needs may be outside them. A member stays in its pool's if it can.
    let is_open =
        |offer: &Offer| offer.offers() && (subject.choice.host.is_none() || !zones.avoided.contains(&&*offer.zone));
    if !zones.wanted.is_empty() && !survey.zones.iter().any(is_open) {
        survey = ask(subject, view, &zones, shape(subject, terms, additions), terms);
        if survey.zones.iter().any(Offer::offers) {
            give_up_wish(subject, &mut zones, terms, notes);
        }
    }
    zones.missing_keys = std::mem::take(&mut survey.missing_keys);
    if !survey.zones.iter().any(Offer::offers) {
        notes.push(Note::NoOffer);
        return zones;
    }
    if zones.trusts_nodes {
        require_cordons(subject, &mut zones, &mut survey, terms, notes);
    }
    zones.may_stray = zones.known.as_ref().is_none_or(|known| known.len() > 1);
    let open = survey.zones.iter().filter(|offer| offer.offers() && !zones.avoided.contains(&&*offer.zone));
    zones.known = Some(open.map(|offer| Text::Shared(offer.zone.clone())).collect());
    zones.survey = Some(survey);
    zones
}

/// The cordons that the pool's zones had put out of the pod's reach are now within it.
fn give_up_wish<'a>(subject: Subject<'a>, zones: &mut Zones<'a>, terms: &Terms<'a>, notes: &mut Vec<Note<'a>>) {
    zones.wanted = &[];
    for zone in zones::cordons(subject).map(|cordon| cordon.zone.as_str()) {
        if terms.reaches(zone) && !zones.avoided.contains(&zone) {
            zones.avoided.push(zone);
            notes.retain(|note| ![Note::CordonOutOfReach(zone), Note::CordonLeavesNoZone(zone)].contains(note));
            notes.push(Note::CordonOnlyPreferred(zone));
        }
    }
}

fn mounts(Subject { pod, context, .. }: Subject<'_>, view: &View) -> Mounts {
    let (mut known, mut has_unknown) = (Reach::Anywhere, false);
    for claim in pod.spec.claims() {
        match claim.map_or(&Reach::Other, |name| view.volumes.reach(view::key([context.namespace_name, name]))) {
            Reach::Other => has_unknown = true,
            reach => known = known.and(reach),
        }
    }
    match known {
        Reach::Anywhere => Mounts { zones: None, has_unknown },
        Reach::Zones(zones) => Mounts { zones: Some(zones), has_unknown },
        Reach::Other => Mounts { zones: None, has_unknown: true },
    }
}

/// The survey of the zones that the pod's `required` terms and its volumes allow.
fn ask(subject: Subject<'_>, view: &mut View, zones: &Zones<'_>, shape: Shape, required: &Terms<'_>) -> Survey {
    let Subject { config, pool, choice, workload, .. } = subject;
    // Growth is promised only in zones that the pod's own rules are known to allow.
    let is_known = |zone: &&str| zones.known.iter().flatten().any(|known| known.as_str() == *zone);
    let listed = pool.listed_zones.iter().map(String::as_str).filter(is_known);
    let mut survey = view.survey(&Question {
        shape: Arc::new(shape),
        label: choice.name.into(),
        choices: config.metric_label(choice.name),
        pool,
        listed: &Vec::from_iter(listed),
        run: workload.run,
    });
    let can_mount =
        |zone: &str| zones.mounts.zones.as_ref().is_none_or(|tied| tied.iter().any(|one| one.as_str() == zone));
    survey.zones.retain(|offer| required.reaches(&offer.zone) && can_mount(&offer.zone));
    survey
}

/// Without the cordons, which hold in every term, so that one shape serves as they come and go.
fn shape(Subject { config, pod, .. }: Subject<'_>, terms: &Terms<'_>, additions: &Additions<'_>) -> Shape {
    let mut rules = NodeRules::of(&pod.spec).to_static();
    for (index, rule) in
        terms.added().filter(|(_, rule)| !config.cordons.iter().any(|cordon| std::ptr::eq(&cordon.rule, *rule)))
    {
        if let Some(term) = rules.terms.get_or_insert_with(|| vec![Term::default()]).get_mut(index) {
            term.match_expressions.push(rule.to_static());
        }
    }
    rules.tolerations.extend(additions.tolerations.iter().map(|toleration| (**toleration).to_static()));
    Shape { rules: Arc::new(rules), requests: pod.requests() }
}

/// A cordon that is only preferred because the zone might be the pod's only one is required, where another has a node for it.
fn require_cordons<'a>(
    subject: Subject<'a>,
    zones: &mut Zones<'a>,
    survey: &mut Survey,
    terms: &mut Terms<'a>,
    notes: &mut Vec<Note<'a>>,
) {
    for cordon in zones::cordons(subject) {
        let zone = cordon.zone.as_str();
        if zones.avoided.contains(&zone) && survey.zones.iter().any(|offer| offer.nodes > 0 && &*offer.zone != zone) {
            terms.require(&cordon.rule);
            zones.avoided.retain(|other| *other != zone);
            survey.zones.retain(|offer| &*offer.zone != zone);
            notes.retain(|note| *note != Note::CordonOnlyPreferred(zone));
        }
    }
}
