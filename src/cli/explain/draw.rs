//! An explanation as text.

use std::collections::BTreeMap;

use jiff::Timestamp;
use similar::{ChangeTag, TextDiff};

use super::this_pod;
use crate::analysis::explain::{AtGate, Explanation};
use crate::cli::Error;
use crate::cli::output::{self, BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN, plural};
use crate::cli::report::words;
use crate::placement::Outcome;

const RESULT: usize = 12;
const SOURCE: usize = 26;

pub fn explanation(page: &mut Page, explanation: &Explanation, now: Timestamp) -> Result<(), Error> {
    let Explanation { kind, namespace, name, pods, verdict, .. } = explanation;
    let count = if matches!(&**kind, "Pod" | "AdmissionReview" | "DaemonSet") {
        String::new()
    } else {
        format!(" ({})", plural(*pods, "pod"))
    };
    let role = explanation.role.as_ref().map(|role| format!(", {role}")).unwrap_or_default();
    let style = if explanation.outcome == Outcome::Patched { GOOD } else { WARN };
    page.put(BOLD, format!("{kind} {namespace}/{name}{role}{count}: "));
    if let Some(pod) = &explanation.this_pod {
        page.wrap(if pod.waiting.is_some() { WARN } else { PLAIN }, this_pod::state(pod));
        this_pod::draw(page.gap(), pod, now);
        if let Some(own) = &explanation.at_gate {
            words::label(page, 2, "at gate");
            at_gate(page, own, 13);
        }
        page.gap().put(BOLD, "A new pod like it: ");
    }
    page.wrap(if explanation.steps.is_empty() { WARN } else { style }, verdict);
    if let Some(pause) = &explanation.pause {
        words::pause(page, pause);
    }
    page.gap();

    for step in &explanation.steps {
        page.tab(2).put(BOLD, step.step).tab(RESULT);
        match &step.source {
            Some(source) if step.result.len() + 2 <= SOURCE - RESULT => {
                page.put(PLAIN, &step.result).tab(SOURCE).wrap(DIM, source)
            }
            Some(source) => page.wrap(PLAIN, &step.result).tab(SOURCE).wrap(DIM, source),
            None => page.wrap(PLAIN, &step.result),
        };
        for detail in &step.details {
            page.tab(RESULT).put(DIM, "- ").wrap(PLAIN, detail);
        }
    }
    if let (Some(own), None) = (&explanation.at_gate, &explanation.this_pod) {
        at_gate(page.tab(2).put(BOLD, "at gate").tab(RESULT), own, RESULT);
    }
    zones(page, explanation);
    if !explanation.patch.is_empty() {
        diff(page.gap(), &output::yaml(&explanation.before)?, &output::yaml(&explanation.pod)?);
    }
    for note in &explanation.notes {
        page.gap().put(BOLD, "note: ").wrap(PLAIN, note);
    }
    for slip in &explanation.slips {
        page.gap().put(WARN.bold(), "warning: ").wrap(PLAIN, &slip.message);
        page.put(BOLD, "   help: ").wrap(PLAIN, &slip.help);
    }
    Ok(())
}

fn at_gate(page: &mut Page, AtGate { result, details, .. }: &AtGate, column: usize) {
    page.wrap(PLAIN, format!("when its last gate is removed, {result}"));
    for detail in details {
        page.tab(column).put(DIM, "- ").wrap(PLAIN, detail);
    }
}

fn zones(page: &mut Page, Explanation { zones, .. }: &Explanation) {
    let Some(unit) = zones.first().map(|row| &row.balance_by) else { return };
    let rows = zones.iter().map(|row| {
        let load = row.load.map_or("weight 0".into(), |load| format!("{load:.1}"));
        let mark = if row.is_chosen { "chosen" } else { "" };
        vec![row.zone.clone(), row.offer.clone(), row.room.to_string(), load, mark.into()]
    });
    page.gap().table(RESULT, &["zone", "offer", "room", &format!("load ({unit})"), ""], &Vec::from_iter(rows));
    let mut by_growth = BTreeMap::<&str, Vec<&str>>::new();
    for row in zones {
        by_growth.entry(&row.growth).or_default().push(&row.zone);
    }
    for (growth, names) in by_growth {
        page.tab(RESULT).put(DIM, "- ").wrap(PLAIN, format!("{} {growth}", names.join(", ")));
    }
    for row in zones {
        let cheaper = zones.iter().find(|other| Some(&other.zone) == row.cheaper_zone.as_ref());
        let costly = cheaper.and_then(|other| {
            let (own, better) = (row.class.as_ref()?, other.class.as_ref()?);
            Some(format!("is costly: it would get {own}, and {} would get {better}", other.zone))
        });
        let stalled = row.stalled.then(|| "is stalled: similar pods got no node there in time".into());
        for text in [costly, stalled, row.sick.then(|| "is sick".into())].into_iter().flatten() {
            page.tab(RESULT).put(DIM, "- ").wrap(WARN, format!("{} {text}", row.zone));
        }
    }
}

/// The changed lines, under the keys that they belong to. In YAML those say more than the neighbouring lines do.
fn diff(page: &mut Page, before: &str, after: &str) {
    let diff = TextDiff::from_lines(before, after);
    let mut parents: Vec<(usize, &str)> = Vec::new();
    for change in diff.iter_all_changes() {
        let line = change.value().trim_end();
        let text = line.trim_start_matches(' ');
        // A list's dash stands in its parent's column.
        let depth = 2 * (line.len() - text.len()) + usize::from(text.starts_with("- "));
        parents.retain(|(above, _)| *above < depth);
        let (style, sign) = match change.tag() {
            ChangeTag::Equal => {
                parents.push((depth, line));
                continue;
            }
            ChangeTag::Insert => (GOOD, "+ "),
            ChangeTag::Delete => (BAD, "- "),
        };
        for (_, parent) in parents.drain(..) {
            page.tab(2).put(DIM, parent).end();
        }
        let indent = 2 + line.len() - text.len();
        let room = output::WIDTH.saturating_sub(indent + 2).max(output::WIDTH / 2);
        for (index, part) in output::fold(text, room).iter().enumerate() {
            page.put(style, sign).tab(indent + 2 * index.min(1)).put(style, part).end();
        }
    }
}
