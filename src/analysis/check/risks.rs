//! Config that is legal, and likely to disappoint.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::analysis::inventory::PoolView;
use crate::config::{
    Cordon, Document, Mode, Pause, Role, Snapshot, Source, SpreadRule, WorkloadRule, is_pool_field, same_word,
};
use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::manifest::yaml::{self, Node};
use crate::model::labels::{keys, syntax};
use crate::model::pod::WhenUnsatisfiable;
use crate::model::text::closest;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Risk {
    OneInstanceType,
    HardSpread,
    HostnameSpread,
    PreferenceBeatsSpread,
    SpreadWithoutZones,
    ChoiceWithoutZones,
    ZeroWeights,
    ShadowedAlias,
    VersionInOwner,
    MisspeltLabel,
    MisplacedMode,
    UnknownName,
    ExpiredCordon,
    ExpiredPause,
    InvalidFlag,
    Ignored,
}

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
const ZERO_WEIGHTS_HELP: &str = "give at least one zone a weight; to keep pods out of a zone, cordon it";

/// The risks of one ConfigMap that is in force in `config`.
pub(super) fn find(source: &Source, config: &Snapshot, now: Timestamp) -> Vec<(Risk, Diagnostic)> {
    let root = source.text().ok().and_then(|text| yaml::documents(text).next()?.ok()).map(|document| document.root);
    let mut risks = Risks { root, config, found: Vec::new() };
    match (source.parse(), source.role()) {
        (Ok(Document::System(system)), _) => {
            risks.spread(system.policy.spread.as_deref().unwrap_or_default());
            system.default_pool.iter().for_each(|pool| risks.pool_name("defaultPool", pool));
            risks.workloads(&system.workloads);
            risks.system_weights();
            if let Some(mode) = system.policy.mode {
                risks.misplaced_mode(mode);
            }
        }
        (Ok(Document::Pool(own)), Ok(Role::Pool(name))) => {
            risks.spread(own.policy.spread.as_deref().unwrap_or_default());
            PoolView::new(config, &name, &[]).iter().for_each(|view| risks.pool(view));
            for (field, warning) in own.choices_without_zones() {
                risks.found.push((Risk::ChoiceWithoutZones, Diagnostic { at: risks.place(&[field]), ..warning }));
            }
            risks.aliases(&name, &own.aliases);
        }
        (Ok(Document::Cordon(cordon)), _) => risks.cordon(&cordon, now),
        (Ok(Document::Pause(pause)), _) => risks.pause(&pause, now),
        _ => {}
    }
    risks.found
}

struct Risks<'a> {
    root: Option<Node>,
    config: &'a Snapshot,
    found: Vec<(Risk, Diagnostic)>,
}

