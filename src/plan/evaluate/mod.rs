//! One parent's steps, taken only to show what its templates see and give. No Secret's value leaves here.
//!
//! A filter can change a value past finding, so results are not searched for Secrets. Each is worked out again with
//! stand-ins for their values, and only what comes out the same is shown.

mod concealer;
mod twins;
mod veil;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use self::concealer::Concealer;
use self::twins::Twins;
use super::expand::{Presence, Values};
use super::inventory::Inventory;
use super::journal::Journal;
use super::ownership::Identity;
use super::parent::Parent;
use super::steps::Steps;
use super::stored::Stored;
use super::{Input, Memory, Outcome, Turn, World};
use crate::rule::{Expression, Rule};
use crate::template::{Budget, RenderError};

pub(crate) struct Evaluation {
    /// Its problems and changes are those of the steps alone.
    pub outcome: Outcome,
    pub answer: Option<Result<Value, Unanswered>>,
}

#[derive(Debug)]
pub(crate) enum Unanswered {
    Failed(String),
    /// It would wait for this value.
    Waiting(String),
    /// It reads this step, which failed.
    Unknown(String),
}

/// The input's mode must keep manifests, and `world` must only pretend to write. None if the parent changed on the way.
pub(crate) async fn evaluate(
    input: &Input<'_>,
    world: &mut impl World,
    expression: Option<&Expression>,
) -> Option<Evaluation> {
    let (rule, json) = (&*input.operator.rule, input.parent.to_json());
    let identity = Identity::new(input, &json["metadata"]);
    let record = Stored::of(rule, &json).and_then(|found| found.record.ok());
    let (mut parent, mut journal) = (Parent::new(input, &identity, json), Journal::new(rule, identity.name));
    parent.recall(record.as_ref().and_then(|record| record.extras.generation));
    journal.saw(&rule.watch.kind, input.parent);
    let (seen, inventory, memory) = (parent.as_templates_see_it(), &mut Inventory::new(record), &mut Memory::default());
    let steps = Steps { world, parent: &mut parent, inventory, journal: &mut journal, memory, rotators: Vec::new() };
    let mut values = steps.run().await.ok()?;
    drawn(memory).iter().for_each(|value| journal.saw_generated(value));

    let mut concealer = Concealer::new(rule, &seen, journal.mask());
    // What a Secret's value became in a child may be in an object that an earlier step looked up, such as its pod.
    Twins::follow(input, &seen, &values, journal.manifests(), &mut concealer);
    let (twins, rendered) = Twins::follow(input, &seen, &values, journal.manifests(), &mut concealer);
    let answer = expression.map(|expression| answer(rule, expression, &mut values, &twins));
    Some(Evaluation { outcome: Outcome { rendered, ..journal.finish(Turn::Done).outcome }, answer })
}

/// The random values of the parent's charts, which are all in one key of a Secret.
fn drawn(memory: &Memory) -> Vec<String> {
    let values = |secret: Value| {
        let text = BASE64_STANDARD.decode(secret["data"]["draws"].as_str()?).ok()?;
        let draws: Value = serde_json::from_slice(&text).ok()?;
        let pinned = crate::object::json::items(&draws["pins"]).iter().map(|pin| &pin["value"]);
        let all = draws["values"].as_object().into_iter().flat_map(|values| values.values()).chain(pinned);
        Some(Vec::from_iter(all.filter_map(Value::as_str).map(String::from)))
    };
    memory.rendered.iter().filter_map(|it| values(it.draws.as_ref()?.manifest())).flatten().collect()
}

fn answer(rule: &Rule, expression: &Expression, values: &mut Values, twins: &Twins) -> Result<Value, Unanswered> {
    let (tree, context) = (&expression.0, values.context().clone());
    let reads = tree.reads();
    let named = |index: &usize| reads.iter().any(|read| read.key(0).is_some() && rule.steps[*index].is_read_by(read));
    // It would read as none, and that is not known to be so.
    let failed = |index: &usize| matches!(values.evaluated(*index).presence, Presence::Unknown(_));
    if let Some(index) = (0..values.progress()).filter(named).find(failed) {
        return Err(Unanswered::Unknown(rule.steps[index].label()));
    }
    *values.budget() = Budget::default();
    let blind = twins.contexts().map(|it| tree.render(it, &mut Budget::default()).map(Option::unwrap_or_default));
    match tree.render(&context, values.budget()) {
        Ok(real) => Ok(veil::veil(&real.unwrap_or_default(), blind.each_ref().map(|it| it.as_ref().ok()))),
        Err(error) => Err(match values.awaited(&error, &context) {
            Some(value) => Unanswered::Waiting(value),
            None => Unanswered::Failed(public_message(error, &blind)),
        }),
    }
}

fn public_message(error: RenderError, blind: &[Result<Value, RenderError>; 2]) -> String {
    let is_same = |it: &Result<_, RenderError>| it.as_ref().is_err_and(|it| it.message == error.message);
    match blind.iter().all(is_same) {
        true => error.message,
        false => "it fails on a Secret's value; the words are withheld, since they may repeat that".into(),
    }
}
