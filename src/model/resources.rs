//! Amounts of resources as kube-scheduler counts them, and whether a pod's fit on a node.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{AddAssign, SubAssign};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::json::borrows_nothing;
use super::quantity::Quantity;
use super::text::Text;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";
const COMMON: [&str; 3] = [CPU, MEMORY, PODS];
/// Past any machine, and small enough that a sum over all of a cluster's pods stays exact.
const MAX_AMOUNT: i64 = 1 << 45;
/// How many resources besides the common ones count in one list, and in one pod. No node has nearly as many.
const MAX_NAMES: usize = 256;

/// Requests, limits, or a node's `allocatable`: CPU in thousandths, and the rest in whole units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    /// Those that nearly everything has take no allocation.
    common: [i64; 3],
    is_stated: [bool; 3],
    /// A sum over many pods can have any number of names, so no change may walk them all.
    others: BTreeMap<Arc<str>, i64>,
}

borrows_nothing!(Resources);

impl Resources {
    pub fn new(cpu: Quantity, memory: Quantity) -> Self {
        [(CPU, cpu), (MEMORY, memory)].into_iter().collect()
    }

    pub fn cpu(&self) -> Quantity {
        Quantity::from_millis(self.common[0])
    }

    pub fn memory(&self) -> Quantity {
        Quantity::from_units(self.common[1])
    }

    /// In a sum over pods, how many they are.
    pub fn pods(&self) -> i64 {
        self.common[2]
    }

    /// Thousandths of a core, and bytes.
    pub fn cpu_and_memory(&self) -> [i64; 2] {
        [self.common[0], self.common[1]]
    }

