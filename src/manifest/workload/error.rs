//! Why a manifest gives no pod.

use crate::manifest::objects;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("zonespread cannot tell which pods this kind makes")]
    UnknownKind,
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("{0} is not a whole number")]
    Count(String),
    #[error("{path} must be {expected}")]
    Shape { path: String, expected: &'static str },
    #[error("{0} has no pod template with a spec")]
    NoTemplate(String),
    #[error("it describes no pod itself")]
    NoRoles,
    #[error("there is no such kind: did you mean {0}?")]
    MistypedKind(&'static str),
    #[error("its pod is malformed: {0}")]
    Malformed(#[from] objects::Malformed),
    #[error("its pod is malformed: labels and annotations must be maps")]
    NotMaps,
}
