//! The decision, over update policy, retention and the state of the live object.

use serde_json::{Value, json};

use super::*;
use crate::plan::testing::Family;

fn family(keys: &str, text: &str) -> Family {
    Family::new(&format!(
        "children: {{c: {{{keys}, template: {{apiVersion: v1, kind: ConfigMap, data: {{text: {text}}}}}}}}}"
    ))
}

fn situation<'a>(desired: &'a Desired, parent: &'a Identity<'a>) -> Situation<'a> {
    Situation {
        desired,
        live: None,
        entry: None,
        parent,
        parent_is_deleting: false,
        parent_is_paused: false,
        unready_dependency: None,
        repair_delay: None,
        departed: &[],
    }
}

fn name(action: &Action) -> String {
    match action {
        Action::Write(Write { verdict, extent: Extent::Manifest, .. }) => format!("{verdict:?}"),
        Action::Write(Write { verdict, extent: Extent::Marks, .. }) => format!("marks {verdict:?}"),
        Action::Wait(detail) | Action::Refuse(detail) => format!("{detail:?}").split('(').next().unwrap().into(),
        other => format!("{other:?}"),
    }
}

fn unmarked() -> Value {
    json!({"metadata": {"labels": null, "annotations": null, "ownerReferences": null, "managedFields": null}})
}

#[test]
fn each_state_of_the_object_gives_its_action_under_each_update_policy_and_retention() {
    let controller = json!([{"apiVersion": "v1", "kind": "Pod", "name": "x", "uid": "x", "controller": true}]);
    let stamp = |stamp: &str| json!({"metadata": {"annotations": {"bylaw.dev/stamp": stamp}}});
    let own_stamp =
        family("adopt: false", "old").desired(0).manifest["metadata"]["annotations"]["bylaw.dev/stamp"].take();
    let others_stamp = stamp(&own_stamp.as_str().unwrap().replace("/n/a/", "/n/b/"));
    // The state; the live object, as a patch of ours; whether it is recorded; the rendering; the actions under `apply`
    // and `recreate`, and under `once`.
    let table = [
        ("absent", None, false, "old", "Created", "Created"),
        ("deleted", None, true, "old", "Repaired", "Repaired"),
        ("ours", Some(json!({})), true, "old", "Keep", "Keep"),
        ("added to", Some(json!({"binaryData": {"theirs": ""}})), true, "old", "Keep", "Keep"),
        ("changed", Some(json!({})), true, "new", "Updated", "Keep"),
        ("drifted", Some(json!({"data": {"text": "x"}})), true, "old", "Repaired", "Keep"),
        ("drifted and changed", Some(json!({"data": {"text": "x"}})), true, "new", "Updated", "Keep"),
        ("without its stamp", Some(stamp("")), true, "old", "Repaired", "marks Updated"),
        ("unrecorded", Some(json!({})), false, "old", "Updated", "Keep"),
        (
            "terminating",
            Some(json!({"metadata": {"deletionTimestamp": "t"}})),
            true,
            "new",
            "Terminating",
            "Terminating",
        ),
        ("a stranger's", Some(unmarked()), false, "old", "Taken", "Taken"),
        ("a stranger's in its place", Some(unmarked()), true, "old", "Taken", "Taken"),
        ("another parent's", Some(others_stamp), true, "old", "Taken", "Taken"),
        ("a controller's", Some(json!({"metadata": {"ownerReferences": controller}})), true, "old", "Taken", "Taken"),
    ];
    for (state, patch, is_recorded, text, usual, once) in &table {
        for (update, expected) in [("apply", usual), ("recreate", usual), ("once", once)] {
            for delete in ["cascade", "retain"] {
                let keys = format!("update: {update}, delete: {delete}");
                let (before, now) = (family(&keys, "old"), family(&keys, text));
                let (live, entry) = (patch.as_ref().map(|patch| before.live(0, patch)), before.entry(0));
                let (desired, parent) = (now.desired(0), now.identity());
                let (live, entry) = (live.as_ref(), is_recorded.then_some(&entry));
                let action = decide(&Situation { live, entry, ..situation(&desired, &parent) });
                assert_eq!(name(&action), *expected, "{state}, {keys}");
            }
        }
    }
}

