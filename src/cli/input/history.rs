//! What the replicas have published about the zones: their free addresses, and when symptoms began.

use k8s_openapi::api::coordination::v1::Lease;

use super::Connection;
use crate::health::History;
use crate::sources::cluster;

/// Empty if the replicas have published nothing.
pub fn in_namespace(connection: &Connection, namespace: &str) -> Result<History, cluster::Error> {
    let path = cluster::path("/apis/coordination.k8s.io/v1", Some(namespace), &format!("leases/{}", History::LEASE));
    let lease = connection.get_as::<Lease>(&path)?;
    Ok(lease.and_then(|lease| History::from_lease(&lease.metadata)).unwrap_or_default())
}
