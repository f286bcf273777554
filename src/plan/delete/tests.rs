//! What may be deleted, and what must stay.

use serde_json::{Value, json};

use super::*;
use crate::plan::problem::Subject;
use crate::plan::testing::Family;

fn child(id: &str, kind: &str, keys: &str) -> String {
    format!("  {id}: {{{keys} template: {{apiVersion: v1, kind: {kind}, metadata: {{name: {id}}}}}}}\n")
}

fn family(children: &[String]) -> Family {
    Family::new(&format!("children:\n{}", children.concat()))
}

fn ids(candidates: Vec<Candidate>) -> String {
    candidates.into_iter().map(|it| it.id).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_what_is_provably_ours_and_not_retained_is_deletable() {
    let metadata = |metadata: Value| json!({"metadata": metadata});
    let fields = json!({"f:metadata": {"f:labels": {}, "f:annotations": {"f:bylaw.dev/stamp": {}}}});
    let stamped_by_another = |time| {
        metadata(
            json!({"creationTimestamp": "at creation", "managedFields": [{"manager": "x", "time": time, "fieldsV1": fields}]}),
        )
    };
    let table = [
        ("ConfigMap", "", json!({}), true),
        ("ConfigMap", "delete: retain,", json!({}), false),
        ("ConfigMap", "", metadata(json!({"annotations": {"bylaw.dev/delete": "misspelt"}})), false),
        ("PersistentVolumeClaim", "", metadata(json!({"annotations": {"bylaw.dev/delete": null}})), false),
        ("PersistentVolumeClaim", "delete: cascade,", json!({}), true),
        ("ConfigMap", "", metadata(json!({"annotations": null})), false),
        ("ConfigMap", "", metadata(json!({"name": "copy"})), false),
        ("ConfigMap", "", stamped_by_another("at creation"), true),
        ("ConfigMap", "", stamped_by_another("later"), false),
        ("ConfigMap", "", metadata(json!({"deletionTimestamp": "t"})), false),
        ("ConfigMap", "", metadata(json!({"ownerReferences": [{"kind": "Pod", "controller": true}]})), false),
    ];
    for (kind, keys, patch, expected) in table {
        let family = family(&[child("c", kind, keys)]);
        let live = family.live(0, &patch);
        let candidate = Inventory::new(None).candidates(vec![(family.desired(0).resource, live)]).remove(0);
        assert_eq!(is_deletable(&family.identity(), &candidate), expected, "{kind} {keys} {patch}");
    }
}

#[test]
fn an_unwanted_object_stays_while_what_may_replace_it_is_not_in_place() {
    let [one, two, left] = ["one", "two", "left"].map(|id| child(id, "ConfigMap", ""));
    let secret = child("secret", "Secret", "");
    let (before, now) = (
        family(&[one.clone(), two.clone(), secret.clone(), left]),
        family(&[one, two, secret, child("new", "Service", "")]),
    );
    let table = [
        (None, "left one two secret"),
        (Some(Pending::Taken(0)), "two secret"),
        (Some(Pending::Unnamed(0)), "secret"),
        (Some(Pending::Unwritten(2, None)), "left one two"),
        (Some(Pending::Unwritten(3, None)), "one two secret"),
        (Some(Pending::Taken(3)), "left one two secret"),
    ];
    for (pending, expected) in table {
        let mut inventory = before.inventory();
        pending.iter().cloned().for_each(|pending| inventory.add_pending(pending));
        let unwanted = unwanted(&now.identity(), &inventory, &[], inventory.candidates(Vec::new()));
        assert_eq!(ids(unwanted), expected, "{pending:?}");
    }
}

#[test]
fn nothing_is_unwanted_that_is_claimed_or_beside_a_template_that_failed() {
    let family = family(&[child("one", "ConfigMap", ""), child("two", "Secret", "")]);
    let mut inventory = family.inventory();
    inventory.claim(&family.desired(0));
    let with = |findings| ids(unwanted(&family.identity(), &inventory, findings, inventory.candidates(Vec::new())));
    let failed = [Finding { subject: Subject::Whole, reason: Reason::RenderFailed, detail: Detail::Paused }];
    assert_eq!([with(&[]), with(&failed)], ["two", ""]);
}

#[test]
fn a_deleted_parent_takes_the_children_elsewhere_unless_it_orphans_them() {
    let far = "  far: {crossNamespace: true, template: {apiVersion: v1, kind: Secret, metadata: {namespace: far}}}\n";
    let family = family(&[child("near", "ConfigMap", ""), far.into()]);
    let stripped = json!({"metadata": {"ownerReferences": null}});
    let table = [(None, json!({}), "far"), (Some(Propagation::Orphan), json!({}), ""), (None, stripped, "")];
    for (cascade, patch, expected) in table {
        let candidates = family.inventory().candidates(vec![(family.desired(0).resource, family.live(0, &patch))]);
        let is_left = is_orphaning(&family.identity(), cascade, &candidates);
        let deleted = if is_left { Vec::new() } else { on_deletion(&family.identity(), candidates).0 };
        assert_eq!(ids(deleted), expected, "{cascade:?} {patch}");
    }
}

#[test]
fn a_child_that_goes_in_its_turn_shows_an_orphan_deletion_only_if_it_had_an_owner_reference() {
    let children = [child("base", "ConfigMap", ""), child("top", "Secret", "after: [base],")].concat();
    let family = Family::new(&format!("finalize: {{ordered: true}}\nchildren:\n{children}"));
    let table = [
        (0, json!({}), false),
        (0, json!({"labels": {OWNED_LABEL: "true"}}), true),
        (1, json!({}), false),
        (1, json!({"ownerReferences": null, "deletionTimestamp": "t"}), true),
    ];
    for (step, metadata, expected) in table {
        let live = family.live(step, &json!({"metadata": metadata}));
        let candidates = family.inventory().candidates(vec![(family.desired(step).resource, live)]);
        assert_eq!(is_orphaning(&family.identity(), None, &candidates), expected, "{step} {metadata}");
    }
}

#[test]
fn an_eager_child_is_pruned_whatever_else_is_wrong_unless_an_item_of_its_own_is_unknown() {
    let family = family(&[child("eager", "Secret", "prune: eager,"), child("usual", "Secret", "")]);
    let finding =
        |step, detail: Detail| Finding { subject: Subject::Step(step, None), reason: detail.reason(), detail };
    let failed = |step| Finding { reason: Reason::RenderFailed, ..finding(step, Detail::Paused) };
    let table = [
        (Pending::Taken(0), vec![], "eager usual"),
        (Pending::Unwritten(0, Some(family.desired(1).key)), vec![], "eager usual"),
        (Pending::Unnamed(1), vec![failed(1)], "eager"),
        (Pending::Unwritten(0, None), vec![failed(0)], ""),
        (Pending::Unnamed(0), vec![], ""),
        (Pending::Taken(0), vec![finding(0, Detail::Dependency(1))], "usual"),
    ];
    for (pending, findings, expected) in table {
        let mut inventory = family.inventory();
        inventory.add_pending(pending.clone());
        let unwanted = unwanted(&family.identity(), &inventory, &findings, inventory.candidates(Vec::new()));
        assert_eq!(ids(unwanted), expected, "{pending:?} {findings:?}");
    }
}

#[test]
fn an_old_object_stays_while_a_child_that_reads_or_names_it_has_yet_to_be_updated() {
    let user = |keys: &str, data: &str| {
        format!("  user: {{{keys} template: {{apiVersion: v1, kind: Secret, data: {data}}}}}\n")
    };
    let config = child("config", "ConfigMap", "");
    let table = [
        ("", "{}", "config"),
        ("after: [config],", "{}", "config"),
        ("if: children.config,", "{}", ""),
        ("", "{from: config}", ""),
    ];
    for (keys, data, expected) in table {
        let family = family(&[config.clone(), user(keys, data)]);
        let (mut inventory, user) = (family.inventory(), family.desired(1));
        inventory.claim(&user);
        inventory.add_pending(Pending::Unwritten(1, Some(user.key)));
        let candidates = inventory.candidates(vec![(user.resource, family.live(1, &json!({})))]);
        assert_eq!(ids(unwanted(&family.identity(), &inventory, &[], candidates)), expected, "{keys} {data}");
    }
}
