//! The cluster view: whether it is on, may read what it needs, and is in use; and whether the config can do without it.

use super::{Check, Code, Subject, some_of};
use crate::config::{AutoCordonMode, Snapshot, Strategy};
use crate::model::autoscaler::AutoscalerStatus;
use crate::view::Blindness;

pub const VIEW: Subject<'_> = Subject("cluster view");
pub const AUTO_CORDON: Subject<'_> = Subject("autoCordon");

/// Something that the replicas' account must be allowed to do.
pub struct Right {
    pub group: &'static str,
    pub resource: &'static str,
    pub verbs: &'static [&'static str],
    /// In one namespace, and not in all.
    pub is_local: bool,
    /// The only object that it is needed for.
    pub name: Option<&'static str>,
}

impl Right {
    pub(super) const fn local(group: &'static str, resource: &'static str, verbs: &'static [&'static str]) -> Self {
        Self { group, resource, verbs, is_local: true, name: None }
    }
}

const fn watch(group: &'static str, resource: &'static str) -> Right {
    Right { is_local: false, ..Right::local(group, resource, &["list", "watch"]) }
}

pub const VIEW_RIGHTS: [Right; 5] = [
    watch("", "nodes"),
    watch("", "pods"),
    watch("", "persistentvolumeclaims"),
    watch("", "persistentvolumes"),
    Right::local("coordination.k8s.io", "leases", &["get", "list", "watch", "create", "update", "delete"]),
];
pub const NODE_POOL_RIGHTS: [Right; 2] = [watch("karpenter.sh", "nodepools"), watch("karpenter.sh", "nodeclaims")];
/// The view is current without these. The last is in `kube-system`.
pub const OPTIONAL_RIGHTS: [Right; 4] = [
    watch("", "events"),
    watch("", "resourcequotas"),
    watch("storage.k8s.io", "storageclasses"),
    Right { name: Some(AutoscalerStatus::NAME), ..Right::local("", "configmaps", &["list", "watch"]) },
];
pub const CORDON_RIGHTS: [Right; 1] = [Right::local("", "configmaps", &["create", "update"])];

/// What a dry run showed of one replica's view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViewState {
    Current,
    Blind(Blindness),
    /// It has the nodes and the pods, but not the volumes or their claims.
    BlindToVolumes(Blindness),
}

const GRANT: &str = "apply the chart again, which grants that";

/// `denied` is `None` if the API server could not be asked, and `state` if no dry run showed it.
pub fn on(denied: Option<&[String]>, state: Option<ViewState>) -> Check {
    if let Some(denied @ [_, ..]) = denied {
        let denied = some_of(denied.iter().map(String::as_str));
        return VIEW.error(Code::ViewForbidden, format!("it is on, but the replicas may not {denied}"), GRANT);
    }
    let (why, what, pods) = match state {
        None => {
            return VIEW.unknown("it is on, but no dry run showed whether it is current: see zonespread_view_synced");
        }
        Some(ViewState::Current) => return VIEW.ok("on, and current on the replica that answered"),
        Some(ViewState::Blind(why)) => (why, "nodes or pods", "all pods"),
        Some(ViewState::BlindToVolumes(why)) => (why, "volumes or their claims", "pods with a volume claim"),
    };
    let effect = format!("so it decides on {pods} as if the view were off");
    let logs = "see in its logs why a watch fails, and whether it runs out of memory";
    match why {
        Blindness::Forbidden => {
            VIEW.error(Code::ViewForbidden, format!("a replica may not watch {what}, {effect}"), GRANT)
        }
        Blindness::Stale => {
            VIEW.warning(Code::ViewStale, format!("a replica has lost its watch of {what}, {effect}"), logs)
        }
        Blindness::NotSynced => VIEW.warning(
            Code::ViewStale,
            format!("a replica has not listed {what} yet, {effect}"),
            format!("if it has only just started, run this again. Otherwise {logs}"),
        ),
    }
}

/// `denied` is of the [`OPTIONAL_RIGHTS`].
pub fn partly_forbidden(denied: &[String]) -> Option<Check> {
    let names = some_of(denied.iter().map(String::as_str));
    let message = format!("the replicas may not {names}, so they pin fewer pods, or lift pins later than they could");
    (!denied.is_empty()).then(|| VIEW.warning(Code::ViewForbidden, message, GRANT))
}

/// What the config asks for that does not happen without the view.
pub fn off(config: &Snapshot) -> Vec<Check> {
    let turn_on = "upgrade the chart with clusterView.enabled=true";
    let mut checks = Vec::new();
    if wants_cordons(config) {
        let message = "its mode is enforce, but the cluster view is off, so zonespread checks no zone's health";
        checks.push(AUTO_CORDON.warning(
            Code::ViewOff,
            message,
            format!("{turn_on} and clusterView.writeCordons=true"),
        ));
    }
    let zoneless = config.pools().filter(|(_, pool)| !pool.own.choices_without_zones().is_empty());
    let zoneless = some_of(std::collections::BTreeSet::from_iter(zoneless.map(|(name, _)| name)));
    let mut pools = config.pools().map(|(_, pool)| pool).chain([&config.defaults]);
    if !zoneless.is_empty() {
        let message = format!("it is off, so no zone is chosen in the pools that list none: {zoneless}");
        checks.push(VIEW.warning(Code::ViewOff, message, format!("list their zones, or {turn_on}")));
    } else if pools.any(|pool| [pool.strategy, pool.gang_strategy].contains(&Strategy::Balance)) {
        checks.push(VIEW.ok("off, so balance acts as rotate"));
    }
    checks
}

pub fn wants_cordons(config: &Snapshot) -> bool {
    config.auto_cordon.mode == AutoCordonMode::Enforce
}

pub fn cordons(denied: Option<&[String]>) -> Check {
    match denied {
        None => AUTO_CORDON.unknown("its mode is enforce, but you may not ask whether the replicas can write cordons"),
        Some([]) => AUTO_CORDON.ok("the replicas may write cordons"),
        Some(_) => AUTO_CORDON.warning(
            Code::CannotCordon,
            "its mode is enforce, but the replicas may not write ConfigMaps, so it only reports",
            "upgrade the chart with clusterView.writeCordons=true, or set `mode: report`",
        ),
    }
}
