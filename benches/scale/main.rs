//! Measures an operator from outside, on real control planes: `cargo bench --bench scale -- --help`.
//!
//! Requests are counted in the API server's audit log, and processor time and memory are read from Linux's `/proc`.

mod breadth;
mod cluster;
mod demos;
mod footprint;
mod operator;
mod report;
mod speed;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};

use report::Report;

/// Measure bylaw, or any operator for the Demo kind, and compare the figures with bylaw's targets
#[derive(Clone, Parser)]
#[command(name = "cargo bench --bench scale --")]
pub struct Args {
    /// With none, all that apply
    cases: Vec<Case>,
    /// Parents, in most cases
    #[arg(long, default_value_t = 1000)]
    parents: usize,
    /// Parents in `growth`, `backlog` and `deadlines`
    #[arg(long, default_value_t = 10_000)]
    many: usize,
    /// Pods in `pods`
    #[arg(long, default_value_t = 20_000)]
    pods: usize,
    /// Secrets and ConfigMaps together, in `unrelated`
    #[arg(long, default_value_t = 10_000)]
    unrelated: usize,
    /// Pods in `lookup`, and children in `children` and `foreign`
    #[arg(long, default_value_t = 1000)]
    objects: usize,
    /// Namespaces in `namespaces`
    #[arg(long, default_value_t = 250)]
    namespaces: usize,
    /// Rules in `rules`
    #[arg(long, default_value_t = 100)]
    rules: usize,
    /// Creations and deletions in `churn`
    #[arg(long, default_value_t = 100_000)]
    events: usize,
    /// Seconds of idleness over which `converge` and `deadlines` count requests
    #[arg(long, default_value_t = 10)]
    idle: u64,
    /// The bylaw to measure
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_bylaw"))]
    bylaw: PathBuf,
    /// An earlier bylaw, which `lookup` and `children` then measure too
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// A manifest to apply before the operator starts, such as its CRD
    #[arg(long, value_name = "FILE")]
    setup: Vec<PathBuf>,
    /// Another operator, run with KUBECONFIG set. For each Demo (demoapp.my.domain/v1, plural demoes) it must keep a
    /// Deployment with spec.size replicas and a Service, both with the Demo's name
    #[arg(last = true)]
    command: Vec<String>,
}

impl Args {
    fn as_baseline(&self) -> Option<Args> {
        Some(Args { bylaw: self.baseline.clone()?, ..self.clone() })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// Time against the floor, processor time, memory, requests, and the delay of an edit and a repair
    Converge,
    /// Processor time for each parent, and memory, with ten times the parents
    Growth,
    /// The delay of an edit while many parents converge
    Backlog,
    /// The writes that a changed rule costs (bylaw only, as are all below)
    Reload,
    /// The parents that one pod among many wakes
    Pods,
    /// The memory that unrelated Secrets and ConfigMaps take
    Unrelated,
    /// The watches and memory of many rules
    Rules,
    /// Memory while parents and children come and go
    Churn,
    /// Requests and processor time while many parents wait, each for a moment of its own
    Deadlines,
    /// The cost of the Demo as a Helm chart, beside the native rule's
    Chart,
    /// One parent that looks up many large pods, for their names
    Lookup,
    /// One parent whose many Deployments turn ready one by one
    Children,
    /// The record of many children, on someone else's kind
    Foreign,
    /// The open files and memory of many namespaces
    Namespaces,
    /// The record's share of `kubectl describe`
    Describe,
}

fn main() -> Result<ExitCode> {
    // `cargo bench` adds this last, and `cargo test --all-targets` does not.
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.pop_if(|last| last == "--bench").is_none() {
        eprintln!("this is a benchmark: run it with `cargo bench --bench scale`");
        return Ok(ExitCode::SUCCESS);
    }
    let args = Args::parse_from(words);
    let applies =
        |case: &Case| args.command.is_empty() || matches!(case, Case::Converge | Case::Growth | Case::Backlog);
    if !args.cases.iter().all(applies) {
        bail!("only converge, growth and backlog can measure another operator");
    }
    if [args.parents, args.many, args.pods, args.rules, args.events, args.objects].contains(&0) {
        bail!("a size must be at least 1");
    }
    let mut report = Report::default();
    let chosen = |case: &&Case| applies(case) && (args.cases.is_empty() || args.cases.contains(case));
    for case in Case::value_variants().iter().filter(chosen) {
        println!("\n{}", case.to_possible_value().expect("no case is hidden").get_name());
        let run = match case {
            Case::Converge => speed::converge,
            Case::Growth => speed::growth,
            Case::Backlog => speed::backlog,
            Case::Reload => speed::reload,
            Case::Pods => footprint::pods,
            Case::Unrelated => footprint::unrelated,
            Case::Rules => footprint::rules,
            Case::Churn => footprint::churn,
            Case::Deadlines => footprint::deadlines,
            Case::Chart => speed::chart,
            Case::Lookup => breadth::lookup,
            Case::Children => breadth::children,
            Case::Foreign => breadth::foreign,
            Case::Namespaces => breadth::namespaces,
            Case::Describe => breadth::describe,
        };
        if let Err(error) = run(&args, &mut report) {
            report.fail(&error);
        }
    }
    Ok(report.finish())
}
