//! Small string tools: borrowed JSON strings, safe quoting, and guesses at what was meant.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use bounded_static::{IntoBoundedStatic, ToBoundedStatic};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

/// A string that borrows from its JSON source unless it holds an escape. One that is owned is cheap to clone.
///
/// Serde borrows a plain `Cow` only where it is a direct field, not inside a `Vec` or an `Option`.
#[derive(Clone)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

impl Text<'_> {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.as_str().is_empty()
    }

    /// `None` for the empty string, which is how Go writes a field that is not set.
    pub fn if_set(&self) -> Option<&str> {
        Some(self.as_str()).filter(|text| !text.is_empty())
    }
}

impl Default for Text<'_> {
    fn default() -> Self {
        Self::Borrowed("")
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::Borrowed(text)
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self::Shared(text.into())
    }
}

impl PartialEq for Text<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text<'_> {}

impl Hash for Text<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl ToBoundedStatic for Text<'_> {
    type Static = Text<'static>;

    fn to_static(&self) -> Text<'static> {
        match self {
            Self::Borrowed("") => Text::default(),
            Self::Borrowed(text) => Text::Shared((*text).into()),
            Self::Shared(text) => Text::Shared(text.clone()),
        }
    }
}

impl IntoBoundedStatic for Text<'_> {
    type Static = Text<'static>;

    fn into_static(self) -> Text<'static> {
        self.to_static()
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

/// `null` reads as the empty string, as it does in Go.
impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor { is_lenient: false })
    }
}

/// A [`Text`] that may be a number or a boolean, as a file written by hand often leaves a label's value.
#[derive(Default)]
pub struct Scalar<'a>(pub Text<'a>);

impl<'de: 'a, 'a> Deserialize<'de> for Scalar<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor { is_lenient: true }).map(Self)
    }
}

struct TextVisitor {
    is_lenient: bool,
}

impl TextVisitor {
    fn unquoted<'de, E: de::Error>(self, value: impl fmt::Debug, kind: de::Unexpected<'_>) -> Result<Text<'de>, E> {
        if self.is_lenient { Ok(format!("{value:?}").into()) } else { Err(E::invalid_type(kind, &self)) }
    }
}

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Text<'de>, E> {
        Ok(text.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Text<'de>, E> {
        Ok(Text::Shared(text.into()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Text<'de>, E> {
        Ok(Text::default())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Text<'de>, E> {
        self.unquoted(value, de::Unexpected::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Text<'de>, E> {
        self.unquoted(value, de::Unexpected::Signed(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Text<'de>, E> {
        self.unquoted(value, de::Unexpected::Unsigned(value))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Text<'de>, E> {
        self.unquoted(value, de::Unexpected::Float(value))
    }
}

/// The start of `text`: at most `limit` bytes, cut between characters.
pub fn clip(text: &str, limit: usize) -> &str {
    text.get(..text.floor_char_boundary(limit)).unwrap_or_default()
}

/// Shows someone else's text in quotes: short, on one line, and in printable ASCII.
///
/// The API server drops a warning that holds a control character, and a terminal obeys one.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = clip(self.0, 48);
        let more = if shown.len() < self.0.len() { "..." } else { "" };
        write!(f, "\"{}{more}\"", shown.escape_default())
    }
}

/// Reads true/false, yes/no, on/off and 1/0, in any case, trimmed.
pub fn parse_flag(text: &str) -> Option<bool> {
    let is = |words: [&str; 4]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    if is(["true", "yes", "on", "1"]) { Some(true) } else { is(["false", "no", "off", "0"]).then_some(false) }
}

/// The candidate that `typed` is most likely a slip for, if one is near enough.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = clip(typed, 320).to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_on_one_printable_line() {
        assert_eq!(Quoted("a\n\u{1b}[2J\"").to_string(), r#""a\n\u{1b}[2J\"""#);
        assert!(Quoted(&"é".repeat(500)).to_string().ends_with("...\""));
    }

    #[test]
    fn reads_flags_as_people_write_them() {
        assert_eq!([" True\n", "YES", "on", "1"].map(parse_flag), [Some(true); 4]);
        assert_eq!(["False", "no", "OFF", "0"].map(parse_flag), [Some(false); 4]);
        assert_eq!(["", "ture", "2"].map(parse_flag), [None; 3]);
    }

    #[test]
    fn suggests_only_near_words() {
        assert_eq!(closest("stratgey", ["spread", "strategy"]), Some("strategy"));
        assert_eq!(closest("banana", ["spread", "strategy"]), None);
    }
}
