//! Compiled trees to JSON.

use minijinja::Value;
use minijinja::value::ValueKind;
use serde_json::{Map, Value as Json};

use super::data::{Budget, Context, Data};
use super::{Loop, MapTree, RenderError, Tree};
use crate::object::json;

impl Tree {
    /// The rendered value; nothing where it is left out.
    pub fn render(&self, context: &Context, budget: &mut Budget) -> Result<Option<Json>, RenderError> {
        if !matches!(self, Tree::Value(_) | Tree::Text(_)) {
            let bytes = self.as_str().map_or(0, str::len);
            budget.output(bytes).map_err(|error| RenderError::from_jinja(self.place(), &error))?;
        }
        match self {
            Tree::Literal(value, _) => Ok(Some(value.clone())),
            Tree::Value(program) => program.json(context, budget),
            Tree::Text(program) => Ok(Some(program.text(context, budget)?.into())),
            Tree::Map(map) => map.render(context, budget),
            Tree::List(items, _) => {
                let mut rendered = Vec::with_capacity(items.len());
                for item in items {
                    match item {
                        Tree::Map(map) => map.render_items(context, budget, &mut rendered)?,
                        _ => rendered.extend(item.render(context, budget)?),
                    }
                }
                Ok(Some(rendered.into()))
            }
        }
    }

    /// The rendered value as text, which a number or boolean also gives.
    pub fn render_text(&self, context: &Context, budget: &mut Budget) -> Result<Option<String>, RenderError> {
        match self.render(context, budget)? {
            None | Some(Json::Null) => Ok(None),
            Some(Json::String(text)) => Ok(Some(text)),
            Some(scalar @ (Json::Number(_) | Json::Bool(_))) => Ok(Some(scalar.to_string())),
            Some(other) => {
                Err(RenderError::new(self.place(), format!("expected text, found {}", json::describe(&other))))
            }
        }
    }
}

impl MapTree {
    fn render_items(&self, context: &Context, budget: &mut Budget, items: &mut Vec<Json>) -> Result<(), RenderError> {
        for context in Loop::contexts(self.each.as_ref(), context, budget)? {
            budget.output(0).map_err(|error| RenderError::from_jinja(&self.place, &error))?;
            match self.render(&context, budget)? {
                // Only a lone `$merge` can give a list.
                Some(Json::Array(spliced)) => items.extend(spliced),
                item => items.extend(item),
            }
        }
        Ok(())
    }

    fn render(&self, context: &Context, budget: &mut Budget) -> Result<Option<Json>, RenderError> {
        if let Some(condition) = &self.when
            && !condition.holds(context, budget)?
        {
            return Ok(None);
        }
        let mut base = None;
        if let Some(merge) = &self.merge {
            base = merge.json(context, budget)?;
            if self.entries.is_empty() {
                return Ok(base);
            }
            if let Some(other) = base.as_ref().filter(|base| !base.is_object()) {
                let message = format!("`$merge` beside keys needs a map, not {}", json::describe(other));
                return Err(RenderError::new(&merge.place, message));
            }
        }
        let mut entries = Map::new();
        for (key, value) in &self.entries {
            let Some(name) = key.render_text(context, budget)? else { continue };
            if let Some(value) = value.render(context, budget)?
                && entries.insert(name, value).is_some()
            {
                return Err(RenderError::new(key.place(), "this key renders the same as another in its map"));
            }
        }
        let mut merged = base.unwrap_or_default();
        json::merge(&mut merged, entries.into());
        Ok(Some(merged))
    }
}

impl Loop {
    /// A context for each turn of the loop; with no loop, `context` alone.
    pub fn contexts(each: Option<&Loop>, context: &Context, budget: &mut Budget) -> Result<Vec<Context>, RenderError> {
        let Some(Loop { names, items: program }) = each else { return Ok(vec![context.clone()]) };
        let items = program.value(context, budget)?;
        if items.kind() == ValueKind::String {
            return Err(RenderError::new(&program.place, "a loop needs a list or a map, not a string"));
        }
        let mut contexts = Vec::new();
        for item in items.try_iter().map_err(|error| program.fail(&error))?.checked() {
            let item = item.and_then(|item| budget.work(8).map(|()| item)).map_err(|error| program.fail(&error))?;
            let values: Vec<Value> = match (names.len(), item.kind()) {
                (1, _) => vec![item],
                (_, ValueKind::Seq) => item.try_iter().into_iter().flatten().take(names.len() + 1).collect(),
                _ => Vec::new(),
            };
            if values.len() != names.len() {
                let message = format!("each item must have {} parts; for a map, add `| items`", names.len());
                return Err(RenderError::new(&program.place, message));
            }
            contexts.push(
                names.iter().zip(values).fold(context.clone(), |outer, (name, value)| outer.with(name, Data(value))),
            );
        }
        Ok(contexts)
    }
}
