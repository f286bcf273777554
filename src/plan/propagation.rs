//! Telling whether a parent whose children the engine deletes itself was deleted with `--cascade=orphan`.
//!
//! Kubernetes keeps no trace of that but the owner references that it takes away. So a deletion that no engine saw goes
//! on only if a witness, which is a child with an owner reference, speaks for it. These are pure functions.

use super::desired::uid_hash;
use super::inventory::Candidate;
use super::ownership::Identity;
use super::{Propagation, delete};

/// What becomes of the children.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Deleted,
    Orphaned,
    /// A person must say.
    InDoubt,
}

/// All that tells how a parent was deleted.
pub(super) struct Evidence<'a> {
    pub seen: Option<Propagation>,
    /// As the server has them now.
    pub children: &'a [Candidate],
    /// What the record has of [`lasting_witness`].
    pub witness: Option<&'a str>,
    /// The parent's annotation `bylaw.dev/cascade`.
    pub answer: Option<&'a str>,
}

pub(super) fn decide(parent: &Identity, Evidence { seen, children, witness, answer }: Evidence) -> Fate {
    if delete::is_orphaning(parent, seen, children) {
        return Fate::Orphaned;
    }
    // A child of `finalize` gets its owner reference after the deletion, so it proves nothing.
    let is_late = |it: &Candidate| parent.rule.children().any(|(step, child)| child.finalizing && step.id == it.id);
    let ordinary = || children.iter().filter(|it| !is_late(it));
    let is_proved = ordinary().any(|it| is_owned(parent, it));
    // As after a foreground deletion, which takes the witness first.
    let is_witness_taken = witness
        .filter(|it| it.starts_with(&uid_hash(&parent.uid)))
        .is_some_and(|witness| !children.iter().any(|it| is_present(it) && mark(parent, it) == witness));
    let is_any_at_stake = ordinary().any(|it| is_present(it) && delete::may_go(parent, it));
    match answer {
        _ if seen.is_some() || is_proved || is_witness_taken || !is_any_at_stake => Fate::Deleted,
        Some("delete") => Fate::Deleted,
        Some("orphan") => Fate::Orphaned,
        _ => Fate::InDoubt,
    }
}

/// What the record keeps of a witness that only a deletion of the parent would take away. `earlier` stays if it can.
pub(super) fn lasting_witness(parent: &Identity, children: &[Candidate], earlier: Option<&str>) -> Option<String> {
    let may_vanish = |it: &Candidate| it.kind.is("batch", "Job") || it.kind.is("", "Pod");
    let lasting = children.iter().filter(|it| !may_vanish(it) && is_present(it) && is_owned(parent, it));
    lasting.map(|it| mark(parent, it)).min_by_key(|mark| Some(mark.as_str()) != earlier)
}

/// With the parent's UID, since a backup may restore the record to another.
fn mark(parent: &Identity, child: &Candidate) -> String {
    format!("{}/{}", uid_hash(&parent.uid), child.key.digest())
}

fn is_owned(parent: &Identity, child: &Candidate) -> bool {
    child.seen.as_ref().is_some_and(|object| parent.controls(&object.meta()))
}

fn is_present(child: &Candidate) -> bool {
    child.seen.as_ref().is_some_and(|object| !object.meta().is_deleting())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::testing::Family;

    /// `app` comes after `db`, and `last` is of `finalize`.
    fn family(app: &str) -> Family {
        Family::new(&format!(
            "children:
  db: {{template: {{apiVersion: v1, kind: ConfigMap}}}}
  app: {{after: [db], crossNamespace: true, template: {{{app}}}}}
finalize: {{ordered: true, children: {{last: {{template: {{apiVersion: v1, kind: ServiceAccount}}}}}}}}"
        ))
    }

    /// `app` is as made but for this metadata, or gone if that is null.
    fn children(family: &Family, app: &Value) -> Vec<Candidate> {
        let steps = [(0, json!({})), (1, app.clone()), (2, json!({}))].into_iter().filter(|it| !it.1.is_null());
        let live = steps.map(|(step, it)| (family.desired(step).resource, family.live(step, &json!({"metadata": it}))));
        family.inventory().candidates(live.collect())
    }

    #[test]
    fn a_deletion_that_nobody_saw_goes_on_only_if_a_witness_or_a_person_speaks_for_it() {
        let (near, job) = ("apiVersion: v1, kind: Secret", "apiVersion: batch/v1, kind: Job");
        let far = "apiVersion: v1, kind: Secret, metadata: {namespace: far}";
        let (there, gone, going) = (&json!({}), &Value::Null, &json!({"deletionTimestamp": "t"}));
        let stripped = &json!({"ownerReferences": null});
        let retained = &json!({"ownerReferences": null, "annotations": {"bylaw.dev/delete": "retain"}});
        // The app, as last recorded, as found; what was seen, and what a person says.
        let table = [
            (near, there, there, None, None, Fate::Deleted),
            (near, there, gone, None, None, Fate::Deleted),
            (near, there, going, None, None, Fate::Deleted),
            (near, there, stripped, None, Some("delete"), Fate::Orphaned),
            (near, there, retained, None, None, Fate::InDoubt),
            (near, gone, gone, None, None, Fate::InDoubt),
            (near, going, gone, None, None, Fate::InDoubt),
            (job, there, there, None, None, Fate::Deleted),
            (job, there, gone, None, None, Fate::InDoubt),
            (far, there, there, None, None, Fate::InDoubt),
            (far, there, there, None, Some("yes"), Fate::InDoubt),
            (far, there, there, None, Some("delete"), Fate::Deleted),
            (far, there, there, None, Some("orphan"), Fate::Orphaned),
            (far, there, there, Some(Propagation::Background), None, Fate::Deleted),
            (far, there, there, Some(Propagation::Orphan), Some("delete"), Fate::Orphaned),
        ];
        for (row, (app, before, after, seen, answer, expected)) in table.into_iter().enumerate() {
            let family = family(app);
            let (parent, mut before) = (&family.identity(), children(&family, before));
            before.retain(|it| it.id != "last");
            let witness = lasting_witness(parent, &before, None);
            let evidence = Evidence { seen, children: &children(&family, after), witness: witness.as_deref(), answer };
            assert_eq!(decide(parent, evidence), expected, "row {row}");
        }
    }

    #[test]
    fn the_witness_of_an_earlier_parent_with_the_same_name_proves_nothing() {
        let family = family("apiVersion: v1, kind: Secret");
        let witness = lasting_witness(&family.identity(), &children(&family, &json!({})), None);
        let (parent, children) =
            (Identity { uid: "restored".into(), ..family.identity() }, children(&family, &Value::Null));
        let evidence = Evidence { seen: None, children: &children, witness: witness.as_deref(), answer: None };
        assert_eq!(decide(&parent, evidence), Fate::InDoubt);
    }
}
