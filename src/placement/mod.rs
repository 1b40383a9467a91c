//! The decision: one pure function from a config and a pod to what the pod should gain, and why.

mod additions;
mod eligibility;
mod lists;
mod patch;
mod pick;
mod pool;
mod reason;
pub mod record;
mod spread;
mod strategy;
mod terms;
#[cfg(test)]
mod tests;
mod workload;
mod zones;

use jiff::Timestamp;

pub use self::additions::Additions;
pub use self::eligibility::FlagSource;
pub use self::pool::{PoolChoice, PoolSource};
pub use self::reason::{Note, Outcome, Skip};
pub use self::record::Record;
pub use self::strategy::StrategyChoice;
pub use self::workload::Workload;
use crate::config::{Mode, Namespace, Pool, Snapshot};
use crate::model::labels::keys;
use crate::model::pod::Pod;

/// What a decision depends on, besides the config and the pod.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub namespace_name: &'a str,
    pub namespace: &'a Namespace,
    pub now: Timestamp,
    /// Gives the named pool's turn. It is called once for a pod that is really rotated, and otherwise never.
    pub turn: &'a dyn Fn(&str) -> u64,
}

/// The result of each step. Steps that were not reached are `None`.
#[derive(Debug)]
pub struct Decision<'a> {
    pub outcome: Outcome,
    pub workload: Option<Workload<'a>>,
    pub pool: Option<PoolChoice<'a>>,
    /// Who said yes or no in step 4.
    pub flag: Option<FlagSource>,
    /// The pod's zones after the pool's rules and cordons, where they are known.
    pub zones: Option<Vec<&'a str>>,
    pub strategy: Option<StrategyChoice<'a>>,
    pub notes: Vec<Note<'a>>,
    /// What the pod gains, or would gain but for audit mode.
    pub additions: Additions<'a>,
    /// The record to write on the pod.
    pub annotation: Option<(&'static str, String)>,
}

pub fn decide<'a>(config: &'a Snapshot, pod: &'a Pod<'a>, context: Context<'a>) -> Decision<'a> {
    let mut decision = Decision::skipped(Skip::NothingToAdd);
    decision.outcome = decision.run(config, pod, context).unwrap_or_else(|skip| {
        decision.additions = Additions::default();
        Outcome::Skipped(skip)
    });
    decision
}

/// The pool that a pod is in, whether or not it would be changed.
pub fn pool_of<'a>(config: &'a Snapshot, pod: &'a Pod<'a>, namespace: &'a Namespace) -> PoolChoice<'a> {
    pool::choose(config, pod, namespace, &mut Vec::new())
}

/// The workload that a pod belongs to, whether or not it would be changed.
pub fn workload_of<'a>(config: &'a Snapshot, pod: &Pod<'_>, namespace_name: &str) -> Option<Workload<'a>> {
    workload::classify(config, pod, namespace_name)
}

/// What steps 5 to 7 work from.
#[derive(Clone, Copy)]
struct Subject<'a> {
    config: &'a Snapshot,
    pod: &'a Pod<'a>,
    pool_name: &'a str,
    pool: &'a Pool,
    workload: Workload<'a>,
    context: Context<'a>,
}

impl<'a> Decision<'a> {
    pub fn skipped(why: Skip) -> Self {
        Self {
            outcome: Outcome::Skipped(why),
            workload: None,
            pool: None,
            flag: None,
            zones: None,
            strategy: None,
            notes: Vec::new(),
            additions: Additions::default(),
            annotation: None,
        }
    }

    /// Why the pod was skipped; else why its strategy stood back; else the strategy.
    pub fn reason(&self) -> &'static str {
        match self.outcome {
            Outcome::Skipped(why) => why.into(),
            Outcome::Patched | Outcome::Audited => {
                let stood_back = self.notes.iter().find(|note| note.is_about_strategy());
                stood_back.map(Into::into).or(self.strategy.map(|choice| choice.applied.into())).unwrap_or_default()
            }
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Note<'a>> {
        self.notes.iter().filter(|note| note.is_warning())
    }

    fn run(&mut self, config: &'a Snapshot, pod: &'a Pod<'a>, context: Context<'a>) -> Result<Outcome, Skip> {
        eligibility::can_move(pod)?;
        if config.system_is_broken {
            return Err(Skip::SystemConfigBroken);
        }
        let workload = *self.workload.insert(workload_of(config, pod, context.namespace_name).ok_or(Skip::NotBatch)?);
        let PoolChoice { name: pool_name, source } =
            *self.pool.insert(pool::choose(config, pod, context.namespace, &mut self.notes));
        let needs_namespace = source == PoolSource::Default || pod.annotation(keys::ENABLED).is_none();
        if context.namespace.is_unknown && needs_namespace {
            return Err(Skip::NamespaceUnknown);
        }
        let pool = config.pool(pool_name).ok_or(Skip::PoolConfigBroken)?;
        let subject = Subject { config, pod, pool_name, pool, workload, context };

        let (source, verdict) = eligibility::is_enabled(subject, &mut self.notes);
        self.flag = Some(source);
        verdict?;

        self.add_rules(subject)?;
        Ok(self.add_record(subject))
    }

    fn add_rules(&mut self, subject: Subject<'a>) -> Result<(), Skip> {
        let Subject { pod, pool, .. } = subject;
        let (notes, additions) = (&mut self.notes, &mut self.additions);
        pool.own.tolerations.iter().for_each(|toleration| additions.tolerate(pod, toleration));
        pool.own.preferred.iter().for_each(|term| additions.prefer(pod, std::borrow::Cow::Borrowed(term)));

        let mut terms = terms::Terms::of(pod)?;
        terms.add_node_rules(&pool.node_rules, notes);
        let zones = zones::settle(subject, &mut terms, additions, notes);
        self.strategy = Some(strategy::apply(subject, &zones, &mut terms, additions, notes));
        self.zones = zones.known;
        additions.required = terms.into_added();

        if additions.is_empty() {
            Err(Skip::NothingToAdd)
        } else if additions.is_too_large() {
            Err(Skip::TooLarge)
        } else {
            Ok(())
        }
    }

    fn add_record(&mut self, subject: Subject<'a>) -> Outcome {
        let (outcome, which, line) = match subject.pool.mode {
            Mode::Audit => (Outcome::Audited, keys::AUDIT, record::audit_line(subject, self)),
            _ => (Outcome::Patched, keys::DECISION, record::decision_line(subject, self)),
        };
        if !subject.pod.metadata.has_room_for(which, &line) {
            self.notes.push(Note::NoRoomForRecord);
        } else if subject.pod.annotation(which) != Some(&line) {
            self.annotation = Some((which, line));
        }
        outcome
    }
}
