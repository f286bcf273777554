//! The command line: one file for each command, arguments in and text out.

mod bundle;
mod catalog;
mod manifests;
mod output;
mod render;
mod rules;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// One program that becomes any Kubernetes operator, from a YAML rule.
#[derive(Parser)]
#[command(name = "bylaw", version, after_help = "Exit status: 0 fine, 1 a finding, 2 wrong usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Render(render::Args),
    Manifests(manifests::Args),
    Bundle(bundle::Args),
    Catalog(catalog::Args),
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Render(args) => args.run(),
        Command::Manifests(args) => args.run(),
        Command::Bundle(args) => args.run(),
        Command::Catalog(args) => args.run(),
    };
    result.unwrap_or_else(|error| {
        output::failure(&error);
        ExitCode::FAILURE
    })
}
