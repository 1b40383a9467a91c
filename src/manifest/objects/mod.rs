//! Kubernetes objects out of YAML or JSON, one at a time, with Lists opened.

mod json;
mod tree;

use std::io::{self, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::manifest::diagnostic::Diagnostic;
use crate::model::json::or_default;
use crate::model::text::Quoted;

/// Text beyond this size that starts as JSON is read as JSON. Anything smaller can be tried as YAML too.
const ONLY_JSON_AFTER: u64 = 4 << 20;
/// YAML is read as a tree, which takes about ten times the room of its text.
const MAX_YAML_BYTES: u64 = 64 << 20;
/// The kinds that some command reads.
const KINDS: [&str; 10] = [
    "Node",
    "Namespace",
    "Pod",
    "Job",
    "CronJob",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "AdmissionReview",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error(transparent)]
    Yaml(#[from] Diagnostic),
    #[error("not valid JSON: {0}")]
    Json(serde_json::Error),
    #[error("YAML is read up to {} MiB: save it with `-o json`", MAX_YAML_BYTES >> 20)]
    TooLarge,
    #[error("expected a Kubernetes object, found {}", Quoted(.0))]
    NotAnObject(String),
    #[error("an object is malformed: {0}")]
    Malformed(#[from] Malformed),
    #[error("a List holds another List")]
    NestedList,
    #[error("there is no kind {}: did you mean {meant}?", Quoted(.kind))]
    MistypedKind { kind: String, meant: &'static str },
    #[error("there is no kind {}: write it in ASCII letters", Quoted(.0))]
    InvalidKind(String),
    /// `object` is a kind and a name, with a colon after them, or empty.
    #[error("{object}{cause}")]
    Refused { object: String, cause: Refusal },
}

/// Why a [`Sink`] cannot take an object.
pub type Refusal = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("an object has no `kind`")]
pub struct NoKind;

/// JSON that holds something else than it should. It names the field, since serde's line and column count within the
/// object and not within the file.
#[derive(Debug, thiserror::Error)]
#[error("{}{}", path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default(), without_position(.cause))]
pub struct Malformed {
    path: Option<String>,
    cause: serde_json::Error,
}

#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    /// Empty where neither the object nor its list names one.
    pub kind: &'a str,
    pub name: &'a str,
    pub json: &'a str,
}

/// Takes each object. An error ends the reading, and is reported under the object's name.
pub type Sink<'s> = dyn FnMut(Object<'_>) -> Result<(), Refusal> + 's;

