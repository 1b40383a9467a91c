//! The ConfigMaps in the webhook's namespace.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, Client};

use super::list::Collection;
use super::watch::{Change, Watch};
use super::{events, path};
use crate::config::{Source, Store};
use crate::live::Live;
use crate::model::labels::keys;

pub async fn follow(client: Client, namespace: String, live: Arc<Live>) {
    let of =
        Collection::new(path("/api/v1", Some(&namespace), "configmaps"), ListParams::default().labels(keys::CONFIG));
    let watch = Watch { name: "configmaps", client: client.clone(), of, live: &live };
    let mut store = Store::default();
    let on_change = |change: Change<(String, Option<Source>)>| {
        match change {
            Change::Listed(all) => store.replace(all.into_iter().filter_map(|(_, source)| source)),
            Change::Applied((_, Some(source))) => store.apply(source),
            Change::Applied((id, None)) | Change::Deleted((id, _)) => store.remove(&id),
        }
        let problems = live.publish(&store);
        if !problems.is_empty() {
            tokio::spawn(events::report(Api::namespaced(client.clone(), &namespace), namespace.clone(), problems));
        }
    };
    watch.follow(|map: ConfigMap| (Source::id_of(&map), Source::from_config_map(&map)), on_change).await;
}
