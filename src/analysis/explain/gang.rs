//! What is said only of a gang's pod: how large the gang is taken to be, and why it gets no zone.

use crate::analysis::replay::Replay;
use crate::config::Strategy;
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::model::resources::{CPU, MEMORY, PODS, Resources};
use crate::placement::{Note, Outcome};
use crate::view::GangSize;

const KUEUE_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";

pub(super) fn size(size: &GangSize, pod: &Pod<'_>) -> String {
    let pods = |count: u32| if count == 1 { "1 pod".into() } else { format!("{count} pods") };
    let stated_in = |count: u32| {
        let says_so = |key: &&str| pod.annotation(key).is_some_and(|text| text.trim().parse() == Ok(count));
        [keys::GANG_SIZE, KUEUE_SIZE].into_iter().find(says_so)
    };
    match size {
        GangSize::Pods(count) => match stated_in(*count) {
            Some(key) => format!("the gang is expected to have {}, as the annotation {key} says", pods(*count)),
            None => format!("the gang states no size, so it is taken to have {} (assumedGangSize)", pods(*count)),
        },
        GangSize::Places(count) => format!(
            "the gang states no size, so it is taken to request as much as {} like this one, as its workload's other gangs do",
            pods(*count)
        ),
        GangSize::Requests { total, pods: count } => {
            let count = count.map(|count| format!(" in {}", pods(count))).unwrap_or_default();
            format!(
                "the gang is expected to request {}{count}, as the annotation {} says",
                amounts(total),
                keys::GANG_REQUESTS
            )
        }
    }
}

fn amounts(total: &Resources) -> String {
    let each = total.iter().filter(|(name, _)| *name != PODS).map(|(name, amount)| match name {
        CPU => format!("{} CPUs", amount as f64 / 1000.0),
        MEMORY => format!("{:.1} GiB of memory", amount as f64 / f64::from(1 << 30)),
        _ => format!("{amount} of {name}"),
    });
    Vec::from_iter(each).join(" and ")
}

/// `None` if it gets a zone, now or at its gate, and for a pod that is no gang's.
pub(super) fn without_zone(Replay { decision, .. }: &Replay<'_>) -> Option<String> {
    decision.selection.workload.filter(|workload| workload.is_gang() && decision.zone().is_none())?;
    let why = match (&decision.placement, decision.outcome, decision.notes.iter().find(|note| note.is_about_strategy()))
    {
        (_, _, Some(Note::ChosenAtGate)) => return None,
        (_, Outcome::Audited, _) => "the mode is audit".into(),
        (_, _, Some(Note::ZonesUnknown)) => {
            "no zones are known for it. List the pool's zones under nodeAffinity, or turn on the chart's pins.enabled, \
             which finds them"
                .into()
        }
        (_, _, Some(note)) => {
            let text = note.to_string();
            text.split_once(", since ").map_or(&*text, |(_, why)| why).into()
        }
        (Some(placement), ..) if placement.choice.asked != Strategy::Colocate => {
            format!("its strategy is {}, not colocate", placement.choice.asked)
        }
        (None, Outcome::Skipped(why), _) => why.to_string(),
        _ => "none of its zones can be chosen".into(),
    };
    Some(format!("This pod of a gang gets no zone, so nothing keeps it with the others: {why}."))
}
