//! Finds our ConfigMaps, and Namespaces, in a file of Kubernetes manifests.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Entry, Namespace, Source};
use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::manifest::yaml::{self, Node, Style, Value};
use crate::model::labels::keys;
use crate::model::text::{Quoted, closest};

#[derive(Clone, Debug, Default)]
pub struct Manifests {
    pub sources: Vec<Source>,
    pub namespaces: Vec<(String, Namespace)>,
    /// Documents that were passed over although they look as if they were meant for us.
    pub warnings: Vec<Diagnostic>,
}

/// Reads YAML or JSON documents and Lists. Other kinds are ignored, and the ConfigMaps' own text is not parsed yet.
pub fn read(file: &str, text: &str) -> Result<Manifests, Vec<Diagnostic>> {
    let mut reader = Reader { file: file.into(), found: Manifests::default(), faults: vec![], names: HashMap::new() };
    for document in yaml::documents(text) {
        match document {
            Ok(document) => {
                reader.faults.extend(document.faults);
                reader.object(&document.root, None);
            }
            Err(fault) => reader.faults.push(fault),
        }
    }
    if reader.faults.is_empty() { Ok(reader.found) } else { Err(reader.faults) }
}

struct Reader {
    file: Arc<str>,
    found: Manifests,
    faults: Vec<Diagnostic>,
    /// How often each ConfigMap name has come up.
    names: HashMap<String, usize>,
}

fn text_at<'n>(node: &'n Node, path: &[&str]) -> Option<&'n str> {
    path.iter().try_fold(node, |node, key| node.get(key))?.text()
}

impl Reader {
    /// The items of a `ConfigMapList` name no kind, so the list gives them theirs.
    fn object(&mut self, node: &Node, implied_kind: Option<&str>) {
        if let Value::List(items) = &node.value {
            return items.iter().for_each(|item| self.object(item, implied_kind));
        }
        match text_at(node, &["kind"]).or(implied_kind) {
            Some("ConfigMap") => self.config_map(node),
            Some("Namespace") => self.namespace(node),
            Some(kind @ ("List" | "ConfigMapList" | "NamespaceList")) => {
                if let Some(items) = node.get("items").filter(|items| !items.is_null()) {
                    self.object(items, kind.strip_suffix("List").filter(|kind| !kind.is_empty()));
                }
            }
            kind if text_at(node, &["metadata", "labels", keys::CONFIG]).is_some() => {
                let kind = kind.map_or("missing".into(), |kind| Quoted(kind).to_string());
                let message = format!("this object is labelled {}, but its kind is {kind}", keys::CONFIG);
                self.faults.push(Diagnostic::new(node.at, message).help("write `kind: ConfigMap`"));
            }
            Some(_) => {}
            None => self.found.warnings.push(
                Diagnostic::new(node.at, "this document has no `kind`, so it is ignored")
                    .help(format!("config goes inside a ConfigMap labelled {}", keys::CONFIG)),
            ),
        }
    }

    fn name(&mut self, node: &Node) -> Option<String> {
        let name = text_at(node, &["metadata", "name"]).filter(|name| !name.is_empty());
        if name.is_none() {
            self.faults.push(Diagnostic::new(node.at, "this object has no name").help("set metadata.name"));
        }
        name.map(Into::into)
    }

    fn namespace(&mut self, node: &Node) {
        let namespace = Namespace::from_metadata(
            |key| text_at(node, &["metadata", "labels", key]),
            |key| text_at(node, &["metadata", "annotations", key]),
        );
        if let Some(name) = self.name(node) {
            self.found.namespaces.push((name, namespace));
        }
    }

