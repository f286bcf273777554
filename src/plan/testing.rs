//! A rule, a parent and its one child, for the tables that test decisions.

use std::sync::Arc;

use serde_json::{Value, json};

use super::desired::Desired;
use super::expand::{Generated, Template};
use super::inventory::Inventory;
use super::ownership::Identity;
use super::record::Entry;
use crate::kinds::Kind;
use crate::object::{Name, Object, Resource, json};
use crate::rule::{Action, Rule, RuleSet};
use crate::template::{Budget, Context};

/// A rule for Widgets, given all but its `watch`.
pub fn rule(body: &str) -> Arc<Rule> {
    let set =
        RuleSet::from_text("widget.yaml", &format!("watch: {{apiVersion: test.example/v1, kind: Widget}}\n{body}"));
    assert_eq!(set.errors().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
    set.rules[0].clone()
}

fn resource(kind: &Kind) -> Arc<Resource> {
    Arc::new(Resource { kind: kind.clone(), plural: kind.guess_plural(), namespaced: true, has_status: true })
}

/// The Widget `n/a` under a rule whose templates read nothing.
pub struct Family {
    rule: Arc<Rule>,
    resource: Arc<Resource>,
    name: Name,
}

impl Family {
    pub fn new(body: &str) -> Family {
        let rule = rule(body);
        Family { resource: resource(&rule.watch.kind), name: Name::new("n", "a"), rule }
    }

    pub fn identity(&self) -> Identity<'_> {
        let Family { rule, resource, name } = self;
        Identity { rule, resource, name, uid: "parent".into(), created: None, shard: None, owns_everything: false }
    }

    pub fn desired(&self, step: usize) -> Desired {
        let Action::Child(child) = &self.rule.steps[step].action else { panic!("step {step} is no child") };
        let (resource, context, parent) = (resource(&child.target.kind), &Context::default(), &self.identity());
        let template = Template { step, child, resource, context, parent };
        template.render(&Generated::stand_ins(child), &mut Budget::default()).unwrap()
    }

    /// The child as the server would hold it after our apply, and then after this merge patch.
    pub fn live(&self, step: usize, patch: &Value) -> Arc<Object> {
        let mut object = self.desired(step).manifest;
        let fields = json!({"f:data": {}, "f:spec": {}, "f:metadata": {"f:annotations": {"f:bylaw.dev/stamp": {}}}});
        let managers = json!([{"manager": "bylaw", "operation": "Apply", "fieldsV1": fields}]);
        json::merge(&mut object, json!({"metadata": {"uid": "child", "managedFields": managers}}));
        json::merge(&mut object, patch.clone());
        json::drop_nulls(&mut object);
        Object::new(object)
    }

    /// The inventory after our apply of every child.
    pub fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::new(None);
        for step in 0..self.rule.steps.len() {
            inventory.enter(&self.desired(step), &self.identity(), &self.live(step, &json!({})));
        }
        inventory
    }

    pub fn entry(&self, step: usize) -> Entry {
        self.inventory().entry(&self.desired(step).key).unwrap().clone()
    }
}
