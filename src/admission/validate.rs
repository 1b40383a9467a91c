//! Answers the review of one of our own ConfigMaps, and refuses a broken one with the line and the cause.

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;

use super::Error;
use super::request::{Review, readable_uid};
use super::response::{Response, Status};
use crate::config::Source;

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
    let status = refusal(text).map(|message| Status { code: 422, reason: "BadRequest", message });
    Ok(Response { uid: &uid, allowed: status.is_none(), status, ..Response::default() }.to_json())
}

fn refusal(text: &str) -> Option<String> {
    let text = Some(text).filter(|text| text.len() <= MAX_REVIEW_BYTES)?;
    let Change { object, old_object } = serde_json::from_str::<Review<Change>>(text).ok()?.request;
    let source = Source::from_config_map(&object?)?;
    // An edit that leaves the config alone, such as the removal of a finalizer, must not be held up.
    if old_object.and_then(|old| Source::from_config_map(&old)).is_some_and(|old| old == source) {
        return None;
    }
    let faults: Vec<_> = source.parse().err()?.iter().map(|fault| source.describe(fault)).collect();
    Some(format!("the ConfigMap {} is not valid zonespread config:\n  {}", source.name, faults.join("\n  ")))
}
