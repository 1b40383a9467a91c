//! PersistentVolumes, their claims and their classes, as far as they tie a pod to zones.

use foldhash::HashSet;
use serde::{Deserialize, Deserializer};

use super::json::or_default;
use super::labels::{Operator, keys};
use super::metadata::{Manifest, Metadata};
use super::pod::Term;
use super::text::Text;

/// A cluster is in one region, so a rule on these rules out no node.
const REGION_KEYS: [&str; 2] = ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub namespace: String,
    pub name: String,
    /// `None` until it is bound.
    pub volume: Option<String>,
    pub storage_class: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageClass {
    pub name: String,
    pub is_default: bool,
    /// Its volumes are made where their first pod goes, and not beforehand in any zone.
    pub waits_for_pod: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    pub name: String,
    pub reach: Reach,
    /// The zones in `reach` are AWS's zone IDs, and not names.
    pub names_zone_ids: bool,
}

/// The nodes that can mount a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Anywhere,
    Zones(Vec<Text<'static>>),
    /// Such as a local disk's one node.
    Other,
}

/// The spec or the status of either kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    volume_name: Text<'a>,
    storage_class_name: Option<Text<'a>>,
    phase: Text<'a>,
    #[serde(deserialize_with = "or_default")]
    node_affinity: Affinity<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Affinity<'a> {
    required: Option<super::pod::NodeSelector<'a>>,
}

impl<'de> Deserialize<'de> for Claim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, status } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        Ok(Self {
            namespace: metadata.namespace_or_default().into(),
            name: metadata.name.to_string(),
            volume: spec.volume_name.if_set().filter(|_| &*status.phase == "Bound").map(Into::into),
            storage_class: spec.storage_class_name.map(|name| name.to_string()),
        })
    }
}

impl<'de> Deserialize<'de> for StorageClass {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
        struct Class<'a> {
            metadata: Metadata<'a>,
            volume_binding_mode: Text<'a>,
        }

        let Class { metadata, volume_binding_mode } = Class::deserialize(deserializer)?;
        Ok(Self {
            name: metadata.name.to_string(),
            is_default: metadata.annotation("storageclass.kubernetes.io/is-default-class") == Some("true"),
            waits_for_pod: &*volume_binding_mode == "WaitForFirstConsumer",
        })
    }
}

impl<'de> Deserialize<'de> for Volume {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, .. } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        // The scheduler holds a pod to the label and to the affinity. A regional disk's label joins zones with `__`.
        let label = keys::ZONE_NAME_KEYS[..2].iter().find_map(|key| metadata.label(key));
        let by_label = label.map_or(Reach::Anywhere, |zones| Reach::of(zones.split("__")));
        let under = |keys: &[&str]| {
            spec.node_affinity.required.as_ref().map_or(Reach::Anywhere, |required| {
                let zones: Option<Vec<_>> = required.terms.iter().map(|term| zones_of(term, keys)).collect();
                zones.map_or(Reach::Other, |zones| Reach::of(zones.into_iter().flatten().map(Text::as_str)))
            })
        };
        let name = metadata.name.to_string();
        Ok(match (under(&[keys::ZONE_ID]), by_label) {
            (reach @ Reach::Zones(_), Reach::Anywhere) => Self { name, reach, names_zone_ids: true },
            (_, by_label) => Self { name, reach: by_label.and(&under(&keys::ZONE_NAME_KEYS)), names_zone_ids: false },
        })
    }
}

/// The zones of a term that asks for nothing but one of these keys.
fn zones_of<'t, 'a>(term: &'t Term<'a>, keys: &[&str]) -> Option<&'t [Text<'a>]> {
    let mut rules = term.match_expressions.iter().filter(|rule| !REGION_KEYS.contains(&&*rule.key));
    let rule = rules.next().filter(|rule| rule.operator == Operator::In && keys.contains(&&*rule.key))?;
    (rules.next().is_none() && term.match_fields.is_empty()).then_some(&rule.values)
}

impl Reach {
    /// Azure gives a disk that is in no zone the empty one.
    pub fn of<'z>(zones: impl Iterator<Item = &'z str>) -> Self {
        let mut zones = Vec::from_iter(zones);
        zones.sort_unstable();
        zones.dedup();
        match zones.first() {
            None | Some(&"") => Self::Other,
            Some(_) => Self::Zones(zones.into_iter().map(|zone| zone.to_owned().into()).collect()),
        }
    }

    /// The nodes that can mount both.
    pub fn and(self, other: &Self) -> Self {
        match (self, other) {
            (Self::Other, _) | (_, Self::Other) => Self::Other,
            (own, Self::Anywhere) => own,
            (Self::Anywhere, other) => other.clone(),
            (Self::Zones(own), Self::Zones(other)) => {
                let other: HashSet<_> = other.iter().collect();
                Self::of(own.iter().filter(|zone| other.contains(zone)).map(Text::as_str))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn reads_which_zones_can_mount_a_volume() {
        let rule = |key: &str, value: &str| json!({"key": key, "operator": "In", "values": [value]});
        let needing = |terms: &[&[Value]]| {
            let terms = Vec::from_iter(terms.iter().map(|rules| json!({"matchExpressions": rules})));
            json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}})
        };
        let table = [
            (json!({}), Reach::Anywhere),
            (json!({"metadata": {"labels": {keys::ZONE: "b__a"}}}), Reach::of(["a", "b"].into_iter())),
            (
                needing(&[&[rule("topology.ebs.csi.aws.com/zone", "a"), rule(REGION_KEYS[0], "r")]]),
                Reach::of(["a"].into_iter()),
            ),
            (needing(&[&[rule(keys::ZONE, "a")], &[rule(keys::ZONE, "c")]]), Reach::of(["a", "c"].into_iter())),
            (needing(&[&[rule(keys::ZONE, "a"), rule(keys::HOSTNAME, "n")]]), Reach::Other),
            (needing(&[&[rule(keys::ZONE_ID, "usw2-az1")]]), Reach::of(["usw2-az1"].into_iter())),
            (needing(&[&[rule("topology.disk.csi.azure.com/zone", "")]]), Reach::Other),
        ];
        for (volume, reach) in table {
            assert_eq!(serde_json::from_str::<Volume>(&volume.to_string()).unwrap().reach, reach, "{volume}");
        }
    }
}
