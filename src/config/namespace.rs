//! What a Namespace says about its pods.

use crate::model::labels::{keys, syntax};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    /// The feature flag, as written.
    pub flag: Option<Box<str>>,
    pub pool: Option<Box<str>>,
    /// It could not be looked up, so it may say anything.
    pub is_unknown: bool,
}

impl Namespace {
    /// A namespace that says nothing.
    pub const PLAIN: Self = Self { flag: None, pool: None, is_unknown: false };
    pub const UNKNOWN: Self = Self { flag: None, pool: None, is_unknown: true };

    pub fn from_metadata<'a>(
        label: impl Fn(&str) -> Option<&'a str>,
        annotation: impl Fn(&str) -> Option<&'a str>,
    ) -> Self {
        let mut pools = [label(keys::POOL), annotation(keys::POOL)].into_iter().flatten();
        Self {
            flag: annotation(keys::ENABLED).map(Into::into),
            pool: pools.find(|pool| syntax::check_name(pool).is_ok()).map(Into::into),
            is_unknown: false,
        }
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
