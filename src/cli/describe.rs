//! `zonespread schema` and `zonespread completions`, which describe the config and the commands to other programs.

use clap::CommandFactory;

use super::{Cli, Error, Exit, output};
use crate::config::schema;

/// Print the config's JSON Schema, for editors
///
/// It describes the text inside a ConfigMap's data entry, in its usual spelling. `zonespread check` finds more errors.
#[derive(clap::Args)]
pub struct SchemaArgs {
    /// The kind of ConfigMap [default: any of them]
    #[arg(value_enum)]
    kind: Option<Kind>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    System,
    Pool,
    Cordon,
    Pause,
}

pub fn schema(args: &SchemaArgs) -> Result<Exit, Error> {
    output::json(&schema::document(match args.kind {
        Some(Kind::System) => schema::system(),
        Some(Kind::Pool) => schema::pool(),
        Some(Kind::Cordon) => schema::cordon(),
        Some(Kind::Pause) => schema::pause(),
        None => schema::any(),
    }))?;
    Ok(Exit::Fine)
}

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_long_help = "Example:\n  source <(zonespread completions bash)")]
pub struct CompletionsArgs {
    /// The shell
    #[arg(value_enum)]
    shell: clap_complete::Shell,
}

pub fn completions(args: &CompletionsArgs) -> Result<Exit, Error> {
    // Into memory first: the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "zonespread", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Fine)
}
