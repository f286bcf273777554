//! What the steps so far gave, as later templates read it, and the budget that they all share.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::context;
use super::names::PublicNames;
use super::template::retention;
use crate::kinds::Kind;
use crate::object::Object;
use crate::plan::problem::{Awaited, Detail, StepIndex};
use crate::plan::{HIDDEN, Mask, Operator, patch};
use crate::rule::{Action, Child, Rule, Step, late};
use crate::template::{Budget, Clock, Context, Data, Gap, Guard, Loop, Program, Read, RenderError, Tree};

/// The objects that one parent may have as children, and the objects that it may look up by name.
const MAX_OBJECTS: usize = 1000;

/// What a step gave.
#[derive(Default)]
pub struct Evaluated {
    pub data: Data,
    pub presence: Presence,
    /// Whether what comes `after` it must wait.
    pub is_unready: bool,
}

/// Whether a step's readers have something to read.
#[derive(Debug, Clone, Default)]
pub enum Presence {
    #[default]
    Present,
    /// It is not there yet.
    Missing(Awaited),
    /// Something failed, so it is not known whether it is there.
    Unknown(Awaited),
}

impl Presence {
    pub fn awaited(&self) -> Option<&Awaited> {
        match self {
            Presence::Present => None,
            Presence::Missing(awaited) | Presence::Unknown(awaited) => Some(awaited),
        }
    }

    /// The same, as the readers of `step` are told it.
    pub fn through(&self, step: StepIndex) -> Presence {
        let awaited = Awaited::step(step);
        match self {
            Presence::Present => Presence::Present,
            Presence::Missing(_) => Presence::Missing(awaited),
            Presence::Unknown(_) => Presence::Unknown(awaited),
        }
    }
}

impl Evaluated {
    /// A step that gave no value.
    pub fn without_data(presence: Presence) -> Evaluated {
        Evaluated { data: Data::default(), is_unready: presence.awaited().is_some(), presence }
    }
}

/// The objects that a child or lookup stands for.
pub enum Items {
    /// A context for each, after `for` and `if`; or why its `if` cannot be told.
    Each(Vec<Result<Context, Detail>>),
    /// The step reads something that is not there.
    Waiting(Presence),
}

pub struct Values<'a> {
    operator: &'a Operator,
    /// The parent, if it is a Secret.
    secret_parent: Option<Value>,
    /// What templates see before any step.
    base: Context,
    context: Context,
    /// Every live object that the steps gave.
    read: Vec<Arc<Object>>,
    budget: Budget,
    clock: Arc<Clock>,
    /// By step, for those that have been evaluated.
    steps: Vec<Evaluated>,
    /// The vars that wait for a value.
    waiting: Vec<StepIndex>,
}