impl<'a> Object<'a> {
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T, Malformed> {
        parse(self.json)
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Malformed> {
    serde_json::from_str(json).map_err(|error| {
        // Tracking the path is slow, so it is done only once there is a fault to place.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let path = tracked.err().map(|error| error.path().to_string()).filter(|path| path != ".");
        Malformed { path, cause: error }
    })
}

fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
}

/// Reads UTF-8, or UTF-16 behind a byte-order mark. Very large JSON is never held whole.
pub fn read(source: impl Read, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut source = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut head = Vec::new();
    let is_whole = (source.by_ref().take(ONLY_JSON_AFTER).read_to_end(&mut head)? as u64) < ONLY_JSON_AFTER;
    let starts_as_json = matches!(head.trim_ascii_start().first(), Some(b'{' | b'['));
    if starts_as_json && !is_whole {
        return json::read(head.chain(source), sink);
    }
    source.take(MAX_YAML_BYTES + 1 - ONLY_JSON_AFTER).read_to_end(&mut head)?;
    if head.len() as u64 > MAX_YAML_BYTES {
        return Err(Error::TooLarge);
    }
    let text = String::from_utf8_lossy(&head);
    if starts_as_json && serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().all(|next| next.is_ok()) {
        json::read(text.as_bytes(), sink)
    } else {
        tree::read(&text, sink)
    }
}

/// Hands one JSON value to the sink, or each item if it is a List.
pub fn offer(json: &str, implied_kind: &str, sink: &mut Sink<'_>) -> Result<(), Error> {
    if !json.trim_start().starts_with('{') {
        return Err(Error::NotAnObject(json.trim_matches('"').into()));
    }
    parse::<Head>(json)?.offer(json, implied_kind, sink)
}

/// What tells one object from another.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    kind: Option<String>,
    #[serde(deserialize_with = "or_default")]
    metadata: Names,
    items: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Names {
    name: Option<Value>,
    generate_name: Option<Value>,
    namespace: Option<Value>,
}

impl Head {
    fn offer(self, json: &str, implied_kind: &str, sink: &mut Sink<'_>) -> Result<(), Error> {
        let own_kind = self.kind.as_deref().filter(|kind| !kind.is_empty());
        if own_kind.is_some_and(|kind| kind.ends_with("List")) && self.items.is_some() {
            return Err(Error::NestedList);
        }
        let name = self.metadata.name.or(self.metadata.generate_name).map(into_text).unwrap_or_default();
        let kind = own_kind.unwrap_or(implied_kind);
        check_kind(kind)?;
        sink(Object { kind, name: &name, json }).map_err(|cause| {
            let namespace = self.metadata.namespace.map(|name| into_text(name) + "/").unwrap_or_default();
            let object = format!("{}: ", format!("{kind} {namespace}{name}").trim_end());
            Error::Refused { object: if kind.is_empty() { String::new() } else { object }, cause }
        })
    }
}

/// Kinds that are of no interest are passed over in silence, which must not happen to one that is only mistyped.
fn check_kind(kind: &str) -> Result<(), Error> {
    let letters: String = kind.chars().filter(char::is_ascii_alphanumeric).collect();
    match KINDS.into_iter().find(|known| known.eq_ignore_ascii_case(&letters)) {
        Some(meant) if meant != kind => Err(Error::MistypedKind { kind: kind.into(), meant }),
        _ if kind.contains(|c: char| !c.is_ascii_alphanumeric() && c != '-') => Err(Error::InvalidKind(kind.into())),
        _ => Ok(()),
    }
}

/// A scalar as the string that was meant: `true` and `5` are often left unquoted in labels.
pub fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, Error> {
        let mut found = Vec::new();
        let mut sink = |object: Object<'_>| {
            found.push(format!("{}/{}", object.kind, object.name));
            Ok(())
        };
        read(bytes.as_ref(), &mut sink)?;
        Ok(found)
    }

    #[test]
    fn accepts_every_way_to_hold_two_objects() {
        let (a, b) = (r#"{"kind": "Pod", "metadata": {"name": "a"}}"#, r#"{"metadata": {"name": "b"}, "kind": "Pod"}"#);
        let bare = r#"[{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]"#;
        for text in [
            format!("{a}\n{b}"),
            format!("{a}\n---\n{b}"),
            format!("\u{FEFF}[{a}, {b}]"),
            format!(r#"{{"items": [{a}, {b}], "kind": "List"}}"#),
            format!(r#"{{"kind": "PodList", "items": {bare}}}"#),
            format!(r#"{{"items": {bare}, "kind": "PodList"}}"#),
            format!("kind: List\nitems:\n- {a}\n- kind: PodList\n  items: [{{metadata: {{name: b}}}}]"),
        ] {
            assert_eq!(names(&text).unwrap(), ["Pod/a", "Pod/b"], "{text}");
        }
    }

    #[test]
    fn streams_large_json_in_either_encoding() {
        let item = format!(r#"{{"kind": "Pod", "metadata": {{"name": "é"}}, "pad": "{}"}}"#, "x".repeat(1 << 20));
        let text = format!("\u{FEFF}{{\"items\": [{}]}}", [&*item; 5].join(","));
        assert_eq!(names(&text).unwrap(), ["Pod/é"; 5]);
        assert_eq!(names(Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap(), ["Pod/é"; 5]);
        assert!(names(&text[..text.len() - 9]).unwrap_err().to_string().contains("EOF"));
    }

    #[test]
    fn rejects_what_holds_no_objects() {
        assert!(names("NAME READY\na 1/1").unwrap_err().to_string().contains("expected a Kubernetes object"));
        assert!(names("kind: Cronjob").unwrap_err().to_string().contains("did you mean CronJob?"));
        assert!(names("kind: Ｎode").unwrap_err().to_string().contains("ASCII"));
        assert!(names("kind: Pod\nkind: Job").unwrap_err().to_string().contains("given twice"));
        assert!(names(r#"{"items": [1]}"#).unwrap_err().to_string().contains("expected a Kubernetes object"));
    }
}
