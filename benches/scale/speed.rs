//! The cases about time and requests.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bylaw::sandbox::Request;

use crate::Args;
use crate::cluster::Cluster;
use crate::demos::{self, RULE};
use crate::operator::Operator;
use crate::report::{Progress, Report, percentile};

const PROBES: usize = 20;
const PAUSE: Duration = Duration::from_millis(100);

/// An operator that was started on waiting Demos and has come to rest, with the seconds until its last child.
fn converged(args: &Args, rule: &str, count: usize) -> Result<(Cluster, Operator, f64)> {
    let cluster = demos::waiting(args, rule, count)?;
    let mut operator = Operator::start(args, &cluster, rule)?;
    operator.wait_for_children(2 * count)?;
    let seconds = operator.started.elapsed().as_secs_f64();
    operator.settle()?;
    demos::verify(&cluster)?;
    Ok((cluster, operator, seconds))
}

pub fn converge(args: &Args, report: &mut Report) -> Result<()> {
    let floor = demos::floor(args.parents)?;
    report.figure(&format!("floor for {} parents, s", args.parents), floor);
    let (cluster, mut operator, seconds) = converged(args, RULE, args.parents)?;
    let (cpu, requests) = (operator.cpu_seconds()?, operator.requests(|_| true)?);
    report.figure("time to converge, s", seconds);
    report.at_most("time to converge / floor", seconds / floor, 1.15);
    report.figure("processor time, s", cpu);
    report.at_most("processor time / floor", cpu / floor, 0.12);
    report.at_most("requests for each parent", requests as f64 / args.parents as f64, 3.1);

    sleep(Duration::from_secs(args.idle));
    report.at_most(
        &format!("requests in {} s of idleness", args.idle),
        (operator.requests(|_| true)? - requests) as f64,
        0.0,
    );

    let (mut edits, mut repairs) = (Vec::new(), Vec::new());
    for index in (0..args.parents).step_by(args.parents.div_ceil(PROBES)) {
        edits.push(demos::time_edit(&cluster, index, 7)?[1]);
        sleep(PAUSE);
        repairs.push(demos::time_repair(&cluster, index)?);
        sleep(PAUSE);
    }
    report.at_most("edit to child, median, ms", percentile(&edits, 0.5), 15.0);
    report.at_most("deleted child back, median, ms", percentile(&repairs, 0.5), 20.0);
    operator.settle()?;
    report.at_most("peak memory, MiB", operator.peak_mib()?, 26.0);

    drop(operator);
    let mut operator = Operator::start(args, &cluster, RULE)?;
    operator.settle()?;
    report.at_most("writes after a restart", operator.requests(Request::is_write)? as f64, 0.0);
    Ok(())
}

pub fn growth(args: &Args, report: &mut Report) -> Result<()> {
    let measure = |count: usize| -> Result<(f64, f64)> {
        let (_cluster, operator, seconds) = converged(args, RULE, count)?;
        let each = 1000.0 * operator.cpu_seconds()? / count as f64;
        report.figure(&format!("time to converge {count} parents, s"), seconds);
        report.figure(&format!("processor time for each of {count} parents, ms"), each);
        Ok((each, operator.peak_mib()?))
    };
    let ((few, _), (many, peak)) = (measure(args.parents)?, measure(args.many)?);
    report.at_most("growth of processor time for each parent", many / few, 1.25);
    report.at_most(&format!("peak memory with {} parents, MiB", args.many), peak, 60.0);
    Ok(())
}

pub fn backlog(args: &Args, report: &mut Report) -> Result<()> {
    let cluster = demos::waiting(args, RULE, args.many)?;
    let mut operator = Operator::start(args, &cluster, RULE)?;
    operator.wait_for_children(1)?;
    let mut progress = Progress::new("children", 2 * args.many);
    let (mut accepted, mut followed) = (Vec::new(), Vec::new());
    while operator.children_made()? < 2 * args.many {
        // A prime stride reaches both parents that still wait and parents that were served.
        let [edit, child] = demos::time_edit(&cluster, followed.len() * 7919 % args.many, 10 + followed.len())?;
        accepted.push(edit);
        followed.push(child);
        progress.set(operator.children_made()?);
        sleep(PAUSE);
    }
    drop(progress);
    ensure!(!followed.is_empty(), "the backlog was gone before the first edit; raise --many");
    operator.settle()?;
    demos::verify(&cluster)?;
    report.figure(&format!("edits while {} parents converge", args.many), followed.len() as f64);
    report.figure("the edit's own request, 99th percentile, ms", percentile(&accepted, 0.99));
    report.figure("edit to child, median, ms", percentile(&followed, 0.5));
    report.at_most("edit to child, 99th percentile, ms", percentile(&followed, 0.99), 250.0);
    Ok(())
}

pub fn reload(args: &Args, report: &mut Report) -> Result<()> {
    let (_cluster, mut operator, _) = converged(args, RULE, args.parents)?;
    let writes =
        |operator: &mut Operator, to: &str| operator.requests(|it| it.is_write() && it.resource.starts_with(to));
    let counts = |operator: &mut Operator| anyhow::Ok([writes(operator, "")?, writes(operator, "demoes")?]);
    let before = counts(&mut operator)?;
    operator.reload(&format!("# A new comment.\n{RULE}"))?;
    operator.settle()?;
    let commented = counts(&mut operator)?;
    report.at_most("writes for a changed comment", (commented[0] - before[0]) as f64, 0.0);

    let services = writes(&mut operator, "services")?;
    operator.reload(&RULE.replace("{port: 80}", "{port: 80, name: http}"))?;
    operator.wait("changed Services", args.parents, |operator| Ok(writes(operator, "services")? - services))?;
    operator.settle()?;
    let changed = counts(&mut operator)?;
    let [all, statuses] = [0, 1].map(|index| (changed[index] - commented[index]) as f64 / args.parents as f64);
    report.at_most("one child of two changed: its writes for each parent", all - statuses, 1.0);
    report.at_most("one child of two changed: status writes for each", statuses, 1.0);
    Ok(())
}

/// The Demo's rule with its children from a chart, beside the rule itself.
pub fn chart(args: &Args, report: &mut Report) -> Result<()> {
    let (Some((head, _)), Some((_, status))) = (RULE.split_once("children:"), RULE.split_once("status:")) else {
        bail!("the Demo's rule has no children or no status");
    };
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/scale/demo-chart");
    let rule =
        format!("{head}children:\n  release: {{chart: {path:?}, kinds: [Deployment.apps, Service]}}\nstatus:{status}");
    let native =
        converged(args, RULE, args.parents).and_then(|(_cluster, it, _)| Ok((it.cpu_seconds()?, it.peak_mib()?)))?;
    report.figure("processor time of the native rule, s", native.0);
    report.figure("peak memory of the native rule, MiB", native.1);
    let (_cluster, mut operator, _) = converged(args, &rule, args.parents)?;
    report.at_most("processor time / the native rule's", operator.cpu_seconds()? / native.0, 2.0);
    report.at_most("peak memory, MiB", operator.peak_mib()?, 32.0);
    report.at_most("requests for each parent", operator.requests(|_| true)? as f64 / args.parents as f64, 3.1);
    Ok(())
}
