//! The sentences that `report` and `explain` share: why a pod waits, its pin, a pause, and what was not seen.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::report::{Advice, Cause, FENCED, PauseInForce, Pin, PinState, State, Unseen};
use crate::cli::output::{BOLD, DIM, PLAIN, Page, WARN};
use crate::model::text::clip;

/// Such as `45s`, `7m 10s` or `3h 5m`.
pub fn duration(seconds: i64) -> String {
    let rounded = if seconds >= 3600 { seconds - seconds % 60 } else { seconds };
    format!("{:#}", SignedDuration::from_secs(rounded))
}

/// Starts a line with a label, and returns the page for its text.
pub fn label<'p>(page: &'p mut Page, indent: usize, name: &str) -> &'p mut Page {
    page.tab(indent).put(DIM, name).tab(indent + 11)
}

/// `pods` is "the pod" or "the pods".
pub fn waiting(page: &mut Page, indent: usize, state: &State, message: Option<&str>, pods: &str) {
    let is_ours = matches!(state.cause, Cause::OurRules | Cause::Pin);
    label(page, indent, "cause").wrap(if is_ours { WARN } else { PLAIN }, cause(state, pods));
    if let (Some(zone), Some(growth)) = (&state.zone, &state.growth) {
        let text = if state.is_overdue && !growth.starts_with("cannot") {
            format!("{zone} {growth}. But no node has come in time, so it may be sold out.")
        } else {
            format!("{zone} {growth}.")
        };
        label(page, indent, "zone").wrap(PLAIN, text);
    }
    // Rules that are out of date would look like the cause.
    if !state.outdated.is_empty() && (is_ours || state.advice != Advice::Leave) {
        let since = Vec::from_iter(state.outdated.iter().map(ToString::to_string)).join(", ");
        label(page, indent, "rules").wrap(PLAIN, format!("out of date: {since}"));
    }
    if let Some(message) = message {
        // The first sentence has the cause. The rest is about preemption.
        label(page, indent, "scheduler").wrap(PLAIN, clip(message.split(". ").next().unwrap_or_default(), 400));
        if let (Some(pin), true) = (&state.pin, message.contains(FENCED)) {
            let meaning = format!(
                "\"Existing pods anti-affinity rules\" is how the scheduler sees the pin to {}: zonespread's fences keep \
                 {pods} out of the other zones.",
                pin.zone
            );
            let old = if pin.may_hold() { "" } else { " The message is older than the end of the pin." };
            label(page, indent, "").wrap(DIM, meaning + old);
        }
    }
    label(page, indent, "advice").wrap(PLAIN, advice(state, pods));
}

fn cause(State { cause, zone, pin, advice, is_overdue, .. }: &State, pods: &str) -> String {
    let required = if pin.is_none() { zone.as_ref() } else { None };
    let pinned = if pin.as_ref().is_some_and(Pin::may_hold) { zone.as_ref() } else { None };
    match (cause, required) {
        (Cause::OurRules, Some(zone)) => format!("zonespread requires the zone {zone}, which has no room for {pods}"),
        (Cause::OurRules, None) => "the rules that zonespread added".into(),
        (Cause::Pin, _) => {
            format!(
                "zonespread's pin holds {pods} to {}, where the scheduler found no node",
                zone.as_deref().unwrap_or("a zone")
            )
        }
        (Cause::Follower, _) => format!("{pods} must go where other pods are, or onto named nodes"),
        (Cause::NewNode, _) => match required.or(pinned) {
            Some(zone) => format!("no node in {zone} has room yet, and an autoscaler can add one"),
            None => "no node has room yet, and an autoscaler can add one".into(),
        },
        (Cause::Unknown, Some(zone)) if *advice == Advice::AskOperator => {
            format!("it may be zonespread, which requires the zone {zone}: no other zone can take {pods}")
        }
        (Cause::Unknown, _) if *advice == Advice::AskOperator => "not known without the nodes and the config".into(),
        (Cause::Unknown, _) => format!("not known: a node may have room for {pods}"),
        (Cause::PendingAnyway, _) if *is_overdue => {
            format!("not zonespread: no node has room for {pods}, and the autoscaler has added none in time")
        }
        (Cause::PendingAnyway, _) => format!("not zonespread: without its rules {pods} would wait too"),
    }
}