    pub fn get(&self, name: &str) -> Option<i64> {
        match COMMON.iter().position(|common| *common == name) {
            Some(index) => self.is_stated[index].then_some(self.common[index]),
            None => self.others.get(name).copied(),
        }
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        if let Some(index) = COMMON.iter().position(|common| *common == name) {
            (self.common[index], self.is_stated[index]) = (amount, true);
        } else if let Some(own) = self.others.get_mut(name) {
            *own = amount;
        } else {
            self.others.insert(name.into(), amount);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        let common = (0..COMMON.len()).filter(|index| self.is_stated[*index]);
        let others = self.others.iter().map(|(name, amount)| (&**name, *amount));
        common.map(|index| (COMMON[index], self.common[index])).chain(others)
    }

    /// The extended resources that there is some of.
    pub fn devices(&self) -> impl Iterator<Item = &str> {
        let names = self.others.iter().filter(|(_, amount)| **amount > 0).map(|(name, _)| &**name);
        names.filter(|name| is_extended(name))
    }

    /// Takes in `other`, with `combine` settling each resource that both have.
    pub fn merge(&mut self, other: &Self, combine: impl Fn(i64, i64) -> i64) {
        for index in (0..COMMON.len()).filter(|index| other.is_stated[*index]) {
            let (own, amount) = (self.common[index], other.common[index]);
            self.common[index] = if self.is_stated[index] { combine(own, amount) } else { amount };
            self.is_stated[index] = true;
        }
        for (name, amount) in &other.others {
            self.others.entry(name.clone()).and_modify(|own| *own = combine(*own, *amount)).or_insert(*amount);
        }
    }

    pub fn or(mut self, fallback: &Self) -> Self {
        self.merge(fallback, |own, _| own);
        self
    }

    /// With what the scheduler assumes, when it scores nodes, for a pod that requests no CPU or no memory.
    pub fn nonzero(&self) -> Self {
        let mut all = self.clone();
        for (index, assumed) in [100, 200 << 20].into_iter().enumerate().filter(|(index, _)| self.common[*index] == 0) {
            (all.common[index], all.is_stated[index]) = (assumed, true);
        }
        all
    }

    /// The requests of one of `count` equal pods that have these between them.
    pub fn shared_by(&self, count: i64) -> Self {
        let mut one = Self::default();
        self.iter().for_each(|(name, amount)| one.set(name, (amount + count.max(1) - 1) / count.max(1)));
        one.on_one_slot()
    }

    /// The sum over `count` pods with these requests.
    pub fn times(&self, count: i64) -> Self {
        let mut all = self.clone();
        all.merge(self, |each, _| each.saturating_mul(count));
        all
    }

    /// What is left of these when `other` is taken away.
    pub fn without(&self, other: &Self) -> Self {
        let mut left = Self::default();
        self.iter().for_each(|(name, amount)| left.set(name, (amount - other.get(name).unwrap_or(0)).max(0)));
        left
    }

    /// As the requests of one whole pod.
    pub(super) fn on_one_slot(mut self) -> Self {
        self.set(PODS, 1);
        self.common = self.common.map(|amount| amount.min(MAX_AMOUNT));
        let mut places = 0..MAX_NAMES;
        self.others.retain(|_, amount| *amount > 0 && places.next().is_some());
        self
    }

    /// The first resource of which a node has too little left for these requests. `None` if they fit.
    /// One that is not wanted is never lacking, even on a node that is overcommitted.
    pub fn lacking(&self, allocatable: &Self, requested: &Self) -> Option<&str> {
        let lacks = |wanted: i64, free: i64| wanted > free.max(0);
        let common = |index: usize| {
            lacks(self.common[index], allocatable.common[index] - requested.common[index]).then_some(COMMON[index])
        };
        let other = || {
            self.others.iter().find(|(name, wanted)| lacks(**wanted, allocatable.other(name) - requested.other(name)))
        };
        common(0).or(common(1)).or_else(|| Some(&**other()?.0)).or(common(2))
    }

    /// How many pods with these requests fit in what a node has left.
    pub fn room(&self, allocatable: &Self, requested: &Self) -> i64 {
        // Plain loops, since the view runs this for every node of a new shape, and for every shape of a new pod.
        let mut room = i64::MAX;
        let mut fit = |wanted: i64, free: i64| {
            if wanted > 0 {
                room = room.min(free.max(0) / wanted);
            }
        };
        for index in 0..COMMON.len() {
            fit(self.common[index], allocatable.common[index] - requested.common[index]);
        }
        for (name, wanted) in &self.others {
            fit(*wanted, allocatable.other(name) - requested.other(name));
        }
        if room == i64::MAX { 0 } else { room }
    }

    /// The most places for pods with these requests that one `other` pod takes up.
    pub fn displaced_by(&self, other: &Self) -> f64 {
        // Plain loops, since each review runs this for every shape that has waiting pods.
        let mut most = 0.0;
        let mut take = |wanted: i64, taken: i64| {
            if wanted > 0 && taken as f64 > most * wanted as f64 {
                most = taken as f64 / wanted as f64;
            }
        };
        for index in 0..COMMON.len() {
            take(self.common[index], other.common[index]);
        }
        for (name, wanted) in &self.others {
            take(*wanted, other.other(name));
        }
        most
    }

    fn other(&self, name: &str) -> i64 {
        self.others.get(name).copied().unwrap_or(0)
    }
}

/// Whether a device plugin or the like offers the resource, and not Kubernetes itself.
pub fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

fn amount(name: &str, quantity: Quantity) -> i64 {
    if name == CPU { quantity.millis() } else { quantity.units() }.clamp(0, MAX_AMOUNT)
}

impl<'n> FromIterator<(&'n str, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (&'n str, Quantity)>>(entries: I) -> Self {
        let mut all = Self::default();
        entries.into_iter().for_each(|(name, quantity)| all.set(name, amount(name, quantity)));
        all
    }
}

impl AddAssign<&Self> for Resources {
    fn add_assign(&mut self, other: &Self) {
        self.merge(other, i64::saturating_add);
    }
}

/// Takes away what was added before.
impl SubAssign<&Self> for Resources {
    fn sub_assign(&mut self, other: &Self) {
        self.merge(other, |own, other| (own - other).max(0));
        for name in other.others.keys() {
            if self.other(name) == 0 {
                self.others.remove(name);
            }
        }
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ResourcesVisitor;

        impl<'de> Visitor<'de> for ResourcesVisitor {
            type Value = Resources;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of resources")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Resources, A::Error> {
                let mut all = Resources::default();
                while let Some((name, quantity)) = map.next_entry::<Text<'de>, Quantity>()? {
                    if all.others.len() < MAX_NAMES || COMMON.contains(&&*name) {
                        all.set(&name, amount(&name, quantity));
                    }
                }
                Ok(all)
            }
        }

        deserializer.deserialize_map(ResourcesVisitor)
    }
}
