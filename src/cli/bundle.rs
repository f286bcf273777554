//! `bylaw bundle`: packages rules as one version of an operator.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use semver::Version;

use super::names::name;
use super::operator::{OperatorArgs, warn_of_charts_crds};
use super::output;
use crate::object::{is_dns_subdomain, is_label_value};
use crate::package::{Bundle, Earlier, History, Listing, Maintainer};

/// Package the rules as a bundle for the Operator Lifecycle Manager
#[derive(clap::Args)]
#[command(after_help = "Example:
  bylaw bundle --rules rules/nginx.yaml --example examples/nginx.yaml \\
    --image registry.example.com/bylaw:0.1.0 \\
    --package nginx-operator --version 0.0.1 --channel alpha")]
pub struct Args {
    #[command(flatten)]
    operator: OperatorArgs,
    /// The package's name
    #[arg(long, value_name = "NAME", value_parser = name)]
    package: String,
    /// Its version, such as 0.0.1
    #[arg(long, value_parser = version)]
    version: Version,
    /// Its channels; the first is the default
    #[arg(long, value_name = "NAMES", value_delimiter = ',', default_value = "alpha", value_parser = channel)]
    channel: Vec<String>,
    /// A file of parents to offer as examples; repeat it for more
    #[arg(long, value_name = "FILE")]
    example: Vec<PathBuf>,
    /// The name that a console shows
    #[arg(long, value_name = "TEXT")]
    display_name: Option<String>,
    /// What the operator does, in Markdown; the first line is the summary
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Who publishes it
    #[arg(long, value_name = "TEXT")]
    provider: Option<String>,
    /// Words to find it by
    #[arg(long, value_name = "WORDS", value_delimiter = ',')]
    keyword: Vec<String>,
    /// Whom to ask, as `NAME <EMAIL>`; repeat it for more
    #[arg(long)]
    maintainer: Vec<Maintainer>,
    /// The bundle's folder
    #[arg(long, value_name = "DIR", default_value = "bundle")]
    output: PathBuf,
    /// The catalog with the earlier versions, whose leftovers this one must be able to prune and release
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    catalog: PathBuf,
    /// The folder of an earlier bundle that the catalog does not describe; repeat it for more
    #[arg(long, value_name = "DIR")]
    previous: Vec<PathBuf>,
    /// Carry nothing for earlier versions, since no cluster has anything left of them
    #[arg(long, conflicts_with = "previous")]
    forget: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let delivery = self.operator.delivery();
        let mut bundle = Bundle {
            operator: self.operator.load(self.package)?,
            version: self.version,
            channels: self.channel,
            listing: Listing {
                display_name: self.display_name,
                description: self.description,
                provider: self.provider,
                keywords: self.keyword,
                maintainers: self.maintainer,
            },
            examples: Vec::new(),
        };
        for file in &self.example {
            bundle.add_examples(file)?;
        }
        let history = match self.forget {
            true => History { forgets: true, ..History::first(&bundle.operator.rules) },
            false => {
                Earlier { catalog: &self.catalog, bundles: &self.previous, output: &self.output }.history(&bundle)?
            }
        };
        bundle.write_with(&self.output, &history, &delivery)?;
        warn_of_charts_crds(&bundle.operator);
        output::note(&format!(
            "{} is in {}. Next: build and push its image, and run bylaw catalog",
            bundle.csv_name(),
            self.output.display()
        ));
        Ok(ExitCode::SUCCESS)
    }
}

fn version(text: &str) -> Result<Version, &'static str> {
    // It becomes part of an object's name.
    let version = text.strip_prefix('v').unwrap_or(text).parse().ok();
    version.filter(|_| is_dns_subdomain(text)).ok_or("write it as 1.2.3 or 1.2.3-rc.1, in lower case")
}

fn channel(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty() && is_label_value(text);
    valid.then(|| text.into()).ok_or("use letters and digits, with '-', '_' or '.' between them")
}
