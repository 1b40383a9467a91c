//! Takes items out of a pod's lists, and says which `remove` operations do the same to its JSON.

use serde_json::Value;

use crate::model::pod::Spec;
use crate::placement::lists::{Item, List, REQUIRED};

/// `items` must be in order. They go last first, so that no removal moves what a later one points at.
/// `others` are moved along with what they point at.
pub fn remove(spec: &mut Spec<'_>, items: &[Item], others: &mut [Item]) -> Vec<String> {
    let mut paths = Vec::new();
    for run in items.chunk_by(|a, b| a.0 == b.0).rev() {
        let Some(&(list, _)) = run.first() else { continue };
        if run.len() == list.length_in(spec) {
            paths.push(list.path());
        } else {
            paths.extend(run.iter().rev().map(|(_, index)| format!("{}/{index}", list.path())));
        }
        for (_, index) in others.iter_mut().filter(|(own, _)| *own == list) {
            *index -= run.partition_point(|(_, gone)| gone < index);
        }
        match list {
            List::Preferred => without(&mut spec.node_affinity_mut().preferred, run),
            List::Spread => without(&mut spec.spread, run),
            List::Tolerations => without(&mut spec.tolerations, run),
            List::Term(number) => paths.extend(remove_rules(spec, number, run, others)),
        }
    }
    paths
}

/// A term that this empties must go too, since an empty one matches no node. Returns the path of what went.
fn remove_rules(spec: &mut Spec<'_>, number: usize, run: &[Item], others: &mut [Item]) -> Option<String> {
    let required = &mut spec.node_affinity_mut().required;
    let terms = &mut required.as_mut()?.terms;
    let term = terms.get_mut(number)?;
    without(&mut term.match_expressions, run);
    if !term.is_empty() {
        return None;
    }
    terms.remove(number);
    for (list, _) in others {
        match list {
            List::Term(later) if *later > number => *later -= 1,
            _ => {}
        }
    }
    if !terms.is_empty() {
        return Some(format!("{REQUIRED}/nodeSelectorTerms/{number}"));
    }
    *required = None;
    Some(REQUIRED.into())
}

fn without<T>(all: &mut Vec<T>, run: &[Item]) {
    let mut indices = 0..;
    all.retain(|_| indices.next().is_some_and(|index| run.binary_search_by_key(&index, |item| item.1).is_err()));
}

/// Removes what the path points at, and each parent that this empties: we had created them.
pub fn prune(pod: &mut Value, path: &str) {
    let Ok(pointer) = json_patch::jsonptr::Pointer::parse(path) else { return };
    pointer.delete(pod);
    let is_empty = |value: &Value| value.as_object().is_some_and(|map| map.is_empty());
    // A term is left to its own path, and `spec` and `metadata` stay.
    let is_ours = |parent: &&json_patch::jsonptr::Pointer| parent.count() > 1 && !parent.as_str().starts_with(REQUIRED);
    if let Some(parent) = pointer.parent().filter(is_ours)
        && pod.pointer(parent.as_str()).is_some_and(is_empty)
    {
        prune(pod, parent.as_str());
    }
}
