//! The children of a large parent as its last plan left them, so that an update of one need not render the others.
//!
//! An update that can change nothing but the parent's status is noted, and one plan reports all that came in a
//! while. Any other is planned at once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::problem::StepIndex;
use super::{Outcome, State};
use crate::kinds::Health;
use crate::object::Object;
use crate::rule::{Action, Child, Rule, Timing};
use crate::template::{Budget, Context};

/// A `for` with fewer objects costs too little to plan for a late status to be worth it.
const MIN_OBJECTS: usize = 32;
/// For each child, how long the status may lag. So the number of its writes does not grow with theirs.
const LAG_FOR_EACH: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Roster {
    rule: Arc<Rule>,
    /// By UID.
    members: HashMap<Box<str>, Member>,
    /// How many members of each step are not ready.
    unready: HashMap<StepIndex, usize>,
    state: State,
    /// When the next plan is due.
    due: Option<Timestamp>,
}

/// A child that was as wanted, and has not failed.
#[derive(Debug)]
struct Member {
    step: StepIndex,
    /// What its `ready` and `failed` see.
    context: Context,
    version: u64,
    standing: u64,
    is_ready: bool,
}

impl Roster {
    pub(super) fn new(rule: &Arc<Rule>) -> Roster {
        let (members, unready, state, due) = Default::default();
        Roster { rule: rule.clone(), members, unready, state, due }
    }

    /// Whether a step with this many objects goes on a roster. A Job's end must be recorded at once, a Secret's values
    /// go into the mask, and the time changes without an update.
    pub(super) fn takes(rule: &Rule, step: StepIndex, child: &Child, objects: usize) -> bool {
        let is_plain = !child.target.kind.is("batch", "Job") && !child.target.kind.is_secret() && !child.finalizing;
        objects >= MIN_OBJECTS && is_plain && rule.timing == Timing::Never && !feeds_another(rule, step)
    }

    pub(super) fn add(&mut self, step: StepIndex, context: &Context, live: &Arc<Object>, is_ready: bool) {
        *self.unready.entry(step).or_default() += usize::from(!is_ready);
        // A context keeps all that the plan has read in memory.
        let has_expressions = self.rule.steps[step].child().is_some_and(|it| it.ready.is_some() || it.failed.is_some());
        let context = if has_expressions { context.clone() } else { Context::default() };
        let member = Member { step, context, version: live.version, standing: standing(live), is_ready };
        self.members.insert(live.meta().uid.into(), member);
    }

    /// Takes in how the plan ended, and tells whether the roster can stand in for the next.
    pub(super) fn close(&mut self, outcome: &Outcome, now: Timestamp) -> bool {
        (self.state, self.due) = (outcome.state, outcome.again_in.map(|delay| now + delay));
        !outcome.retry && matches!(outcome.state, State::Ready | State::Progressing | State::Stalled)
    }

    /// Notes updates of children, and gives an outcome that says when to plan. None if that is now.
    pub fn absorb(&mut self, updates: &[Arc<Object>], now: Timestamp) -> Option<Outcome> {
        updates.iter().try_for_each(|update| self.note(update))?;
        let latest = now + LAG_FOR_EACH * self.members.len() as u32;
        let due = *self.due.insert(self.due.map_or(latest, |due| due.min(latest)));
        let delay = Duration::try_from(due.duration_since(now)).ok().filter(|delay| !delay.is_zero())?;
        Some(Outcome { state: self.state, again_in: Some(delay), ..Outcome::default() })
    }

    /// None if the update needs a plan.
    fn note(&mut self, update: &Arc<Object>) -> Option<()> {
        let member = self.members.get_mut(&*update.meta().uid)?;
        if update.version <= member.version {
            return Some(());
        } else if standing(update) != member.standing {
            return None;
        }
        let child = self.rule.steps[member.step].child()?;
        let is_ready = match self.rule.judge(child, update, &member.context, &mut Budget::default()).health {
            Health::Failed(_) => return None,
            health => health.is_ready(),
        };
        let unready = self.unready.get_mut(&member.step)?;
        let was_step_ready = *unready == 0;
        *unready = *unready + usize::from(member.is_ready) - usize::from(is_ready);
        (member.version, member.is_ready) = (update.version, is_ready);
        (was_step_ready == (*unready == 0)).then_some(())
    }
}

/// Whether a lookup, a child or a patch reads a step's objects, perhaps through vars.
fn feeds_another(rule: &Rule, step: StepIndex) -> bool {
    let mut carriers = vec![step];
    for (index, later) in rule.steps.iter().enumerate() {
        match &later.action {
            _ if !later.inputs.steps.iter().any(|input| carriers.contains(input)) => {}
            Action::Var(_) => carriers.push(index),
            Action::Child(child) if child.finalizing => {}
            _ => return true,
        }
    }
    false
}

