//! Turning a problem into text. This happens once, and with Secrets masked.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::Problem;
use super::mask::{Exposure, Mask};
use super::problem::{Awaited, Detail, Finding, Holder, Judge, Obstacle, Rival, Subject};
use super::stored::Listed;
use crate::object::stamp::{CASCADE_ANNOTATION, RERUN_ANNOTATION};
use crate::object::{FailureKind, Name};
use crate::rule::Rule;

const MAX_MESSAGE: usize = 1024;

/// A problem in the forms that leave the planner.
#[derive(Debug, Clone)]
pub(crate) struct Worded {
    /// For conditions, Events and the command line.
    pub problem: Problem,
    /// For the record.
    pub listed: Listed,
    /// Whether the live child tells as much.
    pub is_shown_by_child: bool,
    pub cause: Cause,
}

/// Equal for the problems of different parents that differ only in the names of their objects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cause(u64);

/// Cuts a long message in the middle: servers put the cause last, after repeating the value.
pub(super) fn shorten(mut message: String) -> String {
    if message.len() > MAX_MESSAGE {
        let head = message.floor_char_boundary(MAX_MESSAGE / 2);
        let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE / 2 + 8);
        message.replace_range(head..tail, " ... ");
    }
    message
}

pub(super) struct Wording<'a> {
    pub rule: &'a Rule,
    pub parent: &'a Name,
    pub mask: &'a Mask,
}

