//! `bylaw schema`: the JSON Schema of rule files.

use std::process::ExitCode;

use anyhow::Result;

use super::output;
use crate::author::schema;

/// Print the JSON Schema of rule files, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:
  bylaw schema > bylaw.schema.json

Then start each rule file with:
  # yaml-language-server: $schema=../bylaw.schema.json")]
pub struct Args {
    /// The schema of *.test.yaml files instead
    #[arg(long)]
    tests: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        output::data(&format!("{:#}\n", if self.tests { schema::of_tests() } else { schema::of_rules() }))?;
        Ok(ExitCode::SUCCESS)
    }
}
