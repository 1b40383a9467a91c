//! `--config`: manifests from files and folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tracing::warn;
use xxhash_rust::xxh64::xxh64;

use super::Error;
use crate::config::Store;
use crate::config::manifests::{self, Manifests};
use crate::live::{self, Live};
use crate::manifest::yaml;

/// `None` for a file that is blank.
fn read_manifests(path: &Path) -> Result<Option<Manifests>, Error> {
    let text = yaml::decode(&super::read(path)?);
    let found = (!text.trim().is_empty()).then(|| manifests::read(&path.to_string_lossy(), &text));
    found.transpose().map_err(|faults| Error::Parse { path: path.into(), faults })
}

/// Loads the config, and returns the work of keeping it current, which blocks forever.
///
/// At the start, a file that is no valid manifest is an error: nobody can tell which pods it would govern.
pub fn follow(paths: Vec<PathBuf>, live: Arc<Live>) -> Result<impl FnOnce() + Send, Error> {
    let first = fingerprint(&paths);
    let mut loaded = Loaded::default();
    if let Some(error) = loaded.reload(&paths, &live).into_iter().next() {
        return Err(error);
    }
    Ok(move || {
        let on_change = || {
            for error in loaded.reload(&paths, &live) {
                warn!(%error, "a config file is unreadable, so what it held before stays in force");
            }
            true
        };
        super::poll(first, || fingerprint(&paths), on_change)
    })
}

fn fingerprint(paths: &[PathBuf]) -> Option<Vec<(PathBuf, Option<u64>)>> {
    let digest = |file: &Path| super::read(file).ok().map(|bytes| xxh64(&bytes, 0));
    Some(super::expand(paths).ok()?.into_iter().map(|file| (file.clone(), digest(&file))).collect())
}

#[derive(Default)]
struct Loaded {
    /// The last readable version of each file.
    files: BTreeMap<PathBuf, Manifests>,
    store: Store,
}

impl Loaded {
    fn reload(&mut self, paths: &[PathBuf], live: &Live) -> Vec<Error> {
        let errors = super::expand(paths).map_or_else(|error| vec![error], |listed| self.read(paths, listed));
        self.store.replace(self.files.values().flat_map(|file| file.sources.iter().cloned()));
        let namespaces = self.files.values().flat_map(|file| &file.namespaces);
        live.replace_namespaces(
            namespaces.map(|(name, namespace)| (name.as_str().into(), live::share(namespace.clone()))),
        );
        live.publish(&self.store);
        live.unreadable_files.store(errors.len() as u64, Ordering::Relaxed);
        errors
    }

    fn read(&mut self, paths: &[PathBuf], listed: Vec<PathBuf>) -> Vec<Error> {
        // A file that has left its folder is deleted. A folder that is gone is an error, and keeps its files.
        self.files.retain(|file, _| {
            listed.contains(file) || paths.iter().any(|path| file.starts_with(path) && !path.exists())
        });
        let mut errors = Vec::new();
        for file in listed {
            let held = self.files.get(&file);
            let holds_config = held.is_some_and(|held| !held.sources.is_empty() || !held.namespaces.is_empty());
            match read_manifests(&file) {
                // What `>` or a failed save leaves. It may have held `mode: off`.
                Ok(None) if holds_config => errors.push(Error::Emptied(file)),
                Ok(None) => warn!(file = %file.display(), "a config file is empty"),
                Ok(Some(found)) => {
                    found.warnings.iter().for_each(|warning| warn!(file = %file.display(), %warning, "passed over"));
                    self.files.insert(file, found);
                }
                Err(error) => errors.push(error),
            }
        }
        errors
    }
}
