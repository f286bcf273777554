//! The command line: one file for each command, arguments in and text out.

mod bundle;
mod catalog;
mod check;
mod completions;
mod connection;
mod crds;
mod dev;
mod dev_crds;
mod dev_stand_in;
mod diff;
mod diff_view;
mod eval;
mod input;
mod manifest_view;
mod manifests;
mod names;
mod new;
mod operator;
mod output;
mod paint;
mod render;
mod rules;
mod run;
mod schema;
mod status;
mod status_view;
mod test;
mod variables;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  bylaw new Website             Start a rule, an example and a test
  bylaw test                    Try the rules without a cluster
  bylaw dev --apply examples    Run them on a throwaway control plane
  bylaw diff                    See what they would change on your cluster

Exit status: 0 fine, 1 a finding, 2 wrong usage.";

/// One program that becomes any Kubernetes operator, from a YAML rule.
#[derive(Parser)]
#[command(name = "bylaw", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    New(new::Args),
    Check(check::Args),
    Render(render::Args),
    Test(test::Args),
    Dev(dev::Args),
    Diff(diff::Args),
    Run(run::Args),
    Status(status::Args),
    Eval(eval::Args),
    Manifests(manifests::Args),
    Bundle(bundle::Args),
    Catalog(catalog::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::New(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Render(args) => args.run(),
        Command::Test(args) => args.run(),
        Command::Dev(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Status(args) => args.run(),
        Command::Eval(args) => args.run(),
        Command::Manifests(args) => args.run(),
        Command::Bundle(args) => args.run(),
        Command::Catalog(args) => args.run(),
        Command::Schema(args) => args.run(),
        Command::Completions(args) => args.run(Cli::command()),
    };
    result.unwrap_or_else(|error| {
        output::failure(&error);
        ExitCode::FAILURE
    })
}
