//! Reading as much as the user may. A team often has rights only in its own namespace, so a refusal is only noted.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::ListParams;

use super::{ClusterArgs, ConfigArgs, Connection, history, inventory};
use crate::analysis::inventory::Inventory;
use crate::analysis::report::Unseen;
use crate::cli::Error;
use crate::config::Config;
use crate::health::History;
use crate::manifest::objects::Object;
use crate::sources::cluster;
use crate::view::{HomeLease, Kind, Ledger};

#[derive(Default)]
pub struct Reader {
    pub unseen: BTreeSet<Unseen>,
    /// The error for a caller that cannot do without the config.
    pub config_refusal: Option<Error>,
}

/// What the replicas have written into their Leases.
#[derive(Default)]
pub struct Published {
    pub history: History,
    pub homes: Vec<HomeLease>,
    /// `None` if it was not read.
    pub ledger: Option<Arc<Ledger>>,
}

impl Reader {
    /// `None` if RBAC refused.
    pub fn allowed<T>(&mut self, what: Unseen, result: Result<T, impl Into<Error>>) -> Result<Option<T>, Error> {
        match result.map_err(Into::into) {
            Err(error) if error.code() == Some(403) => {
                self.unseen.insert(what);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// The defaults, if the user may not read the cluster's.
    pub fn config(&mut self, args: &ConfigArgs, cluster: &ClusterArgs) -> Result<Config, Error> {
        let error = match args.load(cluster) {
            Ok(config) => return Ok(config),
            Err(error) => error,
        };
        let is_refused = match error {
            Error::Usage(_) => args.paths.is_empty() && may_not_find_install(cluster)?,
            _ => error.code() == Some(403),
        };
        if !is_refused {
            return Err(error);
        }
        self.unseen.insert(Unseen::Config);
        self.config_refusal = Some(error);
        Ok(Config::from_iter([]))
    }

    /// `None` if there is no install, or if the user may not find it. Then `what` cannot be seen either.
    pub fn webhook_namespace(&mut self, cluster: &ClusterArgs, what: Unseen) -> Result<Option<String>, Error> {
        let found = cluster.find_webhook_namespace().ok();
        if found.is_none() && may_not_find_install(cluster)? {
            self.unseen.insert(what);
        }
        Ok(found)
    }

    /// Every node, and the pods of one namespace or of all. Only those pods must be readable.
    ///
    /// Room depends on every pod. So it tries to read them all if `needs_room` says so of the ones that were asked for.
    pub fn inventory(
        &mut self,
        connection: &Connection,
        namespace: Option<&str>,
        needs_room: impl FnOnce(&Inventory) -> bool,
    ) -> Result<(Inventory, bool), Error> {
        let pods_in = |namespace| {
            let (mut inventory, unfinished) = (Inventory::default(), ListParams::default().fields(cluster::UNFINISHED));
            add(connection, &cluster::path("/api/v1", namespace, "pods"), unfinished, &mut inventory)
                .map(|()| inventory)
        };
        let (mut inventory, mut has_every_pod) = (pods_in(namespace)?, namespace.is_none());
        if !has_every_pod
            && needs_room(&inventory)
            && let Some(all) = self.allowed(Unseen::OtherPods, pods_in(None))?
        {
            (inventory, has_every_pod) = (all, true);
        }
        // Pods before nodes, so that a node that is new by then is known.
        for (what, path) in [(Unseen::Nodes, "/api/v1/nodes"), (Unseen::Namespaces, "/api/v1/namespaces")] {
            self.allowed(what, add(connection, path, ListParams::default(), &mut inventory))?;
        }
        if !self.unseen.contains(&Unseen::Nodes) {
            if !inventory::add_autoscaler(connection, &mut inventory)?.is_empty() {
                self.unseen.insert(Unseen::Autoscaler);
            }
            if !inventory::add_cluster_autoscalers_status(connection, &mut inventory)? {
                self.unseen.insert(Unseen::ClusterAutoscaler);
            }
            // Volumes and Events bear only on pods that wait.
            let waiting = || inventory.pods.iter().filter(|pod| pod.node().is_none());
            let storage = waiting().any(|pod| pod.spec.has_claim()).then_some(inventory::STORAGE);
            let events = waiting().next().map(|_| [Kind::KarpenterEvent, Kind::ClusterAutoscalerEvent]);
            for kind in storage.into_iter().flatten().chain(events.into_iter().flatten()) {
                let (_, of) = cluster::view::collection(kind, "");
                self.allowed(Unseen::of(kind), add(connection, &of.path, of.params, &mut inventory))?;
            }
        }
        inventory.settle();
        Ok((inventory, has_every_pod))
    }

    pub fn published(&mut self, cluster: &ClusterArgs, now: Timestamp) -> Result<Published, Error> {
        let Some(namespace) = self.webhook_namespace(cluster, Unseen::Leases)? else { return Ok(Published::default()) };
        let (connection, (_, homes)) = (cluster.connect()?, cluster::view::collection(Kind::Lease, &namespace));
        let fences = connection.get_as::<Lease>(&format!("{}/{}", homes.path, Ledger::LEASE_NAME));
        let fences = self.allowed(Unseen::Leases, fences)?;
        let homes = self.allowed(Unseen::Leases, connection.list_as::<Lease>(&homes.path, homes.params))?;
        Ok(Published {
            history: self.allowed(Unseen::Leases, history::in_namespace(connection, &namespace))?.unwrap_or_default(),
            homes: homes.iter().flatten().filter_map(|lease| HomeLease::read(&lease.metadata)).collect(),
            ledger: fences.map(|lease| Arc::new(Ledger::read(&lease.unwrap_or_default().metadata, now))),
        })
    }
}

fn may_not_find_install(cluster: &ClusterArgs) -> Result<bool, Error> {
    let is_forbidden = |error: Error| error.code() == Some(403);
    Ok(cluster.webhook_namespace.is_none() && cluster.connect()?.registrations().is_err_and(is_forbidden))
}

fn add(connection: &Connection, path: &str, params: ListParams, inventory: &mut Inventory) -> Result<(), Error> {
    Ok(connection.list(path, params, &mut |object: Object<'_>| Ok(inventory.add(object).map(drop)?))?)
}