impl<'a> Values<'a> {
    pub fn new(operator: &'a Operator, parent: Value, now: Timestamp) -> Values<'a> {
        let secret_parent = operator.rule.watch.kind.is_secret().then(|| parent.clone());
        let clock = Clock::new(now);
        let base = context::of_parent(parent, operator).with_clock(&clock);
        let (read, budget, steps, waiting) = Default::default();
        Values { operator, secret_parent, context: base.clone(), base, read, budget, clock, steps, waiting }
    }

    /// A live object as templates read it.
    pub fn observe(&mut self, object: Arc<Object>, is_ready: Option<bool>) -> Data {
        self.read.push(object.clone());
        Data::judged(object, is_ready)
    }

    pub fn observed(&self) -> &[Arc<Object>] {
        &self.read
    }

    fn rule(&self) -> &'a Rule {
        &self.operator.rule
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn budget(&mut self) -> &mut Budget {
        &mut self.budget
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// How many steps have been evaluated.
    pub fn progress(&self) -> usize {
        self.steps.len()
    }

    /// What a step gave, which must have been evaluated.
    pub fn evaluated(&self, step: StepIndex) -> &Evaluated {
        &self.steps[step]
    }

    pub fn is_unready(&self, step: StepIndex) -> bool {
        self.steps.get(step).is_none_or(|step| step.is_unready)
    }

    /// Adds what the next step gave.
    pub fn push(&mut self, evaluated: Evaluated) {
        let step = &self.rule().steps[self.steps.len()];
        self.steps.push(evaluated);
        self.context = bind(self.rule(), &self.context, step, self.steps.iter().map(|step| &step.data));
    }

    /// How a reader of these steps stands: it waits for the first that is not there.
    pub fn presence(&self, steps: &[StepIndex]) -> Presence {
        let inputs = || steps.iter().map(|&index| &self.steps[index].presence);
        match inputs().find_map(Presence::awaited).cloned() {
            None => Presence::Present,
            Some(awaited) if inputs().any(|it| matches!(it, Presence::Unknown(_))) => Presence::Unknown(awaited),
            Some(awaited) => Presence::Missing(awaited),
        }
    }

    /// The first child that this step comes `after`, and that is not ready.
    pub fn unready_dependency(&self, step: &Step) -> Option<StepIndex> {
        step.inputs.after.iter().copied().find(|&index| self.steps[index].is_unready)
    }

    pub fn var(&mut self, index: StepIndex, tree: &Tree) -> Result<Evaluated, RenderError> {
        let step = &self.rule().steps[index];
        let presence = self.presence(&step.inputs.steps);
        let data = match tree.render(&self.context, &mut self.budget) {
            Ok(value) => value.map(|value| Data::json(&value)).unwrap_or_default(),
            Err(error) => match self.awaited(&error, &self.context.clone()) {
                Some(value) => {
                    self.waiting.push(index);
                    Data::awaiting(&value)
                }
                None if presence.awaited().is_some() => Data::default(),
                // Only a reader that gets to it fails, so a var may assume what its reader's `if` has checked.
                None if self.rule().inputs().any(|inputs| inputs.steps.contains(&index)) => {
                    Data::failure(format!("{}: {error}, read here", step.label()))
                }
                None => return Err(error),
            },
        };
        Ok(Evaluated { data, ..Evaluated::without_data(presence) })
    }

    /// The name of the value whose absence caused the error that was just met, if that is a reason to wait.
    pub fn awaited(&mut self, error: &RenderError, context: &Context) -> Option<String> {
        let fault = self.budget.take_fault(&error.place)?;
        let mut waits = fault.uses.iter().filter(|it| it.guard == Guard::Wait).map(|it| &it.read);
        let lacking = waits.find(|read| context.lacks(read)).map(Read::spelling);
        match fault.gap {
            Some(Gap::Passed(value)) => Some(value),
            Some(Gap::Awaited) => Some(lacking.unwrap_or_else(|| format!("the value at {}", error.place.brief()))),
            // Where `wait` gives none, what follows it may fail on that.
            _ if context.is_lenient() && lacking.is_some() => lacking,
            Some(Gap::InText) => {
                let statuses = late::unguarded_statuses(self.rule(), &fault.uses, &|read| context.lacks(read));
                statuses.first().map(Read::spelling)
            }
            None => None,
        }
    }

    /// The error that was just met, as a problem.
    pub fn explain(&mut self, error: RenderError, context: &Context) -> Detail {
        self.awaited(&error, context).map_or_else(|| Detail::Render(error.into()), Detail::Late)
    }

    /// From here on `wait` gives none, in vars too, since a status never waits.
    pub fn stop_waiting(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        (self.base, self.context) = (self.base.lenient(), self.context.lenient());
        for index in waiting {
            let step = &self.rule().steps[index];
            let Action::Var(tree) = &step.action else { continue };
            let value = tree.render(&self.context, &mut self.budget).ok().flatten();
            self.steps[index].data = value.map(|value| Data::json(&value)).unwrap_or_default();
            self.context = bind(self.rule(), &self.context, step, self.steps.iter().map(|step| &step.data));
        }
    }

    /// What `for` and `if` rule out waits for nothing. `others` is how many objects count against the limit already.
    pub fn items(
        &mut self,
        step: &Step,
        each: Option<&Loop>,
        when: Option<&Program>,
        others: usize,
    ) -> Result<Items, Detail> {
        let presence = self.presence(&step.inputs.steps);
        if each.map(|each| &each.items).into_iter().chain(when).any(|program| self.reads_missing(step, &program.reads))
        {
            return Ok(Items::Waiting(presence));
        }
        let (outer, mut contexts) = (self.context.clone(), Vec::new());
        for context in Loop::contexts(each, &outer, &mut self.budget).map_err(|error| self.explain(error, &outer))? {
            match when.map_or(Ok(true), |when| when.holds(&context, &mut self.budget)) {
                Ok(false) => {}
                Ok(true) => contexts.push(Ok(context)),
                Err(error) if each.is_some() => contexts.push(Err(self.explain(error, &context))),
                Err(error) => return Err(self.explain(error, &context)),
            }
        }
        if contexts.len() + others > MAX_OBJECTS {
            let message = format!("this is past the limit of {MAX_OBJECTS} objects for one parent");
            return Err(Detail::Render(RenderError::new(&step.place, message).into()));
        }
        let must_wait = presence.awaited().is_some() && !contexts.is_empty();
        Ok(if must_wait { Items::Waiting(presence) } else { Items::Each(contexts) })
    }

    /// Whether one of these reads of a step is of something that is not there.
    fn reads_missing<'r>(&self, step: &Step, reads: impl IntoIterator<Item = &'r Read> + Clone) -> bool {
        let mut missing = step.inputs.steps.iter().filter(|&&index| self.steps[index].presence.awaited().is_some());
        missing.any(|&index| reads.clone().into_iter().any(|read| self.rule().steps[index].is_read_by(read)))
    }

    /// Whether the rule says to retain any object of a child, as far as that can be told without its template.
    pub fn is_any_retained(&mut self, step: &Step, child: &Child) -> bool {
        let Some(tree) = &child.delete else { return child.is_retained_by_default() };
        let said = self.retentions(step, child.each.as_ref(), tree);
        said.into_iter().any(|(_, said)| said.unwrap_or(child.is_retained_by_default()))
    }

    /// Whether a step's `delete` says `retain`, in each context in which that can be told without its template.
    pub fn retentions(&mut self, step: &Step, each: Option<&Loop>, delete: &Tree) -> Vec<(Context, Option<bool>)> {
        if self.reads_missing(step, delete.reads()) {
            return Vec::new();
        }
        let each = each.filter(|each| !self.reads_missing(step, &each.items.reads));
        let contexts =
            Loop::contexts(each, &self.context, &mut self.budget).unwrap_or_else(|_| vec![self.context.clone()]);
        let said = |context| retention(Some(delete), &context, &mut self.budget).ok().map(|said| (context, said));
        contexts.into_iter().filter_map(said).collect()
    }

    /// Takes the fields that the rule's patches have set out of the parent, the live objects and the vars, until
    /// [`Values::restore`] is given what this returns. `parent` is as templates see it, and `object` as it was read.
    /// What is about to be `taken` goes too.
    pub fn hide_patches(&mut self, mut parent: Value, object: &Arc<Object>, taken: &[patch::Taken]) -> Context {
        let (rule, whole) = (self.rule(), self.context.clone());
        let patched = self.read.iter().chain([object]).filter(|it| patch::of_rule(rule, it).next().is_some());
        let patched: HashMap<String, Arc<Object>> = patched.map(|it| (it.meta().uid.into(), it.clone())).collect();
        if patched.is_empty() && taken.is_empty() {
            return whole;
        }
        let hide = |json: &mut Value| {
            let object = json["metadata"]["uid"].as_str().and_then(|uid| patched.get(uid));
            object.into_iter().flat_map(|it| patch::of_rule(rule, it)).for_each(|fields| fields.hide(json));
            taken.iter().for_each(|fields| fields.hide(json));
        };
        hide(&mut parent);
        self.context = context::of_parent(parent, self.operator).with_clock(&self.clock);
        let (waiting, mut given) = (self.waiting.len(), Vec::new());
        for (index, step) in rule.steps[..self.steps.len()].iter().enumerate() {
            given.push(match &step.action {
                Action::Var(tree) => self.var(index, tree).map(|it| it.data).unwrap_or_default(),
                _ => self.steps[index].data.edit_live(&hide),
            });
            self.context = bind(rule, &self.context, step, given.iter());
        }
        self.waiting.truncate(waiting);
        whole
    }

    pub fn restore(&mut self, context: Context) {
        self.context = context;
    }

    pub fn public_names(&self, step: &Step) -> PublicNames {
        PublicNames::of(self.rule(), step, |budget| self.edited(&blank_data, &|_| {}, budget))
    }

    /// The context without Secrets' values, for the status fields and conditions' texts that might show one.
    /// Masking the result would not do, since a filter can change a value past finding.
    pub fn public_context(&mut self, mask: &Mask) -> Context {
        let rule = self.rule();
        let in_status = rule.status.iter().any(|part| part.inputs.secret);
        if !in_status && !rule.conditions.iter().any(|condition| condition.may_show_secret) {
            return self.context.clone();
        }
        let blank = |secret: &mut Value| {
            blank_data(secret);
            for copies in ["/metadata/annotations", "/metadata/labels", "/metadata/name"] {
                secret
                    .pointer_mut(copies)
                    .into_iter()
                    .for_each(|it| if it.is_string() { mask.name(it) } else { mask.value(it) });
            }
        };
        let mut budget = std::mem::take(&mut self.budget);
        let context = self.edited(&blank, &|object| mask.value(object), &mut budget);
        self.budget = budget;
        context
    }

    /// The context with each Secret edited, each other object that a Secret's value may have reached edited too, and
    /// the vars rendered from those.
    fn edited(&self, secret: &dyn Fn(&mut Value), reached: &dyn Fn(&mut Value), budget: &mut Budget) -> Context {
        let parent = self.secret_parent.clone().map(|mut parent| {
            secret(&mut parent);
            context::of_parent(parent, self.operator).with_clock(&self.clock)
        });
        let parent = parent.map(|it| if self.base.is_lenient() { it.lenient() } else { it });
        let (mut context, mut given) = (parent.unwrap_or_else(|| self.base.clone()), Vec::new());
        for (step, Evaluated { data, .. }) in self.rule().steps.iter().zip(&self.steps) {
            given.push(match &step.action {
                _ if step.chart().is_some() && (step.gives_secrets() || step.inputs.secret) => {
                    data.edit_live(&|it: &mut Value| if Kind::of(it).is_secret() { secret(it) } else { reached(it) })
                }
                _ if step.gives_secrets() => data.edit_live(&secret),
                _ if !step.inputs.secret => data.clone(),
                Action::Var(tree) => {
                    tree.render(&context, budget).ok().flatten().map(|it| Data::json(&it)).unwrap_or_default()
                }
                _ => data.edit_live(&reached),
            });
            context = bind(self.rule(), &context, step, given.iter());
        }
        context
    }
}

/// The context once this step is evaluated, from what each step up to it gave.
fn bind<'d>(rule: &Rule, context: &Context, step: &Step, given: impl Iterator<Item = &'d Data>) -> Context {
    let members = rule.steps.iter().zip(given).filter(|(other, _)| other.group() == step.group());
    context.with(step.group(), Data::map(members.map(|(member, data)| (member.id.as_str(), data.clone()))))
}

fn blank_data(secret: &mut Value) {
    let data = secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut());
    data.filter(|value| *value != "").for_each(|value| *value = BASE64_STANDARD.encode(HIDDEN).into());
}
