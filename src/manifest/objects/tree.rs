//! YAML documents as the JSON that kubectl would send.

use serde_json::{Number, Value as Json};

use super::{Error, Sink, offer};
use crate::manifest::diagnostic::Diagnostic;
use crate::manifest::yaml::{self, Node, Style, Value};

pub(super) fn read(text: &str, sink: &mut Sink<'_>) -> Result<(), Error> {
    for document in yaml::documents(text) {
        let document = document?;
        if let Some(fault) = document.faults.into_iter().next() {
            return Err(fault.into());
        }
        object(&document.root, "", sink)?;
    }
    Ok(())
}

fn object(node: &Node, implied_kind: &str, sink: &mut Sink<'_>) -> Result<(), Error> {
    if let Value::List(items) = &node.value {
        return items.iter().try_for_each(|item| object(item, implied_kind, sink));
    }
    let item_kind = node.get("kind").and_then(Node::text).map_or(Some(""), |kind| kind.strip_suffix("List"));
    match item_kind.zip(node.get("items")) {
        Some((_, items)) if items.is_null() => Ok(()),
        Some((kind, items)) => object(items, kind, sink),
        None => offer(&to_json("", node).to_string(), implied_kind, sink)
            .map_err(|error| Diagnostic::new(node.at, error.to_string()).into()),
    }
}

fn to_json(key: &str, node: &Node) -> Json {
    match &node.value {
        Value::Null => Json::Null,
        Value::Scalar(text, Style::Plain) => plain(key, text),
        Value::Scalar(text, _) => Json::from(&**text),
        Value::List(items) => items.iter().map(|item| to_json(key, item)).collect(),
        Value::Map(entries) => {
            let named = entries.iter().map(|(key, value)| (key.text().unwrap_or_default(), value));
            named.map(|(key, value)| (key, to_json(key, value))).collect()
        }
    }
}

/// Booleans are those of YAML 1.1, which kubectl reads. A number that JSON would spell otherwise stays text:
/// `1.10` may be a label's value, and a quantity may be a string.
fn plain(key: &str, text: &str) -> Json {
    let is_mode = matches!(key, "mode" | "defaultMode");
    if let Some(bits) = text.strip_prefix('0').filter(|_| is_mode).and_then(|bits| u32::from_str_radix(bits, 8).ok()) {
        return bits.into();
    }
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => text.parse::<Number>().ok().filter(|number| number.to_string() == text).map_or(text.into(), Json::Number),
    }
}
