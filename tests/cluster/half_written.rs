//! A file that may be half written does not take effect, and the last version runs on.

use crate::fixtures::*;
use crate::harness::*;
use std::fs::{self, File};
use std::io::Write;

const HELD: &str = "may be half written";

/// Writes a file up to `cut`, and leaves it open. Gives the rest.
fn begin(world: &World, name: &str, text: &str, cut: &str) -> (File, String) {
    let (head, tail) = text.split_at(text.rfind(cut).unwrap());
    let mut file = File::create(world.rules().join(name)).unwrap();
    file.write_all(head.as_bytes()).unwrap();
    (file, tail.into())
}

fn finish((mut file, tail): (File, String)) {
    file.write_all(tail.as_bytes()).unwrap();
}

#[test]
fn a_file_that_is_held_open_changes_nothing_is_reported_and_holds_up_no_other() {
    let (world, engine) = serving(&[CONFIG, EXTRA].concat(), "extra: true");
    let next = world.widget_rule_text(&[CONFIG, &edit(EXTRA, "value", "whole")].concat());
    let extra = world.get("configmap/a-extra");
    let writer = begin(&world, "widget.yaml", &next, "  extra:\n");
    world.rule("gadget.yaml", &gadget_rule());
    engine.wait_for_log(HELD);
    world.apply(GADGET);
    world.ready("gadget/g");
    assert_eq!(engine.metric("bylaw_rules_in_error", &[]), 1.0);
    assert_eq!(world.get("configmap/a-extra"), extra);

    finish(writer);
    assert_eq!(uid(&world.wait("configmap/a-extra", "/data/fixed", "whole")), uid(&extra));
    until("the error to end", || engine.metric("bylaw_rules_in_error", &[]) == 0.0);
}

#[test]
fn a_library_that_stops_within_a_line_is_not_read_although_it_parses() {
    let world = World::new();
    let library = "library: common\nvars:\n  greeting: hello\n";
    world.rule("library.yaml", library);
    world.widget_rule(&["use: [common]", &edit(CONFIG, "spec.text", "vars.greeting")].concat());
    let engine = world.run();
    world.widget("a", "");
    let child = world.appears("configmap/a");
    drop(begin(&world, "library.yaml", library, "o\n"));
    engine.wait_for_log(HELD);
    assert_eq!(world.get("configmap/a"), child);

    fs::write(world.rules().join("library.yaml"), edit(library, "hello", "hell")).unwrap();
    world.wait("configmap/a", "/data/text", "hell");
}

#[test]
fn an_engine_that_starts_on_an_open_file_waits_for_its_end() {
    let rule = [CONFIG, EXTRA, "finalize: {}"].concat();
    let (world, mut engine) = serving(&rule, "extra: true");
    engine.settle();
    engine.stop();
    let writer = begin(&world, "widget.yaml", &world.widget_rule_text(&rule), "  extra:\n");
    let engine = world.run();
    engine.wait_for_log("holds it open");
    engine.reload(|| finish(writer));
    engine.settle();
    assert!(engine.user.writes().is_empty(), "{:#?}", engine.user.writes());
}

#[test]
fn a_removed_rules_parents_are_not_released_while_its_file_is_being_written_again() {
    let rule = [CONFIG, "finalize: {}"].concat();
    let (world, engine) = serving(&rule, "");
    engine.after_logging("rule removed", || fs::remove_file(world.rules().join("widget.yaml")).unwrap());
    let writer = begin(&world, "widget.yaml", &world.widget_rule_text(&rule), "finalize");
    engine.wait_for_log(HELD);
    stays("the parent is held", || engine.logged("parent released") == 0);
    engine.reload(|| finish(writer));
    assert_eq!(engine.writes_to("widgets").len(), 1, "only the finalizer was ever written");
}