impl Risks<'_> {
    /// The place of the deepest part of a path that is written. A part is a key, or the index of a list's item.
    fn place(&self, path: &[&str]) -> Option<Position> {
        let (mut node, mut at) = (self.root.as_ref()?, None);
        for part in path {
            let item = part.parse().ok().and_then(|index: usize| node.items().get(index)).map(|item| (item, item));
            let entry = node.entries().iter().find(|(key, _)| key.text().is_some_and(|key| same_word(key, part)));
            if let Some((mark, value)) = item.or(entry.map(|(key, value)| (key, value))) {
                (node, at) = (value, Some(mark.at));
            }
        }
        at
    }

    fn warn(&mut self, risk: Risk, path: &[&str], message: impl Into<String>, help: impl Into<String>) {
        self.found.push((risk, Diagnostic::new(self.place(path), message).help(help)));
    }

    fn spread(&mut self, rules: &[SpreadRule]) {
        for (index, rule) in rules.iter().enumerate() {
            let index = &*index.to_string();
            if rule.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule {
                self.warn(
                    Risk::HardSpread,
                    &["spread", index, "whenUnsatisfiable"],
                    "with DoNotSchedule, one full zone keeps new pods Pending, even if other zones have room",
                    "use ScheduleAnyway, unless even zones matter more to you than pods that wait",
                );
            }
            if rule.topology_key == keys::HOSTNAME {
                self.warn(
                    Risk::HostnameSpread,
                    &["spread", index, "topologyKey"],
                    "spread over hostnames keeps more nodes running than the pods need, which costs money",
                    "spread over zones, and let the pods share nodes",
                );
            }
            self.label(&["spread", index, "topologyKey"], &rule.topology_key);
        }
    }

    fn label(&mut self, path: &[&str], key: &str) {
        let common = [keys::INSTANCE_TYPE, keys::ARCH, keys::OS, keys::HOSTNAME, CAPACITY_TYPE];
        let own = self.config.zone_keys.iter().chain(&self.config.pool_keys).map(String::as_str);
        let known: Vec<_> = common.into_iter().chain(own).collect();
        let is_near = |meant: &&str| strsim::osa_distance(&key.to_lowercase(), meant) <= 2;
        if let Some(meant) = closest(key, known.iter().copied()).filter(is_near).filter(|_| !known.contains(&key)) {
            let message = format!("nodes are unlikely to have the label {key}");
            self.warn(Risk::MisspeltLabel, path, message, format!("did you mean `{meant}`?"));
        } else if is_pool_field(key) {
            let message = format!("{key} is read as a node label here, and is also the name of a field");
            self.warn(Risk::MisspeltLabel, path, message, "if you meant the field, move it to the top level");
        }
    }

    /// `mode` is a field of both the system and its `autoCordon`, so it is legal with too little indentation too.
    fn misplaced_mode(&mut self, mode: Mode) {
        let is_named = |key: &Node, name| key.text().is_some_and(|key| same_word(key, name));
        let mut top_level = self.root.iter().flat_map(Node::entries);
        let Some((_, auto_cordon)) = top_level.find(|(key, _)| is_named(key, "autoCordon")) else { return };
        if auto_cordon.entries().iter().any(|(key, _)| is_named(key, "mode")) {
            return;
        }
        let message = match mode {
            Mode::Off => "this `mode` is not under autoCordon, so it turns the whole webhook off",
            Mode::Enforce if auto_cordon.entries().is_empty() => {
                "this `mode` is not under autoCordon, so autoCordon keeps its default and only reports"
            }
            Mode::Enforce | Mode::Audit => return,
        };
        let help = "if it is meant for autoCordon, indent it; if not, give autoCordon a `mode` of its own";
        self.warn(Risk::MisplacedMode, &["mode"], message, help);
    }

    fn workloads(&mut self, rules: &[WorkloadRule]) {
        for (index, rule) in rules.iter().enumerate() {
            if let (Some((kind, _)), Some(group)) = (&rule.owner, rule.group_without_version()) {
                self.warn(
                    Risk::VersionInOwner,
                    &["workloads", &index.to_string(), "owner"],
                    "the owner's group seems to start with an API version, so the rule would match no pod",
                    format!("unless that is part of the group's name, write {kind}.{group}"),
                );
            }
        }
    }

    fn aliases(&mut self, pool: &str, aliases: &[String]) {
        for (index, alias) in aliases.iter().enumerate() {
            let message = match self.config.resolve(alias) {
                winner if winner == pool => continue,
                winner if winner == alias => format!("the alias {alias} is ignored: a pool has that name"),
                winner => format!("the alias {alias} is ignored: the pool {winner} has it too, and comes first"),
            };
            self.warn(
                Risk::ShadowedAlias,
                &["aliases", &index.to_string()],
                message,
                "give each name or alias to only one pool",
            );
        }
    }

    /// A pool that lists zones has its own warning. For the others, the zones that are named may be all there are.
    fn system_weights(&mut self) {
        let weights = &self.config.defaults.zone_weights;
        let inherits_blindly =
            |view: &PoolView<'_>| view.pool.own.policy.zone_weights.is_none() && view.listed(keys::ZONE).is_none();
        if PoolView::all(self.config, &[]).iter().any(inherits_blindly) {
            self.named_weights(weights);
        }
    }

    fn named_weights(&mut self, weights: &BTreeMap<String, u8>) {
        if weights.len() > 1 && weights.values().all(|weight| *weight == 0) {
            let message = "every zone here has the weight 0, so no zone is chosen unless the cluster has other zones";
            self.warn(Risk::ZeroWeights, &["zoneWeights"], message, ZERO_WEIGHTS_HELP);
        }
    }

    fn pool_weights(&mut self, view: &PoolView<'_>) {
        match view.listed(keys::ZONE) {
            Some(zones) if zones.iter().all(|zone| view.pool.zone_weight(zone) == 0) => {
                let field = if view.pool.own.policy.zone_weights.is_some() { "zoneWeights" } else { "nodeAffinity" };
                let message = "all of the pool's zones have the weight 0, so no zone is chosen, and gangs get no home";
                self.warn(Risk::ZeroWeights, &[field], message, ZERO_WEIGHTS_HELP);
            }
            Some(_) => {}
            None => view.pool.own.policy.zone_weights.iter().for_each(|weights| self.named_weights(weights)),
        }
    }

    fn pool(&mut self, view: &PoolView<'_>) {
        let (own, zones) = (&view.pool.own, view.listed(keys::ZONE));
        if let Some([only]) = view.listed(keys::INSTANCE_TYPE).as_deref() {
            let field = if own.instance_types.is_empty() { "nodeAffinity" } else { "instanceTypes" };
            self.warn(
                Risk::OneInstanceType,
                &[field, keys::INSTANCE_TYPE],
                format!("the pool has only one instance type, so its pods stay Pending when {only} is sold out"),
                "add other types or sizes; `zonespread size` finds a pod size that suits them all",
            );
        }
        let is_soft = |rule: &SpreadRule| rule.when_unsatisfiable == WhenUnsatisfiable::ScheduleAnyway;
        // The chart turns pins on, and a pool that names no strategy then balances.
        let spreads = view.zone_spread().next().is_some() && view.pool.strategy_under(true) == view.pool.strategy;
        if !own.preferred.is_empty() && spreads && view.zone_spread().all(is_soft) {
            self.warn(
                Risk::PreferenceBeatsSpread,
                &["preferredNodeAffinity"],
                "the scheduler puts any preference before ScheduleAnyway spread, so most pods go to the zones with the preferred nodes",
                "make sure that every zone has such nodes, or use `strategy: rotate`",
            );
        }
        if spreads && view.rules.get(keys::ZONE).is_none() {
            self.warn(
                Risk::SpreadWithoutZones,
                &["spread"],
                "the pool lists no zones, so Karpenter spreads its pods over the zones of all NodePools",
                format!("list them under nodeAffinity: `{}: [...]`", keys::ZONE),
            );
        }
        self.pool_weights(view);

        let required = own.required.iter().map(|rule| &*rule.key).collect::<BTreeSet<_>>();
        required.into_iter().for_each(|key| self.label(&["nodeAffinity", key], key));
        for (index, term) in own.preferred.iter().enumerate() {
            for rule in term.rules() {
                self.label(&["preferredNodeAffinity", &index.to_string(), "match", &rule.key], &rule.key);
            }
        }
        for zone in own.policy.zone_weights.iter().flat_map(|weights| weights.keys()) {
            if let Some(zones) = zones.as_ref().filter(|zones| !zones.contains(&zone.as_str())) {
                let message = format!("{zone} has a weight, but is not one of the pool's zones");
                self.warn(
                    Risk::UnknownName,
                    &["zoneWeights", zone],
                    message,
                    format!("the pool's zones are {}", zones.join(", ")),
                );
            }
        }
    }

    /// A pool needs no ConfigMap, so only a name that is nearly that of one is suspect.
    fn pool_name(&mut self, field: &str, name: &str) {
        let mut names: Vec<_> = self.config.pools().map(|(name, _)| name).collect();
        names.sort_unstable();
        let is_configured = self.config.pool(self.config.resolve(name)).is_none_or(|pool| pool.source.is_some());
        if let Some(meant) = closest(name, names).filter(|_| !is_configured) {
            let message = format!("the pool {name} has no ConfigMap");
            self.warn(Risk::UnknownName, &[field], message, format!("did you mean `{meant}`?"));
        }
    }

    fn cordon(&mut self, cordon: &Cordon, now: Timestamp) {
        cordon.pools.iter().flatten().for_each(|pool| self.pool_name("pools", pool));
        if let Some(until) = cordon.until.filter(|_| !cordon.is_live(now)) {
            self.warn(Risk::ExpiredCordon, &["until"], format!("this cordon ended at {until}"), "delete it");
        }
    }

    fn pause(&mut self, pause: &Pause, now: Timestamp) {
        pause.pools.iter().flatten().for_each(|pool| self.pool_name("pools", pool));
        for name in pause.pods_in.iter().flatten().filter(|name| !syntax::is_dns_name(name) || name.contains('.')) {
            let message = format!("no namespace can have the name {name}, so this pauses nothing there");
            self.warn(
                Risk::UnknownName,
                &["podsIn"],
                message,
                "a namespace's name has lower-case letters, digits and '-'",
            );
        }
        if let Some(until) = pause.until
            && !pause.is_live(now)
        {
            self.warn(Risk::ExpiredPause, &["until"], format!("this pause ended at {until}"), "delete it");
        }
    }
}
