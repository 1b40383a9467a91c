//! The steps in order, and what each came to.

use std::sync::Arc;

use super::additions::Additions;
use super::earlier::Earlier;
use super::stamp::Stamp;
use super::subject::Subject;
use super::terms::Terms;
use super::{
    Context, FlagSource, LeaseRequest, Note, Outcome, PoolChoice, PoolSource, Skip, StrategyChoice, Workload,
    assumption, eligibility, lines, pool, sight, strategy, workload_of, zones,
};
use crate::config::{Mode, Snapshot, Strategy};
use crate::model::labels::keys;
use crate::model::pod::Pod;
use crate::model::text::Text;
use crate::view::{Assumption, Survey};

/// The result of each step. Steps that were not reached are `None`.
#[derive(Debug)]
pub struct Decision<'a> {
    pub outcome: Outcome,
    /// Why the pod's place is not ours to choose, if it is a follower.
    pub follows: Option<Skip>,
    pub workload: Option<Workload<'a>>,
    pub pool: Option<PoolChoice<'a>>,
    /// Who said yes or no in step 4.
    pub flag: Option<FlagSource>,
    pub is_enabled: bool,
    /// The pod's zones after the pool's rules and cordons, where they are known.
    pub zones: Option<Vec<Text<'a>>>,
    /// What the view knows of those zones. `None` where the decision was blind.
    pub survey: Option<Survey>,
    pub strategy: Option<StrategyChoice<'a>>,
    pub notes: Vec<Note<'a>>,
    /// What the pod gains, or would gain but for audit mode.
    pub additions: Additions<'a>,
    /// The paths of what is taken back first.
    pub(super) removals: &'a [String],
    /// The record to write on the pod.
    pub annotation: Option<(&'static str, String)>,
    /// The home is only a proposal until this has been done, and the decision made again.
    pub lease: Option<LeaseRequest>,
    /// What the view should count, if the pod is really created.
    pub assumption: Option<Assumption>,
}

/// Decides on a pod as its author wrote it. One that may have been patched before is a [`super::Submission`].
pub fn decide<'a>(config: &'a Snapshot, pod: &'a Pod<'a>, context: Context<'a>) -> Decision<'a> {
    Decision::new(config, pod, None, context)
}

impl<'a> Decision<'a> {
    pub(super) fn new(
        config: &'a Snapshot,
        pod: &'a Pod<'a>,
        earlier: Option<&'a Earlier<'a>>,
        context: Context<'a>,
    ) -> Self {
        let mut decision = Self::skipped(Skip::NothingToAdd);
        decision.outcome = decision.run(config, pod, earlier, context).unwrap_or_else(|skip| {
            decision.additions = Additions::default();
            // A Lease that has yet to be read may give it a home after all.
            decision.lease.take_if(|lease| skip != Skip::NothingToAdd || lease.home.is_some());
            Outcome::Skipped(decision.follows.filter(|_| !skip.is_about_the_patch()).unwrap_or(skip))
        });
        decision
    }

    pub fn skipped(why: Skip) -> Self {
        Self {
            outcome: Outcome::Skipped(why),
            follows: None,
            workload: None,
            pool: None,
            flag: None,
            is_enabled: false,
            zones: None,
            survey: None,
            strategy: None,
            notes: Vec::new(),
            additions: Additions::default(),
            removals: &[],
            annotation: None,
            lease: None,
            assumption: None,
        }
    }

    /// Why the pod was skipped; else why its strategy stood back; else the strategy.
    pub fn reason(&self) -> &'static str {
        match self.outcome {
            Outcome::Skipped(why) => why.into(),
            Outcome::Patched | Outcome::Audited => {
                let stood_back = self.notes.iter().find(|note| note.is_about_strategy());
                stood_back
                    .map(Into::into)
                    .or(self.strategy.as_ref().map(|choice| choice.applied.into()))
                    .unwrap_or_default()
            }
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Note<'a>> {
        self.notes.iter().filter(|note| note.is_warning())
    }

    pub fn zone(&self) -> Option<&str> {
        self.strategy.as_ref()?.zone.as_deref()
    }

    /// Whether the namespace could change the decision, or the API server's answer to it.
    fn needs_namespace(pod: &Pod<'_>, choice: PoolChoice<'_>) -> bool {
        let lacks = |toleration| !pod.spec.tolerations.iter().any(|own| own.same_as(toleration));
        matches!(choice.source, PoolSource::Default | PoolSource::OwnHardware | PoolSource::Gated)
            || pod.annotation(keys::ENABLED).is_none()
            || choice.rules.is_some_and(|pool| pool.own.tolerations.iter().any(lacks))
    }

