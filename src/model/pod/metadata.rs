//! A pod's names, labels, annotations and owners.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use strum::{EnumCount, VariantArray};

use crate::model::json::or_default;
use crate::model::labels::keys;
use crate::model::text::Text;

/// The API server refuses a pod whose annotations, keys and values together, are larger.
const MAX_ANNOTATION_BYTES: usize = 262_144;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metadata<'a> {
    /// Empty at admission for a pod that has a `generateName`.
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub labels: Option<Labels<'a>>,
    pub annotations: Option<Annotations<'a>>,
    #[serde(deserialize_with = "or_default")]
    pub owner_references: Vec<Owner<'a>>,
}

impl Metadata<'_> {
    pub fn controller(&self) -> Option<&Owner<'_>> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    /// What the pod is called both before and after the API server names it.
    pub fn stable_name(&self) -> &str {
        if self.generate_name.is_empty() { &self.name } else { &self.generate_name }
    }

    /// Whether the annotation can be set to `value` within the API server's limit.
    pub fn has_room_for(&self, which: Annotation, value: &str) -> bool {
        let entry = |value: &str| which.key().len() + value.len();
        let others =
            self.annotations.as_ref().map_or(0, |all| all.bytes.saturating_sub(all.get(which).map_or(0, entry)));
        others + entry(value) <= MAX_ANNOTATION_BYTES
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Owner<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub uid: Text<'a>,
    pub controller: Option<bool>,
}

impl Owner<'_> {
    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// Labels, or a `nodeSelector`. A pod has few, so a list is faster to build and search than a map.
#[derive(Debug, Default)]
pub struct Labels<'a>(Vec<(Text<'a>, Text<'a>)>);

impl Labels<'_> {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Labels<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct LabelsVisitor;

        impl<'de> Visitor<'de> for LabelsVisitor {
            type Value = Labels<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of labels")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels<'de>, A::Error> {
                let mut entries = Vec::with_capacity(16);
                while let Some(entry) = map.next_entry()? {
                    entries.push(entry);
                }
                Ok(Labels(entries))
            }
        }

        deserializer.deserialize_map(LabelsVisitor)
    }
}

/// The annotations that a decision reads.
#[derive(Clone, Copy, Debug, EnumCount, VariantArray)]
pub enum Annotation {
    Enabled,
    Pool,
    Strategy,
    Decision,
    Audit,
    Mirror,
    ExclusiveTopology,
}

impl Annotation {
    pub fn key(self) -> &'static str {
        match self {
            Self::Enabled => keys::ENABLED,
            Self::Pool => keys::POOL,
            Self::Strategy => keys::STRATEGY,
            Self::Decision => keys::DECISION,
            Self::Audit => keys::AUDIT,
            Self::Mirror => "kubernetes.io/config.mirror",
            Self::ExclusiveTopology => "alpha.jobset.sigs.k8s.io/exclusive-topology",
        }
    }
}

/// The values of each [`Annotation`], and the size of all annotations. The others can be large, and are not kept.
#[derive(Debug, Default)]
pub struct Annotations<'a> {
    known: [Option<Text<'a>>; Annotation::COUNT],
    bytes: usize,
}

impl Annotations<'_> {
    pub fn get(&self, which: Annotation) -> Option<&str> {
        self.known[which as usize].as_deref()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Annotations<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnnotationsVisitor;

        impl<'de> Visitor<'de> for AnnotationsVisitor {
            type Value = Annotations<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of annotations")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Annotations<'de>, A::Error> {
                let mut all = Annotations::default();
                while let Some(key) = map.next_key::<Text<'de>>()? {
                    let length = match Annotation::VARIANTS.iter().find(|which| which.key() == &*key) {
                        Some(which) => all.known[*which as usize].insert(map.next_value()?).len(),
                        None => map.next_value::<Option<Length>>()?.map_or(0, |length| length.0),
                    };
                    all.bytes += key.len() + length;
                }
                Ok(all)
            }
        }

        deserializer.deserialize_map(AnnotationsVisitor)
    }
}

/// The length of a string, once unescaped.
struct Length(usize);

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct LengthVisitor;

        impl Visitor<'_> for LengthVisitor {
            type Value = Length;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Length, E> {
                Ok(Length(text.len()))
            }
        }

        deserializer.deserialize_str(LengthVisitor)
    }
}
