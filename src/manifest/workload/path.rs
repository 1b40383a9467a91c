//! The paths of `kinds.yaml`.

use std::borrow::Cow;

use serde_json::Value;

use super::error::Error;

/// A value in a manifest, with its place as a person would write it: `spec.tasks[0]`.
#[derive(Clone)]
pub struct Found<'v> {
    pub path: String,
    /// Its key or index.
    pub key: String,
    pub value: Cow<'v, Value>,
}

impl<'v> Found<'v> {
    pub fn root(object: &'v Value) -> Self {
        Self { path: String::new(), key: String::new(), value: Cow::Borrowed(object) }
    }

    /// What is at `path`, leaving out nulls. A part `*` is each item or entry. A last part `prefix*` is one map of
    /// the entries whose keys start so, without that start.
    pub fn select(&self, path: &str) -> Result<Vec<Self>, Error> {
        path.split('/').filter(|part| !part.is_empty()).try_fold(vec![self.clone()], |found, part| {
            let children: Result<Vec<_>, _> = found.iter().map(|parent| parent.children(part)).collect();
            Ok(children?.into_iter().flatten().filter(|child| !child.value.is_null()).collect())
        })
    }

    /// The entry, which may be null.
    pub fn child(&self, key: &str) -> Self {
        let value = match &self.value {
            Cow::Borrowed(value) => Cow::Borrowed(&value[key]),
            Cow::Owned(value) => Cow::Owned(value[key].clone()),
        };
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{}{dot}{key}", self.path), key: key.into(), value }
    }

    fn item(&self, index: usize) -> Self {
        let value = match &self.value {
            Cow::Borrowed(value) => Cow::Borrowed(&value[index]),
            Cow::Owned(value) => Cow::Owned(value[index].clone()),
        };
        Self { path: format!("{}[{index}]", self.path), key: index.to_string(), value }
    }

    fn children(&self, part: &str) -> Result<Vec<Self>, Error> {
        Ok(match (&*self.value, part.strip_suffix('*')) {
            (Value::Null, _) => Vec::new(),
            (Value::Array(items), Some("")) => (0..items.len()).map(|index| self.item(index)).collect(),
            (Value::Object(map), Some("")) => map.keys().map(|key| self.child(key)).collect(),
            (Value::Object(map), Some(prefix)) => {
                let entries = map.iter().filter_map(|(key, value)| Some((key.strip_prefix(prefix)?, value.clone())));
                let entries: Vec<_> = entries.collect();
                let any = (!entries.is_empty()).then(|| Cow::Owned(Value::from_iter(entries)));
                Vec::from_iter(any.map(|value| Self { value, ..self.child(part) }))
            }
            (Value::Object(_), None) => vec![self.child(part)],
            (_, Some("")) => return Err(self.must_be("a list or a map")),
            _ => return Err(self.must_be("a map")),
        })
    }

    pub fn must_be(&self, expected: &'static str) -> Error {
        Error::Shape { path: self.path.clone(), expected }
    }

    pub fn is_empty(&self) -> bool {
        match &*self.value {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(map) => map.is_empty(),
            _ => false,
        }
    }
}
