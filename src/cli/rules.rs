//! The `--rules` argument.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::output;
use crate::rule::{self, RuleSet};

#[derive(clap::Args)]
pub struct RulesArg {
    /// A folder of rule files, or one file; repeat it for more
    #[arg(long = "rules", value_name = "DIR", default_value = "rules")]
    pub paths: Vec<PathBuf>,
}

impl RulesArg {
    /// The rules, whatever is wrong with them.
    pub fn read(&self) -> RuleSet {
        rule::load_all(&self.paths)
    }

    /// The rules, if there are some and none has an error. What is wrong with them is printed.
    pub fn load(&self) -> Result<RuleSet> {
        self.accept(self.read())
    }

    /// The same, for rules that have been read.
    pub fn accept(&self, set: RuleSet) -> Result<RuleSet> {
        set.diagnostics.iter().for_each(output::diagnostic);
        match set.errors().count() {
            0 if set.rules.is_empty() => bail!("there is no rule in {self}; `bylaw new KIND` starts one"),
            0 => Ok(set),
            1 => bail!("the rules have an error"),
            count => bail!("the rules have {count} errors"),
        }
    }
}

impl fmt::Display for RulesArg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.paths.iter().map(|path| path.to_string_lossy())).join(", "))
    }
}
