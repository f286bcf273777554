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
                Ok(text) => wanted.extend(text.map(|text| (key.clone(), *length, Rotated::new(&text, at)))),
                Err(error) => journal.add(desired.subject(), values.explain(error, template.context)),
            }
        }
        let (rotating, waiting, stored) = Default::default();
        let (step, name, object) = (desired.step, desired.name.clone(), desired.key.clone());
        Rotator { step, name, object, wanted, rotating, waiting, stored }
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
        for (key, length, wanted) in &self.wanted {
            let last = generated.last_rotation(key);
            let is_followed = !generated.has_previous(key) || last.is_some_and(|it| followed.contains(&it.id(key)));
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
        let readers = rule.dependents.of(&rule.steps[self.step].id);
        let is_unready =
            |index: &usize| values.is_unready(*index) && readers.contains(&*rule.steps[*index].record_id());
        match (0..rule.steps.len()).find(is_unready) {
            Some(_) if self.waiting.is_empty() => {}
            Some(reader) => {
                let subject = Subject::Step(self.step, Some(self.name));
                journal.add(subject, Detail::RotationWaits(self.waiting, reader));
            }
            None => {
                if inventory.note_followed(&self.object, self.stored) && !self.waiting.is_empty() {
                    journal.requeue_after(Duration::ZERO);
                }
            }
        }
    }
}
