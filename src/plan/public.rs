//! What the status and conditions' texts are rendered from: all that the steps gave, without Secrets' values.
//!
//! Masking the result would not do, since a filter can change a value past finding.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::parent::Parent;
use super::pass::Pass;
use super::{HIDDEN, World};
use crate::object::Object;
use crate::rule::Action;
use crate::template::{Context, Data};

fn blank(secret: &mut Value) {
    let values = secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut());
    values.filter(|value| *value != "").for_each(|value| *value = BASE64_STANDARD.encode(HIDDEN).into());
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}

impl<W: World> Pass<'_, W> {
    pub fn public_context(&mut self) -> Context {
        let status = self.rule.status.iter().map(|part| &part.inputs);
        if !status.chain(self.rule.conditions.iter().map(|it| &it.inputs)).any(|inputs| inputs.secret) {
            return self.context.clone();
        }
        let mut parent = self.parent.json.clone();
        if self.rule.watch.kind.is_secret() {
            blank(&mut parent);
        }
        let (mut context, mut given) = (Parent::new(&Object::new(parent)).context(self.input.operator), Vec::new());
        for (step, settled) in self.rule.steps.iter().zip(&self.settled) {
            given.push(match &step.action {
                _ if step.target().is_some_and(|target| target.kind.is_secret()) => settled.data.edit_live(&blank),
                _ if !step.inputs.secret => settled.data.clone(),
                Action::Var(tree) => {
                    tree.render(&context, &mut self.budget).ok().flatten().map(|it| Data::json(&it)).unwrap_or_default()
                }
                _ => settled.data.edit_live(&|object| self.mask.value(object)),
            });
            context = self.bind(&context, step, given.iter());
        }
        context
    }
}
