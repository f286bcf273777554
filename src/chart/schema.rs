//! `values.schema.json`. Nothing is ever fetched, and no error repeats a value.

use std::collections::BTreeSet;

use boon::{Compiler, Draft, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value as Json;

const LOCATION: &str = "file:///values.schema.json";
const MAX_REPORTED: usize = 10;

pub(super) struct Schema {
    compiled: Schemas,
    root: SchemaIndex,
}

impl Schema {
    pub fn compile(text: &[u8]) -> Result<Schema, String> {
        let mut json = serde_json::from_slice(text).map_err(|error| error.to_string())?;
        let mut ids = vec![LOCATION.to_owned()];
        each_object(&mut json, &mut |object| ids.extend(object.get("$id").and_then(Json::as_str).map(str::to_owned)));
        // What another document would check is let through.
        each_object(&mut json, &mut |object| {
            object.retain(|key, value| match (key.as_str(), value.as_str()) {
                ("$ref", Some(target)) => target.starts_with('#') || ids.iter().any(|id| is_same_document(id, target)),
                ("$schema", Some(draft)) => Draft::from_url(draft).is_some(),
                _ => true,
            });
        });
        let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
        // The default loader reads files. This one knows no scheme at all.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(LOCATION, json).map_err(|error| format!("{error:#}"))?;
        let root = compiler.compile(LOCATION, &mut compiled).map_err(|error| format!("{error:#}"))?;
        Ok(Schema { compiled, root })
    }

    pub fn check(&self, values: &Json) -> Result<(), String> {
        let Err(error) = self.compiled.validate(values, self.root) else { return Ok(()) };
        let (mut problems, mut pending) = (BTreeSet::new(), vec![&error]);
        while let Some(error) = pending.pop() {
            match &error.kind {
                ErrorKind::PropertyName { .. } => {}
                _ if error.causes.is_empty() => {}
                _ => {
                    pending.extend(&error.causes);
                    continue;
                }
            }
            problems.insert(format!("at '{}': {}", error.instance_location, describe(error)));
        }
        let more = problems.len().checked_sub(MAX_REPORTED + 1).map(|count| format!("and {} more", count + 1));
        let shown = Vec::from_iter(problems.into_iter().take(MAX_REPORTED).chain(more));
        Err(format!("the values do not meet the schema: {}", shown.join("; ")))
    }
}

/// Either may be relative.
fn is_same_document(id: &str, target: &str) -> bool {
    let [id, target] = [id, target].map(|url| url.split('#').next().unwrap_or_default());
    if id.contains("://") && target.contains("://") {
        id == target
    } else {
        id.rsplit('/').next() == target.rsplit('/').next()
    }
}

/// serde_json reads no deeper than 128 levels, which bounds this.
fn each_object(json: &mut Json, visit: &mut impl FnMut(&mut serde_json::Map<String, Json>)) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|item| each_object(item, visit)),
        Json::Object(object) => {
            visit(object);
            object.values_mut().for_each(|value| each_object(value, visit));
        }
        _ => {}
    }
}

/// The validator's own words, but where those would show the value.
fn describe(error: &ValidationError) -> String {
    match &error.kind {
        ErrorKind::Pattern { want, .. } => format!("must match the pattern '{want}'"),
        ErrorKind::Format { want, .. } | ErrorKind::ContentEncoding { want, .. } => format!("must be a valid {want}"),
        ErrorKind::ContentMediaType { want, .. } => format!("must be valid {want}"),
        ErrorKind::Minimum { want, .. } => format!("must be at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("must be at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("must be above {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("must be below {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("must be a multiple of {want}"),
        ErrorKind::MinLength { want, .. } => format!("must have at least {want} characters"),
        ErrorKind::MaxLength { want, .. } => format!("must have at most {want} characters"),
        ErrorKind::FalseSchema => "is not allowed".into(),
        other => other.to_string(),
    }
}
