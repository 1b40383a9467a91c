//! The commands that plan ahead of a rollout.

mod forecast;
mod saved;
mod simulate;
mod size;
mod sizing;

use super::{Error, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    Size(Box<size::Args>),
    Simulate(Box<simulate::Args>),
}

impl Command {
    pub fn run(self) -> Result<Exit, Error> {
        match self {
            Self::Size(args) => size::run(&args),
            Self::Simulate(args) => simulate::run(&args),
        }
    }
}
