//! What an earlier pass did to a pod, and which of that is taken back.
//!
//! A client can forge a record, and so name another webhook's guard. So required rules go only on a second pass, or
//! under `takeBack: all`. Even then a rule stays unless it is on a zone key, or the pool has it today.

use super::additions::Additions;
use super::lists::{Item, List, member};
use super::record::removal;
use super::{Context, Record, pool};
use crate::config::{Snapshot, TakeBack};
use crate::model::labels::keys;
use crate::model::pod::{Pod, Spread};

pub(super) struct Earlier<'a> {
    pub record: Record,
    received: &'a Pod<'a>,
    /// By their places in the received pod.
    taken: Vec<Item>,
    /// What is ours and stays, by its place afterwards.
    pub kept: Vec<Item>,
    pub removals: Vec<String>,
    /// Required rules that today's config added have stayed. They now pass for the author's, which alone can make
    /// our preferences come out otherwise, and is no reason to change them.
    keeps_todays_rules: bool,
}

impl<'a> Earlier<'a> {
    /// With the pod as it is once our rules are taken back.
    pub fn take_back(
        config: &Snapshot,
        received: &'a Pod<'a>,
        record: Record,
        context: Context<'_>,
    ) -> (Self, Pod<'a>) {
        let spec = &received.spec;
        let today = pool::choose(config, received, context.namespace_name, context.namespace, &mut Vec::new());
        let node_rules = today.rules.filter(|_| today.host.is_none()).map_or(&[][..], |pool| &pool.node_rules);
        let takes_required = (context.is_second_pass || config.take_back == TakeBack::All) && !context.is_ungating;
        // Spread goes whole or not at all: a constraint that stayed would pass for the author's, and keep out the rest.
        let is_hard =
            |(list, index): &Item| *list == List::Spread && spec.spread.get(*index).is_some_and(Spread::is_hard);
        let takes_spread = takes_required || !record.items().iter().any(is_hard) && !context.is_ungating;
        let (taken, mut kept): (Vec<Item>, Vec<Item>) = record.items().iter().partition(|(list, index)| match list {
            List::Preferred => true,
            List::Spread => takes_spread,
            List::Tolerations => false,
            List::Term(term) => spec.required_rules(*term).get(*index).is_some_and(|rule| {
                takes_required && (config.is_zone_key(&rule.key) || node_rules.iter().any(|own| own.same_as(rule)))
            }),
        });
        let mut authored = received.clone();
        let mut removals = removal::remove(&mut authored.spec, &taken, &mut kept);
        let is_grouped = received.label(keys::GROUP).is_some() && taken.iter().any(|(list, _)| *list == List::Spread);
        if let Some(labels) = authored.metadata.labels.as_mut().filter(|_| is_grouped) {
            labels.retain(|key, _| key != keys::GROUP);
            removals.push(member("/metadata/labels", keys::GROUP));
        }
        let keeps_todays_rules = !takes_required
            && !context.is_ungating
            && record.is_whole
            && record.revision == config.revision
            && kept.iter().any(|(list, _)| *list != List::Tolerations);
        (Self { record, received, taken, kept, removals, keeps_todays_rules }, authored)
    }

    /// Whether the additions to the authored pod are just what was taken from it. Other webhooks may have appended
    /// to the same lists since, so it is not the same as comparing the pods.
    pub fn equals(&self, additions: &Additions<'a>, authored: &Pod<'_>) -> bool {
        let spec = &self.received.spec;
        let taken = |wanted| self.taken.iter().filter(move |(list, _)| *list == wanted).map(|(_, index)| *index);
        let rules = self.taken.iter().filter_map(|(list, index)| match list {
            List::Term(term) => Some((*term, spec.required_rules(*term).get(*index)?)),
            _ => None,
        });
        let added = additions.required.iter().flat_map(|(term, rules)| rules.iter().map(|rule| (*term, &**rule)));
        let terms = |pod: &Pod<'_>| pod.spec.required_terms().map_or(1, <[_]>::len);
        let has_preferences = || {
            (taken(List::Preferred).filter_map(|index| spec.preferred_terms().get(index)))
                .eq(additions.preferred.iter().map(|term| &**term))
                && taken(List::Spread).filter_map(|index| spec.spread.get(index)).eq(&additions.spread)
                && (!additions.needs_group_label() || self.received.label(keys::GROUP).is_some())
        };
        terms(self.received) == terms(authored)
            && rules.eq(added)
            && (self.keeps_todays_rules || has_preferences())
            && additions.tolerations.is_empty()
            && additions.wake.is_none()
            && additions.would_choose.is_none()
    }
}
