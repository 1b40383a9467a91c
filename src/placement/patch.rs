//! A decision as a JSON Patch: small operations, worked out from the pod as received.
//!
//! `add` creates no parents, and replaces a member that exists. So each addition goes to the deepest part
//! of its path that the pod has, and a list that has items is only ever appended to.

use bounded_static::ToBoundedStatic;
use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation};
use serde::Serialize;
use serde_json::{Map, Value};

use super::additions::Additions;
use super::change::Change;
use super::lists::{List, NODE_AFFINITY, REQUIRED, member};
use super::pin::{PIN_LABELS, PinLabels};
use super::{Decision, Outcome};
use crate::model::labels::{Labels, keys};
use crate::model::pod::{OwnedPod, Pod, Spec};

const LABELS: &str = "/metadata/labels";
const ANNOTATIONS: &str = "/metadata/annotations";

impl Decision<'_> {
    /// Empty if the pod stays as it is.
    pub fn patch(&self, pod: &Pod<'_>) -> Patch {
        let mut patch = Builder(Vec::new());
        // Strings and numbers always serialize, and our paths are valid. Were it not so, the pod would stay as it is.
        self.write(pod, &mut patch).map_or_else(Patch::default, |()| Patch(patch.0))
    }

    /// Does to a pod what the patch does to its JSON, but for taking back earlier rules.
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

    fn labels(&self) -> impl Iterator<Item = (&'static str, &str)> + Clone {
        let keys = [keys::POOL].into_iter().chain(self.change.additions.needs_group_label().then_some(keys::GROUP));
        let of_pool = keys.filter_map(|key| Some((key, self.selection.pool?.name)));
        of_pool.chain(self.change.pin.iter().flat_map(PinLabels::entries))
    }

    fn write(&self, pod: &Pod<'_>, patch: &mut Builder) -> Option<()> {
        let Change { additions, annotation, removals, removes_pin, removes_record, .. } = &self.change;
        removals.iter().try_for_each(|path| patch.remove(path))?;
        if *removes_pin {
            let mut present = PIN_LABELS.into_iter().filter(|key| pod.label(key).is_some());
            present.try_for_each(|key| patch.remove(member(LABELS, key)))?;
        }
        if *removes_record {
            patch.remove(member(ANNOTATIONS, keys::DECISION))?;
        }
        if self.outcome == Outcome::Patched {
            patch.affinity(&pod.spec, additions)?;
            patch.append(&pod.spec, List::Spread, &additions.spread)?;
            patch.append(&pod.spec, List::Tolerations, &additions.tolerations)?;
            let new = self.labels().filter(|(key, value)| pod.label(key) != Some(value));
            patch.set(LABELS, pod.metadata.labels.as_ref(), new)?;
        }
        let record = annotation.iter().map(|(key, line)| (*key, line.as_str()));
        patch.set(ANNOTATIONS, pod.metadata.annotations.as_ref(), record)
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

fn object<'k>(entries: impl IntoIterator<Item = (&'k str, Value)>) -> Value {
    // `collect` would sort them in a list of its own first.
    let mut object = Map::new();
    object.extend(entries.into_iter().map(|(key, value)| (key.into(), value)));
    object.into()
}

fn value(item: impl Serialize) -> Option<Value> {
    serde_json::to_value(item).ok()
}

struct Builder(Vec<PatchOperation>);

impl Builder {
    fn affinity(&mut self, spec: &Spec<'_>, additions: &Additions<'_>) -> Option<()> {
        let first_term = match additions.required.first().filter(|_| spec.required_terms().is_none()) {
            Some((_, rules)) => {
                let term = object([("matchExpressions", value(rules)?)]);
                Some(object([("nodeSelectorTerms", Value::Array(vec![term]))]))
            }
            None => None,
        };
        if spec.node_affinity().is_none() {
            let preferred = if additions.preferred.is_empty() { None } else { Some(value(&additions.preferred)?) };
            if first_term.is_none() && preferred.is_none() {
                return Some(());
            }
            let parts = [
                ("requiredDuringSchedulingIgnoredDuringExecution", first_term),
                ("preferredDuringSchedulingIgnoredDuringExecution", preferred),
            ];
            let whole = object(parts.into_iter().filter_map(|(key, part)| Some((key, part?))));
            return match spec.affinity {
                Some(_) => self.add(NODE_AFFINITY, whole),
                None => self.add("/spec/affinity", object([("nodeAffinity", whole)])),
            };
        }
        match first_term {
            Some(selector) => self.add(REQUIRED, selector),
            None => additions.required.iter().try_for_each(|(term, rules)| self.append(spec, List::Term(*term), rules)),
        }?;
        self.append(spec, List::Preferred, &additions.preferred)
    }

    fn append<T: Serialize>(&mut self, spec: &Spec<'_>, list: List, items: &[T]) -> Option<()> {
        if list.length_in(spec) > 0 || items.is_empty() {
            items.iter().try_for_each(|item| self.add(list.path() + "/-", value(item)?))
        } else {
            self.add(list.path(), value(items)?)
        }
    }

    fn set<'k, 'v>(
        &mut self,
        path: &str,
        map: Option<&Labels<'_>>,
        mut entries: impl Iterator<Item = (&'k str, &'v str)> + Clone,
    ) -> Option<()> {
        if map.is_some() || entries.clone().next().is_none() {
            entries.try_for_each(|(key, text)| self.add(member(path, key), text.into()))
        } else {
            self.add(path, entries.collect())
        }
    }

    fn remove(&mut self, path: impl Into<String>) -> Option<()> {
        self.0.push(PatchOperation::Remove(RemoveOperation { path: PointerBuf::parse(path).ok()? }));
        Some(())
    }

    fn add(&mut self, path: impl Into<String>, value: Value) -> Option<()> {
        self.0.push(PatchOperation::Add(AddOperation { path: PointerBuf::parse(path).ok()?, value }));
        Some(())
    }
}
