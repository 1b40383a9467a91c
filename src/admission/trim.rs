//! Empties a review's bulkiest arrays, which no decision reads, before serde_json sees them.
//!
//! Most of a typical pod is `managedFields` and `env`: hundreds of short strings, which serde_json must skip one by
//! one. Finding the end of an array takes only its brackets and a count of quotes, and both can be vectorised.
//! The benchmark `servers` has a row with the same bulk under other keys, which shows what this saves.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// In JSON, a quote within a string has a backslash before it. So after a comma, these can only be whole keys.
/// The API server writes them in this order, and neither as the first of its object.
static KEYS: LazyLock<[Finder<'static>; 2]> =
    LazyLock::new(|| [r#","managedFields":["#, r#","env":["#].map(Finder::new));

/// The same JSON, with those arrays empty. In any doubt an array is left as it is, which only costs time.
pub fn trim(text: &str) -> Cow<'_, str> {
    let (mut kept, mut rest) = (String::new(), text);
    for key in &*KEYS {
        while let Some((head, after)) = key.find(rest.as_bytes()).and_then(|at| cut(rest, at + key.needle().len() - 1))
        {
            kept.reserve(head.len() + after.len().min(4096));
            kept.push_str(head);
            rest = after;
        }
    }
    if kept.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(kept + rest) }
}

/// The text up to and with the bracket at `open`, and the text from the bracket that closes it.
fn cut(text: &str, open: usize) -> Option<(&str, &str)> {
    let array = text.as_bytes().get(open..)?;
    let (mut depth, mut in_string, mut from) = (0isize, false, 0);
    for at in memchr::memchr2_iter(b'[', b']', array) {
        in_string ^= has_odd_quotes(array.get(from..=at)?)?;
        from = at;
        if !in_string {
            depth += if array.get(at) == Some(&b'[') { 1 } else { -1 };
            if depth == 0 {
                return Some((text.get(..=open)?, text.get(open + at..)?));
            }
        }
    }
    None
}

/// Whether an odd number of the quotes after the first byte are unescaped.
///
/// `None` if there are two backslashes in a row: one byte of context then cannot say what is escaped.
fn has_odd_quotes(bytes: &[u8]) -> Option<bool> {
    let (mut odd, mut doubt) = (0u8, 0u8);
    // No branches, so that the compiler takes many bytes at a time.
    for (before, byte) in bytes.iter().zip(bytes.get(1..)?) {
        odd ^= u8::from((*byte == b'"') & (*before != b'\\'));
        doubt |= u8::from((*byte == b'\\') & (*before == b'\\'));
    }
    (doubt == 0).then_some(odd == 1)
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    use super::*;

    /// JSON whose strings are made of everything that could mislead the search.
    fn hostile_json() -> impl Strategy<Value = Value> {
        let pieces = &["[", "]", "\"", "\"", "\\", ",", ":", "é", "\n", "env", r#","env":["#][..];
        let text = move || vec(select(pieces), 0..4).prop_map(|parts| parts.concat());
        let key = move || prop_oneof![text(), select(&["a", "env", "managedFields"][..]).prop_map(String::from)];
        text().prop_map(Value::from).prop_recursive(5, 60, 5, move |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Value::from),
                btree_map(key(), inner, 0..6).prop_map(Value::from_iter)
            ]
        })
    }

    /// What trimming may do at the most.
    fn emptied(value: Value) -> Value {
        let field = |(key, value): (String, Value)| {
            let is_bulk = value.is_array() && (key == "env" || key == "managedFields");
            (key, if is_bulk { Value::Array(Vec::new()) } else { emptied(value) })
        };
        match value {
            Value::Array(items) => items.into_iter().map(emptied).collect(),
            Value::Object(fields) => fields.into_iter().map(field).collect(),
            other => other,
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn changes_nothing_but_those_arrays(value in hostile_json()) {
            let trimmed: Value = serde_json::from_str(&trim(&value.to_string())).unwrap();
            prop_assert_eq!(emptied(trimmed), emptied(value));
        }
    }

    #[test]
    fn empties_each_array_unless_in_doubt() {
        let text = r#"{"a":1,"managedFields":[{"k:{\"n\":\"]\"}":[]}],"c":[{"n":1,"env":["]"]},{"n":2,"env":[{}]}]}"#;
        assert_eq!(trim(text), r#"{"a":1,"managedFields":[],"c":[{"n":1,"env":[]},{"n":2,"env":[]}]}"#);
        for doubtful in [r#"{"a":1,"env":["\\"]}"#, r#"{"a":1,"env":[[]"#, r#"{"a":1,"env":["#] {
            assert_eq!(trim(doubtful), doubtful);
        }
    }
}
