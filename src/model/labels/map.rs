//! Labels, annotations or a `nodeSelector`.

use std::fmt;

use bounded_static::ToStatic;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::keys;
use crate::model::json::{MAX_ENTRIES, too_many};
use crate::model::text::{Scalar, Text};

/// A longer list is kept in the order of its keys, and searched by halves.
const MAX_UNSORTED: usize = 32;

/// An object has few, so a list is faster to build and search than a map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, ToStatic)]
pub struct Labels<'a>(Vec<(Text<'a>, Text<'a>)>);

impl<'a> Labels<'a> {
    fn new(mut entries: Vec<(Text<'a>, Text<'a>)>) -> Self {
        if entries.len() > MAX_UNSORTED {
            entries.sort_by(|(a, _), (b, _)| a.as_str().cmp(b));
        }
        Self(entries)
    }

    /// Reads only those under our own prefix, however many others there are.
    pub fn only_ours<'de: 'a, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(LabelsVisitor { only_ours: true })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let candidates = if self.0.len() > MAX_UNSORTED {
            let first = self.0.partition_point(|(name, _)| name.as_str() < key);
            self.0.get(first..=first)?
        } else {
            &self.0
        };
        candidates.iter().find(|(name, _)| name.as_str() == key).map(|(_, value)| value.as_str())
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> + Clone {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, key: impl Into<Text<'a>>, value: impl Into<Text<'a>>) {
        let key = key.into();
        self.retain(|name, _| name != &*key);
        self.0.push((key, value.into()));
        *self = Self::new(std::mem::take(&mut self.0));
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }
}

impl<'a, K: Into<Text<'a>>, V: Into<Text<'a>>> FromIterator<(K, V)> for Labels<'a> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self::new(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl Serialize for Labels<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Labels<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(LabelsVisitor { only_ours: false })
    }
}

struct LabelsVisitor {
    only_ours: bool,
}

impl<'de> Visitor<'de> for LabelsVisitor {
    type Value = Labels<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of labels")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels<'de>, A::Error> {
        let mut entries = Vec::with_capacity(12);
        while let Some((key, Scalar(value))) = map.next_entry::<Text<'de>, _>()? {
            match (self.only_ours, entries.len() == MAX_ENTRIES) {
                (false, true) => return Err(too_many()),
                (true, is_full) if is_full || !key.starts_with(keys::PREFIX) => {}
                _ => entries.push((key, value)),
            }
        }
        Ok(Labels::new(entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_key_in_a_list_of_any_length() {
        let mut labels = Labels::default();
        for length in 1..=2 * MAX_UNSORTED {
            labels.set(length.to_string(), length.to_string());
            assert!((1..=length).map(|key| key.to_string()).all(|key| labels.get(&key) == Some(&key)));
            assert_eq!(["0", "1a", "z"].map(|key| labels.get(key)), [None; 3]);
        }
    }
}
