//! One pass over a parent: its steps in order, then pruning, then the report.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::mask::{self, Mask};
use super::parent::Parent;
use super::prune::Unsettled;
use super::record::{Entry, Key, Record};
use super::{Event, Input, Memory, Outcome, Problem, Reason, State, World};
use crate::object::stamp::SHARD_LABEL;
use crate::object::{Failure, FailureKind};
use crate::rule::{Action, Rule, Step};
use crate::template::{Budget, Context, Data, Loop, Program, RenderError, Tree};

/// The objects that one parent may have as children, and the objects that it may look up by name.
pub(super) const MAX_OBJECTS: usize = 1000;

/// What became of a step.
#[derive(Default)]
pub(super) struct Settled {
    pub data: Data,
    /// What its readers must wait for.
    pub missing: Option<String>,
    /// Whether it is missing because something failed, so that nothing is known of it.
    pub unknown: bool,
    /// Whether what comes `after` it must wait.
    pub unready: bool,
}

/// Why some work stopped.
pub(super) enum Stop {
    Render(RenderError),
    Request(Failure),
    Problem(Problem),
    /// The parent is no longer as it was read, so the whole pass ends.
    Superseded,
}

impl From<RenderError> for Stop {
    fn from(error: RenderError) -> Stop {
        Stop::Render(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Stop {
        Stop::Request(failure)
    }
}

impl Stop {
    pub fn problem(reason: Reason, message: impl Into<String>) -> Stop {
        Stop::Problem(Problem::new(reason, message))
    }
}

/// Ends a pass whose parent has changed.
pub(super) struct Superseded;

pub(super) struct Pass<'a, W> {
    pub input: &'a Input<'a>,
    pub rule: &'a Rule,
    pub memory: &'a mut Memory,
    pub world: &'a mut W,
    pub parent: Parent,
    /// The record as the last pass left it; none for a new parent.
    pub earlier: Option<Record>,
    pub entries: BTreeMap<Key, Entry>,
    pub context: Context,
    pub budget: Budget,
    pub mask: Mask,
    pub settled: Vec<Settled>,
    /// Whether every step is settled.
    pub walked: bool,
    /// The children that are wanted.
    pub claimed: HashSet<Key>,
    pub unsettled: Vec<Unsettled<'a>>,
    /// Whether a wanted child can carry no owner reference.
    pub needs_finalizer: bool,
    pub namespace_terminating: bool,
    /// Warnings that hold for as long as their cause does, each to be sent once.
    pub warnings: Vec<Event>,
    /// Whether a rollout has just admitted the parent, and its record does not say so yet.
    pub admitted: bool,
    pub outcome: Outcome,
}

impl<'a, W: World> Pass<'a, W> {
    pub fn new(input: &'a Input<'a>, memory: &'a mut Memory, world: &'a mut W) -> Pass<'a, W> {
        memory.forget_calm(input.now);
        Pass {
            rule: &input.operator.rule,
            parent: Parent::new(input.parent),
            input,
            memory,
            world,
            earlier: None,
            entries: BTreeMap::new(),
            context: Context::default(),
            budget: Budget::default(),
            mask: Mask::default(),
            settled: Vec::new(),
            walked: false,
            claimed: HashSet::new(),
            unsettled: Vec::new(),
            needs_finalizer: false,
            namespace_terminating: false,
            warnings: Vec::new(),
            admitted: false,
            outcome: Outcome::default(),
        }
    }

    pub async fn run(mut self) -> Outcome {
        if let Err(Superseded) = self.plan().await {
            self.remember();
            self.outcome.state = State::Superseded;
        }
        self.outcome
    }

    async fn plan(&mut self) -> Result<(), Superseded> {
        let in_shard = self.parent.json["metadata"]["labels"][SHARD_LABEL].as_str() == self.input.shard;
        // A rule whose children are of its own kind would otherwise breed for ever.
        if !in_shard || self.parent.is_child_of(self.rule) {
            self.outcome.state = State::Released;
            return Ok(());
        }
        let unsaved =
            self.memory.unsaved.take().filter(|(uid, _)| uid == self.parent.uid()).map(|(_, record)| Ok(record));
        match unsaved.or_else(|| Record::of(self.rule, &self.parent.json)).transpose() {
            Ok(record) => self.earlier = record,
            Err(version) => return self.refuse_record(version).await,
        }
        let entries = self.earlier.iter().flat_map(|record| &record.children);
        self.entries = entries.map(|entry| (entry.key(), entry.clone())).collect();
        if self.rule.watch.kind.is_secret() {
            self.mask.add_secret(self.input.parent);
        }
        if self.parent.is_deleting() {
            return self.finalize().await;
        }
        if !self.rule.watch.selector.matches_object(&self.parent.json) {
            return self.release().await;
        }
        if self.awaits_turn().await {
            return Ok(());
        }
        if self.rule.finalize.is_some()
            && let Err(stop) = self.hold().await
        {
            self.note(None, stop)?;
        }
        self.walk().await?;
        self.prune().await?;
        self.report().await
    }

    /// Settles every step.
    pub async fn walk(&mut self) -> Result<(), Superseded> {
        self.context = self.parent.context(self.input.operator);
        let steps = &self.rule.steps;
        for (index, step) in steps.iter().enumerate() {
            let result = match &step.action {
                Action::Var(tree) => self.var(index, step, tree),
                Action::Lookup(lookup) => self.lookup(step, lookup).await,
                Action::Child(child) => self.child(step, child).await,
            };
            let settled = match result {
                Ok(settled) => settled,
                Err(stop) => {
                    self.note(Some(step), stop)?;
                    self.unsettled.extend(step.target().map(|target| Unsettled { kind: &target.kind, id: None }));
                    Settled { data: Data::default(), missing: Some(step.label()), unknown: true, unready: true }
                }
            };
            self.settled.push(settled);
            self.context = self.bind(&self.context, step, self.settled.iter().map(|settled| &settled.data));
        }
        self.walked = true;
        Ok(())
    }

