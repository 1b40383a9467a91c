//! `-f`: files, folders, and `-` for standard input.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cli::Error;
use crate::manifest::objects::{self, Sink};
use crate::manifest::yaml;
use crate::sources::files;

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What a path is called in messages.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".into() } else { path.to_string_lossy().into() }
}

/// The files among the paths and below the folders. Call it once for each flag.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    static STDIN_IS_TAKEN: AtomicBool = AtomicBool::new(false);
    if paths.iter().any(|path| is_stdin(path)) && STDIN_IS_TAKEN.swap(true, Ordering::Relaxed) {
        return Err(Error::Usage("standard input can be read only once, so only one flag can take `-`".into()));
    }
    Ok(files::expand(paths)?)
}

/// The whole text of one small file.
pub fn text(path: &Path) -> Result<String, Error> {
    if !is_stdin(path) {
        return Ok(yaml::decode(&files::read(path)?));
    }
    // Not /dev/stdin, which cannot be opened where the caller has passed a socket.
    let mut bytes = Vec::new();
    let cause = match io::stdin().take(files::MAX_FILE_BYTES + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 <= files::MAX_FILE_BYTES => return Ok(yaml::decode(&bytes)),
        Ok(_) => format!("it is larger than {} MiB", files::MAX_FILE_BYTES >> 20),
        Err(cause) => cause.to_string(),
    };
    Err(Error::Input { origin: name(path), cause })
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
