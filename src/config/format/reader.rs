//! Takes typed values out of a YAML tree, as people type them, and gathers the faults.

use std::fmt::Display;
use std::ops::RangeInclusive;

use strum::VariantArray;

use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::manifest::yaml::{Node, Value};
use crate::model::labels::syntax;
use crate::model::text::{closest, parse_flag};

/// More would help nobody, and could not be shown in an Event or a refusal.
const MAX_FAULTS: usize = 100;
const MAX_RULES: usize = 100;

pub struct Reader {
    faults: Vec<Diagnostic>,
    vocabulary: Vocabulary,
}

/// What the whole config says of a key that turns up where it is not expected.
pub struct Vocabulary {
    /// Where it belongs, or what stands for it here.
    pub hint: fn(&str) -> Option<String>,
    /// Whether, inside a free-form map, it can only be a field that was indented too far.
    pub is_reserved: fn(&str) -> bool,
}

/// The fields of one map, by their proper names.
pub struct Fields<'n> {
    pub at: Position,
    found: Vec<(&'static str, &'n Node)>,
    faulty: Vec<&'static str>,
}

impl<'n> Fields<'n> {
    pub fn empty(at: Position) -> Self {
        Self { at, found: Vec::new(), faulty: Vec::new() }
    }

    /// A field with nothing after its colon counts as absent.
    pub fn get(&self, name: &str) -> Option<&'n Node> {
        self.found.iter().find(|(known, node)| *known == name && !node.is_null()).map(|(_, node)| *node)
    }

    /// The field, if nothing at all was written after its colon, not even `null`.
    pub fn blank(&self, name: &str) -> Option<&'n Node> {
        self.found.iter().find(|(known, node)| *known == name && node.is_blank).map(|(_, node)| *node)
    }

    pub fn mark_faulty(&mut self, name: &'static str) {
        self.faulty.push(name);
    }

    /// Whether it was read without a fault. A rule that spans fields asks, so that one slip is reported once.
    pub fn is_sound(&self, name: &str) -> bool {
        !self.faulty.contains(&name)
    }

    pub fn are_sound(&self) -> bool {
        self.faulty.is_empty()
    }
}