    /// The context once this step is settled, from what each step up to it gave.
    pub fn bind<'d>(&self, context: &Context, step: &Step, given: impl Iterator<Item = &'d Data>) -> Context {
        let members = self.rule.steps.iter().zip(given).filter(|(other, _)| other.group() == step.group());
        context.with(step.group(), Data::map(members.map(|(member, data)| (member.id.as_str(), data.clone()))))
    }

    fn var(&mut self, index: usize, step: &Step, tree: &Tree) -> Result<Settled, Stop> {
        let inherited = self.inherit(&step.inputs.steps);
        let data = match tree.render(&self.context, &mut self.budget) {
            Ok(value) => value.map(|value| Data::json(&value)).unwrap_or_default(),
            Err(_) if inherited.missing.is_some() => Data::default(),
            // Only a reader that gets to it fails, so a var may assume what its reader's `if` has checked.
            Err(error) if self.rule.inputs().any(|inputs| inputs.steps.contains(&index)) => {
                Data::failure(format!("{}: {error}, read here", step.label()))
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Settled { data, ..inherited })
    }

    /// How a reader of these steps stands before it starts.
    pub fn inherit(&self, steps: &[usize]) -> Settled {
        let inputs = || steps.iter().map(|&index| &self.settled[index]);
        let missing = inputs().find_map(|input| input.missing.clone());
        Settled {
            data: Data::default(),
            unready: missing.is_some(),
            missing,
            unknown: inputs().any(|input| input.unknown),
        }
    }

    /// A context for each object that a child or lookup stands for. None if it must wait for something that it
    /// reads; what `for` and `if` rule out waits for nothing.
    pub fn turns(
        &mut self,
        step: &Step,
        each: &Option<Loop>,
        when: &Option<Program>,
    ) -> Result<Option<Vec<Context>>, Stop> {
        let missing = || step.inputs.steps.iter().filter(|&&index| self.settled[index].missing.is_some());
        let gates = || each.iter().map(|each| &each.items).chain(when).flat_map(|program| &program.reads);
        if missing().any(|&index| gates().any(|read| self.rule.steps[index].is_read_by(read))) {
            return Ok(None);
        }
        let must_wait = missing().next().is_some();
        let mut wanted = Vec::new();
        for context in Loop::contexts(each.as_ref(), &self.context, &mut self.budget)? {
            if when.as_ref().map_or(Ok(true), |when| when.holds(&context, &mut self.budget))? {
                wanted.push(context);
            }
        }
        let others = if step.group() == "children" { self.claimed.len() } else { 0 };
        if wanted.len() + others > MAX_OBJECTS {
            let message = format!("this is past the limit of {MAX_OBJECTS} objects for one parent");
            return Err(RenderError::new(&step.place, message).into());
        }
        Ok((wanted.is_empty() || !must_wait).then_some(wanted))
    }

    /// Turns what stopped some work into a problem of the parent.
    pub fn note(&mut self, step: Option<&Step>, stop: Stop) -> Result<(), Superseded> {
        let secret = step.map_or(self.rule.watch.kind.is_secret(), |step| step.inputs.secret);
        self.note_as(&step.map_or_else(|| "parent".into(), Step::label), secret, stop)
    }

    pub fn note_as(&mut self, label: &str, secret: bool, stop: Stop) -> Result<(), Superseded> {
        let problem = match stop {
            Stop::Superseded => return Err(Superseded),
            Stop::Problem(problem) => problem,
            Stop::Render(mut error) => {
                if secret {
                    error.message = self.mask.text(&error.message);
                }
                Problem::new(Reason::RenderFailed, error.to_string())
            }
            Stop::Request(failure) => {
                self.namespace_terminating |= failure.kind == FailureKind::NamespaceTerminating;
                // What was refused for its content is refused until the content changes.
                self.outcome.retry |= failure.kind != FailureKind::Invalid;
                if failure.kind == FailureKind::Invalid {
                    self.again_in(Duration::from_secs(600));
                }
                mask::explain(&failure, secret)
            }
        };
        self.outcome.retry |= problem.reason == Reason::Conflict;
        self.outcome.problems.push(Problem::new(problem.reason, format!("{label}: {}", problem.message)));
        Ok(())
    }

    pub fn again_in(&mut self, delay: Duration) {
        self.outcome.again_in = Some(self.outcome.again_in.map_or(delay, |earlier| earlier.min(delay)));
    }

    pub fn warn(&mut self, reason: &str, message: impl Into<String>) {
        self.warnings.push(Event { warning: true, reason: reason.into(), message: message.into() });
    }

    /// The last record with the children as they are now.
    pub fn record(&self) -> Record {
        let earlier = self.earlier.clone().unwrap_or_else(|| Record::new(&self.rule.name));
        Record { rule: self.rule.name.clone(), children: self.entries.values().cloned().collect(), ..earlier }
    }

    /// Keeps what was applied, so that the next pass need not apply it again.
    pub fn remember(&mut self) {
        if self.memory.unsaved.is_none() {
            self.memory.unsaved = Some((self.parent.uid().into(), self.record()));
        }
    }

    pub fn status(&self) -> &Value {
        &self.parent.json["status"]
    }
}
