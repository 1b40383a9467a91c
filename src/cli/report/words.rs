//! The sentences that `report` and `explain` share: why a pod waits, its pin, a pause, and what was not seen.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::analysis::report::{
    Advice, AutoscalerEvent, Cause, FENCED, NewNodes, PauseInForce, Pin, PinState, State, Unseen,
};
use crate::cli::output::{BOLD, DIM, PLAIN, Page, WARN, cores, plural};
use crate::model::quantity::Quantity;
use crate::model::text::clip;

const NAMES_SHOWN: usize = 20;

/// Such as `45s`, `7m 10s` or `3h 5m`.
pub fn duration(seconds: i64) -> String {
    let rounded = if seconds >= 3600 { seconds - seconds % 60 } else { seconds };
    format!("{:#}", SignedDuration::from_secs(rounded))
}

/// Starts a line with a label, and returns the page for its text.
pub fn label<'p>(page: &'p mut Page, indent: usize, name: &str) -> &'p mut Page {
    page.tab(indent).put(DIM, name).tab(indent + 11)
}

pub fn names(all: &[String]) -> String {
    let (shown, rest) = all.split_at(all.len().min(NAMES_SHOWN));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more, which -o json lists", rest.len()) };
    shown.join(", ") + &more
}

/// Each zone's CPUs as a table, unless no node has a capacity type.
pub fn capacity_types<'z>(
    page: &mut Page,
    zones: impl Iterator<Item = (&'z str, &'z BTreeMap<&'static str, Quantity>)> + Clone,
) {
    let kinds = BTreeSet::from_iter(zones.clone().flat_map(|(_, cpus)| cpus.keys().copied()));
    if kinds.iter().all(|kind| *kind == "unknown") {
        return;
    }
    let rows = zones.map(|(zone, cpus)| {
        let each = kinds.iter().map(|kind| cores(cpus.get(kind).copied().unwrap_or_default()));
        Vec::from_iter([zone.into()].into_iter().chain(each))
    });
    page.gap().table(2, &Vec::from_iter(["CPUs"].into_iter().chain(kinds.iter().copied())), &Vec::from_iter(rows));
}

pub fn new_nodes(NewNodes { zone, overdue_nodes, node_claims, has_node, .. }: &NewNodes) -> String {
    let nodes = (!overdue_nodes.is_empty()).then(|| {
        format!(
            "{} in {zone} did not become Ready in time: {}.",
            plural(overdue_nodes.len(), "node"),
            names(overdue_nodes)
        )
    });
    let (count, claims) = (plural(node_claims.len(), "NodeClaim"), names(node_claims));
    let claims = match (node_claims.is_empty(), has_node) {
        (true, _) => None,
        (false, true) => Some(format!("{count} in {zone} got no Node in time: {claims}.")),
        (false, false) => Some(format!("{zone} has no Node, so it cannot be closed. It has {count}: {claims}.")),
    };
    Vec::from_iter(nodes.into_iter().chain(claims)).join(" ")
}

