//! `bylaw manifests`: prints all that installs rules as an operator.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::output;
use super::rules::RulesArg;
use crate::object::is_dns_label;
use crate::package::{self, Install, OWN_VARIABLES, Operator};

/// A client-side apply copies each object into an annotation, and annotations hold this much.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Print all that installs the rules as an operator, for `kubectl apply -f -`
#[derive(clap::Args)]
#[command(after_help = "Example:
  bylaw manifests --rules rules --image registry.example.com/bylaw:0.1.0 | kubectl apply -f -")]
pub struct Args {
    #[command(flatten)]
    operator: OperatorArgs,
    /// Where the operator runs
    #[arg(long, short, default_value = "bylaw-system", value_parser = label)]
    namespace: String,
    /// The start of each object's name
    #[arg(long, default_value = "bylaw", value_parser = name)]
    name: String,
    /// Serve only these namespaces, with Roles
    #[arg(long, value_name = "NAMESPACES", value_delimiter = ',', value_parser = label)]
    watch_namespace: Vec<String>,
    /// Add a Deployment for the parents labelled bylaw.dev/shard=KEY
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = shard)]
    shard: Vec<String>,
    /// Leave the CRDs to the operator, which refuses a change that would break stored objects; kubectl does not
    #[arg(long)]
    no_crds: bool,
}

// What `manifests` and `bundle` both take.
#[derive(clap::Args)]
pub struct OperatorArgs {
    #[command(flatten)]
    rules: RulesArg,
    /// The bylaw image
    #[arg(long, value_parser = image)]
    image: String,
    /// How many pods: one leads, the others stand by
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    replicas: u16,
    /// A variable for the pod, which rules read under `env`; repeat it for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

impl OperatorArgs {
    pub fn load(self, name: String) -> Result<Operator> {
        let set = self.rules.load()?;
        let env = BTreeMap::from_iter(self.env);
        for (key, variable) in set.rules.iter().flat_map(|rule| &rule.env) {
            if variable.default.is_none() && !env.contains_key(key) && !OWN_VARIABLES.contains(&key.as_str()) {
                bail!("{} needs the variable {key}: give it with --env {key}=VALUE", variable.place);
            }
        }
        let files = set.files.into_iter().map(|file| file.source).collect::<Result<_, _>>()?;
        Ok(Operator { name, image: self.image, replicas: self.replicas, env, rules: set.rules, files })
    }
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let distinct = |words: Vec<String>| Vec::from_iter(BTreeSet::from_iter(words));
        let install = Install {
            operator: self.operator.load(self.name)?,
            namespace: self.namespace,
            watched: distinct(self.watch_namespace),
            shards: distinct(self.shard),
            with_crds: !self.no_crds,
        };
        let objects = install.objects()?;
        if self.no_crds && !install.watched.is_empty() {
            output::note("warning: with --watch-namespace the operator has no right to CRDs: install them yourself");
        }
        for object in objects.iter().filter(|object| object.to_string().len() > MAX_ANNOTATION_BYTES - 1024) {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            output::note(&format!("warning: {name} is too big for a plain `kubectl apply`: add --server-side"));
        }
        output::data(&package::to_yaml(&objects)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn label(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.into()).ok_or("use at most 63 lower-case letters, digits and inner hyphens")
}

/// With a shard's key or a suffix it must still be a label, and a Service's name starts with a letter.
pub fn name(text: &str) -> Result<String, &'static str> {
    let valid = is_dns_label(text) && text.len() <= 40 && text.starts_with(|c: char| c.is_ascii_lowercase());
    valid
        .then(|| text.into())
        .ok_or("use at most 40 lower-case letters, digits and inner hyphens, starting with a letter")
}

fn shard(text: &str) -> Result<String, &'static str> {
    let valid = is_dns_label(text) && text.len() <= 22;
    valid.then(|| text.into()).ok_or("use at most 22 lower-case letters, digits and inner hyphens")
}

pub fn image(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty() && !text.contains(char::is_whitespace) && !text.contains("://");
    valid.then(|| text.into()).ok_or("write it as REGISTRY/NAME:TAG")
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, _)) if OWN_VARIABLES.contains(&name) => Err("the Deployment sets that variable itself"),
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write it as NAME=VALUE"),
    }
}
