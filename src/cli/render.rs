//! `bylaw render`: the children of the parents in some files.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::input::{near_miss, read_objects};
use super::manifest_view::{self, Format};
use super::output;
use super::rules::RulesArg;
use crate::kinds::Kind;
use crate::object::{Name, moment};
use crate::plan::{Fixtures, Operator, Preview, Reason, Report};
use crate::rule::Timing;
use crate::yaml::{self, Diagnostic, Node, Place};

/// Print the children of the parents in FILE, without a cluster
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bylaw render examples/demo.yaml\n  kubectl get demoes,pods -o yaml | bylaw render - -o json"
)]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// Parents, and other objects to answer lookups; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// JSON is a `List`
    #[arg(short, long, value_enum, default_value_t = Format::Yaml)]
    output: Format,
    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// The time for rules that ask for it, such as 2027-01-31T08:00:00Z; the present when absent
    #[arg(long, value_name = "MOMENT", value_parser = parse_moment)]
    now: Option<Timestamp>,
}

fn parse_moment(text: &str) -> Result<Timestamp, &'static str> {
    moment::parse(text).ok_or("write a moment with its zone, such as 2027-01-31T08:00:00Z")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let set = self.rules.load()?;
        let mut nodes = Vec::new();
        for path in &self.files {
            nodes.extend(read_objects(path)?);
        }
        let objects: Vec<Value> = nodes.iter().map(Node::to_json).collect();
        let fixtures = Fixtures::new(&set.rules, &self.namespace, objects.clone());
        let mut timed = fixtures.clone();
        timed.set_now(self.now.unwrap_or_else(Timestamp::now));
        let (mut children, mut parents, mut failed) = (Vec::new(), 0, false);
        for (node, parent) in nodes.iter().zip(&objects) {
            let (kind, name) = (Kind::of(parent), Name::of(parent));
            let at = &node.get("metadata").and_then(|metadata| metadata.get("name")).unwrap_or(node).place;
            near_miss(node, parent, &set.rules).iter().for_each(output::diagnostic);
            for rule in set.rules.iter().filter(|rule| rule.serves(&kind) && rule.watch.selector.matches_object(parent))
            {
                parents += 1;
                let title = format!("{} {name}", kind.name).trim_end().to_owned();
                let mut findings = node.get("spec").map(yaml::all_pasted_marks).unwrap_or_default();
                let fixtures = if rule.timing == Timing::Never && self.now.is_none() { &fixtures } else { &timed };
                match fixtures.plan_in_detail(&Operator::from_env(rule.clone())?, parent, Preview::AllChildren) {
                    Err(faults) => {
                        findings.extend(faults.iter().map(|fault| {
                            Diagnostic::error(place_of(fault, node), format!("{title} is invalid: {fault}"))
                        }))
                    }
                    Ok(Report { outcome, has_expired, .. }) => {
                        if has_expired {
                            let warning =
                                Diagnostic::warning(at, format!("{title} has expired, so it would be deleted"));
                            findings.push(warning.help("give an earlier time with --now"));
                        }
                        for problem in &outcome.problems {
                            let message = format!("{title}: {}", problem.message);
                            match problem.reason {
                                Reason::Waiting => {
                                    findings.push(Diagnostic::warning(at, message).help("add that object to the input"))
                                }
                                reason if reason.is_stalled() => findings.push(Diagnostic::error(at, message)),
                                _ => {}
                            }
                        }
                        children.extend(outcome.rendered);
                    }
                }
                failed |= findings.iter().any(Diagnostic::is_error);
                findings.iter().for_each(output::diagnostic);
            }
        }
        if parents == 0 {
            let kinds: Vec<String> = set.rules.iter().map(|rule| rule.watch.kind.to_string()).collect();
            bail!("the input has no parent: no object that matches the rules, which watch {}", kinds.join(", "));
        }
        // What is left after an error, piped on to kubectl, would pass for all the children.
        if failed {
            return Ok(ExitCode::FAILURE);
        }
        output::data(&manifest_view::manifests(&children, self.output)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The key that a fault such as `spec.ports[0].name: ...` is about, or the nearest one around it.
fn place_of<'a>(fault: &str, mut node: &'a Node) -> &'a Place {
    let mut place = &node.place;
    for key in fault.split(": ").next().unwrap_or_default().split(['.', '[', ']']).filter(|key| !key.is_empty()) {
        let item = key.parse().ok().and_then(|index: usize| node.list().ok()?.get(index));
        let Some(inner) = node.entry(key).map(|it| (&it.place, &it.value)).or(item.map(|it| (&it.place, it))) else {
            break;
        };
        (place, node) = inner;
    }
    place
}
