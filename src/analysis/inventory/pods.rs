//! Many pods in little room: those of one run share their spec, and all of their metadata but their names.

use std::mem::take;

use bounded_static::ToBoundedStatic;
use indexmap::IndexSet;

use crate::model::json::Time;
use crate::model::metadata::Metadata;
use crate::model::pod::{OwnedPod, Pod, Spec, Status};
use crate::model::text::Text;

#[derive(Debug, Default)]
pub struct Pods {
    metadata: IndexSet<Metadata<'static>>,
    specs: IndexSet<Spec<'static>>,
    all: Vec<Replica>,
}

/// What one pod has for itself.
#[derive(Debug)]
struct Replica {
    metadata: usize,
    spec: usize,
    name: Text<'static>,
    uid: Text<'static>,
    created: Time,
    node_name: Text<'static>,
    status: Status<'static>,
}

impl Pods {
    pub fn push(&mut self, pod: Pod<'_>) {
        let Pod { mut metadata, mut spec, status } = pod.without_bulk();
        let (name, uid) = (take(&mut metadata.name).to_static(), take(&mut metadata.uid).to_static());
        let (created, node_name) = (take(&mut metadata.creation_timestamp), take(&mut spec.node_name).to_static());
        let known = (
            IndexSet::<Metadata<'_>>::get_index_of(&self.metadata, &metadata),
            IndexSet::<Spec<'_>>::get_index_of(&self.specs, &spec),
        );
        let metadata = known.0.unwrap_or_else(|| self.metadata.insert_full(metadata.to_static()).0);
        let spec = known.1.unwrap_or_else(|| self.specs.insert_full(spec.to_static()).0);
        self.all.push(Replica { metadata, spec, name, uid, created, node_name, status: status.to_static() });
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, index: usize) -> OwnedPod {
        let own = &self.all[index];
        let (mut metadata, mut spec) = (self.metadata[own.metadata].clone(), self.specs[own.spec].clone());
        (metadata.name, metadata.uid, metadata.creation_timestamp) = (own.name.clone(), own.uid.clone(), own.created);
        spec.node_name = own.node_name.clone();
        Pod { metadata, spec, status: own.status.clone() }
    }

    pub fn iter(&self) -> impl Iterator<Item = OwnedPod> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Sorts by name, and keeps the first of a pod that came twice.
    pub(super) fn settle(&mut self) {
        let namespace = |pod: &Replica| self.metadata[pod.metadata].namespace_or_default();
        self.all.sort_by_cached_key(|pod| (namespace(pod), pod.name.to_string()));
        self.all.dedup_by(|a, b| !a.name.is_empty() && a.name == b.name && namespace(a) == namespace(b));
    }
}
