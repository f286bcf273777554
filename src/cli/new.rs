//! `bylaw new`: starts a rule, an example and a test.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::input::read_objects;
use super::output;
use super::paint::{CAUTION, FAINT, GOOD, STRONG, paint};
use crate::author::scaffold::{Draft, Layout};
use crate::kinds::{self, Kind};
use crate::object::{is_dns_label, is_dns_subdomain};
use crate::rule;

/// Start a rule, an example parent and a test
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bylaw new Website
  bylaw new Shop --api-version shop.example.com/v1 --from manifests.yaml
  helm template shop ./chart | bylaw new Shop --from -
  kubectl get deploy,svc -l app=shop -o yaml | bylaw new Shop --from -")]
pub struct Args {
    /// The kind of the parents, such as Website
    #[arg(value_parser = kind)]
    kind: String,
    /// Make the children from these manifests; `-` is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The kind's API group and version
    #[arg(long, value_name = "GROUP/VERSION", default_value = "example.com/v1alpha1", value_parser = api_version)]
    api_version: String,
    /// The folder for the rule and its test
    #[arg(long, value_name = "DIR", default_value = "rules")]
    rules: PathBuf,
    /// The folder for the example
    #[arg(long, value_name = "DIR", default_value = "examples")]
    examples: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let kind = Kind::new(&self.api_version, &self.kind);
        let layout = Layout::new(&kind, &self.rules, &self.examples)?;
        let name = kind.name.to_lowercase();
        if let Some(taken) = rule::load(&self.rules).rules.iter().find(|rule| rule.names().any(|it| it == name)) {
            bail!("there is a rule `{name}` already, at {}; choose another kind or folder", taken.place);
        }
        let draft = match &self.from {
            Some(path) => Draft::from_manifests(&kind, &read_objects(path)?)?,
            None => Draft::starter(&kind),
        };
        layout.write(&draft)?;

        let mut text = String::new();
        let files = [(&layout.rule, "the rule"), (&layout.test, "its tests"), (&layout.example, "a parent to apply")];
        let width = files.iter().map(|(path, _)| path.to_string_lossy().chars().count()).max().unwrap_or_default();
        for (path, what) in files {
            text += &format!("{} {:width$}  {}\n", paint(GOOD, "+"), path.to_string_lossy(), paint(FAINT, what));
        }
        text += if draft.notes.is_empty() { "" } else { "\n" };
        text.extend(draft.notes.iter().map(|note| format!("{} {note}\n", paint(CAUTION, "note:"))));
        let rules = if self.rules.as_os_str() == "rules" {
            String::new()
        } else {
            format!(" --rules {}", self.rules.display())
        };
        let example = layout.example.display();
        text += &format!("\n{}\n  bylaw test{rules}\n  bylaw dev{rules} --apply {example}\n", paint(STRONG, "Next:"));
        output::report(&text)?;

        // Manifests can have mistakes of their own, such as an API version that is no longer served.
        let set = rule::load(&layout.rule);
        set.diagnostics.iter().for_each(output::diagnostic);
        Ok(output::exit_status(set.errors().count() > 0))
    }
}

/// `web-app` and `webApp` are taken to mean `WebApp`.
fn kind(text: &str) -> Result<String, String> {
    let words = text.split(['-', '_', ' ']).filter(|word| !word.is_empty());
    let capital = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    let kind = words.map(capital).collect::<Option<String>>().unwrap_or_default();
    if !kind.starts_with(char::is_alphabetic) || !is_dns_label(&kind.to_ascii_lowercase()) || kind.len() > 50 {
        return Err("write one word of at most 50 letters and digits, such as Website".into());
    }
    match kinds::builtins().iter().any(|known| known.kind == kind) {
        true => Err(format!("kubectl would take it for Kubernetes' own kind; try My{kind}")),
        false => Ok(kind),
    }
}

fn api_version(text: &str) -> Result<String, &'static str> {
    let valid = text
        .split_once('/')
        .is_some_and(|(group, version)| group.contains('.') && is_dns_subdomain(group) && is_dns_label(version));
    valid.then(|| text.into()).ok_or("write a domain of your own and a version, such as shop.example.com/v1")
}
