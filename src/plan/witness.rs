//! Keeping one owner reference among the children of a parent that is deleted in order.
//!
//! A child that others depend on has none, or a foreground deletion would take it too soon. But an orphan deletion
//! that nobody saw shows only in the owner references that it took away. So while no other child has one, a child on
//! which nothing depends at the moment is given one.

use std::collections::HashSet;

use super::delete::Grounds;
use super::inventory::{Candidate, Inventory};
use super::ownership::Identity;
use super::parent::Parent;
use super::problem::Stop;
use super::{World, delete, marks, prune};
use crate::object::stamp::OWNED_LABEL;
use crate::object::{FailureKind, Request, Verb};

/// The children whose owner reference must come (true) or go (false). It comes first, so that there is always one.
pub(super) fn changes<'c>(
    parent: &Identity,
    inventory: &Inventory,
    all: &'c [Candidate],
) -> Vec<(&'c Candidate, bool)> {
    let order = inventory.dependents(parent.rule);
    let present = all.iter().filter(|it| delete::may_go(parent, it));
    let present: Vec<_> = present.filter_map(|it| Some((it, it.seen.as_ref()?.meta()))).collect();
    let patches = inventory.patches.entries().filter(|it| prune::is_withdrawn(parent, it, Grounds::Teardown));
    let ids: HashSet<&str> =
        present.iter().map(|(it, _)| &it.id).chain(patches.map(|it| &it.target.id)).map(String::as_str).collect();
    let is_free = |it: &Candidate| order.of(&it.id).iter().all(|dependent| !ids.contains(dependent));
    let has_other = present.iter().any(|(it, meta)| !it.is_ordered() && parent.controls(meta));
    let ordered = || present.iter().filter(|(it, meta)| it.is_ordered() && !meta.is_deleting());
    let free = ordered().filter(|(it, _)| !has_other && is_free(it));
    let witness = free.min_by_key(|(_, meta)| !parent.controls(meta)).map(|(it, _)| &it.key);
    let mut changes: Vec<_> = ordered()
        .filter_map(|(it, meta)| {
            let is_owned = witness == Some(&it.key);
            let is_as_wanted = [meta.label(OWNED_LABEL).is_some(), parent.controls(meta)] == [is_owned; 2]
                && meta.controller().is_some() == is_owned
                && meta.controller().is_none_or(|owner| owner.api_version == parent.resource.kind.api_version);
            (!is_as_wanted).then_some((*it, is_owned))
        })
        .collect();
    changes.sort_by_key(|(_, is_owned)| !is_owned);
    changes
}

pub(super) async fn set_owned(
    world: &mut impl World,
    parent: &mut Parent<'_>,
    child: &Candidate,
    is_owned: bool,
) -> Result<(), Stop> {
    let Some(live) = &child.seen else { return Ok(()) };
    // What looks like a lost owner reference may be an orphan deletion that we have yet to see.
    parent.confirm(world).await?;
    let (resource, patch) =
        (&world.resource(&child.kind).await?, marks::witness_patch(parent.identity(), live, is_owned));
    match world.send(Request { resource, name: &child.name, verb: Verb::Patch(&patch) }).await {
        // The change that came between wakes the parent again.
        Err(failure) if !matches!(failure.kind, FailureKind::Stale | FailureKind::NotFound) => Err(failure.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::testing::Family;

    #[test]
    fn a_child_that_nothing_depends_on_now_has_the_owner_reference_while_no_other_has_one() {
        let family = Family::new(
            "finalize: {ordered: true}
children:
  base: {template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}
  middle: {after: [base], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}
  top: {after: [middle], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}",
        );
        let parent = &family.identity();
        let owned =
            json!({"metadata": {"labels": {OWNED_LABEL: "true"}, "ownerReferences": [parent.owner_reference()]}});
        let (bare, retained) = (json!({}), json!({"metadata": {"annotations": {"bylaw.dev/delete": "retain"}}}));
        let table = [
            (vec![&bare], "+base"),
            (vec![&owned], ""),
            (vec![&owned, &bare], "+middle -base"),
            (vec![&bare, &owned, &bare], "-middle"),
            (vec![&bare, &bare, &bare], ""),
            (vec![&bare, &bare, &retained], "+middle"),
        ];
        for (patches, expected) in table {
            let live =
                patches.iter().enumerate().map(|(step, it)| (family.desired(step).resource, family.live(step, it)));
            let candidates = Inventory::new(None).candidates(live.collect());
            let changes = changes(parent, &Inventory::new(None), &candidates);
            let told = changes.iter().map(|(it, is_owned)| format!("{}{}", if *is_owned { '+' } else { '-' }, it.id));
            assert_eq!(told.collect::<Vec<_>>().join(" "), expected, "{patches:?}");
        }
    }
}
