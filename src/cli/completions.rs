//! `bylaw completions`: a script that completes commands and flags.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use super::output;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(bylaw completions bash)
  bylaw completions zsh > \"${fpath[1]}/_bylaw\"
  bylaw completions fish > ~/.config/fish/completions/bylaw.fish")]
pub struct Args {
    shell: Shell,
}

impl Args {
    /// Prints the script for `program`, the whole command line.
    pub fn run(self, mut program: clap::Command) -> Result<ExitCode> {
        // Given standard output itself, the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "bylaw", &mut script);
        output::data(&String::from_utf8_lossy(&script))?;
        Ok(ExitCode::SUCCESS)
    }
}