impl Wording<'_> {
    pub fn word(&self, Finding { subject, reason, detail }: &Finding) -> Worded {
        let (label, text) = (self.label(subject), self.text(subject, detail));
        let message = label.as_ref().map_or_else(|| text.clone(), |label| format!("{label}: {text}"));
        let (child, object) = match subject {
            Subject::Step(index, object) if self.rule.steps[*index].writes() => {
                (Some(self.rule.steps[*index].record_id()), object.as_ref())
            }
            Subject::OfChart(index, _, name) => (Some(self.rule.steps[*index].record_id()), Some(name)),
            _ => (None, None),
        };
        let beside_child = match detail {
            _ if child.is_none() => message.clone(),
            // Several of a chart's objects may have one name.
            _ if matches!(subject, Subject::OfChart(..)) => text,
            Detail::Unready(why, _) | Detail::Failed(why, _) => {
                self.mask.show_text(why, self.exposure(subject, detail))
            }
            _ => text,
        };
        let cause = BuildHasherDefault::<DefaultHasher>::new().hash_one((reason, self.cause(subject, detail)));
        Worded {
            problem: Problem { reason: *reason, message },
            listed: Listed {
                reason: *reason,
                child,
                object: object.map(Name::to_string),
                message: shorten(beside_child),
                more: None,
            },
            is_shown_by_child: matches!(detail, Detail::Unready(_, Judge::BuiltIn) | Detail::Failed(_, Judge::BuiltIn)),
            cause: Cause(cause),
        }
    }

    fn exposure(&self, subject: &Subject, detail: &Detail) -> Exposure {
        let rule = self.rule;
        Exposure::secret_if(match subject {
            // A `ready` reads what the child's controller wrote, which can be anything.
            _ if matches!(detail, Detail::Unready(_, Judge::Rule) | Detail::Failed(_, Judge::Rule)) => true,
            Subject::Whole | Subject::Pruning(..) | Subject::Deleting(..) => false,
            Subject::Withdrawing(kind, _) => kind.is_secret() || rule.patches().any(|(step, _)| step.inputs.secret),
            Subject::Parent => rule.watch.kind.is_secret(),
            Subject::Step(index, _) => rule.steps[*index].inputs.secret || rule.steps[*index].chart().is_some(),
            Subject::OfChart(index, kind, _) => rule.steps[*index].inputs.secret || kind.is_secret(),
            Subject::Expire => rule.expire.iter().any(|expire| expire.inputs.secret),
            Subject::Status => rule.status.iter().any(|part| part.inputs.secret),
            Subject::StatusField(index) => rule.status[*index].inputs.secret,
            Subject::Condition(index) => rule.conditions[*index].inputs.secret,
        })
    }

    fn label(&self, subject: &Subject) -> Option<String> {
        Some(match subject {
            Subject::Whole => return None,
            Subject::Parent => "parent".into(),
            Subject::Step(index, _) | Subject::OfChart(index, ..) => self.rule.steps[*index].label(),
            Subject::Expire => "expire".into(),
            Subject::Status => "status".into(),
            Subject::StatusField(index) => format!("status.{}", self.rule.status[*index].key.as_deref().unwrap_or("*")),
            Subject::Condition(index) => format!("conditions.{}", self.rule.conditions[*index].name),
            Subject::Pruning(kind, name) => format!("pruning {} {name}", kind.name),
            Subject::Deleting(kind, name) => format!("waiting for {} {name} to go", kind.name),
            Subject::Withdrawing(kind, name) => format!("withdrawing a patch from {} {name}", kind.name),
        })
    }

    fn kind_of(&self, step: usize) -> &str {
        self.rule.steps[step].target().map_or("", |target| &target.kind.name)
    }

    fn text(&self, subject: &Subject, detail: &Detail) -> String {
        let (mask, exposure) = (self.mask, self.exposure(subject, detail));
        let (object, object_in_full) = match subject {
            Subject::Step(index, Some(name)) => {
                let kind = self.kind_of(*index);
                (format!("{kind} {}", name.name()), format!("{kind} {name}"))
            }
            Subject::OfChart(_, kind, name) => {
                (format!("{} {}", kind.name, name.name()), format!("{} {name}", kind.name))
            }
            _ => ("it".into(), "it".into()),
        };
        match detail {
            Detail::Render(error) => mask.show_error(error, exposure),
            Detail::Request(failure) if failure.kind() == FailureKind::FieldConflict => format!(
                "another manager holds a field of {object_in_full}, which `force: true` would take: {}",
                mask.show_failure(failure, exposure).replace('\n', " ")
            ),
            Detail::NoTarget => format!("waiting for {object_in_full}, which is missing or being deleted"),
            Detail::Request(failure) if matches!(subject, Subject::OfChart(..)) => {
                format!("{object}: {}", mask.text(&mask.show_failure(failure, exposure)))
            }
            Detail::Request(failure) => mask.show_failure(failure, exposure),
            Detail::Hook(None) => format!("waiting for the hook {object} to end"),
            Detail::Hook(Some(why)) => format!("the hook {object} has failed: {}", mask.show_text(why, exposure)),
            Detail::EarlierHook(kind, name) => {
                format!(
                    "waiting for the hook {kind} {} of the last revision to end; delete it if it is stuck",
                    name.name()
                )
            }
            Detail::HookInTheWay => {
                format!("the hook {object} has run before, and its delete policy keeps it; delete it to go on")
            }
            Detail::OtherChart(name) => format!("Helm has a release of this name, but of the chart {name}"),
            Detail::HelmAtWork => "waiting for Helm to finish with the release of this name".into(),
            Detail::NotReplaced(failure, obstacle) => {
                let why = match obstacle {
                    Obstacle::Retained => {
                        "it is retained or holds data; revert the change, or save the data and delete it"
                    }
                    Obstacle::Unchanged => {
                        "the rule's rendering of it is not known to have changed; undo what changed it, or delete it"
                    }
                    Obstacle::Scaled => "its successor would have one pod; list `.spec.replicas` under `ignore`",
                    Obstacle::RivalEngine => "another engine serves this parent too",
                };
                format!("{}; {object} is not recreated, since {why}", mask.show_failure(failure, exposure))
            }
            Detail::QuotaLags => format!("waiting for the room that the old {object} took"),
            Detail::Kept(fields) => format!(
                "the server keeps {} on {object}, though the rule no longer sets it; set it again, or delete the object to have it made anew",
                mask.show_text(fields, exposure)
            ),
            Detail::EndUnseen(token) => format!(
                "{object} is gone, and nobody saw how it ended; to run it again, annotate the parent with {RERUN_ANNOTATION}={token}"
            ),
            Detail::NamespaceTerminating => format!("the namespace of {object_in_full} is being deleted"),
            Detail::StillTerminating(finalizers) if finalizers.is_empty() => "it is still terminating".into(),
            Detail::StillTerminating(finalizers) => format!("it is held by the finalizer {}", finalizers.join(", ")),
            Detail::RivalEngine(name) => {
                let rival =
                    name.as_ref().map_or("another engine or controller".into(), |name| format!("the engine {name}"));
                format!(
                    "{rival} keeps overwriting this one's report, so both are slowed and nothing is pruned; stop one of them"
                )
            }
            Detail::Feedback => format!(
                "{} changes with each of the engine's own writes, so it is no longer written; do not render it from \
                 what those change, such as a resourceVersion",
                if matches!(subject, Subject::Whole) { "the status" } else { &object }
            ),
            Detail::EndlessChain(rules) => format!(
                "it gets no children, since the rules {} make each other's parents without end; keep their children out of `watch.selector`",
                rules.join(", ")
            ),
            Detail::Unready(why, _) => format!("{object} is not ready: {}", mask.show_text(why, exposure)),
            Detail::Failed(why, _) => format!("{object} has failed: {}", mask.show_text(why, exposure)),
            Detail::Late(value) => format!("waiting for {value}"),
            Detail::Missing(Awaited { step, value: Some(value), .. }) => {
                format!("waiting for {value} ({})", self.rule.steps[*step].label())
            }
            Detail::Missing(Awaited { step, object, .. }) => {
                let label = self.rule.steps[*step].label();
                match object {
                    Some(name) => format!("waiting for {} {} ({label})", self.kind_of(*step), mask.show_name(name)),
                    None => format!("waiting for {label}"),
                }
            }
            Detail::Dependency(step) => format!("waiting for {} to be ready", self.rule.steps[*step].label()),
            Detail::RotationWaits(keys, step) => format!(
                "waiting to rotate {} until {} has been ready since the last rotation",
                keys.join(", "),
                self.rule.steps[*step].label()
            ),
            Detail::Terminating => format!("waiting for the old {object_in_full} to go"),
            Detail::GoneWithParent => "it is gone, and its parent is being deleted".into(),
            Detail::Paused => "it differs from the rule, and the parent is paused".into(),
            Detail::DeletionPaused => "children must be deleted, and the parent is paused".into(),
            Detail::PropagationUnknown => format!(
                "no engine saw whether the parent was deleted with --cascade=orphan, so no child is deleted; \
                 annotate the parent with {CASCADE_ANNOTATION}=delete or {CASCADE_ANNOTATION}=orphan"
            ),
            Detail::RenderedTwice => format!("{object} is rendered twice; the first keeps it"),
            Detail::ItemsDisagree => format!(
                "two items of its `for` give one field or list of {object} different values; build a list with `$for`"
            ),
            Detail::Taken(holder) => {
                let why = match holder {
                    Holder::Nobody if matches!(subject, Subject::OfChart(..)) => {
                        "bylaw did not make it; if it is of a Helm release with this name, `adopt: true` takes it over"
                            .into()
                    }
                    Holder::Nobody => "bylaw did not make it; `adopt: true` takes it over".into(),
                    Holder::Controller { kind, name } => format!("{kind} {name} controls it"),
                    Holder::Parent { kind, name, rule } => {
                        format!("it is a child of {kind} {name}, by the rule {rule}")
                    }
                };
                format!("{object_in_full} exists and is left alone: {why}")
            }
            Detail::RanForEarlierParent => {
                format!("{object_in_full} ran for an earlier parent; delete it, or put `metadata.uid` in its name")
            }
            Detail::Contested(rival, _) => {
                let rival = match rival {
                    Rival::Editor(Some(manager)) => format!("the field manager `{manager}` keeps changing"),
                    Rival::Editor(None) => "something keeps changing".into(),
                    Rival::Deleter => "something keeps deleting".into(),
                };
                format!("{rival} {object}, so repairs are slowed")
            }
            Detail::FileUnsettled(_) => "it will be made anew once the rule's file has settled".into(),
            Detail::Finalizing => "the parent is being deleted".into(),
            Detail::RolloutHalted(timeout) => {
                let seconds = timeout.as_secs();
                format!("the rollout is halted: this parent is not Ready {seconds}s after the rule's change")
            }
            Detail::LaterRecord(version) => {
                format!("its record has version {version}, from a later bylaw; upgrade this one")
            }
        }
    }

    /// The problem as it would read if its objects had no names.
    fn cause(&self, subject: &Subject, detail: &Detail) -> (Option<String>, String) {
        let (nameless, object) = match subject {
            Subject::Step(index, object) => (Subject::Step(*index, None), object.as_ref()),
            Subject::OfChart(index, kind, name) => {
                (Subject::OfChart(*index, kind.clone(), Name::default()), Some(name))
            }
            Subject::Pruning(kind, name) => (Subject::Pruning(kind.clone(), Name::default()), Some(name)),
            Subject::Deleting(kind, name) => (Subject::Deleting(kind.clone(), Name::default()), Some(name)),
            Subject::Withdrawing(kind, name) => (Subject::Withdrawing(kind.clone(), Name::default()), Some(name)),
            other => (other.clone(), None),
        };
        let text = match detail {
            Detail::Missing(Awaited { step, .. }) => self.rule.steps[*step].label(),
            Detail::Taken(Holder::Controller { kind, .. } | Holder::Parent { kind, .. }) => kind.clone(),
            Detail::EndUnseen(_) => String::new(),
            // The server names the object in its own ways.
            Detail::Request(_) | Detail::NotReplaced(..) | Detail::Render(_) => {
                let names = || object.into_iter().chain([self.parent]);
                let is_name = |word: &&str| names().any(|name| [name.namespace(), name.name()].contains(word));
                let text = self.text(&nameless, detail);
                text.split(['"', '`', '/', '(', ';']).filter(|word| !is_name(word)).collect()
            }
            _ => self.text(&nameless, detail),
        };
        (self.label(&nameless), text)
    }
}
