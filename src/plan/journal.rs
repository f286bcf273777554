//! What one reconcile finds and does, and the only way by which that leaves the planner.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::mask::Mask;
use super::problem::{Detail, Finding, Requeue, StepIndex, Stop, Subject, Superseded};
use super::wording::{Worded, Wording, shorten};
use super::{Change, Event, Outcome, Rendered, State, Turn, Verdict};
use crate::kinds::Kind;
use crate::object::digest::{Digest, hex};
use crate::object::stamp::ROTATED_ANNOTATION;
use crate::object::{Name, Object};
use crate::rule::Rule;
use crate::rule::crd::Overridden;

/// How many problems a condition lists, and how many become Events.
pub(super) const MAX_PROBLEMS_SHOWN: usize = 5;

/// An [`Outcome`], with its problems as data.
pub(crate) struct Report {
    pub outcome: Outcome,
    /// In the order of [`Outcome::problems`].
    pub problems: Vec<Worded>,
    pub deletions: Vec<Deletion>,
    /// The first moment at which an answer about the time changes.
    pub wake: Option<Timestamp>,
    /// Whether the parent was deleted for its `expire`.
    pub has_expired: bool,
    /// How many releases of charts were rendered.
    pub renders: u64,
}

/// A delete that the server carried out, or did not answer.
pub(crate) struct Deletion {
    pub kind: Kind,
    pub name: Name,
    /// Pruned or Recreated.
    pub verdict: Verdict,
    pub reason: &'static str,
    pub is_confirmed: bool,
}

/// An Event that is no problem of the parent.
#[derive(Debug, Clone)]
pub(super) enum Notice {
    Deleting,
    FinalizeSkipped(Skip),
    /// With what it was waiting for.
    FinalizeTimedOut(Finding),
    /// A patch could not be withdrawn whole, for this refusal.
    FieldsLeft(Finding),
    /// This object of a step was deleted to be made again.
    Replaced(StepIndex, Name),
    /// These keys of a Secret were lost, and have new values.
    Regenerated(StepIndex, Name, Vec<String>),
    /// These keys of a Secret were made anew, as their `rotate` asks.
    Rotated(StepIndex, Name, Vec<String>),
    /// This key of a Secret was last made for a moment far in the future.
    RotationAhead(StepIndex, Name, String),
    /// The parent was deleted, since this moment has come. None if that may not be shown.
    Expired(Option<Timestamp>),
    /// This key of a chart's Secret keeps its live value, though the chart now gives it otherwise.
    DrawKept(StepIndex, Name, String),
    /// Helm's release with this name is now this step's. It had these objects too, which are left.
    Adopted(StepIndex, String, Vec<String>),
    /// The template sets these keys of a Secret, which keep the values that were once generated.
    GeneratedWins(StepIndex, Name, Vec<String>),
    /// Another engine serves a parent that this one has released.
    ServedByAnother,
    NoStatusSubresource,
    /// The spec has two values for a renamed field.
    Overridden(Overridden),
    /// The kind's schema prunes these status fields.
    StatusPruned(Vec<String>),
}

/// Why `finalize` cannot run.
#[derive(Debug, Clone)]
pub(super) enum Skip {
    Foreground,
    NamespaceTerminating,
    ChildrenGone(Finding),
}

pub(super) struct Journal<'a> {
    rule: &'a Rule,
    parent: &'a Name,
    mask: Mask,
    findings: Vec<Finding>,
    /// The findings as text, until there is another finding or Secret.
    worded: OnceLock<Vec<Worded>>,
    /// Warnings that hold for as long as their cause does, each to be sent once.
    standing: Vec<Notice>,
    deletions: Vec<Deletion>,
    wake: Option<Timestamp>,
    has_expired: bool,
    renders: u64,
    outcome: Outcome,
}

