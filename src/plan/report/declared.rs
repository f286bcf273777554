//! Rendering what a rule declares under `status` and `conditions`.

use serde_json::{Map, Value};

use super::conditions::Condition;
use crate::object::json;
use crate::plan::expand::{Presence, Values};
use crate::plan::journal::Journal;
use crate::plan::mask::{Exposure, Mask};
use crate::plan::parent::Parent;
use crate::plan::problem::{Detail, Subject};
use crate::plan::record::Record;
use crate::plan::wording::shorten;
use crate::rule::{self, RECORD_FIELD, StatusPart};
use crate::template::{Context, RenderError};

/// The rule's part of the status. Only this file makes one, and all in it has passed the mask.
pub struct Declared {
    fields: Map<String, Value>,
    conditions: Vec<Condition>,
    /// The types of the conditions that have left the rule.
    retired: Vec<String>,
}

impl Declared {
    /// Each field with its value; null for one that should not be there.
    pub(super) fn fields(&self) -> &Map<String, Value> {
        &self.fields
    }

    pub(super) fn drop_fields(&mut self) {
        self.fields.clear();
    }

    /// Those that can be told now.
    pub(super) fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    pub(super) fn retired(&self) -> &[String] {
        &self.retired
    }
}

/// Also notes in the record what is declared. What cannot be known, as all is without `values`, stays as it was.
pub fn declare(parent: &Parent, values: Option<&mut Values>, record: &mut Record, journal: &mut Journal) -> Declared {
    let rule = parent.identity().rule;
    let mut renderer = values.map(|values| {
        values.stop_waiting();
        Renderer { public: values.public_context(journal.mask()), values }
    });

    let mut fields: Map<String, Value> = record.fields.iter().map(|key| (key.clone(), Value::Null)).collect();
    for (index, part) in rule.status.iter().enumerate() {
        let rendered = renderer.as_mut().and_then(|renderer| renderer.part(part));
        let rendered = rendered.and_then(|result| {
            result.map_err(|error| journal.add(Subject::StatusField(index), Detail::Render(error.into()))).ok()
        });
        let mut value = rendered.unwrap_or_else(|| {
            let keys = record.fields.iter().filter(|key| part.key.as_ref().is_none_or(|own| own == *key));
            keys.map(|key| (key.clone(), parent.json()["status"][key].clone())).collect()
        });
        json::drop_nulls(&mut value);
        fields.extend(part.key.clone().map(|key| (key, Value::Null)));
        if let Value::Object(given) = journal.mask().show_value(value.into(), Exposure::secret_if(part.inputs.secret)) {
            fields.extend(given.into_iter().filter(|(key, _)| key != RECORD_FIELD && key != "conditions"));
        }
    }
    record.fields = fields.iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key.clone()).collect();

    let mut conditions = Vec::new();
    for (index, condition) in rule.conditions.iter().enumerate() {
        match renderer.as_mut().and_then(|renderer| renderer.condition(condition, journal.mask()).transpose()) {
            Some(Ok(condition)) => conditions.push(condition),
            Some(Err(error)) => journal.add(Subject::Condition(index), Detail::Render(error.into())),
            None => {}
        }
    }
    let names = rule.conditions.iter().map(|condition| condition.name.clone()).collect();
    let mut retired = std::mem::replace(&mut record.conditions, names);
    retired.retain(|name| !record.conditions.contains(name));
    Declared { fields, conditions, retired }
}

struct Renderer<'r, 'a> {
    values: &'r mut Values<'a>,
    /// The context without Secrets' values.
    public: Context,
}

impl Renderer<'_, '_> {
    fn context(&self, exposure: Exposure) -> Context {
        if exposure == Exposure::Secret { self.public.clone() } else { self.values.context().clone() }
    }

    /// None if it reads something that is unknown. While something that it reads is missing, what fails is none.
    fn part(&mut self, part: &StatusPart) -> Option<Result<Value, RenderError>> {
        let presence = self.values.presence(&part.inputs.steps);
        if let Presence::Unknown(_) = presence {
            return None;
        }
        let rendered = part.tree.render(&self.context(Exposure::secret_if(part.inputs.secret)), self.values.budget());
        Some(self.unless_missing(rendered, &presence).map(Option::unwrap_or_default))
    }

    /// Likewise.
    fn condition(&mut self, condition: &rule::Condition, mask: &Mask) -> Result<Option<Condition>, RenderError> {
        let presence = self.values.presence(&condition.inputs.steps);
        if let Presence::Unknown(_) = presence {
            return Ok(None);
        }
        let holds = condition.when.truth(&self.context(Exposure::Public), self.values.budget());
        let holds = self.unless_missing(holds, &presence)?;
        let exposure = Exposure::secret_if(condition.may_show_secret);
        let context = self.context(exposure);
        let [reason, message] = [&condition.reason, &condition.message].map(|tree| {
            let text = tree.as_ref().map_or(Ok(None), |tree| tree.render_text(&context, self.values.budget()));
            let text = self.unless_missing(text, &presence)?.filter(|text| !text.is_empty());
            Ok(text.map(|text| shorten(mask.show_text(&text.into(), exposure))))
        });
        let name = condition.name.clone();
        Ok(Some(Condition {
            holds,
            reason: reason?.unwrap_or_else(|| name.clone()),
            message: message?.unwrap_or_default(),
            name,
        }))
    }

    fn unless_missing<T>(
        &mut self,
        result: Result<Option<T>, RenderError>,
        presence: &Presence,
    ) -> Result<Option<T>, RenderError> {
        result.or_else(|error| {
            let context = self.values.context().clone();
            if presence.awaited().is_some() || self.values.awaited(&error, &context).is_some() {
                Ok(None)
            } else {
                Err(error)
            }
        })
    }
}
