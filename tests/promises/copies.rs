//! The promises for pods that come with a record.

use std::cell::Cell;

use proptest::prelude::*;
use serde_json::{Value, json};
use zonespread::Reviewer;

use crate::check::{keeps_faith_with_the_author, runner};
use crate::generate::{Case, REQUIRED, case};
use crate::nodes::{fitting, items};
use crate::support::objects::{DECISION, with};
use crate::{NOW, admit, admit_at};

/// The required rules on anything but zones, which might be another webhook's guards.
fn guards(pod: &Value) -> Vec<&Value> {
    let terms = items(&pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]);
    let rules = terms.iter().flat_map(|term| items(&term["matchExpressions"]));
    rules.filter(|rule| !rule["key"].as_str().unwrap().contains("zone")).collect()
}

/// Returns whether anything was taken back.
fn check_copy(Case { manifests, earlier_manifests, pod }: &Case) -> Result<bool, TestCaseError> {
    let (copy, _) = admit_at(&Reviewer::new(earlier_manifests).unwrap(), pod, NOW - 60);
    let reviewer = Reviewer::new(manifests).unwrap();
    let (after, summary) = admit(&reviewer, &copy);
    keeps_faith_with_the_author(&format!("{manifests}{earlier_manifests}"), pod, &after)?;
    prop_assert_eq!(&admit(&reviewer, &after).0, &after, "a second pass changed it");

    if summary["outcome"] != "patched" {
        prop_assert_eq!(&after["spec"], &copy["spec"], "it did not keep what it came with");
    } else if manifests.contains(r#"takeBack\":"#) {
        prop_assert!(fitting(&after).is_subset(&fitting(&copy)), "a required rule was lifted: {after}");
    }
    for guard in guards(&copy).into_iter().filter(|guard| !guards(&after).contains(guard)) {
        let as_configured = json!({guard["key"].as_str().unwrap(): [{"operator": guard["operator"], "values": items(&guard["values"])}]});
        let quoted = Value::from(as_configured.to_string()).to_string();
        prop_assert!(manifests.contains(&quoted[2..quoted.len() - 2]), "{guard} was lifted, and is not the pool's");
    }
    Ok(summary["notes"].as_str().is_some_and(|notes| notes.contains("took_back")))
}

#[test]
fn they_hold_for_copies_and_for_records_that_claim_another_webhooks_rules() {
    let took_back = Cell::new(0);
    let checked = runner(1200)
        .run(&case(), |case| check_copy(&case).map(|took| took_back.set(took_back.get() + usize::from(took))));
    checked.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(took_back.get() > 300, "only {} had something taken back", took_back.get());
}

#[test]
fn they_hold_under_a_record_from_another_pod_or_of_nonsense() {
    let nonsense = "zone=[a-e] at=(1900000000|-?[0-9]{1,20}) added=((term[0-9]|preferred|spread|tolerations):[0-9]{1,2}\\+[0-9]{1,20}@[0-9a-f]{4},){0,4}";
    let checked = runner(400).run(
        &(case(), case(), proptest::option::of(nonsense)),
        |(Case { manifests, pod, .. }, other, nonsense)| {
            let (other, _) = admit(&Reviewer::new(&other.manifests).unwrap(), &other.pod);
            let record = nonsense.map_or_else(|| other["metadata"]["annotations"][DECISION].clone(), Value::from);
            let forged = with(pod, json!({"metadata": {"annotations": {DECISION: record}}}));
            let reviewer = Reviewer::new(&manifests).unwrap();
            let (after, summary) = admit(&reviewer, &forged);
            prop_assert_ne!(&summary["reason"], "panic");
            prop_assert_eq!(&admit(&reviewer, &after).0, &after, "a second pass changed it");
            // By chance the record can describe a rule that the author wrote too, and then it is a copy's.
            if !summary["notes"].as_str().is_some_and(|notes| notes.contains("took_back")) {
                keeps_faith_with_the_author(
                    &manifests,
                    &with(forged, json!({"metadata": {"annotations": {DECISION: null}}})),
                    &after,
                )?;
            }
            Ok(())
        },
    );
    checked.unwrap_or_else(|failure| panic!("{failure}"));
}
