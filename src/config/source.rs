//! One labelled ConfigMap, from the cluster or from a file, before it is parsed.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;

use super::model::Role;
use super::parse::{self, Document};
use crate::manifest::diagnostic::{Diagnostic, Position};
use crate::manifest::yaml;
use crate::model::labels::{keys, syntax};
use crate::model::text::{Quoted, closest};

/// The most text that one ConfigMap may hold.
pub const MAX_CONFIG_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// What makes two versions the same object: its uid in a cluster, its file and name on disk.
    pub id: String,
    pub name: String,
    /// The value of the label `zonespread.dev/config`.
    pub kind: String,
    /// The value of the label `zonespread.dev/pool`.
    pub pool_label: Option<String>,
    pub created: Option<Timestamp>,
    pub entries: Vec<Entry>,
    /// The file, and the place in it, of a ConfigMap from disk.
    pub file: Option<(Arc<str>, Position)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    /// `None` where the manifest holds something other than a string.
    pub text: Option<String>,
    /// Where the text starts in the file.
    pub at: Option<Position>,
    /// Whether the text is a `|` block, so that its lines are lines of the file.
    pub literal: bool,
}

impl Source {
    /// `None` for a ConfigMap that is not labelled as ours.
    pub fn from_config_map(map: &ConfigMap) -> Option<Self> {
        let (meta, labels) = (&map.metadata, map.metadata.labels.as_ref()?);
        let name = meta.name.clone().or_else(|| meta.generate_name.clone()).unwrap_or_default();
        let entry = |key: &String, text| Entry { key: key.clone(), text: Some(text), at: None, literal: false };
        let data = map.data.iter().flatten().map(|(key, text)| entry(key, text.clone()));
        // `kubectl create configmap --from-file` puts a file that is not UTF-8 here.
        let binary = map.binary_data.iter().flatten().map(|(key, bytes)| entry(key, yaml::decode(&bytes.0)));
        Some(Self {
            id: Self::id_of(map),
            name,
            kind: labels.get(keys::CONFIG)?.clone(),
            pool_label: labels.get(keys::POOL).cloned(),
            created: meta.creation_timestamp.as_ref().map(|time| time.0),
            entries: data.chain(binary).collect(),
            file: None,
        })
    }

    pub fn id_of(map: &ConfigMap) -> String {
        map.metadata.uid.clone().unwrap_or_default()
    }

    pub fn role(&self) -> Result<Role, Diagnostic> {
        match self.kind.to_ascii_lowercase().as_str() {
            "system" => Ok(Role::System),
            "cordon" => Ok(Role::Cordon),
            "pause" => Ok(Role::Pause),
            "pool" => {
                let name = self.pool_label.as_ref().filter(|label| !label.is_empty()).unwrap_or(&self.name);
                syntax::check_name(name).map(|()| Role::Pool(name.clone())).map_err(|cause| {
                    Diagnostic::new(None, format!("{} cannot name a pool: {cause}", Quoted(name)))
                        .help(format!("set the label {} to a valid label value", keys::POOL))
                })
            }
            other => {
                let help = closest(other, ["system", "pool", "cordon", "pause"])
                    .map_or("use system, pool, cordon or pause".into(), |kind| format!("did you mean `{kind}`?"));
                Err(Diagnostic::new(None, format!("the label {} is {}", keys::CONFIG, Quoted(&self.kind))).help(help))
            }
        }
    }

    /// The config, or every fault in it. Positions count within the data entry: see [`Self::locate`].
    pub fn parse(&self) -> Result<Document, Vec<Diagnostic>> {
        let role = self.role().map_err(|fault| vec![fault])?;
        parse::document(&role, &self.name, self.text().map_err(|fault| vec![fault])?)
    }

    /// The text of its one data entry.
    pub fn text(&self) -> Result<&str, Diagnostic> {
        let fault = |message: String, help: &str| Err(Diagnostic::new(None, message).help(help));
        match self.entries.as_slice() {
            [Entry { text: Some(text), .. }] if text.len() > MAX_CONFIG_BYTES => fault(
                format!("the config is {} bytes, and the limit is {MAX_CONFIG_BYTES}", text.len()),
                "shorten it, or split it into several pools",
            ),
            [Entry { text: Some(text), .. }] => Ok(text),
            [Entry { key, .. }] => {
                fault(format!("the data entry {} is not a string", Quoted(key)), "write `|` after its key")
            }
            entries => fault(
                format!("the ConfigMap has {} data entries, and needs exactly one", entries.len()),
                "put the whole config under one key, such as `config.yaml: |`",
            ),
        }
    }

    /// The place in the file of a position in the data entry; as near as can be told, where the entry is quoted.
    pub fn locate(&self, at: Option<Position>) -> Option<Position> {
        let (_, object) = self.file.as_ref()?;
        Some(match (self.entries.as_slice(), at) {
            ([Entry { at: Some(start), literal: true, .. }], Some(at)) => {
                Position { line: start.line + at.line - 1, column: start.column + at.column - 1 }
            }
            ([Entry { at: Some(start), .. }], Some(_)) => *start,
            _ => *object,
        })
    }

    /// A fault on one line, with its place: in the file if there is one, else in the data entry.
    pub fn describe(&self, fault: &Diagnostic) -> String {
        match (&self.file, self.entries.as_slice()) {
            (Some((file, _)), _) => format!("{file}, {}", Diagnostic { at: self.locate(fault.at), ..fault.clone() }),
            (None, [entry]) if fault.at.is_some() => format!("{}, {fault}", entry.key),
            (None, _) => fault.to_string(),
        }
    }
}
