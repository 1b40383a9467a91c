//! The form of `kinds.yaml`, which describes the pods that each operator makes of its kinds.
//!
//! A path is written with `/`. It starts at the role; after `$`, at the kind's spec; and after `^`, at the whole
//! object. In paths and in text, `{role}`, `{name}`, `{namespace}` and `{uid}` stand for those of the object, and
//! `{id}` for a suffix that the operator would make up.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::error::Error;

static OPERATORS: LazyLock<Vec<Operator>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("kinds.yaml")).unwrap_or_default());

/// From a path in the pod to the paths that fill it.
type Sources = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Operator {
    pub group: String,
    /// Each kind, with the path of its spec.
    pub kinds: BTreeMap<String, String>,
    /// What a run is called, where that is not the object's name. It then stands for `{name}`.
    pub run_name: Option<String>,
    pub roles: Vec<RoleRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RoleRule {
    /// Where the roles are, from the kind's spec.
    pub each: String,
    /// It has pods even where nothing is written for it. `each` is then one key.
    pub always: bool,
    /// An entry with none of these makes no pod.
    pub needs: Vec<String>,
    /// A role's name is at this path, else `name`, else its key in lower case.
    pub name_from: Option<String>,
    pub name: Option<String>,
    /// The pod template, which must be there unless `always` is set.
    pub template: Option<String>,
    /// In place of a template, a Job's: with the defaults that the operator gives its spec.
    pub job: Option<(String, Value)>,
    /// The `apiVersion` and `kind` of the pod's owner, if that is not the object.
    pub owner: Option<(String, String)>,
    /// The number of pods is the product of these.
    pub count: Vec<Factor>,
    /// The first source that is not empty replaces what the template has.
    pub first: Sources,
    /// Maps, each laid over the ones before.
    pub merge: Sources,
    /// Lists, or single items.
    pub append: Sources,
    /// Volumes, of which the pod gets those that it mounts.
    pub volumes: Vec<String>,
    /// The names of claims, of which the pod gets those that it mounts. Anything but a name always gives it one.
    pub claims: Vec<String>,
    /// It has a container whose requests follow from Spark's settings.
    pub spark: Option<SparkRule>,
    /// What the operator adds to every pod.
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The parent of the `annotations` that a user would write, if that is not the template's metadata.
    pub flag_at: Option<String>,
    /// What changes the real pods in a way that is not worked out here.
    pub unread: Vec<String>,
    /// The same, on the entries that make no pod.
    pub unread_of_others: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Factor {
    /// The first that is there counts.
    pub from: Vec<String>,
    pub default: u64,
    pub at_least: Option<String>,
    pub at_most: Option<String>,
}

/// For each setting, the paths to try.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SparkRule {
    pub cores: Vec<String>,
    pub memory: Vec<String>,
    pub overhead: Vec<String>,
    pub overhead_factor: Vec<String>,
    /// What tells a Python or R application: its type, or a file of it.
    pub language: Vec<String>,
}

/// Each kind's API group and name.
pub fn operator_kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    OPERATORS.iter().flat_map(|operator| operator.kinds.keys().map(|kind| (&*operator.group, &**kind)))
}

/// The kind's operator, and the path of its spec.
pub fn find(kind: &str, group: Option<&str>) -> Result<(&'static Operator, &'static str), Error> {
    let in_group = OPERATORS.iter().filter(|operator| group.is_none_or(|group| group == operator.group));
    let mut kinds = in_group.flat_map(|operator| operator.kinds.iter().map(move |entry| (operator, entry)));
    match kinds.find(|(_, (known, _))| known.eq_ignore_ascii_case(kind)) {
        Some((operator, (known, spec))) if known == kind => Ok((operator, spec)),
        Some((_, (known, _))) => Err(Error::MistypedKind(known)),
        None => Err(Error::UnknownKind),
    }
}
