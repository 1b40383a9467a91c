//! Takes stored pods back to what was written, once for each run of pods that have the same spec.
//!
//! Doing so for one pod goes through a JSON tree, and costs several times as much as deciding and placing it.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::spec;
use super::table::Id;
use crate::analysis::inventory::StoredPod;
use crate::manifest::objects;
use crate::model::json::Map;
use crate::model::labels::keys;
use crate::model::pod::{Annotation, Pod};
use crate::model::quantity::Demand;
use crate::placement::record::Record;

/// A stored pod's JSON, cut into what may differ within a run and what may not.
#[derive(Deserialize)]
pub struct Parts<'a> {
    #[serde(borrow)]
    metadata: &'a RawValue,
    #[serde(borrow)]
    spec: &'a RawValue,
}

#[derive(Default)]
pub struct Template {
    key: [String; 4],
    own_labels: [Option<&'static str>; 2],
    /// The first pod of the run, as its author wrote it.
    pub written: String,
    pub request: Id,
}

impl Template {
    /// Becomes the template of this pod, unless it is that already.
    pub fn follow(
        &mut self,
        stored: &StoredPod,
        pod: &Pod<'_>,
        parts: &Parts<'_>,
        number: impl FnOnce(&Demand) -> Id,
    ) -> Result<(), String> {
        let (spec, node) = (parts.spec.get(), format!(r#""nodeName":"{}""#, pod.spec.node_name));
        let (head, tail) = spec.split_once(&node).unwrap_or((spec, ""));
        let record = pod.annotation(Annotation::Decision).unwrap_or_default();
        let key = [head, tail, record, pod.label(keys::POOL).unwrap_or_default()];
        // The inventory keeps `managedFields` only where the author set `nodeName`, which ties that one pod.
        let is_tied = parts.metadata.get().contains(r#""managedFields":"#);
        if self.key != key || is_tied {
            let written = stored.as_written().and_then(|pod| serde_json::to_string(&pod));
            self.written = written.map_err(|error| error.to_string())?;
            self.request = number(&spec::read(&stored.json)?);
            self.own_labels = Record::of(pod).map(|record| record.own_labels()).unwrap_or_default();
            self.key = if is_tied { Default::default() } else { key.map(Into::into) };
        }
        Ok(())
    }

    /// The template's spec under the pod's own metadata, without our labels. `labels` is a buffer.
    pub fn admitted<'a>(&'a self, pod: &Pod<'_>, parts: &Parts<'a>, labels: &'a mut String) -> Result<Pod<'a>, String> {
        let mut admitted: Pod<'a> = objects::parse(&self.written)?;
        let is_ours = |key: &str| self.own_labels.contains(&Some(key));
        let own: Vec<_> =
            pod.metadata.labels.iter().flat_map(|all| all.iter()).filter(|(key, _)| !is_ours(key)).collect();
        *labels = serde_json::to_string(&Map(own.iter().copied())).map_err(|error| error.to_string())?;
        admitted.metadata = objects::parse(parts.metadata.get())?;
        admitted.metadata.labels = objects::parse(labels)?;
        Ok(admitted)
    }
}
