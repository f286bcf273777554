//! A watch that is dead, or cannot be had, is noticed and made up for, while one that is only idle is left alone.

use crate::fixtures::*;
use crate::harness::*;
use crate::outages::{rule_through_proxy, through_proxy};

/// To append to [`CONFIG`]: a child that shows one value twice, as found by name and by selector.
const LOOKUPS: &str = r#"
  seen:
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: seen}
      data: {named: "{{ lookups.one.data.v | default('') }}", selected: "{{ lookups.all[0].data.v | default('') }}"}
lookups:
  one: {apiVersion: v1, kind: ConfigMap, name: source, optional: true}
  all: {apiVersion: v1, kind: ConfigMap, selector: {role: source}}
"#;

fn set_source(world: &World, value: &str) {
    let metadata = "{name: source, labels: {role: source}}";
    world.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{v: {value}}}}}"));
}

fn sees(world: &World, value: &str) {
    world.wait("configmap/seen", "/data", json!({"named": value, "selected": value}));
}

#[test]
fn a_restored_etcd_is_caught_up_with_whether_its_revision_is_behind_or_past_the_watches() {
    let world = World::bare();
    world.widget_rule(&[CONFIG, LOOKUPS].concat());
    let proxy = world.proxy();
    let engine = world.engine().through(&proxy).start();
    set_source(&world, "kept");
    assert_serves(&world, "kept");
    sees(&world, "kept");
    let snapshot = world.sandbox.snapshot_etcd().unwrap();
    let advance =
        |name: &str| (0..100).for_each(|n| drop(world.patch("configmap/source", &format!("data: {{{name}: '{n}'}}"))));

    for has_caught_up in [false, true] {
        if !has_caught_up {
            advance("lost");
        }
        set_source(&world, "lost");
        assert_serves(&world, "lost");
        sees(&world, "lost");
        // The engine sees nothing of the cluster's new life until it is well under way.
        proxy.inject(|_| Some(Fault::Drop));
        world.sandbox.restore_etcd(&snapshot).unwrap();
        assert_eq!(world.get("widget/a")["spec"]["text"], "kept");
        world.widget("a", "text: restored");
        set_source(&world, "restored");
        if has_caught_up {
            advance("later");
        }
        proxy.heal();
        world.wait("configmap/a", "/data/text", "restored");
        sees(&world, "restored");
        engine.wait_for_log("gone back in time");
    }
}

#[test]
fn watches_that_only_err_are_reported_and_lists_make_up_for_them() {
    let (world, proxy, engine) = rule_through_proxy(&[CONFIG, LOOKUPS].concat(), "");
    proxy.inject(|call| call.is_watch().then_some(Fault::WatchError(500)));
    proxy.cut();
    engine.wait_for_log("watch failed");
    set_source(&world, "listed");
    assert_serves(&world, "listed");
    sees(&world, "listed");
    until("the rule to count", || engine.metric("bylaw_rules_in_error", &[]) == 1.0);
    proxy.heal();
    until("the error to end", || engine.metric("bylaw_rules_in_error", &[]) == 0.0);
}

#[test]
fn frozen_watches_are_reported_and_lists_make_up_for_them() {
    let (world, proxy, engine) = rule_through_proxy(&[CONFIG, LOOKUPS].concat(), "--request-timeout 2s");
    proxy.hold(Call::is_watch);
    set_source(&world, "listed");
    world.widget("a", "text: listed");
    world.wait("configmap/a", "/data/text", "listed");
    sees(&world, "listed");
    engine.wait_for_log("fallen silent");
}

#[test]
fn a_watch_that_misses_the_echo_of_a_write_is_replaced_long_before_its_end() {
    let (world, proxy, engine) = through_proxy("--request-timeout 1h");
    proxy.hold(|call| call.is_watch() && call.is_about("configmaps"));
    assert_serves(&world, "unheard");
    let child = world.get("configmap/a");
    world.delete("configmap/a");
    world.replaced("configmap/a", &child);
    engine.wait_for_log("fallen silent");
}

#[test]
fn an_idle_watch_is_renewed_without_a_list() {
    let (_world, _proxy, engine) = through_proxy("--request-timeout 2s");
    until("one watch to follow two others", || {
        let requests = engine.user.requests();
        let latest = requests.iter().rev().filter(|it| it.resource == "configmaps");
        latest.take_while(|it| it.verb == "watch").count() >= 3
    });
}

#[test]
fn a_kind_whose_watches_are_not_allowed_is_read_again_as_a_lookup_and_as_a_child() {
    let (world, proxy, engine) = rule_through_proxy(&[CONFIG, LOOKUPS].concat(), "--request-timeout 4s");
    proxy.inject(|call| (call.is_watch() && call.is_about("configmaps")).then_some(Fault::Status(405)));
    proxy.cut();
    until("each watch to give way", || engine.logged("cannot be watched") >= 3);
    set_source(&world, "polled");
    sees(&world, "polled");
    let child = world.get("configmap/a");
    world.delete("configmap/a");
    world.replaced("configmap/a", &child);
    world.ready("widget/a");
}

#[test]
fn a_kind_that_is_served_without_the_verb_is_never_watched() {
    let lookup =
        "lookups: {all: {apiVersion: v1, kind: ComponentStatus, crossNamespace: true, selector: {role: none}}}";
    let (_world, _proxy, engine) = rule_through_proxy(&[CONFIG, lookup].concat(), "--request-timeout 4s");
    let count = |verb: &str| {
        engine.user.requests().iter().filter(|it| it.resource == "componentstatuses" && it.verb == verb).count()
    };
    until("a second list", || count("list") >= 2 && engine.logged("cannot be watched") > 0);
    assert_eq!(count("watch"), 0);
}
