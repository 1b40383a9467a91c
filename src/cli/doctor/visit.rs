//! One run of `doctor`. A call that the user may not make leaves its check unknown, and the rest go on.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ServiceReference};
use serde_json::json;

use crate::analysis::doctor::view::ViewState;
use crate::analysis::doctor::{Check, Subject};
use crate::cli::Error;
use crate::cli::input::Connection;

pub struct Visit<'a> {
    pub connection: &'a Connection,
    pub now: Timestamp,
    pub checks: Vec<Check>,
    pub registration: Option<MutatingWebhookConfiguration>,
    /// Where the registration sends pods.
    pub service: Option<ServiceReference>,
    pub view_state: Option<ViewState>,
}

impl<'a> Visit<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            now: Timestamp::now(),
            checks: Vec::new(),
            registration: None,
            service: None,
            view_state: None,
        }
    }

    /// RBAC and a policy both refuse a pod with 403. This tells them apart.
    pub fn may_create_pods(&self, namespace: &str) -> Result<bool, Error> {
        let what = json!({"verb": "create", "resource": "pods", "namespace": namespace});
        let (path, review) =
            ("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", json!({"spec": {"resourceAttributes": what}}));
        Ok(self.connection.send("POST", path, Some(&review))?.object["status"]["allowed"] == true)
    }

    pub fn if_allowed<T>(
        &mut self,
        subject: Subject<'_>,
        result: Result<T, impl Into<Error>>,
    ) -> Result<Option<T>, Error> {
        match result.map_err(Into::into) {
            Err(error) if error.code() == Some(403) => {
                self.checks.push(subject.unknown(error.to_string()));
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