fn advice(state: &State, pods: &str) -> String {
    let State { cause, advice, controller, new_pod_zone, zone, pin, .. } = state;
    let text = match advice {
        Advice::SuspendJob => {
            "set the Job's spec.suspend to true, and back once its pods are gone. That restarts its running pods too."
                .into()
        }
        Advice::Delete => format!("delete {pods}. The controller makes a new pod for each."),
        Advice::Resubmit => "submit the work again. A pod that is only deleted may not come back.".into(),
        Advice::Cordon => format!(
            "run `zonespread cordon {}`, and then replace {pods}. Without the cordon a new pod may be sent there too, \
             unless the webhook has found the zone stalled.",
            zone.as_deref().unwrap_or("ZONE")
        ),
        Advice::ChangeConfig => "loosen the pool's rules or add nodes. A new pod would get no node either.".into(),
        Advice::Leave => format!("leave {pods}. A new pod would get a node no sooner."),
        Advice::Wait if *cause == Cause::Pin => "wait. zonespread lifts the pin by itself.".into(),
        Advice::Wait if pin.as_ref().is_some_and(Pin::may_hold) => {
            "wait for the new node. If none comes, zonespread lifts the pin by itself.".into()
        }
        Advice::Wait => "wait for the new node.".into(),
        Advice::AskOperator if *cause == Cause::PendingAnyway => "see `kubectl describe pod`.".into(),
        Advice::AskOperator => {
            "ask whoever runs zonespread to run this command. They can see whether a new pod would get a node.".into()
        }
    };
    let new_pod = match advice {
        Advice::Cordon => "With it, a new pod",
        _ if state.needs_new_run => "A new run",
        _ => "A new pod",
    };
    let new_pod = new_pod_zone.as_ref().map(|zone| format!(" {new_pod} would go to {zone}.")).unwrap_or_default();
    let is_job = controller.as_deref() == Some("Job");
    let caution = if is_job { " Do not delete a Job's pod: that counts against its backoffLimit." } else { "" };
    format!("{text}{new_pod}{caution}")
}

/// `lifted_by` is only for pods that wait.
pub fn pin(pin: &Pin, lifted_by: Option<Timestamp>, now: Timestamp) -> String {
    let zone = &pin.zone;
    let by = lifted_by.map(|time| match time.duration_since(now).as_secs() {
        left if left >= 0 => format!("by {time:.0} (in {}) at the latest", duration(left)),
        left => format!("now: that was due {} ago. If it is not, run `zonespread doctor`", duration(-left)),
    });
    match pin.state {
        PinState::Holds | PinState::Unknown => {
            let by =
                by.unwrap_or("after the pool's patience at the latest, which is 5m by default and at most 30m".into());
            let unless = if pin.state == PinState::Unknown { " It may have been lifted already." } else { "" };
            format!("pinned to {zone}. The pin is lifted {by}.{unless}")
        }
        PinState::Lifted => {
            let at = pin.lifted_at.map(|time| format!(" at {time:.0}")).unwrap_or_default();
            let why = pin.cause_in_words.map(|why| format!(", because {why}")).unwrap_or_default();
            let into = pin.lifted_into.as_ref().map(|zones| format!(" The gang may also use {}.", zones.join(", ")));
            let next = by.map(|by| format!(" The next zone is opened {by}."));
            format!("the pin to {zone} was lifted{at}{why}.{}{}", into.unwrap_or_default(), next.unwrap_or_default())
        }
        PinState::Ended => format!("the pin to {zone} has ended, so the zone is only a preference."),
    }
}

pub fn pause(page: &mut Page, PauseInForce { name, pools, pods_in, all_changes, until, reason }: &PauseInForce) {
    let pools = pools.as_ref().map(|names| format!(" of the pool {}", names.join(", "))).unwrap_or_default();
    let namespaces =
        pods_in.as_ref().map(|names| format!(" in the namespace {}", names.join(", "))).unwrap_or_default();
    let until = until.map_or("until `zonespread resume`".into(), |time| format!("until {time:.0}"));
    let effect = if *all_changes { "It changes no new pod" } else { "It chooses no zone, adds no spread" };
    let reason = reason.as_ref().map(|text| format!(" The reason: {text}")).unwrap_or_default();
    page.gap().put(WARN.bold(), "paused: ").wrap(
        PLAIN,
        format!(
            "zonespread is paused for all pods{pools}{namespaces} {until}, by the ConfigMap {name}. {effect}, and lifts \
             the pins.{reason}"
        ),
    );
}

pub fn unseen<'u>(page: &mut Page, unseen: impl IntoIterator<Item = &'u Unseen>) {
    for (index, what) in unseen.into_iter().enumerate() {
        if index == 0 {
            page.gap().put(BOLD, "Not seen. You may not read:").end();
        }
        page.tab(2).put(DIM, "- ").wrap(PLAIN, what.to_string());
    }
}