impl<'a> Journal<'a> {
    pub fn new(rule: &'a Rule, parent: &'a Name) -> Journal<'a> {
        let (mask, findings, worded, standing, deletions, wake, has_expired, renders, outcome) = Default::default();
        Journal { rule, parent, mask, findings, worded, standing, deletions, wake, has_expired, renders, outcome }
    }

    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    /// Tells the mask of an object that was read or written.
    pub fn saw(&mut self, kind: &Kind, object: &Arc<Object>) {
        if kind.is_secret() {
            self.mask.add_secret(object);
            self.worded.take();
        }
    }

    pub fn saw_generated(&mut self, value: &str) {
        self.mask.add_generated(value);
        self.worded.take();
    }

    /// Tells the mask of a name that was made from a Secret's value.
    pub fn saw_secret_name(&mut self, name: &str) {
        self.mask.add_name(name);
        self.worded.take();
    }

    pub fn add(&mut self, subject: Subject, detail: Detail) {
        self.requeue(detail.requeue());
        self.findings.push(Finding { reason: detail.reason(), subject, detail });
        self.worded.take();
    }

    /// Adds what stopped some work as a problem, unless it ends the whole reconcile.
    pub fn add_stop(&mut self, subject: Subject, stop: Stop) -> Result<(), Superseded> {
        let Stop::Problem(detail) = stop else { return Err(Superseded) };
        self.add(subject, detail);
        Ok(())
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn replace_findings(&mut self, findings: Vec<Finding>) {
        self.findings = findings;
        self.worded.take();
    }

    /// The gravest first.
    pub fn problems(&self) -> &[Worded] {
        self.worded.get_or_init(|| {
            let mut worded: Vec<_> = self.findings.iter().map(|finding| self.word(finding)).collect();
            worded.sort_by_key(|it| it.problem.reason);
            worded
        })
    }

    fn word(&self, finding: &Finding) -> Worded {
        Wording { rule: self.rule, parent: self.parent, mask: &self.mask }.word(finding)
    }

    pub fn requeue(&mut self, requeue: Requeue) {
        match requeue {
            Requeue::Never => {}
            Requeue::WithBackoff => self.outcome.retry = true,
            Requeue::After(delay) => self.requeue_after(delay),
        }
    }

    pub fn requeue_after(&mut self, delay: Duration) {
        self.outcome.again_in = Some(self.outcome.again_in.map_or(delay, |earlier| earlier.min(delay)));
    }

    pub fn wake_at(&mut self, moment: Option<Timestamp>) {
        self.wake = moment;
    }

    pub fn expired(&mut self, moment: Option<Timestamp>) {
        self.has_expired = true;
        self.warn(&Notice::Expired(moment));
    }

    pub fn note_render(&mut self) {
        self.renders += 1;
    }

    pub fn has_expired(&self) -> bool {
        self.has_expired
    }

    pub fn changed(&mut self, verdict: Verdict, id: &str, kind: &Kind, name: &Name) {
        self.outcome.changes.push(Change { verdict, id: id.into(), kind: kind.clone(), name: name.clone() });
    }

    /// Whether a child or a patch has had to follow a change of its rendering.
    pub fn has_updated_a_child(&self) -> bool {
        !self.deletions.is_empty()
            || self.outcome.changes.iter().any(|it| matches!(it.verdict, Verdict::Updated | Verdict::Patched))
    }

    pub fn deleted(&mut self, deletion: Deletion) {
        self.deletions.push(deletion);
    }

    /// Keeps a manifest for `render` and `test`, which show Secrets as they are.
    pub fn keep_manifest(&mut self, id: &str, manifest: Value) {
        self.outcome.rendered.push(Rendered { id: id.into(), manifest });
    }

    pub fn manifests(&self) -> &[Rendered] {
        &self.outcome.rendered
    }

    pub fn keep_status(&mut self, status: Value) {
        self.outcome.status = status;
    }

    pub fn state(&self) -> State {
        self.outcome.state
    }

    pub fn set_state(&mut self, state: State) {
        self.outcome.state = state;
    }

    /// Sends a Warning, unless the record says that it was sent already.
    pub fn warn_once(&mut self, notice: Notice) {
        self.standing.push(notice);
    }

    pub fn warn(&mut self, notice: &Notice) {
        self.outcome.events.push(self.event(notice));
    }

    /// Sends a problem as a Warning, though its reason is no failure.
    pub fn warn_of(&mut self, subject: Subject, detail: Detail) {
        let worded = self.word(&Finding { reason: detail.reason(), subject, detail });
        self.outcome.events.push(warning(&worded));
    }

    /// Sends the Event for a change of one of the rule's conditions, given as it was written to the status.
    pub fn announce(&mut self, condition: &Value) {
        let [name, status, reason, message] =
            ["type", "status", "reason", "message"].map(|key| condition[key].as_str().unwrap_or_default());
        let detail = if message.is_empty() { String::new() } else { format!(": {message}") };
        let message = format!("{name} is {status}{detail}");
        self.outcome.events.push(Event { warning: false, reason: reason.into(), message });
    }

    /// Sends each failure and standing warning whose hash is not in `said`, and gives the hashes of all.
    pub fn send_unsaid(&mut self, said: &[String]) -> Vec<String> {
        let failures = self.problems().iter().filter(|it| it.problem.reason.is_failure()).take(MAX_PROBLEMS_SHOWN);
        let events: Vec<Event> = self.standing.iter().map(|it| self.event(it)).chain(failures.map(warning)).collect();
        let mut hashes = Vec::new();
        for event in events {
            let hash = hex(Digest::of(&[&event.reason, &event.message]));
            if !said.contains(&hash) && !self.outcome.events.contains(&event) {
                self.outcome.events.push(event);
            }
            hashes.push(hash);
        }
        hashes
    }

    fn event(&self, notice: &Notice) -> Event {
        let cause = |finding| self.word(finding).problem.message;
        let about = |step: &StepIndex, name: &Name| {
            let step = &self.rule.steps[*step];
            format!("{}: {} {}", step.label(), step.target().map_or("", |target| &target.kind.name), name.name())
        };
        let (reason, message) = match notice {
            Notice::Replaced(step, name) => {
                let message =
                    format!("{} is deleted and made again, since an immutable field changed", about(step, name));
                return Event { warning: false, reason: "Recreated".into(), message };
            }
            Notice::Rotated(step, name, keys) => {
                let message = format!("{} has a new value for {}", about(step, name), keys.join(", "));
                return Event { warning: false, reason: "Rotated".into(), message };
            }
            Notice::RotationAhead(step, name, key) => (
                "RotationBlocked",
                format!(
                    "{} does not rotate {key}, which was last made for a moment in the future; to start afresh, remove its \
                     annotation {ROTATED_ANNOTATION}",
                    about(step, name)
                ),
            ),
            Notice::DrawKept(step, name, key) => (
                "GeneratedValueKept",
                format!(
                    "{}: Secret {} keeps its {key}, which was drawn, though the chart now gives another; to take that, \
                     remove the key and the release's draws",
                    self.rule.steps[*step].label(),
                    name.name()
                ),
            ),
            Notice::Adopted(step, release, left) => {
                let mut message =
                    format!("{}: the Helm release {release} is taken over", self.rule.steps[*step].label());
                if !left.is_empty() {
                    message += &format!("; the chart no longer renders {}, which stay as they are", left.join(", "));
                }
                return Event { warning: !left.is_empty(), reason: "ReleaseAdopted".into(), message: shorten(message) };
            }
            Notice::Expired(moment) => {
                let when = moment.map(|moment| format!(" at {moment}")).unwrap_or_default();
                let message =
                    format!("{} {} expired{when}, and is deleted", self.rule.watch.kind.name, self.parent.name());
                return Event { warning: false, reason: "Expired".into(), message };
            }
            Notice::Regenerated(step, name, keys) => (
                "Regenerated",
                format!(
                    "{} has a new value for {}, since the old one was lost; restore it if anything still uses it",
                    about(step, name),
                    keys.join(", ")
                ),
            ),
            Notice::GeneratedWins(step, name, keys) => (
                "GeneratedValueKept",
                format!(
                    "{} keeps the generated value of {}; to use the template's, remove that key from the Secret",
                    about(step, name),
                    keys.join(", ")
                ),
            ),
            Notice::Deleting => {
                ("Deleting", format!("{} {} is being deleted", self.rule.watch.kind.name, self.parent.name()))
            }
            Notice::FinalizeSkipped(skip) => {
                let why = match skip {
                    Skip::Foreground => " under foreground deletion, which takes the children first".into(),
                    Skip::NamespaceTerminating => " in a namespace that is being deleted".into(),
                    Skip::ChildrenGone(it) => format!(", since the children that it needs are gone ({})", cause(it)),
                };
                ("FinalizeSkipped", format!("finalize cannot run{why}"))
            }
            Notice::FinalizeTimedOut(it) => {
                ("FinalizeTimedOut", format!("finalize.timeout has passed, so the parent is let go ({})", cause(it)))
            }
            Notice::FieldsLeft(it) => (
                "FieldsLeft",
                format!("a patched value stays, since its object is not valid without it ({})", cause(it)),
            ),
            Notice::ServedByAnother => (
                "Contested",
                format!(
                    "another engine serves this parent under the rule name {}, with another selector; give each rule a `name` of its own",
                    self.rule.name
                ),
            ),
            Notice::Overridden(Overridden { former, by }) => {
                ("FormerNameIgnored", format!("{former} has no effect, since {by} has another value; remove {former}"))
            }
            Notice::NoStatusSubresource => (
                "StatusNotWritten",
                "the kind has no status subresource, so no status is written; add one to its CRD".into(),
            ),
            Notice::StatusPruned(keys) => (
                "StatusNotWritten",
                format!("the kind's schema does not keep all of status.{}", keys.join(", status.")),
            ),
        };
        Event { warning: true, reason: reason.into(), message }
    }

    pub fn finish(mut self, turn: Turn) -> Report {
        self.problems();
        let problems = self.worded.take().unwrap_or_default();
        let public = problems.iter().map(|it| it.problem.clone()).collect();
        let Journal { deletions, wake, has_expired, renders, outcome, .. } = self;
        Report {
            outcome: Outcome { problems: public, turn, ..outcome },
            problems,
            deletions,
            wake,
            has_expired,
            renders,
        }
    }
}

fn warning(Worded { problem, .. }: &Worded) -> Event {
    Event { warning: true, reason: problem.reason.to_string(), message: shorten(problem.message.clone()) }
}
