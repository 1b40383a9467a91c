//! The call for the replicas' pods, which show with the fences where the image runs.

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;

use super::pins::Fences;
use super::view::Replica;
use super::visit::Visit;
use crate::analysis::doctor::image::{self, IMAGE};
use crate::cli::Error;
use crate::sources::cluster;
use crate::view::View;

impl Visit<'_> {
    pub fn image(&mut self, replica: &Replica, fences: Fences, view: &View) -> Result<(), Error> {
        let path = cluster::path("/api/v1", Some(&replica.namespace), "pods");
        let pods =
            self.connection.list_as::<Pod>(&path, ListParams::default().labels("app.kubernetes.io/name=zonespread"));
        if let Some(mut pods) = self.if_allowed(IMAGE, pods)? {
            pods.extend(fences.pods);
            let templates = Vec::from_iter([&replica.pod].into_iter().chain(&fences.template));
            self.checks.extend(image::architectures(view, &templates, &pods));
        }
        Ok(())
    }
}
