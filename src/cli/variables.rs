//! The `--env` argument of the commands that plan live parents outside the operator.

use std::sync::Arc;

use crate::plan::Operator;
use crate::rule::Rule;
use crate::yaml::Diagnostic;

#[derive(clap::Args)]
pub struct VariablesArg {
    /// A variable as the operator has it, where this shell's differs; repeat it for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

impl VariablesArg {
    pub fn operator(&self, rule: Arc<Rule>) -> Result<Operator, Diagnostic> {
        let given = |name: &str| self.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        Operator::new(rule, |name| given(name).or_else(|| std::env::var(name).ok()))
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}
