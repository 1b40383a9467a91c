//! Writes the answering AdmissionReview.

use base64::Engine;
use serde::Serialize;

use super::Summary;

/// The vectorised encoder, where there is one.
fn base64() -> impl Engine {
    cfg_select! {
        any(target_arch = "x86_64", target_arch = "aarch64") => base64::engine::Simd::standard(Default::default()),
        _ => base64::prelude::BASE64_STANDARD,
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response<'a> {
    pub uid: &'a str,
    pub allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit_annotations: Option<&'a Summary<'a>>,
    #[serde(skip)]
    pub patch: Option<&'a [u8]>,
}

#[derive(Serialize)]
pub struct Status {
    pub code: u16,
    pub reason: &'static str,
    pub message: String,
}

impl Response<'_> {
    pub fn to_json(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(384 + self.patch.map_or(0, |patch| patch.len() * 4 / 3));
        out.extend_from_slice(br#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":"#);
        // Strings and numbers always serialize, and memory takes them all.
        let _ = serde_json::to_writer(&mut out, self);
        if let Some(patch) = self.patch {
            // Base64 needs no escaping, so it goes straight into the object, in place of its closing brace.
            out.pop();
            out.extend_from_slice(br#","patchType":"JSONPatch","patch":""#);
            let start = out.len();
            out.resize(start + patch.len().div_ceil(3) * 4, 0);
            let _ = base64().encode_slice(patch, &mut out[start..]);
            out.extend_from_slice(br#""}"#);
        }
        out.push(b'}');
        out
    }
}