#[test]
fn only_an_object_that_nothing_controls_is_adopted() {
    let mut controlled = unmarked();
    controlled["metadata"]["ownerReferences"] = json!([{"kind": "Pod", "name": "x", "controller": true}]);
    let table =
        [("apply", unmarked(), "Adopted"), ("once", unmarked(), "marks Adopted"), ("apply", controlled, "Taken")];
    for (update, patch, expected) in table {
        let family = family(&format!("adopt: true, update: {update}"), "old");
        let (desired, parent, live) = (family.desired(0), family.identity(), family.live(0, &patch));
        let situation = Situation { live: Some(&live), ..situation(&desired, &parent) };
        assert_eq!(name(&decide(&situation)), expected);
        assert!(situation.ours().is_none());
    }
}

#[test]
fn a_write_waits_for_the_parent_its_dependency_and_a_fight_but_a_child_as_wanted_waits_for_nothing() {
    let family = family("adopt: false", "old");
    let (desired, parent, entry) = (family.desired(0), family.identity(), family.entry(0));
    let usual = Situation { entry: Some(&entry), ..situation(&desired, &parent) };
    let [kept, drifted] = [json!({}), json!({"data": {"text": "x"}})].map(|patch| family.live(0, &patch));
    let table = [
        (Situation { parent_is_paused: true, ..usual }, ["Paused", "Paused", "Keep"]),
        (Situation { parent_is_deleting: true, ..usual }, ["GoneWithParent", "Observe", "Observe"]),
        (Situation { unready_dependency: Some(0), ..usual }, ["Dependency", "Dependency", "Keep"]),
        (Situation { repair_delay: Some(Duration::from_secs(1)), ..usual }, ["Contested", "Contested", "Keep"]),
    ];
    for (situation, expected) in table {
        assert_eq!(
            [None, Some(&drifted), Some(&kept)].map(|live| name(&decide(&Situation { live, ..situation }))),
            expected
        );
    }
}

#[test]
fn a_child_that_turns_retained_is_protected_unless_its_parent_is_paused() {
    let [cascading, retained] = ["cascade", "retain"].map(|delete| family(&format!("delete: {delete}"), "old"));
    let table = [
        (&cascading, &retained, false, true),
        (&cascading, &retained, true, false),
        (&retained, &retained, false, false),
        (&cascading, &cascading, false, false),
    ];
    for (before, now, parent_is_paused, expected) in table {
        let (desired, parent, live) = (now.desired(0), now.identity(), before.live(0, &json!({})));
        let situation = Situation { live: Some(&live), parent_is_paused, ..situation(&desired, &parent) };
        assert_eq!(protect(&situation).is_some(), expected);
    }
}

#[test]
fn a_refusal_leads_through_the_remedies_that_fit_and_then_is_reported() {
    use {FailureKind::*, Remedy::*};
    let drift = json!({"data": {"text": "x"}});
    let table = [
        ("update: apply", json!({}), Invalid, vec![]),
        ("update: apply", drift.clone(), Invalid, vec![TakeOverFields]),
        ("update: recreate", json!({}), Invalid, vec![Recreate]),
        ("update: recreate", drift, Invalid, vec![TakeOverFields, Recreate]),
        ("update: recreate", json!({}), Forbidden, vec![]),
        ("update: recreate", json!({}), Transient, vec![]),
        ("update: recreate, adopt: true", unmarked(), Invalid, vec![TakeOverFields]),
    ];
    for (keys, patch, kind, expected) in table {
        let (before, now) = (family(keys, "old"), family(keys, "new"));
        let (desired, parent, live, entry) = (now.desired(0), now.identity(), before.live(0, &patch), before.entry(0));
        let situation = Situation { live: Some(&live), entry: Some(&entry), ..situation(&desired, &parent) };
        let Action::Write(write) = decide(&situation) else { panic!("{keys} gives no write") };
        let next = |tried| after_refusal(&situation, &write, &Failure::new(kind, "field is immutable"), tried);
        let remedies: Vec<_> = std::iter::successors(next(None), |tried| next(Some(*tried))).collect();
        assert_eq!(remedies, expected, "{keys}, {patch}, {kind:?}");
    }
}
