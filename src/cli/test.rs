//! `bylaw test`: runs the `*.test.yaml` files beside the rules.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::output;
use super::paint::{BAD, FAINT, GOOD, STRONG, count, line_diff, paint};
use super::rules::RulesArg;
use crate::author::testing::export::{self, Tally};
use crate::author::testing::{self, Failure, Options, Report};
use crate::rule::{RuleSet, files};
use crate::yaml::Diagnostic;

/// Run the cases in *.test.yaml files, without a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw test
  bylaw test --rules rules/demo.yaml    The cases of rules/demo.test.yaml
  bylaw test ingress                    Cases with that word in their name or path
  bylaw test --update                   Record snapshots
  bylaw test -o junit > report.xml")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Run only the cases with this text in their name or path
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Record snapshots instead of comparing them
    #[arg(short, long)]
    update: bool,
    /// JSON and JUnit XML are for CI
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let set = self.rules.read();
        // CI shows the report, and would have nothing to say of a rule that does not load.
        let reports = match self.output != Format::Text && set.errors().next().is_some() {
            true => of_broken_rules(&set),
            false => self.run_cases(&self.rules.accept(set)?)?,
        };
        let tally = Tally::of(&reports);
        match self.output {
            Format::Text => output::report(&(String::from_iter(reports.iter().map(show)) + &summary(&tally)))?,
            Format::Json => output::data(&export::json(&reports))?,
            Format::Junit => output::data(&export::junit(&reports))?,
        }
        Ok(output::exit_status(tally.failed + tally.mistakes > 0))
    }

    fn run_cases(&self, set: &RuleSet) -> Result<Vec<Report>> {
        let find = |path: &PathBuf| testing::find(path).with_context(|| format!("cannot read {}", path.display()));
        let files = files::unite(self.rules.paths.iter().map(find).collect::<Result<_>>()?);
        if files.is_empty() {
            bail!("{} has no tests; the cases for NAME.yaml go beside it, in NAME.test.yaml", self.rules);
        }
        let options = Options { filters: &self.filters, update: self.update };
        let reports: Vec<Report> = files.iter().map(|file| testing::run(file, &set.rules, &options)).collect();
        if reports.iter().all(|report| report.cases.is_empty() && report.mistakes.is_empty()) {
            bail!("no case has `{}` in its name or path", self.filters.join("` or `"));
        }
        Ok(reports)
    }
}

fn of_broken_rules(set: &RuleSet) -> Vec<Report> {
    let errors = Vec::from_iter(set.errors().cloned());
    let report = |errors: &[Diagnostic]| Report {
        path: errors[0].place.source.path.clone(),
        mistakes: errors.to_vec(),
        cases: Vec::new(),
        updated: None,
    };
    errors.chunk_by(|a, b| a.place.source.path == b.place.source.path).map(report).collect()
}

fn summary(&Tally { passed, failed, mistakes }: &Tally) -> String {
    let mut parts = vec![paint(GOOD, format!("{passed} passed"))];
    parts.extend((failed > 0).then(|| paint(BAD, format!("{failed} failed"))));
    parts.extend((mistakes > 0).then(|| paint(BAD, format!("{} in the test files", count(mistakes, "mistake")))));
    parts.join(", ") + "\n"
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
