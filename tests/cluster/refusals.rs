//! A refusal that passes is no verdict, and a pause that the server asks for is kept.

use crate::fixtures::*;
use crate::harness::*;
use crate::outages::{through_proxy, writes_child};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Refuses each request the first time that it is made.
fn deny_each_once(proxy: &Proxy) {
    let mut seen = HashSet::new();
    proxy.inject(move |call| {
        seen.insert((call.method.clone(), call.path.clone(), call.is_watch())).then_some(Fault::Status(403))
    });
}

#[test]
fn a_brief_403_on_any_request_is_reported_nowhere() {
    let world = World::new();
    world.widget_rule(CONFIG);
    let proxy = world.proxy();
    deny_each_once(&proxy);
    let engine = world.engine().through(&proxy).start();
    assert_serves(&world, "started");
    engine.settle();

    deny_each_once(&proxy);
    proxy.cut();
    until("both watches to be refused", || proxy.injected().iter().filter(|(call, _)| call.is_watch()).count() >= 4);
    assert_serves(&world, "restarted");
    engine.settle();
    assert_eq!(world.events("widget/a"), [] as [Value; 0]);
    assert_eq!((engine.logged("rule failed"), engine.logged("Forbidden")), (0, 0));
}

#[test]
fn a_quota_is_a_verdict_at_once() {
    let (world, engine) = serving(CONFIG, "");
    world.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {configmaps: '0'}}}");
    let (path, trial) = (format!("{}?dryRun=All", world.path("configmap")), json!({"metadata": {"name": "trial"}}));
    until("the quota to hold", || {
        world.send(http::Method::POST, &path, "application/json", &trial).is_err_and(|(_, it)| it.contains("exceeded"))
    });
    world.widget("b", "");
    world.stalled("widget/b", "Forbidden", &["exceeded quota"]);
    let writes = engine.user.writes();
    let before_status = writes.iter().filter(|it| it.name == "b").take_while(|it| it.resource == "configmaps");
    assert_eq!(before_status.count(), 1);
}

#[test]
fn no_write_list_or_watch_is_sent_again_before_its_retry_after() {
    const PAUSE: u64 = 2;
    let (world, proxy, _engine) = through_proxy("");
    for code in [429, 503] {
        let times = Arc::new(Mutex::new(HashMap::<_, Vec<Instant>>::new()));
        let noted = times.clone();
        proxy.inject(move |call| {
            let mut noted = noted.lock().unwrap();
            let times =
                call.is_about("configmaps").then(|| noted.entry((call.is_write(), call.is_watch())).or_default())?;
            times.push(Instant::now());
            (times.len() == 1).then_some(Fault::Pause(code, PAUSE))
        });
        proxy.cut();
        assert_serves(&world, &format!("after-{code}"));
        until("each to be sent again", || times.lock().unwrap().values().filter(|it| it.len() > 1).count() == 3);
        let times = times.lock().unwrap();
        assert!(times.values().all(|it| it[1] - it[0] >= Duration::from_secs(PAUSE)), "{times:?}");
    }
}

#[test]
fn an_object_that_is_paused_for_long_is_reported_and_holds_up_no_other() {
    let (world, proxy, _engine) = through_proxy("");
    proxy.inject(|call| (writes_child(call) && call.path.ends_with("/b")).then_some(Fault::Pause(429, 3600)));
    world.widget("b", "");
    world.reconciling("widget/b", "RequestFailed", &["injected by the test"]);
    assert_serves(&world, "unaffected");
    stays("it is not sent again", || proxy.injected().len() == 1);
    assert_eq!(world.events("widget/b").len(), 1);
}

#[test]
fn a_name_that_comes_from_a_secret_is_not_logged_with_its_request() {
    let world = World::new();
    let lookups = r#"lookups:
  secret: {apiVersion: v1, kind: Secret, name: pointer}
  target: {apiVersion: v1, kind: ConfigMap, name: "{{ lookups.secret.data.name | b64decode }}", optional: true}"#;
    world.widget_rule(&[CONFIG, lookups].concat());
    world.apply("{apiVersion: v1, kind: Secret, metadata: {name: pointer}, stringData: {name: hunter2}}");
    let engine = world.engine().args("--log-level debug").start();
    assert_serves(&world, "hello");
    until("the lookup", || engine.user.requests().iter().any(|it| it.name == "hunter2"));
    assert!(engine.logged("/configmaps/a") > 0);
    assert_eq!(engine.logged("hunter2"), 0);
}