/// Whether two names differ only in case, `_` and `-`.
pub fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|b| !matches!(b, b'_' | b'-')).map(|b| b.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

fn suggest(typed: &str, names: &[&str]) -> String {
    closest(typed, names.iter().copied())
        .map_or_else(|| format!("expected one of: {}", names.join(", ")), |name| format!("did you mean `{name}`?"))
}

impl Reader {
    pub fn new(vocabulary: Vocabulary) -> Self {
        Self { faults: Vec::new(), vocabulary }
    }

    pub fn fault_count(&self) -> usize {
        self.faults.len()
    }

    pub fn finish<T>(mut self, value: Option<T>) -> Result<T, Vec<Diagnostic>> {
        self.faults.sort_by_key(|fault| fault.at);
        self.faults.dedup();
        value.filter(|_| self.faults.is_empty()).ok_or(self.faults)
    }

    pub fn note(&mut self, fault: Diagnostic) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault);
        }
    }

    pub fn fail<T>(&mut self, node: &Node, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.note(Diagnostic::new(node.at, message).help(help));
        None
    }

    pub fn entries<'n>(&mut self, node: &'n Node) -> Option<&'n [(Node, Node)]> {
        match &node.value {
            Value::Map(entries) => Some(entries),
            _ => self.fail(
                node,
                format!("expected a map, found {}", node.describe()),
                "write `key: value`, with a space after the colon",
            ),
        }
    }

    pub fn fields<'n>(&mut self, node: &'n Node, known: &[&'static str]) -> Option<Fields<'n>> {
        let mut fields = Fields::empty(node.at);
        for (key, value) in self.entries(node)? {
            let typed = key.text().unwrap_or_default();
            match known.iter().find(|name| same_word(name, typed)) {
                Some(name) if fields.found.iter().any(|(seen, _)| seen == name) => {
                    self.fail::<()>(key, format!("`{name}` is given twice"), "keep one of them");
                }
                Some(name) => fields.found.push((name, value)),
                None => {
                    let help = (self.vocabulary.hint)(typed).unwrap_or_else(|| suggest(typed, known));
                    self.fail::<()>(key, format!("unknown field {}", key.describe()), help);
                }
            }
        }
        Some(fields)
    }

    /// Notes a key of a free-form map that is really one of our fields, indented too far.
    pub fn is_stray_field(&mut self, key: &Node) -> bool {
        let typed = key.text().unwrap_or_default();
        let help = if (self.vocabulary.is_reserved)(typed) {
            "indent it less; for a node label of that name, write [{operator: In, values: [...]}]"
        } else if same_word(typed, "operator") || same_word(typed, "values") {
            "put the node label first: `LABEL: [{operator: In, values: [...]}]`"
        } else {
            return false;
        };
        self.fail::<()>(key, format!("{} is a field, and out of place here", key.describe()), help);
        true
    }

    /// Reads each item of a list. One item may stand without the brackets.
    pub fn each<'n, T>(&mut self, node: &'n Node, mut read: impl FnMut(&mut Self, &'n Node) -> Option<T>) -> Vec<T> {
        let items = match &node.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(node),
        };
        items.iter().filter_map(|item| read(self, item)).collect()
    }

    /// Like [`Self::each`], for a list that must not be empty.
    pub fn some<'n, T>(&mut self, node: &'n Node, read: impl FnMut(&mut Self, &'n Node) -> Option<T>) -> Vec<T> {
        if matches!(&node.value, Value::List(items) if items.is_empty()) {
            self.fail::<()>(node, "the list is empty", "give at least one value, or remove the field");
        }
        self.each(node, read)
    }

    /// Whether a list or map of rules is short enough. Each rule is held against the others, and against every pod.
    pub fn is_short(&mut self, node: &Node) -> bool {
        let count = node.items().len() + node.entries().len();
        if count > MAX_RULES {
            self.fail::<()>(node, format!("there are {count} entries, and the limit is {MAX_RULES}"), "give fewer");
        }
        count <= MAX_RULES
    }

    pub fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        node.text().or_else(|| {
            self.fail(node, format!("expected a value, found {}", node.describe()), "give one plain value here")
        })
    }

    pub fn boolean(&mut self, node: &Node) -> Option<bool> {
        parse_flag(self.text(node)?)
            .or_else(|| self.fail(node, format!("{} is not a boolean", node.describe()), "write true or false"))
    }

    pub fn integer<T>(&mut self, node: &Node, what: &str, range: RangeInclusive<T>) -> Option<T>
    where
        T: std::str::FromStr + PartialOrd + Display,
    {
        let text = self.text(node)?;
        // Tools that hold every number as a float write 2 as `2.0`.
        let number = text.strip_suffix(".0").unwrap_or(text).parse().ok();
        number.filter(|number| range.contains(number)).or_else(|| {
            let help = format!("give a whole number from {} to {}", range.start(), range.end());
            self.fail(node, format!("{what} cannot be {}", node.describe()), help)
        })
    }

    pub fn word(&mut self, node: &Node, what: &str, words: &[&'static str]) -> Option<&'static str> {
        let typed = self.text(node)?;
        (words.iter().copied().find(|word| same_word(word, typed)))
            .or_else(|| self.fail(node, format!("{what} cannot be {}", node.describe()), suggest(typed, words)))
    }

    pub fn choice<T: VariantArray + Copy + Into<&'static str>>(&mut self, node: &Node, what: &str) -> Option<T> {
        let words: Vec<_> = T::VARIANTS.iter().map(|variant| (*variant).into()).collect();
        let word = self.word(node, what, &words)?;
        T::VARIANTS.iter().copied().find(|variant| (*variant).into() == word)
    }

    pub fn label_key(&mut self, node: &Node) -> Option<String> {
        self.checked(node, "label key", syntax::check_key)
    }

    pub fn label_value(&mut self, node: &Node) -> Option<String> {
        self.checked(node, "label value", syntax::check_value)
    }

    /// The name of a pool, a zone or the like, which has to serve as a label value.
    pub fn name(&mut self, node: &Node, what: &str) -> Option<String> {
        self.checked(node, &format!("{what} name"), syntax::check_name)
    }

    fn checked(&mut self, node: &Node, what: &str, check: fn(&str) -> Result<(), syntax::Error>) -> Option<String> {
        let text = self.text(node)?;
        let Err(cause) = check(text) else { return Some(text.into()) };
        let help = if text.trim().contains([',', ' ']) {
            "for several values, write a list: [a, b]"
        } else if check(text.trim()).is_ok() {
            "remove the spaces around it"
        } else {
            "write it as it stands in the labels"
        };
        self.fail(node, format!("{} is not a valid {what}: {cause}", node.describe()), help)
    }
}
