//! The config's JSON Schema, for editors.
//!
//! It knows each field in its usual spelling, where the parser also takes others, and nothing of rules that contradict
//! each other.

use serde_json::{Value, json};

use super::fields::{Cordon, Pause, Policy, PoolConfig, SystemConfig};
use super::format::{Property, Table, merged, object};

pub fn document(schema: Value) -> Value {
    merged(schema, &json!({"$schema": "http://json-schema.org/draft-07/schema#"}))
}

pub fn any() -> Value {
    json!({"title": "zonespread config", "anyOf": [system(), pool(), cordon(), pause()]})
}

pub fn system() -> Value {
    top("zonespread system config", [Policy::properties(), SystemConfig::properties()])
}

pub fn pool() -> Value {
    top("zonespread pool config", [Policy::properties(), PoolConfig::properties()])
}

pub fn cordon() -> Value {
    top("zonespread cordon", [Cordon::properties()])
}

pub fn pause() -> Value {
    top("zonespread pause", [Pause::properties()])
}

fn top(title: &str, tables: impl IntoIterator<Item = Vec<Property>>) -> Value {
    let version = json!({"description": "The format.", "const": 1});
    merged(object(tables.into_iter().flatten().collect()), &json!({"title": title, "properties": {"version": version}}))
}