    fn config_map(&mut self, node: &Node) {
        let Some(kind) = text_at(node, &["metadata", "labels", keys::CONFIG]) else {
            return self.found.warnings.extend(misplaced_label(node));
        };
        let Some(name) = self.name(node) else { return };
        let count = self.names.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        self.found.sources.push(Source {
            id: format!("{}\0{name}\0{count:08}", self.file),
            name,
            kind: kind.into(),
            pool_label: text_at(node, &["metadata", "labels", keys::POOL]).map(Into::into),
            created: text_at(node, &["metadata", "creationTimestamp"]).and_then(|time| time.parse().ok()),
            entries: node.get("data").map(Node::entries).unwrap_or_default().iter().map(entry).collect(),
            file: Some((self.file.clone(), node.at)),
        });
    }
}

fn entry((key, value): &(Node, Node)) -> Entry {
    let text = if value.is_null() { Some("") } else { value.text() };
    let literal = matches!(value.value, Value::Scalar(_, Style::Literal));
    // The parser places a block at its first line that is not blank, and the text starts with the blank ones.
    let blank = if literal { text.map_or(0, |text| text.len() - text.trim_start_matches('\n').len()) } else { 0 };
    Entry {
        key: key.text().unwrap_or_default().into(),
        text: text.map(Into::into),
        at: Some(Position { line: value.at.line.saturating_sub(blank).max(1), ..value.at }),
        literal,
    }
}

/// Our label misspelt, or written as an annotation, on a ConfigMap that lacks the real one.
fn misplaced_label(node: &Node) -> Option<Diagnostic> {
    let metadata = node.get("metadata")?;
    let entries = ["labels", "annotations"].into_iter().filter_map(|field| metadata.get(field)).flat_map(Node::entries);
    let is_ours = |key: &str| key.starts_with(keys::PREFIX) || closest(key, [keys::CONFIG]).is_some();
    let key = entries.map(|(key, _)| key).find(|key| key.text().is_some_and(is_ours))?;
    Some(
        Diagnostic::new(key.at, format!("this ConfigMap is ignored: it has no label {}", keys::CONFIG))
            .help(format!("under metadata.labels, set {} to system, pool, cordon or pause", keys::CONFIG)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "kind: ConfigMap\nmetadata:\n  name: p\n  labels: {zonespread.dev/config: pool}\ndata:\n";

    fn first_fault(text: &str) -> String {
        let source = &read("f.yaml", text).unwrap().sources[0];
        source.describe(&source.parse().unwrap_err()[0])
    }

    #[test]
    fn places_a_fault_in_the_users_file() {
        let plain = format!("{HEAD}  pool.yaml: |\n    mode: audit\n    stratgy: none\n");
        assert!(first_fault(&plain).starts_with("f.yaml, line 8, column 5:"), "{}", first_fault(&plain));
        let spaced = format!("{HEAD}  pool.yaml: | # note\n\n\n      # note\n      mode: x\n").replace('\n', "\r\n");
        assert!(first_fault(&spaced).starts_with("f.yaml, line 10, column 13:"), "{}", first_fault(&spaced));
    }

    #[test]
    fn rejects_data_that_is_not_a_string() {
        assert!(first_fault(&format!("{HEAD}  pool.yaml:\n    mode: audit\n")).contains("write `|`"));
    }

    #[test]
    fn accepts_lists_and_ignores_other_kinds() {
        let text = r#"{"kind": "List", "items": [{"kind": "Service"}, {"kind": "NamespaceList", "items": [
            {"metadata": {"name": "n", "annotations": {"zonespread.dev/enabled": true}}}]}]}"#;
        let found = read("f", text).unwrap();
        assert_eq!(found.namespaces, [("n".into(), Namespace { flag: Some("true".into()), ..Namespace::PLAIN })]);
        assert!(found.warnings.is_empty());
    }

    #[test]
    fn warns_of_config_that_would_be_ignored() {
        for text in ["mode: audit", &HEAD.replace("labels", "annotations"), &HEAD.replace("/config", "/confg")] {
            assert_eq!(read("f", text).unwrap().warnings.len(), 1, "{text}");
        }
    }
}
