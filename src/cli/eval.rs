//! `bylaw eval`: what templates see and give for a live parent.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::connection::ConnectionArgs;
use super::manifest_view::{self, Format};
use super::output;
use super::rules::RulesArg;
use super::variables::VariablesArg;
use crate::cluster::Client;
use crate::inspect::eval::{self, LiveParent};
use crate::object::Object;
use crate::plan::{Evaluation, Outcome, Reason, Unanswered, Verdict};
use crate::rule::{Expression, Rule};
use crate::yaml::{self, Diagnostics, suggest};

/// Show the value of an expression for a live parent, or its children; it only reads
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw eval demo/demo-sample                 Its children, as the rules on disk render them
  bylaw eval demo/demo-sample vars.labels
  bylaw eval postgres/orders -n shop 'children.database is ready'
  bylaw eval demo/demo-sample \"lookups.pods | map(attribute='status.phase')\" -o json

What comes from a Secret's value is shown as [secret].")]
pub struct Args {
    #[command(flatten)]
    rules: RulesArg,
    /// The parent
    #[arg(value_name = "KIND/NAME", value_parser = subject)]
    subject: (String, String),
    /// An expression, or text with some in braces; without it, the rendered children
    expression: Option<String>,
    /// Instead of the context's namespace
    #[arg(short, long, value_parser = super::names::label)]
    namespace: Option<String>,
    /// Which rule, if several serve the parent
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    #[command(flatten)]
    variables: VariablesArg,
    /// In JSON, children are a `List`
    #[arg(short, long, value_enum, default_value_t = Format::Yaml)]
    output: Format,
    #[command(flatten)]
    connection: ConnectionArgs,
}

fn subject(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
    parts.map(|(kind, name)| (kind.into(), name.into())).ok_or("write it as KIND/NAME, and give a namespace with -n")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let rules = self.candidates(self.rules.load()?.rules)?;
        let Evaluation { outcome, answer } =
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.evaluate(rules))?;
        let has_failed = warn(&outcome);
        let value = match answer {
            None => {
                output::data(&manifest_view::manifests(&outcome.rendered, self.output)?)?;
                return Ok(output::exit_status(has_failed));
            }
            Some(Ok(value)) => value,
            Some(Err(Unanswered::Failed(message))) => bail!("the expression fails: {message}"),
            Some(Err(Unanswered::Waiting(value))) => bail!("the expression waits for {value}"),
            Some(Err(Unanswered::Unknown(step))) => bail!("the expression reads {step}, whose value is not known"),
        };
        output::data(&match self.output {
            Format::Yaml => yaml::write(&value)?,
            Format::Json => format!("{value:#}\n"),
        })?;
        Ok(ExitCode::SUCCESS)
    }

    /// The rules for the kind that is asked for. There is at least one.
    fn candidates(&self, mut rules: Vec<Arc<Rule>>) -> Result<Vec<Arc<Rule>>> {
        let asked = &self.subject.0;
        let mut kinds = Vec::from_iter(rules.iter().map(|rule| rule.watch.kind.name.to_lowercase()));
        kinds.sort();
        kinds.dedup();
        rules.retain(|rule| eval::is_called(rule, asked));
        ensure!(!rules.is_empty(), "no rule watches `{asked}`; {}", suggest(asked, kinds.iter().map(String::as_str)));
        if let Some(name) = &self.rule {
            let help = suggest(name, rules.iter().map(|rule| rule.name.as_str()));
            rules.retain(|rule| rule.name == *name);
            ensure!(!rules.is_empty(), "no rule for `{asked}` has the name `{name}`; {help}");
        }
        let is_one_kind = rules.iter().all(|rule| rule.watch.kind.same_as(&rules[0].watch.kind));
        ensure!(is_one_kind, "`{asked}` is a kind in several groups; write it as {}", rules[0].watch.kind.qualified());
        Ok(rules)
    }

    async fn evaluate(&self, rules: Vec<Arc<Rule>>) -> Result<Evaluation> {
        // With one rule, a slip in the expression is told without a cluster.
        let early = if let [only] = &rules[..] { Some(self.expression(only)?) } else { None };
        let client = Client::connect(&self.connection.connection()).await?;
        let (namespace, name) = (self.namespace.as_deref().unwrap_or(client.default_namespace()), &self.subject.1);
        let mut parent = LiveParent::read(&client, &rules[0], namespace, name).await?;
        let rule = choose(rules, &parent.object)?;
        if rule.watch.kind != parent.resource.kind {
            parent = LiveParent::read(&client, &rule, namespace, name).await?;
        }
        let expression = early.map_or_else(|| self.expression(&rule), Ok)?;
        // The expression may read `parent` though no template does.
        let rule = Rule { reads_parent: true, ..Arc::into_inner(rule).context("the rule is in use")? };
        parent.evaluate(&client, &self.variables.operator(Arc::new(rule))?, expression.as_ref()).await
    }

    fn expression(&self, rule: &Rule) -> Result<Option<Expression>> {
        let Some(text) = &self.expression else { return Ok(None) };
        let mut found = Diagnostics::default();
        let expression = Expression::parse(text, rule, &mut found);
        found.into_sorted().iter().for_each(output::diagnostic);
        expression.context("the expression has a mistake").map(Some)
    }
}

fn choose(mut rules: Vec<Arc<Rule>>, parent: &Object) -> Result<Arc<Rule>> {
    let selects = |rule: &Arc<Rule>| rule.watch.selector.matches_object(&parent.to_json());
    if rules.iter().any(selects) {
        rules.retain(selects);
    }
    let names = Vec::from_iter(rules.iter().map(|rule| rule.name.as_str())).join(", ");
    let rule = rules.pop().filter(|_| rules.is_empty());
    let rule = rule.with_context(|| format!("the rules {names} all watch this kind; choose one with --rule"))?;
    if !selects(&rule) {
        output::note(&format!("warning: the engine leaves it alone, since the rule selects `{}`", rule.watch.selector));
    }
    Ok(rule)
}

/// Says why a value may be missing or not as in the cluster. True if something could not be read or rendered.
fn warn(outcome: &Outcome) -> bool {
    for change in outcome.changes.iter().filter(|change| change.verdict == Verdict::Created) {
        let what = format!("children.{}: {} {}", change.id, change.kind.name, change.name.name());
        output::note(&format!("warning: {what} does not exist, and is taken to be created"));
    }
    let is_health = |reason| matches!(reason, Reason::Progressing | Reason::ChildFailed);
    let told = || outcome.problems.iter().filter(|problem| !is_health(problem.reason));
    told().for_each(|problem| output::note(&format!("warning: {}", problem.message)));
    told().any(|problem| problem.reason.is_stalled() || problem.reason == Reason::RequestFailed)
}
