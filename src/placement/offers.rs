//! What the cluster offers a pod in the zones that are allowed: nodes, room and growth.

use std::sync::Arc;

use bounded_static::ToBoundedStatic;

use super::Note;
use super::allowed::{Allowed, is_avoided};
use super::subject::Subject;
use super::terms::Terms;
use crate::model::node_rules::NodeRules;
use crate::model::pod::{Pod, Term};
use crate::model::taint::Toleration;
use crate::view::{Blindness, Capacity, CapacityQuery, Shape, Unmodelled, View, ZoneCapacity};

pub(super) struct Offers {
    /// At least one of its zones has a node for the pod, or can get one.
    pub capacity: Capacity,
    /// The pool's zones were only preferred, and none of them offers the pod anything. So these are other zones.
    pub is_outside_pool_zones: bool,
}

/// Why a decision knows no nodes.
pub(super) enum Blind {
    ViewOff,
    View(Blindness),
    RulesTooLarge,
    /// An autoscaler that we cannot see may still make a node for the pod.
    /// It has the keys of the pool's spread that none of the pod's nodes has, which is all that the view can say.
    NoOffer(Vec<String>),
}

/// The view, if a decision on this pod may rest on it.
pub(super) fn usable<'v>(view: Option<&'v View>, pod: &Pod<'_>) -> Result<&'v View, Blind> {
    let view = view.ok_or(Blind::ViewOff)?;
    let blindness = if pod.spec.has_claim() { view.blindness() } else { view.blindness_to_nodes_or_pods() };
    blindness.map_or(Ok(view), |why| Err(Blind::View(why)))
}

/// `tolerations` are those that the pool adds.
pub(super) fn offers(
    subject: Subject<'_>,
    view: &View,
    allowed: &Allowed<'_>,
    tolerations: &[&Toleration<'_>],
) -> Result<Offers, Blind> {
    let wanted = shape(subject, allowed.soft.as_ref().map_or(&allowed.required, |soft| &soft.if_required), tolerations);
    if wanted.rules.size() > Shape::MAX_RULES_SIZE {
        return Err(Blind::RulesTooLarge);
    }
    let inside = capacity(subject, view, allowed, wanted)?;
    // A member stays in its pool's zones if it can, even in a cordoned one. A guest does not.
    let is_open =
        |zone: &ZoneCapacity| zone.offers() && !(subject.is_guest() && is_avoided(&allowed.cordons, &zone.zone));
    let only_prefers_pool_zones = allowed.soft.as_ref().is_some_and(|soft| !soft.pool_zones.is_empty());
    let is_outside_pool_zones = only_prefers_pool_zones && !inside.zones.iter().any(is_open);
    let capacity = if is_outside_pool_zones {
        capacity(subject, view, allowed, shape(subject, &allowed.required, tolerations))?
    } else {
        inside
    };
    if capacity.zones.iter().any(ZoneCapacity::offers) {
        Ok(Offers { capacity, is_outside_pool_zones })
    } else {
        Err(Blind::NoOffer(capacity.missing_keys))
    }
}

/// Only of the zones that the pod's required rules and its volumes allow.
fn capacity(subject: Subject<'_>, view: &View, allowed: &Allowed<'_>, shape: Shape) -> Result<Capacity, Blind> {
    let is_named = |zone: &str| allowed.listed.iter().flatten().any(|own| own.as_str() == zone);
    let mut capacity = ask(subject, view, Arc::new(shape), is_named).ok_or(Blind::NoOffer(Vec::new()))?;
    capacity.zones.retain(|own| allowed.required.reaches(&own.zone) && allowed.mounts.allow(&own.zone));
    Ok(capacity)
}

/// For a variant of the pod's shape. `own` is the pod's own capacity.
pub(super) fn for_variant(subject: Subject<'_>, view: &View, own: &Capacity, shape: Arc<Shape>) -> Option<Capacity> {
    ask(subject, view, shape, |zone| own.of(zone).is_some_and(ZoneCapacity::grows))
}

/// A zone's being on the pool's list promises growth only if `is_allowed` shows that the pod may go there.
fn ask(subject: Subject<'_>, view: &View, shape: Arc<Shape>, is_allowed: impl Fn(&str) -> bool) -> Option<Capacity> {
    let Subject { config, pod, pool, choice, workload, context, .. } = subject;
    let listed = Vec::from_iter(pool.listed_zones.iter().map(String::as_str).filter(|zone| is_allowed(zone)));
    view.capacity(&CapacityQuery {
        unmodelled: Unmodelled::of(&pod.spec),
        namespace: context.namespace_name,
        run: workload.run,
        admission: Some(subject.admission()),
        ..CapacityQuery::new(config, choice.governed_by(), pool, shape, &listed)
    })
}

/// Without the cordons, which are in every term, so that one shape serves while they come and go.
fn shape(Subject { config, pod, .. }: Subject<'_>, terms: &Terms<'_>, tolerations: &[&Toleration<'_>]) -> Shape {
    let mut rules = NodeRules::of(&pod.spec).to_static();
    for (index, rule) in
        terms.added().filter(|(_, rule)| !config.cordons.iter().any(|cordon| std::ptr::eq(&cordon.rule, *rule)))
    {
        if let Some(term) = rules.terms.get_or_insert_with(|| vec![Term::default()]).get_mut(index) {
            term.match_expressions.push(rule.to_static());
        }
    }
    rules.tolerations.extend(tolerations.iter().map(|toleration| (**toleration).to_static()));
    Shape::new(rules, pod)
}

impl Blind {
    pub fn note(&self) -> Option<Note<'static>> {
        match self {
            Self::ViewOff => None,
            Self::View(why) => Some((*why).into()),
            Self::RulesTooLarge => Some(Note::RulesTooLarge),
            Self::NoOffer(_) => Some(Note::NoOffer),
        }
    }
}
