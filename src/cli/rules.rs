//! The `--rules` argument.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::output;
use crate::rule::{self, RuleSet};

#[derive(clap::Args)]
pub struct RulesArg {
    /// A folder of rule files, or one file
    #[arg(long = "rules", value_name = "DIR", default_value = "rules")]
    pub path: PathBuf,
}

impl RulesArg {
    /// The rules, if there are some and none has an error. What is wrong with them is printed.
    pub fn load(&self) -> Result<RuleSet> {
        let set = rule::load(&self.path);
        set.diagnostics.iter().for_each(output::diagnostic);
        match set.errors().count() {
            0 if set.rules.is_empty() => {
                bail!("there is no rule in {}; `bylaw new KIND` starts one", self.path.display())
            }
            0 => Ok(set),
            1 => bail!("the rules have an error"),
            count => bail!("the rules have {count} errors"),
        }
    }
}
