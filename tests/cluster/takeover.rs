//! A new version of a rule takes over only when it can work, and then by itself.

use crate::fixtures::*;
use crate::harness::*;

const WAITS: &str = "the last version runs on";
/// To append to [`CONFIG`].
pub const ACCOUNT: &str = "  account: {template: {apiVersion: v1, kind: ServiceAccount}}\n";
const GIZMO: &str = "  gizmo: {template: {apiVersion: $GROUP/v1, kind: Gizmo}}\n";

/// Gives the world's role all that [`CONFIG`] needs, and these verbs on ServiceAccounts.
pub fn grant(world: &World, verbs: &str) {
    world.apply(&format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: $ID}}, rules: [
          {{apiGroups: [$GROUP, apiextensions.k8s.io], resources: ['*'], verbs: ['*']}},
          {{apiGroups: [''], resources: [configmaps, events], verbs: ['*']}},
          {{apiGroups: [''], resources: [serviceaccounts], verbs: [{verbs}]}}]}}"
    ));
}

/// A user with the role of [`grant`].
pub fn restricted(world: &World, verbs: &str) -> User {
    let user = world.user(Access::Granted);
    grant(world, verbs);
    world.kubectl(&format!("create clusterrolebinding $ID --clusterrole=$ID --user={}", user.name));
    user
}

fn serving_with(verbs: &str) -> (World, Engine) {
    let world = World::new();
    world.widget_rule(CONFIG);
    let engine = world.engine().user(&restricted(&world, verbs)).start();
    assert_serves(&world, "first");
    (world, engine)
}

#[test]
fn a_version_waits_with_its_crd_until_it_may_list_watch_and_write_a_new_kind() {
    let (world, engine) = serving_with("get");
    let crd = world.get("crd/widgets.$GROUP");
    world.widget_rule(&[&edit(CONFIG, "  spec:\n", "  spec:\n    colour: string\n"), ACCOUNT].concat());
    engine.wait_for_log(WAITS);
    assert_eq!(engine.metric("bylaw_rules_in_error", &[]), 1.0);
    grant(&world, "get, list, watch");
    engine.wait_for_log("forbidden to create serviceaccounts");
    assert_serves(&world, "still");
    assert_eq!(world.get("crd/widgets.$GROUP"), crd);

    grant(&world, "'*'");
    world.appears("serviceaccount/a");
    until("the error to end", || engine.metric("bylaw_rules_in_error", &[]) == 0.0);
}

#[test]
fn a_right_to_write_where_the_parents_are_is_enough() {
    let (world, _engine) = serving_with("get, list, watch");
    let user = &world.get("clusterrolebinding/$ID")["subjects"][0]["name"];
    world.kubectl("create role writer --verb=create,patch --resource=serviceaccounts");
    world.kubectl(&format!("create rolebinding writer --role=writer --user={}", user.as_str().unwrap()));
    world.widget_rule(&[CONFIG, ACCOUNT].concat());
    world.appears("serviceaccount/a");
}

#[test]
fn a_kind_behind_an_if_holds_a_version_back_only_while_a_parent_wants_it() {
    for child in [ACCOUNT, GIZMO] {
        let (world, engine) = serving_with("get");
        world.widget("a", "extra: true");
        world.ready("widget/a");
        let next = [edit(CONFIG, "{{ spec.text }}", "next"), edit(child, "{template", "{if: spec.extra, template")];
        world.widget_rule(&next.concat());
        engine.wait_for_log(WAITS);
        world.widget("a", "extra: false");
        world.wait("configmap/a", "/data/text", "next");
        world.ready("widget/a");
    }
}

#[test]
fn a_version_waits_for_a_kind_that_another_rule_brings() {
    let (world, engine) = serving(CONFIG, "");
    world.widget_rule(&[CONFIG, GIZMO].concat());
    engine.wait_for_log(WAITS);
    assert_serves(&world, "still");
    world.rule("gizmo.yaml", "name: $ID-gizmo\nwatch: {apiVersion: $GROUP/v1, kind: Gizmo}\ncrd: {}");
    world.appears("gizmo/a");
}

#[test]
fn a_version_does_not_wait_for_a_kind_that_its_own_child_installs() {
    let (world, _engine) = serving(CONFIG, "");
    let crd = world.parse(&foreign_crd("Gizmo", ""));
    world.widget_rule(&format!("{CONFIG}{GIZMO}  kind:\n    crossNamespace: true\n    template: {crd}"));
    world.appears("gizmo/a");
}

#[test]
fn a_version_with_other_parents_waits_for_their_kind_and_then_the_old_parents_are_released() {
    let (world, engine) = serving(&[CONFIG, "finalize: {}"].concat(), "");
    let child = "children: {config: {template: {apiVersion: v1, kind: ConfigMap}}}";
    world.rule("widget.yaml", &format!("name: $ID\nwatch: {{apiVersion: $GROUP/v1, kind: Gadget}}\n{child}"));
    engine.wait_for_log("cannot watch the parents");
    assert_serves(&world, "still");
    world.apply(&foreign_crd("Gadget", ""));
    world.apply(GADGET);
    world.appears("configmap/g");
    world.wait("widget/a", "/metadata/finalizers", Value::Null);
}

#[test]
fn a_renamed_rule_runs_on_under_its_old_name_until_it_can_work() {
    let (world, engine) = serving_with("get");
    let rule = world.widget_rule_text(&[CONFIG, ACCOUNT].concat());
    world.rule("widget.yaml", &rule.replacen("name: ", "name: $ID-next\nformerly:\n  - ", 1));
    engine.wait_for_log(WAITS);
    assert_serves(&world, "still");
    grant(&world, "'*'");
    world.appears("serviceaccount/a");
    world.wait("widget/a", "/status/bylaw/rule", world.fill("$ID-next"));
    engine.assert_quiet();
}