/// A hash of all that decides on a write to the child.
fn standing(live: &Object) -> u64 {
    let (meta, mut hasher) = (live.meta(), DefaultHasher::new());
    (live.managed.fingerprint, &live.provenance, meta.marks(), meta.is_deleting()).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::object::json::merge;
    use crate::plan::testing::rule;

    const MANY: &str = "crd: {}\nchildren:\n  many: {for: i in range(40), ready: self.up, failed: self.broken, \
                        template: {apiVersion: test.example/v1, kind: Thing, metadata: {name: 'n{{ i }}'}}}\n";
    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn child(index: usize, version: u64, patch: Value) -> Arc<Object> {
        let managers = json!([{"manager": "bylaw", "operation": "Apply", "fieldsV1": {"f:ours": {}}}]);
        let metadata =
            json!({"uid": index.to_string(), "resourceVersion": version.to_string(), "managedFields": managers});
        let mut object = json!({"metadata": metadata, "ours": 1});
        merge(&mut object, patch);
        Object::new(object)
    }

    /// Forty children, of which the first few are not ready.
    fn roster(unready: usize) -> Roster {
        let mut roster = Roster::new(&rule(MANY));
        for index in 0..40 {
            let is_ready = index >= unready;
            roster.add(0, &Context::default(), &child(index, 5, json!({"up": is_ready})), is_ready);
        }
        assert!(roster.close(&Outcome::default(), START));
        roster
    }

    #[test]
    fn only_an_update_that_changes_nothing_but_the_status_waits() {
        let owner = json!([{"uid": "other", "controller": true}]);
        let table = [
            (2, child(0, 6, json!({"up": true})), true),
            (2, child(9, 6, json!({"up": false})), true),
            (0, child(0, 6, json!({"up": true, "metadata": {"annotations": {"theirs": ""}}})), true),
            // The plan has seen a later version.
            (2, child(0, 4, json!({"ours": 2})), true),
            // The last turns ready, or the first unready.
            (1, child(0, 6, json!({"up": true})), false),
            (0, child(0, 6, json!({"up": false})), false),
            (2, child(0, 6, json!({"broken": true})), false),
            (2, child(0, 6, json!({"ours": 2})), false),
            (2, child(99, 6, json!({})), false),
            (2, child(0, 6, json!({"metadata": {"labels": {"a": "b"}}})), false),
            (2, child(0, 6, json!({"metadata": {"annotations": {"bylaw.dev/delete": "retain"}}})), false),
            (2, child(0, 6, json!({"metadata": {"ownerReferences": owner}})), false),
            (2, child(0, 6, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})), false),
        ];
        for (unready, update, waits) in table {
            let outcome = roster(unready).absorb(std::slice::from_ref(&update), START);
            assert_eq!(outcome.is_some(), waits, "{}", update.text());
        }
    }

    #[test]
    fn later_updates_do_not_put_the_plan_off() {
        let mut roster = roster(10);
        let mut delay_at = |millis: u64, index| {
            let outcome = roster.absorb(&[child(index, 6, json!({"up": true}))], START + Duration::from_millis(millis));
            outcome.and_then(|it| it.again_in).map(|delay| delay.as_millis())
        };
        assert_eq!([delay_at(1000, 0), delay_at(1150, 1), delay_at(1200, 2)], [Some(200), Some(50), None]);
    }

    #[test]
    fn a_plan_that_asked_for_another_gets_it_in_time() {
        let mut roster = roster(10);
        assert!(roster.close(&Outcome { again_in: Some(Duration::from_millis(7)), ..Outcome::default() }, START));
        assert_eq!(roster.absorb(&[], START).unwrap().again_in, Some(Duration::from_millis(7)));
        assert!(!roster.close(&Outcome { retry: true, ..Outcome::default() }, START));
    }

    #[test]
    fn objects_that_another_child_reads_stay_off_it() {
        let other = |data: &str| {
            format!(
                "  other: {{after: [many], template: {{apiVersion: v1, kind: ConfigMap, data: {{a: '{data}'}}}}}}\n"
            )
        };
        let var = "vars: {count: '{{ children.many | length }}'}\n";
        let table = [
            (String::new(), 40, true),
            (String::new(), 31, false),
            (format!("{}{var}status: {{count: '{{{{ vars.count }}}}'}}", other("")), 40, true),
            (other("{{ children.many | length }}"), 40, false),
            (format!("{}{var}", other("{{ vars.count }}")), 40, false),
            ("status: {old: '{{ metadata.creationTimestamp is past }}'}".into(), 40, false),
        ];
        for (more, objects, is_taken) in table {
            let rule = rule(&format!("{MANY}{more}"));
            assert_eq!(Roster::takes(&rule, 0, rule.steps[0].child().unwrap(), objects), is_taken, "{more}");
        }
    }
}
