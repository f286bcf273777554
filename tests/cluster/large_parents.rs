//! Parents with many children, or with lookups of which little is read.

use crate::fixtures::*;
use crate::harness::*;

const COUNT: usize = 200;

fn many(count: usize) -> String {
    format!(
        r#"
crd: {{}}
children:
  many:
    for: i in range({count})
    ready: self.metadata.annotations.up == 'yes'
    template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: "many-{{{{ i }}}}"}}, data: {{a: b}}}}
  last:
    after: [many]
    template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: last}}}}
status:
  up: "{{{{ children.many | select('ready') | length }}}}"
"#
    )
}

fn plans(engine: &Engine) -> f64 {
    engine.metric("bylaw_reconciles_total", &[])
}

#[test]
fn children_that_turn_ready_one_by_one_are_reported_together_and_drift_is_still_repaired() {
    let world = World::new();
    world.widget_rule(&many(COUNT));
    let engine = world.run();
    world.widget("a", "");
    world.wait("widget/a", "/status/up", 0);
    let turn = |index: usize, up: &str| {
        world.patch(&format!("configmap/many-{index}"), &format!("metadata: {{annotations: {{up: '{up}'}}}}"))
    };

    let (before, began) = (engine.writes_to("widgets").len(), std::time::Instant::now());
    (1..COUNT).for_each(|index| drop(turn(index, "yes")));
    world.wait("widget/a", "/status/up", COUNT - 1);
    // This many children gather for a second, however slow the machine is.
    let writes = engine.writes_to("widgets").len() - before;
    assert!(writes as u64 <= began.elapsed().as_secs() + 1, "{writes} writes in {:?}", began.elapsed());
    assert!(world.find("configmap/last").is_none());

    world.patch("configmap/many-7", "data: {a: edited}");
    world.wait("configmap/many-7", "/data/a", "b");
    turn(0, "yes");
    world.appears("configmap/last");
    world.ready("widget/a");
    turn(3, "no");
    world.reconciling("widget/a", "Progressing", &["many-3"]);
}

#[test]
fn the_record_of_a_thousand_children_fits_an_annotation() {
    let world = World::new();
    world.apply(&foreign_crd("Widget", "status: {}"));
    let name = "{{ i | string | sha256 }}-{{ (i ~ 'x') | sha256 }}";
    world.rule(
        "widget.yaml",
        &format!(
            "name: $ID\nwatch: {{apiVersion: $GROUP/v1, kind: Widget}}\nstatus: {{count: '{{{{ children.many | length }}}}'}}\n\
             children:\n  many: {{for: i in range(1000), template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: \"{name}\"}}}}}}"
        ),
    );
    let mut engine = world.run();
    world.widget("a", "");
    // Each has its own wait, since together they may outlast the patience of one.
    for count in (100..1000).step_by(100) {
        until("more children", || engine.writes_to("configmaps").len() >= count);
    }
    world.wait("widget/a", "/status/count", 1000);
    engine.stop();

    let engine = world.run();
    engine.settle();
    assert!(engine.user.writes().is_empty(), "{:#?}", engine.user.writes());
}

#[test]
fn only_a_field_that_is_read_wakes_a_parent_and_a_reload_that_reads_another_sees_it() {
    let rule = |key: &str| {
        format!(
            r#"
crd: {{}}
lookups:
  sources: {{apiVersion: v1, kind: ConfigMap, selector: {{role: source}}}}
children:
  copy:
    for: source in lookups.sources | selectattr('data.{key}')
    template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: copy}}, data: {{text: "{{{{ source.data.{key} }}}}"}}}}
"#
        )
    };
    let (world, engine) = serving(&rule("a"), "");
    world.apply(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: source, labels: {role: source}}, data: {a: one, b: one}}",
    );
    let copy = world.wait("configmap/copy", "/data/text", "one");
    engine.settle();

    let before = plans(&engine);
    world.patch("configmap/source", "{data: {b: two}, metadata: {labels: {other: x}, annotations: {other: x}}}");
    engine.settle();
    assert_eq!(plans(&engine), before);
    world.patch("configmap/source", "data: {a: three}");
    world.wait("configmap/copy", "/data/text", "three");

    engine.reload(|| world.widget_rule(&rule("b")));
    assert_eq!(uid(&world.wait("configmap/copy", "/data/text", "two")), uid(&copy));
    world.patch("configmap/source", "metadata: {labels: {role: other}}");
    world.gone("configmap/copy");
}
