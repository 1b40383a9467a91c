//! What a gated pod would get if its last gate were removed now.

use serde::Serialize;

use crate::analysis::report::Facts;
use crate::model::pod::Pod;
use crate::placement::{Context, Outcome, Submission};

#[derive(Debug, Serialize)]
pub struct AtGate {
    pub zone: Option<String>,
    /// In words.
    pub result: String,
    pub details: Vec<String>,
}

impl AtGate {
    /// `None` for a pod with no gate, and where the webhook does not see a gate go.
    pub(super) fn of(pod: &Pod<'_>, namespace: &str, facts: &Facts<'_>) -> Option<Self> {
        if !pod.spec.is_gated() || !facts.install.has_pins || !facts.has_config() {
            return None;
        }
        let (config, context) = (&facts.config.snapshot, Context { is_ungating: true, ..facts.context(namespace) });
        let submission = Submission::new(config, pod, context);
        let decision = submission.decide(config, facts.webhooks_view(), context);
        let placement = decision.placement.as_ref();
        let result = match (placement.and_then(|own| own.choice.chosen.as_ref()), decision.outcome) {
            (Some(chosen), _) => format!("it would get the zone {} now: {}", &*chosen.zone, chosen.basis),
            (None, Outcome::Skipped(why)) if placement.is_none() => format!("it would get no zone, since {why}"),
            (None, _) => "it would get no zone".into(),
        };
        let why_none = decision.notes.iter().filter(|note| note.is_about_strategy()).map(ToString::to_string);
        let size = placement.and_then(|own| own.choice.gang_size.as_ref()).map(|size| super::gang::size(size, pod));
        let details = (placement.and_then(|own| own.enforcement).map(|own| own.to_string()).into_iter())
            .chain(why_none)
            .chain(size)
            .chain(["the queue may add a node selector then, which can change this".into()]);
        Some(Self { zone: decision.zone().map(Into::into), result, details: details.collect() })
    }
}
