//! Conditions: the engine's three, and how any is put in a status.

use serde_json::{Value, json};

use crate::kinds;
use crate::plan::journal::MAX_PROBLEMS_SHOWN;
use crate::plan::parent::Parent;
use crate::plan::stored::SEPARATOR;
use crate::plan::wording::{Worded, shorten};
use crate::plan::{Reason, State};
use crate::rule::ENGINE_CONDITIONS;

/// A condition, before it has its times.
pub(super) struct Condition {
    pub name: String,
    pub holds: Option<bool>,
    pub reason: String,
    pub message: String,
}

/// `problems` has the gravest first.
pub(super) fn state(problems: &[Worded]) -> State {
    match problems.first() {
        None => State::Ready,
        Some(gravest) if gravest.problem.reason.is_stalled() => State::Stalled,
        Some(_) => State::Progressing,
    }
}

/// Ready, Reconciling and Stalled.
pub(super) fn of_engine(problems: &[Worded], parent: &Parent) -> [Condition; 3] {
    let (state, is_paused) = (state(problems), parent.is_paused());
    let mut shown: Vec<String> =
        problems.iter().take(MAX_PROBLEMS_SHOWN).map(|it| shorten(it.problem.message.clone())).collect();
    shown.extend((problems.len() > shown.len()).then(|| format!("and {} more", problems.len() - shown.len())));
    let reason = match problems.first() {
        _ if is_paused && state != State::Stalled => Reason::Paused.to_string(),
        Some(gravest) => gravest.problem.reason.to_string(),
        None => "Ready".into(),
    };
    let message = if problems.is_empty() { "every child is ready".into() } else { shown.join(SEPARATOR) };
    let mut states =
        [state == State::Ready, state == State::Progressing && !is_paused, state == State::Stalled].into_iter();
    ENGINE_CONDITIONS.map(|name| {
        let holds = states.next();
        let message = if name == "Ready" || holds == Some(true) { message.clone() } else { String::new() };
        Condition { name: name.into(), holds, reason: reason.clone(), message }
    })
}

pub(super) fn generation(parent: &Parent) -> Value {
    parent.json()["metadata"]["generation"].as_i64().unwrap_or(1).into()
}

impl Condition {
    fn status(&self) -> &'static str {
        self.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" })
    }

    /// Whether its status differs from the parent's. One that the parent lacks is news only if it holds.
    pub fn is_news(&self, parent: &Parent) -> bool {
        let live = kinds::condition(parent.json(), &self.name);
        live.map_or(self.holds == Some(true), |live| live["status"] != self.status())
    }

    /// As it is written to the parent's status.
    pub fn to_json(&self, parent: &Parent) -> Value {
        let live = kinds::condition(parent.json(), &self.name);
        let since = live.filter(|live| live["status"] == self.status()).and_then(|live| live.get("lastTransitionTime"));
        let mut condition = json!({
            "type": self.name,
            "status": self.status(),
            "reason": self.reason,
            "message": self.message,
            "observedGeneration": generation(parent),
            "lastTransitionTime": since.cloned().unwrap_or_else(|| format!("{:.0}", parent.input().now).into()),
        });
        // Built-in kinds drop what is empty or not in their own type of condition, and would never match.
        let is_builtin = kinds::builtin(&parent.identity().resource.kind).is_some();
        if let Some(fields) = condition.as_object_mut().filter(|_| is_builtin) {
            fields.retain(|key, value| key != "observedGeneration" && value != "");
            let nulls = live.and_then(Value::as_object).into_iter().flatten().filter(|(_, value)| value.is_null());
            fields.extend(nulls.map(|(key, value)| (key.clone(), value.clone())));
        }
        condition
    }

    /// Puts it in the list, in place of the one of its type.
    pub fn set(&self, conditions: &mut Vec<Value>, parent: &Parent) {
        match conditions.iter_mut().find(|other| other["type"] == self.name) {
            Some(slot) => *slot = self.to_json(parent),
            None => conditions.push(self.to_json(parent)),
        }
    }
}
