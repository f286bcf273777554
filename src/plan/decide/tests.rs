//! The decision, over update policy, retention and the state of the live object.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::plan::stored::Run;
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
        before_failed_update: None,
        entry: None,
        notes: None,
        parent_has_rival: false,
        parent_feeds_itself: false,
        may_rerun: false,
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
        assert_eq!(mend_retention(&situation).is_some(), expected);
    }
}

#[test]
fn a_once_job_that_is_gone_runs_again_only_if_it_is_known_not_to_have_finished() {
    let family = Family::new("children: {j: {update: once, template: {apiVersion: batch/v1, kind: Job}}}");
    let (desired, parent, entry) = (family.desired(0), family.identity(), family.entry(0));
    let usual = Situation { entry: Some(&entry), ..situation(&desired, &parent) };
    let complete = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let [running, complete] = [json!({}), complete].map(|patch| [family.live(0, &patch)]);
    let hash = job::finished(&desired, &parent, &complete[0]).unwrap().job;
    let [failed, forged, unproven] = [Run::Failed, Run::Claimed("0".into()), Run::Claimed(hash)]
        .map(|run| Notes { run: Some(run), ..Notes::default() });
    let table = [
        (Situation { entry: None, ..usual }, "Created"),
        (usual, "EndUnseen"),
        (Situation { may_rerun: true, ..usual }, "Repaired"),
        (Situation { departed: &running, ..usual }, "Repaired"),
        (Situation { departed: &complete, ..usual }, "Finished"),
        (Situation { notes: Some(&failed), ..usual }, "Repaired"),
        (Situation { notes: Some(&forged), ..usual }, "Repaired"),
        (Situation { notes: Some(&unproven), ..usual }, "EndUnseen"),
    ];
    for (index, (situation, expected)) in table.iter().enumerate() {
        assert!(name(&decide(situation)).starts_with(expected), "row {index}: {:?}", decide(situation));
    }
}

const IMMUTABLE: &str = r#"Thing "a" is invalid: spec.text: Invalid value: "new": field is immutable"#;
const POLICY: &str = r#"things "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: "#;

/// Each with whether it says that a field is immutable.
fn refusals() -> Vec<(Failure, bool)> {
    let of = |code, message: String, field: Option<&str>| {
        let causes = json!([{"reason": "FieldValueInvalid", "field": field}]);
        Failure::from_status(code, &json!({"message": message, "details": {"causes": causes}}))
    };
    vec![
        (of(422, IMMUTABLE.into(), Some("spec.text")), true),
        (of(403, format!("{POLICY}spec.text is immutable"), None), true),
        (
            of(
                422,
                IMMUTABLE.replace("\"new\": field is immutable", "\"field is immutable\": too long"),
                Some("spec.text"),
            ),
            false,
        ),
        (of(422, format!("{POLICY}change freeze"), None), false),
        (of(403, "things \"a\" is forbidden: User \"u\" cannot patch".into(), None), false),
        (of(500, "etcd is immutable".into(), None), false),
    ]
}

/// What the record says of the child.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Memory {
    Whole,
    /// As an earlier release wrote it.
    WithoutNotes,
    Lost,
}

