//! Whether a deleted parent must wait for the children of its `finalize`.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::expand::Values;
use super::inventory::Candidate;
use super::journal::{Notice, Skip};
use super::ownership::Identity;
use super::problem::{Finding, StepIndex};
use super::{Reason, World};
use crate::kinds::Kind;
use crate::object::{FailureKind, Name, Request, Verb};
use crate::rule::{Action, Rule};

/// What is known of a deleted parent once its steps have run.
pub(super) struct Circumstances {
    pub namespace_is_terminating: bool,
    /// Whether `finalize` waits for ordinary children, and none is left.
    pub children_are_gone: bool,
    /// Until `finalize.timeout`.
    pub time_left: Option<Duration>,
}

#[derive(Debug)]
pub(super) enum Decision {
    /// With a Warning, if `finalize` has not finished.
    LetGo(Option<Notice>),
    /// With the problems to report.
    Hold(Vec<Finding>),
}

fn is_finalizing(rule: &Rule, step: StepIndex) -> bool {
    matches!(&rule.steps[step].action, Action::Child(child) if child.finalizing)
        || rule.steps[step].chart().is_some_and(|chart| chart.has_delete_hooks)
}

/// Whether a problem is about a child of `finalize`, or a chart's delete hooks.
fn concerns(rule: &Rule, finding: &Finding) -> bool {
    finding.subject.step().is_some_and(|step| is_finalizing(rule, step))
}

pub(super) fn has_children(rule: &Rule) -> bool {
    (0..rule.steps.len()).any(|step| is_finalizing(rule, step))
}

/// Whether a child of `finalize` is held up by more than its own run.
pub(super) fn is_blocked(rule: &Rule, findings: &[Finding]) -> bool {
    findings.iter().any(|finding| concerns(rule, finding) && finding.reason != Reason::Progressing)
}

pub(super) fn decide(rule: &Rule, findings: &[Finding], circumstances: &Circumstances) -> Decision {
    let own = || findings.iter().filter(|finding| concerns(rule, finding));
    let is_waiting = own().all(|finding| finding.reason == Reason::Waiting);
    let is_unsure = findings.iter().any(|finding| finding.reason == Reason::RequestFailed);
    // Ordinary children are only read now, and what is wrong with them matters only as the cause of a wait.
    let matters = |finding: &&Finding| concerns(rule, finding) || (is_waiting && finding.reason.is_failure());
    let problems: Vec<Finding> = findings.iter().filter(matters).cloned().collect();
    let Some(cause) = own().next().and(problems.first().cloned()) else { return Decision::LetGo(None) };
    Decision::LetGo(Some(if circumstances.namespace_is_terminating {
        Notice::FinalizeSkipped(Skip::NamespaceTerminating)
    } else if is_waiting && !is_unsure && circumstances.children_are_gone {
        Notice::FinalizeSkipped(Skip::ChildrenGone(cause))
    } else if circumstances.time_left.is_some_and(|left| left.is_zero()) {
        Notice::FinalizeTimedOut(cause)
    } else {
        let reason = |reason: Reason| match reason {
            Reason::Progressing | Reason::Waiting => Reason::Finalizing,
            stalled if stalled.is_stalled() => Reason::FinalizeFailed,
            other => other,
        };
        return Decision::Hold(problems.into_iter().map(|it| Finding { reason: reason(it.reason), ..it }).collect());
    }))
}

/// Until `finalize.timeout` has passed since the parent's deletion.
pub(super) fn time_left(rule: &Rule, parent: &Value, now: Timestamp) -> Option<Duration> {
    time_left_since(rule, parent["metadata"]["deletionTimestamp"].as_str()?.parse().ok()?, now)
}

pub(super) fn time_left_since(rule: &Rule, start: Timestamp, now: Timestamp) -> Option<Duration> {
    let timeout = rule.finalize.as_ref()?.timeout?;
    Some(timeout.saturating_sub(now.duration_since(start).try_into().unwrap_or_default()))
}

/// As after a foreground deletion that ended before we saw it, or in a namespace that is being emptied.
pub(super) fn children_are_gone(parent: &Identity, values: &Values, candidates: &[Candidate]) -> bool {
    let rule = parent.rule;
    let awaits_child = |&needed: &StepIndex| {
        values.presence(&[needed]).awaited().is_some_and(|it| matches!(rule.steps[it.step].action, Action::Child(_)))
    };
    let mut steps = rule.children().filter(|(_, child)| child.finalizing).map(|(step, _)| &step.inputs);
    let is_left =
        |it: &Candidate| it.is_ordered() || it.seen.as_ref().is_some_and(|object| parent.controls(&object.meta()));
    steps.any(|inputs| inputs.steps.iter().chain(&inputs.after).any(awaits_child)) && !candidates.iter().any(is_left)
}

/// Whether the parent's namespace is being deleted. Only a refused create tells, and a blocked child makes none.
pub(super) async fn probe_namespace(world: &mut impl World, name: &Name) -> bool {
    let Ok(resource) = &world.resource(&Kind::new("v1", "Event")).await else { return false };
    let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "probe"}});
    let reply = world.send(Request { resource, name, verb: Verb::DryRunCreate(&event) }).await;
    reply.is_err_and(|failure| failure.kind == FailureKind::NamespaceTerminating)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Failure;
    use crate::plan::problem::{Detail, Judge, Subject};
    use crate::plan::testing;

    #[test]
    fn a_parent_is_held_only_by_its_finalize_children_and_only_while_they_can_finish() {
        let template = "{template: {apiVersion: v1, kind: ConfigMap}}";
        let rule =
            testing::rule(&format!("children: {{web: {template}}}\nfinalize: {{children: {{last: {template}}}}}"));
        let about =
            |step, detail: Detail| Finding { subject: Subject::Step(step, None), reason: detail.reason(), detail };
        let failing = |step| about(step, Detail::Failed(String::new().into(), Judge::BuiltIn));
        let running = about(1, Detail::Unready(String::new().into(), Judge::BuiltIn));
        let waiting = about(1, Detail::Dependency(0));
        let unread = about(0, Detail::Request(Failure::new(FailureKind::Transient, "").into()));
        let usual = || Circumstances { namespace_is_terminating: false, children_are_gone: false, time_left: None };
        let gone = || Circumstances { children_are_gone: true, ..usual() };
        let table = [
            (vec![], usual(), "LetGo(None)"),
            (vec![failing(0)], usual(), "LetGo(None)"),
            (vec![failing(0), running.clone()], usual(), "[Finalizing]"),
            (vec![failing(1)], usual(), "[FinalizeFailed]"),
            (vec![failing(0), waiting.clone()], usual(), "[FinalizeFailed, Finalizing]"),
            (vec![waiting.clone()], gone(), "ChildrenGone"),
            (vec![unread, waiting.clone()], gone(), "[RequestFailed, Finalizing]"),
            (vec![waiting], Circumstances { namespace_is_terminating: true, ..usual() }, "NamespaceTerminating"),
            (vec![running], Circumstances { time_left: Some(Duration::ZERO), ..usual() }, "FinalizeTimedOut"),
        ];
        for (findings, circumstances, expected) in table {
            let decided = match decide(&rule, &findings, &circumstances) {
                Decision::Hold(problems) => format!("{:?}", Vec::from_iter(problems.iter().map(|it| it.reason))),
                let_go => format!("{let_go:?}"),
            };
            assert!(decided.contains(expected), "{findings:?} gave {decided}");
        }
    }
}
