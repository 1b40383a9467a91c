//! A decision as a JSON Patch: small operations, worked out from the pod as received.
//!
//! `add` creates no parents, and replaces a member that exists. So each addition goes to the deepest part
//! of its path that the pod has, and a list that has items is only ever appended to.

use std::collections::BTreeMap;

use bounded_static::ToBoundedStatic;
use json_patch::Patch;
use serde::{Serialize, Serializer};

use super::additions::Additions;
use super::change::Change;
use super::lists::{ANTI_AFFINITY, Layout, List, NODE_AFFINITY, REQUIRED, REQUIRED_KEY, member, wake_path};
use super::pin::{PIN_LABELS, PinLabels};
use super::{Decision, Outcome, wake};
use crate::model::labels::keys;
use crate::model::pod::{OwnedPod, Pod, Spec};

const LABELS: &str = "/metadata/labels";
const ANNOTATIONS: &str = "/metadata/annotations";

impl<'a> Decision<'a> {
    /// Empty if the pod stays as it is.
    pub fn patch(&self, pod: &Pod<'_>) -> Patch {
        self.patch_json(pod).and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// `None` if the pod stays as it is. Strings and numbers always serialize. Were it not so, it would stay too.
    pub fn patch_json(&self, pod: &Pod<'_>) -> Option<Vec<u8>> {
        let mut patch = Builder::default();
        self.removals(pod, &mut patch)?;
        if self.outcome == Outcome::Patched {
            let (layout, additions) = (&Layout::of(&pod.spec), &self.change.additions);
            patch.affinity(layout, additions)?;
            patch.wake(layout, additions)?;
            patch.append(layout, List::Spread, &additions.spread)?;
            patch.append(layout, List::Tolerations, &additions.tolerations)?;
            let new = self.labels().filter(|(key, value)| pod.label(key) != Some(value));
            patch.set(LABELS, pod.metadata.labels.is_some(), new)?;
        }
        let record = self.change.annotation.iter().map(|(key, line)| (*key, line.as_str()));
        patch.set(ANNOTATIONS, pod.metadata.annotations.is_some(), record)?;
        patch.finish()
    }

    /// Does to a pod what the patch does to its JSON, but for taking back earlier rules, and for the wake term.
    pub fn apply(&self, pod: &mut OwnedPod) {
        if let (true, Some(labels)) = (self.change.removes_pin, &mut pod.metadata.labels) {
            labels.retain(|key, _| !PIN_LABELS.contains(&key));
        }
        if self.outcome == Outcome::Patched {
            self.change.additions.apply(&mut pod.spec);
            self.labels()
                .for_each(|(key, value)| pod.metadata.labels.get_or_insert_default().set(key, value.to_owned()));
        }
        if let Some((key, line)) = &self.change.annotation {
            pod.metadata.annotations.get_or_insert_default().set(*key, line.clone());
        }
    }

    fn labels(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let keys = [keys::POOL].into_iter().chain(self.change.additions.needs_group_label().then_some(keys::GROUP));
        let of_pool = keys.filter_map(|key| Some((key, self.selection.pool?.name)));
        of_pool.chain(self.change.pin.iter().flat_map(PinLabels::entries))
    }

    fn removals(&self, pod: &Pod<'_>, patch: &mut Builder) -> Option<()> {
        let Change { removals, removes_pin, removes_wake, removes_record, .. } = &self.change;
        removals.iter().try_for_each(|path| patch.remove(path))?;
        wake_path(&pod.spec).filter(|_| *removes_wake).iter().try_for_each(|path| patch.remove(path))?;
        if *removes_pin {
            let mut present = PIN_LABELS.into_iter().filter(|key| pod.label(key).is_some());
            present.try_for_each(|key| patch.remove(&member(LABELS, key)))?;
        }
        if *removes_record {
            patch.remove(&member(ANNOTATIONS, keys::DECISION))?;
        }
        Some(())
    }
}

impl Additions<'_> {
    pub fn apply(&self, spec: &mut Spec<'static>) {
        for (term, rules) in &self.required {
            rules.iter().for_each(|rule| spec.require(*term, (**rule).to_static()));
        }
        self.preferred.iter().for_each(|term| spec.node_affinity_mut().preferred.push((**term).to_static()));
        spec.spread.extend(self.spread.iter().map(ToBoundedStatic::to_static));
        spec.tolerations.extend(self.tolerations.iter().map(|toleration| (**toleration).to_static()));
    }
}

