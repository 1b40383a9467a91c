//! A pod that exists, as text.

use jiff::Timestamp;

use crate::analysis::explain::{Admitted, ThisPod};
use crate::cli::output::{DIM, PLAIN, Page};
use crate::cli::report::words::{self, duration, label};

/// The rest of the heading.
pub fn state(pod: &ThisPod) -> String {
    let (phase, age) = (&pod.phase, duration(pod.age_seconds));
    match (&pod.node, &pod.zone) {
        (Some(node), Some(zone)) => format!("{phase} on the node {node}, in {zone}"),
        (Some(node), None) => format!("{phase} on the node {node}"),
        (None, _) if pod.is_gated => format!("behind a scheduling gate, created {age} ago"),
        (None, _) if pod.waiting.is_some() => format!("Pending with no node for {age}"),
        (None, _) => phase.clone(),
    }
}

pub fn draw(page: &mut Page, pod: &ThisPod, now: Timestamp) {
    let given = match (pod.admitted, pod.given_zone.as_ref().zip(pod.enforcement)) {
        (_, Some((zone, enforcement))) => format!("the zone {zone}, {enforcement}"),
        (Admitted::Patched, None) => "these rules, and no zone of its own".into(),
        (Admitted::Audited, None) => "only an annotation, since the mode was audit".into(),
        (Admitted::Unchanged, None) => "nothing: zonespread did not change this pod".into(),
    };
    label(page, 2, "given").wrap(PLAIN, given);
    for rule in &pod.given_rules {
        label(page, 2, "").put(DIM, "- ").wrap(PLAIN, rule);
    }
    // A pin that has done its work is of no more interest.
    let has_left = pod.zone.is_some() && pod.zone != pod.given_zone;
    if let (Some(pin), true) = (&pod.pin, pod.waiting.is_some() || has_left) {
        label(page, 2, "pin").wrap(PLAIN, words::pin(pin, pod.pin_lifted_by, now));
    }
    if let Some(state) = &pod.waiting {
        words::waiting(page, 2, state, pod.scheduler_message.as_deref(), pod.autoscaler_event.as_ref(), "the pod");
    } else if pod.is_gated {
        let cause = "not zonespread, which adds no gate. A queue such as Kueue holds the pod back.";
        label(page, 2, "cause").wrap(PLAIN, cause);
    }
}
