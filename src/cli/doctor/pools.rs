//! The calls for the nodes and the NodePools.

use kube::api::ListParams;

use super::visit::Visit;
use crate::analysis::doctor::nodes::{self, NODES};
use crate::analysis::doctor::{Subject, pools};
use crate::cli::Error;
use crate::cli::input::inventory;
use crate::config::Snapshot;
use crate::model::node_pool::NodePool;

impl Visit<'_> {
    pub fn pools(&mut self, config: Option<&Snapshot>, has_view: bool) -> Result<(), Error> {
        let Some(nodes) = self.if_allowed(NODES, inventory::nodes(self.connection))? else { return Ok(()) };
        self.checks.extend(nodes::nodes(&nodes, config, has_view, self.now));
        let Some(config) = config else { return Ok(()) };
        // Without the NodePools, every pool that has scaled to zero would look stranded.
        if let Some(node_pools) = self.if_allowed(Subject("pools"), self.node_pools())? {
            self.checks.extend(pools::pools(config, &nodes, &node_pools, has_view, self.now));
        }
        Ok(())
    }

    /// None, where Karpenter's CRD does not exist.
    fn node_pools(&self) -> Result<Vec<NodePool>, Error> {
        let Some(group) = self.connection.get("/apis/karpenter.sh")? else { return Ok(Vec::new()) };
        let version = group["preferredVersion"]["version"].as_str().unwrap_or("v1");
        match self.connection.list_as(&format!("/apis/karpenter.sh/{version}/nodepools"), ListParams::default()) {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            other => Ok(other?),
        }
    }
}
