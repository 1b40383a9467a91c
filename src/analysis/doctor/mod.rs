//! Verdicts on an install and on its pools, from facts that the command has gathered.

pub mod addresses;
mod code;
pub mod growth;
pub mod image;
pub mod install;
pub mod ledger;
pub mod nodes;
pub mod pause;
pub mod pins;
pub mod pools;
pub mod probe;
mod spread;
mod supply;
pub mod view;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::api::core::v1::Namespace;
use serde::Serialize;

pub use self::code::Code;
pub use self::supply::Supply;

/// What the replicas are known to run with.
#[derive(Clone, Copy, Default)]
pub struct Features {
    pub view: bool,
    pub pins: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// It could not be checked, which is no finding.
    Unknown,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub status: Status,
    /// What was checked: `registration`, `dry run`, `pool batch`.
    pub subject: String,
    /// Only findings have one.
    pub code: Option<Code>,
    pub message: String,
    /// What to do. Every finding has one.
    pub help: Option<String>,
}

/// What is being checked, as the start of each verdict on it.
#[derive(Clone, Copy)]
pub struct Subject<'a>(pub &'a str);

impl Subject<'_> {
    pub fn ok(self, message: impl Into<String>) -> Check {
        Check { status: Status::Ok, subject: self.0.into(), code: None, message: message.into(), help: None }
    }

    pub fn unknown(self, message: impl Into<String>) -> Check {
        Check { status: Status::Unknown, ..self.ok(message) }
    }

    pub fn warning(self, code: Code, message: impl Into<String>, help: impl Into<String>) -> Check {
        Check { status: Status::Warning, code: Some(code), help: Some(help.into()), ..self.ok(message) }
    }

    pub fn error(self, code: Code, message: impl Into<String>, help: impl Into<String>) -> Check {
        Check { status: Status::Error, ..self.warning(code, message, help) }
    }
}

/// Whether the API server sends the namespace's pods to the webhook.
pub fn selects(hook: &MutatingWebhook, namespace: &Namespace) -> bool {
    use kube::core::{Selector, SelectorExt};
    let selector = hook.namespace_selector.clone().and_then(|selector| Selector::try_from(selector).ok());
    selector.is_none_or(|selector| selector.matches(&namespace.metadata.labels.clone().unwrap_or_default()))
}

/// The first few names, and how many more there are.
fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 6;
    let names = Vec::from_iter(names);
    match names.split_at_checked(SHOWN) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
