//! A chart changes under a running engine, and a broken or half-written one harms nothing.

use crate::harness::*;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;

const METADATA: &str = "{apiVersion: v2, name: web, version: 1.0.0}";

fn rule(chart: &str) -> String {
    format!("crd: {{}}\nchildren:\n  release: {{chart: {chart}, kinds: [ConfigMap]}}")
}

fn config(suffix: &str, text: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}{suffix}\ndata: {{text: {text}}}\n"
    )
}

/// A chart whose ConfigMaps `NAME` and `NAME-extra` hold this text.
fn write_chart(folder: &Path, text: &str) {
    fs::create_dir_all(folder.join("templates")).unwrap();
    fs::write(folder.join("templates/main.yaml"), config("", text)).unwrap();
    fs::write(folder.join("templates/extra.yaml"), config("-extra", text)).unwrap();
    fs::write(folder.join("Chart.yaml"), METADATA).unwrap();
}

fn packed(text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    write_chart(folder.path(), text);
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    archive.append_dir_all("web", folder.path()).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[track_caller]
fn wait_for_version(world: &World, text: &str) -> Value {
    world.wait("configmap/a", "/data/text", text);
    world.wait("configmap/a-extra", "/data/text", text)
}

fn errors(engine: &Engine) -> f64 {
    engine.metric("bylaw_rules_in_error", &[])
}

/// With the chart in the folder `web` among the rules.
fn serving() -> (World, Engine, Value) {
    let world = World::new();
    world.widget_rule(&rule("web"));
    write_chart(&world.rules().join("web"), "first");
    let engine = world.run();
    world.widget("a", "");
    let extra = wait_for_version(&world, "first");
    (world, engine, extra)
}

#[test]
fn an_edit_takes_effect_a_broken_chart_does_not_and_a_removed_template_is_pruned_in_the_end() {
    let (world, engine, extra) = serving();
    world.rule("web/templates/main.yaml", "{{ if }}");
    engine.wait_for_log("main.yaml:1");
    world.widget("b", "");
    world.wait("configmap/b", "/data/text", "first");

    world.rule("web/templates/main.yaml", &config("", "second"));
    world.wait("configmap/a", "/data/text", "second");
    assert_eq!((errors(&engine), uid(&world.get("configmap/a-extra"))), (0.0, uid(&extra)));
    fs::remove_file(world.rules().join("web/templates/extra.yaml")).unwrap();
    world.gone("configmap/a-extra");
}

#[test]
fn a_chart_that_is_removed_and_copied_in_file_by_file_prunes_nothing_and_is_never_read_as_rules() {
    let (world, engine, extra) = serving();
    let path = |name: &str| world.rules().join("web").join(name);
    fs::remove_file(path("templates/extra.yaml")).unwrap();
    fs::remove_file(path("Chart.yaml")).unwrap();
    engine.wait_for_log("the chart cannot be loaded");

    let mut writer = File::create(path("templates/main.yaml")).unwrap();
    fs::write(path("Chart.yaml"), METADATA).unwrap();
    engine.wait_for_log("holds a file of its chart open");
    fs::write(path("templates/extra.yaml"), config("-extra", "second")).unwrap();
    writer.write_all(config("", "second").as_bytes()).unwrap();
    drop(writer);
    assert_eq!(uid(&wait_for_version(&world, "second")), uid(&extra));
    assert!(engine.writes_to("configmaps").iter().all(|write| write.verb != "delete"));
    assert_eq!(engine.logged("templates/"), 0, "{}", engine.log());
}

#[test]
fn one_file_of_rules_follows_an_archive_elsewhere_from_its_arrival_and_past_a_cut_one() {
    let world = World::new();
    let other = "name: $ID-other\nwatch: {apiVersion: $GROUP/v1, kind: Gadget}\ncrd: {}";
    world.widget_rule(&format!("{}\n---\n{other}", rule("../elsewhere/web.tgz")));
    let engine = world.engine().rules(world.rules().join("widget.yaml")).start();
    engine.wait_for_log("the chart cannot be loaded");
    let archive = world.folder.join("elsewhere/web.tgz");
    fs::create_dir(archive.parent().unwrap()).unwrap();
    fs::write(&archive, packed("first")).unwrap();
    world.widget("a", "");
    let extra = wait_for_version(&world, "first");

    let next = packed("second");
    fs::write(&archive, &next[..next.len() / 2]).unwrap();
    until("the error", || errors(&engine) == 1.0);
    world.untouched("configmap/a-extra", &extra);
    fs::write(&archive, next).unwrap();
    wait_for_version(&world, "second");
}

#[test]
fn a_swap_of_the_data_link_that_changes_only_the_chart_is_picked_up() {
    let world = World::new();
    let rules = world.rules();
    let publish = |text: &str| {
        world.rule(&format!("..{text}/widget.yaml"), &world.widget_rule_text(&rule("web")));
        fs::write(rules.join(format!("..{text}/chart-web.tgz")), packed(text)).unwrap();
        symlink(format!("..{text}"), rules.join("..data_tmp")).unwrap();
        fs::rename(rules.join("..data_tmp"), rules.join("..data")).unwrap();
    };
    publish("first");
    for name in ["widget.yaml", "chart-web.tgz"] {
        symlink(format!("..data/{name}"), rules.join(name)).unwrap();
    }
    let engine = world.run();
    world.widget("a", "");
    wait_for_version(&world, "first");
    publish("second");
    fs::remove_dir_all(rules.join("..first")).unwrap();
    wait_for_version(&world, "second");
    assert_eq!(engine.logged("rule failed"), 0);
}

#[test]
fn a_pod_runs_the_chart_from_its_config_map_and_follows_it() {
    let (world, mut engine, _) = serving();
    engine.stop();
    world.apply_manifests(world.rules(), "--watch-namespace $NS --no-crds");
    let mut pod = world.start_pod("bylaw", "$NS-operator");
    write_chart(&world.rules().join("web"), "second");
    world.apply_manifests(world.rules(), "--watch-namespace $NS --no-crds");
    pod.mount(&world);
    wait_for_version(&world, "second");
    pod.assert_never_forbidden();
}