/// An object with one member.
struct Only<T>(&'static str, T);

impl<T: Serialize> Serialize for Only<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.0, &self.1)])
    }
}

#[derive(Serialize)]
struct NewAffinity<R, P> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", skip_serializing_if = "Option::is_none")]
    required: Option<R>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution", skip_serializing_if = "Option::is_none")]
    preferred: Option<P>,
}

/// The patch's JSON so far. json-patch's own operations hold each value as a tree, which costs more than the decision.
#[derive(Default)]
struct Builder(Vec<u8>);

impl Builder {
    fn affinity(&mut self, layout: &Layout, additions: &Additions<'_>) -> Option<()> {
        let first_rules = additions.required.first().filter(|_| layout.terms_with_rules.is_none());
        let required = first_rules.map(|(_, rules)| Only("nodeSelectorTerms", [Only("matchExpressions", rules)]));
        if !layout.has_node_affinity {
            let preferred = Some(&additions.preferred).filter(|terms| !terms.is_empty());
            return match (NewAffinity { required, preferred }) {
                NewAffinity { required: None, preferred: None } => Some(()),
                whole if layout.has_affinity => self.add(NODE_AFFINITY, whole),
                whole => self.add("/spec/affinity", Only("nodeAffinity", whole)),
            };
        }
        match required {
            Some(selector) => self.add(REQUIRED, selector),
            None => {
                additions.required.iter().try_for_each(|(term, rules)| self.append(layout, List::Term(*term), rules))
            }
        }?;
        self.append(layout, List::Preferred, &additions.preferred)
    }

    /// It comes after the node affinity, which may have made `affinity`. The pod has no required anti-affinity.
    fn wake(&mut self, layout: &Layout, additions: &Additions<'_>) -> Option<()> {
        let Some(namespace) = &additions.wake else { return Some(()) };
        let terms = [wake::term(namespace)];
        if layout.has_anti_affinity {
            self.add(&member(ANTI_AFFINITY, REQUIRED_KEY), terms)
        } else if layout.has_affinity || !additions.required.is_empty() || !additions.preferred.is_empty() {
            self.add(ANTI_AFFINITY, Only(REQUIRED_KEY, terms))
        } else {
            self.add("/spec/affinity", Only("podAntiAffinity", Only(REQUIRED_KEY, terms)))
        }
    }

    fn append<T: Serialize>(&mut self, layout: &Layout, list: List, items: &[T]) -> Option<()> {
        if layout.has_items(list) || items.is_empty() {
            items.iter().try_for_each(|item| self.add(&(list.path() + "/-"), item))
        } else {
            self.add(&list.path(), items)
        }
    }

    fn set<'e>(
        &mut self,
        path: &str,
        has_map: bool,
        mut entries: impl Iterator<Item = (&'static str, &'e str)>,
    ) -> Option<()> {
        if has_map {
            return entries.try_for_each(|(key, text)| self.add(&member(path, key), text));
        }
        let map = BTreeMap::from_iter(entries);
        if map.is_empty() { Some(()) } else { self.add(path, map) }
    }

    fn remove(&mut self, path: &str) -> Option<()> {
        self.write(r#"{"op":"remove","path":"#, path)?;
        self.0.extend_from_slice(b"},");
        Some(())
    }

    fn add(&mut self, path: &str, value: impl Serialize) -> Option<()> {
        self.write(r#"{"op":"add","path":"#, path)?;
        self.write(r#","value":"#, value)?;
        self.0.extend_from_slice(b"},");
        Some(())
    }

    fn write(&mut self, before: &str, value: impl Serialize) -> Option<()> {
        if self.0.is_empty() {
            // Most patches fit, so the buffer need not grow four times on the way.
            self.0.reserve(1_000);
            self.0.push(b'[');
        }
        self.0.extend_from_slice(before.as_bytes());
        serde_json::to_writer(&mut self.0, &value).ok()
    }

    /// `None` without operations.
    fn finish(mut self) -> Option<Vec<u8>> {
        *self.0.last_mut()? = b']';
        Some(self.0)
    }
}
