//! Evaluating a lookup.

use super::place::{check_name, locate};
use super::values::{Evaluated, Items, Presence, Values};
use crate::object::{Name, Resource, Selector};
use crate::plan::journal::Journal;
use crate::plan::ownership::Identity;
use crate::plan::problem::{Awaited, Detail, StepIndex, Stop, Subject};
use crate::plan::{Query, World};
use crate::rule::{Find, Lookup, Step};
use crate::template::{Budget, Context, Data, RenderError};

pub async fn look_up(
    index: StepIndex,
    lookup: &Lookup,
    parent: &Identity<'_>,
    values: &mut Values<'_>,
    world: &mut impl World,
    journal: &mut Journal<'_>,
) -> Result<Evaluated, Stop> {
    let (step, kind) = (&parent.rule.steps[index], &lookup.target.kind);
    let contexts = match values.items(step, lookup.each.as_ref(), lookup.when.as_ref(), 0) {
        Ok(Items::Each(contexts)) => contexts,
        Ok(Items::Waiting(presence)) => return Ok(Evaluated::without_data(presence)),
        Err(detail) => return late(index, detail).map(Evaluated::without_data),
    };
    let criteria = parent.rule.criteria(kind);
    let is_list = lookup.each.is_some() || (matches!(lookup.find, Find::Selector { .. }) && !contexts.is_empty());
    let (mut found, mut presence) = (Vec::new(), Presence::Present);
    let public_names = values.public_names(step);
    for context in contexts {
        let resource = world.resource(kind).await?;
        let is_public = context.as_ref().is_ok_and(|context| public_names.allow(step, context));
        let query = context.and_then(|context| {
            let query = query(step, lookup, parent, &resource, &context, values.budget());
            query.map_err(|error| match values.explain(error, &context) {
                Detail::Render(_) if !is_public => {
                    let message = "the name or namespace that it takes from a Secret's value is not allowed";
                    Detail::Render(RenderError::new(&step.place, message).into())
                }
                detail => detail,
            })
        });
        let query = match query.map_err(|detail| late(index, detail)) {
            Ok(Some(query)) => query,
            Ok(None) => continue,
            Err(Ok(missing)) => {
                presence = missing;
                found.push(Data::default());
                continue;
            }
            // A child must not take a part of the list for the whole, but the status may.
            Err(Err(stop)) if lookup.each.is_some() => {
                journal.add_stop(Subject::Step(index, None), stop)?;
                presence = Presence::Missing(Awaited::step(index));
                continue;
            }
            Err(Err(stop)) => return Err(stop),
        };
        if !is_public {
            let (namespace, name) = match &query {
                Query::Name(name) => (name.namespace(), name.name()),
                Query::Selector { namespace, .. } => (namespace.as_str(), ""),
            };
            let parts =
                [namespace, name].into_iter().filter(|part| !part.is_empty() && *part != parent.name.namespace());
            parts.for_each(|part| journal.saw_secret_name(part));
        }
        let mut objects = world.lookup(lookup, &query).await?;
        objects.sort_by(|a, b| (a.name.name(), &a.name).cmp(&(b.name.name(), &b.name)));
        if let (Query::Name(name), Find::Name { optional, .. }, []) = (query, &lookup.find, &objects[..]) {
            if !optional && presence.awaited().is_none() {
                presence = Presence::Missing(Awaited { object: Some(name), ..Awaited::step(index) });
            }
            found.push(Data::default());
        }
        for object in objects {
            journal.saw(kind, &object);
            let is_ready = criteria.is_empty().then(|| object.health.is_ready());
            found.push(values.observe(object, is_ready));
        }
    }
    let data = if is_list { Data::list(found) } else { found.pop().unwrap_or_default() };
    Ok(Evaluated { data, presence, is_unready: false })
}

/// A lookup that waits for a value is no problem in itself: its readers wait.
fn late(index: StepIndex, detail: Detail) -> Result<Presence, Stop> {
    match detail {
        Detail::Late(value) => Ok(Presence::Missing(Awaited { value: Some(value), ..Awaited::step(index) })),
        detail => Err(detail.into()),
    }
}

/// None where there is nothing to ask for: an optional lookup with no name, or a selector that is none.
fn query(
    step: &Step,
    lookup: &Lookup,
    parent: &Identity,
    resource: &Resource,
    context: &Context,
    budget: &mut Budget,
) -> Result<Option<Query>, RenderError> {
    let refuse = |message| RenderError::new(&step.place, message);
    let written = lookup.namespace.as_ref().map(|tree| tree.render_text(context, budget)).transpose()?.flatten();
    let namespace = locate(parent, resource, written.as_deref(), lookup.cross_namespace).map_err(refuse)?;
    let namespace = if lookup.is_everywhere { String::new() } else { namespace };
    match &lookup.find {
        Find::Name { name, optional } => match name.render_text(context, budget)? {
            None if *optional => Ok(None),
            None => Err(refuse("its name is none; say `optional: true`, or guard it with `if`".into())),
            Some(name) => {
                let name = Name::new(&namespace, &name);
                check_name(resource, &name).map_err(refuse)?;
                Ok(Some(Query::Name(name)))
            }
        },
        Find::Selector { selector, .. } => {
            let Some(rendered) = selector.render(context, budget)? else { return Ok(None) };
            let selector =
                Selector::from_json(&rendered).map_err(|message| RenderError::new(selector.place(), message))?;
            Ok(Some(Query::Selector { namespace, selector }))
        }
    }
}
