//! The cases about what bylaw holds and watches.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};

use crate::Args;
use crate::cluster::{Call, Cluster, collection, named};
use crate::demos::{self, API_VERSION, DEMOES, RULE};
use crate::operator::Operator;
use crate::report::{Progress, Report, percentile};

/// A Demo with a ConfigMap. More can be appended.
const SMALL: &str = r#"
watch: {apiVersion: demoapp.my.domain/v1, kind: Demo}
crd: {plural: demoes, spec: {size: integer}}
children:
  config: {template: {apiVersion: v1, kind: ConfigMap, data: {size: "{{ spec.size }}"}}}
"#;
const SECRET: &str = "  secret: {template: {apiVersion: v1, kind: Secret}}\n";
const LOOKUPS: &str = r#"
lookups:
  config: {apiVersion: v1, kind: ConfigMap, name: "{{ metadata.name }}-own", optional: true}
  secret: {apiVersion: v1, kind: Secret, name: "{{ metadata.name }}-own", optional: true}
status: {own: "{{ [lookups.config.data, lookups.secret.data] | length }}"}
"#;

pub fn pods(args: &Args, report: &mut Report) -> Result<()> {
    let cluster = demos::waiting(args, RULE, args.parents)?;
    let pods = collection("v1", "pods");
    cluster.call(Method::POST, &collection("v1", "serviceaccounts"), named("default".into()))?;
    cluster.create_all(&pods, args.pods, |index| {
        let metadata = json!({"name": format!("pod-{index}"), "labels": {"app": demos::name(index % args.parents)}});
        json!({"metadata": metadata, "spec": {"containers": [{"name": "nginx", "image": "nginx:latest"}]}})
    })?;
    let mut operator = Operator::start(args, &cluster, RULE)?;
    operator.wait_for_children(2 * args.parents)?;
    operator.settle()?;
    let (reconciles, cpu) = (operator.reconciles()?, operator.cpu_seconds()?);

    // One pod of each parent, so that no two events fall together.
    let events = args.parents.min(args.pods);
    let touch = json!({"metadata": {"labels": {"app": "none"}}});
    cluster.in_parallel("pod events", events, |index| {
        vec![Call(Method::PATCH, format!("{pods}/pod-{index}"), touch.clone())]
    })?;
    operator.settle()?;
    let woken = operator.reconciles()? - reconciles;
    ensure!(woken > 0.0, "no pod's event woke a parent");
    report.at_most(&format!("parents woken by an event of one of {} pods", args.pods), woken / events as f64, 1.0);
    report.figure("processor time for each event, ms", 1000.0 * (operator.cpu_seconds()? - cpu) / events as f64);
    report.figure("peak memory, MiB", operator.peak_mib()?);
    Ok(())
}

pub fn unrelated(args: &Args, report: &mut Report) -> Result<()> {
    let rules = [format!("{SMALL}{SECRET}"), format!("{SMALL}{SECRET}{LOOKUPS}")];
    let cluster = demos::waiting(args, &rules[0], 10)?;
    let peak = |rule: &String| {
        let mut operator = Operator::start(args, &cluster, rule)?;
        operator.settle()?;
        ensure!(operator.reconciles()? > 0.0, "no parent was served");
        operator.peak_mib()
    };
    // The first run also makes the children.
    peak(&rules[0])?;
    let before = [peak(&rules[0])?, peak(&rules[1])?];
    for plural in ["secrets", "configmaps"] {
        cluster.create_all(
            &collection("v1", plural),
            args.unrelated / 2,
            |index| json!({"metadata": {"name": format!("unrelated-{index}")}, "data": {"value": "x".repeat(1024)}}),
        )?;
    }
    let what = format!("MiB more for {} objects", args.unrelated);
    report.at_most(&format!("{what}, as kinds of children"), peak(&rules[0])? - before[0], 5.0);
    report.at_most(&format!("{what}, looked up by name too"), peak(&rules[1])? - before[1], 5.0);
    Ok(())
}

