//! Writes the annotations that say what was done, or would be. `record` describes their form.

use std::fmt::Write;

use super::additions::Additions;
use super::earlier::Earlier;
use super::record::span::Span;
use super::stamp::Stamp;
use super::subject::Subject;
use crate::config::Strategy;
use crate::model::labels::keys;

fn heading(subject: Subject<'_>, strategy: Strategy) -> String {
    let mut line = String::with_capacity(192);
    line.extend([
        "workload=",
        subject.workload.name(),
        " strategy=",
        strategy.into(),
        " rev=",
        &subject.config.revision,
    ]);
    line
}

/// What an earlier pass added, and the pod keeps, stays on record beside what this pass adds.
pub(super) fn decision(
    subject: Subject<'_>,
    strategy: Strategy,
    additions: &Additions<'_>,
    earlier: Option<&Earlier<'_>>,
    stamp: Option<&Stamp>,
) -> String {
    let (pod, mut line) = (subject.pod, heading(subject, strategy));
    if let Some(Stamp { zone, at, admission, expects, .. }) = stamp {
        line.extend(zone.iter().flat_map(|zone| [" zone=", zone]));
        let _ = write!(line, " at={at}");
        if let Some(id) = admission {
            let _ = write!(line, " id={id:016x}");
        }
        if let Some(places) = expects {
            let _ = write!(line, " expects={places}");
        }
    }
    line.push_str(" added=");
    if earlier.is_some_and(|earlier| earlier.record.set_pool_label)
        || pod.label(keys::POOL).map(|name| subject.config.resolve(name)) != Some(subject.choice.name)
    {
        line.push_str("pool,");
    }
    let kept = earlier.map_or(&[][..], |earlier| &earlier.kept);
    for span in Span::over(kept, &pod.spec).chain(Span::appended(additions, &pod.spec)) {
        let _ = write!(line, "{span},");
    }
    line.truncate(line.trim_end_matches(',').len());
    line
}

pub(super) fn audit(subject: Subject<'_>, strategy: Strategy, additions: &Additions<'_>) -> String {
    format!("{} pool={} would: {}", heading(subject, strategy), subject.choice.name, additions.describe().join("; "))
}
