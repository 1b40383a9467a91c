//! An object's JSON as an event for the view: the same for the server's watches and for the commands.

use std::ops::Deref;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::observe;
use crate::config::{Namespace, Snapshot};
use crate::model::pod::Pod;
use crate::model::text::Text;
use crate::view::{self, Event, HomeLease, Key, Kind};

#[derive(Deserialize)]
struct Object<M> {
    metadata: M,
}

/// `None` for a Lease that holds no run's homes.
pub fn read<N: Deref<Target = Namespace>>(
    kind: Kind,
    json: &str,
    config: &Snapshot,
    namespace: impl FnOnce(&str) -> N,
    now: Timestamp,
) -> serde_json::Result<Option<Event>> {
    Ok(Some(match kind {
        Kind::Node => Event::Node(serde_json::from_str(json)?),
        Kind::VolumeClaim => Event::VolumeClaim(serde_json::from_str(json)?),
        Kind::Volume => Event::Volume(serde_json::from_str(json)?),
        Kind::NodePool => Event::NodePool(serde_json::from_str(json)?),
        Kind::NodeClaim => Event::NodeClaim(serde_json::from_str(json)?),
        Kind::Ec2NodeClass | Kind::AutoModeNodeClass => Event::NodeClass(kind, serde_json::from_str(json)?),
        Kind::StorageClass => Event::StorageClass(serde_json::from_str(json)?),
        Kind::Quota => Event::Quota(serde_json::from_str(json)?),
        Kind::KarpenterEvent | Kind::ClusterAutoscalerEvent => Event::Refusal(serde_json::from_str(json)?),
        Kind::ClusterAutoscalerStatus => Event::ClusterAutoscalerStatus(serde_json::from_str(json)?),
        Kind::Lease => {
            return Ok(HomeLease::read(&serde_json::from_str::<Object<ObjectMeta>>(json)?.metadata).map(Event::Lease));
        }
        Kind::Pod => {
            let pod = Pod::read_stored(json)?;
            let namespace = namespace(pod.namespace());
            Event::Pod(observe(config, pod, &namespace, now))
        }
    }))
}

/// It reads so little that it works on an object which is otherwise unreadable.
pub fn key_of(kind: Kind, json: &str) -> Option<Key> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct Names<'a> {
        name: Text<'a>,
        namespace: Text<'a>,
        uid: Text<'a>,
    }

    let Names { name, namespace, uid } = serde_json::from_str::<Object<Names<'_>>>(json).ok()?.metadata;
    match kind {
        Kind::Pod => Some(view::key([&*uid])),
        Kind::KarpenterEvent | Kind::ClusterAutoscalerEvent => {
            Some(Event::Refusal(serde_json::from_str(json).ok()?).subject().1)
        }
        Kind::VolumeClaim | Kind::Quota => Some(view::key([&*namespace, &*name])),
        Kind::Lease => HomeLease::run_of(&name),
        _ => Some(view::key([&*name])),
    }
}
