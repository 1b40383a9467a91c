//! Answers the review of one of our own ConfigMaps, and refuses a broken one with the line and the cause.

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;

use super::Error;
use super::request::{Review, readable_uid};
use super::response::{Response, Status};
use crate::config::{Document, Source};
use crate::manifest::diagnostic::Diagnostic;

/// Two ConfigMaps of 1 MiB, old and new, with room for escapes. Anything larger is not a ConfigMap.
const MAX_REVIEW_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    object: Option<ConfigMap>,
    old_object: Option<ConfigMap>,
}

pub fn validate(body: &[u8]) -> Result<Vec<u8>, Error> {
    let text = simdutf8::compat::from_utf8(body)?;
    let uid = readable_uid(text)?;
    let mut response = Response { uid: &uid, allowed: true, ..Response::default() };
    if let Some(source) = changed_source(text) {
        match source.parse() {
            Ok(Document::Pool(pool)) => {
                let warnings = pool.choices_without_zones().into_iter();
                response.warnings.extend(warnings.map(|(_, warning)| format!("zonespread: {warning}")));
            }
            Ok(_) => {}
            Err(faults) => (response.allowed, response.status) = (false, Some(refusal(&source, &faults))),
        }
    }
    Ok(response.to_json())
}

fn changed_source(text: &str) -> Option<Source> {
    let text = Some(text).filter(|text| text.len() <= MAX_REVIEW_BYTES)?;
    let Change { object, old_object } = serde_json::from_str::<Review<Change>>(text).ok()?.request;
    let source = Source::from_config_map(&object?)?;
    // An edit that leaves the config alone, such as the removal of a finalizer, must not be held up.
    old_object.and_then(|old| Source::from_config_map(&old)).is_none_or(|old| old != source).then_some(source)
}

fn refusal(source: &Source, faults: &[Diagnostic]) -> Status {
    let faults: Vec<_> = faults.iter().map(|fault| source.describe(fault)).collect();
    let message = format!("the ConfigMap {} is not valid zonespread config:\n  {}", source.name, faults.join("\n  "));
    Status { code: 422, reason: "BadRequest", message }
}
