//! The cluster view: whether it is on, may read what it needs, and is in use; and whether the config can do without it.

use super::{Check, Code, Subject, some_of};
use crate::config::{AutoCordonMode, Snapshot, Strategy};
use crate::view::Blindness;

pub const VIEW: Subject<'_> = Subject("cluster view");
pub const AUTO_CORDON: Subject<'_> = Subject("autoCordon");

/// Something that the replicas' account must be allowed to do.
pub struct Right {
    pub group: &'static str,
    pub resource: &'static str,
    pub verbs: &'static [&'static str],
    /// In the webhook's namespace, and not in all.
    pub is_local: bool,
}

const fn watch(resource: &'static str) -> Right {
    Right { group: "", resource, verbs: &["list", "watch"], is_local: false }
}

pub const VIEW_RIGHTS: [Right; 5] = [
    watch("nodes"),
    watch("pods"),
    watch("persistentvolumeclaims"),
    watch("persistentvolumes"),
    Right {
        group: "coordination.k8s.io",
        resource: "leases",
        verbs: &["get", "list", "watch", "create", "update", "delete"],
        is_local: true,
    },
];
pub const CORDON_RIGHTS: [Right; 1] =
    [Right { group: "", resource: "configmaps", verbs: &["create", "update"], is_local: true }];

/// What a dry run showed of one replica's view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Current,
    Blind(Blindness),
}

const GRANT: &str = "upgrade the chart with clusterView.enabled=true, which grants that";

/// `denied` is `None` where the API server could not be asked, and `sight` where no dry run got that far.
pub fn on(denied: Option<&[String]>, sight: Option<Sight>) -> Check {
    let blind = "so it decides as if the view were off";
    let logs = "see in its logs why a watch fails, and whether it runs out of memory";
    match (denied, sight) {
        (Some(denied @ [_, ..]), _) => {
            let denied = some_of(denied.iter().map(String::as_str));
            VIEW.error(Code::ViewForbidden, format!("it is on, but the replicas may not {denied}"), GRANT)
        }
        (_, Some(Sight::Blind(Blindness::Forbidden))) => {
            VIEW.error(Code::ViewForbidden, format!("a replica was refused a watch, {blind}"), GRANT)
        }
        (_, Some(Sight::Blind(Blindness::Stale))) => {
            VIEW.warning(Code::ViewStale, format!("a replica's is stale, {blind}"), logs)
        }
        (_, Some(Sight::Blind(Blindness::NotSynced))) => {
            let help = format!("if it has only just started, run this again; else {logs}");
            VIEW.warning(Code::ViewStale, format!("a replica's is not synced yet, {blind}"), help)
        }
        (_, Some(Sight::Current)) => VIEW.ok("on, and current on the replica that answered"),
        (_, None) => {
            VIEW.unknown("it is on, but whether it is current shows only in the metric zonespread_view_synced")
        }
    }
}

/// What the config asks for that does not happen without the view.
pub fn off(config: &Snapshot) -> Vec<Check> {
    let turn_on = "upgrade the chart with clusterView.enabled=true";
    let mut checks = Vec::new();
    if wants_cordons(config) {
        let message = "its mode is enforce, but the cluster view is off, so no zone is judged";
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
