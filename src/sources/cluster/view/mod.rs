//! The watches that keep the cluster view current.

mod feed;
mod inputs;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, sleep_until};

use self::feed::Feed;
use super::list::Collection;
use super::watch::Watch;
use super::{UNFINISHED, path};
use crate::live::Live;
use crate::model::autoscaler::AutoscalerStatus;
use crate::view::{HomeLease, Kind};

/// How often the config and the namespaces are compared with those that the view's pods were read under.
const INPUTS_INTERVAL: Duration = Duration::from_secs(2);

/// What the view reads of a kind. `namespace` is the webhook's.
pub fn collection(kind: Kind, namespace: &str) -> (&'static str, Collection) {
    let all = ListParams::default();
    let core = |plural, params| (plural, Collection::new(path("/api/v1", None, plural), params));
    let custom = |api, plural| (plural, Collection::new(path(api, None, plural), ListParams::default()));
    let refusals = |name, fields: &str| {
        let params = ListParams::default().fields(&format!("involvedObject.kind=Pod,{fields}"));
        (name, Collection::new("/api/v1/events", params))
    };
    match kind {
        Kind::KarpenterEvent => refusals("karpenter-events", "source=karpenter,reason=FailedScheduling"),
        Kind::ClusterAutoscalerEvent => {
            refusals("cluster-autoscaler-events", "source=cluster-autoscaler,reason=NotTriggerScaleUp")
        }
        Kind::ClusterAutoscalerStatus => {
            let path = path("/api/v1", Some(AutoscalerStatus::NAMESPACE), "configmaps");
            let named = all.fields(&format!("metadata.name={}", AutoscalerStatus::NAME));
            (AutoscalerStatus::NAME, Collection { only_metadata: true, ..Collection::new(path, named) })
        }
        Kind::StorageClass => custom("/apis/storage.k8s.io/v1", "storageclasses"),
        Kind::Quota => core("resourcequotas", all),
        Kind::NodePool => custom("/apis/karpenter.sh/v1", "nodepools"),
        Kind::NodeClaim => custom("/apis/karpenter.sh/v1", "nodeclaims"),
        Kind::Ec2NodeClass => custom("/apis/karpenter.k8s.aws/v1", "ec2nodeclasses"),
        Kind::AutoModeNodeClass => custom("/apis/eks.amazonaws.com/v1", "nodeclasses"),
        Kind::Node => core("nodes", all),
        // A pod that finishes then comes as a deletion.
        Kind::Pod => core("pods", all.fields(UNFINISHED)),
        Kind::VolumeClaim => core("persistentvolumeclaims", all),
        Kind::Volume => core("persistentvolumes", all),
        Kind::Lease => {
            let path = path("/apis/coordination.k8s.io/v1", Some(namespace), "leases");
            ("leases", Collection::new(path, all.labels(HomeLease::SELECTOR)))
        }
    }
}

pub async fn follow(kind: Kind, client: Client, namespace: String, live: Arc<Live>) {
    let Some(cluster) = &live.cluster else { return };
    // What is kept of a pod depends on both.
    while kind == Kind::Pod && !(live.has_config() && live.has_namespaces()) {
        sleep(Duration::from_millis(20)).await;
    }
    let (name, of) = collection(kind, &namespace);
    let of = Collection { is_optional: kind.is_optional(), is_urgent: matches!(kind, Kind::Node | Kind::Pod), ..of };
    let watch = Watch { name, client, of, live: &live };
    let (feed, refresh) = (Mutex::new(Feed::new(kind, name, &live, cluster, watch.longest_silence())), Notify::new());

    let expire = async {
        loop {
            let next = feed.lock().expire();
            sleep_until(next).await;
        }
    };
    let compare_inputs = async {
        if kind != Kind::Pod {
            return;
        }
        loop {
            sleep(INPUTS_INTERVAL).await;
            if feed.lock().inputs.take_change(&live) {
                refresh.notify_one();
            }
        }
    };
    tokio::join!(watch.run_with(&refresh, |event| feed.lock().tell(event)), expire, compare_inputs);
}
