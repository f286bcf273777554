//! The cases about one parent that reaches far: many pods, many children, many namespaces.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use bylaw::sandbox::Request;
use http::Method;
use serde_json::{Value, json};

use crate::cluster::{Cluster, collection, named};
use crate::demos::{self, DEMOES, DEPLOYMENTS, RULE};
use crate::operator::Operator;
use crate::report::Report;
use crate::{Args, workload};

const EVENTS: usize = 100;
/// Between two events, which is longer than a plan takes, so that they come one by one.
const PAUSE: Duration = Duration::from_millis(50);
const HEAD: &str = "watch: {apiVersion: demoapp.my.domain/v1, kind: Demo}\n";
const CRD: &str = "crd: {plural: demoes, spec: {size: integer}}\n";

/// What each of some events cost.
struct Cost {
    milliseconds: f64,
    plans: f64,
}

/// Causes events one by one. A slow operator is waited for, lest it take several as one.
fn cost_of_each(operator: &mut Operator, count: usize, cause: impl Fn(usize) -> Result<Value>) -> Result<Cost> {
    let (cpu, plans) = (operator.cpu_seconds()?, operator.reconciles()?);
    for index in 0..count {
        cause(index)?;
        sleep(PAUSE);
        operator.pause_while_computing()?;
    }
    operator.settle()?;
    let milliseconds = 1000.0 * (operator.cpu_seconds()? - cpu) / count as f64;
    Ok(Cost { milliseconds, plans: (operator.reconciles()? - plans) / count as f64 })
}

fn first_demo(cluster: &Cluster) -> Result<Value> {
    cluster.call(Method::GET, &format!("{DEMOES}/{}", demos::name(0)), Value::Null)
}

pub fn lookup(args: &Args, report: &mut Report) -> Result<()> {
    let (cluster, pods) = (demos::waiting(args, RULE, 1)?, collection("v1", "pods"));
    cluster.call(Method::POST, &collection("v1", "serviceaccounts"), named("default".into()))?;
    cluster.create_all(&pods, args.objects, |index| {
        let mut pod = workload::pod(&demos::name(0));
        pod["metadata"]["name"] = format!("pod-{index}").into();
        pod
    })?;
    let measure = |args: &Args, round: &str| -> Result<(Cost, Cost, f64)> {
        let mut operator = Operator::start(args, &cluster, RULE)?;
        operator.settle()?;
        let names = first_demo(&cluster)?["status"]["nodes"].as_array().map_or(0, Vec::len);
        ensure!(names == args.objects, "the status has {names} pods");
        let patch = |index: usize, metadata: Value| {
            cluster.call(Method::PATCH, &format!("{pods}/pod-{}", index % args.objects), json!({"metadata": metadata}))
        };
        let unread =
            cost_of_each(&mut operator, EVENTS, |index| patch(index, json!({"annotations": {"round": round}})))?;
        let apps = ["other".to_owned(), demos::name(0)];
        let read = cost_of_each(&mut operator, EVENTS, |index| patch(0, json!({"labels": {"app": apps[index % 2]}})))?;
        Ok((unread, read, operator.peak_mib()?))
    };
    // An earlier release could not read the record that a later one writes, so it goes first.
    let baseline = args.as_baseline().map(|args| measure(&args, "baseline")).transpose()?;
    let (unread, read, peak) = measure(args, "own")?;
    report.at_most(
        &format!("peak memory with {} pods, MiB", args.objects),
        peak,
        22.0 + args.objects.max(1000) as f64 / 100.0,
    );
    report.at_most("plans for a change that is not read", unread.plans, 0.0);
    report.figure("processor time for such a change, ms", unread.milliseconds);
    report.figure("processor time for a pod that comes or goes, ms", read.milliseconds);
    if let Some((their_unread, their_read, their_peak)) = baseline {
        report.figure("the baseline's peak memory, MiB", their_peak);
        report.figure("the baseline's time for a change, ms", their_unread.milliseconds);
        report.at_most("time for a change / the baseline's", unread.milliseconds / their_unread.milliseconds, 0.05);
        report.at_most(
            "time for a pod that comes or goes / the baseline's",
            read.milliseconds / their_read.milliseconds,
            0.05,
        );
    }
    Ok(())
}

