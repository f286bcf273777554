//! A patch as it should be, and what to do about it. These are pure functions.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Verdict;
use super::ownership::Identity;
use super::problem::{Detail, Rival, StepIndex};
use super::record::{Entry, Key};
use crate::kinds::Kind;
use crate::object::digest::{Digest, hex};
use crate::object::patched::{self, Patched};
use crate::object::{Name, Object, Resource, json, merge};
use crate::rule::{PATCH_PREFIX, Rule};

/// A field manager's name may have 128 characters, and a rule's name and an id 63 each.
const MAX_ID_IN_MANAGER: usize = 32;

/// The fields that one patch wants on one object.
#[derive(Debug, Clone)]
pub(super) struct DesiredPatch {
    /// `patches.ID`.
    pub id: String,
    pub resource: Arc<Resource>,
    pub name: Name,
    pub manifest: Value,
    pub force: bool,
    pub retain: bool,
}

impl DesiredPatch {
    pub fn key(&self) -> Key {
        Key::new(&self.resource.kind, &self.name)
    }

    /// Adds the fields of another item of the `for`. False if the two set one field differently.
    pub fn absorb(&mut self, other: DesiredPatch) -> bool {
        fn join(base: &mut Value, more: Value) -> bool {
            match (base, more) {
                (Value::Object(base), Value::Object(more)) => {
                    more.into_iter().all(|(key, value)| match base.get_mut(&key) {
                        Some(field) => join(field, value),
                        None => base.insert(key, value).is_none(),
                    })
                }
                (base, more) => *base == more,
            }
        }
        self.retain |= other.retain;
        join(&mut self.manifest, other.manifest)
    }

    /// The manifest without what only names the target.
    fn fields(&self) -> Value {
        let mut fields = self.manifest.clone();
        json::merge(
            &mut fields,
            json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}}),
        );
        json::drop_nulls(&mut fields);
        fields
    }

    /// The hashes that the record keeps once this is applied to that object: of what was sent, and of what is there.
    pub fn hashes(&self, parent: &Identity, target: &Object) -> [String; 2] {
        let (uid, manager) = (target.meta().uid, manager(parent, &parent.rule.name, &self.id));
        let live = target.patches.iter().find(|it| *it.manager == manager).map_or(0, |it| it.fingerprint);
        [Digest::of_json(&self.manifest), live].map(|hash| hex(Digest::of(&[&uid, &manager, &hex(hash)])))
    }

    /// What is sent. With the UID, an apply cannot create.
    pub fn body(&self, target: &Object) -> Value {
        // The server refuses `{}` over a map whose last key goes with it.
        fn drop_emptied(written: &mut Value, live: &Value) {
            let Some(fields) = written.as_object_mut() else { return };
            fields.retain(|key, field| {
                drop_emptied(field, &live[key]);
                !field.as_object().is_some_and(Map::is_empty) || live[key].as_object().is_none_or(Map::is_empty)
            });
        }
        let mut body = self.manifest.clone();
        drop_emptied(&mut body, &target.to_json());
        body["metadata"]["uid"] = target.meta().uid.into();
        body
    }
}

/// The apply that withdraws all of a manager's fields.
pub(super) fn withdrawal(resource: &Resource, target: &Object) -> Value {
    let metadata = json!({"name": target.name.name(), "uid": target.meta().uid});
    json!({"apiVersion": resource.kind.api_version, "kind": resource.kind.name, "metadata": metadata})
}

/// The field manager of one patch of one parent, under this name of its rule. Clusters store it, so it never changes.
pub(super) fn manager(parent: &Identity, rule: &str, id: &str) -> String {
    let (kind, name, id) = (&parent.resource.kind, parent.name, id.strip_prefix(PATCH_PREFIX).unwrap_or(id));
    let hash = hex(Digest::of(&[kind.group(), &kind.name, name.namespace(), name.name(), id]));
    patched::manager(rule, &format!("{}/{hash}", &id[..id.floor_char_boundary(MAX_ID_IN_MANAGER)]))
}

/// The same patch's managers under the rule's former names.
pub(super) fn former_managers(parent: &Identity, id: &str) -> Vec<String> {
    parent.rule.names().skip(1).map(|rule| manager(parent, rule, id)).collect()
}

/// What this rule's patches have set on an object, for whichever parent.
pub(super) fn of_rule<'a>(rule: &'a Rule, object: &'a Object) -> impl Iterator<Item = &'a Patched> {
    object.patches.iter().filter(|it| rule.names().any(|name| name == it.rule()))
}

/// The fields that a patch is about to set on an object that its templates read.
pub(super) struct Taken<'a> {
    pub desired: &'a DesiredPatch,
    /// The target's `managedFields`.
    pub managers: Vec<Value>,
}

impl Taken<'_> {
    /// Whether the rule's patches see any of them on the target now.
    pub fn is_seen(&self, rule: &Rule, target: &Object) -> bool {
        let mut seen = target.to_json();
        of_rule(rule, target).for_each(|fields| fields.hide(&mut seen));
        let mut rest = seen.clone();
        self.hide(&mut rest);
        rest != seen
    }

    /// Takes them out of an object's JSON, if that is the target.
    pub fn hide(&self, object: &mut Value) {
        if Name::of(object) == self.desired.name && Kind::of(object).same_as(&self.desired.resource.kind) {
            merge::remove_written(object, &self.managers, &self.desired.fields());
        }
    }
}

