//! Values that were left unquoted where Kubernetes takes only strings.

use serde_json::Value;

use super::controller::text;
use crate::manifest::objects::into_text;

/// Turns numbers and booleans into strings where only strings may stand, and returns their keys.
pub fn quote(pod: &mut Value) -> Vec<String> {
    fn scalar(key: &str, value: &mut Value, found: &mut Vec<String>) {
        if value.is_boolean() || value.is_number() {
            *value = into_text(value.take()).into();
            found.push(key.into());
        }
    }

    fn walk(value: &mut Value, found: &mut Vec<String>) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, found)),
            Value::Object(map) => {
                let owner = map.get("key").and_then(text).map(String::from);
                for (key, value) in map {
                    match (key.as_str(), &owner, value) {
                        ("labels" | "annotations" | "nodeSelector" | "matchLabels", _, Value::Object(map)) => {
                            map.iter_mut().for_each(|(key, value)| scalar(key, value, found));
                        }
                        ("values", Some(key), Value::Array(items)) => {
                            items.iter_mut().for_each(|value| scalar(key, value, found));
                        }
                        ("value", Some(key), value) => scalar(key, value, found),
                        (_, _, value) => walk(value, found),
                    }
                }
            }
            _ => {}
        }
    }

    let mut found = Vec::new();
    walk(pod, &mut found);
    found.dedup();
    found
}
