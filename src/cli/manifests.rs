//! `bylaw manifests`: prints all that installs rules as an operator.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;

use super::names::{label, name};
use super::operator::{OperatorArgs, warn_of_charts_crds};
use super::output;
use crate::object::is_dns_label;
use crate::package::Install;
use crate::yaml;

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

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let distinct = |words: Vec<String>| Vec::from_iter(BTreeSet::from_iter(words));
        let delivery = self.operator.delivery();
        let install = Install {
            operator: self.operator.load(self.name)?,
            namespace: self.namespace,
            watched: distinct(self.watch_namespace),
            shards: distinct(self.shard),
            with_crds: !self.no_crds,
        };
        let objects = install.objects_with(&delivery)?;
        if !install.watched.is_empty() {
            warn_of_charts_crds(&install.operator);
        }
        if self.no_crds && !install.watched.is_empty() {
            output::note("warning: with --watch-namespace the operator has no right to CRDs: install them yourself");
        }
        for object in objects.iter().filter(|object| object.to_string().len() > MAX_ANNOTATION_BYTES - 1024) {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            output::note(&format!("warning: {name} is too big for a plain `kubectl apply`: add --server-side"));
        }
        output::data(&yaml::write_all(&objects)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn shard(text: &str) -> Result<String, &'static str> {
    let valid = is_dns_label(text) && text.len() <= 22;
    valid.then(|| text.into()).ok_or("use at most 22 lower-case letters, digits and inner hyphens")
}
