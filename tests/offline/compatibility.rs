//! Frozen fixtures of what users write and clusters store.
//!
//! A failure here is a broken promise: changed bytes restart people's pods, and a changed record or stamp rewrites or
//! strands their children. Mend the code, not the files in `frozen`.

use bylaw::object::stamp::Stamp;
use bylaw::object::{Name, Object};
use bylaw::plan::Preview;
use bylaw::plan::record::Record;
use bylaw::rule::RuleSet;
use serde_json::{Value, json};

use crate::planning::*;

fn rules() -> RuleSet {
    let set = RuleSet::from_text("rule.yaml", include_str!("frozen/rule.yaml"));
    assert_eq!(set.errors().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
    set
}

fn parent() -> Value {
    widget(parse(include_str!("frozen/spec.yaml")))
}

#[track_caller]
fn assert_frozen(actual: &Value, frozen: &str) {
    let actual = format!("{actual:#}\n");
    assert!(actual == frozen, "{}", similar::TextDiff::from_lines(frozen, actual.as_str()).unified_diff());
}

#[test]
fn a_rule_with_every_key_gives_the_same_crd() {
    assert_frozen(&rules().rules[0].crd.as_ref().unwrap().manifest, include_str!("frozen/crd.json"));
}

#[test]
fn children_and_their_stamps_have_the_same_bytes() {
    let outcome = plan(&rules(), &parent(), &[], Preview::AllChildren);
    assert_eq!(outcome.problems, []);
    let children = outcome.rendered.into_iter().map(|child| child.manifest).collect();
    assert_frozen(&children, include_str!("frozen/children.json"));
}

#[test]
fn a_parent_stores_the_same_record_finalizer_and_conditions() {
    let set = rules();
    let mut stage = Stage::new(&set, vec![parent()]);
    stage.pass(&set, 0);
    let mut stored = stage.parent();
    // Messages are for people, and may be reworded.
    stored["status"]["conditions"].as_array_mut().unwrap().iter_mut().for_each(|it| it["message"] = Value::Null);
    assert_frozen(&stored, include_str!("frozen/parent-2.json"));
}

#[test]
fn a_parent_with_record_1_moves_to_record_2_with_no_write_to_a_child() {
    let set = rules();
    let mut stage = Stage::new(&set, vec![parent()]);
    stage.pass(&set, 0);
    let (moved, frozen) = (stage.parent(), parse(include_str!("frozen/parent.json")));
    stage.edit(&json!({"status": {"bylaw": null}}));
    stage.edit(&json!({"status": {"bylaw": frozen["status"]["bylaw"]}}));
    assert_eq!(stage.pass(&set, 0), ["report Widget/a"]);
    assert_eq!(stage.parent()["status"], moved["status"]);
    let [old, new] = [frozen, moved].map(|parent| Record::all(&parent).remove(0).1.unwrap());
    assert_eq!(Record { version: 2, ..old }, new);
}

#[test]
fn stored_records_and_stamps_are_still_read() {
    let stored = r#"{"version":1,"rule":"r","children":[{"id":"a","apiVersion":"batch/v1","kind":"Job","namespace":"n","name":"j","applied":"01","live":"02","finished":{"job":"03","failed":true}}],"fields":["f"],"conditions":["C"],"said":["04"],"rollout":{"revision":"05","parent":"06","ready":false,"admitted":"2025-01-01T00:00:00Z","halted":true}}"#;
    let records = Record::all(&json!({"metadata": {"annotations": {"record.bylaw.dev/r": stored}}}));
    assert_eq!(serde_json::to_string(records[0].1.as_ref().unwrap()).unwrap(), stored);

    let stamp = Stamp::parse("v1/r/a/test.example/Widget/n/p/0badcafe").unwrap();
    assert_eq!((stamp.rule, stamp.child, stamp.parent(), stamp.seal), ("r", "a", Name::new("n", "p"), 0x0bad_cafe));
}

#[test]
fn the_fields_that_we_own_hash_as_before() {
    let owned =
        json!({"f:spec": {"f:ports": {r#"k:{"port":80}"#: {".": {}, "f:name": {}, "f:port": {}}}, "f:type": {}}});
    let service = Object::new(json!({
        "metadata": {"name": "a", "managedFields": [{"manager": "bylaw", "operation": "Apply", "fieldsV1": owned}]},
        "spec": {"ports": [{"port": 80, "name": "http", "protocol": "TCP"}], "type": "ClusterIP", "clusterIP": "None"},
    }));
    assert_eq!(service.managed.fingerprint, Some(8673463151863039891));
}
