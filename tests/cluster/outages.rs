//! The engine recovers without a restart from what goes wrong in the cluster and on the way to it.

use crate::fixtures::*;
use crate::harness::*;

/// A Ready Widget of [`CONFIG`], whose engine talks through a proxy.
pub fn through_proxy(arguments: &str) -> (World, Proxy, Engine) {
    rule_through_proxy(CONFIG, arguments)
}

/// The same, for a rule that adds to [`CONFIG`].
pub fn rule_through_proxy(rule: &str, arguments: &str) -> (World, Proxy, Engine) {
    let world = World::new();
    world.widget_rule(rule);
    let proxy = world.proxy();
    let spawn = || world.engine().through(&proxy).args(arguments).spawn();
    let mut engine = spawn();
    until("the engine to be ready", || {
        // Under a short `--request-timeout`, a slow first answer makes it give up.
        if !engine.is_running() {
            assert_eq!(engine.logged("rule loaded"), 0, "the engine stopped");
            engine = spawn();
        }
        engine.probe("/readyz") == Some(200)
    });
    assert_serves(&world, "hello");
    (world, proxy, engine)
}

pub fn writes_child(call: &Call) -> bool {
    call.is_write() && call.is_about("configmaps")
}

#[test]
fn a_child_deleted_while_the_watch_is_broken_returns_after_410_gone() {
    let (world, proxy, engine) = through_proxy("");
    engine.settle();
    let child = world.get("configmap/a");
    proxy.hold(Call::is_watch);
    world.delete("configmap/a");
    let mut listed = false;
    proxy.inject(move |call| {
        listed |= call.path.ends_with("/configmaps") && !call.is_watch();
        (call.is_watch() && call.is_about("configmaps") && !listed).then_some(Fault::Status(410))
    });
    proxy.cut();
    until("a 410", || !proxy.injected().is_empty());
    proxy.hold(|_| false);
    world.replaced("configmap/a", &child);
}

#[test]
fn a_request_that_is_never_answered_meets_its_deadline_and_is_retried() {
    let (world, proxy, _engine) = through_proxy("--request-timeout 3s");
    proxy.inject_once(Fault::Hang, writes_child);
    assert_serves(&world, "retried");
    assert_eq!(proxy.injected().len(), 1);
}

#[test]
fn a_watch_that_falls_silent_is_opened_again() {
    let (world, proxy, engine) = through_proxy("--request-timeout 2s");
    let watches = || engine.user.requests().iter().filter(|it| it.verb == "watch" && it.resource == "widgets").count();
    proxy.hold(Call::is_watch);
    let before = watches();
    until("another watch", || watches() > before);
    proxy.heal();
    assert_serves(&world, "heard");
}

#[test]
fn a_write_that_fails_in_any_passing_way_is_retried() {
    let (world, proxy, _engine) = through_proxy("");
    let faults = [Fault::Drop, Fault::LoseReply, Fault::Status(429), Fault::Status(500)];
    for (number, fault) in faults.into_iter().enumerate() {
        proxy.inject_once(fault, writes_child);
        assert_serves(&world, &format!("child-{number}"));
        proxy.inject_once(fault, |call| call.path.ends_with("/status"));
        assert_serves(&world, &format!("status-{number}"));
    }
    assert_eq!(proxy.injected().len(), 2 * faults.len());
}

#[test]
fn a_parent_whose_writes_keep_failing_says_so_and_backs_off_while_others_go_on() {
    let (world, proxy, _engine) = through_proxy("");
    proxy.inject(|call| (call.is_write() && call.path.ends_with("/configmaps/b")).then_some(Fault::Status(500)));
    world.widget("b", "");
    world.reconciling("widget/b", "RequestFailed", &["children.config", "injected by the test"]);
    assert_serves(&world, "unaffected");
    stays("the retries are few", || proxy.injected().len() < 20);
    proxy.heal();
    world.ready("widget/b");
}

#[test]
fn a_childs_kind_may_be_missing_arrive_and_be_made_again() {
    let world = World::new();
    world.widget_rule(&[CONFIG, "  gizmo: {template: {apiVersion: $GROUP/v1, kind: Gizmo}}"].concat());
    let _engine = world.run();
    world.widget("a", "");
    for _ in 0..2 {
        world.stalled("widget/a", "KindMissing", &["children.gizmo", "Gizmo"]);
        world.get("configmap/a");
        world.apply(&foreign_crd("Gizmo", ""));
        world.ready("widget/a");
        world.get("gizmo/a");
        world.delete("crd/gizmos.$GROUP");
        world.gone("crd/gizmos.$GROUP");
    }
}

#[test]
fn a_parents_kind_may_be_missing_arrive_and_be_made_again() {
    let world = World::new();
    world.widget_rule("children: {config: {template: {apiVersion: v1, kind: ConfigMap}}}");
    let engine = world.engine().spawn();
    engine.wait_for_log("Widget");
    for name in ["first", "second"] {
        world.apply(&foreign_crd("Widget", ""));
        world.widget(name, "");
        world.appears(&format!("configmap/{name}"));
        world.delete("crd/widgets.$GROUP");
        world.gone("crd/widgets.$GROUP");
    }
}

#[test]
fn a_forbidden_kind_is_named_in_the_status_while_other_rules_go_on_and_a_grant_heals_it() {
    let world = World::new();
    world.widget_rule("crd: {}\nchildren: {account: {template: {apiVersion: v1, kind: ServiceAccount}}}");
    world.rule("gadget.yaml", &gadget_rule());
    let user = world.user(Access::Granted);
    let grant = |verbs: &str| {
        world.apply(&format!(
            "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: $ID}}
rules:
  - {{apiGroups: [$GROUP, apiextensions.k8s.io], resources: ['*'], verbs: ['*']}}
  - {{apiGroups: [''], resources: [configmaps, events], verbs: ['*']}}
  - {{apiGroups: [''], resources: [serviceaccounts], verbs: [{verbs}]}}"
        ))
    };
    grant("get");
    world.kubectl(&format!("create clusterrolebinding $ID --clusterrole=$ID --user={}", user.name));
    let _engine = world.engine().user(&user).start();
    world.widget("a", "");
    world.apply(GADGET);
    world.stalled("widget/a", "Forbidden", &["children.account", "list", "serviceaccounts"]);
    world.ready("gadget/g");

    grant("get, list, watch");
    world.stalled("widget/a", "Forbidden", &["children.account", "patch", "serviceaccounts"]);
    grant("get, list, watch, create, patch");
    world.ready("widget/a");
}

#[test]
fn an_unrelated_api_that_is_down_and_a_restart_of_the_api_server_have_no_lasting_effect() {
    let world = World::bare();
    world.apply(
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.example},
          spec: {group: down.example, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
                 service: {name: absent, namespace: default}}}",
    );
    world.wait_for("apiservice/v1.down.example", "to be down", |api| condition(api, "Available")["status"] == "False");
    world.widget_rule(CONFIG);
    let engine = world.run();
    assert_serves(&world, "before");
    engine.assert_quiet();

    world.sandbox.restart_api_server().unwrap();
    let child = world.get("configmap/a");
    world.delete("configmap/a");
    world.replaced("configmap/a", &child);
    assert_serves(&world, "after");
}
