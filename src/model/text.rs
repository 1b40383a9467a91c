//! Small string tools: borrowed JSON strings, safe quoting, and guesses at what was meant.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::Serialize;
use serde::de::{self, Deserialize, Deserializer, Visitor};

/// A string that borrows from its JSON source unless it holds an escape.
///
/// Serde borrows a plain `Cow` only where it is a direct field, not inside a `Vec` or an `Option`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Text<'a>(Cow<'a, str>);

impl Text<'_> {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(Cow::Owned(text))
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
        struct TextVisitor;

        impl<'de> Visitor<'de> for TextVisitor {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Text<'de>, E> {
                Ok(text.into())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Text<'de>, E> {
                Ok(text.to_owned().into())
            }

            fn visit_unit<E: de::Error>(self) -> Result<Text<'de>, E> {
                Ok(Text::default())
            }
        }

        deserializer.deserialize_any(TextVisitor)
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
