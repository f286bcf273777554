//! With `--leader-elect`, two engines never write at once and no change is lost between them.

use crate::fixtures::*;
use crate::harness::*;
use crate::takeover::ACCOUNT;
use bylaw::sandbox::Request;

const ELECT: &str = "--leader-elect --leader-election-namespace $NS";
const SHORT_LEASE: &str = "--leader-elect-lease-duration 9s";

/// Starts a leader and then a standby, with a Ready Widget.
fn pair(world: &World, leader: Launch, arguments: &str) -> (Engine, Engine) {
    world.widget_rule(CONFIG);
    let leader = leader.args(ELECT).args(arguments).env("POD_NAME", "first").start();
    leader.wait_for_log("leading");
    leader.wait_for_log("rule loaded");
    let standby = world.engine().args(ELECT).args(arguments).env("POD_NAME", "second").start();
    standby.wait_for_log("standing by");
    standby.wait_for_log("rule loaded");
    assert_serves(world, "hello");
    (leader, standby)
}

/// Edits the Widget until the standby leads, and expects the last edit to be served.
fn edit_until_handover(world: &World, standby: &Engine) {
    let mut text = String::new();
    let mut edits = 0..;
    until("the standby to lead", || {
        let leads = standby.logged("leading") > 0;
        if !leads {
            text = format!("edit-{}", edits.next().unwrap());
            world.widget("a", &format!("text: {text}"));
        }
        leads
    });
    if !text.is_empty() {
        world.wait("configmap/a", "/data/text", text);
    }
    assert_serves(world, "handed-over");
}

fn accepted(writes: Vec<Request>) -> impl DoubleEndedIterator<Item = Request> {
    writes.into_iter().filter(|write| write.code < 300)
}

/// Returns the last write of the old leader and the first of the new one, which takes the Lease.
#[track_caller]
fn assert_one_writer_at_a_time(old: &User, new: &User) -> (Request, Request) {
    let last = accepted(old.writes()).max_by_key(|write| write.received).unwrap();
    let first = accepted(new.writes()).min_by_key(|write| write.received).unwrap();
    assert_eq!(first.resource, "leases");
    assert!(last.received < first.received, "{last:#?} came after {first:#?}");
    (last, first)
}

#[test]
fn a_standby_keeps_warm_and_takes_over_at_once_from_a_leader_that_is_stopped() {
    let world = World::new();
    let (mut leader, standby) = pair(&world, world.engine(), "");
    assert!(world.get("lease/bylaw")["spec"]["holderIdentity"].as_str().unwrap().starts_with("first"));
    assert_eq!((leader.metric("bylaw_leader", &[]), standby.metric("bylaw_leader", &[])), (1.0, 0.0));
    let lists = || standby.user.requests().iter().filter(|request| request.verb == "list").count();
    let warm = lists();

    leader.stop();
    edit_until_handover(&world, &standby);
    let (released, taken) = assert_one_writer_at_a_time(&leader.user, &standby.user);
    assert_eq!(released.resource, "leases");
    let is_look = |it: &&Request| it.resource == "leases" && (released.received..taken.received).contains(&it.received);
    let looks = standby.user.requests().iter().filter(is_look).count();
    assert!(looks <= 4, "the standby looked {looks} times at a free Lease");
    assert_eq!(standby.metric("bylaw_leader", &[]), 1.0);
    assert_eq!(lists(), warm);
}

#[test]
fn killing_the_leader_loses_no_change() {
    let world = World::new();
    let (leader, standby) = pair(&world, world.engine(), SHORT_LEASE);
    let killed = leader.user.clone();
    world.widget("b", "");
    drop(leader);
    world.widget("c", "");
    edit_until_handover(&world, &standby);
    world.ready("widget/b");
    world.ready("widget/c");
    assert_one_writer_at_a_time(&killed, &standby.user);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_another_starts_and_stands_by() {
    let world = World::new();
    let proxy = world.proxy();
    let (deposed, mut successor) = pair(&world, world.engine().through(&proxy), SHORT_LEASE);
    let before = deposed.logged("standing by");
    proxy.inject(|call| call.is_about("leases").then_some(Fault::Hang));
    edit_until_handover(&world, &successor);
    assert_one_writer_at_a_time(&deposed.user, &successor.user);
    until("the old leader to stand by", || deposed.logged("standing by") > before);
    until("its plans to end", || deposed.metric("bylaw_queue_running", &[]) == 0.0);

    proxy.heal();
    proxy.cut();
    successor.stop();
    assert_serves(&world, "returned");
}

#[test]
fn a_standby_loads_a_rule_whose_crd_lacks_only_annotations_and_writes_them_first_when_it_leads() {
    let world = World::new();
    let proxy = world.proxy();
    let (mut leader, standby) = pair(&world, world.engine().through(&proxy), "");
    proxy.inject(|call| (call.is_write() && call.is_about("customresourcedefinitions")).then_some(Fault::Status(403)));
    leader.reload(|| standby.reload(|| world.widget_rule(&[CONFIG, ACCOUNT].concat())));
    assert_eq!(proxy.injected().len(), 1);
    world.appears("serviceaccount/a");
    leader.stop();
    world.widget("b", "");
    world.ready("widget/b");
    let first = standby.user.writes().into_iter().find(|write| write.resource != "leases").unwrap();
    assert_eq!(first.resource, "customresourcedefinitions");
    assert!(world.get("crd/widgets.$GROUP")["metadata"]["annotations"].to_string().contains("ServiceAccount"));
}
