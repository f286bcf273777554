//! Whether a child that is as wanted is ready too.

use super::child::Observed;
use super::expand::{Template, Values};
use super::inventory::Inventory;
use super::problem::{Detail, Judge, Stop};
use crate::kinds::Health;
use crate::template::health::{Criteria, Source};

pub(super) fn check(
    template: &Template,
    values: &mut Values,
    observed: &Observed,
    inventory: &mut Inventory,
) -> Result<(), Stop> {
    let Some(live) = &observed.live else { return Ok(()) };
    let (Template { child, context, .. }, rule) = (template, template.parent.rule);
    let (health, judge) = match &observed.health {
        Some(health) => (health.clone(), Judge::BuiltIn),
        None => {
            let verdict = rule.judge(child, live, context, values.budget());
            let is_overruled = || !Criteria::built_in(&child.target.kind).judge(live).health.is_ready();
            if verdict.source != Source::BuiltIn && verdict.health.is_ready() && is_overruled() {
                inventory.note_own_ready(&rule.steps[template.step].id);
            }
            let is_built_in = match verdict.health {
                Health::Failed(_) => verdict.source == Source::BuiltIn,
                _ => !rule.judges(child),
            };
            (verdict.health, if is_built_in { Judge::BuiltIn } else { Judge::Rule })
        }
    };
    match health {
        Health::Ready => Ok(()),
        Health::Progressing(why) => Err(Detail::Unready(why.to_string().into(), judge).into()),
        Health::Failed(why) => Err(Detail::Failed(why.to_string().into(), judge).into()),
    }
}
