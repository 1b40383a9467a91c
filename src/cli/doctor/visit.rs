//! One run of `doctor`. A call that the user may not make leaves its check unknown, and the rest go on.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::ServiceReference;

use crate::analysis::doctor::view::ViewState;
use crate::analysis::doctor::{Check, Subject};
use crate::cli::Error;
use crate::cli::input::Connection;

pub struct Visit<'a> {
    pub connection: &'a Connection,
    pub now: Timestamp,
    pub checks: Vec<Check>,
    /// Where the registration sends pods.
    pub service: Option<ServiceReference>,
    pub view_state: Option<ViewState>,
}

impl<'a> Visit<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, now: Timestamp::now(), checks: Vec::new(), service: None, view_state: None }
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
