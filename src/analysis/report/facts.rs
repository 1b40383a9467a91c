//! What a command knows of the cluster and of the install, and what it was not allowed to see.

use std::collections::BTreeSet;

use bounded_static::ToBoundedStatic;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::analysis::inventory::Fences;
use crate::analysis::replay::Replay;
use crate::config::{Config, Pause, Strategy};
use crate::model::labels::keys;
use crate::model::pod::{OwnedPod, Pod};
use crate::placement::{Context, Record, decide, observe};
use crate::view::{Kind, Ledger, PodInfo, View};

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// The defaults, if `unseen` has the config.
    pub config: &'a Config,
    /// `None` if no nodes were read. The command may have a view although the webhook has none.
    pub view: Option<&'a View>,
    pub install: Install,
    /// `None` if the Lease `fences` was not read.
    pub ledger: Option<&'a Ledger>,
    /// `None` if their pods were not read.
    pub fences: Option<&'a Fences>,
    pub unseen: &'a BTreeSet<Unseen>,
    pub now: Timestamp,
}

/// How the webhook runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Install {
    pub has_view: bool,
    pub has_pins: bool,
}

/// Something that RBAC kept from the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Unseen {
    #[strum(to_string = "zonespread's config, so pools, cordons, pauses and what a new pod would get are unknown")]
    Config,
    #[strum(to_string = "the nodes, so each pod's zone and each zone's free room are unknown")]
    Nodes,
    #[strum(to_string = "the pods of other namespaces, so zones may have less room than it seems")]
    OtherPods,
    #[strum(to_string = "namespaces, so their flags and pools are ignored")]
    Namespaces,
    #[strum(to_string = "zonespread's Deployment, so whether it has the cluster view and pins on is a guess")]
    Install,
    #[strum(
        to_string = "zonespread's Leases, so homes, lifts, stalled and costly zones and free addresses are unknown"
    )]
    Leases,
    #[strum(to_string = "volumes or their claims, so the zones that they tie a pod to are unknown")]
    Volumes,
    #[strum(to_string = "NodePools, NodeClaims or node classes, so where nodes can be added is not certain")]
    Autoscaler,
    #[strum(to_string = "Cluster Autoscaler's status in kube-system, so whether it runs is unknown")]
    ClusterAutoscaler,
    #[strum(to_string = "Events, so what an autoscaler has said of a pod is unknown")]
    Events,
}

impl Unseen {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Node => Self::Nodes,
            Kind::Pod => Self::OtherPods,
            Kind::Quota => Self::Namespaces,
            Kind::VolumeClaim | Kind::Volume | Kind::StorageClass => Self::Volumes,
            Kind::Lease => Self::Leases,
            Kind::NodePool | Kind::NodeClaim | Kind::Ec2NodeClass | Kind::AutoModeNodeClass => Self::Autoscaler,
            Kind::ClusterAutoscalerStatus => Self::ClusterAutoscaler,
            Kind::KarpenterEvent | Kind::ClusterAutoscalerEvent => Self::Events,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PauseInForce {
    /// Of its ConfigMap.
    pub name: String,
    /// `None` for all, as in `pods_in`.
    pub pools: Option<Vec<String>>,
    pub pods_in: Option<Vec<String>>,
    pub all_changes: bool,
    pub until: Option<Timestamp>,
    pub reason: Option<String>,
}

impl From<&Pause> for PauseInForce {
    fn from(pause: &Pause) -> Self {
        let Pause { name, pools, pods_in, all_changes, until, reason } = pause.clone();
        Self { name, pools, pods_in, all_changes, until, reason }
    }
}

impl Install {
    /// For when the Deployment cannot be read: only the view writes an id into a record, and only it can `balance`.
    pub fn guess(config: &Config, pods: impl Iterator<Item = OwnedPod>) -> Self {
        let (mut guess, mut has_records) = (Self::default(), false);
        for pod in pods {
            guess.has_pins |= pod.label(keys::FENCE).is_some();
            let Some(record) = Record::of(&pod) else { continue };
            has_records = true;
            guess.has_view |= record.stamp.is_some_and(|stamp| stamp.admission.is_some());
            guess.has_pins |= pod.label(keys::PIN).is_some();
        }
        let mut pools = config.snapshot.pools().map(|(_, pool)| pool).chain([&config.snapshot.defaults]);
        guess.has_view |= guess.has_pins || !has_records && pools.any(|pool| pool.strategy == Strategy::Balance);
        guess
    }
}

impl<'a> Facts<'a> {
    pub fn has_config(&self) -> bool {
        !self.unseen.contains(&Unseen::Config)
    }

    /// The view, if the webhook decides by one.
    pub fn webhooks_view(&self) -> Option<&'a View> {
        if self.install.has_view { self.view } else { None }
    }

    pub fn context<'p>(&self, namespace: &'p str) -> Context<'p>
    where
        'a: 'p,
    {
        Context { pins: self.install.has_pins, ..Context::new(namespace, self.config.namespace(namespace), self.now) }
    }

    /// What the webhook would answer if the pod were created now.
    pub fn decide<'p>(&self, written: &'p Pod<'p>, namespace: &'p str) -> Replay<'p>
    where
        'a: 'p,
    {
        let decision = decide(&self.config.snapshot, self.webhooks_view(), written, self.context(namespace));
        Replay { config: self.config, pod: written, namespace, decision }
    }

    /// What the webhook's view keeps of a stored pod.
    pub fn observe(&self, pod: &Pod<'_>) -> PodInfo {
        observe(&self.config.snapshot, pod.to_static(), self.config.namespace(pod.namespace()), self.now)
    }

    /// `None` if the config was not read.
    pub fn patience(&self, replay: &Replay<'_>) -> Option<SignedDuration> {
        let pool = if self.has_config() { replay.pool().rules } else { None };
        pool.map(|pool| pool.patience)
    }

    /// The pauses in force for the pods of one namespace, or of any.
    pub fn pauses(&self, namespace: Option<&str>) -> Vec<PauseInForce> {
        let covers = |pause: &Pause| match (&pause.pods_in, namespace) {
            (Some(names), Some(namespace)) => names.iter().any(|name| name == namespace),
            _ => true,
        };
        let all = self.config.snapshot.pauses.iter().map(|pause| &**pause);
        all.filter(|pause| pause.is_live(self.now) && covers(pause)).map(Into::into).collect()
    }
}
