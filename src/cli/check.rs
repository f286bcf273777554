//! `bylaw check`: every mistake in the rules.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::crds;
use super::output::{self, Format};
use super::paint::{BAD, CAUTION, GOOD, count, paint};
use super::rules::RulesArg;
use crate::package::escalation;
use crate::rule;
use crate::yaml::{Diagnostic, Diagnostics, Place};

/// Find mistakes in the rules, without a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw check
  bylaw check --rules rules/demo.yaml
  bylaw check --crds vendor/crds
  kubectl get crds -o yaml | bylaw check --crds -
  bylaw check --strict -o json")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Also check custom kinds against the CRDs in this file or folder; `-` is standard input; repeat it for more
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// JSON goes to standard output
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut set = self.rules.read();
        let mut found = Diagnostics::default();
        rule::diagnose(&set).into_iter().for_each(|diagnostic| found.push(diagnostic));
        escalation::check(&set.rules, &mut found);
        let catalog = crds::read(&self.crds, &mut found);
        rule::custom::check(&set.rules, &catalog, &mut found);
        set.diagnostics = found.into_sorted();
        if set.rules.is_empty() && set.errors().next().is_none() {
            let errors = self.rules.paths.iter().map(|it| Diagnostic::error(&Place::file(it), "there is no rule here"));
            set.diagnostics.extend(errors.map(|error| error.help("`bylaw new KIND` starts one")));
        }
        let errors = set.errors().count();
        let warnings = set.diagnostics.len() - errors;
        if self.output == Format::Json {
            let rules: Vec<&str> = set.rules.iter().map(|rule| rule.name.as_str()).collect();
            let diagnostics: Value = set.diagnostics.iter().map(Diagnostic::to_json).collect();
            let report = json!({"errors": errors, "warnings": warnings, "rules": rules, "diagnostics": diagnostics});
            output::data(&format!("{report:#}\n"))?;
        } else if !set.diagnostics.is_empty() {
            set.diagnostics.iter().for_each(output::diagnostic);
            let found = [(errors, "error", BAD), (warnings, "warning", CAUTION)].into_iter().filter(|it| it.0 > 0);
            let found: Vec<_> = found.map(|(number, noun, style)| paint(style, count(number, noun))).collect();
            output::note(&format!("Found {}.", found.join(" and ")));
        } else if std::io::stderr().is_terminal() {
            output::note(&format!("{} {}, no mistakes", paint(GOOD, "✔"), count(set.rules.len(), "rule")));
        }
        let unchecked = Vec::from_iter(rule::custom::unchecked(&set.rules, &catalog));
        if !self.crds.is_empty() && !unchecked.is_empty() && self.output == Format::Text {
            output::note(&format!("note: not checked, since no CRD was given: {}", unchecked.join(", ")));
        }
        Ok(output::exit_status(errors > 0 || (self.strict && warnings > 0)))
    }
}
