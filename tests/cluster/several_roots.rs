//! An engine that is given `--rules` more than once.

use crate::harness::*;
use std::fs;

#[test]
fn each_root_is_reloaded_and_one_that_goes_keeps_its_rules() {
    let world = World::new();
    let (shared, library) = (world.folder.join("shared"), |word| format!("library: words\nvars: {{word: {word}}}\n"));
    let rule = |extra| {
        format!(
            "use: [words]\ncrd: {{spec: {{}}}}\n\
             children: {{config: {{template: {{apiVersion: v1, kind: ConfigMap, data: {{a: '{{{{ vars.word }}}}{extra}'}}}}}}}}"
        )
    };
    fs::create_dir(&shared).unwrap();
    fs::write(shared.join("words.yaml"), library("one")).unwrap();
    world.widget_rule(&rule(""));
    let engine = world.engine().rules("shared").rules("rules").rules("./rules/widget.yaml").start();
    world.widget("a", "");
    world.wait("configmap/a", "/data/a", "one");

    fs::write(shared.join("words.yaml"), library("two")).unwrap();
    world.wait("configmap/a", "/data/a", "two");
    fs::rename(&shared, world.folder.join("moved")).unwrap();
    engine.wait_for_log("cannot be read");
    world.widget_rule(&rule("!"));
    world.wait("configmap/a", "/data/a", "two!");

    fs::write(world.folder.join("moved/words.yaml"), library("six")).unwrap();
    fs::rename(world.folder.join("moved"), &shared).unwrap();
    world.wait("configmap/a", "/data/a", "six!");
}
