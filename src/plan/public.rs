//! What the steps gave, without Secrets' values, for the status fields and conditions' texts that might show one.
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

impl<W: World> Pass<'_, W> {
    pub fn public_context(&mut self) -> Context {
        let in_status = self.rule.status.iter().any(|part| part.inputs.secret);
        if !in_status && !self.rule.conditions.iter().any(|condition| condition.may_show_secret) {
            return self.context.clone();
        }
        let blanked = self.rule.watch.kind.is_secret().then(|| {
            let mut parent = self.parent.json.clone();
            self.blank(&mut parent);
            Parent::new(&Object::new(parent))
        });
        let (mut context, mut given) =
            (blanked.as_ref().unwrap_or(&self.parent).context(self.input.operator), Vec::new());
        for (step, settled) in self.rule.steps.iter().zip(&self.settled) {
            given.push(match &step.action {
                _ if step.target().is_some_and(|target| target.kind.is_secret()) => {
                    settled.data.edit_live(&|secret| self.blank(secret))
                }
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

    fn blank(&self, secret: &mut Value) {
        let data = secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut());
        data.filter(|value| *value != "").for_each(|value| *value = BASE64_STANDARD.encode(HIDDEN).into());
        for copies in ["/metadata/annotations", "/metadata/labels"] {
            secret.pointer_mut(copies).into_iter().for_each(|copies| self.mask.value(copies));
        }
    }
}