/// `pods` is "the pod" or "the pods".
pub fn waiting(
    page: &mut Page,
    indent: usize,
    state: &State,
    message: Option<&str>,
    event: Option<&AutoscalerEvent>,
    pods: &str,
) {
    let is_ours = matches!(state.cause, Cause::OurRules | Cause::Pin | Cause::StaleFence | Cause::NotRetried);
    label(page, indent, "cause").wrap(if is_ours { WARN } else { PLAIN }, cause(state, pods));
    if let (Some(zone), Some(growth)) = (&state.zone, &state.growth) {
        let text = if state.is_overdue && !growth.starts_with("cannot") {
            format!("{zone} {growth}. But no node has come, so it may be sold out.")
        } else {
            format!("{zone} {growth}.")
        };
        label(page, indent, "zone").wrap(PLAIN, text);
    }
    for nodes in &state.new_nodes {
        label(page, indent, "new nodes").wrap(if nodes.is_overdue { WARN } else { PLAIN }, new_nodes(nodes));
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
    if let Some(AutoscalerEvent { by, at, message }) = event {
        let at = at.map(|time| format!(" at {time:.0}")).unwrap_or_default();
        label(page, indent, "event").wrap(PLAIN, format!("{by} said{at}: \"{message}\""));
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
        (Cause::StaleFence, _) => format!("fences that zonespread should have deleted still hold {pods}"),
        (Cause::NodesNotReady, _) => {
            "the autoscaler counts on nodes that have not come up, so it adds no others".into()
        }
        (Cause::NotRetried, _) => {
            format!(
                "a node has room, and the scheduler has not tried {pods} again since the fences went. That can take 5m"
            )
        }
        (Cause::NoBetterZone, _) => format!("no zone that is open to {pods} has room, and no other zone is better"),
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
        Advice::DeleteFences => format!(
            "a fence takes a few seconds to go. If this lasts, run `zonespread doctor`. To free all pinned pods, run \
             `kubectl -n {} delete pods --all --force`.",
            pin.as_ref().and_then(|pin| pin.fence_namespace.as_deref()).unwrap_or("NAMESPACE")
        ),
        Advice::DeleteNodes => format!(
            "run `zonespread cordon {}`, and delete those nodes or NodeClaims. If they are replaced in the same zone, \
             replace {pods}.",
            state.new_nodes.first().map_or("ZONE", |nodes| &nodes.zone)
        ),
        Advice::MakeRoom => "wait for room, or raise the limit that keeps the zones from growing.".into(),
        Advice::RunDoctor => "if this lasts, run `zonespread doctor`, or ask whoever runs zonespread to.".into(),
        Advice::Leave if matches!(cause, Cause::Unknown | Cause::NotRetried) => {
            "see `kubectl describe pod`. Whether a new pod would get a node sooner is not known.".into()
        }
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
    let (zone, why) = (&pin.zone, pin.cause_in_words.map(|why| format!(", because {why}")).unwrap_or_default());
    let at = pin.lifted_at.map(|time| format!(" at {time:.0}")).unwrap_or_default();
    let asked = match pin.cause {
        Some(_) => format!("zonespread decided{at} to lift the pin to {zone}{why}."),
        None => format!("the pin to {zone} should have ended."),
    };
    let state = match pin.state {
        PinState::Holds | PinState::Unknown => format!("pinned to {zone}."),
        PinState::StillFenced => format!("{asked} But it is still fenced out of {}.", pin.still_fenced.join(", ")),
        PinState::Unconfirmed => {
            format!("{asked} Whether the fences have gone is not known: their pods were not read.")
        }
        PinState::Lifted => format!("the pin to {zone} was lifted{at}{why}."),
        PinState::Ended => return format!("the pin to {zone} has ended, so the zone is only a preference."),
    };
    let into = pin.lifted_into.as_ref().filter(|zones| pin.state == PinState::Lifted && !zones.is_empty());
    let into = into.map(|zones| format!("It may also use {}.", zones.join(", ")));
    let closed = (!pin.closed.is_empty()).then(|| {
        let verb = if pin.state == PinState::Unconfirmed { "is to be" } else { "is" };
        format!("The zone {} {verb} closed to it.", pin.closed.join(", "))
    });
    let is_first = matches!(pin.state, PinState::Holds | PinState::Unknown);
    let step = if is_first { "The pin is lifted" } else { "Another zone is opened" };
    let next = match lifted_by {
        _ if pin.is_stopped => {
            Some("Its clock is stopped, because no zone is better. It starts again when one is.".into())
        }
        _ if pin.is_lift_overdue => Some("The time for a lift has passed, and none has come.".into()),
        Some(time) => {
            Some(format!("{step} by {time:.0} (in {}) at the latest.", duration(time.duration_since(now).as_secs())))
        }
        None if is_first => {
            Some(format!("{step} after the pool's patience, 5m by default, unless no other zone is better."))
        }
        None => None,
    };
    let doubt = (pin.state == PinState::Unknown).then(|| "Whether it still holds is not known.".into());
    Vec::from_iter([Some(state), into, closed, next, doubt].into_iter().flatten()).join(" ")
}

pub fn pause(page: &mut Page, PauseInForce { name, pools, pods_in, all_changes, until, reason }: &PauseInForce) {
    let pools = pools.as_ref().map(|names| format!(" of the pool {}", names.join(", "))).unwrap_or_default();
    let namespaces =
        pods_in.as_ref().map(|names| format!(" in the namespace {}", names.join(", "))).unwrap_or_default();
    let until = until.map_or("until `zonespread resume`".into(), |time| format!("until {time:.0}"));
    let effect = if *all_changes { "It changes no new pod" } else { "It chooses no zone and adds no spread" };
    let reason = reason.as_ref().map(|text| format!(" The reason: {text}")).unwrap_or_default();
    page.gap().put(WARN.bold(), "paused: ").wrap(
        PLAIN,
        format!(
            "zonespread is paused for all pods{pools}{namespaces} {until}, by the ConfigMap {name}. {effect}. The \
             replicas are to lift the pins.{reason}"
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
