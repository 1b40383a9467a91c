//! `-f` for commands whose answer would be wrong, not just short, if part of the input were silently missed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::cli::input::files;
use crate::cli::{Error, output};
use crate::manifest::objects::{NoKind, Object, Refusal};
use crate::model::text::Quoted;

/// `take` says whether it had a use for the object. The others are named in a warning, and an empty file is an error.
pub fn read(paths: &[PathBuf], mut take: impl FnMut(Object<'_>) -> Result<bool, Refusal>) -> Result<(), Error> {
    let is_empty = |path: &&PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    if let Some(path) = paths.iter().find(is_empty) {
        return Err(Error::Input { origin: files::name(path), cause: "the file is empty".into() });
    }
    let mut ignored = BTreeMap::<String, usize>::new();
    files::objects(paths, &mut |object: Object<'_>| {
        match take(object)? {
            true => {}
            false if object.kind.is_empty() => return Err(NoKind.into()),
            false => *ignored.entry(object.kind.into()).or_default() += 1,
        }
        Ok(())
    })?;
    for (kind, count) in ignored {
        output::warn(&format!("ignored {} of the kind {}", output::plural(count, "object"), Quoted(&kind)));
    }
    Ok(())
}
