//! Step 3: which pool is the pod in?

use super::Note;
use crate::config::{Cordon, Firmness, Namespace, Pool, Snapshot, UNPOOLED};
use crate::model::labels::{Operator, Requirement, ValueSet, keys, syntax};
use crate::model::pod::{Pod, Term};
use crate::model::text::Text;

const VIRTUAL_KUBELET: &str = "virtual-kubelet.io/provider";

#[derive(Clone, Copy, Debug)]
pub struct PoolChoice<'a> {
    /// What its label will say.
    pub name: &'a str,
    pub source: PoolSource<'a>,
    /// The pool that it is a guest of.
    pub host: Option<&'a str>,
    /// Those of its host, or else of its own pool. `None` if that ConfigMap has no good version.
    pub rules: Option<&'a Pool>,
}

impl<'a> PoolChoice<'a> {
    /// The pool whose settings it follows.
    pub fn governed_by(&self) -> &'a str {
        self.host.unwrap_or(self.name)
    }

    /// A guest is under its host's cordons, and under those that name `unpooled`.
    pub fn is_under(&self, cordon: &Cordon) -> bool {
        cordon.covers(self.name) || self.host.is_some_and(|host| cordon.covers(host))
    }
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
    /// The pod names no pool, and whoever lifts its gate may yet pick hardware for it.
    Gated,
    /// Its namespace may use none of the pools that it would fall back to.
    NoFallback,
}

/// The pool that a stored pod is in, whether or not it would be changed.
pub fn pool_of<'a>(config: &'a Snapshot, pod: &'a Pod<'a>, namespace: &'a Namespace) -> PoolChoice<'a> {
    choose(config, pod, pod.namespace(), namespace, &mut Vec::new())
}

pub(super) fn choose<'a>(
    config: &'a Snapshot,
    pod: &'a Pod<'a>,
    namespace_name: &str,
    namespace: &'a Namespace,
    notes: &mut Vec<Note<'a>>,
) -> PoolChoice<'a> {
    let mut open = |name: &'a str, source| {
        if syntax::check_name(name).is_err() {
            Note::InvalidPoolName(name).add_to(notes);
            return None;
        }
        let name = config.resolve(name);
        let rules = config.pool(name);
        if rules.is_some_and(|pool| !pool.admits(namespace_name)) {
            Note::PoolForbidden(name).add_to(notes);
            return None;
        }
        Some(PoolChoice { name, source, host: None, rules })
    };

    let pool_keys = || config.pool_keys.iter().map(String::as_str);
    let own =
        [(pod.label(keys::POOL), PoolSource::Label(keys::POOL)), (pod.annotation(keys::POOL), PoolSource::Annotation)];
    let candidates = (own.into_iter())
        .chain(pool_keys().map(|key| (pod.spec.node_selector.get(key), PoolSource::NodeSelector(key))))
        .chain(pool_keys().map(|key| (only_value_of_all(pod, key), PoolSource::NodeAffinity(key))))
        .chain(pool_keys().map(|key| (pod.label(key), PoolSource::Label(key))));
    // `unpooled` names no pool, but it does keep the pod out of the fallbacks: a guest stays a guest.
    let mut said_unpooled = None;
    for (name, source) in candidates {
        if name == Some(UNPOOLED) {
            said_unpooled = said_unpooled.or(Some(source));
        } else if let Some(choice) = name.and_then(|name| open(name, source)) {
            return choice;
        }
    }

    let fallback = (namespace.pool.as_deref().and_then(|name| open(name, PoolSource::Namespace)))
        .or_else(|| open(&config.default_pool, PoolSource::Default));
    let is_namespaces = fallback.is_some_and(|choice| choice.source == PoolSource::Namespace);
    let minds_gates =
        |choice: PoolChoice<'_>| choice.rules.is_some_and(|pool| pool.pods_with_gates == Firmness::Preferred);
    let source = match (fallback, said_unpooled) {
        _ if picks_hardware(config, pod, is_namespaces.then_some(namespace)) => PoolSource::OwnHardware,
        (_, Some(source)) => source,
        (Some(choice), None) if pod.spec.is_gated() && minds_gates(choice) => PoolSource::Gated,
        (Some(choice), None) => return choice,
        (None, None) => PoolSource::NoFallback,
    };
    let alone = PoolChoice { name: UNPOOLED, source, host: None, rules: Some(&config.defaults) };
    if config.pools.contains_key(config.resolve(UNPOOLED)) {
        return open(UNPOOLED, source).unwrap_or(alone);
    }
    fallback.map_or(alone, |host| PoolChoice { host: Some(host.name), rules: host.rules, ..alone })
}

/// A namespace that names the pool has had its say on the hardware, so its own selector does not count.
fn picks_hardware(config: &Snapshot, pod: &Pod<'_>, namespace: Option<&Namespace>) -> bool {
    let is_neutral = |(key, value): (&str, &str)| {
        keys::canonical(key) == keys::OS && value == "linux"
            || namespace.is_some_and(|namespace| namespace.selected_labels().any(|given| given == (key, value)))
    };
    let avoids =
        |rules: &[Requirement<'_>], key| rules.iter().all(|rule| rule.operator == Operator::NotIn && &*rule.key == key);
    let only_avoids_hosts = |term: &Term<'_>| {
        !term.is_empty()
            && avoids(&term.match_expressions, keys::HOSTNAME)
            && avoids(&term.match_fields, "metadata.name")
    };
    !pod.spec.node_selector.iter().all(is_neutral)
        || pod.spec.required_terms().is_some_and(|terms| terms.is_empty() || !terms.iter().all(only_avoids_hosts))
        || pod.spec.os().is_some_and(|os| os != "linux")
        || pod.spec.tolerations.iter().any(|toleration| &*toleration.key == VIRTUAL_KUBELET)
        || pod.spec.has_resource_claim()
        || pod.spec.devices().any(|device| !config.neutral_resources.iter().any(|neutral| neutral == device))
}

/// The one value that every required term allows for `key`. Empty terms match no node, so they have no say.
fn only_value_of_all<'a>(pod: &'a Pod<'a>, key: &str) -> Option<&'a str> {
    let mut values =
        pod.spec.required_terms()?.iter().filter(|term| !term.is_empty()).map(|term| only_value(term, key));
    let first = values.next()??;
    values.all(|value| value == Some(first)).then_some(first)
}

fn only_value<'a>(term: &'a Term<'a>, key: &str) -> Option<&'a str> {
    let mut allowed = ValueSet::default();
    for rule in term.match_expressions.iter().filter(|rule| &*rule.key == key) {
        allowed.narrow(rule.operator, rule.values.iter().map(Text::as_str));
    }
    let mut listed = allowed.listed()?;
    listed.next().filter(|_| listed.next().is_none())
}
