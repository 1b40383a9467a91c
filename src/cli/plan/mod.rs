//! The commands that plan ahead of a rollout.

use super::{Error, Exit};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<Exit, Error> {
        match self {}
    }
}
