//! The fields that only the system ConfigMap has.

use super::reader::{Fields, Reader};
use super::{policy, unique};
use crate::config::WorkloadRule;
use crate::config::model::SystemConfig;
use crate::manifest::yaml::Node;
use crate::model::labels::{keys, syntax};

pub const FIELDS: &[&str] = &["defaultPool", "poolKeys", "zoneKeys", "workloads"];
pub const WORKLOAD_FIELDS: &[&str] = &["name", "owner", "labels", "runLabels", "gang"];

/// The kinds of the core group, which has no name, that can sensibly own a pod.
const CORE_OWNERS: &[&str] = &[
    "Pod",
    "ReplicationController",
    "Node",
    "ConfigMap",
    "Secret",
    "Service",
    "PersistentVolumeClaim",
    "PodTemplate",
    "Namespace",
    "ServiceAccount",
];

pub fn read(reader: &mut Reader, fields: &Fields<'_>) -> SystemConfig {
    let mut label_keys = |name| fields.get(name).map_or_else(Vec::new, |node| reader.each(node, Reader::label_key));
    let (pool_keys, zone_keys) = (label_keys("poolKeys"), label_keys("zoneKeys"));
    SystemConfig {
        policy: policy::read(reader, fields),
        default_pool: fields.get("defaultPool").and_then(|node| reader.name(node, "pool")),
        pool_keys,
        zone_keys,
        workloads: fields
            .get("workloads")
            .filter(|node| reader.is_short(node))
            .map_or_else(Vec::new, |node| reader.each(node, workload)),
    }
}

fn workload(reader: &mut Reader, node: &Node) -> Option<WorkloadRule> {
    let fields = reader.fields(node, WORKLOAD_FIELDS)?;
    let name = reader.require(&fields, "name", "name: my-framework").and_then(|node| reader.name(node, "workload"));
    let entries = fields.get("labels").and_then(|node| reader.entries(node)).unwrap_or_default();
    if fields.get("owner").is_none() && entries.is_empty() {
        reader.fail::<()>(node, "this rule would match every pod", "give it an `owner` or `labels`");
    }
    let labels = entries.iter().filter_map(|(key, value)| {
        let value = if value.text() == Some("*") { Some(None) } else { reader.label_value(value).map(Some) };
        authors_key(reader, key).zip(value)
    });
    Some(WorkloadRule {
        labels: labels.collect(),
        owner: fields.get("owner").and_then(|node| owner(reader, node)),
        run_labels: fields.get("runLabels").map_or_else(Vec::new, |node| unique(reader.each(node, authors_key))),
        gang: fields.get("gang").and_then(|node| reader.boolean(node)).unwrap_or(false),
        name: name?,
    })
}

/// A label that zonespread writes cannot tell a workload or a run: the answer would change on a second pass.
fn authors_key(reader: &mut Reader, node: &Node) -> Option<String> {
    match reader.label_key(node)? {
        key if key == keys::POOL || key == keys::GROUP => {
            reader.fail(node, format!("zonespread writes the label {key} itself"), "use a label that the author sets")
        }
        key => Some(key),
    }
}

fn owner(reader: &mut Reader, node: &Node) -> Option<(String, String)> {
    let text = reader.text(node)?;
    let (kind, group) = text.split_once('.').unwrap_or((text, ""));
    let is_kind = kind.starts_with(|c: char| c.is_ascii_uppercase()) && kind.bytes().all(|b| b.is_ascii_alphanumeric());
    // `Job` and `Job.v1.batch` look right, and would match nothing.
    let has_version = group.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let is_group =
        if group.is_empty() { CORE_OWNERS.contains(&kind) } else { syntax::is_dns_name(group) && !has_version };
    if is_kind && is_group {
        return Some((kind.into(), group.into()));
    }
    reader.fail(node, format!("{} is not a Kind.group", node.describe()), "write it like Job.batch, with no version")
}
