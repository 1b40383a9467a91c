//! What a Namespace says about its pods.

use bounded_static::ToBoundedStatic;

use crate::model::labels::{keys, syntax};
use crate::model::taint::Toleration;

const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
const WHITELIST: &str = "scheduler.alpha.kubernetes.io/tolerationsWhitelist";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    /// The feature flag, as written.
    pub flag: Option<Box<str>>,
    pub pool: Option<Box<str>>,
    /// What the admission plugin PodNodeSelector adds to each of its pods, as `key=value,key=value`.
    pub node_selector: Option<Box<str>>,
    /// The only tolerations that the admission plugin PodTolerationRestriction lets its pods have.
    pub whitelist: Option<Box<[Toleration<'static>]>>,
    /// It could not be looked up, so it may say anything.
    pub is_unknown: bool,
}

impl Namespace {
    /// A namespace that says nothing.
    pub const PLAIN: Self = Self { flag: None, pool: None, node_selector: None, whitelist: None, is_unknown: false };
    pub const UNKNOWN: Self = Self { flag: None, pool: None, node_selector: None, whitelist: None, is_unknown: true };

    pub fn from_metadata<'a>(
        label: impl Fn(&str) -> Option<&'a str>,
        annotation: impl Fn(&str) -> Option<&'a str>,
    ) -> Self {
        let mut pools = [label(keys::POOL), annotation(keys::POOL)].into_iter().flatten();
        Self {
            flag: annotation(keys::ENABLED).map(Into::into),
            pool: pools.find(|pool| syntax::check_name(pool).is_ok()).map(Into::into),
            node_selector: annotation(NODE_SELECTOR).map(Into::into),
            whitelist: annotation(WHITELIST).and_then(whitelist),
            is_unknown: false,
        }
    }

    pub fn selected_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.node_selector.iter().flat_map(|text| text.split(',')).filter_map(|pair| pair.split_once('='));
        pairs.map(|(key, value)| (key.trim(), value.trim()))
    }

    pub fn allows(&self, toleration: &Toleration<'_>) -> bool {
        self.whitelist.as_ref().is_none_or(|entries| entries.iter().any(|entry| entry.covers(toleration)))
    }
}

/// As the plugin reads it: an empty one allows every toleration, and one that does not parse allows none.
fn whitelist(text: &str) -> Option<Box<[Toleration<'static>]>> {
    match serde_json::from_str::<Option<Vec<Toleration<'_>>>>(text) {
        Ok(entries) => entries.filter(|entries| !entries.is_empty()).map(|entries| entries.to_static().into()),
        Err(_) => (!text.is_empty()).then(Box::default),
    }
}

impl From<&k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta> for Namespace {
    fn from(meta: &k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta) -> Self {
        Self::from_metadata(
            |key| Some(meta.labels.as_ref()?.get(key)?.as_str()),
            |key| Some(meta.annotations.as_ref()?.get(key)?.as_str()),
        )
    }
}
