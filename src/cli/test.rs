//! `bylaw test`: runs the `*.test.yaml` files beside the rules.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::output;
use super::paint::{BAD, FAINT, GOOD, STRONG, count, line_diff, paint};
use super::rules::RulesArg;
use crate::author::testing::{self, Failure, Options, Report};

/// Run the cases in *.test.yaml files, without a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw test
  bylaw test --rules rules/demo.yaml    The cases of rules/demo.test.yaml
  bylaw test ingress                    Cases with that word in their name or path
  bylaw test --update                   Record snapshots")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Run only the cases with this text in their name or path
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Record snapshots instead of comparing them
    #[arg(short, long)]
    update: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let set = self.rules.load()?;
        let path = self.rules.path.display();
        let files = testing::find(&self.rules.path).with_context(|| format!("cannot read {path}"))?;
        if files.is_empty() {
            bail!("{path} has no tests; the cases for NAME.yaml go beside it, in NAME.test.yaml");
        }
        let options = Options { filters: &self.filters, update: self.update };
        let reports: Vec<Report> = files.iter().map(|file| testing::run(file, &set.rules, &options)).collect();
        let cases = || reports.iter().flat_map(|report| &report.cases);
        let failed = cases().filter(|case| !case.failures.is_empty()).count();
        let mistakes = reports.iter().map(|report| report.mistakes.len()).sum();
        if cases().next().is_none() && mistakes == 0 {
            bail!("no case has `{}` in its name or path", self.filters.join("` or `"));
        }

        let mut summary = vec![paint(GOOD, format!("{} passed", cases().count() - failed))];
        summary.extend((failed > 0).then(|| paint(BAD, format!("{failed} failed"))));
        summary.extend((mistakes > 0).then(|| paint(BAD, format!("{} in the test files", count(mistakes, "mistake")))));
        output::report(&format!("{}{}\n", reports.iter().map(show).collect::<String>(), summary.join(", ")))?;
        Ok(output::exit_status(failed + mistakes > 0))
    }
}

fn show(report: &Report) -> String {
    if report.cases.is_empty() && report.mistakes.is_empty() && report.updated.is_none() {
        return String::new();
    }
    let mut text = format!("{}\n", paint(STRONG, report.path.display()));
    for case in &report.cases {
        let mark = if case.failures.is_empty() { paint(GOOD, "✔") } else { paint(BAD, "✘") };
        text += &format!("  {mark} {}\n", case.name);
        text.extend(case.failures.iter().map(explain));
        text += if case.failures.is_empty() { "" } else { "\n" };
    }
    text.extend(report.mistakes.iter().map(|mistake| explain(&mistake.clone().into())));
    text.extend(report.updated.iter().map(|path| format!("  {}\n", paint(FAINT, format!("wrote {}", path.display())))));
    format!("{}\n\n", text.trim_end())
}

fn explain(failure: &Failure) -> String {
    const INDENT: &str = "    ";
    let mut text = String::from("\n");
    text.extend(failure.diagnostic.render(true).lines().map(|line| format!("{INDENT}{line}\n")));
    if let Some((expected, actual)) = &failure.texts {
        text += &format!("{INDENT}{}  {}\n", paint(BAD, "- expected"), paint(GOOD, "+ actual"));
        text += &line_diff(expected, actual, INDENT);
    }
    text
}
