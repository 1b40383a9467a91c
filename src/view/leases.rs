//! The Leases through which replicas agree on each run's homes.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::model::labels::{keys, syntax};

pub const MAX_HOMES: usize = 4;
const NAME_PREFIX: &str = "home-";
const LABEL_VALUE: &str = "home";
const HOMES: &str = "zonespread.dev/homes";
const SPILLED: &str = "zonespread.dev/spilled";
const NAMESPACE: &str = "zonespread.dev/namespace";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HomeLease {
    pub run: u64,
    /// The run's, not the Lease's.
    pub namespace: Box<str>,
    /// The oldest first.
    pub homes: Vec<Arc<str>>,
    /// The last home was added because the earlier ones could not take the gang. Its later pods then go there first.
    pub has_spilled: bool,
    /// Both are `None` until the API server is known to have stored it.
    pub uid: Option<String>,
    pub version: Option<String>,
}

impl HomeLease {
    pub const SELECTOR: &str = "zonespread.dev/lease=home";

    pub fn name_of(run: u64) -> String {
        format!("{NAME_PREFIX}{run:016x}")
    }

    pub fn run_of(name: &str) -> Option<u64> {
        u64::from_str_radix(name.strip_prefix(NAME_PREFIX)?, 16).ok().filter(|run| Self::name_of(*run) == name)
    }

    /// `None` for a Lease that is not ours. Whatever is no zone's name is passed over.
    pub fn read(meta: &ObjectMeta) -> Option<Self> {
        meta.labels.as_ref()?.get(keys::LEASE).filter(|value| *value == LABEL_VALUE)?;
        let run = Self::run_of(meta.name.as_ref()?)?;
        let annotation = |key| meta.annotations.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str);
        let homes = annotation(HOMES).split(',').filter(|zone| syntax::check_name(zone).is_ok());
        Some(Self {
            run,
            namespace: crate::model::text::clip(annotation(NAMESPACE), 63).into(),
            homes: homes.take(MAX_HOMES).map(Into::into).collect(),
            has_spilled: annotation(SPILLED) == "true",
            uid: meta.uid.clone(),
            version: meta.resource_version.clone(),
        })
    }

    /// What the run's Lease is to become. `held` is the one that it has.
    pub fn with_home(held: Option<&Self>, run: u64, namespace: &str, home: Arc<str>) -> Self {
        let mut lease = held.cloned().unwrap_or_else(|| Self { run, namespace: namespace.into(), ..Self::default() });
        lease.homes.push(home);
        lease
    }

    /// The same, for a gang that its homes cannot take.
    pub fn spilled_into(held: &Self, home: Arc<str>) -> Self {
        Self { has_spilled: true, ..Self::with_home(Some(held), held.run, &held.namespace, home) }
    }

    pub fn to_object(&self) -> Lease {
        let annotations = [(HOMES.into(), self.homes.join(",")), (NAMESPACE.into(), self.namespace.to_string())];
        let metadata = ObjectMeta {
            name: Some(Self::name_of(self.run)),
            labels: Some(BTreeMap::from([(keys::LEASE.into(), LABEL_VALUE.into())])),
            annotations: Some(
                annotations.into_iter().chain(self.has_spilled.then(|| (SPILLED.into(), "true".into()))).collect(),
            ),
            resource_version: self.version.clone(),
            uid: self.uid.clone(),
            ..ObjectMeta::default()
        };
        Lease { metadata, spec: None }
    }
}

#[derive(Default)]
pub struct Leases {
    pub(super) by_run: HashMap<u64, HomeLease>,
    /// The runs among them of which the watch has yet to show a pod.
    pub(super) unproven: HashSet<u64>,
}

impl Leases {
    pub fn get(&self, run: u64) -> Option<&HomeLease> {
        self.by_run.get(&run)
    }

    /// Whether the run's Lease was written for another namespace. A tenant can make up a run with any hash.
    pub fn is_anothers(&self, run: u64, namespace: &str) -> bool {
        self.get(run).is_some_and(|lease| *lease.namespace != *namespace)
    }

    pub fn has_shown_no_pod(&self, run: u64) -> bool {
        self.unproven.contains(&run)
    }

    /// Whether it holds a later version of this very Lease. Answers to calls and the watch overtake each other.
    pub fn has_newer_than(&self, lease: &HomeLease) -> bool {
        let number = |lease: &HomeLease| lease.version.as_ref()?.parse::<u64>().ok();
        let held = self.get(lease.run).filter(|held| held.uid == lease.uid);
        held.and_then(number).zip(number(lease)).is_some_and(|(held, other)| held > other)
    }

    /// The oldest first.
    pub fn homes(&self, run: u64) -> &[Arc<str>] {
        self.get(run).map_or(&[], |lease| &lease.homes)
    }

    /// In the order in which the run's next pod should try them.
    pub fn homes_to_try(&self, run: u64) -> impl Iterator<Item = &Arc<str>> {
        let (mut homes, has_spilled) = (self.homes(run).iter(), self.get(run).is_some_and(|lease| lease.has_spilled));
        std::iter::from_fn(move || if has_spilled { homes.next_back() } else { homes.next() })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &HomeLease> {
        self.by_run.values()
    }
}
