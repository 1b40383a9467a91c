//! PersistentVolumes and their claims, as far as they tie a pod to zones.

use serde::{Deserialize, Deserializer};

use super::json::or_default;
use super::labels::{Operator, keys};
use super::metadata::Manifest;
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    pub name: String,
    pub reach: Reach,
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
        })
    }
}

impl<'de> Deserialize<'de> for Volume {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Manifest { metadata, spec, .. } = Manifest::<Part<'_>>::deserialize(deserializer)?;
        // The scheduler holds a pod to the label and to the affinity. A regional disk's label joins zones with `__`.
        let label = keys::ZONE_NAME_KEYS[..2].iter().find_map(|key| metadata.label(key));
        let by_label = label.map_or(Reach::Anywhere, |zones| Reach::of(zones.split("__")));
        let by_affinity = spec.node_affinity.required.map_or(Reach::Anywhere, |required| {
            let zones: Option<Vec<_>> = required.terms.iter().map(zones_of).collect();
            zones.map_or(Reach::Other, |zones| Reach::of(zones.into_iter().flatten().map(Text::as_str)))
        });
        Ok(Self { name: metadata.name.to_string(), reach: by_label.and(&by_affinity) })
    }
}

/// The zones of a term that asks for nothing else.
fn zones_of<'t, 'a>(term: &'t Term<'a>) -> Option<&'t [Text<'a>]> {
    let mut rules = term.match_expressions.iter().filter(|rule| !REGION_KEYS.contains(&&*rule.key));
    let rule =
        rules.next().filter(|rule| rule.operator == Operator::In && keys::ZONE_NAME_KEYS.contains(&&*rule.key))?;
    (rules.next().is_none() && term.match_fields.is_empty()).then_some(&rule.values)
}

impl Reach {
    /// Azure gives a disk that is in no zone the empty one.
    fn of<'z>(zones: impl Iterator<Item = &'z str>) -> Self {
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
            (needing(&[&[rule(keys::ZONE_ID, "usw2-az1")]]), Reach::Other),
            (needing(&[&[rule("topology.disk.csi.azure.com/zone", "")]]), Reach::Other),
        ];
        for (volume, reach) in table {
            assert_eq!(serde_json::from_str::<Volume>(&volume.to_string()).unwrap().reach, reach, "{volume}");
        }
    }
}
