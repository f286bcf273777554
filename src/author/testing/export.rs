//! Test reports for other programs: JSON, and the JUnit XML that CI systems read.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Failure, Report};

/// How many cases passed and failed, and how many mistakes the files have.
#[derive(Default)]
pub(crate) struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub mistakes: usize,
}

impl Tally {
    pub fn of(reports: &[Report]) -> Tally {
        let cases = || reports.iter().flat_map(|report| &report.cases);
        let failed = cases().filter(|case| !case.failures.is_empty()).count();
        Tally { passed: cases().count() - failed, failed, mistakes: reports.iter().map(|it| it.mistakes.len()).sum() }
    }

    fn attributes(&self) -> String {
        let Tally { passed, failed, mistakes } = self;
        format!(r#"tests="{}" failures="{failed}" errors="{mistakes}""#, passed + failed + mistakes)
    }
}

fn reported(reports: &[Report]) -> impl Iterator<Item = &Report> {
    reports.iter().filter(|it| !it.cases.is_empty() || !it.mistakes.is_empty() || it.updated.is_some())
}

pub(crate) fn json(reports: &[Report]) -> String {
    let failure = |Failure { diagnostic, texts }: &Failure| {
        let mut failure = diagnostic.to_json();
        (failure["expected"], failure["actual"]) = texts.clone().map(|(a, b)| (a.into(), b.into())).unwrap_or_default();
        failure
    };
    let file = |report: &Report| {
        let cases = report.cases.iter().map(|case| {
            let failures = Value::from_iter(case.failures.iter().map(failure));
            json!({"name": case.name, "passed": case.failures.is_empty(), "failures": failures})
        });
        json!({
            "file": report.path.to_string_lossy(),
            "cases": Value::from_iter(cases),
            "mistakes": Value::from_iter(report.mistakes.iter().map(|mistake| mistake.to_json())),
            "updated": report.updated.as_ref().map(|path| path.to_string_lossy()),
        })
    };
    let (Tally { passed, failed, mistakes }, files) =
        (Tally::of(reports), Value::from_iter(reported(reports).map(file)));
    format!("{:#}\n", json!({"passed": passed, "failed": failed, "mistakes": mistakes, "files": files}))
}

/// A suite for each file. A mistake in a file is a case with an error, since CI systems show nothing else.
pub(crate) fn junit(reports: &[Report]) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = writeln!(xml, r#"<testsuites name="bylaw" {}>"#, Tally::of(reports).attributes());
    for report in reported(reports) {
        let (path, tally) = (attribute(&report.path.to_string_lossy()), Tally::of(std::slice::from_ref(report)));
        let _ = writeln!(xml, r#"  <testsuite name="{path}" {}>"#, tally.attributes());
        for case in &report.cases {
            xml += &test_case(&case.name, &path, "failure", &case.failures);
        }
        for mistake in &report.mistakes {
            xml += &test_case(&mistake.place.to_string(), &path, "error", &[mistake.clone().into()]);
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

/// All failures go in one element, since most readers show only the first.
fn test_case(name: &str, path: &str, element: &str, failures: &[Failure]) -> String {
    let start = format!(r#"    <testcase name="{}" classname="{path}" file="{path}""#, attribute(name));
    let Some(first) = failures.first() else { return start + "/>\n" };
    let explain = |Failure { diagnostic, texts }: &Failure| match texts {
        Some((expected, actual)) => format!("{}\nexpected:\n{expected}actual:\n{actual}", diagnostic.render(false)),
        None => format!("{}\n", diagnostic.render(false)),
    };
    let (message, body) =
        (attribute(&first.diagnostic.message), Vec::from_iter(failures.iter().map(explain)).join("\n"));
    format!("{start}>\n      <{element} message=\"{message}\">{}</{element}>\n    </testcase>\n", text(&body))
}

/// XML has no way at all to write most control characters.
fn text(text: &str) -> String {
    let is_illegal = |c: char| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, "\u{fffd}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('\r', "&#13;")
}

fn attribute(value: &str) -> String {
    text(value).replace('"', "&quot;").replace('\n', "&#10;").replace('\t', "&#9;")
}
