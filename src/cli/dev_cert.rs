//! `zonespread dev-cert`

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::{Error, Exit};
use crate::pki::Issued;

/// Make a certificate for running the webhook on this machine
///
/// Writes ca.crt, tls.crt and tls.key, valid for 90 days.
#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to
    folder: PathBuf,
    /// A DNS name or IP address that the certificate is for (repeatable)
    #[arg(long = "host", value_name = "HOST", default_values = ["localhost", "127.0.0.1"])]
    hosts: Vec<String>,
    /// Replace the files if they exist
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<Exit, Error> {
    let issued = Issued::new(&args.hosts, Timestamp::now(), SignedDuration::from_hours(90 * 24))?;
    let files = [("ca.crt", issued.ca, 0o644), ("tls.crt", issued.certificate, 0o644), ("tls.key", issued.key, 0o600)];
    let files = files.map(|(name, text, mode)| (args.folder.join(name), text, mode));
    if let Some((path, ..)) = files.iter().find(|(path, ..)| !args.force && path.exists()) {
        return Err(Error::Usage(format!("{} exists: pass --force to replace it", path.display())));
    }
    for (path, text, mode) in files {
        std::fs::create_dir_all(&args.folder)
            .and_then(|()| std::fs::File::options().write(true).create(true).truncate(true).mode(mode).open(&path))
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|cause| Error::Io { context: format!("cannot write {}", path.display()), cause })?;
    }
    Ok(Exit::Fine)
}
