//! A decision's steps in words, each with what decided it.

use jiff::Timestamp;
use serde::Serialize;

use crate::analysis::replay::Replay;
use crate::config::{Config, Mode, Pool, Snapshot, Strategy};
use crate::model::labels::{Operator, Requirement, keys};
use crate::model::pod::Pod;
use crate::model::text::Quoted;
use crate::placement::{Decision, FlagSource, Gang, Note, Outcome, Placement, PoolChoice, PoolSource, Skip, Workload};

#[derive(Debug, Serialize)]
pub struct Step {
    pub step: &'static str,
    pub result: String,
    /// The ConfigMap, label or annotation that decided it.
    pub source: Option<String>,
    pub details: Vec<String>,
}

impl Step {
    fn new(step: &'static str, result: impl Into<String>, source: impl Into<Option<String>>) -> Self {
        Self { step, result: result.into(), source: source.into(), details: Vec::new() }
    }
}

/// The steps that were reached.
pub(super) fn of(namespace: &str, replay: &Replay<'_>, now: Timestamp) -> Vec<Step> {
    let mut steps =
        Steps { config: replay.config, namespace, pod: replay.pod, decision: &replay.decision, all: Vec::new() };
    steps.walk(now);
    let Steps { mut all, decision, .. } = steps;
    for note in &decision.notes {
        let index = all.iter().position(|step| step.step == step_of(note)).unwrap_or(all.len().saturating_sub(1));
        all.get_mut(index).into_iter().for_each(|step| step.details.push(note.to_string()));
    }
    all
}