/// All that is known about one wanted patch.
pub(super) struct Situation<'a> {
    pub desired: &'a DesiredPatch,
    pub target: Option<&'a Object>,
    pub entry: Option<&'a Entry>,
    pub parent: &'a Identity<'a>,
    pub parent_is_paused: bool,
    /// Whether the engine's own writes keep changing what the parent renders.
    pub parent_feeds_itself: bool,
    pub unready_dependency: Option<StepIndex>,
    /// How long a repair must wait, since there have been many repairs or withdrawals.
    pub repair_delay: Option<Duration>,
}

#[derive(Debug)]
pub(super) enum Action {
    Keep,
    Apply(Verdict),
    Wait(Detail),
}

pub(super) fn decide(situation: &Situation) -> Action {
    let Some(target) = situation.target else { return Action::Wait(Detail::NoTarget) };
    let [applied, live] = situation.desired.hashes(situation.parent, target);
    let verdict = match situation.entry {
        Some(entry) if entry.applied == applied && entry.live == live => return Action::Keep,
        Some(entry) if entry.applied == applied => Verdict::Repaired,
        _ => Verdict::Patched,
    };
    let delay = situation.repair_delay.filter(|_| verdict == Verdict::Repaired || situation.entry.is_none());
    Action::Wait(match (situation.unready_dependency, delay) {
        _ if target.meta().is_deleting() => Detail::NoTarget,
        _ if situation.parent_is_paused => Detail::Paused,
        _ if situation.parent_feeds_itself && verdict == Verdict::Patched => Detail::Feedback,
        (Some(step), _) => Detail::Dependency(step),
        (None, Some(delay)) => Detail::Contested(Rival::Editor(None), delay),
        (None, None) => return Action::Apply(verdict),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::Family;

    fn desired(family: &Family, data: Value) -> DesiredPatch {
        let (resource, name) = (family.desired(0).resource, Name::new("n", "target"));
        let manifest = json!({"metadata": {"name": "target"}, "data": data});
        DesiredPatch { id: "patches.p".into(), resource, name, manifest, force: false, retain: false }
    }

    fn family() -> Family {
        Family::new("children: {c: {template: {apiVersion: v1, kind: ConfigMap}}}")
    }

    #[test]
    fn a_patch_is_applied_only_to_a_live_target_and_only_when_either_has_changed() {
        let family = family();
        let (parent, wanted) = (&family.identity(), desired(&family, json!({"a": "1"})));
        let target = |more: Value| {
            let fields = json!({"f:data": {"f:a": {}}});
            let managers =
                json!([{"manager": manager(parent, "widget", "patches.p"), "operation": "Apply", "fieldsV1": fields}]);
            let mut object = json!({"metadata": {"uid": "u", "managedFields": managers}, "data": {"a": "1"}});
            json::merge(&mut object, more);
            Some(Object::new(object))
        };
        let [applied, live] = wanted.hashes(parent, &target(json!({})).unwrap());
        let entry = Entry { applied, live, ..Entry::blank("", &wanted.resource.kind, &wanted.name) };
        let drifted = || target(json!({"data": {"a": "2"}}));
        let table: [(_, fn(&mut Situation), _); 11] = [
            (None, |_| {}, "NoTarget"),
            (target(json!({"data": {"b": "theirs"}})), |it| it.parent_is_paused = true, "Keep"),
            (target(json!({})), |it| it.entry = None, "Apply(Patched)"),
            (target(json!({"metadata": {"uid": "another"}})), |_| {}, "Apply(Patched)"),
            (target(json!({"metadata": {"managedFields": []}})), |_| {}, "Apply(Repaired)"),
            (drifted(), |it| it.parent_feeds_itself = true, "Apply(Repaired)"),
            (drifted(), |it| it.parent_is_paused = true, "Paused"),
            (drifted(), |it| it.unready_dependency = Some(0), "Dependency"),
            (drifted(), |it| it.repair_delay = Some(Duration::ZERO), "Contested"),
            (drifted(), |it| (it.entry, it.parent_feeds_itself) = (None, true), "Feedback"),
            (target(json!({"metadata": {"deletionTimestamp": "t"}, "data": {"a": "2"}})), |_| {}, "NoTarget"),
        ];
        for (row, (target, adjust, expected)) in table.into_iter().enumerate() {
            let mut situation = Situation {
                desired: &wanted,
                target: target.as_deref(),
                entry: Some(&entry),
                parent,
                parent_is_paused: false,
                parent_feeds_itself: false,
                unready_dependency: None,
                repair_delay: None,
            };
            adjust(&mut situation);
            let action = format!("{:?}", decide(&situation));
            assert!(action.contains(expected), "row {row} gave {action}");
        }
    }

    #[test]
    fn items_with_one_target_are_joined_unless_they_disagree() {
        let family = family();
        let mut joined = desired(&family, json!({"a": "1"}));
        assert!(joined.absorb(desired(&family, json!({"a": "1", "b": "2"}))));
        assert_eq!(joined.manifest["data"], json!({"a": "1", "b": "2"}));
        assert!(!joined.absorb(desired(&family, json!({"b": "3"}))));
    }

    #[test]
    fn a_managers_name_is_frozen_and_fits() {
        let family = family();
        assert_eq!(manager(&family.identity(), "widget", "patches.p"), "bylaw/widget/p/7bd6a1fa9a5bc8f5");
        assert!(manager(&family.identity(), &"r".repeat(63), &"i".repeat(63)).len() <= 128);
    }
}
