//! `-f`: files, folders, and `-` for standard input.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::cli::Error;
use crate::objects::{self, Sink};
use crate::{files, yaml};

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What a path is called in messages.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".into() } else { path.to_string_lossy().into() }
}

pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    Ok(files::expand(paths)?)
}

/// The whole text of one small file.
pub fn text(path: &Path) -> Result<String, Error> {
    Ok(yaml::decode(&files::read(if is_stdin(path) { Path::new("/dev/stdin") } else { path })?))
}

/// Hands every object in the files and folders to `sink`, with Lists opened.
pub fn objects(paths: &[PathBuf], sink: &mut Sink<'_>) -> Result<(), Error> {
    for path in expand(paths)? {
        let source: Box<dyn Read> = if is_stdin(&path) {
            Box::new(io::stdin().lock())
        } else {
            Box::new(std::fs::File::open(&path).map_err(|cause| files::Error::Read { path: path.clone(), cause })?)
        };
        objects::read(source, sink).map_err(|cause| Error::Input { origin: name(&path), cause: cause.to_string() })?;
    }
    Ok(())
}
