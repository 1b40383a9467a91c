//! Config and certificates from disk.
//!
//! Both are polled by content. The kubelet updates a mounted volume by swapping a symlink, which a watch on
//! the file misses.

pub mod certificate;
pub mod config;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::manifest::diagnostic::Diagnostic;

const POLL: Duration = Duration::from_millis(500);
/// The most that a file of manifests or PEM may hold.
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// Stops a symlink that leads back to its own folder.
const MAX_FOLDER_DEPTH: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}", faults.iter().map(|fault| format!("{}, {fault}", path.display())).collect::<Vec<_>>().join("\n"))]
    Parse { path: PathBuf, faults: Vec<Diagnostic> },
    #[error("{} is empty: to remove what it held, delete it, or leave a comment in it", .0.display())]
    Emptied(PathBuf),
    #[error("cannot use {} and {}: {cause}", certificate.display(), key.display())]
    Pair { certificate: PathBuf, key: PathBuf, cause: crate::pki::Error },
    #[error("the certificate in {} is expired or not yet valid", .0.display())]
    Validity(PathBuf),
}

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let size = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match size {
        Ok(size) if size as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))),
        Err(cause) => Err(cause),
    }
    .map_err(|cause| Error::Read { path: path.into(), cause })
}

/// The files among `paths`, and the YAML and JSON files below the folders among them, each once.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() { walk(path, 0, &mut files)? } else { files.push(path.clone()) }
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

fn walk(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    let listed: io::Result<Vec<_>> =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths = listed.map_err(|cause| Error::Read { path: folder.into(), cause })?;
    paths.sort();
    // Hidden names are editors' drafts, and the kubelet's `..data`, which holds every file a second time.
    paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    for path in paths {
        let has_extension = |wanted| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
        if path.is_dir() {
            if depth < MAX_FOLDER_DEPTH {
                walk(&path, depth + 1, files)?;
            }
        } else if ["yaml", "yml", "json"].into_iter().any(has_extension) {
            files.push(path);
        }
    }
    Ok(())
}

/// Calls `on_change` for each new value of `read` that holds for two polls, so not for a half-written file.
/// It is called again until it returns true.
fn poll<T: PartialEq>(mut applied: T, read: impl Fn() -> T, mut on_change: impl FnMut() -> bool) -> ! {
    let mut pending = None;
    loop {
        std::thread::sleep(POLL);
        let seen = read();
        if seen == applied {
            pending = None;
        } else if pending.take().is_some_and(|pending| pending == seen) && on_change() {
            applied = seen;
        } else {
            pending = Some(seen);
        }
    }
}