pub fn rules(args: &Args, report: &mut Report) -> Result<()> {
    let cluster = Cluster::start(&[])?;
    let rule =
        |index| RULE.replace("kind: Demo", &format!("kind: Demo{index}")).replace("demoes", &format!("demo{index}s"));
    let mut operator = Operator::start(args, &cluster, &(0..args.rules).map(rule).collect::<Vec<_>>().join("---\n"))?;
    let path = |index| collection(API_VERSION, &format!("demo{index}s"));
    (0..args.rules).try_for_each(|index| cluster.wait_for(&path(index)))?;
    cluster.in_parallel("creating parents", args.rules, |index| {
        let mut parent = demos::demo(index);
        parent["kind"] = format!("Demo{index}").into();
        vec![Call(Method::POST, path(index), parent)]
    })?;
    operator.wait_for_children(2 * args.rules)?;
    operator.settle()?;
    for plural in ["deployments", "services", "pods"] {
        let watches = operator.audit()?.iter().filter(|it| it.verb == "watch" && it.resource == plural).count();
        report.at_most(&format!("watches of {plural}"), watches as f64, 1.0);
    }
    report.at_most(&format!("peak memory with {} rules, MiB", args.rules), operator.peak_mib()?, 50.0);
    Ok(())
}

/// Each parent has a new name, and gives four events: it and its child are each created and deleted.
pub fn churn(args: &Args, report: &mut Report) -> Result<()> {
    const ROUNDS: usize = 100;
    let cluster = demos::waiting(args, SMALL, 0)?;
    let mut operator = Operator::start(args, &cluster, SMALL)?;
    let each = args.events.div_ceil(4 * ROUNDS);
    let mut progress = Progress::new("events", 4 * each * ROUNDS);
    let mut memory = Vec::new();
    for round in 0..ROUNDS {
        let first = round * each;
        cluster.create_all(DEMOES, each, |index| demos::demo(first + index))?;
        operator.wait_for_children(first + each)?;
        cluster.in_parallel("deleting", each, |index| {
            let delete =
                |path: &str| Call(Method::DELETE, format!("{path}/{}", demos::name(first + index)), Value::Null);
            vec![delete(DEMOES), delete(&collection("v1", "configmaps"))]
        })?;
        memory.push(operator.resident_mib()?);
        progress.set(4 * (first + each));
    }
    drop(progress);
    let tenths: Vec<f64> = memory.chunks(ROUNDS / 10).map(|samples| percentile(samples, 0.5)).collect();
    println!("  memory in each tenth of {} events, MiB: {tenths:.1?}", 4 * each * ROUNDS);
    // The first tenth fills the allocator's pools and the connections' buffers.
    report.at_most("growth from the second tenth to the last, MiB", tenths[9] - tenths[1], 1.0);
    Ok(())
}

pub fn deadlines(args: &Args, report: &mut Report) -> Result<()> {
    let rule = format!("{SMALL}expire: \"{{{{ metadata.creationTimestamp | later(spec.size ~ 'd') }}}}\"\n");
    let cluster = demos::waiting(args, &rule, args.many)?;
    let mut operator = Operator::start(args, &cluster, &rule)?;
    operator.wait_for_children(args.many)?;
    operator.settle()?;
    let parent = cluster.call(Method::GET, &format!("{DEMOES}/{}", demos::name(0)), Value::Null)?;
    ensure!(parent["status"]["bylaw"].to_string().contains("wake"), "the parents have no deadline");
    let (requests, cpu) = (operator.requests(|_| true)?, operator.cpu_seconds()?);
    std::thread::sleep(std::time::Duration::from_secs(args.idle));
    report.at_most(
        &format!("requests while {} parents wait", args.many),
        (operator.requests(|_| true)? - requests) as f64,
        0.0,
    );
    report.at_most(
        "processor time for each second, ms",
        1000.0 * (operator.cpu_seconds()? - cpu) / args.idle as f64,
        2.0,
    );
    report.figure("peak memory, MiB", operator.peak_mib()?);
    Ok(())
}
