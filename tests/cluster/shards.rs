//! Each `--shard` serves the parents with its label, and a relabelled parent changes hands with all its children.

use crate::fixtures::*;
use crate::harness::*;

/// To append to [`CONFIG`]: a child that needs a finalizer, and one that holds a password.
const MORE: &str = r#"
  far:
    crossNamespace: true
    template: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS-far}}
  secret: {generate: {password: {length: 16}}, template: {apiVersion: v1, kind: Secret}}
"#;
const CHILDREN: [&str; 3] = ["configmap/a", "configmap/a@$NS-far", "secret/a"];

fn shard(world: &World, arguments: &str) -> Engine {
    let engine = world.engine().args("--leader-elect --leader-election-namespace $NS").args(arguments).start();
    engine.wait_for_log("leading");
    engine
}

fn relabel(world: &World, shard: &Value) {
    world.patch("widget/a", &json!({"metadata": {"labels": {"bylaw.dev/shard": shard}}}).to_string());
}

#[test]
fn a_relabelled_parent_is_handed_over_with_no_child_deleted_or_made_again() {
    let world = World::new();
    world.add_namespace("far");
    world.widget_rule(&format!("{CONFIG}{MORE}"));
    let engines = ["", "--shard east", "--shard west"].map(|arguments| shard(&world, arguments));
    let mut holders = ["bylaw", "bylaw-east", "bylaw-west"]
        .map(|lease| world.get(&format!("lease/{lease}"))["spec"]["holderIdentity"].to_string())
        .to_vec();
    holders.dedup();
    assert_eq!(holders.len(), 3);
    assert_serves(&world, "hello");
    let children = CHILDREN.map(|child| world.get(child));

    for (owner, label) in [(1, json!("east")), (2, json!("west")), (0, Value::Null)] {
        relabel(&world, &label);
        for child in CHILDREN {
            world.wait(child, "/metadata/labels/bylaw.dev~1shard", label.clone());
        }
        let writes = || engines.each_ref().map(|engine| engine.writes_to("configmaps").len());
        until("one shard to have the parent", || {
            (0..3).all(|index| engines[index].metric("bylaw_parents", &[]) == f64::from(index == owner))
        });
        let before = writes();
        assert_serves(&world, &format!("served-by-{owner}"));
        until("the write to be in the audit log", || writes()[owner] > before[owner]);
        assert!((0..3).all(|index| index == owner || writes()[index] == before[index]), "another shard wrote");
    }
    for (child, old) in CHILDREN.iter().zip(&children) {
        assert_eq!(uid(&world.get(child)), uid(old));
    }
    assert_eq!(world.get("secret/a")["data"], children[2]["data"]);
    assert!(engines.iter().flat_map(|engine| engine.user.writes()).all(|write| write.verb != "delete"));

    relabel(&world, &json!("east"));
    world.delete("widget/a");
    world.gone("widget/a");
    world.gone(CHILDREN[1]);
}

#[test]
fn a_shard_asks_the_server_for_its_own_parents_and_children_only() {
    let world = World::new();
    world.widget_rule(CONFIG);
    for (arguments, selector) in [("", "%21bylaw.dev%2Fshard"), ("--shard east", "bylaw.dev%2Fshard%3Deast")] {
        let engine = shard(&world, arguments);
        for resource in ["widgets", "configmaps"] {
            let reads = || engine.user.requests().into_iter().filter(|it| it.resource == resource && !it.is_write());
            until("a watch", || reads().any(|read| read.verb == "watch"));
            reads().for_each(|read| assert_says(&read.uri, &[selector]));
        }
    }
}

#[test]
fn a_parent_given_to_a_shard_that_is_down_keeps_its_children_until_that_starts() {
    let (world, engine) = serving(&format!("{CONFIG}{EXTRA}"), "extra: true");
    let extra = world.get("configmap/a-extra");
    let writes = engine.writes_after(|| {
        relabel(&world, &json!("east"));
        world.widget("a", "text: later");
    });
    assert!(writes.is_empty(), "{writes:#?}");
    world.untouched("configmap/a-extra", &extra);

    let _east = shard(&world, "--shard east");
    world.wait("configmap/a", "/data/text", "later");
    world.gone("configmap/a-extra");
}
