//! A decision as a JSON Patch: small `add` operations, worked out from the pod as received.
//!
//! `add` creates no parents, and replaces a member that exists. So each addition goes to the deepest part
//! of its path that the pod has, and a list that has items is only ever appended to.

use std::borrow::Cow;
use std::io::Write;

use serde::Serialize;

use super::{Additions, Decision, Outcome};
use crate::model::json::Map;
use crate::model::labels::{Requirement, keys};
use crate::model::pod::{Pod, Preferred};

const NODE_AFFINITY: &str = "/spec/affinity/nodeAffinity";
const REQUIRED: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution";

impl Decision<'_> {
    /// The patch as JSON text, or `None` if the pod stays as it is.
    pub fn patch(&self, pod: &Pod<'_>) -> Option<Vec<u8>> {
        if self.outcome != Outcome::Patched && self.annotation.is_none() {
            return None;
        }
        let mut patch = Patch(Vec::with_capacity(1024));
        // Writing strings and numbers into memory cannot fail. If it did, the pod would go through unchanged.
        self.write(pod, &mut patch).ok()?;
        patch.0.push(b']');
        Some(patch.0)
    }

    fn write(&self, pod: &Pod<'_>, patch: &mut Patch) -> std::io::Result<()> {
        if let (Outcome::Patched, Some(pool)) = (self.outcome, self.pool) {
            let additions = &self.additions;
            patch.affinity(pod, additions)?;
            patch.append("/spec/topologySpreadConstraints", !pod.spec.spread().is_empty(), &additions.spread)?;
            patch.append("/spec/tolerations", !pod.spec.tolerations().is_empty(), &additions.tolerations)?;
            let labels = [Some(keys::POOL), additions.needs_group_label().then_some(keys::GROUP)].into_iter().flatten();
            let new = labels.filter(|key| pod.label(key) != Some(pool.name)).map(|key| (key, pool.name));
            patch.set("/metadata/labels", pod.metadata.labels.is_some(), new)?;
        }
        let record = self.annotation.iter().map(|(which, line)| (which.key(), line.as_str()));
        patch.set("/metadata/annotations", pod.metadata.annotations.is_some(), record)
    }
}

#[derive(Serialize)]
struct NewNodeAffinity<'p, 'a> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", skip_serializing_if = "Option::is_none")]
    required: Option<NewSelector<'p, 'a>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution", skip_serializing_if = "<[_]>::is_empty")]
    preferred: &'p [Cow<'a, Preferred<'a>>],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NewSelector<'p, 'a> {
    node_selector_terms: [NewTerm<'p, 'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NewTerm<'p, 'a> {
    match_expressions: &'p [Cow<'a, Requirement<'a>>],
}

/// The text so far, without its closing bracket.
struct Patch(Vec<u8>);

impl Patch {
    fn affinity(&mut self, pod: &Pod<'_>, additions: &Additions<'_>) -> std::io::Result<()> {
        let selector = (additions.required.first())
            .map(|(_, rules)| NewSelector { node_selector_terms: [NewTerm { match_expressions: rules }] });
        if pod.spec.node_affinity().is_none() {
            let whole = NewNodeAffinity { required: selector, preferred: &additions.preferred };
            return match pod.spec.affinity {
                _ if whole.required.is_none() && whole.preferred.is_empty() => Ok(()),
                Some(_) => self.add(&[NODE_AFFINITY], &whole),
                None => self.add(&["/spec/affinity"], &Map([("nodeAffinity", &whole)])),
            };
        }
        if let Some(terms) = pod.spec.required_terms() {
            for (index, rules) in &additions.required {
                let has_rules = terms.get(*index).is_some_and(|term| !term.match_expressions.is_empty());
                self.append(&format!("{REQUIRED}/nodeSelectorTerms/{index}/matchExpressions"), has_rules, rules)?;
            }
        } else if let Some(selector) = selector {
            self.add(&[REQUIRED], &selector)?;
        }
        self.append(PREFERRED, !pod.spec.preferred_terms().is_empty(), &additions.preferred)
    }

    fn append<T: Serialize>(&mut self, list: &str, has_items: bool, items: &[T]) -> std::io::Result<()> {
        if has_items || items.is_empty() {
            items.iter().try_for_each(|item| self.add(&[list, "/-"], item))
        } else {
            self.add(&[list], &items)
        }
    }

    /// Sets keys of our own, whose only character that a JSON Pointer escapes is the prefix's slash.
    fn set<'k>(
        &mut self,
        map: &str,
        exists: bool,
        mut entries: impl Iterator<Item = (&'k str, &'k str)> + Clone,
    ) -> std::io::Result<()> {
        if exists || entries.clone().next().is_none() {
            entries.try_for_each(|(key, value)| {
                let (prefix, name) = key.split_once('/').unwrap_or_default();
                self.add(&[map, "/", prefix, "~1", name], &value)
            })
        } else {
            self.add(&[map], &Map(entries))
        }
    }

    /// No part of a path comes from the pod, so none needs escaping for JSON.
    fn add(&mut self, path: &[&str], value: &impl Serialize) -> std::io::Result<()> {
        let out = &mut self.0;
        out.push(if out.is_empty() { b'[' } else { b',' });
        [r#"{"op":"add","path":""#].iter().chain(path).try_for_each(|part| out.write_all(part.as_bytes()))?;
        out.write_all(br#"","value":"#)?;
        serde_json::to_writer(&mut *out, value)?;
        out.write_all(b"}")
    }
}