/// A child that was applied, and what has happened since.
#[derive(Debug, Clone)]
struct History {
    kind: &'static str,
    update: &'static str,
    /// Its `delete`, before and now.
    delete: [&'static str; 2],
    /// Its id, before and now, which is among the engine's marks.
    id: [&'static str; 2],
    text: [&'static str; 2],
    /// What others did to it.
    patch: Value,
    memory: Memory,
    has_rival: bool,
    refusal: usize,
}

impl History {
    fn changed() -> History {
        let (delete, id, text) = (["cascade"; 2], ["c"; 2], ["old", "new"]);
        let (kind, update, patch) = ("example.com/v1, kind: Thing", "recreate", json!({}));
        History { kind, update, delete, id, text, patch, memory: Memory::Whole, has_rival: false, refusal: 0 }
    }

    fn remedy(&self) -> Option<Remedy> {
        let History { kind, update, .. } = self;
        let [before, now] = [0, 1].map(|at| {
            let (id, delete, text) = (self.id[at], self.delete[at], self.text[at]);
            let template = format!("{{apiVersion: {kind}, spec: {{volumeName: {text}}}}}");
            Family::new(&format!(
                "children: {{{id}: {{adopt: true, update: {update}, delete: {delete}, template: {template}}}}}"
            ))
        });
        let (desired, parent, live, inventory) =
            (now.desired(0), now.identity(), before.live(0, &self.patch), before.inventory());
        let situation = Situation {
            live: Some(&live),
            entry: inventory.entry(&desired.key).filter(|_| self.memory != Memory::Lost),
            notes: inventory.notes(&desired.key).filter(|_| self.memory == Memory::Whole),
            parent_has_rival: self.has_rival,
            ..situation(&desired, &parent)
        };
        let is_applied = matches!(decide(&situation), Action::Write(Write { extent: Extent::Manifest, .. }));
        let refusal = &refusals()[self.refusal].0;
        let remedy = after_refusal(&situation, refusal, None).filter(|_| is_applied);
        assert_eq!(remedy.and_then(|tried| after_refusal(&situation, refusal, Some(tried))), None);
        remedy
    }
}

#[test]
fn a_refused_child_is_replaced_only_for_an_immutable_field_that_the_rule_changed() {
    use {Obstacle::*, Remedy::*};
    let (changed, drift) = (History::changed, json!({"spec": {"volumeName": "x"}}));
    let table = [
        (changed(), Some(Replace)),
        (History { refusal: 1, ..changed() }, Some(Replace)),
        (History { patch: drift.clone(), ..changed() }, Some(Replace)),
        (History { memory: Memory::WithoutNotes, ..changed() }, Some(Replace)),
        (History { refusal: 2, ..changed() }, Some(RemoveClashes)),
        (History { refusal: 3, ..changed() }, None),
        (History { update: "apply", ..changed() }, None),
        (History { patch: unmarked(), ..changed() }, None),
        (History { delete: ["retain", "cascade"], ..changed() }, Some(Explain(Retained))),
        (History { kind: "v1, kind: PersistentVolumeClaim", ..changed() }, Some(Explain(Retained))),
        (History { text: ["old"; 2], patch: drift, ..changed() }, Some(Explain(Unchanged))),
        (History { text: ["old"; 2], id: ["c", "d"], ..changed() }, Some(Explain(Unchanged))),
        (History { memory: Memory::Lost, ..changed() }, Some(Explain(Unchanged))),
        (History { has_rival: true, ..changed() }, Some(Explain(RivalEngine))),
    ];
    for (history, expected) in table {
        assert_eq!(history.remedy(), expected, "{history:?}");
    }
}

/// Each part is mostly such as would allow a replacement, so that most histories miss that by one part or two.
fn histories() -> impl Strategy<Value = History> {
    fn mostly<T: Clone + std::fmt::Debug + 'static>(values: Vec<T>) -> impl Strategy<Value = T> {
        prop_oneof![Just(values[0].clone()), select(values)]
    }
    let patches = vec![
        json!({}),
        json!({"spec": {"volumeName": "edited"}}),
        json!({"metadata": {"uid": "restored", "ownerReferences": null}}),
        json!({"metadata": {"annotations": {"bylaw.dev/delete": "retain"}}}),
        json!({"metadata": {"labels": {"bylaw.dev/shard": "moved"}}}),
        unmarked(),
    ];
    let parts = (
        mostly(vec!["example.com/v1, kind: Thing", "v1, kind: PersistentVolumeClaim"]),
        mostly(vec!["recreate", "apply", "once"]),
        mostly(vec![["cascade"; 2], ["cascade", "retain"], ["retain", "cascade"], ["retain"; 2]]),
        select(vec![["c"; 2], ["c", "d"]]),
        select(vec![["old", "new"], ["old"; 2]]),
        select(patches),
        select(vec![Memory::Whole, Memory::WithoutNotes, Memory::Lost]),
        mostly(vec![false, true]),
        mostly(Vec::from_iter(0..refusals().len())),
    );
    parts.prop_map(|(kind, update, delete, id, text, patch, memory, has_rival, refusal)| History {
        kind,
        update,
        delete,
        id,
        text,
        patch,
        memory,
        has_rival,
        refusal,
    })
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_retained_or_unchanged_by_the_rule_is_ever_replaced(history in histories()) {
        let is_retained = history.delete.contains(&"retain")
            || history.kind.ends_with("Claim")
            || history.patch["metadata"]["annotations"]["bylaw.dev/delete"] == "retain";
        let has_grounds = history.update == "recreate" && history.text[0] != history.text[1] && refusals()[history.refusal].1;
        let is_rightful = has_grounds && !is_retained && !history.has_rival && history.memory != Memory::Lost;
        let is_replaced = history.remedy() == Some(Remedy::Replace);
        prop_assert!(is_rightful || !is_replaced);
        // Nor is a rightful replacement withheld, where the record is whole and the object is the one that it knows.
        let is_known = history.memory == Memory::Whole && history.patch != unmarked() && history.patch["metadata"]["uid"].is_null();
        prop_assert!(is_replaced || !(is_rightful && is_known));
    }
}
