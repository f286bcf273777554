//! Ending a chain in which each rule's children are another rule's parents, and so on for ever.

use std::sync::Arc;

use serde_json::Value;

use super::World;
use super::ownership::{Identity, sealed_stamp};
use super::world::fetch;
use crate::kinds::{self, Kind, group_of};
use crate::object::{Failure, FailureKind, Name, Object};

/// How many parents of parents there may be.
const MAX_ANCESTORS: usize = 16;

/// An object that a rule made the next from.
pub(super) struct Ancestor {
    rule: String,
    kind: Kind,
    object: Arc<Object>,
}

/// The parent's ancestors, the nearest first, as far as they can be read.
pub(super) async fn ancestors(
    world: &mut impl World,
    identity: &Identity<'_>,
    parent: &Arc<Object>,
) -> Result<Vec<Ancestor>, Failure> {
    let (mut found, mut kind, mut object) = (Vec::new(), identity.resource.kind.clone(), parent.clone());
    while found.len() < MAX_ANCESTORS {
        let Some((rule, of_parent, name)) = maker(identity, &kind, &object) else { break };
        let read = match world.resource(&of_parent).await {
            Ok(resource) => fetch(world, &resource, &name).await,
            Err(failure) => Err(failure),
        };
        (kind, object) = match read {
            Ok(Some(fetched)) => (of_parent, fetched.object),
            Err(failure) if failure.kind == FailureKind::Transient => return Err(failure),
            _ => break,
        };
        found.push(Ancestor { rule, kind: kind.clone(), object: object.clone() });
    }
    Ok(found)
}

/// The rule and the parent that an object's stamp names. A stamp has no version, so that is sought elsewhere.
fn maker(identity: &Identity, kind: &Kind, object: &Object) -> Option<(String, Kind, Name)> {
    let meta = object.meta();
    let stamp = sealed_stamp(kind, &object.name, &meta)?;
    let of_owners = meta.owner_references.iter().map(|owner| (&*owner.api_version, &*owner.kind));
    let made = identity.rule.children().map(|(_, child)| &child.target.kind);
    let in_rule = made.chain([&identity.resource.kind]).map(|kind| (&*kind.api_version, &*kind.name));
    let mut known = of_owners.chain(in_rule).chain(kinds::builtins().iter().map(|it| (it.api_version, it.kind)));
    let (api_version, name) = known.find(|it| (group_of(it.0), it.1) == (stamp.parent_group, stamp.parent_kind))?;
    Some((stamp.rule.into(), Kind::new(api_version, name), stamp.parent()))
}

/// The rules of the chain, the first one first, if it does not end: it is too long, or this rule has already served
/// an ancestor with the same content.
pub(super) fn endless_chain(identity: &Identity, parent: &Value, ancestors: &[Ancestor]) -> Option<Vec<String>> {
    let content = |object: &Value| {
        let mut content = object.as_object().cloned().unwrap_or_default();
        content.retain(|key, _| !matches!(key.as_str(), "metadata" | "status"));
        content
    };
    let is_served =
        |it: &Ancestor| it.kind.same_as(&identity.resource.kind) && identity.rule.names().any(|own| own == it.rule);
    let is_repeat = |it: &Ancestor| is_served(it) && content(&it.object.to_json()) == content(parent);
    let is_endless = ancestors.len() >= MAX_ANCESTORS || ancestors.iter().any(is_repeat);
    let last = ancestors.iter().position(is_served).filter(|_| is_endless)?;
    Some(ancestors[..=last].iter().rev().map(|it| it.rule.clone()).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::testing::Family;

    #[test]
    fn a_chain_is_endless_when_it_repeats_itself_or_goes_on_too_long() {
        let family = Family::new("");
        let ancestor = |rule: &str, depth: usize| Ancestor {
            rule: rule.into(),
            kind: family.identity().resource.kind.clone(),
            object: Object::new(json!({"spec": {"depth": depth}})),
        };
        let counting = |length| (1..=length).map(|depth| ancestor(["widget", "other"][depth % 2], depth)).collect();
        let table: [(Vec<_>, _); 5] = [
            (vec![], None),
            (vec![ancestor("other", 0), ancestor("third", 0)], None),
            (vec![ancestor("other", 5), ancestor("widget", 0)], Some("widget other")),
            (counting(MAX_ANCESTORS - 1), None),
            (counting(MAX_ANCESTORS), Some("widget other")),
        ];
        for (ancestors, expected) in table {
            let chain = endless_chain(&family.identity(), &json!({"spec": {"depth": 0}}), &ancestors);
            assert_eq!(chain.map(|rules| rules.join(" ")).as_deref(), expected);
        }
    }
}