    fn run(
        &mut self,
        config: &'a Snapshot,
        pod: &'a Pod<'a>,
        earlier: Option<&'a Earlier<'a>>,
        context: Context<'a>,
    ) -> Result<Outcome, Skip> {
        let mut subject = self.select(config, pod, context)?;
        subject.recent =
            earlier.and_then(|earlier| earlier.record.stamp.as_ref()).filter(|stamp| stamp.is_recent(context.now));
        let (source, verdict) = eligibility::is_enabled(subject, &mut self.notes);
        (self.flag, self.is_enabled) = (Some(source), verdict.is_ok());
        verdict?;

        self.add_rules(subject)?;
        let stamp = self.stamp(subject);
        // A zone that was chosen afresh must be stamped even if the pod has it, or a second pass would choose again.
        let is_stamped = subject.recent.is_some() || stamp.as_ref().is_none_or(|stamp| stamp.zone.is_none());
        let is_as_received = earlier.map_or(self.additions.is_empty(), |earlier| earlier.equals(&self.additions, pod));
        if is_as_received && (is_stamped || self.additions.is_empty() || subject.pool.mode == Mode::Audit) {
            return Err(Skip::NothingToAdd);
        }
        if subject.pool.mode == Mode::Audit {
            self.annotate(pod, keys::AUDIT, lines::audit(subject, self.strategy.as_ref(), &self.additions));
            return Ok(Outcome::Audited);
        }
        if let Some(earlier) = earlier.filter(|earlier| !earlier.removals.is_empty()) {
            self.removals = &earlier.removals;
            self.notes.push(Note::TookBack);
        }
        let line = lines::decision(subject, self.strategy.as_ref(), &self.additions, earlier, stamp.as_ref());
        self.annotate(pod, keys::DECISION, line);
        if let (Some(survey), Some(strategy), Some(stamp)) = (&self.survey, &self.strategy, &stamp) {
            self.assumption = assumption::of(subject, survey, strategy, stamp);
        }
        Ok(Outcome::Patched)
    }

    /// Steps 1 to 3.
    pub(super) fn select(
        &mut self,
        config: &'a Snapshot,
        pod: &'a Pod<'a>,
        context: Context<'a>,
    ) -> Result<Subject<'a>, Skip> {
        self.follows = eligibility::follows(pod)?;
        if config.system_is_broken {
            return Err(Skip::SystemConfigBroken);
        }
        let workload = *self.workload.insert(workload_of(config, pod, context.namespace_name).ok_or(Skip::NotBatch)?);
        let choice =
            *self.pool.insert(pool::choose(config, pod, context.namespace_name, context.namespace, &mut self.notes));
        if context.namespace.is_unknown && Self::needs_namespace(pod, choice) {
            return Err(Skip::NamespaceUnknown);
        }
        let pool = choice.rules.ok_or(Skip::PoolConfigBroken)?;
        Ok(Subject { config, pod, choice, pool, workload, context, recent: None })
    }

    /// Steps 5 to 7.
    pub(super) fn add_rules(&mut self, subject: Subject<'a>) -> Result<(), Skip> {
        let Subject { pod, pool, choice, context, .. } = subject;
        let (notes, additions) = (&mut self.notes, &mut self.additions);
        pool.own.tolerations.iter().for_each(|toleration| additions.tolerate(pod, toleration));
        if let Some(forbidden) = additions.tolerations.iter().find(|toleration| !context.namespace.allows(toleration)) {
            notes.push(Note::TolerationForbidden(&forbidden.key));
            return Err(Skip::TolerationForbidden);
        }
        if pod.label(keys::POOL) != Some(choice.name) && pod.spec.merges_label(keys::POOL) {
            return Err(Skip::SelectsOurLabel);
        }
        if self.follows.is_some() {
            notes.push(Note::Follower);
            return Ok(());
        }

        let mut terms = Terms::of(pod)?;
        if choice.host.is_none() {
            pool.own.preferred.iter().for_each(|term| additions.prefer(pod, std::borrow::Cow::Borrowed(term)));
            terms.add_node_rules(&pool.node_rules, notes);
        }
        let mut view = context.view.map(|view| view.lock());
        let zones = match &mut view {
            Some(view) => sight::settle(subject, view, &mut terms, additions, notes),
            None => zones::settle(subject, zones::Mounts::unknown(pod), &mut terms, notes).0,
        };
        let (strategy, lease) = strategy::apply(subject, view.as_deref(), &zones, &mut terms, additions, notes);
        drop(view);
        additions.required = terms.into_added();
        (self.strategy, self.lease, self.zones, self.survey) = (Some(strategy), lease, zones.known, zones.survey);
        if additions.is_too_large() { Err(Skip::TooLarge) } else { Ok(()) }
    }

    /// A hashed home needs none: any pass comes to the same.
    fn stamp(&self, Subject { context, recent, .. }: Subject<'a>) -> Option<Stamp> {
        let choice = self.strategy.as_ref()?;
        let zone = self.zone().map(Arc::from);
        if context.view.is_none() && (zone.is_none() || choice.applied == Strategy::Colocate) {
            return None;
        }
        let at = recent.filter(|recent| recent.zone == zone).map_or(context.now.as_second(), |recent| recent.at);
        let admission = context.view.map(|_| recent.and_then(|recent| recent.admission).unwrap_or(context.admission));
        Some(Stamp { zone, at, admission, is_pinned: choice.is_required() })
    }

    fn annotate(&mut self, pod: &Pod<'_>, key: &'static str, line: String) {
        if !pod.metadata.has_room_for(key, &line) {
            self.notes.push(Note::NoRoomForRecord);
        } else if pod.annotation(key) != Some(&line) {
            self.annotation = Some((key, line));
        }
    }
}
