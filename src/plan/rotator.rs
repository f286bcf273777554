//! Rotating a Secret's generated values, no faster than their readers follow.

use std::time::Duration;

use super::World;
use super::desired::Desired;
use super::expand::rotation::{self, Decision, Rotated};
use super::expand::{Generated, Template, Values};
use super::inventory::Inventory;
use super::journal::{Journal, Notice};
use super::parent::Parent;
use super::problem::{Detail, StepIndex, Subject};
use super::record::Key;
use crate::object::stamp::previous_key;
use crate::object::{Failure, Name, Object};
use crate::rule::Timing;

/// The rotations of one Secret in one reconcile.
pub(super) struct Rotator {
    step: StepIndex,
    name: Name,
    object: Key,
    /// Each key whose `rotate` gave text, with its length.
    wanted: Vec<(String, usize, Rotated)>,
    rotating: Vec<String>,
    waiting: Vec<String>,
    /// The ids of the rotations that the live Secret holds.
    stored: Vec<String>,
    /// Whether someone has removed a previous value from it.
    has_lost_previous: bool,
}

impl Rotator {
    /// Renders each `rotate`. One that fails is a problem, and keeps neither the Secret nor its readers waiting.
    pub fn new(
        template: &Template,
        desired: &Desired,
        parent: &Parent,
        values: &mut Values,
        journal: &mut Journal,
    ) -> Rotator {
        let (input, mut wanted) = (parent.input(), Vec::new());
        let at = (template.parent.rule.timing != Timing::Never).then_some(input.now);
        for (key, length) in template.child.generate.iter().filter(|_| !parent.is_paused() && !parent.is_deleting()) {
            let Some((_, tree)) = template.child.rotate.iter().find(|(own, _)| own == key) else { continue };
            match tree.render_text(template.context, values.budget()) {
                Ok(text) => {
                    let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
                    wanted.extend(text.map(|text| (key.clone(), *length, Rotated::new(text, at))));
                }
                Err(error) => journal.add(desired.subject(), values.explain(error, template.context)),
            }
        }
        let (rotating, waiting, stored, has_lost_previous) = Default::default();
        let (step, name, object) = (desired.step, desired.name.clone(), desired.key.clone());
        Rotator { step, name, object, wanted, rotating, waiting, stored, has_lost_previous }
    }

    /// Makes the values anew that are due.
    pub fn rotate(
        &mut self,
        generated: &mut Generated,
        (parent, inventory): (&Parent, &Inventory),
        (values, journal): (&Values, &mut Journal),
        world: &mut impl World,
    ) -> Result<(), Failure> {
        (self.rotating, self.waiting) = Default::default();
        let followed = inventory.notes(&self.object).map(|notes| &notes.followed[..]).unwrap_or_default();
        let known = inventory.notes(&self.object).and_then(|notes| notes.generated.as_deref()).unwrap_or_default();
        for (key, length, wanted) in &self.wanted {
            self.has_lost_previous |= known.contains(&previous_key(key)) && !generated.has_previous(key);
            let last = generated.last_rotation(key);
            let is_followed = !generated.has_previous(key) || last.is_some_and(|it| followed.contains(&it.id(key)));
            if last.is_some_and(|last| last.holds_up(wanted, parent.input().now)) {
                journal.warn_once(Notice::RotationAhead(self.step, self.name.clone(), key.clone()));
            }
            match (rotation::decide(last, Some(wanted), is_followed), parent.input().hold_deletes) {
                (Decision::Keep, _) => {}
                (Decision::Adopt, _) => generated.rotate(key, wanted.clone(), None),
                (Decision::AwaitClock(moment), _) => values.clock().changes_at(moment),
                (Decision::AwaitReaders, _) => self.waiting.push(key.clone()),
                // The rule's file may be half written.
                (Decision::Rotate, Some(delay)) => journal.requeue_after(delay),
                (Decision::Rotate, None) => {
                    let value = world.random(*length)?;
                    journal.saw_generated(&value);
                    generated.rotate(key, wanted.clone(), Some(&value));
                    self.rotating.push(key.clone());
                }
            }
        }
        Ok(())
    }

    /// Takes in the Secret, once it is as wanted.
    pub fn wrote(&mut self, secret: &Object, journal: &mut Journal) {
        let data = secret.to_json()["data"].take();
        let has_rotated = |key: &str| !data[previous_key(key)].is_null();
        let rotations = Rotated::all_of(secret).into_iter().filter(|(key, _)| has_rotated(key));
        self.stored = rotations.map(|(key, rotated)| rotated.id(&key)).collect();
        if !self.rotating.is_empty() {
            journal.warn(&Notice::Rotated(self.step, self.name.clone(), std::mem::take(&mut self.rotating)));
        }
    }

    /// After all steps: notes that the rotations so far are followed, if all that depends on the Secret is ready.
    pub fn finish(self, parent: &Parent, inventory: &mut Inventory, values: &Values, journal: &mut Journal) {
        let rule = parent.identity().rule;
        let dependents = rule.dependents.of(&rule.steps[self.step].id);
        let readers = || rule.steps.iter().enumerate().filter(|(_, step)| dependents.contains(&*step.record_id()));
        let is_wanted = |id: &str| inventory.entries().any(|it| it.id == id && inventory.is_claimed(&it.key()));
        // A database that is switched off has not followed. Removing the previous value says that it need not.
        let known = inventory.notes(&self.object).filter(|_| !self.has_lost_previous).map(|notes| &notes.readers[..]);
        let has_existed = |id: &String| known.unwrap_or_default().contains(id) || is_wanted(id);
        let lagging = readers()
            .find(|(index, step)| values.is_unready(*index) || (has_existed(&step.id) && !is_wanted(&step.id)));
        let existed = readers().map(|(_, step)| step.id.clone()).filter(has_existed).collect();
        let Some(notes) = inventory.notes_mut(&self.object) else { return };
        notes.readers = existed;
        match lagging {
            Some(_) if self.waiting.is_empty() => {}
            Some((reader, _)) => {
                journal.add(Subject::Step(self.step, Some(self.name)), Detail::RotationWaits(self.waiting, reader));
            }
            None => {
                if std::mem::replace(&mut notes.followed, self.stored) != notes.followed && !self.waiting.is_empty() {
                    journal.requeue_after(Duration::ZERO);
                }
            }
        }
    }
}
