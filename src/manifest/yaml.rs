//! YAML or JSON text as a tree that keeps each scalar as written, and each node's place.
//!
//! Serde cannot stand in for it. Read by serde-saphyr into a `serde_json::Value`, the label value `1.10` comes out as
//! `1.1`, and no node keeps its line. Read into a struct, a file gives only its first fault, where `check` reports all
//! five of `tests/commands/fixtures/broken.yaml`.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput};

use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::model::text::Quoted;

pub const MAX_DEPTH: usize = 64;
/// How much the aliases of one document may expand to: a byte of text counts 1, and a node [`NODE_WEIGHT`].
pub const MAX_ALIASED: usize = 4 << 20;
const NODE_WEIGHT: usize = 64;

#[derive(Clone, Debug)]
pub struct Node {
    pub at: Position,
    pub value: Value,
    /// Nothing at all was written, not even `null`.
    pub is_blank: bool,
    weight: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Scalar(Rc<str>, Style),
    List(Rc<[Node]>),
    /// Keys are scalars and unique, and `<<` is already merged.
    Map(Rc<[(Node, Node)]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Unquoted, so that other YAML readers may take it for a number or a boolean.
    Plain,
    /// A `|` block, whose lines are the file's lines.
    Literal,
    Other,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// The items of a list. Anything else has none.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The entries of a map. Anything else has none.
    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(name, _)| name.text() == Some(key)).map(|(_, value)| value)
    }

    /// What this is, for a message.
    pub fn describe(&self) -> String {
        match &self.value {
            Value::Null => "nothing".into(),
            Value::Scalar(text, _) => Quoted(text).to_string(),
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a map".into(),
        }
    }
}

/// The text of a file: UTF-8, or UTF-16 behind a byte-order mark, as PowerShell's `>` writes it.
///
/// A stray Latin-1 byte is replaced. It is harmless in a comment, and fails validation in a name or a value.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The documents of a text, without the empty ones. It ends after a fault of syntax.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Document, Diagnostic>> {
    let mut parser = Some(Parser::new_from_str(text.trim_start_matches('\u{FEFF}')));
    std::iter::from_fn(move || {
        let next = Builder::new(parser.as_mut()?).document().transpose();
        if !matches!(next, Some(Ok(_))) {
            parser = None;
        }
        next
    })
}

#[derive(Debug)]
pub struct Document {
    pub root: Node,
    /// Faults that did not stop the reading: keys given twice, of which the tree holds the first.
    pub faults: Vec<Diagnostic>,
}

struct Builder<'p, 't> {
    parser: &'p mut Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
    faults: Vec<Diagnostic>,
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

impl<'p, 't> Builder<'p, 't> {
    fn new(parser: &'p mut Parser<'t, StrInput<'t>>) -> Self {
        Self { parser, anchors: HashMap::new(), aliased: 0, faults: Vec::new() }
    }

    fn document(mut self) -> Result<Option<Document>, Diagnostic> {
        while let Some(root) = self.node(0)? {
            if !root.is_null() {
                return Ok(Some(Document { root, faults: self.faults }));
            }
        }
        Ok(None)
    }

