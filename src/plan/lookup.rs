//! Settling a lookup.

use super::manifest::{check_name, locate};
use super::pass::{Pass, Settled, Stop};
use super::{Query, World};
use crate::object::{Name, Resource, Selector};
use crate::rule::{Find, Lookup, Step};
use crate::template::{Context, Data, RenderError};

impl<W: World> Pass<'_, W> {
    pub async fn lookup(&mut self, step: &Step, lookup: &Lookup) -> Result<Settled, Stop> {
        let Some(turns) = self.turns(step, &lookup.each, &lookup.when)? else {
            return Ok(self.inherit(&step.inputs.steps));
        };
        let kind = &lookup.target.kind;
        let is_list = lookup.each.is_some() || (matches!(lookup.find, Find::Selector { .. }) && !turns.is_empty());
        let mut settled = Settled::default();
        let mut found = Vec::new();
        for context in turns {
            let resource = self.world.resource(kind).await?;
            let query = self.query(step, lookup, &resource, &context)?;
            let mut objects = match &query {
                Some(query) => self.world.lookup(lookup, query).await?,
                None => Vec::new(),
            };
            objects.sort_by(|a, b| (a.name.name(), &a.name).cmp(&(b.name.name(), &b.name)));
            if let (Some(Query::Name(name)), Find::Name { optional, .. }, []) = (&query, &lookup.find, &objects[..]) {
                if !optional {
                    settled.missing.get_or_insert_with(|| format!("{} {name} ({})", kind.name, step.label()));
                }
                found.push(Data::default());
            }
            for object in objects {
                if kind.is_secret() {
                    self.mask.add_secret(&object);
                }
                let ready = object.health.is_ready();
                found.push(Data::live(object, ready));
            }
        }
        settled.data = if is_list { Data::list(found) } else { found.pop().unwrap_or_default() };
        Ok(settled)
    }

    /// None where there is nothing to ask for: an optional lookup with no name, or a selector that is none.
    fn query(
        &mut self,
        step: &Step,
        lookup: &Lookup,
        resource: &Resource,
        context: &Context,
    ) -> Result<Option<Query>, RenderError> {
        let refuse = |message| RenderError::new(&step.place, message);
        let written =
            lookup.namespace.as_ref().map(|tree| tree.render_text(context, &mut self.budget)).transpose()?.flatten();
        let namespace = locate(self.input, resource, written.as_deref(), lookup.cross_namespace).map_err(refuse)?;
        match &lookup.find {
            Find::Name { name, optional } => match name.render_text(context, &mut self.budget)? {
                None if *optional => Ok(None),
                None => Err(refuse("its name is none; say `optional: true`, or guard it with `if`".into())),
                Some(name) => {
                    let name = Name::new(&namespace, &name);
                    check_name(resource, &name).map_err(refuse)?;
                    Ok(Some(Query::Name(name)))
                }
            },
            Find::Selector { selector, .. } => {
                let Some(rendered) = selector.render(context, &mut self.budget)? else { return Ok(None) };
                let selector =
                    Selector::from_json(&rendered).map_err(|message| RenderError::new(selector.place(), message))?;
                Ok(Some(Query::Selector { namespace, selector }))
            }
        }
    }
}
