//! The engine as a process: how it starts, stops, logs, and shows itself to probes and Prometheus.

use crate::fixtures::*;
use crate::harness::*;
use bylaw::sandbox::NEVER_READY_IMAGE;
use rustix::process::Signal;
use std::net::TcpListener;

const BROKEN: &str = "watch: {apiVersion: $GROUP/v1, kind: Broken}\nchidlren: {}";

#[test]
fn at_start_good_rules_run_beside_a_broken_one_which_shows_in_a_metric_and_an_event() {
    let world = World::new();
    world.widget_rule(CONFIG);
    world.rule("broken.yaml", BROKEN);
    let pod = world.engine().env("POD_NAME", "operator").env("POD_NAMESPACE", "$NS").env("POD_UID", "1234");
    let engine = pod.start();
    assert_serves(&world, "beside");
    assert_says(&engine.log(), &["rule failed", "broken.yaml:2:1", "children"]);
    assert_eq!(engine.metric("bylaw_rules_in_error", &[]), 1.0);
    assert_eq!(world.warned("pod/operator", "RuleFailed", &["broken.yaml"])["involvedObject"]["uid"], "1234");
}

#[test]
fn having_no_usable_rule_is_an_error_that_says_why() {
    let world = World::new();
    let fails_saying = |arguments: &str, parts: &[&str]| {
        let mut engine = world.engine().args(arguments).spawn();
        assert_eq!(engine.exit().code(), Some(1));
        assert_says(&engine.log(), parts);
    };
    fails_saying("--rules absent", &["absent"]);
    world.rule("comments.yaml", "# nothing yet\n");
    fails_saying("", &["no ", "rule"]);
    world.rule("broken.yaml", BROKEN);
    fails_saying("", &["broken.yaml:2:1", "chidlren"]);
}

#[test]
fn having_no_cluster_gives_one_clear_line() {
    let world = World::new();
    world.widget_rule(CONFIG);
    // Held, so that nothing else can answer there.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    for (kubeconfig, named) in [
        (world.kubeconfig_for(&format!("http://{address}")), address.as_str()),
        (world.folder.join("absent.kubeconfig"), "kubeconfig"),
    ] {
        let mut engine = world.engine().kubeconfig(kubeconfig).spawn();
        assert_eq!(engine.exit().code(), Some(1));
        assert_says(&engine.log(), &[named]);
        assert_eq!(engine.log().lines().count(), 1, "{}", engine.log());
    }
}

#[test]
fn a_metrics_address_that_is_taken_is_an_error_that_names_it() {
    let world = World::new();
    world.widget_rule(CONFIG);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let output = world.bylaw(&format!("run --health-probe-bind-address 0 --metrics-bind-address {address}")).output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &[&address]);
}

#[test]
fn a_file_with_a_bom_crlf_and_empty_documents_reads_like_a_clean_one() {
    let world = World::new();
    let text = format!("\u{feff}---\n# first\n---\n{}---\n{}\n---\n", world.widget_rule_text(CONFIG), gadget_rule());
    world.rule("both.yaml", &text.replace('\n', "\r\n"));
    world.rule("comments.yaml", "# nothing yet\n");
    for skipped in [".hidden.yaml", "both.test.yaml", "notes.txt"] {
        world.rule(skipped, BROKEN);
    }
    let engine = world.run();
    assert_serves(&world, "clean");
    world.apply(GADGET);
    world.ready("gadget/g");
    assert_eq!(engine.logged("rule failed"), 0);
}

#[test]
fn a_signal_ends_the_engine_cleanly_even_while_a_request_hangs() {
    let world = World::new();
    world.widget_rule(CONFIG);
    for signal in [Signal::TERM, Signal::INT] {
        let proxy = world.proxy();
        proxy.inject(|call| (call.is_write() && call.is_about("configmaps")).then_some(Fault::Hang));
        let mut engine = world.engine().through(&proxy).args("--request-timeout 10m").start();
        world.widget("a", "");
        until("a request to hang", || !proxy.injected().is_empty());
        engine.signal(signal);
        assert_eq!(engine.exit().code(), Some(0));
    }
}

#[test]
fn json_logs_are_one_object_a_line() {
    let world = World::new();
    world.widget_rule(CONFIG);
    world.rule("broken.yaml", BROKEN);
    let mut engine = world.engine().args("--log-format json").start();
    engine.stop();
    let log = engine.log();
    assert_says(&log, &["rule loaded", "rule failed"]);
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok_and(|it| it.is_object())), "{log}");
}

