//! Step 3: which pool is the pod in?

use super::Note;
use crate::config::{Namespace, Snapshot, UNPOOLED};
use crate::model::labels::{ValueSet, keys, syntax};
use crate::model::pod::{Pod, Term};
use crate::model::text::Text;

#[derive(Clone, Copy, Debug)]
pub struct PoolChoice<'a> {
    pub name: &'a str,
    pub source: PoolSource<'a>,
}

/// What named the pool, with the key that it was found under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolSource<'a> {
    Label(&'a str),
    Annotation,
    NodeSelector(&'a str),
    NodeAffinity(&'a str),
    Namespace,
    Default,
    /// The pod names no pool and picks hardware itself, so a fallback's rules might strand it.
    OwnHardware,
}

pub(super) fn choose<'a>(
    config: &'a Snapshot,
    pod: &'a Pod<'a>,
    namespace: &'a Namespace,
    notes: &mut Vec<Note<'a>>,
) -> PoolChoice<'a> {
    let pool_keys = || config.pool_keys.iter().map(String::as_str);
    let own =
        [(pod.label(keys::POOL), PoolSource::Label(keys::POOL)), (pod.annotation(keys::POOL), PoolSource::Annotation)];
    let candidates = (own.into_iter())
        .chain(pool_keys().map(|key| (pod.spec.node_selector.get(key), PoolSource::NodeSelector(key))))
        .chain(pool_keys().map(|key| (pinned_by_all(pod, key), PoolSource::NodeAffinity(key))))
        .chain(pool_keys().map(|key| (pod.label(key), PoolSource::Label(key))));
    for (name, source) in candidates {
        match name {
            Some(name) if syntax::check_name(name).is_ok() => return PoolChoice { name, source },
            Some(name) => Note::InvalidPoolName(name).add_to(notes),
            None => {}
        }
    }

    let picks_hardware = pod.spec.node_selector.iter().any(|(key, _)| keys::canonical(key) != keys::OS)
        || pod.spec.required_terms().is_some()
        || pod.spec.has_resource_claim()
        || pod.spec.devices().next().is_some();
    let (name, source) = match namespace.pool.as_deref() {
        _ if picks_hardware => (UNPOOLED, PoolSource::OwnHardware),
        Some(name) => (name, PoolSource::Namespace),
        None => (config.default_pool.as_str(), PoolSource::Default),
    };
    PoolChoice { name, source }
}

/// The one value that every required term allows for `key`. Empty terms match no node, so they have no say.
fn pinned_by_all<'a>(pod: &'a Pod<'a>, key: &str) -> Option<&'a str> {
    let mut pins = pod.spec.required_terms()?.iter().filter(|term| !term.is_empty()).map(|term| pinned(term, key));
    let first = pins.next()??;
    pins.all(|pin| pin == Some(first)).then_some(first)
}

fn pinned<'a>(term: &'a Term<'a>, key: &str) -> Option<&'a str> {
    let mut allowed = ValueSet::default();
    for rule in term.match_expressions.iter().filter(|rule| &*rule.key == key) {
        allowed.narrow(rule.operator, rule.values.iter().map(Text::as_str));
    }
    let mut listed = allowed.listed()?;
    listed.next().filter(|_| listed.next().is_none())
}