    /// The next node, or `None` at the end of the list, map or text that holds it.
    fn node(&mut self, level: usize) -> Result<Option<Node>, Diagnostic> {
        loop {
            let Some(next) = self.parser.next() else { return Ok(None) };
            let (event, span) = next.map_err(|error| {
                Diagnostic::new(position(error.marker()), format!("not valid YAML or JSON: {}", error.info()))
            })?;
            let at = position(&span.start);
            let (node, anchor) = match event {
                Event::Scalar(text, style, anchor, tag) => (
                    Node {
                        is_blank: span.is_empty() && style == ScalarStyle::Plain,
                        ..scalar(at, &text, style, tag.is_some())
                    },
                    anchor,
                ),
                Event::SequenceStart(_, anchor, _) => (list(at, self.children(at, level)?), anchor),
                Event::MappingStart(_, anchor, _) => {
                    let children = self.children(at, level)?;
                    (self.map(at, &children)?, anchor)
                }
                Event::Alias(anchor) => return self.alias(at, anchor, level).map(Some),
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
                _ => continue,
            };
            if anchor != 0 {
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
    }

    fn children(&mut self, at: Position, level: usize) -> Result<Vec<Node>, Diagnostic> {
        check_depth(at, level + 1)?;
        std::iter::from_fn(|| self.node(level + 1).transpose()).collect()
    }

    fn alias(&mut self, at: Position, anchor: usize, level: usize) -> Result<Node, Diagnostic> {
        let node = self.anchors.get(&anchor).ok_or_else(|| Diagnostic::new(at, "this alias refers to itself"))?;
        check_depth(at, level + node.depth)?;
        self.aliased += node.weight;
        if self.aliased > MAX_ALIASED {
            return Err(Diagnostic::new(at, format!("aliases expand to more than {} MiB", MAX_ALIASED >> 20)));
        }
        Ok(Node { at, ..node.clone() })
    }

    fn map(&mut self, at: Position, children: &[Node]) -> Result<Node, Diagnostic> {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for [key, value] in children.as_chunks().0 {
            match &key.value {
                Value::Scalar(name, Style::Plain) if &**name == "<<" => merged.extend(match &value.value {
                    Value::List(maps) => maps,
                    _ => std::slice::from_ref(value),
                }),
                Value::Scalar(name, _) if seen.insert(&**name) => entries.push((key.clone(), value.clone())),
                Value::Scalar(name, _) => self
                    .faults
                    .push(Diagnostic::new(key.at, format!("{} is given twice", Quoted(name))).help("keep one of them")),
                _ => return Err(Diagnostic::new(key.at, format!("a key must be text, not {}", key.describe()))),
            }
        }
        for other in merged {
            if !matches!(other.value, Value::Map(_)) {
                return Err(Diagnostic::new(other.at, format!("`<<` merges maps, not {}", other.describe())));
            }
            let is_new = |(key, _): &&(Node, Node)| !key.text().is_some_and(|name| seen.contains(name));
            let new: Vec<_> = other.entries().iter().filter(is_new).collect();
            seen.extend(new.iter().filter_map(|(key, _)| key.text()));
            entries.extend(new.into_iter().cloned());
        }
        Ok(collection(at, Value::Map(entries.into()), children))
    }
}

fn check_depth(at: Position, depth: usize) -> Result<(), Diagnostic> {
    if depth > MAX_DEPTH {
        return Err(Diagnostic::new(at, format!("nested more than {MAX_DEPTH} levels deep")));
    }
    Ok(())
}

fn scalar(at: Position, text: &str, style: ScalarStyle, tagged: bool) -> Node {
    let value = match style {
        ScalarStyle::Plain if !tagged && matches!(text, "" | "~" | "null" | "Null" | "NULL") => Value::Null,
        ScalarStyle::Plain if !tagged => Value::Scalar(text.into(), Style::Plain),
        ScalarStyle::Literal => Value::Scalar(text.into(), Style::Literal),
        _ => Value::Scalar(text.into(), Style::Other),
    };
    Node { at, value, is_blank: false, weight: NODE_WEIGHT + text.len(), depth: 0 }
}

fn list(at: Position, items: Vec<Node>) -> Node {
    let items: Rc<[Node]> = items.into();
    collection(at, Value::List(items.clone()), &items)
}

fn collection(at: Position, value: Value, children: &[Node]) -> Node {
    let weight = NODE_WEIGHT + children.iter().map(|child| child.weight).sum::<usize>();
    let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
    Node { at, value, is_blank: false, weight, depth }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_a_scalar_that_serde_would_change() {
        let by_serde: serde_json::Value = serde_saphyr::from_str("1.10").unwrap();
        let root = documents("1.10").next().unwrap().unwrap().root;
        assert_eq!((by_serde.to_string().as_str(), root.text()), ("1.1", Some("1.10")));
    }

    fn first(text: &str) -> Result<Document, Diagnostic> {
        documents(text).next().unwrap()
    }

    #[test]
    fn accepts_merges_and_lets_own_keys_win() {
        let root = first("a: &a {x: 1.10, y: 2}\nb: {<<: *a, y: 3}").unwrap().root;
        let field = |name| root.get("b").unwrap().get(name).unwrap().text();
        assert_eq!((field("x"), field("y")), (Some("1.10"), Some("3")));
    }

    #[test]
    fn accepts_empty_documents_between_others() {
        assert_eq!(documents("---\n# none\n---\na: 1\n---\n---\nb: 2\n").count(), 2);
    }

    #[test]
    fn accepts_utf16_and_a_bom() {
        let utf16: Vec<u8> = "\u{FEFF}a: é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode(&utf16), "a: é");
        assert_eq!(decode("\u{FEFF}a: é".as_bytes()), "a: é");
    }

    #[test]
    fn rejects_a_key_given_twice() {
        let faults = first("a: 1\nb: 2\na: 3").unwrap().faults;
        assert_eq!(faults[0].to_string(), "line 3, column 1: \"a\" is given twice (keep one of them)");
    }

    #[test]
    fn rejects_alias_bombs_and_deep_nesting() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        let bomb = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
        assert!(first(&bomb).unwrap_err().message.contains("aliases expand"));
        assert!(first(&"- ".repeat(100_000)).unwrap_err().message.contains("levels deep"));
        assert!(first(&"[".repeat(100_000)).is_err());
        assert!(first("&a [*a]").is_err());
    }
}
