//! The keeper's calls to the API server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{DeleteParams, GetParams, ListParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Api, Client};
use serde_json::Value;

use crate::live::clock;
use crate::model::labels::keys;
use crate::model::node::Node;
use crate::pins::fences::FencePod;
use crate::pins::manifest::{TEMPLATE_NAME, Template};
use crate::sources::cluster::list::Collection;
use crate::sources::cluster::{Error, path, successor};
use crate::view::{HomeLease, Ledger};

/// Pods wait while a call hangs, and the next round tries again.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Each is safe to be the last, since another replica or the next round carries on from what is stored.
pub trait Calls {
    async fn list_fences(&self) -> Result<Vec<FencePod>, Error>;
    async fn read_ledger(&self) -> Result<Stored, Error>;
    /// `None` if another replica has changed the Lease since it was read.
    async fn write_ledger(&self, read: &Stored, ledger: Ledger) -> Result<Option<Stored>, Error>;
    /// Returns whether it was written, and the Lease as it now is. It is not if someone else has changed it.
    async fn write_home(&self, lease: &HomeLease) -> Result<(bool, Option<HomeLease>), Error>;
    async fn node(&self, name: &str) -> Result<Option<Node>, Error>;
    async fn template(&self) -> Result<Template, Error>;
    /// The 34 of Kubernetes 1.34.
    async fn minor_version(&self) -> Result<Option<u32>, Error>;
    /// It is no fault if another replica was first.
    async fn create(&self, pod: &Value) -> Result<(), Error>;
    /// It is no fault if the pod does not exist.
    async fn delete(&self, name: &str, uid: Option<&str>) -> Result<(), Error>;
}

pub struct ApiServer {
    client: Client,
    leases: Api<Lease>,
    pods: Api<Pod>,
    fence_namespace: String,
}

/// The ledger, with the Lease that it was read from.
#[derive(Clone, Default)]
pub struct Stored {
    pub lease: Option<ObjectMeta>,
    pub ledger: Arc<Ledger>,
}

async fn call<T, E: Into<Error>>(request: impl Future<Output = Result<T, E>>) -> Result<T, Error> {
    tokio::time::timeout(TIMEOUT, request).await.map_err(|_| Error::Timeout)?.map_err(Into::into)
}

impl ApiServer {
    pub fn new(client: Client, namespace: &str, fence_namespace: String) -> Self {
        let (leases, pods) =
            (Api::namespaced(client.clone(), namespace), Api::namespaced(client.clone(), &fence_namespace));
        Self { client, leases, pods, fence_namespace }
    }

    /// As JSON, because the typed objects would drop the fields that they do not know.
    async fn get(&self, api: &str, plural: &str) -> Result<Value, Error> {
        let path = path(api, Some(&self.fence_namespace), plural);
        let request = Request::new(&path).get(TEMPLATE_NAME, &GetParams::default());
        call(self.client.request(request.map_err(|cause| Error::malformed(&path, cause))?)).await
    }
}

impl Calls for ApiServer {
    async fn list_fences(&self) -> Result<Vec<FencePod>, Error> {
        Ok(call(self.pods.list(&ListParams::default().labels(keys::FENCE))).await?.iter().map(FencePod::of).collect())
    }

    async fn read_ledger(&self) -> Result<Stored, Error> {
        let lease = call(self.leases.get_opt(Ledger::LEASE_NAME)).await?.map(|lease| lease.metadata);
        let ledger = lease.as_ref().map(|lease| Ledger::read(lease, clock::now())).unwrap_or_default();
        Ok(Stored { lease, ledger: Arc::new(ledger) })
    }

    async fn write_ledger(&self, read: &Stored, ledger: Ledger) -> Result<Option<Stored>, Error> {
        let text = serde_json::to_string(&ledger).map_err(|cause| Error::malformed(Ledger::LEASE_NAME, cause))?;
        let metadata = ObjectMeta {
            annotations: Some(BTreeMap::from([(Ledger::ANNOTATION.into(), text)])),
            ..successor(Ledger::LEASE_NAME.into(), read.lease.as_ref(), [(keys::LEASE, "fences")])
        };
        let (lease, params) = (Lease { metadata, spec: None }, PostParams::default());
        let written = match read.lease {
            Some(_) => call(self.leases.replace(Ledger::LEASE_NAME, &params, &lease)).await,
            None => call(self.leases.create(&params, &lease)).await,
        };
        match written {
            Ok(lease) => Ok(Some(Stored { lease: Some(lease.metadata), ledger: Arc::new(ledger) })),
            Err(error) if error.code() == Some(409) || error.code() == Some(404) && read.lease.is_some() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn write_home(&self, lease: &HomeLease) -> Result<(bool, Option<HomeLease>), Error> {
        let name = HomeLease::name_of(lease.run);
        let as_stored =
            async || Ok(call(self.leases.get_opt(&name)).await?.and_then(|stored| HomeLease::read(&stored.metadata)));
        if lease.version.is_none() {
            return as_stored().await.map(|stored| (false, stored));
        }
        match call(self.leases.replace(&name, &PostParams::default(), &lease.to_object())).await {
            Ok(stored) => Ok((true, HomeLease::read(&stored.metadata))),
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok((false, as_stored().await?)),
            Err(error) => Err(error),
        }
    }

    /// By a list, since the view's right to nodes has no `get`.
    async fn node(&self, name: &str) -> Result<Option<Node>, Error> {
        let (of, mut found) =
            (Collection::new("/api/v1/nodes", ListParams::default().fields(&format!("metadata.name={name}"))), None);
        call(of.list(&self.client, |_, json| {
            found = serde_json::from_str(json).ok();
            Ok(())
        }))
        .await?;
        Ok(found)
    }

    async fn template(&self) -> Result<Template, Error> {
        let pod = self.get("/api/v1", "podtemplates").await?["template"].take();
        let daemon_set_uid = match self.get("/apis/apps/v1", "daemonsets").await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => None,
            found => found?["metadata"]["uid"].as_str().map(Into::into),
        };
        Ok(Template { pod, daemon_set_uid })
    }

    async fn minor_version(&self) -> Result<Option<u32>, Error> {
        // Managed clusters write `34+`.
        Ok(call(self.client.apiserver_version()).await?.minor.trim_end_matches('+').parse().ok())
    }

    async fn create(&self, pod: &Value) -> Result<(), Error> {
        let path = self.pods.resource_url();
        let request = Request::new(path).create(&PostParams::default(), pod.to_string().into_bytes());
        match call(self.client.request_text(request.map_err(|cause| Error::malformed(path, cause))?)).await {
            Err(Error::Refused(status)) if status.reason == "AlreadyExists" => Ok(()),
            other => other.map(drop),
        }
    }

    /// With no grace period, since the scheduler obeys a pod until it is gone, and its node may be dead.
    async fn delete(&self, name: &str, uid: Option<&str>) -> Result<(), Error> {
        let only_this = Preconditions { uid: uid.map(Into::into), resource_version: None };
        match call(self.pods.delete(name, &DeleteParams::default().grace_period(0).preconditions(only_this))).await {
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            other => other.map(drop),
        }
    }
}
