//! Rules change under a running engine, and a bad rule harms nothing.

use crate::fixtures::*;
use crate::harness::*;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::time::Duration;

fn version(text: &str) -> String {
    [CONFIG, &edit(EXTRA, "fixed: value", &format!("fixed: {text}"))].concat()
}

#[track_caller]
fn wait_for_version(world: &World, text: &str) {
    world.wait("configmap/a-extra", "/data/fixed", text);
}

#[test]
fn a_reload_wakes_only_that_rules_parents_and_writes_only_what_changed() {
    let (world, engine) = serving(&version("first"), "extra: true");
    world.rule("gadget.yaml", &gadget_rule());
    world.apply(GADGET);
    world.ready("gadget/g");
    engine.settle();
    let gadget_reconciles = || engine.metric("bylaw_reconciles_total", &[&world.fill(r#"rule="$ID-gadget""#)]);
    let before = gadget_reconciles();

    let writes = engine.writes_after(|| {
        world.widget_rule(&version("second"));
        wait_for_version(&world, "second");
    });
    let (status, others): (Vec<_>, Vec<_>) = writes.iter().partition(|write| write.resource == "widgets/status");
    assert!(status.len() <= 1 && others.len() == 1 && others[0].name == "a-extra", "{writes:#?}");

    let commented = ["# a comment", &version("second")].concat();
    let writes = engine.writes_after(|| engine.reread(|| world.widget_rule(&commented)));
    assert!(writes.is_empty(), "{writes:#?}");
    assert_eq!(gadget_reconciles(), before);
}

#[test]
fn each_swap_of_the_kubelets_data_link_is_picked_up() {
    let world = World::new();
    let rules = world.rules();
    let publish = |text: &str| {
        let (old, new) = (fs::read_link(rules.join("..data")), format!("..{text}"));
        world.rule(&format!("{new}/widget.yaml"), &world.widget_rule_text(&version(text)));
        symlink(new, rules.join("..data_tmp")).unwrap();
        fs::rename(rules.join("..data_tmp"), rules.join("..data")).unwrap();
        if let Ok(old) = old {
            fs::remove_dir_all(rules.join(old)).unwrap();
        }
    };
    publish("first");
    symlink("..data/widget.yaml", rules.join("widget.yaml")).unwrap();
    let engine = world.run();
    world.widget("a", "extra: true");
    wait_for_version(&world, "first");
    for text in ["second", "third"] {
        publish(text);
        wait_for_version(&world, text);
    }
    assert_eq!(engine.logged("rule failed") + engine.logged("rule removed"), 0);
}

#[test]
fn nothing_is_pruned_while_an_editor_saves_and_the_final_content_wins() {
    let (world, engine) = serving(&version("first"), "extra: true");
    let (path, backup) = (world.rules().join("widget.yaml"), world.rules().join("widget.yaml~"));
    let text = |name| world.widget_rule_text(&version(name));

    fs::rename(&path, &backup).unwrap();
    fs::write(&path, text("renamed")).unwrap();
    wait_for_version(&world, "renamed");

    engine.reread(|| fs::write(&path, "").unwrap());
    engine.settle();
    fs::write(&path, text("refilled")).unwrap();
    wait_for_version(&world, "refilled");

    // The first half is a valid rule, with one child fewer.
    let whole = text("finished");
    let (head, tail) = whole.split_at(whole.rfind("  extra:").unwrap());
    let mut file = File::create(&path).unwrap();
    file.write_all(head.as_bytes()).unwrap();
    std::thread::sleep(Duration::from_millis(10));
    file.write_all(tail.as_bytes()).unwrap();
    drop(file);
    wait_for_version(&world, "finished");
    assert!(engine.user.writes().iter().all(|write| write.verb != "delete"));
}

#[test]
fn a_broken_rule_is_reported_with_its_place_and_its_last_good_version_runs_on() {
    let (world, engine) = serving(CONFIG, "");
    engine.after_logging("rule failed", || world.widget_rule(&edit(CONFIG, "spec.text", "spec.txet")));
    assert_says(&engine.log(), &["widget.yaml:10:", "txet"]);
    assert_serves(&world, "misspelt");
    engine.after_logging("rule failed", || world.rule("widget.yaml", "watch: [unclosed"));
    assert_serves(&world, "unreadable");

    world.widget_rule(&edit(CONFIG, "spec.text", "spec.text | upper"));
    world.wait("configmap/a", "/data/text", "UNREADABLE");
}

#[test]
fn a_rule_never_stops_for_a_duplicate_that_comes_and_goes() {
    let (world, engine) = serving(CONFIG, "");
    let duplicate = world.widget_rule_text(&edit(CONFIG, "{{ spec.text }}", "duplicate"));
    // Its file sorts first, so only having been there earlier can favour the original.
    engine.after_logging("rule failed", || world.rule("a-copy.yaml", &duplicate));
    assert_serves(&world, "during");
    fs::remove_file(world.rules().join("a-copy.yaml")).unwrap();
    until("the error to end", || engine.metric("bylaw_rules_in_error", &[]) == 0.0);
    assert_serves(&world, "after");
    assert_eq!((engine.logged("rule loaded"), engine.logged("rule removed")), (1, 0));
}

#[test]
fn a_rule_moved_to_a_new_subfolder_goes_on_and_is_still_followed() {
    let (world, engine) = serving(&[&version("first"), "finalize: {}"].concat(), "extra: true");
    let writes = engine.writes_after(|| {
        fs::create_dir(world.rules().join("team")).unwrap();
        engine.reread(|| fs::rename(world.rules().join("widget.yaml"), world.rules().join("team/Widget.YML")).unwrap());
    });
    assert!(writes.is_empty(), "{writes:#?}");
    world.rule("team/Widget.YML", &world.widget_rule_text(&version("moved")));
    wait_for_version(&world, "moved");
}

#[test]
fn a_single_rule_file_is_followed_through_saves_by_rename() {
    let world = World::new();
    world.widget_rule(&version("first"));
    let _engine = world.engine().args("--rules rules/widget.yaml").start();
    world.widget("a", "extra: true");
    for text in ["second", "third"] {
        world.widget_rule(&version(text));
        wait_for_version(&world, text);
    }
}

#[test]
fn a_changed_library_reaches_the_rules_that_use_it() {
    let world = World::new();
    let library = |text: &str| world.rule("library.yaml", &format!("library: common\nvars: {{greeting: {text}}}"));
    library("first");
    world.widget_rule(&["use: [common]", &edit(CONFIG, "spec.text", "vars.greeting")].concat());
    let _engine = world.run();
    world.widget("a", "");
    world.wait("configmap/a", "/data/text", "first");
    library("second");
    world.wait("configmap/a", "/data/text", "second");
}