fn step_of(note: &Note<'_>) -> &'static str {
    match note {
        Note::TookBack | Note::Follower => "can move",
        Note::InvalidPoolName(_) | Note::PoolForbidden(_) => "pool",
        Note::InvalidFlag(_) => "enabled",
        Note::NodeRulesConflict | Note::ZoneRulesConflict | Note::AuthorsZones | Note::VolumesZones => "rules",
        Note::SoftForClaim | Note::SoftForAntiAffinity | Note::SoftForOwnSpread => "rules",
        Note::SoftForGate | Note::SoftForGuest | Note::TolerationForbidden(_) => "rules",
        Note::CordonOutOfReach(_) | Note::CordonLeavesNoZone(_) | Note::CordonOnlyPreferred(_) => "cordons",
        _ => "strategy",
    }
}

struct Steps<'a, 'd> {
    config: &'a Config,
    namespace: &'a str,
    pod: &'a Pod<'d>,
    decision: &'a Decision<'d>,
    all: Vec<Step>,
}

impl Steps<'_, '_> {
    fn walk(&mut self, now: Timestamp) -> Option<()> {
        let decision = self.decision;
        let skip = if let Outcome::Skipped(why) = decision.outcome { Some(why) } else { None };
        let fixed = decision.selection.follows.or(skip.filter(|why| why.is_about_its_place()));
        self.all.push(Step::new("can move", fixed.map_or("yes".into(), |why| format!("no: {why}")), None));
        if fixed.is_some() && decision.selection.workload.is_none() {
            return None;
        }
        self.all.push(self.batch(skip));
        let (workload, choice) = (decision.selection.workload?, decision.selection.pool?);
        let mut step = Step::new("pool", choice.name, self.pool_source(choice.source));
        step.details.extend(
            choice.host.map(|host| format!("a guest of {host}: it uses that pool's settings, tolerations and zones")),
        );
        step.details.extend(skip.filter(|_| choice.rules.is_none()).map(|why| why.to_string()));
        self.all.push(step);
        let pool = choice.rules?;
        self.all.push(self.enabled(decision.selection.flag?, pool));
        if fixed.is_some() && decision.selection.is_enabled {
            self.all.push(self.rules(pool));
        }
        let placement = decision.placement.as_ref()?;
        self.all.extend([self.rules(pool), self.cordons(choice, now), self.strategy(placement, workload, pool)]);
        Some(())
    }

    /// Where a setting comes from that both a pool and the system may hold.
    fn origin(&self, field: &str, pool: &Pool, is_own: bool, is_default: bool) -> String {
        match (pool.source.as_ref().filter(|_| is_own), &self.config.snapshot.system_source) {
            (Some(name), _) => format!("{field} in the ConfigMap {name}"),
            (None, Some(name)) if !is_default => format!("{field} in the ConfigMap {name}"),
            (None, _) => format!("the default {field}"),
        }
    }

    fn batch(&self, skip: Option<Skip>) -> Step {
        let snapshot = &self.config.snapshot;
        let system = snapshot.system_source.as_deref().unwrap_or_default();
        let Some(workload) = self.decision.selection.workload else {
            let mut step = Step::new("batch", skip.map_or("no".into(), |why| format!("no: {why}")), None);
            if skip == Some(Skip::SystemConfigBroken) {
                step.source = Some(format!("the ConfigMap {system}"));
            } else if self.pod.annotation(keys::ENABLED).is_some() {
                step.details.push("the flag does not count on a service's pod, which Kubernetes spreads itself".into());
            } else {
                step.details.push(format!("a bare pod counts as batch if it has the annotation {}", keys::ENABLED));
            }
            return step;
        };
        let source = workload.rule.map_or(format!("the pod's annotation {}", keys::ENABLED), |rule| {
            // The system's own rules come first, and the built-in ones after them.
            let index = snapshot.workloads.iter().position(|other| std::ptr::eq(other, rule)).unwrap_or_default();
            if index < own_workload_rules(snapshot) {
                format!("the rule {} in the ConfigMap {system}", rule.name)
            } else {
                format!("the built-in rule {}", rule.name)
            }
        });
        let details = workload.why_gang.filter(|why| *why != Gang::ByRule).iter().map(ToString::to_string).collect();
        Step { details, ..Step::new("batch", if workload.is_gang() { "yes, a gang" } else { "yes" }, source) }
    }

    fn pool_source(&self, source: PoolSource<'_>) -> String {
        let snapshot = &self.config.snapshot;
        match source {
            PoolSource::Label(key) => format!("the pod's label {key}"),
            PoolSource::Annotation => format!("the pod's annotation {}", keys::POOL),
            PoolSource::NodeSelector(key) => format!("the pod's nodeSelector {key}"),
            PoolSource::NodeAffinity(key) => format!("the pod's node affinity on {key}"),
            PoolSource::Namespace => format!("{} on the namespace {}", keys::POOL, self.namespace),
            PoolSource::OwnHardware => "the pod names no pool, and picks its own hardware".into(),
            PoolSource::Gated => "the pod names no pool, and whoever lifts its gate may pick hardware".into(),
            PoolSource::NoFallback => "the pod names no pool, and its namespace may use no fallback".into(),
            PoolSource::Default => match snapshot.system_source.as_ref().filter(|_| snapshot.default_pool != "default")
            {
                Some(name) => format!("defaultPool in the ConfigMap {name}"),
                None => "neither the pod nor its namespace names one".into(),
            },
        }
    }

    fn enabled(&self, flag: FlagSource, pool: &Pool) -> Step {
        let own = &pool.own.policy;
        let mode = self.origin("mode", pool, own.mode == Some(pool.mode), false);
        let source = match flag {
            FlagSource::Mode => mode.clone(),
            FlagSource::Pause => "a pause of all changes, which `zonespread resume` ends".into(),
            FlagSource::Pod => format!("the pod's annotation {}", keys::ENABLED),
            FlagSource::Namespace => format!("{} on the namespace {}", keys::ENABLED, self.namespace),
            FlagSource::Rollout => {
                let field = format!("rolloutPercent {}", pool.rollout_percent);
                self.origin(&field, pool, own.rollout_percent.is_some(), pool.rollout_percent == 0)
            }
        };
        let mut step = Step::new("enabled", if self.decision.selection.is_enabled { "yes" } else { "no" }, source);
        if self.decision.outcome == Outcome::Skipped(Skip::NotFlagged) {
            step.details.push(format!("annotate the pod or its namespace with {}: {}", keys::ENABLED, Quoted("true")));
        } else if pool.mode == Mode::Audit {
            step.details.push(format!("audit only, by {mode}"));
        }
        step
    }

    fn rules(&self, pool: &Pool) -> Step {
        let (additions, own) = (&self.decision.change.additions, &pool.own);
        let added = || additions.required.iter().flat_map(|(_, rules)| rules);
        let required = own.required.iter().filter(|rule| added().any(|added| added.same_as(rule)));
        let preferred = additions.preferred.iter().filter(|term| {
            own.preferred.iter().any(|own| own.same_as(term))
                || pool.zone_rules.first().is_some_and(|rule| term.rules().iter().any(|added| added.same_as(rule)))
        });
        let details: Vec<_> = (required.map(|rule| format!("require {rule}")))
            .chain(preferred.map(|term| format!("prefer {term}")))
            .chain(additions.tolerations.iter().map(|toleration| format!("tolerate {toleration}")))
            .collect();
        let result = if details.is_empty() { "none".into() } else { format!("{} added", details.len()) };
        let source =
            pool.source.as_ref().map_or("the pool has no ConfigMap".into(), |name| format!("the ConfigMap {name}"));
        Step { details, ..Step::new("rules", result, source) }
    }

    fn cordons(&self, pool: PoolChoice<'_>, now: Timestamp) -> Step {
        let all = self.config.snapshot.cordons.iter();
        let live: Vec<_> = all.filter(|cordon| cordon.is_live(now) && pool.is_under(cordon)).collect();
        if live.is_empty() {
            return Step::new("cordons", "none", None);
        }
        let mut zones: Vec<_> = live.iter().map(|cordon| cordon.zone.as_str()).collect();
        zones.sort_unstable();
        zones.dedup();
        let names: Vec<_> = live.iter().map(|cordon| cordon.name.as_str()).collect();
        let added = || self.decision.change.additions.required.iter().flat_map(|(_, rules)| rules);
        let rules = zones.iter().map(|zone| Requirement::new(keys::ZONE, Operator::NotIn, [*zone]));
        let applied = rules.filter(|rule| added().any(|added| added.same_as(rule)));
        let details = applied.map(|rule| format!("require {rule}")).collect();
        Step { details, ..Step::new("cordons", zones.join(", "), format!("the ConfigMap {}", names.join(", "))) }
    }

    fn strategy(&self, placement: &Placement<'_>, workload: Workload<'_>, pool: &Pool) -> Step {
        let choice = &placement.choice;
        let (asked, applied, own) = (choice.asked, choice.applied, &pool.own.policy);
        let source = if choice.by_annotation {
            format!("the pod's annotation {}", keys::STRATEGY)
        } else if workload.is_gang() {
            self.origin("gangStrategy", pool, own.gang_strategy.is_some(), asked == Strategy::Colocate)
        } else {
            self.origin("strategy", pool, own.strategy.is_some(), asked == Strategy::Spread || asked != pool.strategy)
        };
        let result = if asked == applied { applied.to_string() } else { format!("{applied}, not {asked}") };
        let (additions, zones) = (&self.decision.change.additions, placement.zones.as_deref().unwrap_or_default());
        let among = Vec::from_iter(zones.iter().map(|zone| zone.as_str())).join(", ");
        let unnamed = additions
            .would_choose
            .map(|strategy| if strategy == Strategy::Rotate { "the next in turn" } else { "one" });
        // Blind, the strategy's name says it all.
        let has_view = self.decision.capacity().is_some();
        let basis = match &choice.chosen {
            Some(chosen) if has_view => format!(": {}", chosen.basis),
            _ => String::new(),
        };
        let enforcement = placement.enforcement.filter(|_| has_view || placement.is_required());
        // With the view on, a note says why the decision is blind all the same.
        let is_view_off = !has_view && !self.decision.notes.iter().any(|note| Note::BLIND.contains(note));
        let is_paused = self.decision.notes.contains(&Note::Paused);
        let lacks_view = asked == Strategy::Balance && applied != asked && is_view_off && !is_paused;
        let details = (lacks_view
            .then(|| "balance needs the cluster view, and this decision is without it".into())
            .into_iter())
        .chain(self.decision.zone().or(unnamed).map(|zone| format!("choose {zone}, of {among}{basis}")))
        .chain(choice.gang_size.as_ref().map(|size| super::gang::size(size, self.pod)))
        .chain(enforcement.map(|own| own.to_string()))
        .chain(self.decision.change.pin.as_ref().map(|pin| {
            format!(
                "the pin is lifted if {} has no node for the pod within {:#} (patience), unless no zone is better",
                pin.zone, pool.patience
            )
        }))
        .chain(additions.spread.iter().map(|spread| format!("spread {spread}")))
        .collect();
        Step { details, ..Step::new("strategy", result, source) }
    }
}

fn own_workload_rules(snapshot: &Snapshot) -> usize {
    snapshot.workloads.len().saturating_sub(crate::config::BUILT_IN_WORKLOADS.len())
}
