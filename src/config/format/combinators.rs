//! The formats that many fields share.

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::RangeInclusive;

use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use strum::VariantArray;

use super::value::Format;
use crate::manifest::yaml::Node;
use crate::model::text::parse_flag;

pub const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
pub const DOMAIN: &str = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";

/// The schema of text. Numbers and booleans are kept as written.
pub fn pattern(pattern: &str) -> Value {
    json!({"type": ["string", "number", "boolean"], "pattern": format!("^({pattern})$")})
}

pub fn map_schema(key: &Value, value: &Value) -> Value {
    json!({"type": "object", "propertyNames": key, "additionalProperties": value})
}

/// One item may stand without the brackets.
pub fn list_schema(item: &Value, fewest: usize) -> Value {
    json!({"anyOf": [{"type": "array", "items": item, "minItems": fewest}, item]})
}

pub fn text() -> Format<String> {
    Format::new(json!({"type": "string"}), |reader, _, node| reader.text(node).map(Into::into))
}

pub fn boolean() -> Format<bool> {
    Format::new(json!({"type": "boolean"}), |reader, _, node| reader.boolean(node))
}

pub fn integer<T>(range: RangeInclusive<T>) -> Format<T>
where
    T: std::str::FromStr + PartialOrd + Display + Clone + serde::Serialize + 'static,
{
    let schema = json!({"type": "integer", "minimum": range.start(), "maximum": range.end()});
    Format::new(schema, move |reader, name, node| reader.integer(node, name, range.clone()))
}

pub fn word(words: &'static [&'static str]) -> Format<&'static str> {
    Format::new(json!({"enum": words}), |reader, name, node| reader.word(node, name, words))
}

pub fn choice<T: VariantArray + Copy + Into<&'static str>>() -> Format<T> {
    let words = Vec::from_iter(T::VARIANTS.iter().map(|variant| (*variant).into()));
    Format::new(json!({"enum": words}), |reader, name, node| reader.choice(node, name))
}

/// A choice that includes `off`, which YAML 1.1 tools read as a boolean and write back as `false`.
pub fn switch<T: VariantArray + Copy + Into<&'static str>>(off: T) -> Format<T> {
    let words = T::VARIANTS.iter().map(|variant| json!((*variant).into()));
    let schema = json!({"enum": Vec::from_iter(words.chain([json!(false)]))});
    Format::new(schema, move |reader, name, node| match node.text().and_then(parse_flag) {
        Some(false) => Some(off),
        _ => reader.choice(node, name),
    })
}

/// The name of a pool, a zone or the like.
pub fn name(what: &'static str) -> Format<String> {
    Format::new(pattern(NAME), |reader, _, node| reader.name(node, what))
}

pub fn label_key() -> Format<String> {
    Format::new(pattern(&format!("({DOMAIN}/)?{NAME}")), |reader, _, node| reader.label_key(node))
}

pub fn label_value() -> Format<String> {
    Format::new(pattern(&format!("({NAME})?")), |reader, _, node| reader.label_value(node))
}

/// `None` for the last day of the year 9999, which people write for "never", and a timestamp cannot hold.
pub fn deadline() -> Format<Option<Timestamp>> {
    text().with_schema(json!({"type": "string", "format": "date-time"})).and_then(|reader, node, text| {
        let is_last_day = |time: Pieces<'_>| time.offset().is_some() && time.date().year() == 9999;
        match text.parse() {
            Ok(time) => Some(Some(time)),
            Err(_) if Pieces::parse(&text).is_ok_and(is_last_day) => Some(None),
            Err(_) => {
                let message = format!("{} is not a time with a UTC offset", node.describe());
                reader.fail(node, message, "write it like 2027-01-01T12:00:00Z")
            }
        }
    })
}

pub fn duration() -> Format<SignedDuration> {
    duration_within(SignedDuration::from_secs(1)..=SignedDuration::from_hours(24))
}

pub fn duration_within(range: RangeInclusive<SignedDuration>) -> Format<SignedDuration> {
    let schema = json!({"type": "string", "pattern": r"^([0-9]+(\.[0-9]+)?(h|m|s|ms))+$"});
    Format::new(schema, move |reader, name, node| {
        reader.text(node)?.trim().parse().ok().filter(|length| range.contains(length)).or_else(|| {
            let (least, most) = (range.start(), range.end());
            let help = format!("give a duration from {least:#} to {most:#}, with its unit, such as 90s or 5m");
            reader.fail(node, format!("{name} cannot be {}", node.describe()), help)
        })
    })
}

/// The value as written, for a field whose meaning depends on another.
pub fn unread(schema: Value) -> Format<Node> {
    Format::new(schema, |_, _, node| Some(node.clone()))
}

pub fn list<T: 'static>(item: Format<T>) -> Format<Vec<T>> {
    Format::new(list_schema(&item.schema, 0), move |reader, name, node| {
        Some(reader.each(node, |reader, node| item.read(reader, name, node)))
    })
}

/// A list that must not be empty.
pub fn some<T: 'static>(item: Format<T>) -> Format<Vec<T>> {
    Format::new(list_schema(&item.schema, 1), move |reader, name, node| {
        Some(reader.some(node, |reader, node| item.read(reader, name, node)))
    })
}

pub fn entries<K: 'static, V: 'static>(key: Format<K>, value: Format<V>) -> Format<Vec<(K, V)>> {
    Format::new(map_schema(&key.schema, &value.schema), move |reader, name, node| {
        let entries = reader.entries(node)?.iter();
        Some(entries.filter_map(|(k, v)| key.read(reader, name, k).zip(value.read(reader, name, v))).collect())
    })
}

/// Like [`entries`], for a map whose keys are plain words, so that one of our fields could pass for one.
pub fn named<V: 'static>(what: &'static str, value: Format<V>) -> Format<Vec<(String, V)>> {
    Format::new(map_schema(&pattern(NAME), &value.schema), move |reader, name, node| {
        let entries = reader.entries(node)?.iter().filter_map(|(key, node)| {
            if reader.is_stray_field(key) {
                return None;
            }
            reader.name(key, what).zip(value.read(reader, name, node))
        });
        Some(entries.collect())
    })
}

/// Drops repeats, and keeps the order.
pub fn unique<T: Clone + Eq + Hash>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}