/// The log of an engine that has made one Widget ready, and that Widget's rule and full name.
fn log_of_a_reconcile(arguments: &str) -> (String, String, String) {
    let world = World::new();
    world.widget_rule(CONFIG);
    let mut engine = world.engine().args(arguments).start();
    world.widget("a", "");
    engine.wait_for_log("planned");
    engine.stop();
    (engine.log(), world.fill("$ID"), world.fill("$NS/a"))
}

#[test]
fn json_lines_of_a_reconcile_have_its_rule_and_parent_as_top_level_keys() {
    let (log, rule, parent) = log_of_a_reconcile("--log-format json --log-level debug");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let keys = |message: &str| {
        let line = lines.iter().find(|it| it["message"] == message && it["rule"] == *rule && it["parent"] == *parent);
        let mut keys: Vec<_> = line.expect(&log).as_object().unwrap().keys().cloned().collect();
        keys.sort();
        keys.join(" ")
    };
    assert_eq!(keys("child created"), "kind level message name parent rule timestamp");
    assert_eq!(keys("request"), "code level message parent path rule timestamp verb");
    assert!(log.lines().all(|line| line.matches(r#""rule":"#).count() <= 1), "{log}");
    // A watch serves every parent, whichever of them started it.
    assert!(lines.iter().all(|line| line["verb"] != "watch" || line["parent"].is_null()), "{log}");
}

#[test]
fn text_lines_of_a_reconcile_name_its_rule_and_parent_once() {
    let (log, rule, parent) = log_of_a_reconcile("--log-level debug");
    for message in ["child created", "request", "planned"] {
        let named = format!(r#"reconcile{{rule="{rule}" parent={parent}}}: {message}"#);
        let line = log.lines().find(|line| line.contains(&named)).expect(&log);
        assert_eq!((line.matches("rule=").count(), line.matches("parent=").count()), (1, 1), "{line}");
    }
}

#[test]
fn the_engine_is_alive_at_once_and_ready_when_its_first_lists_are_in() {
    let world = World::new();
    world.widget_rule(CONFIG);
    let proxy = world.proxy();
    proxy.hold(|call| call.path.ends_with("/widgets"));
    let engine = world.engine().through(&proxy).spawn();
    until("/healthz", || engine.probe("/healthz") == Some(200));
    stays("it is not ready", || engine.probe("/readyz") == Some(503));
    proxy.heal();
    until("/readyz", || engine.probe("/readyz") == Some(200));
    assert_eq!(engine.probe("/other"), Some(404));
}

#[test]
fn metrics_count_parents_repairs_requests_and_reloads_and_name_no_parent() {
    let (world, engine) = serving(WEB, "");
    let reaches = |name: &str, labels: &[&str], wanted: f64| {
        let check = || (engine.metric(name, labels) == wanted).then_some(()).ok_or_else(|| engine.metrics());
        eventually(&format!("{name} {labels:?} to be {wanted}"), check);
    };
    let rule = world.fill(r#"rule="$ID""#);
    world.widget("slow-parent", &format!("image: {NEVER_READY_IMAGE}"));
    world.widget("bad-parent", "size: -1");
    for state in ["ready", "progressing", "stalled"] {
        reaches("bylaw_parents", &[&rule, &format!(r#"state="{state}""#)], 1.0);
    }
    world.delete("widget/bad-parent");
    reaches("bylaw_parents", &[], 2.0);

    reaches("bylaw_repairs_total", &[], 0.0);
    world.delete("service/a");
    reaches("bylaw_repairs_total", &[&rule], 1.0);

    world.rule("broken.yaml", BROKEN);
    reaches("bylaw_reloads_total", &[r#"result="error""#], 1.0);
    reaches("bylaw_queue_depth", &[], 0.0);
    assert!(engine.metric("bylaw_reconciles_total", &[&rule]) >= 3.0);
    assert!(engine.metric("bylaw_reconcile_duration_seconds_count", &[&rule]) >= 3.0);
    assert!(engine.metric("bylaw_api_requests_total", &[r#"code="422""#]) >= 1.0);
    assert!(!engine.metrics().contains("-parent"));
}
