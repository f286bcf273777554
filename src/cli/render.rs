//! `bylaw render`: the children of the parents in some files.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::output;
use super::rules::RulesArg;
use crate::kinds::Kind;
use crate::object::Name;
use crate::plan::{Fixtures, Operator, Preview, Reason};
use crate::yaml::{self, Diagnostic, Node, Source};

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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

/// The objects in a file; `-` is standard input.
pub(super) fn read_objects(path: &Path) -> Result<Vec<Node>> {
    let (mut bytes, is_stdin) = (Vec::new(), path == Path::new("-"));
    let read = if is_stdin {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(yaml::read_objects(&Source::decode(if is_stdin { Path::new("<stdin>") } else { path }, &bytes)?)?)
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
        let (mut children, mut parents, mut failed) = (Vec::new(), 0, false);
        for (node, parent) in nodes.iter().zip(&objects) {
            let (kind, name) = (Kind::of(parent), Name::of(parent));
            let at = &node.get("metadata").and_then(|metadata| metadata.get("name")).unwrap_or(node).place;
            let watching = || set.rules.iter().filter(|rule| rule.watch.kind == kind);
            if let Some(near) = set
                .rules
                .iter()
                .find(|rule| watching().next().is_none() && rule.watch.kind.name.eq_ignore_ascii_case(&kind.name))
            {
                let warning = Diagnostic::warning(at, format!("no rule watches {kind}"));
                output::diagnostic(&warning.help(format!("did you mean {}?", near.watch.kind)));
            }
            for rule in watching().filter(|rule| rule.watch.selector.matches_object(parent)) {
                parents += 1;
                let title = format!("{} {name}", kind.name);
                let mut findings = Vec::new();
                match fixtures.plan(&Operator::from_env(rule.clone())?, parent, Preview::AllChildren) {
                    Err(faults) => findings.extend(
                        faults.iter().map(|fault| Diagnostic::error(at, format!("{title} is invalid: {fault}"))),
                    ),
                    Ok(outcome) => {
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
                        children.extend(outcome.rendered.into_iter().map(|child| child.manifest));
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
        // Part of the children, piped on to kubectl, would pass for all of them.
        if failed {
            return Ok(ExitCode::FAILURE);
        }
        output::data(&match self.output {
            Format::Yaml => children.iter().map(yaml::write).collect::<Result<Vec<_>, _>>()?.join("---\n"),
            Format::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": children})),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
