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
use super::lists::{ANTI_AFFINITY, Layout, List, NODE_AFFINITY, REQUIRED, REQUIRED_KEY, member, wake_path};
use super::pin::{PIN_LABELS, PinLabels};
use super::{Decision, Outcome, wake};
use crate::model::labels::keys;
use crate::model::pod::{OwnedPod, Pod, Spec};

const LABELS: &str = "/metadata/labels";
const ANNOTATIONS: &str = "/metadata/annotations";

/// A patch, in the order in which it is applied.
pub struct PatchParts<'d, 'a> {
    pub removals: Vec<PatchOperation>,
    /// `None` unless the pod is patched.
    pub gains: Option<[Gain<'d, 'a>; 2]>,
    pub record: Vec<PatchOperation>,
}

/// All that some operations depend on. It is the same for many pods.
#[derive(Hash)]
pub enum Gain<'d, 'a> {
    Spec(&'d Additions<'a>, Layout),
    Labels { new: Vec<(&'static str, &'d str)>, has_map: bool },
}

impl Gain<'_, '_> {
    pub fn operations(&self) -> Option<Vec<PatchOperation>> {
        let mut patch = Builder::default();
        match self {
            Self::Spec(additions, layout) => {
                patch.affinity(layout, additions)?;
                additions.wake.iter().try_for_each(|namespace| patch.wake(layout, namespace))?;
                patch.append(layout, List::Spread, &additions.spread)?;
                patch.append(layout, List::Tolerations, &additions.tolerations)?;
            }
            Self::Labels { new, has_map } => patch.set(LABELS, *has_map, new)?,
        }
        Some(patch.0)
    }
}

impl<'a> Decision<'a> {
    /// Empty if the pod stays as it is.
    pub fn patch(&self, pod: &Pod<'_>) -> Patch {
        let whole = self.patch_parts(pod).and_then(|PatchParts { removals, gains, record }| {
            let gains: Vec<_> = gains.iter().flatten().map(Gain::operations).collect::<Option<_>>()?;
            Some(Patch(removals.into_iter().chain(gains.into_iter().flatten()).chain(record).collect()))
        });
        whole.unwrap_or_default()
    }

    /// Strings and numbers always serialize, and our paths are valid. Were it not so, this would be `None`, and the pod
    /// would stay as it is.
    pub fn patch_parts(&self, pod: &Pod<'_>) -> Option<PatchParts<'_, 'a>> {
        let gains = (self.outcome == Outcome::Patched).then(|| {
            let new = self.labels().filter(|(key, value)| pod.label(key) != Some(value)).collect();
            let labels = Gain::Labels { new, has_map: pod.metadata.labels.is_some() };
            [Gain::Spec(&self.change.additions, Layout::of(&pod.spec)), labels]
        });
        let mut record = Builder::default();
        if let Some((key, line)) = &self.change.annotation {
            record.set(ANNOTATIONS, pod.metadata.annotations.is_some(), &[(key, line)])?;
        }
        Some(PatchParts { removals: self.removals(pod)?, gains, record: record.0 })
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

    fn removals(&self, pod: &Pod<'_>) -> Option<Vec<PatchOperation>> {
        let (Change { removals, removes_pin, removes_wake, removes_record, .. }, mut patch) =
            (&self.change, Builder::default());
        removals.iter().try_for_each(|path| patch.remove(path))?;
        wake_path(&pod.spec).filter(|_| *removes_wake).into_iter().try_for_each(|path| patch.remove(path))?;
        if *removes_pin {
            let mut present = PIN_LABELS.into_iter().filter(|key| pod.label(key).is_some());
            present.try_for_each(|key| patch.remove(member(LABELS, key)))?;
        }
        if *removes_record {
            patch.remove(member(ANNOTATIONS, keys::DECISION))?;
        }
        Some(patch.0)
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

#[derive(Default)]
struct Builder(Vec<PatchOperation>);

impl Builder {
    fn affinity(&mut self, layout: &Layout, additions: &Additions<'_>) -> Option<()> {
        let first_term = match additions.required.first().filter(|_| layout.terms_with_rules.is_none()) {
            Some((_, rules)) => {
                let term = object([("matchExpressions", value(rules)?)]);
                Some(object([("nodeSelectorTerms", Value::Array(vec![term]))]))
            }
            None => None,
        };
        if !layout.has_node_affinity {
            let preferred = if additions.preferred.is_empty() { None } else { Some(value(&additions.preferred)?) };
            if first_term.is_none() && preferred.is_none() {
                return Some(());
            }
            let parts = [
                ("requiredDuringSchedulingIgnoredDuringExecution", first_term),
                ("preferredDuringSchedulingIgnoredDuringExecution", preferred),
            ];
            let whole = object(parts.into_iter().filter_map(|(key, part)| Some((key, part?))));
            return if layout.has_affinity {
                self.add(NODE_AFFINITY, whole)
            } else {
                self.add("/spec/affinity", object([("nodeAffinity", whole)]))
            };
        }
        match first_term {
            Some(selector) => self.add(REQUIRED, selector),
            None => {
                additions.required.iter().try_for_each(|(term, rules)| self.append(layout, List::Term(*term), rules))
            }
        }?;
        self.append(layout, List::Preferred, &additions.preferred)
    }

    /// It comes after the node affinity, which may have made `affinity`. The pod has no required anti-affinity.
    fn wake(&mut self, layout: &Layout, namespace: &str) -> Option<()> {
        let terms = Value::Array(vec![wake::term(namespace)]);
        if layout.has_anti_affinity {
            self.add(member(ANTI_AFFINITY, REQUIRED_KEY), terms)
        } else if layout.has_affinity || !self.0.is_empty() {
            self.add(ANTI_AFFINITY, object([(REQUIRED_KEY, terms)]))
        } else {
            self.add("/spec/affinity", object([("podAntiAffinity", object([(REQUIRED_KEY, terms)]))]))
        }
    }

    fn append<T: Serialize>(&mut self, layout: &Layout, list: List, items: &[T]) -> Option<()> {
        if layout.has_items(list) || items.is_empty() {
            items.iter().try_for_each(|item| self.add(list.path() + "/-", value(item)?))
        } else {
            self.add(list.path(), value(items)?)
        }
    }

    fn set(&mut self, path: &str, has_map: bool, entries: &[(&str, &str)]) -> Option<()> {
        if has_map || entries.is_empty() {
            entries.iter().try_for_each(|&(key, text)| self.add(member(path, key), text.into()))
        } else {
            self.add(path, entries.iter().copied().collect())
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
