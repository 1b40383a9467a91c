//! Reads an AdmissionReview in one pass, borrowing from its text.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::trim::trim;
use crate::model::labels::keys;
use crate::model::pod::{MAX_RULES_BYTES, Outline, Pod};
use crate::model::text::Text;
use crate::placement::Skip;

/// Trimming copies what it keeps, which for a huge review would be more than the server has budgeted.
const MAX_TRIMMED_BYTES: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the body is not UTF-8: {0}")]
    Encoding(#[from] simdutf8::compat::Utf8Error),
    #[error("the body is not an AdmissionReview with a request.uid: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the AdmissionReview has an empty request.uid")]
    EmptyUid,
}

/// The JSON that a [`Request`] borrows from.
pub struct ReviewText<'a>(Cow<'a, str>, &'a [u8]);

impl<'a> ReviewText<'a> {
    pub fn new(body: &'a [u8]) -> Result<Self, Error> {
        let text = simdutf8::compat::from_utf8(body)?;
        Ok(Self(if text.len() > MAX_TRIMMED_BYTES { text.into() } else { trim(text) }, body))
    }
}

/// A review whose uid could be read, and which will therefore be answered.
#[derive(Debug)]
pub struct Request<'a> {
    pub uid: Text<'a>,
    pub namespace: Text<'a>,
    pub dry_run: bool,
    /// It is the update that removes the pod's last gate. `pod` then has the gates that it had before.
    pub is_ungating: bool,
    /// As it came, before the trim.
    pub(super) body: &'a [u8],
    /// The pod that is being created, or why there is none to decide on.
    pub pod: Result<Pod<'a>, Skip>,
}

#[derive(Deserialize)]
pub(super) struct Review<R> {
    pub request: R,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a, O: Deserialize<'de>"))]
struct Fields<'a, O> {
    uid: Text<'a>,
    #[serde(default)]
    namespace: Text<'a>,
    #[serde(default)]
    operation: Text<'a>,
    #[serde(default)]
    sub_resource: Text<'a>,
    kind: Option<Kind<'a>>,
    dry_run: Option<bool>,
    object: Option<O>,
    old_object: Option<O>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Kind<'a> {
    group: Text<'a>,
    kind: Text<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct UidOnly<'a> {
    uid: Text<'a>,
}

impl<'a> Request<'a> {
    pub fn parse(ReviewText(text, body): &'a ReviewText<'_>) -> Result<Self, Error> {
        Self::read(text).map(|request| Self { body, ..request })
    }

    /// Whether the pod has a record that a webhook added. `managedFields` lists what the client sent, and nothing else.
    pub fn is_second_pass(&self) -> bool {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
        struct Managed<'a> {
            metadata: Option<Box<Managed<'a>>>,
            managed_fields: Option<&'a RawValue>,
        }

        let is_unlisted = || {
            let pod = serde_json::from_slice::<Review<Fields<'_, Managed<'_>>>>(self.body).ok()?.request.object?;
            let entries = pod.metadata?.managed_fields?.get();
            Some(entries.contains('{') && !entries.contains(&format!("\"f:{}\"", keys::DECISION)))
        };
        self.pod.as_ref().is_ok_and(|pod| pod.annotation(keys::DECISION).is_some()) && is_unlisted() == Some(true)
    }

    fn read(text: &'a str) -> Result<Self, Error> {
        if text.len() > MAX_RULES_BYTES {
            match is_too_large(text) {
                Ok(false) => {}
                Ok(true) => return Self::without_pod(text, Skip::TooLarge),
                Err(_) => return Self::without_pod(text, Skip::UnreadablePod),
            }
        }
        match std::panic::catch_unwind(|| serde_json::from_str::<Review<Fields<'a, Pod<'a>>>>(text)) {
            Ok(Ok(review)) => review.request.into_request(|pod| pod.ok_or(Skip::UnreadablePod)),
            Ok(Err(_)) => Self::without_pod(text, Skip::UnreadablePod),
            Err(_) => Self::without_pod(text, Skip::Panic),
        }
    }

    fn without_pod(text: &'a str, why: Skip) -> Result<Self, Error> {
        if let Ok(review) = serde_json::from_str::<Review<Fields<'a, IgnoredAny>>>(text) {
            return review.request.into_request(|_| Err(why));
        }
        let uid = readable_uid(text)?;
        Ok(Self { uid, namespace: Text::default(), dry_run: false, is_ungating: false, body: &[], pod: Err(why) })
    }
}

pub(super) fn readable_uid(text: &str) -> Result<Text<'_>, Error> {
    let uid = serde_json::from_str::<Review<UidOnly<'_>>>(text)?.request.uid;
    if uid.is_empty() { Err(Error::EmptyUid) } else { Ok(uid) }
}

impl<'a, O> Fields<'a, O> {
    fn into_request(self, pod: impl Fn(Option<O>) -> Result<Pod<'a>, Skip>) -> Result<Request<'a>, Error> {
        if self.uid.is_empty() {
            return Err(Error::EmptyUid);
        }
        let is_pod = self.kind.is_some_and(|kind| kind.group.is_empty() && &*kind.kind == "Pod");
        let pod = match &*self.operation {
            _ if !is_pod || !self.sub_resource.is_empty() => Err(Skip::NotPodCreate),
            "CREATE" => pod(self.object),
            "UPDATE" => {
                pod(self.object).ok().zip(pod(self.old_object).ok()).and_then(ungated).ok_or(Skip::NotPodCreate)
            }
            _ => Err(Skip::NotPodCreate),
        };
        Ok(Request {
            uid: self.uid,
            namespace: self.namespace,
            dry_run: self.dry_run.unwrap_or(false),
            is_ungating: &*self.operation == "UPDATE",
            body: &[],
            pod,
        })
    }
}

/// A patch on any other update could block it, and the removal of a finalizer must never be blocked.
fn ungated<'a>((mut pod, before): (Pod<'a>, Pod<'a>)) -> Option<Pod<'a>> {
    if !before.spec.is_gated() || pod.spec.is_gated() || pod.metadata.deletion_timestamp.0 {
        return None;
    }
    pod.spec.take_gates_of(before.spec);
    Some(pod)
}

fn is_too_large(text: &str) -> serde_json::Result<bool> {
    let review = serde_json::from_str::<Review<Fields<'_, Outline<'_>>>>(text)?;
    Ok([review.request.object, review.request.old_object].iter().flatten().any(Outline::is_too_large))
}
