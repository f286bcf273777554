//! A child that is in no record is pruned although its kind has left the rule.

use crate::fixtures::*;
use crate::harness::*;
use crate::takeover::{ACCOUNT, grant, restricted};

/// Starts an engine whose every write of a record is lost, and has it make the children of Widget `b`.
fn make_unrecorded(world: &World, proxy: &Proxy) -> Engine {
    proxy.inject(|call| (call.is_write() && call.is_about("widgets")).then_some(Fault::Drop));
    let engine = world.engine().through(proxy).start();
    world.widget("b", "text: unrecorded");
    world.appears("serviceaccount/b");
    engine
}

#[test]
fn the_crd_remembers_a_kind_that_left_the_rule_while_the_engine_was_down() {
    let world = World::new();
    world.widget_rule(&[CONFIG, ACCOUNT].concat());
    drop(make_unrecorded(&world, &world.proxy()));
    world.widget_rule(CONFIG);
    let mut engine = world.run();
    world.gone("serviceaccount/b");
    world.ready("widget/b");
    engine.stop();

    let engine = world.run();
    engine.assert_quiet();
    assert!(engine.user.writes().is_empty(), "{:#?}", engine.user.writes());
}

#[test]
fn under_someone_elses_crd_another_parents_record_tells_of_the_kind() {
    let world = World::new();
    world.apply(&foreign_crd("Widget", "status: {}"));
    world.widget_rule(&[CONFIG, ACCOUNT].concat());
    let mut engine = world.run();
    assert_serves(&world, "recorded");
    engine.stop();
    drop(make_unrecorded(&world, &world.proxy()));
    world.widget_rule(CONFIG);
    let _engine = world.run();
    world.gone("serviceaccount/b");
}

#[test]
fn a_running_engine_remembers_the_kind_of_a_child_whose_reply_was_lost() {
    let world = World::new();
    world.apply(&foreign_crd("Widget", "status: {}"));
    world.widget_rule(&[CONFIG, ACCOUNT].concat());
    let proxy = world.proxy();
    let engine = world.engine().through(&proxy).start();
    proxy.hold(|call| call.is_watch() && call.is_about("serviceaccounts"));
    proxy.inject(|call| (call.is_write() && call.is_about("serviceaccounts")).then_some(Fault::LoseReply));
    world.widget("b", "text: unrecorded");
    world.appears("serviceaccount/b");
    engine.reload(|| world.widget_rule(CONFIG));
    proxy.heal();
    world.gone("serviceaccount/b");
}

#[test]
fn a_former_kind_that_may_no_longer_be_listed_is_no_error() {
    let world = World::new();
    world.widget_rule(&[CONFIG, ACCOUNT].concat());
    let user = restricted(&world, "'*'");
    world.engine().user(&user).start().stop();
    grant(&world, "get");
    world.widget_rule(CONFIG);
    let engine = world.engine().user(&user).args("--log-level debug").start();
    assert_serves(&world, "without");
    engine.wait_for_log("a former kind cannot be listed");
    let log = engine.log();
    assert!(log.find("rule loaded").unwrap() < log.find("a former kind cannot be listed").unwrap(), "the start waited");
    engine.assert_quiet();
    // The API server can take a while to let an owner reference name a new kind.
    let warnings = engine.logged("WARN") - engine.logged("RESTMapping");
    assert_eq!((warnings, engine.logged("ERROR")), (0, 0), "{}", engine.log());
}

#[test]
fn a_former_kind_whose_first_list_is_denied_is_pruned_all_the_same() {
    let world = World::new();
    world.widget_rule(&[CONFIG, ACCOUNT].concat());
    drop(make_unrecorded(&world, &world.proxy()));
    world.widget_rule(CONFIG);
    let proxy = world.proxy();
    proxy.inject(|call| call.is_about("serviceaccounts").then_some(Fault::Status(403)));
    let _engine = world.engine().through(&proxy).start();
    world.ready("widget/b");
    proxy.heal();
    world.gone("serviceaccount/b");
}