/// The cost of each child's turning ready, the writes to the parent for all, and the peak memory.
fn turn_ready(args: &Args, count: usize) -> Result<(Cost, usize, f64)> {
    let template = workload::deployment("child-{{ i }}");
    let rule = format!("{HEAD}{CRD}children: {{many: {{for: i in range({count}), template: {template}}}}}");
    let cluster = demos::waiting(args, &rule, 1)?;
    let mut operator = Operator::start(args, &cluster, &rule)?;
    operator.wait_for_children(count)?;
    operator.settle()?;
    let before = operator.requests(Request::is_write)?;
    let ready = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    let cost = cost_of_each(&mut operator, count, |index| {
        cluster.call(Method::PATCH, &format!("{DEPLOYMENTS}/child-{index}/status"), json!({"status": ready}))
    })?;
    ensure!(first_demo(&cluster)?["status"]["conditions"][0]["status"] == "True", "the parent is not Ready");
    Ok((cost, operator.requests(Request::is_write)? - before, operator.peak_mib()?))
}

pub fn children(args: &Args, report: &mut Report) -> Result<()> {
    let measure = |args: &Args, count: usize, whose: &str| -> Result<(f64, f64)> {
        let (cost, writes, peak) = turn_ready(args, count)?;
        report.figure(&format!("{whose}{count} children: processor time for each, ms"), cost.milliseconds);
        report.figure(&format!("{whose}{count} children: status writes for all"), writes as f64);
        report.figure(&format!("{whose}{count} children: peak memory, MiB"), peak);
        Ok((cost.milliseconds, writes as f64))
    };
    let (few, many) = (measure(args, args.objects.div_ceil(10), "")?, measure(args, args.objects, "")?);
    let baseline = args.as_baseline().map(|args| measure(&args, args.objects, "baseline, ")).transpose()?;
    report.at_most("growth of processor time for each child", many.0 / few.0, 1.5);
    report.at_most("growth of status writes", many.1 / few.1, 1.5);
    baseline
        .into_iter()
        .for_each(|theirs| report.at_most("time for each child / the baseline's", many.0 / theirs.0, 0.1));
    Ok(())
}

/// Without a `crd`, the record is an annotation.
pub fn foreign(args: &Args, report: &mut Report) -> Result<()> {
    let cluster = demos::waiting(args, &format!("{HEAD}{CRD}"), 1)?;
    let template = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ i | string | sha256 }}"}});
    let rule =
        format!("{HEAD}name: foreign\nchildren: {{many: {{for: i in range({}), template: {template}}}}}", args.objects);
    let mut operator = Operator::start(args, &cluster, &rule)?;
    operator.wait_for_children(args.objects)?;
    operator.settle()?;
    let size =
        first_demo(&cluster)?["metadata"]["annotations"]["record.bylaw.dev/foreign"].as_str().map_or(0, str::len);
    ensure!(size > 0, "no record was written");
    report.at_most(&format!("record of {} random 64-letter names, KiB", args.objects), size as f64 / 1024.0, 128.0);
    drop(operator);
    let mut operator = Operator::start(args, &cluster, &rule)?;
    operator.settle()?;
    report.at_most("writes after a restart", operator.requests(Request::is_write)? as f64, 0.0);
    Ok(())
}

pub fn namespaces(args: &Args, report: &mut Report) -> Result<()> {
    let secret = "  secret: {template: {apiVersion: v1, kind: Secret}}\nstatus:";
    let rule = RULE.replace("status:", secret);
    let cluster = demos::waiting(args, &rule, 1)?;
    let names = Vec::from_iter((1..args.namespaces).map(|index| format!("team-{index}")).chain(["default".into()]));
    let mut operator = Operator::start_with(args, &cluster, &rule, &["--namespace", &names.join(",")])?;
    operator.wait_for_children(3)?;
    report.figure("time until the first parent has its children, s", operator.started.elapsed().as_secs_f64());
    operator.settle()?;
    let what = format!("{} namespaces and five kinds", args.namespaces);
    report.at_most(&format!("open files for {what}"), operator.open_files()? as f64, 1024.0);
    report.figure("peak memory, MiB", operator.peak_mib()?);
    Ok(())
}

pub fn describe(args: &Args, report: &mut Report) -> Result<()> {
    let cluster = demos::waiting(args, RULE, 1)?;
    Operator::start(args, &cluster, RULE)?.settle()?;
    let text = String::from_utf8(cluster.sandbox.kubectl().args(["describe", "demo"]).output()?.stdout)?;
    let below =
        text.lines().skip_while(|line| *line != "  Bylaw:").skip(1).take_while(|line| line.starts_with("   ")).count();
    ensure!(below > 0, "it shows no record:\n{text}");
    report.at_most(&format!("lines of the record among {}", text.lines().count()), 1.0 + below as f64, 5.0);
    Ok(())
}
