//! Pods that wait for a node, grouped by run and by why they wait.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::cause::refusal;
use super::facts::Facts;
use super::run::{BatchPod, Run, RunKey};
use super::waiting::{AutoscalerEvent, State};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    #[serde(flatten)]
    pub run: Run,
    pub pods: Vec<String>,
    #[serde(flatten)]
    pub state: State,
    /// When the first of them was created.
    pub oldest: Option<Timestamp>,
    /// What the scheduler said of the first.
    pub scheduler_message: Option<String>,
    /// The newest on any of them.
    pub autoscaler_event: Option<AutoscalerEvent>,
}

#[derive(Default)]
pub struct PendingPods(BTreeMap<(RunKey, State), Pending>);

impl PendingPods {
    pub fn add(&mut self, batch: &BatchPod<'_>, facts: &Facts<'_>) {
        let pod = batch.pod;
        let (state, event) = State::of(pod, &facts.decide(batch.replay.pod, batch.replay.namespace), facts);
        let new = Pending {
            run: batch.run(),
            pods: Vec::new(),
            state: state.clone(),
            oldest: None,
            scheduler_message: None,
            autoscaler_event: None,
        };
        let pending = self.0.entry((batch.key(), state)).or_insert(new);
        pending.autoscaler_event = pending.autoscaler_event.take().into_iter().chain(event).max_by_key(|own| own.at);
        pending.pods.push(pod.metadata.name.to_string());
        pending.oldest = pending.oldest.into_iter().chain(pod.metadata.creation_timestamp.0).min();
        pending.scheduler_message = pending.scheduler_message.take().or_else(|| refusal(pod).map(Into::into));
    }

    /// Those that zonespread has a part in come first.
    pub fn finish(self) -> Vec<Pending> {
        let mut all = Vec::from_iter(self.0.into_values());
        all.sort_by_key(|pending| (pending.state.cause, pending.state.outdated.is_empty()));
        all
    }
}
